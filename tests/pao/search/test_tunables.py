"""A tuner may change tunable parameters, search biases, and the plan's settings for threads and native options."""

import pytest

from pace.pao.cost.estimate import Estimator
from pace.pao.model.schedule import leaves, loops
from pace.pao.search.biases import other_biases, search_directives
from pace.pao.search.tunables import fitted, retuned, tunables_of
from pace.pao.transforms import apply
from pace.plan.parse import parse_directives
from tests.optimizing import PRODUCT, SCALE, SWEEPS, model_of, planned, refusal, tree_of, unit_for

PACKED = "tile S1: i=96, k=64, j=128; tile S1: i=6, j=8; unroll S1: i=6, j=2; vectorize S1: j; pack S1: j inside j/128"
WAVEFRONT = """fuse S1(t, i, j) S2(t, i, j); skew S1 S2: i=2*t; shift S2: i=1; tile S1: t=4, i=6
    skew S1 S2: i/6=t/4; interchange S1: i/6, t/4; parallel S1: t/4"""


def changed(nest, directives, **wanted):
    tunables = tunables_of(tree_of(nest, directives), unit_for())
    values = fitted(tunables, [wanted.get(f"{tunable.kind}_{tunable.loop}", tunable.value) for tunable in tunables])
    text = "; ".join(map(str, retuned(parse_directives(directives, "test"), tunables, values)))
    assert not refusal(nest, text)
    return text


def test_tiles_follow_the_register_tile_and_other_directives_follow_their_names():
    assert changed(PRODUCT, PACKED) == PACKED
    assert changed(PRODUCT, PACKED, unroll_i=5, unroll_j=3, tile_k=100) == (
        "tile S1: i=95, k=96, j=120; tile S1: i=5, j=12; unroll S1: i=5, j=3; vectorize S1: j; pack S1: j inside j/120"
    )
    assert "skew S1 S2: i/20=t/8; interchange S1: i/20, t/8" in changed(SWEEPS, WAVEFRONT, tile_t=8, tile_i=20)


def test_sizes_stay_within_their_bounds():
    assert changed(SCALE, "tile S1: i=32, j=32; vectorize S1: j", tile_i=0, tile_j=1 << 30, unroll_j=99) == (
        "tile S1: i=2, j=6112; vectorize S1: j; unroll S1: j=8"
    )


@pytest.mark.parametrize(
    ("bias", "avoided"),
    [
        ("untiled", lambda tree: any(leaf.tiles for leaf in leaves(tree))),
        ("unpacked", lambda tree: any(loop.packs for loop, _ in loops(tree))),
        ("unjammed", lambda tree: any(loop.is_in_register_tile and not loop.vector for loop, _ in loops(tree))),
    ],
)
def test_a_bias_leads_away_from_its_property(bias, avoided):
    model = model_of(PRODUCT)
    assert bias in other_biases(tree_of(PRODUCT, PACKED))
    assert not avoided(apply(model.source, search_directives(model, Estimator(model, unit_for()), bias, threads=False)))


def test_settings_reach_the_code_and_the_recorded_plan():
    settings = "set threads = 3; set schedule = guided; set chunk = 7; set native = unroll"
    result = planned(SCALE, f"{settings}; parallel S1: i", parallel=True)
    (remark,) = result.remarks
    assert all(
        part in remark.code
        for part in ("schedule(guided, 7)", "pace_min(pace_offered_threads(), 3LL)", '"unroll-loops"')
    )
    assert all(line in result.plan for line in settings.split("; "))
