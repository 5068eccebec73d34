"""Threads that PACE adds cannot be seen from the program, and the user's own keep their meaning."""

import re
from pathlib import Path

import pytest

from tests import harness

CASES = Path(__file__).parent / "cases"
THREADS = ("--pace-eager", "--pace-parallel")
FAMILIES = pytest.mark.parametrize("family", ["gcc", "clang"])
NEST = """__attribute__((noinline)) void kernel(int n, double (*a)[n], double (*b)[n]) {
    %s
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += b[j][i];
}
"""
MAIN = """#include <stdio.h>
int main(void) {
    static double a[64][64], b[64][64], sum;
    for (int at = 0; at < 4096; at++) b[at / 64][at % 64] = at;
    kernel(64, a, b);
    for (int at = 0; at < 4096; at++) sum += a[at / 64][at % 64] * at;
    printf("%a\\n", sum);
}
"""


def compare_with_threads(source, folder, family, flags=harness.PLAIN, options=THREADS, threads="3"):
    """Builds and runs a program with both compilers, and asserts that they print the same."""
    cc = harness.compiler(family)
    harness.require(cc, ("-fopenmp",), folder)
    result = harness.compare(source, folder, cc, flags, options, OMP_NUM_THREADS=threads)
    assert result.pace.output == result.native.output != ""
    return result


def has_threads(result):
    return any(one.startswith("parallel") for region in result.regions for one in region["transforms"])


@FAMILIES
def test_modes_flags_traps_and_forks_are_as_without_threads(family, tmp_path):
    result = compare_with_threads(CASES / "threads.c", tmp_path, family)
    assert has_threads(result) and result.pace.fast and not result.pace.original
    assert "child 0" in result.pace.output


@FAMILIES
def test_a_static_stub_captures_no_call(family, tmp_path):
    result = compare_with_threads(CASES / "omp_stub.c", tmp_path, family, options=("--pace-parallel",))
    assert has_threads(result) and result.pace.fast


@pytest.mark.parametrize(
    ("stub", "runs_fast"),
    [("omp_get_thread_num(void) { return 0; }", True), ("omp_get_num_threads(void) { return 4; }", False)],
)
def test_a_stub_in_another_file_costs_only_the_threads(stub, runs_fast, tmp_path):
    (tmp_path / "stub.c").write_text(f"int {stub}\n")
    harness.execute([harness.compiler("gcc"), "-c", tmp_path / "stub.c", "-o", tmp_path / "stub.o"])
    result = compare_with_threads(NEST % "" + MAIN, tmp_path, "gcc", ("-O2", tmp_path / "stub.o"))
    assert has_threads(result) and bool(result.fast_nests) == runs_fast


def test_simd_directives_keep_their_effect(tmp_path):
    simd = """
        #pragma omp declare simd uniform(by)
        double scaled(double x, double by) { return x * by; }
        double total(int n, const double *x) {
            double sum = 0;
            #pragma omp parallel for simd schedule(static) reduction(+ : sum) if (parallel : n > 9)
            for (int i = 0; i < n; i++) sum += x[i];
            #pragma omp parallel
            sum *= 2;
            return sum;
        }
    """
    result = compare_with_threads(simd + NEST % "" + MAIN, tmp_path, "gcc", ("-O2", "-fopenmp-simd"))
    clones = [re.findall(r"_ZGV\w+", harness.execute(["nm", tmp_path / name]).stdout) for name in ("native", "paced")]
    assert has_threads(result) and clones[0] == clones[1] != []
    total = re.search(r"double total.*?return sum", result.emitted.read_text(), re.DOTALL)[0]
    assert re.findall(r"#pragmaomp(.*)", total.replace(" ", "")) == ["simdreduction(+:sum)"]


def test_the_users_binding_stays(tmp_path):
    source = NEST % "#pragma omp parallel for proc_bind(spread)" + MAIN
    result = compare_with_threads(source, tmp_path, "gcc", ("-O2", "-fopenmp"), ("--pace-eager",))
    assert result.pace.fast and set(
        re.findall(r"omp parallel num_threads\(\w+\(\w+\)\)(.*)", result.emitted.read_text())
    ) == {" proc_bind(spread)"}


SUMS = """#include <stdio.h>
double a[90][70], b[70][70], c[90][70], weight = 0.3;
static inline double weighted(double x) { return x * weight; }
__attribute__((noinline)) double kernel(int rows, int size) {
    double dot = 0;
    int n = size;
    #pragma omp parallel for default(none) shared(a, b, c, rows, n) reduction(+ : dot)
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += weighted(a[i][k]) * b[k][j];
        for (int j = 0; j < n; j++) dot += c[i][j] * a[i][j];
    }
    return dot;
}
int main(void) {
    for (int at = 0; at < 6300; at++) a[at / 70][at % 70] = b[at % 70][at % 67] = 1.0 / (at % 101 - 50.5);
    printf("%a\\n", kernel(90, 70));
}
"""


@pytest.mark.parametrize(("family", "threads"), [("gcc", "1"), ("gcc", "2"), ("clang", "2")])
def test_each_thread_adds_its_own_iterations_in_order(family, threads, tmp_path):
    result = compare_with_threads(SUMS, tmp_path, family, ("-O2", "-fopenmp"), ("--pace-eager",), threads)
    assert "in the source's order" in result.regions[0]["reason"]
    assert list(result.fast_nests.values()) == [90]
