"""`cut` divides a statement into two pieces within one loop."""

from pace.pao.model.schedule import leaves
from tests.optimizing import SCALE, assert_same_bits, refusal, shape, tree_of

ROWS = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i][j] += a[i - 1][j - 1];"
FROM_DIAGONAL = "for (int i = 0; i < n; i++) for (int j = i; j < n; j++) a[i][j] += x[i];"
BESIDE_DIAGONAL = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) if (j != i) x[i] += a[i][j];"


def test_the_pieces_stay_in_the_loop():
    assert shape(SCALE, "cut S1: j=i") == "i(j(S1.lo S1.hi))"


def test_the_pieces_may_be_distributed_further_out():
    assert shape(SCALE, "cut S1: j=i + 2; distribute S1.hi | S1.lo: i") == "i(j(S1.hi)) i(j(S1.lo))"


def test_a_cut_after_the_first_iteration_leaves_the_rest_its_weight():
    first, rest = leaves(tree_of(FROM_DIAGONAL, "cut S1: j=i + 1"))
    assert first.weight * 10 < rest.weight == leaves(tree_of(FROM_DIAGONAL, ""))[0].weight


def test_refusals():
    assert "dependence on a" in refusal(ROWS, "cut S1: j=8; distribute S1.hi | S1.lo: i")
    assert "not among the loops" in refusal(SCALE, "cut S1: i=j")


def test_bits(tmp_path):
    cases = [
        (FROM_DIAGONAL, "cut S1: j=i + 1; distribute S1.hi | S1.lo: i"),
        (BESIDE_DIAGONAL, "cut S1: j=i + 1; distribute S1.lo | S1.hi: i; tile S1.hi: i=4; isolate S1.hi: i"),
        (ROWS, "cut S1: j=8; distribute S1.lo | S1.hi: i; vectorize S1.hi: j"),
        (SCALE, "tile S1: i=4; cut S1: j=4*i/4 + 4; distribute S1.hi | S1.lo: i"),
    ]
    assert_same_bits(tmp_path, cases)
