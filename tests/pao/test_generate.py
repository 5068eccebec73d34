from tests.optimizing import assert_same_bits

#: The two statements take turns along j.
CHESSBOARD = """for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < p; k++) {
    if ((i + j) % 2) a[i][k] += b[j][k];
    else c[i][k] += a[i][k] * x[j];
}"""


def test_marks_reach_their_loops_where_statements_take_turns(tmp_path):
    assert_same_bits(tmp_path, [(CHESSBOARD, "vectorize S1: k"), (CHESSBOARD, "unroll S1: k=2")])
