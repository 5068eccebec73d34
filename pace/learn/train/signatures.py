"""This module selects the events that tell patterns apart, and fits and evaluates the model of signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import log
from statistics import fmean, geometric_mean
from typing import TypeVar

import numpy as np

from pace.learn.predict.signatures import EVENTS, SignatureModel, features_of, log_rate
from pace.learn.train.fit import Hyperparameters, block_of, fit_blocks
from pace.learn.train.fit import Row as TrainingRow
from pace.learn.train.patterns import Example, Timing
from pace.runtime.signatures.regions import INSTRUCTIONS
from pace.runtime.signatures.scaling import Corrections, Scaling

_Measured = TypeVar("_Measured", Example, Timing)
FOLDS = 6
#: An event is dropped if the logarithm of its rate has less spread than this, or more correlation with another's.
_LEAST_SPREAD, _REDUNDANT = 0.2, 0.95
_TREES = Hyperparameters(trees=60, depth=4, leaf=6, rate=0.12)
_FACTORS = (1, 0.7, 1.4, 0.5, 2, 0.25, 4)


def select_events(examples: Sequence[Example], offered: Sequence[str]) -> tuple[str, ...]:
    """Returns at most half of the offered events, the instructions among them.

    The principal components are those of the patterns' means, so that an event counts for telling patterns apart, and
    not for telling sizes apart. The event with most weight in the first is taken. What it explains is removed from the
    others, those that correlate with it are dropped, and the next event is chosen from the rest.
    """
    rates = {name: np.array([log_rate(one.events, name) for one in examples]) for name in offered}
    names = [name for name in offered if rates[name].std() > _LEAST_SPREAD]
    table = np.column_stack([(rates[name] - rates[name].mean()) / rates[name].std() for name in names])
    patterns = np.array([one.pattern for one in examples])
    is_redundant = np.abs(table.T @ table) > _REDUNDANT * len(table)
    is_left, kept = np.ones(len(names), bool), [INSTRUCTIONS]
    while is_left.any() and len(kept) < len(offered) // 2:
        means = np.array([table[patterns == pattern].mean(axis=0) for pattern in np.unique(patterns)])
        _, spreads, components = np.linalg.svd(means, full_matrices=False)
        best = int(np.argmax(np.where(is_left, np.abs(spreads[0] * components[0]).round(6), -1)))
        kept.append(names[best])
        is_left &= ~is_redundant[best]
        table = table - np.outer(table[:, best], table[:, best] @ table) / (table[:, best] @ table[:, best])
    return tuple(kept)


def offered_events(examples: Sequence[Example], source: str) -> list[str]:
    return [name for name in EVENTS[source] if any(name in one.events for one in examples)]


def fit_classifier(examples: Sequence[Example], source: str, *, reduces: bool = True) -> SignatureModel:
    offered = offered_events(examples, source)
    events = select_events(examples, offered) if reduces else tuple(offered)
    block = block_of([TrainingRow(features_of(one.events, events), 0) for one in examples])
    patterns = np.array([one.pattern for one in examples])
    forests = {
        str(pattern): fit_blocks([block._replace(targets=1.0 * (patterns == pattern))], _TREES)
        for pattern in np.unique(patterns)
    }
    return SignatureModel(source, events, forests)


def fit_corrections(timings: Sequence[Timing], scaling: Scaling) -> Corrections:
    """Returns the factors with which the thread model best predicts the timings. A tie leaves a factor at 1."""

    def error(corrections: Corrections) -> float:
        model = scaling.corrected(corrections)
        ratios = (model.seconds(t.events, t.seconds[1], n) / time for t in timings for n, time in t.seconds.items())
        return sum(abs(log(ratio)) for ratio in ratios)

    return min(map(Corrections._make, product(_FACTORS, repeat=len(Corrections._fields))), key=error)


def folds(measured: Sequence[_Measured]) -> Iterator[tuple[list[_Measured], list[_Measured]]]:
    """Yields what to train on, and what to test. A kernel is held out whole, with all its sizes and flags."""
    kernels = sorted({one.kernel for one in measured})
    for fold in range(FOLDS):
        unseen = set(kernels[fold::FOLDS])
        yield [one for one in measured if one.kernel not in unseen], [one for one in measured if one.kernel in unseen]


def classify_unseen(examples: Sequence[Example], source: str, *, reduces: bool = True) -> list[tuple[Example, str]]:
    """Returns each example with its pattern according to a model whose events and trees were found without it."""
    models = ((fit_classifier(seen, source, reduces=reduces), unseen) for seen, unseen in folds(examples))
    return [(one, model.pattern(one.events)) for model, unseen in models for one in unseen]


def accuracy(answers: Sequence[tuple[Example, str]]) -> float:
    return fmean(one.pattern == answer for one, answer in answers)


def thread_lines(timings: Sequence[Timing], scaling: Scaling) -> Iterator[str]:
    """Yields a comparison of the thread model with fixed numbers of threads, on kernels that it was not fitted to."""

    def line(name: str, choose: Callable[[Timing], int]) -> str:
        slowdown = geometric_mean(one.seconds[choose(one)] / min(one.seconds.values()) for one in timings)
        near = fmean(one.seconds[choose(one)] <= 1.05 * min(one.seconds.values()) for one in timings)
        threads = fmean(map(choose, timings))
        return f"  {name:<24}{slowdown:.3f} times the best time, {near:.0%} within 5% of it, {threads:.2f} threads"

    def by(model: Scaling, one: Timing) -> int:
        return model.threads(one.events, one.seconds[1], list(one.seconds))

    fitted = dict[str, Scaling]()
    for seen, unseen in folds(timings):
        fitted |= dict.fromkeys((one.kernel for one in unseen), scaling.corrected(fit_corrections(seen, scaling)))
    yield f"Threads, chosen from {list(timings[0].seconds)} in {len(timings)} timed cases:"
    yield line("use all cores", lambda one: max(one.seconds))
    yield line("use one core", lambda _: 1)
    yield line("thread model, untrained", lambda one: by(scaling, one))
    yield line("thread model, trained", lambda one: by(fitted[one.kernel], one))
