"""`isolate` separates full tiles from boundary pieces."""

from tests.optimizing import TRIANGLE, assert_same_bits, refusal, shape

BAND = "for (int i = 0; i < n; i++) for (int j = i; j < i + 12; j++) x[i] += a[i][j] * y[j];"
JAMMED = "tile S1: i=4; isolate S1: i; distribute S1.core | S1.tail: i; unroll S1.core: i=4"


def test_each_bound_that_depends_on_the_loop_gives_a_boundary_piece():
    assert shape(TRIANGLE, "tile S1: i=4; isolate S1: i") == "i/4(i(j(S1.core S1.tail)))"
    assert shape(BAND, "tile S1: i=4; isolate S1: i") == "i/4(i(j(S1.head S1.core S1.tail)))"


def test_the_core_can_be_jammed_where_the_whole_cannot():
    assert "isolate S1 first" in refusal(TRIANGLE, "unroll S1: i=4")
    assert shape(TRIANGLE, JAMMED) == "i/4(i*4(j(S1.core)) i(j(S1.tail)))"


def test_refusals():
    assert "must be tiled first" in refusal(TRIANGLE, "isolate S1: i")
    assert "dependence on x" in refusal(TRIANGLE, "tile S1: i=4; isolate S1: i; distribute S1.tail | S1.core: i")


def test_bits(tmp_path):
    apart = "isolate S1: i; distribute S1.head | S1.core | S1.tail: i"
    cases = [
        (TRIANGLE, JAMMED),
        (BAND, f"tile S1: i=8; {apart}; vectorize S1.core: i"),
        # The tile is wider than the band, so the core is empty and the boundary pieces meet.
        (BAND, f"tile S1: i=16; {apart}"),
    ]
    assert_same_bits(tmp_path, cases)
