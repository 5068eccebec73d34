"""Each characteristic of the machine feeds a decision, so another description gives another plan."""

import re

import pytest

from pace.compiler.file import optimize
from pace.machine.model import CacheLevel, Machine, Operation
from tests.optimizing import job_for

PRODUCT = """void f(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}"""
ITERATION = """void f(int n, int m, float *y, const float *x) {
    for (int t = 0; t < n; t++) { float s = x[t]; for (int k = 0; k < m; k++) s = s * s + 0.2f; y[t] = s + x[t]; }
}"""
BASE = Machine(vector_isa="avx2", source="measured")


def remark_on(text, machine, **fields):
    (found,) = optimize(job_for(text, machine=machine, **fields)).remarks
    assert found.status == "optimized", found.reason
    return found


def factors(found, verb):
    first = next(directive for directive in found.transforms if directive.startswith(verb))
    return {loop: int(size) for loop, size in re.findall(r"(\w+)=(\d+)", first)}


def with_cache(level, capacity):
    caches = list(BASE.caches)
    caches[level] = CacheLevel(capacity, *caches[level][1:])
    return BASE._replace(caches=tuple(caches))


@pytest.fixture(scope="module")
def usual():
    return remark_on(PRODUCT, BASE)


@pytest.mark.parametrize(
    ("machine", "loop"),
    [
        (with_cache(0, 8 << 10), "k"),
        (with_cache(1, 256 << 10), "j"),
        (with_cache(2, 1 << 20), "i"),
        (BASE._replace(tlb_pages=48), "j"),
    ],
    ids=["L1", "L2", "L3", "TLB"],
)
def test_a_smaller_level_gives_a_smaller_tile(usual, machine, loop):
    assert factors(remark_on(PRODUCT, machine), "tile")[loop] < factors(usual, "tile")[loop]


def test_the_plan_notes_the_bounds_on_tiles(usual):
    assert "sides from 8; square blocks up to 221" in usual.plan
    assert "sides from 16; square blocks up to 221" in remark_on(PRODUCT, BASE._replace(line_bytes=128)).plan


def test_live_values_bound_the_register_tile(usual):
    sums = factors(usual, "unroll")
    fewer = factors(remark_on(PRODUCT, BASE._replace(live_vectors=10)), "unroll")
    assert fewer["i"] * fewer.get("j", 1) < 10 <= sums["i"] * sums["j"] < 16


def test_wider_vectors_are_used_where_they_are_fastest(usual):
    wide = remark_on(PRODUCT, BASE._replace(vector_isa="avx512", live_vectors=32))
    assert ("isa = avx2" in usual.plan, "isa = avx512" in wide.plan) == (True, True)
    assert factors(wide, "unroll")["i"] * factors(wide, "unroll")["j"] > 16


def test_a_longer_latency_needs_more_sums_at_once():
    quick = BASE._replace(add=Operation(1, 2), multiply=Operation(1, 2))
    few, many = (factors(remark_on(ITERATION, machine), "unroll")["t"] for machine in (quick, BASE))
    assert few < many


def test_slower_forks_raise_the_threshold_for_threads():
    def least_work(machine):
        return float(re.search(r"threads = .* >= \(?([\d.e+]+)", remark_on(PRODUCT, machine, parallel=True).code)[1])

    assert least_work(BASE._replace(fork_cycles=4 * BASE.fork_cycles)) > 2 * least_work(BASE)
