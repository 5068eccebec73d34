"""Sheets as training sees them: one time for each option and size, and no two kernels that teach the same."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import log2
from statistics import fmean

import numpy as np
from scipy.stats import kendalltau, rankdata

from pace.learn.train.measurements import LEVELS, THREADS, Measurements, Trial
from pace.learn.train.timing import speeds

#: Two kernels are alike if their signatures agree this well.
_SPEARMAN, _KENDALL = 0.9, 0.8
#: What must be equal in two best configurations.
_CONFIGURATION = ("original", "tile.copies", "tile.vectors", "schedule.packs", "block.sides", "schedule.skewed")


class Case:
    """Times are logarithms to base 2 of seconds, by the place of the option. There is a table for each trial."""

    def __init__(self, sheet: Measurements) -> None:
        self.sheet, self.options, self.trials = sheet, sheet.options, sheet.trials
        self.measured = list(map(_times, sheet.trials))
        #: Also those that were too slow to time, at the distance that they had at the size before.
        self.times: list[dict[int, float]] = []
        for times in self.measured:
            before = self.times[-1] if self.times and 1 in times and 1 in self.times[-1] else {}
            self.times.append({place: time - before[1] + times[1] for place, time in before.items()} | times)
        #: The trials whose data is beyond the first cache, where a schedule is what matters.
        self.large = [at for at, trial in enumerate(sheet.trials) if trial.level not in LEVELS[:3]]
        self.serial = [place for place, option in enumerate(sheet.options) if option.kind != THREADS]

    @cached_property
    def digest(self) -> str:
        return f"{zlib.crc32(repr([self.sheet.name, [trial.samples for trial in self.trials]]).encode()):08x}"

    @property
    def is_complete(self) -> bool:
        """Whether it shows what a first compile would have chosen from. A tuner's records do not."""
        is_timed = all(self.times[at].keys() >= set(self.serial) for at in self.large)
        return bool(self.large) and is_timed and all(option.guessed for option in self.options)

    def varying(self, kind: str, base: int) -> list[int]:
        return [p for p, option in enumerate(self.options) if (option.kind, option.base) == (kind, base) and p != base]

    def mean(self, place: int) -> float:
        return fmean(self.times[at][place] for at in self.large)

    def in_effect(self, at: int, place: int) -> float:
        """The original's time, if the option's run-time tests would turn these sizes away."""
        return self.times[at][place if self.trials[at].admitted[place] else 0]

    def slowdown(self, place: int, trials: Sequence[int]) -> float:
        """Against the best option at each size."""
        return fmean(self.in_effect(at, place) - self.best(at) for at in trials)

    def best(self, at: int) -> float:
        return min(self.times[at][place] for place in self.serial)


def _times(trial: Trial) -> dict[int, float]:
    alone, teams = speeds(trial.samples), speeds(trial.team_samples)
    scaled = (
        {place: seconds * alone[1] / teams[1] for place, seconds in teams.items()} if 1 in alone.keys() & teams else {}
    )
    return {place: log2(seconds) for place, seconds in (scaled | alone).items()}


def balanced(cases: Iterable[Case]) -> list[Case]:
    """Without each kernel whose signature and best configuration are those of one before it.

    A signature is the features of the original nest, each in standard deviations from its mean over all kernels.
    """
    every = list(cases)
    complete = [case for case in every if case.is_complete]
    if len(complete) < 3:
        return every
    names = sorted({name for case in complete for name in case.options[0].guessed})
    table = np.array([[case.options[0].guessed.get(name, 0) for name in names] for case in complete])
    table = table[:, np.ptp(table, axis=0) > 0]
    signatures = (table - table.mean(axis=0)) / table.std(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        spearman = np.corrcoef(rankdata(signatures, axis=1)) if table.shape[1] > 1 else np.ones((len(table),) * 2)

    def is_like(one: int, other: int) -> bool:
        is_equal = np.array_equal(signatures[one], signatures[other])
        return is_equal or (
            spearman[one, other] > _SPEARMAN and kendalltau(signatures[one], signatures[other]).statistic > _KENDALL
        )

    best, kept = list(map(_best_configuration, complete)), list[int]()
    for number in range(len(complete)):
        if not any(best[number] == best[other] and is_like(number, other) for other in kept):
            kept.append(number)
    dropped = {case for number, case in enumerate(complete) if number not in kept}
    return [case for case in every if case not in dropped]


def _best_configuration(case: Case) -> list[float]:
    features = case.options[min(case.serial, key=case.mean)].guessed
    return [features.get(name, 0) for name in _CONFIGURATION]
