"""Under fast math, vectors call the same library as the native compiler's, and otherwise they do not."""

import platform
import re

import pytest

from pace.driver import libm
from pace.toolchain.target import Target
from pace.toolchain.vector_libm import vector_functions
from tests import harness
from tests.optimizing import kernel_text

FAST = Target(fast_math=True, reassociates=True, math_errno=False, traps=False, vector_functions=("exp", "powf"))


def calls(value, isa="avx2", target=FAST):
    nest = f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = {value};"
    text = kernel_text(nest, "vectorize S1: j", isa, target=target, eager=True)
    return set(re.findall(r"(?:pace_|__builtin_(?:ia32_)?)(ZGV\w+|r?sqrt\w*|exp|tanh|powf?)\(", text))


@pytest.mark.parametrize(
    ("value", "isa", "wanted"),
    [
        ("__builtin_exp(b[i][j])", "sse2", "ZGVbN2v_exp"),
        ("__builtin_exp(b[i][j])", "avx512", "ZGVeN8v_exp"),
        ("__builtin_powf(b[i][j], c[i][j])", "avx512", "ZGVdN8vv_powf"),
        ("__builtin_powf(b[i][j], c[i][j])", "sse2", "ZGVbN4vv_powf"),
        ("__builtin_tanh(b[i][j])", "avx2", "tanh"),
        ("__builtin_pow(b[i][j], -1.5)", "avx2", "sqrtpd256"),
        ("1 / __builtin_sqrtf(b[i][j])", "avx2", "rsqrtps_nr"),
    ],
)
def test_the_callee_fits_the_vector(value, isa, wanted):
    assert wanted in calls(value, isa)


def test_nothing_changes_without_fast_math():
    value = "__builtin_exp(b[i][j]) + __builtin_pow(c[i][j], 1.5)"
    assert calls(value, target=FAST._replace(fast_math=False)) == {"exp", "pow"}


def test_only_marked_functions_count_and_only_for_gcc():
    text = """__attribute__ ((__simd__ ("notinbranch"))) extern double exp (double); extern double __exp (double);
#pragma omp declare simd notinbranch
# 95 "mathcalls.h" 3 4
 extern float logf (float);"""
    assert vector_functions(text, FAST) == ("exp", "logf")
    for other in (Target(), FAST._replace(compiler="clang"), FAST._replace(architecture="aarch64")):
        assert vector_functions(text, other) == ()


PROGRAM = """\
#include <math.h>
#include <stdio.h>
#define VALUE(x) (exp(x) + powf(x, x) + 1 / sqrtf(x) + pow(x, -2.75) + pow(x, 5) + powf(x, -0.5f) + pow(x, 0.3))
static double in[40][40], out[40][40];
__attribute__((noinline)) void kernel(int n, int m) {
    for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) out[i][j] = VALUE(in[i][j]);
}
int main(void) {
    int at = 0, wrong = 0;
    do in[at / 40][at % 40] = 0.5 + at / 1e3; while (++at < 1600);
    kernel(39, 39);
    do {
        volatile double x = (--at, in[at / 40][at % 40]);
        wrong += fabs(out[at / 40][at % 40] - (at / 40 < 39 && at % 40 < 39 ? VALUE(x) : 0)) > 1e-4;
    } while (at);
    printf("%d wrong\\n", wrong);
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc", reason="it needs libmvec")
@pytest.mark.parametrize("flags", [("-Ofast", "-static"), ("-O2", "-ffast-math", "-fopenmp", "-flto", "-mno-avx2")])
def test_a_program_links_with_libm_alone_and_is_right(flags, tmp_path):
    harness.require(cc := harness.compiler("gcc"), flags, tmp_path)
    result = harness.compare(PROGRAM, tmp_path, cc, flags, ("--pace-eager",))
    (region,) = result.optimized("kernel")
    assert result.pace.fast[region["nest"]] == 1 and result.pace.output == result.native.output == "0 wrong\n"
    assert re.search(r"pace_ZGV.N\dv_exp\(", result.emitted.read_text())


def test_a_vector_variant_counts_as_a_need_for_libm(tmp_path):
    (tmp_path / "a.c").write_text("void _ZGVdN4v_exp(void); void f(void) { _ZGVdN4v_exp(); }")
    harness.execute([harness.compiler("gcc"), "-c", tmp_path / "a.c", "-o", tmp_path / "a.o"])
    assert libm.is_needed(str(tmp_path / "a.o"))
