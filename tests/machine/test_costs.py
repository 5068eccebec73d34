"""A machine description can override each cost constant, within a range in which the optimizers work."""

import re
from pathlib import Path

import pytest

import pace
from pace.compiler.file import optimize
from pace.machine.costs import Costs, cost_ranges
from pace.machine.derive import derive_machine
from pace.machine.description import decode, encode, fact
from pace.support.codec import FormatError
from tests.optimizing import PRODUCT, SCALE, SWEEPS, function, job_for


def described(costs):
    caches = [{"capacity_bytes": fact(size, "queried")} for size in (32 << 10, 512 << 10)]
    return encode({"version": 1, "caches": caches, "vector_isa": fact("avx2", "queried"), "costs": costs})


def remark_on(nest, costs, **fields):
    machine = derive_machine(decode(described(costs)))
    (remark,) = optimize(job_for(function(nest), machine=machine, **fields)).remarks
    assert not remark.failed, remark.reason
    return remark


def test_every_default_is_within_its_range():
    assert derive_machine(decode(described(Costs()._asdict()))).costs == Costs()


def test_every_field_is_read():
    source = "".join(path.read_text() for path in Path(pace.__file__).parent.rglob("*.py"))
    assert set(Costs._fields) - set(re.findall(r"\bcosts\.(\w+)", source)) == set()


def test_overrides_leave_the_other_fields_alone_and_survive_being_shown():
    data = described({"least_gain": 2, "time_tile_iterations": 8.0})
    assert repr(derive_machine(decode(data)).costs) == repr(Costs(least_gain=2, time_tile_iterations=8))
    assert encode(decode(data)) == data and b'\n    "least_gain": 2,\n' in data


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (None, "costs must be an object"),
        ({"least_gian": 2}, 'no field "least_gian"; did you mean "least_gain"?'),
        ({"count": 2}, 'no field "count"'),
        ({"least_gain": "2"}, 'costs.least_gain is "2", but must be a number from 1 to 1000'),
        ({"least_gain": True}, "costs.least_gain is true"),
        ({"least_gain": fact(2, "measured")}, "costs.least_gain is {"),
        ({"call_cycles": float("nan")}, "costs.call_cycles is NaN"),
        ({"call_cycles": float("inf")}, "costs.call_cycles is Infinity"),
        ({"call_cycles": -1}, "costs.call_cycles is -1"),
        ({"issues_per_cycle": 0}, "costs.issues_per_cycle is 0"),
        ({"time_tile_iterations": 2.5}, "costs.time_tile_iterations is 2.5, but must be a whole number"),
    ],
)
def test_a_bad_override_is_named(costs, message):
    with pytest.raises(FormatError, match=re.escape(message)):
        decode(described(costs))


def test_an_override_changes_whether_a_nest_is_replaced():
    assert remark_on(SCALE, {}).status == "optimized"
    assert remark_on(SCALE, {"least_gain": 100, "least_marginal_gain": 100}).status == "kept"


def test_an_override_changes_a_tile():
    assert any(re.match(r"tile .*t=6\b", one) for one in remark_on(SWEEPS, {"time_tile_iterations": 6}).transforms)


@pytest.mark.parametrize("end", ["low", "high"])
def test_the_ends_of_the_ranges_compile(end):
    remark_on(PRODUCT, {name: getattr(rule, end) for name, rule in cost_ranges().items()}, parallel=True)
