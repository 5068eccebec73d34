"""The optimizations that no plan shows still give the generated C in code/."""

import re

from tests.golden.compiling import HERE, assert_golden, compile_kernel


def kernel_functions(result):
    """Returns the generated functions that hold the loops, one for each instruction set, without the guard."""
    (remark,) = result.remarks
    return re.findall(r"^static void .*?^\}\n", remark.code, re.DOTALL | re.MULTILINE)


def test_scalar_optimizations():
    """The loop carries a stored value in a variable, has no dead store, and tests its offset instead of its counter.

    The plan leaves the loops as they are, so that the file does not depend on the search.
    """
    plan = "pace-plan 1\nnest kernel.c384 { unroll S1: j=1 }\n"
    result = compile_kernel("avx2", "recurrence", plan_name="recurrence.plan", plan_text=plan)
    assert not result.warnings
    assert_golden(HERE / "code/recurrence.c", "".join(kernel_functions(result)))


def test_a_portable_build_has_a_version_with_a_register_tile_for_avx2():
    """The file holds only the loops' increments. The steps of i and j are the sides of each register tile."""
    lines = []
    for function in kernel_functions(compile_kernel("portable", "gemm_rowwise")):
        lines.append(re.match(r"static void (\w+)", function)[1])
        lines += [indent + step for indent, step in re.findall(r"^( +)for \(.*; (.*)\)", function, re.MULTILINE)]
    assert_golden(HERE / "code/gemm_rowwise.loops", "".join(f"{line}\n" for line in lines))
