"""This module compares each model with simple baselines, by leave-one-family-out cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, log2, sqrt
from statistics import fmean, median, pstdev, quantiles
from typing import NamedTuple

from pace.learn.predict.models import Models
from pace.learn.train import replay
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.fit import Row
from pace.learn.train.measurements import SIZES, THREADS
from pace.learn.train.models import alternatives, fit_time, time_rows, train

#: A win is at least this large, as a logarithm to base 2, and as many standard errors over the kernels.
_LEAST_WIN, _ERRORS = 0.014, 1.5
#: A tuner has converged once it is this close to the best option.
_NEAR = log2(1.05)
_SIZE_FEATURES = ("tile.copies", "tile.vectors", "block.last_side", "block.middle_side", "block.first_side")


class Line(NamedTuple):
    """A line is one row of the evaluation's table. A lower figure is better."""

    name: str
    #: The unit is "slowdown", "error", "trials" or "digits".
    unit: str
    sample_size: int
    #: The figures are for the learned model, the analytical one, the best fixed choice, and a random choice.
    figures: Sequence[float]
    #: This is the line's key in `DECISIONS` if the learned model wins there, and otherwise "".
    wins: str = ""


class Evaluation(NamedTuple):
    """An evaluation says how the models did on kernels that they were not trained on."""

    lines: list[Line]
    #: `spread` becomes `Models.spread`. `coverage` is the share of times within the other families' spread.
    spread: tuple[float, float] = (1, 1)
    coverage: float = 0
    #: Each family has its number of kernels, and the slowdowns of the learned and the analytical first choice.
    families: Mapping[str, tuple[int, float, float]] = {}


class _Comparison(NamedTuple):
    """A comparison is one decision for one kernel. Slowdowns are logarithms, and all kernels share the labels."""

    family: str
    learned: float
    analytical: float
    options: Sequence[tuple[object, float]]


def evaluate(kernels: Sequence[TimedKernel], progress: Callable[[str], None]) -> Evaluation:
    """Trains once without each family, and tests on that family. With fewer than two, the result has no lines."""
    complete = [kernel for kernel in kernels if kernel.is_complete]
    families = sorted({kernel.measurements.family for kernel in complete})
    if len(families) < 2:
        return Evaluation([])
    unseen: dict[str, Models] = {}
    for family in families:
        progress(f"training without the family {family}")
        unseen[family] = train([kernel for kernel in kernels if kernel.measurements.family != family])
    pairs = [(unseen[kernel.measurements.family], kernel) for kernel in complete]
    comparisons = {name: [one for pair in pairs for one in make(*pair)] for name, _, make in _COMPARISONS}
    lines = [_line(name, decision, comparisons[name]) for name, decision, _ in _COMPARISONS if comparisons[name]]
    errors = {
        family: _errors(unseen[family], [c for c in complete if c.measurements.family == family]) for family in families
    }
    progress("training without some sizes and tiles")
    lines += [_tuning(pairs), *_known_kernels(complete), _unseen_kernels(complete, errors)]
    first = {family: [one for one in comparisons[_COMPARISONS[0][0]] if one.family == family] for family in families}
    by_family = {
        family: (len(some), 2 ** fmean(c.learned for c in some), 2 ** fmean(c.analytical for c in some))
        for family, some in first.items()
    }
    return Evaluation(lines, *_spread(errors), by_family)


def _line(name: str, decision: str, comparisons: Sequence[_Comparison]) -> Line:
    def total(label: object, some: Sequence[_Comparison]) -> float:
        return sum(next((value for own, value in one.options if own == label), one.analytical) for one in some)

    fixed, labels = 0.0, list(dict.fromkeys(label for one in comparisons for label, _ in one.options))
    for family in {one.family for one in comparisons}:
        own, others = ([one for one in comparisons if (one.family == family) == way] for way in (True, False))
        fixed += total(min(labels, key=lambda label, others=others: total(label, others)), own)  # type: ignore[misc]
    gains = [one.analytical - one.learned for one in comparisons]
    is_win = fmean(gains) > max(_LEAST_WIN, _ERRORS * pstdev(gains) / sqrt(len(gains)))
    figures = (
        fmean(one.learned for one in comparisons),
        fmean(one.analytical for one in comparisons),
        fixed / len(comparisons),
        fmean(fmean(value for _, value in one.options) for one in comparisons),
    )
    return Line(name, "slowdown", len(comparisons), [2**figure for figure in figures], decision * is_win)


def _label(kernel: TimedKernel, index: int) -> object:
    """Returns a name for an option that means the same in every kernel, so that a fixed choice can be made."""
    option = kernel.options[index]
    if option.kind != SIZES:
        alike = [one for one in kernel.options[:index] if (one.kind, one.isa) == (option.kind, option.isa)]
        return option.native if option.native != "auto" else (option.kind, option.isa, len(alike))
    base = kernel.options[option.base].guessed
    return tuple(round(option.guessed.get(name, 0) - base.get(name, 0)) for name in _SIZE_FEATURES)


def _among(
    kernel: TimedKernel, indices: Sequence[int], learned: int, usual: int, *, own_best: bool
) -> Iterator[_Comparison]:
    """Compares two choices with the best of all options or, under `own_best`, with the best of just these."""
    slowdowns = {index: kernel.slowdown(index, kernel.large) for index in indices}
    least = min(slowdowns.values()) * own_best
    # Only a good schedule has its variants timed. No baseline could know that, so they are not offered.
    options = [(_label(kernel, p), value - least) for p, value in slowdowns.items() if kernel.options[p].base <= 1]
    if len(options) > 1:
        yield _Comparison(kernel.measurements.family, slowdowns[learned] - least, slowdowns[usual] - least, options)


def _first_choice(models: Models, kernel: TimedKernel) -> Iterator[_Comparison]:
    learned = replay.slowdown(models, kernel, replay.first_choice(models, kernel), kernel.large)
    return (
        one._replace(learned=learned)
        for one in _among(kernel, kernel.serial, 1, kernel.measurements.usual, own_best=False)
    )


def _choice_at_known_sizes(models: Models, kernel: TimedKernel) -> Iterator[_Comparison]:
    learned = fmean(
        replay.slowdown(models, kernel, replay.first_choice(models, kernel, at), [at]) for at in kernel.large
    )
    usual = fmean(kernel.slowdown(replay.analytical_choice(kernel, at), [at]) for at in kernel.large)
    for one in _among(kernel, kernel.serial, 1, kernel.measurements.usual, own_best=False):
        yield one._replace(learned=learned, analytical=usual)


def _single(decision: str) -> Callable[[Models, TimedKernel], Iterator[_Comparison]]:
    def comparisons(models: Models, kernel: TimedKernel) -> Iterator[_Comparison]:
        usual = kernel.measurements.usual if decision == "schedule" else 1
        learned = replay.decide(models, kernel, decision, 1, usual)
        return _among(kernel, [1, *alternatives(kernel, decision, 1)], learned, usual, own_best=True)

    return comparisons


def _switch(
    models: Models, kernel: TimedKernel, slower: int, faster: int, usual: Sequence[bool]
) -> Iterator[_Comparison]:
    """Compares choices between two options at every size.

    `usual` says for each trial whether the analytical model takes the second.
    """
    trials = [at for at, times in enumerate(kernel.times) if times.keys() >= {slower, faster}]

    def slowdown(takes: Sequence[bool]) -> float:
        pairs = [(kernel.times[at][slower], kernel.times[at][faster]) for at in trials]
        return fmean(pair[taken] - min(pair) for pair, taken in zip(pairs, takes, strict=True))

    if trials:
        start, analytical = (
            replay.crossover_index(models, kernel, slower, faster, trials),
            slowdown([usual[a] for a in trials]),
        )
        learned = analytical if start == inf else slowdown([number > start for number in range(len(trials))])
        options = [(taken, slowdown([taken] * len(trials))) for taken in (False, True)]
        yield _Comparison(kernel.measurements.family, learned, analytical, options)


def _threshold(models: Models, kernel: TimedKernel) -> Iterator[_Comparison]:
    if kernel.measurements.usual:
        yield from _switch(models, kernel, 0, 1, [bool(trial.admitted[1]) for trial in kernel.trials])


def _threads(models: Models, kernel: TimedKernel) -> Iterator[_Comparison]:
    for index in kernel.varying(THREADS, 1)[-1:]:
        yield from _switch(models, kernel, 1, index, [trial.admitted[index] > 1 for trial in kernel.trials])


_COMPARISONS = (
    ("First choice, sizes guessed", "", _first_choice),
    ("First choice, sizes known", "", _choice_at_known_sizes),
    ("1. Tile and register-tile sizes", "sizes", _single("sizes")),
    ("2. Schedule, or none", "schedule", _single("schedule")),
    ("3. Native compiler flags", "flags", _single("flags")),
    ("4. Threshold of the fast path", "threshold", _threshold),
    ("4. Number of threads", "threads", _threads),
)


def _tuning(pairs: Sequence[tuple[Models, TimedKernel]]) -> Line:
    """Counts the options that a tuner would try after the first compile's, until one is near the best."""
    counts: list[tuple[float, ...]] = []
    for models, kernel, at in ((*pair, at) for pair in pairs for at in pair[1].large):
        good = {index for index in kernel.serial if kernel.slowdown(index, [at]) <= _NEAR}
        if not good:
            continue
        predicted = replay.predicted_changes(models, kernel, at)
        learned = sorted(kernel.serial, key=lambda index, predicted=predicted: predicted.get(index, inf))  # type: ignore[misc]
        estimated = sorted((replay.estimate(kernel, index, at), index) for index in kernel.serial)
        usual, first = kernel.measurements.usual, replay.first_choice(models, kernel)
        orders = ([first, *learned], [usual, *(index for _, index in estimated)], [usual, *kernel.serial[1:], 0])
        found = (next(n for n, index in enumerate(dict.fromkeys(order)) if index in good) for order in orders)
        counts.append((*found, 0 if usual in good else len(kernel.serial) / (len(good) + 1)))
    means = [fmean(column) for column in zip(*counts, strict=True)]
    return Line("Tuning to within 5% of the best", "trials", len(counts), means)


def _errors(models: Models, kernels: Sequence[TimedKernel]) -> list[float]:
    """Returns the logarithms of measured over predicted times."""
    rows = (row for kernel in kernels if replay.applies(models, kernel) for row in time_rows(kernel))
    return [row.target - models.forests["time"].predict(row.features) for row in rows]


def _percent(errors: Sequence[float]) -> float:
    return median(abs(2**-error - 1) for error in errors) if errors else 0


def _baselines(training: Sequence[Row], tests: Sequence[Row]) -> tuple[list[float], list[float]]:
    """Returns the errors of the analytical cycles at the best clock rate, and of a constant time for each instance."""

    def each(row: Row) -> float:
        return row.target + row.features.get("cost.cycles", 0)

    clock, constant = median(row.target for row in training), median(map(each, training))
    return [row.target - clock for row in tests], [each(row) - constant for row in tests]


def _unseen_kernels(kernels: Sequence[TimedKernel], errors: Mapping[str, Sequence[float]]) -> Line:
    rows = {kernel: list(time_rows(kernel)) for kernel in kernels}
    analytical, constant = list[float](), list[float]()
    for family in errors:
        own, others = (
            [r for c in kernels if (c.measurements.family == family) == way for r in rows[c]] for way in (True, False)
        )
        for found, more in zip((analytical, constant), _baselines(others, own), strict=True):
            found += more
    every = [error for some in errors.values() for error in some]
    return Line("4. Time of an unseen family", "error", len(every), list(map(_percent, (every, analytical, constant))))


def _known_kernels(kernels: Sequence[TimedKernel]) -> Iterator[Line]:
    """Holds out one size and a third of the tilings of each kernel, and tests on the held-out tilings at that size."""
    training, tests = list[Row](), list[Row]()
    for number, kernel in enumerate(kernels):
        size = number % len(kernel.trials)
        tilings = [index for index, option in enumerate(kernel.options) if option.kind == SIZES][number % 3 :: 3]
        training += time_rows(kernel, lambda at, index, s=size, t=tilings: at != s and index not in t)  # type: ignore[misc]
        tests += time_rows(kernel, lambda at, index, s=size, t=tilings: at == s and index in t)  # type: ignore[misc]
    if training and tests:
        forest = fit_time(training)
        errors = ([row.target - forest.predict(row.features) for row in tests], *_baselines(training, tests))
        yield Line(
            "4. Time of a known kernel, unseen sizes and tiles", "error", len(tests), list(map(_percent, errors))
        )


def _spread(errors: Mapping[str, Sequence[float]]) -> tuple[tuple[float, float], float]:
    """Returns the 5th and 95th percentiles of the errors, and how often those of the other families hold an error."""

    def ends(without: str) -> tuple[float, float]:
        found = [error for family, some in errors.items() if family != without for error in some]
        low, *_, high = quantiles(found, n=20) if len(found) > 1 else (0, 0)
        return low, high

    held = [low <= e <= high for family, some in errors.items() for low, high in [ends(family)] for e in some]
    low, high = ends("")
    return (round(2**low, 2), round(2**high, 2)), fmean(held or [0])
