"""`split` divides a loop at a value of its counter."""

from tests.optimizing import SCALE, assert_same_bits, refusal, shape

#: Only the iteration j = i changes what the others read.
PIVOT = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[j] += x[i] * a[i][j];"


def test_a_loop_is_cut_below_at_and_above_a_value():
    assert shape(PIVOT, "split S1: j=i") == "i(j(S1.lo) j(S1.at) j(S1.hi))"
    assert shape(SCALE, "split S1: i=4") == "i(j(S1.lo)) i(j(S1.at)) i(j(S1.hi))"


def test_the_pieces_can_be_vectorized_where_the_whole_cannot():
    assert "dependence on x" in refusal(PIVOT, "vectorize S1: j")
    assert "j:vector(S1.hi)" in shape(PIVOT, "split S1: j=i; vectorize S1.hi: j")


def test_refusals():
    assert "in different loops j" in refusal(PIVOT, "split S1: j=i; vectorize S1: j")
    assert "takes one loop" in refusal(PIVOT, "split S1: i=1, j=1")


def test_bits(tmp_path):
    cases = [
        (PIVOT, "split S1: j=i; vectorize S1.lo: j; vectorize S1.hi: j"),
        (SCALE, "split S1: i=4; interchange S1.hi: j, i"),
        (SCALE, "split S1: j=-2"),
    ]
    assert_same_bits(tmp_path, cases)
