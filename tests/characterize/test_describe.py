"""These tests derive descriptions from recorded and made-up samples."""

import json

import pytest

from pace.characterize import analysis
from pace.characterize.describe import describe
from pace.characterize.samples import Samples
from pace.machine.derive import derive_machine
from pace.machine.description import decode, encode
from pace.machine.queried import queried_description
from pace.report.machine.page import as_html
from pace.report.machine.tables import as_text
from tests.characterize.support import recorded


@pytest.fixture
def fallback(tmp_path):
    return queried_description(str(tmp_path))


@pytest.mark.parametrize("name", ["zen3_huge_pages", "zen3_small_pages"])
def test_recorded_samples_give_the_known_machine(name, fallback):
    description = decode(encode(describe(recorded(name), fallback)))
    assert '"default"' not in json.dumps(description)
    assert [tlb["pages"]["value"] for tlb in description["tlbs"]] == [64, pytest.approx(1536, abs=512)]
    machine = derive_machine(description)
    assert (machine.line_bytes, machine.l1_ways, machine.page_bytes) == (64, 8, 4096)
    assert [cache[:2] for cache in machine.caches[:2]] == [(32 << 10, 4), (512 << 10, 12)]
    assert len(machine.caches) == 3
    assert (machine.add, machine.multiply, machine.fused, machine.divide) == ((3, 0.5), (3, 0.5), (4, 0.5), (13, 4.5))
    assert (machine.vector_isa, machine.live_integers, machine.live_vectors) == ("avx2", 15, 16)


@pytest.mark.parametrize("name", ["zen3_slow_page_walk", "zen3_noisy_control"])
def test_cache_effects_neither_add_nor_hide_a_tlb(name):
    assert [level.last for level in analysis.tlb_levels(recorded(name))[:-1]] == [64, 1280]


def test_nothing_is_called_measured_without_evidence(fallback):
    flat = {name: dict.fromkeys(points, 2.0) for name, points in recorded().minima.items() if "4096" in points}
    flat = {name: points for name, points in flat.items() if "bandwidth" not in name}
    description = describe(Samples(flat, {"openmp": "cc failed: no omp.h"}), fallback)
    assert '"measured"' not in json.dumps(description)
    assert "Not measured: openmp: cc failed: no omp.h" in as_text(description)
    assert "64 B (default)" in as_text(description)


@pytest.mark.parametrize("lost", recorded().minima)
def test_any_one_experiment_may_fail(lost, fallback):
    samples = recorded()
    del samples.minima[lost]
    description = decode(encode(describe(samples, fallback)))
    assert (description["line_bytes"]["source"] == "measured") == (lost != "line")
    assert (derive_machine(description).source == "measured") == (lost != "capacity")
    assert "<svg" in as_html(description)


def test_an_impossible_measurement_is_not_stored(fallback):
    description = describe(Samples({"openmp": {"fork": 1e12, "barrier": 500.0}}), fallback)
    assert (description["fork_ns"]["source"], description["barrier_ns"]["source"]) == ("default", "measured")


@pytest.mark.parametrize(("wide_ns", "isa"), [(0.125, "avx512"), (0.26, "avx512"), (0.35, "avx2")])
def test_the_widest_vectors_win_unless_they_are_slower(wide_ns, isa):
    times = {"arithmetic avx2": {"vector.fused.issue": 0.125}, "arithmetic avx512": {"vector.fused.issue": wide_ns}}
    assert analysis.fastest_isa(Samples(times)) == isa
