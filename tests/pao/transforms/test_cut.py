"""`cut` divides a statement into two pieces within one loop."""

from tests.optimizing import SCALE, assert_same_bits, refusal, shape

ROWS = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i][j] += a[i - 1][j - 1];"


def test_the_pieces_stay_in_the_loop():
    assert shape(SCALE, "cut S1: j=i") == "i(j(S1.lo S1.hi))"


def test_the_pieces_may_be_distributed_further_out():
    assert shape(SCALE, "cut S1: j=i + 2; distribute S1.hi | S1.lo: i") == "i(j(S1.hi)) i(j(S1.lo))"


def test_refusals():
    assert "dependence on a" in refusal(ROWS, "cut S1: j=8; distribute S1.hi | S1.lo: i")
    assert "not among the loops" in refusal(SCALE, "cut S1: i=j")


def test_bits(tmp_path):
    cases = [
        (ROWS, "cut S1: j=8; distribute S1.lo | S1.hi: i; vectorize S1.hi: j"),
        (SCALE, "tile S1: i=4; cut S1: j=4*i/4 + 4; distribute S1.hi | S1.lo: i"),
    ]
    assert_same_bits(tmp_path, cases)
