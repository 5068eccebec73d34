"""`distribute` gives groups of statements their own copies of a loop."""

from tests.optimizing import ROW_SUMS, SWEEPS, assert_same_bits, refusal, shape

#: S1 reads what S2 wrote in the row before, so S2's copy of the loop must come first.
BACKWARD = """for (int i = 1; i < n; i++) {
    for (int j = 0; j < m; j++) a[i][j] += b[i - 1][j];
    for (int j = 0; j < m; j++) b[i][j] = c[i][j] * 3;
}"""


def test_each_group_gets_a_copy_of_the_loop_and_the_rest_share_the_last():
    assert shape(ROW_SUMS) == "i(S1 j(S2) S3)"
    assert shape(ROW_SUMS, "distribute S1 | S2 | S3: i") == "i(S1) i(j(S2)) i(S3)"
    assert shape(ROW_SUMS, "distribute S1 S2 | S3: i") == "i(S1 j(S2)) i(S3)"
    assert shape(ROW_SUMS, "distribute S1: i") == "i(S1) i(j(S2) S3)"
    assert shape(BACKWARD, "distribute S2 | S1: i") == "i(j(S2)) i(j(S1))"


def test_refusals():
    assert "dependence on b from S2 (line 3) to S1 (line 2)" in refusal(BACKWARD, "distribute S1 | S2: i")
    assert "dependence on sum" in refusal(ROW_SUMS, "distribute S3 | S1 S2: i")
    assert "would break" in refusal(SWEEPS, "distribute S1 | S2: t")
    assert "in two groups" in refusal(ROW_SUMS, "distribute S1 | S1 S2: i")


def test_bits(tmp_path):
    cases = [
        (ROW_SUMS, "distribute S1 | S2 | S3: i"),
        (ROW_SUMS, "tile S1: i=8; distribute S1 | S2 | S3: i"),
        (BACKWARD, "distribute S2 | S1: i"),
    ]
    assert_same_bits(tmp_path, cases, "clang", sanitize=True)
