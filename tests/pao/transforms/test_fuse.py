"""`fuse` gives statements loops in common."""

from tests.optimizing import ROW_SUMS, SWEEPS, assert_same_bits, refusal, shape

#: Both sweep `a`, one by rows and one by columns.
TWO_PRODUCTS = """for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) x[i] += a[i][j] * b[0][j];
for (int u = 0; u < m; u++) for (int v = 0; v < n; v++) y[u] += a[v][u] * b[1][v];"""
LAST_ROW = """for (int t = 0; t < p; t++) {
    for (int j = 0; j < m; j++) a[n - 1][j] = x[t];
    for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) b[i][j] += a[i][j];
}"""


def test_statements_come_to_share_loops():
    assert shape(TWO_PRODUCTS) == "i(j(S1)) u(v(S2))"
    assert shape(TWO_PRODUCTS, "fuse S1(i, j) S2(v, u)") == "i(j(S1 S2))"
    assert shape(TWO_PRODUCTS, "fuse S2(v) S1(i)") == "v(u(S2) j(S1))"


def test_a_statement_may_run_at_one_value_of_a_new_loop():
    assert shape(ROW_SUMS, "fuse S1(0) S2(j) inside i") == "i(j(S1 S2) S3)"


def test_that_value_may_use_the_parameters_in_its_subscripts():
    assert shape(LAST_ROW, "fuse S1(n - 1, j) S2(i, j) inside t") == "t(i(j(S1 S2)))"
    assert "would break" in refusal(LAST_ROW, "fuse S1(n, j) S2(i, j) inside t")
    assert "m is not among" in refusal(LAST_ROW, "fuse S1(m, j) S2(i, j) inside t")


def test_a_fusion_that_is_illegal_alone_is_mended_by_a_shift():
    fused = "fuse S1(i, j) S2(i, j) inside t"
    assert "would break" in refusal(SWEEPS, fused)
    assert shape(SWEEPS, f"{fused}; shift S2: i=1") == "t(i(j(S1 S2)))"


def test_refusals():
    assert "same number of places" in refusal(TWO_PRODUCTS, "fuse S1(i, j) S2(v)")
    assert "u is not among the loops" in refusal(TWO_PRODUCTS, "fuse S1(u) S2(u)")
    assert "dependence on sum" in refusal(ROW_SUMS, "fuse S1(1) S2(j) inside i")


def test_bits(tmp_path):
    cases = [
        (LAST_ROW, "fuse S1(n - 1, j) S2(i, j) inside t; vectorize S2: j"),
        (TWO_PRODUCTS, "fuse S1(i, j) S2(v, u)"),
        (TWO_PRODUCTS, "fuse S1(i) S2(u)"),
        (ROW_SUMS, "fuse S1(0) S2(j) inside i"),
        (SWEEPS, "fuse S1(i, j) S2(i, j) inside t; shift S2: i=1"),
    ]
    assert_same_bits(tmp_path, cases)
