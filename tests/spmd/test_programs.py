"""Loops in masked lanes give the native compiler's results, exceptions and errno, and touch no more memory."""

import json
import re
from pathlib import Path

import pytest

from tests import harness
from tests.cli.support import pace
from tests.kernels import has_isa, require_isa

LOOPS, TRAPS, THREADS, PARALLEL = (
    Path(__file__).with_name(name) for name in ("loops.c", "traps.c", "threads.c", "parallel.c")
)
FLAGS = {"avx2": ("-O2", "-march=haswell"), "avx512": ("-O3", "-march=skylake-avx512")}


def kernels_in(source):
    return set(re.findall(r"(?m)^KERNEL .*?(\w+)\((?!\(|\")", source.read_text())) - {"optimize"}


def in_lanes(regions):
    return {one["nest"] for one in regions if any("masked lanes" in step for step in one["transforms"])}


@pytest.mark.parametrize("isa", FLAGS)
@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_every_kind_of_loop(family, isa, tmp_path):
    """A machine without AVX-512 can still show that its code compiles. clang itself raises exceptions at -O2."""
    require_isa("avx2")
    cc, flags = harness.compiler(family), (*FLAGS[isa], "-ffp-contract=off", "-w")
    (tmp_path / "a.plan").write_text(f"pace-plan 1\nset isa = {isa}\n")
    options = ("--pace-eager", f"--pace-plan={tmp_path / 'a.plan'}")
    regions, _ = harness.build_pace(LOOPS, tmp_path / "paced", cc, flags, options)
    optimized = {one["nest"] for one in regions if one["status"] == "optimized"}
    assert {name.partition(".")[0] for name in optimized} == kernels_in(LOOPS), [one["reason"] for one in regions]
    if has_isa(isa):
        native = harness.run(harness.build_native(LOOPS, tmp_path / "native", cc, (*flags, "-O0")))
        paced = harness.run(tmp_path / "paced")
        assert paced.output.splitlines() == native.output.splitlines() and "errno 33, flags 1" in native.output
        assert set(paced.fast) == optimized and any(name.startswith("copied.") for name in paced.original)


@pytest.mark.parametrize("options", [(), ("--pace-eager",)])
def test_loops_that_tempt_a_vectorizer(options, tmp_path):
    require_isa("avx2")
    result = harness.compare(TRAPS, tmp_path, harness.compiler("gcc"), ("-O2", "-mavx2"), options)
    assert result.pace.output.splitlines() == result.native.output.splitlines() != []
    assert any(nest.startswith("first_maximum.") for nest in result.pace.fast)


SPARSE = """#include <stdio.h>
double a[4096], b[4096];
__attribute__((noinline)) void f(int n) {
    for (int i = 0; i < n; i++)
        if (a[i] > 0) {
            double x = a[i];
            for (int k = 0; k < 9; k++) x = x * x * 0.3 + 1 / (x + k) - x / 7;
            b[i] = x;
        }
}
int main(int count, char **words) {
    for (int i = 0; i < 4096; i++) a[i] = i %% %d == 0;
    for (int turn = 0; turn < 300; turn++) f(4095 + count);
    printf("%%a\\n", b[4080]);
}
"""


@pytest.mark.parametrize(("gap", "fast_calls"), [(1, 300), (16, 256)])
def test_a_loop_that_keeps_losing_on_sparse_data_stops_trying(gap, fast_calls, tmp_path):
    require_isa("avx2")
    result = harness.compare(SPARSE % gap, tmp_path, flags=("-O2", "-mavx2", "-mno-avx512f"))
    assert result.pace.output == result.native.output
    assert result.pace.fast[result.optimized("f")[0]["nest"]] == fast_calls


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_each_thread_runs_its_own_share(family, tmp_path):
    require_isa("avx2")
    cc, flags = harness.compiler(family), ("-O2", "-fopenmp")
    harness.require(cc, flags, tmp_path)
    result = harness.compare(THREADS, tmp_path, cc, flags, ("--pace-eager",))
    assert result.pace.output == result.native.output != ""
    assert len(in_lanes(result.regions)) == 4 and in_lanes(result.regions) <= set(result.pace.fast), result.reasons()


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_independent_iterations_get_threads_if_asked(family, tmp_path):
    require_isa("avx2")
    cc = harness.compiler(family)
    harness.require(cc, ("-fopenmp",), tmp_path)
    result = harness.compare(PARALLEL, tmp_path, cc, ("-O2", "-mavx2"), ("--pace-parallel",), OMP_NUM_THREADS="3")
    assert result.pace.output == result.native.output and "EDOM" in result.native.output
    shared = {one["function"]: one["nest"] for one in result.regions if "share among threads" in one["transforms"]}
    assert shared.keys() - {"main"} == {"sparse", "newton"}, result.reasons()
    assert result.pace.fast[shared["sparse"]] == result.pace.original[shared["sparse"]] == 1


@pytest.mark.parametrize(
    ("clauses", "reason"),
    [("", "count, which other threads share"), ("private(first)", "a private first that the loop's bounds")],
)
def test_a_variable_that_threads_would_disagree_on_keeps_the_loop(clauses, reason, tmp_path):
    loop = "for (int i = first; i < n; i++) if (1 / a[i] == 3) count++;"
    body = f"int count = 0;\n#pragma omp parallel for {clauses}\n{loop} return count;"
    (tmp_path / "a.c").write_text(f"int f(int first, int n, float *a) {{ {body} }}")
    assert reason.encode() in pace("explain", tmp_path / "a.c", "-fopenmp", "--pace-strict", COLUMNS="500").stdout


@pytest.mark.parametrize("clause", ["schedule(dynamic, 8)", "lastprivate(t)"])
def test_a_clause_that_cannot_be_honoured_is_named(clause, tmp_path):
    source = (
        THREADS.read_text().replace("private(t) schedule(static)", clause).replace("..", str(THREADS.parent / ".."))
    )
    (tmp_path / "a.c").write_text(source)
    done = pace("explain", tmp_path / "a.c", "-O2", "-fopenmp", "--pace-strict", COLUMNS="500")
    assert f"its OpenMP directive has {clause}".encode() in done.stdout


def test_a_profile_counts_the_calls_of_each_path(tmp_path):
    require_isa("avx2")
    options = ("--pace-eager", "--pace-profile")
    harness.build_pace(LOOPS, tmp_path / "paced", harness.compiler("gcc"), ("-O2", "-w"), options)
    assert pace("profile", "--json", "p.json", "--", "./paced", cwd=tmp_path).returncode == 0
    nests = {one["function"]: one for one in json.loads((tmp_path / "p.json").read_text())["nests"] if one["probed"]}
    assert {path["path"]: path["calls"] for path in nests["copied"]["paths"]} == {"fast": 1, "original": 1}
    assert (nests["search"]["status"], nests["search"]["calls"]) == ("optimized", 1)
