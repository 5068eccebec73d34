"""`interchange` permutes the loops of a perfect band."""

from tests.optimizing import PRODUCT, ROW_SUMS, SCALE, TRIANGLE, WAVE, assert_same_bits, refusal, shape


def test_the_named_loops_take_one_anothers_places():
    assert shape(PRODUCT, "interchange S1: k, j") == "i(k(j(S1)))"
    assert shape(PRODUCT, "interchange S1: k, i") == "k(j(i(S1)))"
    assert shape(PRODUCT, "interchange S1: k, i, j") == "k(i(j(S1)))"


def test_refusals():
    assert "flow dependence on a from S1 (line 2) to S1 (line 2)" in refusal(WAVE, "interchange S1: j, i")
    assert "distribute or fuse first" in refusal(ROW_SUMS, "interchange S2: j, i")
    assert "each once" in refusal(SCALE, "interchange S1: j, j")
    assert "take no values" in refusal(SCALE, "interchange S1: j=2, i")


def test_bits(tmp_path):
    cases = [
        (SCALE, "interchange S1: j, i"),
        (PRODUCT, "interchange S1: k, j, i"),
        (TRIANGLE, "interchange S1: j, i"),
        (ROW_SUMS, "distribute S1 | S2 | S3: i; interchange S2: j, i"),
    ]
    assert_same_bits(tmp_path, cases)
