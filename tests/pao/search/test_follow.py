"""These tests check which of a plan's directives are dropped when they cannot all be followed."""

from pace.pao.search.follow import MAX_DIRECTIVES, follow
from pace.plan.parse import parse_directives
from tests.optimizing import PRODUCT, SWEEPS, WAVE, model_of, unit_for


def followed(nest, text):
    refusals = []
    kept = follow(model_of(nest), parse_directives(text, "test"), unit_for(), False, refusals)
    return list(map(str, kept)), {str(refusal.directive): refusal.reason for refusal in refusals}


def test_only_the_illegal_directive_is_dropped():
    kept, refused = followed(PRODUCT, "tile S1: i=8; vectorize S1: k; unroll S1: i=2")
    assert (kept, list(refused)) == (["tile S1: i=8", "unroll S1: i=2"], ["vectorize S1: k"])


def test_a_schedule_may_be_illegal_on_its_way():
    directives = ["fuse S1(i, j) S2(i, j) inside t", "shift S2: i=1"]
    assert followed(SWEEPS, "\n".join(directives)) == (directives, {})


def test_what_depends_on_a_dropped_directive_goes_with_it():
    kept, refused = followed(WAVE, "tile S1: i=8, j=8; unroll S1: j=2; tile S1: j/8=2")
    assert kept == ["unroll S1: j=2"]
    assert "would break" in refused["tile S1: i=8, j=8"] and "in no loop j/8" in refused["tile S1: j/8=2"]


def test_unknown_names_are_refused_with_the_known_ones():
    kept, refused = followed(PRODUCT, "tyle S1: i=8; tile S9: i=8; tile S1: q=8")
    assert not kept
    assert "interchange" in refused["tyle S1: i=8"]
    assert refused["tile S9: i=8"].endswith("there are: S1")
    assert refused["tile S1: q=8"].endswith("its loops are: i, j, k")


def test_the_number_of_directives_and_the_size_of_a_schedule_are_bounded():
    kept, refused = followed(WAVE, "unroll S1: j=2\n" * MAX_DIRECTIVES + "unroll S1: j=3")
    assert (len(kept), list(refused)) == (MAX_DIRECTIVES, ["unroll S1: j=3"])
    kept, refused = followed(WAVE, "\n".join(f"tile S1: j={2**power}" for power in range(20, 0, -1)))
    assert len(kept) == 18 and all("20 levels" in reason for reason in refused.values())
