"""The decision tree gives each shape the choice that is fastest there, and favours the original nest."""

import random
from itertools import product

from pace.machine.costs import DEFAULT_COSTS
from pace.pao.cost.decision_tree import Feature, Sample, grow, limit_between

FEATURES = (Feature(("i",)), Feature(("j",)))
SIDES = (1, 2, 4, 10, 50, 1000)


def regions_for(times):
    samples = [Sample(shape, times(*shape)) for shape in product(SIDES, repeat=2)]
    return grow(samples, FEATURES, DEFAULT_COSTS)


def choices(regions, i, j):
    extents = {("i",): i, ("j",): j}
    return {
        region.choice
        for region in regions
        if all((extents[bound.loops] < bound.limit) == bound.is_below for bound in region.bounds)
    }


def test_each_shape_gets_its_fastest_choice():
    def times(i, j):
        return 4, 1 if j >= 10 else 8, 2 if i >= 50 else 9

    regions = regions_for(times)
    for shape in product(SIDES, repeat=2):
        assert choices(regions, *shape) == {times(*shape).index(min(times(*shape)))}


def test_a_choice_that_wins_only_in_a_corner_is_found():
    regions = regions_for(lambda i, j: (9, 1, 3) if i == j == 1000 else (9, 2, 1))
    assert [choices(regions, *shape) for shape in ((1000, 1000), (1000, 50), (50, 1000))] == [{1}, {2}, {2}]


def test_a_choice_that_wins_everywhere_needs_no_test():
    assert regions_for(lambda i, j: (2, 1)) == [((), 1)]


def test_a_loss_outweighs_an_equal_gain_that_no_test_can_tell_from_it():
    samples = [Sample((5, 5), (1, 0.5))] * 3 + [Sample((5, 5), (1, 2))]
    assert grow(samples, FEATURES, DEFAULT_COSTS) == [((), 0)]


def test_every_shape_has_exactly_one_choice():
    draw = random.Random(1)
    for _ in range(30):
        regions = regions_for(lambda i, j: tuple(draw.uniform(1, 3) for _ in range(3)))
        assert all(len(choices(regions, *shape)) == 1 for shape in product((0, 1, 3, 7, 22, 300, 10**6), repeat=2))


def test_a_limit_separates_its_two_samples():
    assert all(low < limit_between(low, high) <= high for low in range(200) for high in (low + 1, 3 * low + 2))
    assert limit_between(10, 21, (8, 16, 32)) == 16
