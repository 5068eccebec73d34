"""This module prepares measurements for training: one time for each option and size, and no redundant kernels."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import log2
from statistics import fmean

import numpy as np
from scipy.stats import kendalltau, rankdata

from pace.learn.train.measurements import LEVELS, THREADS, Measurements, Trial
from pace.learn.train.timing import drift_corrected

#: Two kernels are alike if the rank correlations of their signatures exceed these.
_SPEARMAN, _KENDALL = 0.9, 0.8
#: Two best configurations are the same if they agree in these features.
_CONFIGURATION = ("original", "tile.copies", "tile.vectors", "schedule.packs", "block.sides", "schedule.skewed")


class TimedKernel:
    """A timed kernel holds the times of one kernel's options at each of its sizes.

    `times[at][index]` is the logarithm to base 2 of the seconds that option `index` took in trial `at`. Option 0 is the
    original nest, and option 1 is the first schedule, against which the others are compared.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements, self.options, self.trials = measurements, measurements.options, measurements.trials
        self.measured = list(map(_times, measurements.trials))
        #: This adds the options that were too slow to time, at the distance that they had at the size before.
        self.times: list[dict[int, float]] = []
        for times in self.measured:
            before = self.times[-1] if self.times and 1 in times and 1 in self.times[-1] else {}
            self.times.append({index: time - before[1] + times[1] for index, time in before.items()} | times)
        #: In these trials the data is beyond the first cache, so the schedule is what matters.
        self.large = [at for at, trial in enumerate(measurements.trials) if trial.level not in LEVELS[:3]]
        self.serial = [index for index, option in enumerate(measurements.options) if option.kind != THREADS]

    @cached_property
    def digest(self) -> str:
        """Identifies these timings, so that a model can record what it was trained on."""
        return f"{zlib.crc32(repr([self.measurements.name, [trial.samples for trial in self.trials]]).encode()):08x}"

    @property
    def is_complete(self) -> bool:
        """Tells whether it has all that a first compile would have chosen from. A tuner's records do not."""
        is_timed = all(self.times[at].keys() >= set(self.serial) for at in self.large)
        return bool(self.large) and is_timed and all(option.guessed for option in self.options)

    def varying(self, kind: str, base: int) -> list[int]:
        """Returns the options of one kind that are variations of the option `base`."""
        return [p for p, option in enumerate(self.options) if (option.kind, option.base) == (kind, base) and p != base]

    def mean(self, index: int) -> float:
        """Returns the option's mean time over the large trials."""
        return fmean(self.times[at][index] for at in self.large)

    def in_effect(self, at: int, index: int) -> float:
        """Returns the option's time, or the original's if the option's profitability check rejects these sizes."""
        return self.times[at][index if self.trials[at].admitted[index] else 0]

    def slowdown(self, index: int, trials: Sequence[int]) -> float:
        """Returns the mean over the trials of the option's time less the best option's."""
        return fmean(self.in_effect(at, index) - self.best(at) for at in trials)

    def best(self, at: int) -> float:
        return min(self.times[at][index] for index in self.serial)


def _times(trial: Trial) -> dict[int, float]:
    """Returns a trial's times. Those with threads were taken separately, and are scaled through option 1."""
    alone, teams = drift_corrected(trial.samples), drift_corrected(trial.team_samples)
    scaled = (
        {index: seconds * alone[1] / teams[1] for index, seconds in teams.items()} if 1 in alone.keys() & teams else {}
    )
    return {index: log2(seconds) for index, seconds in (scaled | alone).items()}


def balanced(kernels: Iterable[TimedKernel]) -> list[TimedKernel]:
    """Drops each kernel whose signature and best configuration are those of an earlier one.

    A signature is the features of the original nest, each in standard deviations from its mean over all kernels.
    """
    every = list(kernels)
    complete = [kernel for kernel in every if kernel.is_complete]
    if len(complete) < 3:
        return every
    names = sorted({name for kernel in complete for name in kernel.options[0].guessed})
    table = np.array([[kernel.options[0].guessed.get(name, 0) for name in names] for kernel in complete])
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
    dropped = {kernel for number, kernel in enumerate(complete) if number not in kept}
    return [kernel for kernel in every if kernel not in dropped]


def _best_configuration(kernel: TimedKernel) -> list[float]:
    features = kernel.options[min(kernel.serial, key=kernel.mean)].guessed
    return [features.get(name, 0) for name in _CONFIGURATION]
