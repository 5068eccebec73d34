"""The suite gives each file in kernels/ its arguments at the tiny, the cache-resident and the large size."""

from collections.abc import Callable

import numpy as np

from pace.learn.corpus.kernel import Array, Kernel, Problem, Shape, between, dominant, read, source_of, write

SUITE: list[Kernel] = []
SIGNED = between(-1, 1)
Describe = Callable[..., Problem]


def kernel(family: str, tiny: Shape, cache: Shape, large: Shape, blas: bool = False) -> Callable[[Describe], Describe]:
    """Returns a decorator that adds the file with the decorated function's name to the suite."""

    def enter(problem: Describe) -> Describe:
        name = problem.__name__
        SUITE.append(Kernel(name, source_of(name), problem, (tiny, cache, large), name if blas else "", family=family))
        return problem

    return enter


def pixels(*shape: int, levels: int = 256, written: bool = False) -> Array:
    return (write if written else read)(*shape, of="u1", fill=between(0, levels))


# Dense products and tensor contractions.


@kernel("products", (3, 3, 3), (90, 100, 80), (600, 620, 580), blas=True)
def gemm(m: int, n: int, p: int) -> Problem:
    return Problem(2 * m * n * p, [m, n, p, 1.5, 0.5, write(m, n), read(m, p), read(p, n)])


@kernel("products", (4, 4, 4), (120, 130, 110), (1000, 1020, 980), blas=True)
def gemm_rowwise(m: int, n: int, p: int) -> Problem:
    return Problem(2 * m * n * p, [m, n, p, write(m, n, of="f4"), read(m, p, of="f4"), read(p, n, of="f4")])


@kernel("products", (4,), (64,), (512,), blas=True)
def product_chain(n: int) -> Problem:
    return Problem(4 * n**3, [n, *[write(n, n)] * 2, *[read(n, n)] * 3])


@kernel("products", (1, 8, 8), (32, 128, 200), (256, 1000, 784))
def dense_layer(b: int, o: int, i: int) -> Problem:
    return Problem(
        2 * b * o * i,
        [b, o, i, write(b, o, of="f4"), read(b, i, of="f4"), read(o, i, of="f4", fill=SIGNED), read(o, of="f4")],
    )


@kernel("products", (4,), (150,), (700,))
def integer_product(n: int) -> Problem:
    return Problem(2 * n**3, [n, write(n, n, of="i4"), pixels(n, n), pixels(n, n)])


@kernel("products", (2,), (60,), (420,))
def complex_product(n: int) -> Problem:
    return Problem(8 * n**3, [n, write(n, n, 2), read(n, n, 2), read(n, n, 2)])


@kernel("products", (2, 3, 4), (4, 70, 32), (12, 500, 64))
def attention_scores(h: int, n: int, d: int) -> Problem:
    return Problem(2 * h * n * n * d, [h, n, d, 0.125, write(h, n, n, of="f4"), *[read(n, h, d, of="f4")] * 2])


@kernel("products", (3,), (26,), (120,))
def tensor_times_matrix(n: int) -> Problem:
    return Problem(2 * n**4, [n, write(n, n, n), read(n, n, n), read(n, n)])


@kernel("products", (2,), (10,), (23,))
def tensor_contraction(n: int) -> Problem:
    return Problem(2 * n**6, [n, write(n, n, n, n), *[read(n, n, n, n)] * 2])


# Triangular updates, solves and factorizations.


@kernel("triangles", (4, 3), (120, 100), (800, 700), blas=True)
def syrk(n: int, p: int) -> Problem:
    return Problem(n * (n + 1) * p, [n, p, write(n, n), read(n, p)])


@kernel("triangles", (4, 3), (100, 90), (650, 600), blas=True)
def syr2k(n: int, p: int) -> Problem:
    return Problem(2 * n * (n + 1) * p, [n, p, write(n, n), read(p, n), read(p, n)])


@kernel("triangles", (4, 3), (120, 110), (750, 700), blas=True)
def trmm(m: int, n: int) -> Problem:
    return Problem(m * (m + 1) * n, [m, n, write(m, n), read(m, m)])


@kernel("triangles", (4, 3), (100, 90), (600, 580), blas=True)
def symm(m: int, n: int) -> Problem:
    return Problem(2 * m * m * n, [m, n, write(m, n), read(m, m), read(m, n)])


@kernel("solves", (4, 3), (120, 110), (750, 700), blas=True)
def trsm(m: int, n: int) -> Problem:
    return Problem(m * m * n, [m, n, write(m, n), read(m, m, fill=dominant)])


@kernel("solves", (5,), (200,), (5000,))
def forward_substitution(n: int) -> Problem:
    return Problem(n * n, [n, write(n), read(n, n, fill=dominant, passing="rows", share=0.5), read(n)])


@kernel("solves", (4,), (150,), (1300,))
def lu_elimination(n: int) -> Problem:
    return Problem(2 * n**3 / 3, [n, write(n, n, fill=dominant)])


@kernel("solves", (4,), (150,), (850,))
def lu_doolittle(n: int) -> Problem:
    return Problem(2 * n**3 / 3, [n, write(n, n, fill=dominant)])


@kernel("solves", (4,), (130,), (1100,))
def cholesky(n: int) -> Problem:
    return Problem(n**3 / 3, [n, write(n, n), read(n, n, fill=dominant)])


@kernel("solves", (4, 3), (130, 90), (620, 500))
def gram_schmidt(m: int, n: int) -> Problem:
    return Problem(2 * m * n * n, [m, n, write(m, n, fill=SIGNED), write(n, n)])


# Chains of matrix-vector products.


@kernel("matrix-vector", (4, 4), (250, 230), (7000, 7100), blas=True)
def gemv(m: int, n: int) -> Problem:
    return Problem(2 * m * n, [m, n, write(m, of="f4"), read(m, n, of="f4"), read(n, of="f4")])


@kernel("matrix-vector", (5, 3), (190, 170), (4000, 3500))
def normal_equations(m: int, n: int) -> Problem:
    return Problem(4 * m * n, [m, n, write(n), write(m), read(m, n), read(n), read(m)])


@kernel("matrix-vector", (4,), (180,), (5000,))
def rank_one_then_apply(n: int) -> Problem:
    return Problem(4 * n * n, [n, write(n, n), write(n), *[read(n)] * 3])


@kernel("matrix-vector", (4,), (200,), (6000,), blas=True)
def symv(n: int) -> Problem:
    return Problem(2 * n * n, [n, write(n), read(n, n, share=0.5), read(n)])


# Statistics.


@kernel("triangles", (6, 3), (150, 90), (1000, 600))
def covariance(s: int, f: int) -> Problem:
    return Problem(s * f * (f + 4), [s, f, write(f, f), write(f), read(s, f)])


@kernel("statistics", (6, 3), (200, 150), (4000, 2500))
def standardize(r: int, c: int) -> Problem:
    return Problem(6 * r * c, [write(r, c, passing="struct")])


@kernel("statistics", (6, 3), (250, 230), (5000, 4000))
def column_range(r: int, c: int) -> Problem:
    return Problem(2 * r * c, [r, c, write(c, of="f4"), write(c, of="f4"), read(r, c, of="f4")])


@kernel("filters", (16, 3), (8000, 64), (400_000, 400))
def autocorrelation(n: int, lags: int) -> Problem:
    return Problem(2 * n * lags, [n, lags, write(lags), read(n)])


# Stencils.


@kernel("stencils", (2, 12), (100, 4000), (300, 700_000))
def jacobi_1d(t: int, n: int) -> Problem:
    return Problem(4 * t * n, [t, n, write(n), write(n)])


@kernel("stencils", (2, 6), (20, 120), (80, 1800))
def jacobi_2d(t: int, n: int) -> Problem:
    return Problem(4 * t * (n - 2) ** 2, [t, n, write(n, n), write(n, n)])


@kernel("stencils", (1, 5), (10, 25), (15, 160))
def jacobi_3d(t: int, n: int) -> Problem:
    return Problem(16 * t * (n - 2) ** 3, [t, n, write(n, n, n), write(n, n, n)])


@kernel("stencils", (2, 6), (10, 120), (20, 1500))
def gauss_seidel(t: int, n: int) -> Problem:
    return Problem(5 * t * (n - 2) ** 2, [t, n, write(n, n), read(n, n)])


@kernel("stencils", (2, 6), (10, 170), (30, 2000))
def red_black(t: int, n: int) -> Problem:
    return Problem(7 * t * (n - 2) ** 2, [t, n, 1.5, write(n, n)])


@kernel("stencils", (1, 5), (4, 170), (10, 1200))
def adi(t: int, n: int) -> Problem:
    return Problem(12 * t * n * n, [t, n, 0.25, write(n, n), read(n, fill=between(0.66, 0.69))])


@kernel("stencils", (2, 6), (20, 140), (70, 1800))
def fdtd(t: int, n: int) -> Problem:
    return Problem(11 * t * (n - 1) ** 2, [t, n, 0.5, *[write(n, n, of="f4")] * 3])


@kernel("sweeps", (5, 6), (250, 300), (5000, 6000))
def life(h: int, w: int) -> Problem:
    return Problem(11 * h * w, [h, w, pixels(h, w, written=True), pixels(h, w, levels=2)])


# Convolutions, filters and 8-bit images.


@kernel("filters", (8, 3), (10_000, 31), (2_000_000, 101))
def fir(n: int, taps: int) -> Problem:
    return Problem(2 * n * taps, [n, taps, write(n, of="f4"), read(n + taps - 1, of="f4"), read(taps, of="f4")])


@kernel("filters", (4, 3), (150, 5), (1800, 7))
def convolution_2d(n: int, k: int) -> Problem:
    return Problem(
        2 * (n * k) ** 2, [n, k, write(n, n, of="f4"), read(n + k - 1, n + k - 1, of="f4"), read(k, k, of="f4")]
    )


@kernel("filters", (2, 3), (16, 28), (80, 56))
def convolution_layer(c: int, n: int) -> Problem:
    return Problem(
        18 * (c * n) ** 2, [c, n, write(c, n, n, of="f4"), read(c, n + 2, n + 2, of="f4"), read(c, c, 3, 3, of="f4")]
    )


@kernel("recurrences", (4, 5), (230, 250), (3000, 4000))
def recursive_blur(h: int, w: int) -> Problem:
    return Problem(6 * h * w, [h, w, 0.75, write(h, w, of="f4")])


@kernel("filters", (4, 4), (160, 200), (2160, 3840))
def box_blur(h: int, w: int) -> Problem:
    return Problem(27 * h * w, [h, w, pixels(h, w, 3, written=True), pixels(h, w, 3)])


@kernel("sweeps", (6, 6), (300, 400), (8000, 9000))
def sobel(h: int, w: int) -> Problem:
    return Problem(18 * h * w, [h, w, pixels(h, w, written=True), pixels(h, w)])


@kernel("filters", (4, 3), (250, 5), (2000, 7))
def dilate(n: int, k: int) -> Problem:
    return Problem((n * k) ** 2, [n, k, pixels(n, n, written=True), pixels(n + k - 1, n + k - 1)])


# Transposes and walks down columns.


@kernel("transposes", (3, 4), (130, 120), (4000, 3500))
def transpose(m: int, n: int) -> Problem:
    return Problem(0, [m, n, write(n, m), read(m, n)])


@kernel("transposes", (4,), (256,), (4096,))
def transpose_in_place(n: int) -> Problem:
    return Problem(0, [n, write(n, n, of="f4")])


@kernel("transposes", (3, 4), (130, 120), (3500, 3000))
def column_order(m: int, n: int) -> Problem:
    return Problem(2 * m * n, [m, n, 0.5, write(m, n), read(m, n)])


# Distances, shortest paths and dynamic programming.


@kernel("distances", (4, 3), (150, 40), (1500, 100))
def distances(n: int, d: int) -> Problem:
    return Problem(3 * n * n * d, [n, d, write(n, n, of="f4"), read(n, d, of="f4"), read(n, d, of="f4")])


@kernel("distances", (5, 2, 2), (1000, 20, 16), (60_000, 100, 32))
def nearest_centre(n: int, c: int, d: int) -> Problem:
    return Problem(3 * n * c * d, [n, c, d, write(n, of="i4"), read(n, d), read(c, d)])


@kernel("distances", (3,), (400,), (6000,))
def n_body(n: int) -> Problem:
    return Problem(18 * n * n, [n, write(n, 3), read(n, 4)])


@kernel("distances", (4,), (130,), (650,))
def shortest_paths(n: int) -> Problem:
    return Problem(2 * n**3, [n, write(n, n, of="i4", fill=between(1, 10_000))])


@kernel("distances", (4,), (130,), (650,))
def min_plus(n: int) -> Problem:
    return Problem(2 * n**3, [n, write(n, n, of="f4"), read(n, n, of="f4")])


@kernel("recurrences", (6,), (250,), (6000,))
def edit_distance(n: int) -> Problem:
    return Problem(5 * n * n, [n, write(n + 1, n + 1, of="i4", fill=between(0, 9)), *[pixels(n, levels=4)] * 2])


@kernel("recurrences", (5,), (180,), (1000,))
def matrix_chain_order(n: int) -> Problem:
    return Problem(5 * n**3 / 6, [n, write(n, n, of="i4"), read(n + 1, of="i4", fill=between(2, 50))])


@kernel("recurrences", (4, 3), (100, 64), (1500, 300))
def viterbi(t: int, s: int) -> Problem:
    return Problem(2 * t * s * s, [t, s, write(t, s, of="f4"), read(s, s, of="f4"), read(t, s, of="f4")])


# Nothing to gain.


@kernel("plain", (1,), (1000,), (1_000_000,))
def small_products(n: int) -> Problem:
    return Problem(54 * n, [n, write(n, 3, 3), read(n, 3, 3), read(n, 3, 3)])


@kernel("plain", (3, 4), (100, 110), (3000, 4000))
def stream_triad(m: int, n: int) -> Problem:
    return Problem(2 * m * n, [m, n, 0.5, write(m, n), read(m, n), read(m, n)])


@kernel("plain", (4, 2), (2000, 9), (1_000_000, 12))
def sparse_product(n: int, k: int) -> Problem:
    start = read(n + 1, of="i4", fill=lambda _, shape: np.arange(shape[0]) * k)
    return Problem(2 * n * k, [n, write(n), start, read(n * k, of="i4", fill=between(0, n)), read(n * k), read(n)])


@kernel("plain", (4, 5), (400, 500), (9000, 10_000))
def histogram(h: int, w: int) -> Problem:
    return Problem(h * w, [h, w, write(256, of="i4"), pixels(h, w)])


@kernel("plain", (3, 4), (170, 180), (5000, 6000))
def ordered_sum(m: int, n: int) -> Problem:
    return Problem(m * n, [m, n, write(1), read(m, n)])
