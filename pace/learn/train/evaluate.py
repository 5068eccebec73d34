"""Each model beside trivial baselines, on kernel families that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, log2, sqrt
from statistics import fmean, median, pstdev, quantiles
from typing import NamedTuple

from pace.learn.predict.models import Models
from pace.learn.train import replay
from pace.learn.train.cases import Case
from pace.learn.train.fit import Row
from pace.learn.train.measurements import SIZES, THREADS
from pace.learn.train.models import fit_time, rivals, time_rows, train

#: A win is at least this large, as a logarithm to base 2, and as many standard errors over the kernels.
_LEAST_WIN, _ERRORS = 0.014, 1.5
#: A tuner has arrived once it is this close to the best option.
_NEAR = log2(1.05)
_SIZE_FEATURES = ("tile.copies", "tile.vectors", "block.last_side", "block.middle_side", "block.first_side")


class Line(NamedTuple):
    """One row of the table. Less is better."""

    name: str
    #: "slowdown", "error", "trials" or "digits".
    unit: str
    cases: int
    #: Of the learned model, the analytical one, the best fixed choice or constant, and a random choice.
    figures: Sequence[float]
    #: The key of `DECISIONS` that it is about, if the learned model wins there.
    wins: str = ""


class Evaluation(NamedTuple):
    lines: list[Line]
    #: As `Models.spread`, and the share of each family's times that the other families' range holds.
    spread: tuple[float, float] = (1, 1)
    coverage: float = 0
    #: By family: its kernels, and the slowdowns of the learned and the analytical first choice.
    families: Mapping[str, tuple[int, float, float]] = {}


class _Contest(NamedTuple):
    """One decision for one kernel. Slowdowns are logarithms, and options have labels that all kernels share."""

    family: str
    learned: float
    analytical: float
    options: Sequence[tuple[object, float]]


def evaluate(cases: Sequence[Case], progress: Callable[[str], None]) -> Evaluation:
    complete = [case for case in cases if case.is_complete]
    families = sorted({case.sheet.family for case in complete})
    if len(families) < 2:
        return Evaluation([])
    unseen: dict[str, Models] = {}
    for family in families:
        progress(f"training without the family {family}")
        unseen[family] = train([case for case in cases if case.sheet.family != family])
    pairs = [(unseen[case.sheet.family], case) for case in complete]
    contests = {name: [one for pair in pairs for one in make(*pair)] for name, _, make in _CONTESTS}
    lines = [_line(name, decision, contests[name]) for name, decision, _ in _CONTESTS if contests[name]]
    errors = {family: _errors(unseen[family], [c for c in complete if c.sheet.family == family]) for family in families}
    progress("training without some sizes and tiles")
    lines += [_tuning(pairs), *_known_kernels(complete), _unseen_kernels(complete, errors)]
    first = {family: [one for one in contests[_CONTESTS[0][0]] if one.family == family] for family in families}
    by_family = {
        family: (len(some), 2 ** fmean(c.learned for c in some), 2 ** fmean(c.analytical for c in some))
        for family, some in first.items()
    }
    return Evaluation(lines, *_spread(errors), by_family)


def _line(name: str, decision: str, contests: Sequence[_Contest]) -> Line:
    def total(label: object, some: Sequence[_Contest]) -> float:
        return sum(next((value for own, value in one.options if own == label), one.analytical) for one in some)

    fixed, labels = 0.0, list(dict.fromkeys(label for one in contests for label, _ in one.options))
    for family in {one.family for one in contests}:
        own, others = ([one for one in contests if (one.family == family) == way] for way in (True, False))
        fixed += total(min(labels, key=lambda label, others=others: total(label, others)), own)  # type: ignore[misc]
    gains = [one.analytical - one.learned for one in contests]
    is_win = fmean(gains) > max(_LEAST_WIN, _ERRORS * pstdev(gains) / sqrt(len(gains)))
    figures = (
        fmean(one.learned for one in contests),
        fmean(one.analytical for one in contests),
        fixed / len(contests),
        fmean(fmean(value for _, value in one.options) for one in contests),
    )
    return Line(name, "slowdown", len(contests), [2**figure for figure in figures], decision * is_win)


def _label(case: Case, place: int) -> object:
    option = case.options[place]
    if option.kind != SIZES:
        alike = [one for one in case.options[:place] if (one.kind, one.isa) == (option.kind, option.isa)]
        return option.native if option.native != "auto" else (option.kind, option.isa, len(alike))
    base = case.options[option.base].guessed
    return tuple(round(option.guessed.get(name, 0) - base.get(name, 0)) for name in _SIZE_FEATURES)


def _among(case: Case, places: Sequence[int], learned: int, usual: int, *, own_best: bool) -> Iterator[_Contest]:
    """Against the best of all options, or the best of just these."""
    slowdowns = {place: case.slowdown(place, case.large) for place in places}
    least = min(slowdowns.values()) * own_best
    # That a rival's variants were timed gives away that the rival is good, which no baseline could know.
    options = [(_label(case, p), value - least) for p, value in slowdowns.items() if case.options[p].base <= 1]
    if len(options) > 1:
        yield _Contest(case.sheet.family, slowdowns[learned] - least, slowdowns[usual] - least, options)


def _first_choice(models: Models, case: Case) -> Iterator[_Contest]:
    learned = replay.slowdown(models, case, replay.first_choice(models, case), case.large)
    return (one._replace(learned=learned) for one in _among(case, case.serial, 1, case.sheet.usual, own_best=False))


def _informed_choice(models: Models, case: Case) -> Iterator[_Contest]:
    learned = fmean(replay.slowdown(models, case, replay.first_choice(models, case, at), [at]) for at in case.large)
    usual = fmean(case.slowdown(replay.analytical_choice(case, at), [at]) for at in case.large)
    for one in _among(case, case.serial, 1, case.sheet.usual, own_best=False):
        yield one._replace(learned=learned, analytical=usual)


def _single(decision: str) -> Callable[[Models, Case], Iterator[_Contest]]:
    def contests(models: Models, case: Case) -> Iterator[_Contest]:
        usual = case.sheet.usual if decision == "schedule" else 1
        learned = replay.decide(models, case, decision, 1, usual)
        return _among(case, [1, *rivals(case, decision, 1)], learned, usual, own_best=True)

    return contests


def _switch(models: Models, case: Case, slower: int, faster: int, usual: Sequence[bool]) -> Iterator[_Contest]:
    """Between two options at every size. `usual` says for each trial whether the analytical model takes the second."""
    trials = [at for at, times in enumerate(case.times) if times.keys() >= {slower, faster}]

    def slowdown(takes: Sequence[bool]) -> float:
        pairs = [(case.times[at][slower], case.times[at][faster]) for at in trials]
        return fmean(pair[taken] - min(pair) for pair, taken in zip(pairs, takes, strict=True))

    if trials:
        start, analytical = (
            replay.takes_over(models, case, slower, faster, trials),
            slowdown([usual[a] for a in trials]),
        )
        learned = analytical if start == inf else slowdown([number > start for number in range(len(trials))])
        options = [(taken, slowdown([taken] * len(trials))) for taken in (False, True)]
        yield _Contest(case.sheet.family, learned, analytical, options)


def _threshold(models: Models, case: Case) -> Iterator[_Contest]:
    if case.sheet.usual:
        yield from _switch(models, case, 0, 1, [bool(trial.admitted[1]) for trial in case.trials])


def _threads(models: Models, case: Case) -> Iterator[_Contest]:
    for place in case.varying(THREADS, 1)[-1:]:
        yield from _switch(models, case, 1, place, [trial.admitted[place] > 1 for trial in case.trials])


_CONTESTS = (
    ("First choice, sizes guessed", "", _first_choice),
    ("First choice, sizes known", "", _informed_choice),
    ("1. Tile and register-tile sizes", "sizes", _single("sizes")),
    ("2. Schedule, or none", "schedule", _single("schedule")),
    ("3. Native compiler flags", "flags", _single("flags")),
    ("4. Threshold of the fast path", "threshold", _threshold),
    ("4. Number of threads", "threads", _threads),
)


def _tuning(pairs: Sequence[tuple[Models, Case]]) -> Line:
    """Trials of the timed options in some order, after the first compile's, until one is near the best."""
    counts: list[tuple[float, ...]] = []
    for models, case, at in ((*pair, at) for pair in pairs for at in pair[1].large):
        good = {place for place in case.serial if case.slowdown(place, [at]) <= _NEAR}
        if not good:
            continue
        promised = replay.promises(models, case, at)
        learned = sorted(case.serial, key=lambda place, promised=promised: promised.get(place, inf))  # type: ignore[misc]
        estimated = sorted((replay.estimate(case, place, at), place) for place in case.serial)
        usual, first = case.sheet.usual, replay.first_choice(models, case)
        orders = ([first, *learned], [usual, *(place for _, place in estimated)], [usual, *case.serial[1:], 0])
        found = (next(n for n, place in enumerate(dict.fromkeys(order)) if place in good) for order in orders)
        counts.append((*found, 0 if usual in good else len(case.serial) / (len(good) + 1)))
    means = [fmean(column) for column in zip(*counts, strict=True)]
    return Line("Tuning to within 5% of the best", "trials", len(counts), means)


def _errors(models: Models, cases: Sequence[Case]) -> list[float]:
    """Measured over predicted times, as logarithms."""
    rows = (row for case in cases if replay.applies(models, case) for row in time_rows(case))
    return [row.target - models.forests["time"].predict(row.features) for row in rows]


def _percent(errors: Sequence[float]) -> float:
    return median(abs(2**-error - 1) for error in errors) if errors else 0


def _baselines(training: Sequence[Row], tests: Sequence[Row]) -> tuple[list[float], list[float]]:
    """The errors of the analytical model's cycles at the best clock rate, and of a constant time for each instance."""

    def each(row: Row) -> float:
        return row.target + row.features.get("cost.cycles", 0)

    clock, constant = median(row.target for row in training), median(map(each, training))
    return [row.target - clock for row in tests], [each(row) - constant for row in tests]


def _unseen_kernels(cases: Sequence[Case], errors: Mapping[str, Sequence[float]]) -> Line:
    rows = {case: list(time_rows(case)) for case in cases}
    analytical, constant = list[float](), list[float]()
    for family in errors:
        own, others = (
            [r for c in cases if (c.sheet.family == family) == way for r in rows[c]] for way in (True, False)
        )
        for found, more in zip((analytical, constant), _baselines(others, own), strict=True):
            found += more
    every = [error for some in errors.values() for error in some]
    return Line("4. Time of an unseen family", "error", len(every), list(map(_percent, (every, analytical, constant))))


def _known_kernels(cases: Sequence[Case]) -> Iterator[Line]:
    """Each kernel hides one of its sizes and a third of its tilings, and is tested where the two meet."""
    training, tests = list[Row](), list[Row]()
    for number, case in enumerate(cases):
        size = number % len(case.trials)
        tilings = [place for place, option in enumerate(case.options) if option.kind == SIZES][number % 3 :: 3]
        training += time_rows(case, lambda at, place, s=size, t=tilings: at != s and place not in t)  # type: ignore[misc]
        tests += time_rows(case, lambda at, place, s=size, t=tilings: at == s and place in t)  # type: ignore[misc]
    if training and tests:
        forest = fit_time(training)
        errors = ([row.target - forest.predict(row.features) for row in tests], *_baselines(training, tests))
        yield Line(
            "4. Time of a known kernel, unseen sizes and tiles", "error", len(tests), list(map(_percent, errors))
        )


def _spread(errors: Mapping[str, Sequence[float]]) -> tuple[tuple[float, float], float]:
    def ends(without: str) -> tuple[float, float]:
        found = [error for family, some in errors.items() if family != without for error in some]
        low, *_, high = quantiles(found, n=20) if len(found) > 1 else (0, 0)
        return low, high

    held = [low <= e <= high for family, some in errors.items() for low, high in [ends(family)] for e in some]
    low, high = ends("")
    return (round(2**low, 2), round(2**high, 2)), fmean(held or [0])
