from tests.optimizing import assert_same_bits, kernel_text

#: The two statements take turns along j.
CHESSBOARD = """for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < p; k++) {
    if ((i + j) % 2) a[i][k] += b[j][k];
    else c[i][k] += a[i][k] * x[j];
}"""


def test_marks_reach_their_loops_where_statements_take_turns(tmp_path):
    assert_same_bits(tmp_path, [(CHESSBOARD, "vectorize S1: k"), (CHESSBOARD, "unroll S1: k=2")])


def test_a_nest_without_parameters_is_generated(tmp_path):
    fixed = "for (int i = 0; i < 70; i++) for (int j = 0; j < 60; j++) a[i][j] += b[j][i];"
    assert_same_bits(tmp_path, [(fixed, "interchange S1: j, i")])


def test_gcc_keeps_a_kernel_in_which_it_addresses_from_null():
    assert '"no-delete-null-pointer-checks"' in kernel_text(CHESSBOARD, "unroll S1: k=2")
