"""`skew` and `shift` add to a loop's counter."""

from tests.optimizing import SCALE, SWEEPS, WAVE, assert_same_bits, refusal, shape, tree_of

FUSED = "fuse S1(t, i, j) S2(t, i, j)"


def instances(nest, directives):
    (outer,) = tree_of(nest, directives)
    return [tuple(map(str, leaf.instance)) for leaf in outer.body[0].body]


def test_a_statement_runs_later_by_the_amount():
    assert instances(WAVE, "skew S1: j=2*i") == [("i", "j - 2*i")]
    assert instances(SCALE, "shift S1: i=3, j=-1") == [("i - 3", "j + 1")]


def test_skewing_makes_interchange_and_tiling_legal():
    assert refusal(WAVE, "interchange S1: j, i") and refusal(WAVE, "tile S1: i=8, j=8")
    assert shape(WAVE, "skew S1: j=i; interchange S1: j, i") == "j(i(S1))"
    assert shape(WAVE, "skew S1: j=i; tile S1: i=8, j=8") == "i/8(j/8(i(j(S1))))"


def test_refusals():
    assert "would break" in refusal(SWEEPS, f"{FUSED}; shift S2: i=-1")
    assert "j is not among the loops that it may use" in refusal(WAVE, "skew S1: i=j")
    assert "a shift is by a number" in refusal(WAVE, "shift S1: j=i")
    assert "at most 65536" in refusal(WAVE, "skew S1: j=65537*i")


def test_bits(tmp_path):
    cases = [
        (WAVE, "skew S1: j=2*i; interchange S1: j, i; vectorize S1: i"),
        (SCALE, "skew S1: j=-3*i + 5; tile S1: i=4, j=7"),
        (SWEEPS, f"{FUSED}; shift S2: i=1; skew S1 S2: i=2*t; tile S1: t=4, i=8"),
    ]
    assert_same_bits(tmp_path, cases, "clang")
