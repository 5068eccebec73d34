"""`tile` strip-mines the loops of a perfect band."""

from tests.optimizing import PRODUCT, ROW_SUMS, SCALE, TRIANGLE, WAVE, assert_same_bits, refusal, shape


def test_tile_loops_stand_in_the_given_order_outside_the_outermost_tiled_loop():
    assert shape(PRODUCT, "tile S1: k=8, j=16") == "i(k/8(j/16(j(k(S1)))))"
    assert shape(ROW_SUMS, "tile S2: i=4") == "i/4(i(S1 j(S2) S3))"


def test_tiles_can_be_tiled_and_moved():
    assert shape(SCALE, "tile S1: i=32, j=32; tile S1: i=4") == "i/32(j/32(i/4(i(j(S1)))))"
    assert shape(SCALE, "tile S1: i=8, j=8; interchange S1: j/8, i/8") == "j/8(i/8(i(j(S1))))"


def test_refusals():
    assert "distance (i: 1, j: -1)" in refusal(WAVE, "tile S1: i=8, j=8")
    assert "distribute or fuse first" in refusal(ROW_SUMS, "tile S2: i=4, j=4")
    assert "already has tiles of this size" in refusal(SCALE, "tile S1: i=8; tile S1: i=8")
    assert "not a number from 2 to" in refusal(SCALE, "tile S1: i=1")
    assert "needs a value" in refusal(SCALE, "tile S1: i")


def test_bits(tmp_path):
    cases = [
        (PRODUCT, "tile S1: k=16, j=32, i=16; tile S1: i=5, j=3"),
        (TRIANGLE, "tile S1: j=8, i=16"),
        (SCALE, "tile S1: i=1048576, j=2; tile S1: j/2=3"),
        (WAVE, "tile S1: j=8"),
    ]
    assert_same_bits(tmp_path, cases, "clang")
