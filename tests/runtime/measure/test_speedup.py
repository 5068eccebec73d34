"""These tests give the statistics made-up times."""

from random import Random

import pytest

from pace.runtime.measure.speedup import estimate, in_turn


def test_the_interval_is_students_on_the_logarithms():
    found = estimate([2, 8], [1, 1], 0.5)  # With one degree of freedom, the quartile is 1.
    assert (found.ratio, found.low, found.high, found.rounds) == pytest.approx((4, 2, 8, 2))


def test_a_slow_spell_that_touches_both_builds_costs_no_certainty():
    found = estimate([3, 30, 3], [1, 10, 1], 0.95)
    assert (found.low, found.high) == pytest.approx((3, 3)) and found.is_faster and not found.is_slower


@pytest.mark.parametrize(("new", "verdict"), [(0.99, (False, False)), (1.01, (False, False)), (1.1, (False, True))])
def test_a_certain_change_must_also_be_large_enough(new, verdict):
    found = estimate([1] * 4, [new] * 4, 0.95)
    assert (found.is_faster, found.is_slower) == verdict


def test_the_interval_holds_the_truth_as_often_as_it_claims():
    random = Random(1)
    noisy = [[[mean * (1 + random.expovariate(3)) for _ in range(6)] for mean in (2, 1)] for _ in range(500)]
    assert 460 < sum(found.low < 2 < found.high for found in (estimate(*times, 0.95) for times in noisy)) < 495


def test_every_other_round_runs_in_reverse():
    assert "".join(in_turn("ab", number) for number in range(3)) == "abbaab"
