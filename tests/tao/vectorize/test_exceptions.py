"""Scalar statements beside vector code keep their results and their floating-point exceptions."""

import pytest

from pace.toolchain.target import Target
from tests.kernels import Case, Program
from tests.optimizing import kernel_text


def test_a_statement_that_seldom_runs_and_has_no_vectors_leaves_its_loop_scalar(tmp_path):
    nest = """for (i = 0; i < n; i++) for (j = 0; j < m; j++) {
        a[i*m + j] *= 3;
        if (j == 2) c[i*m + j] = (double)((long double)b[i*m + j] / 3);
    }"""
    Program(tmp_path, {"edge": Case(nest, "vectorize S1: i")}, "generic").assert_same_bits()


def test_clang_cannot_widen_an_operation_on_two_lanes():
    """It would subtract the whole vectors that the two elements were stored from, and other lanes could raise."""
    nest = "for (int i = 0; i < n; i++) { for (int j = 0; j < m; j++) a[i][j] *= 2; x[i] = a[i][1] - a[i][0]; }"
    for compiler, is_hidden in (("clang", True), ("gcc", False)):
        assert ("__asm__" in kernel_text(nest, "vectorize S1: j", "sse2", target=Target(compiler))) == is_hidden


def test_gcc_cannot_move_an_invariant_comparison_out_of_its_branch():
    """It would compare a NaN that the branch is there to keep away. A comparison that varies needs no protection."""
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) if (%s) a[i][j] = %s < 2;"
    for test, operand in (("x[j] > 0", "x[i]"), ("x[i] == x[i]", "x[0]"), ("x[j] == x[j]", "x[j]")):
        text = kernel_text(nest % (test, operand), "unroll S1: j=2", "sse2")
        assert ("__volatile__" in text) == (operand != "x[j]")


@pytest.mark.parametrize("value", ["(float)b[i][j] * 3.0f", "(float)b[i][j] < 3.0f", "(int)(float)b[i][j]"])
def test_sse_never_computes_on_two_floats(value):
    """The other two lanes of the register may hold anything."""
    nest = f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = {value};"
    text = kernel_text(nest, "vectorize S1: j", "sse2")
    assert "pace_float4" in text and "pace_float2" not in text
