"""This module orders the runs of rival builds, and estimates a speed-up from their times.

A round runs each build once, so a slow spell of the machine touches both times of a pair. The estimate is the geometric
mean of the pairs' ratios, and its interval is Student's, on their logarithms.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, log, sqrt
from statistics import geometric_mean, stdev
from typing import NamedTuple, TypeVar

from scipy.special import stdtrit

#: One time must be below this share of another to count as faster. Placement in memory alone does about as much.
GAIN = 0.98
_Build = TypeVar("_Build")


class Speedup(NamedTuple):
    """This says how many times as fast a new build is as an old one."""

    #: These are the geometric means of the times.
    old_seconds: float
    new_seconds: float
    #: The true ratio lies between these bounds, with the confidence that was asked for.
    low: float
    high: float
    rounds: int

    @property
    def ratio(self) -> float:
        return self.old_seconds / self.new_seconds

    @property
    def is_faster(self) -> bool:
        return self.low > 1 and self.ratio > 1 / GAIN

    @property
    def is_slower(self) -> bool:
        return self.high < 1 and self.ratio < GAIN


def in_turn(builds: Sequence[_Build], round_number: int) -> Sequence[_Build]:
    """Returns the order of one round. Every other round runs in reverse, which cancels a steady drift."""
    return builds[::-1] if round_number % 2 else builds


def estimate(old: Sequence[float], new: Sequence[float], confidence: float) -> Speedup:
    """Returns the speed-up that two or more rounds show."""
    logarithms = [log(before / after) for before, after in zip(old, new, strict=True)]
    rounds, before, after = len(logarithms), geometric_mean(old), geometric_mean(new)
    margin = exp(min(float(stdtrit(rounds - 1, (1 + confidence) / 2)) * stdev(logarithms) / sqrt(rounds), 100))
    return Speedup(before, after, before / after / margin, before / after * margin, rounds)
