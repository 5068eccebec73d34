"""These tests store, read and validate machine descriptions."""

import json
import os
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pace.machine import store
from pace.machine.derive import derive_machine
from pace.machine.description import SCHEMA, SOURCES, decode, encode, fact
from pace.machine.ranges import Range
from pace.machine.store import load_machine, save_description, stored_path
from pace.machine.system import Cpu
from pace.support.codec import FormatError
from pace.support.files import MAX_BYTES


def description(*capacities, source="measured", **facts):
    caches = [{"capacity_bytes": fact(size, source)} for size in capacities or (48 << 10, 1 << 20)]
    return {"version": 1, "caches": caches, **{key: fact(value, source) for key, value in facts.items()}}


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))


def test_each_cpu_and_compiler_has_its_own_description(monkeypatch):
    save_description(["cc"], description())
    assert load_machine(["cc"]).caches[0].capacity_bytes == 48 << 10
    assert load_machine(["cc"]).source == "measured"
    assert load_machine(["cc", "-m32"]).source != "measured"
    monkeypatch.setattr(store, "query_cpu", lambda: Cpu("Other/CPU", "other", ()))
    assert load_machine(["cc"]).source != "measured"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_given_file_wins_however_it_was_saved(tmp_path, encoding):
    save_description(["cc"], description(line_bytes=64))
    text = json.dumps({"cpu": "Xeon®", **description(line_bytes=128.0)}, indent=1, ensure_ascii=False)
    (tmp_path / "a machine.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert repr(load_machine(["cc"], str(tmp_path / "a machine.json")).line_bytes) == "128"


BAD = {
    "not JSON": b'{"version": 1, "cach',
    "nested too deeply": b"[" * 100_000,
    "larger than 256 MB": b"",
    'with a "version"': b"[]",
    "has version 2": encode({**description(), "version": 2}),
    "without quotes": encode({**description(), "version": "1"}),
    "at least one level": encode({"version": 1}),
    "smallest to the largest": encode(description(1 << 20, 32 << 10)),
    r"caches\[0\].capacity_bytes is 32, but": encode(description(32)),
    "line_bytes is 48, but must be a power of two": encode(description(line_bytes=48)),
    "line_bytes must have the form": encode({**description(), "line_bytes": 64}),
    "clock_ghz is NaN": encode(description(clock_ghz=float("nan"))),
    "cores is true": encode(description(cores=True)),
    "vector_isa is .*one of": encode(description(vector_isa=["avx2"])),
    "memory must be an object": encode({**description(), "memory": None}),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_an_error_if_given_and_ignored_if_stored(message):
    unmeasured = load_machine(["cc"])
    path = Path(stored_path(["cc"]))
    path.parent.mkdir(parents=True)
    path.write_bytes(BAD[message])
    os.truncate(path, len(BAD[message]) or MAX_BYTES + 1)
    assert load_machine(["cc"]) == unmeasured
    with pytest.raises(FormatError, match=message):
        load_machine(["cc"], str(path))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FormatError, match=r"absent\.json: No such file"):
        load_machine(["cc"], str(tmp_path / "absent.json"))


@pytest.mark.parametrize(
    ("cpu", "maker"), [("AMD EPYC 7763", "amd"), ("11th Gen Intel(R) Core(TM) i7", "intel"), ("aarch64", "")]
)
def test_the_maker_is_the_described_one(cpu, maker):
    assert derive_machine(description(32 << 10, 1 << 20) | {"cpu": cpu}).maker == maker


def test_runs_that_differ_by_luck_give_one_machine():
    lucky = description(48 << 10, 1024 << 10, 14 << 20, l1_ways=12, clock_ghz=4.1, fork_ns=950)
    unlucky = description(40 << 10, 768 << 10, 10 << 20, l1_ways=12, clock_ghz=4.0, fork_ns=1100)
    assert derive_machine(lucky) == derive_machine(unlucky)
    assert [cache.capacity_bytes for cache in derive_machine(lucky).caches] == [48 << 10, 1 << 20, 8 << 20]


def anything(rule):
    if isinstance(rule, dict):
        required = {key: anything(rule[key]) for key in rule if key in ("caches", "capacity_bytes")}
        return st.fixed_dictionaries(
            required, optional={key: anything(rule[key]) for key in rule if key not in required}
        )
    if isinstance(rule, list):
        return st.lists(anything(rule[0]), min_size=1, max_size=4)
    if not isinstance(rule, Range):
        values = st.sampled_from(rule)
    elif rule.power_of_two:
        values = st.sampled_from([rule.low, rule.high])
    else:
        values = (st.integers if rule.whole else st.floats)(rule.low, rule.high)
    return st.builds(fact, values, st.sampled_from(SOURCES))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(anything(SCHEMA))
def test_every_valid_description_gives_a_sane_machine(odd):
    odd["caches"].sort(key=lambda level: level["capacity_bytes"]["value"])
    machine = derive_machine(decode(encode({"version": 1, **odd})))
    assert len(machine.caches) >= 2
    assert machine.caches[0].capacity_bytes >= 4 * machine.line_bytes
    for near, far in pairwise(machine.caches):
        assert near.capacity_bytes < far.capacity_bytes
        assert 1 <= near.latency_cycles <= far.latency_cycles <= machine.memory_latency_cycles
        assert near.bytes_per_cycle >= far.bytes_per_cycle >= machine.memory_bytes_per_cycle > 0
    for operation in (machine.add, machine.multiply, machine.fused, machine.divide):
        assert 0 < operation.issue_cycles <= operation.latency_cycles
    assert 4 <= machine.live_vectors <= 32 and 4 <= machine.live_integers <= 32
