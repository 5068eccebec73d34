"""`unroll` copies a loop's body, and jams the copies into the loops inside."""

from tests.optimizing import PRODUCT, ROW_SUMS, SCALE, WAVE, assert_same_bits, refusal, shape


def test_each_loop_gets_its_factor_and_a_later_one_replaces_it():
    assert shape(PRODUCT, "unroll S1: i=3, j=2") == "i*3(j*2(k(S1)))"
    assert shape(PRODUCT, "unroll S1: i=3; unroll S1: i=1") == "i(j(k(S1)))"


def test_jamming_needs_what_interchange_needs_and_plain_unrolling_needs_nothing():
    assert "distance (i: 1, j: -1)" in refusal(WAVE, "unroll S1: i=2")
    assert shape(WAVE, "unroll S1: j=4") == "i(j*4(S1))"


def test_the_copies_are_bounded():
    assert "more than 64 copies" in refusal(PRODUCT, "unroll S1: i=8, j=8; unroll S1: k=2")
    assert "not a number from 1 to 64" in refusal(PRODUCT, "unroll S1: i=0")


def test_bits(tmp_path):
    cases = [
        (PRODUCT, "unroll S1: i=3, j=2, k=2"),
        (PRODUCT, "interchange S1: k, j; unroll S1: k=4"),
        (ROW_SUMS, "unroll S2: i=4"),
        (SCALE, "tile S1: i=6; unroll S1: i=4"),
        (WAVE, "unroll S1: j=5"),
    ]
    assert_same_bits(tmp_path, cases, "clang")
