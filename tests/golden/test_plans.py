"""The analytical model still makes the plans in plans/, so that losing an optimization fails a test.

The machine is the one in machine.json, the targets are fixed, and no native compiler runs, so the plans are the same
on every host. The kernels are those of the corpus and of kernels/. The whole corpus would take too long, so these are
cheap kernels among which every strategy of the search decides at least one plan. A new strategy needs a kernel here
whose plan changes when the strategy is switched off.
"""

import pytest

from tests.golden.compiling import HERE, assert_golden, compile_kernel

#: Each case is "configuration/kernel". Its comment names what the plan depends on.
OPTIMIZED = [
    "avx512/column_order",  # interchange, vectorization
    "avx512/fir",  # sums in registers, several vectors of them
    "avx512/gemv",  # unrolling for in-register transposes
    "avx512/sobel",  # unroll-and-jam of a stencil on bytes
    "avx512/transpose",  # cache tiles, unroll-and-jam
    "avx512/transpose_in_place",  # larger factors for unroll-and-jam
    "avx512/five_filters",  # a short loop that is jammed whole
    "avx512/long_double_gemv",  # unroll-and-jam without vectors
    "avx512/gemm_rowwise",  # packing of both operands, a register tile that fills the registers
    "avx512/gemm",  # scalar expansion within tiles, cache tiles moved outward
    "avx512/few_rows",  # cache tiles without packing
    "avx512/two_products",  # fewer rows where a register tile would spill
    "avx512/syrk",  # isolated edges that share the packed operands of the full tiles
    "avx512/nearest_centre",  # distribution that keeps the statements of one loop body together
    "avx512/rank_one_then_apply",  # fusion, strips of rows
    "avx512/bicg",  # distribution of one loop body within strips
    "avx512/shortest_paths",  # index-set splitting at the pivot
    "avx512/forward_substitution",  # distribution, register tiles in a fused band
    "avx512/gram_schmidt",  # scalar expansion within strips, panels of a partly fused band
    "avx512/lu_elimination",  # blocked sums, the cut around the diagonal block, strips of the panels
    "avx512/gauss_seidel",  # a wavefront in a register tile, isolated edges with their own loop order
    "avx512/jacobi_1d",  # fusion, skewing, shifting, time tiles for the first cache
    "avx512/jacobi_3d",  # time tiles for the second cache
    "avx512/small_grid",  # time tiles that leave short rows whole
    "avx512/driven_grid",  # time tiles in spite of data for each step, fusion at a parameter's value
    "avx512/repeated_transpose",  # only the last iteration of a loop that overwrites its results
    "avx2/gauss_jordan",  # cuts at the pivot's row and column, blocked sums above and below it
    "portable/sparse_weights",  # a branch that skips a loop stays a branch
    "avx2/gemm_rowwise",  # a register tile for 16 registers
    "avx2/three_sums",  # a register tile that is one vector wide
    "avx2/sums_of_quotients",  # a small register tile
    "neon/gemm_rowwise",  # a register tile for 32 short registers
    "neon/gemv",  # in-register transposes of two lanes
    "fast_math/ordered_sum",  # a vector reduction
    "fast_math/gemv",  # jammed vector reductions
    "parallel/column_order",  # threads on the outermost loop
    "parallel/small_matrices",  # threads on a main loop that is short at the estimated sizes
    "parallel/three_planes",  # threads inside a short parallel loop
    "parallel/viterbi",  # threads inside a dependence-carrying loop
    "parallel/shortest_paths",  # no threads on loops with too little work
    "parallel/sum_and_trace",  # distribution that frees a loop for threads
    "parallel/jacobi_1d",  # a wavefront of tiles
    "parallel/jacobi_2d",  # a wavefront of inner tiles, where the outer ones are too few
    "openmp/spelling_openmp",  # the user's threads around packed tiles
]
UNPROFITABLE = ["avx512/histogram", "avx512/ordered_sum", "avx512/stream_triad", "neon/sobel", "parallel/ordered_sum"]


@pytest.mark.parametrize("case", OPTIMIZED + UNPROFITABLE)
def test_plan(case):
    result = compile_kernel(*case.split("/"))
    assert_golden(HERE / "plans" / f"{case}.plan", result.plan)
    # Rewriting the files must not hide that a kernel is no longer optimized at all, or that a kept one now is.
    assert {remark.status for remark in result.remarks} == {"optimized" if case in OPTIMIZED else "kept"}


def test_every_plan_belongs_to_a_case():
    plans = {f"{path.parent.name}/{path.stem}" for path in HERE.glob("plans/*/*")}
    assert plans <= {*OPTIMIZED, *UNPROFITABLE}
