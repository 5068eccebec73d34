"""Scalar statements beside vector code keep their results and their floating-point exceptions."""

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
