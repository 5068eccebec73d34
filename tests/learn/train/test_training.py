"""These tests fit, evaluate and promote models on synthetic timings."""

from random import Random

import numpy as np
import pytest

from pace.learn.train.dataset import TimedKernel, balanced
from pace.learn.train.evaluate import evaluate
from pace.learn.train.fit import Hyperparameters, Row, fit, informative
from pace.learn.train.measurements import SIZES
from pace.learn.train.models import train
from pace.learn.train.promote import should_promote
from pace.learn.train.timing import drift_corrected
from tests.learn.train.synthetic import timings


def kernels_of(numbers, **settings):
    return [TimedKernel(timings(number, **settings)) for number in numbers]


def test_a_forest_holds_what_scikit_learn_found():
    rows = [Row({"a": a, "b": b}, 3.0 * (a > 4) + b / 2) for a in range(10) for b in range(10)]
    forest = fit(rows, Hyperparameters(trees=100, leaf=2, rate=0.3, breadth=1.0))
    assert max(abs(forest.predict(row.features) - row.target) for row in rows) < 0.05


def test_correlated_and_constant_features_are_pruned():
    a, b = np.random.default_rng(0).random((2, 200))
    assert informative(np.column_stack([a, np.exp(a), np.ones(200), b, 1 - b]), a + b) == [0, 3]


def test_a_drifting_machine_does_not_change_the_ranking():
    random, truth = Random(1), [1 + index / 20 for index in range(20)]
    order = [index for _ in range(3) for index in random.sample(range(20), 20)]
    found = drift_corrected([(index, truth[index] * (1.5 if 14 <= at < 33 else 1)) for at, index in enumerate(order)])
    assert [found[index] / found[0] for index in range(20)] == pytest.approx(truth, rel=0.03)


def test_a_kernel_is_dropped_only_if_its_signature_and_its_best_option_repeat():
    original = timings(0)
    twin, slow = original._replace(name="twin"), timings(0, is_noise=True)._replace(name="same signature")
    kept = [
        kernel.measurements.name for kernel in balanced([*kernels_of(range(12)), TimedKernel(twin), TimedKernel(slow)])
    ]
    assert "twin" not in kept and {original.name, "same signature"} <= set(kept) and len(kept) > 10


def test_the_evaluation_finds_a_real_gain_and_only_that():
    evaluation = evaluate(kernels_of(range(18)), lambda _: None)
    lines = {line.name: line for line in evaluation.lines}
    assert lines["First choice, sizes guessed"].figures[:3] == pytest.approx([1, 4 / 3, 1])
    assert {line.wins for line in evaluation.lines} == {"", "sizes", "threads"}
    assert lines["Tuning to within 5% of the best"].figures[0] == 0
    assert lines["4. Time of an unseen family"].figures[0] < 0.05 < lines["4. Time of an unseen family"].figures[1]


def test_what_only_one_family_knows_does_not_count_for_it():
    kernels = [*kernels_of(range(0, 24, 2), families=2), *kernels_of(range(1, 24, 2), families=2, is_noise=True)]
    evaluation = evaluate(kernels, lambda _: None)
    assert all(learned >= analytical for _, learned, analytical in evaluation.families.values())
    assert "sizes" not in {line.wins for line in evaluation.lines}


def test_a_new_model_must_win_on_kernels_that_neither_has_seen():
    old, fresh = kernels_of(range(16)), kernels_of(range(16, 32))
    good = train(old)
    assert should_promote(None, fresh)[0]
    assert should_promote(good, old) == (False, "a comparison needs 15 new kernels, and there are 0")
    wins, reason = should_promote(good, old + fresh)
    assert not wins and "1.000 of the best time, against 1.000 before" in reason
    assert should_promote(good, kernels_of(range(40, 70), is_noise=True))[0]


def test_an_option_too_slow_to_time_keeps_its_distance():
    whole = timings(0)
    last = whole.trials[-1]._replace(samples=whole.trials[-1].samples[1:])
    kernel = TimedKernel(whole._replace(trials=(*whole.trials[:-1], last)))
    assert 0 not in kernel.measured[-1] and kernel.times[-1][0] - kernel.times[-1][1] == pytest.approx(2)
    assert kernel.is_complete and kernel.varying(SIZES, 1) == [3, 4]
