"""`vectorize` runs an inner or an outer loop in vector lanes."""

import pytest

from tests import harness
from tests.optimizing import PRODUCT, ROW_SUMS, SCALE, WAVE, assert_same_bits, refusal, shape

CLAMP = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) if (b[i][j] > x[j]) x[j] = b[i][j];"


def test_inner_and_outer_loops():
    assert shape(SCALE, "vectorize S1: j") == "i(j:vector(S1))"
    assert shape(ROW_SUMS, "vectorize S2: i") == "i:vector(S1 j(S2) S3)"


def test_a_sum_is_never_reordered():
    assert "dependence on c" in refusal(PRODUCT, "vectorize S1: k")
    assert "dependence on sum" in refusal(ROW_SUMS, "vectorize S2: j")


def test_refusals():
    assert "distance (i: 0, j: 1)" in refusal(WAVE, "vectorize S1: j")
    assert "distance (i: 1, j: -1)" in refusal(WAVE, "vectorize S1: i")
    assert "two vector loops" in refusal(SCALE, "vectorize S1: i; vectorize S1: j")


@pytest.mark.parametrize(("family", "flags"), [("gcc", harness.NATIVE), ("clang", harness.PLAIN)])
def test_bits(tmp_path, family, flags):
    cases = [
        (PRODUCT, "vectorize S1: j; unroll S1: i=2, j=2"),
        (SCALE, "vectorize S1: j"),
        (ROW_SUMS, "vectorize S2: i"),
        (CLAMP, "vectorize S1: j"),
    ]
    assert_same_bits(tmp_path, cases, family, flags)
