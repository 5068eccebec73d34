"""This module says what each value of `--pace-effort` allows, and keeps the account of a file's budget.

Budgets count operations: the nodes of the IR that the search has costed, and those of the finished code. About
100,000 of them take a second. They never count time, so the object does not depend on the machine's load.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from pace.compiler.prospects import Prospect

#: Modelling a nest and costing its original count as this many operations.
_MODEL_OPERATIONS = 2000
#: A search that finds nothing is charged this many times, since the file's less likely nests will do no better.
_FUTILE_WEIGHT = 4


class Limits(NamedTuple):
    """These limit the search in one file."""

    #: The nests without reuse share so many operations, and some more for each loop of the file.
    for_file: float
    for_each_loop: float
    #: The nests with reuse share these. Their gains are far larger, and grow with the data.
    for_reuse: float
    #: A nest's search makes only quick choices after this many operations.
    for_nest: float
    #: A nest without reuse gets a full search up to so many operations and statements in its text, and one with reuse
    #: up to the second pair. A quick search finds nearly the same for larger ones.
    full_search: tuple[float, float]
    full_search_with_reuse: tuple[float, float]
    #: This many of the file's likeliest nests may get versions by shape. Where there are several nests, the product
    #: of operations and statements in the text must not exceed `versioned_size`.
    versioned_nests: float
    versioned_size: float
    #: Whether nests that are cold, or that have no prospect of a gain, are kept without a search.
    rejects_early: bool = True

    def is_quick(self, prospect: Prospect) -> bool:
        size, statements = self.full_search_with_reuse if prospect.has_reuse else self.full_search
        return prospect.size > size or prospect.statements > statements

    def has_versions(self, prospect: Prospect, rank: int, count: int) -> bool:
        """Returns whether the nest of this rank among so many may get versions by shape."""
        is_small = prospect.size * prospect.statements <= self.versioned_size
        return rank < self.versioned_nests and (count == 1 or is_small)


LIMITS = {
    "low": Limits(25_000, 100, 150_000, 30_000, (0, 0), (40, 4), 0, 0),
    "default": Limits(100_000, 300, 900_000, 150_000, (80, 3), (130, 12), 3, 80),
    "high": Limits(inf, 0, inf, inf, (inf, inf), (inf, inf), inf, inf, rejects_early=False),
}


class Budget:
    """A budget holds the operations that a file has left. A search may start while there are any."""

    def __init__(self, limits: Limits, loops: int) -> None:
        self._left = {False: limits.for_file + limits.for_each_loop * loops, True: limits.for_reuse}

    def allows(self, prospect: Prospect) -> bool:
        return self._left[prospect.has_reuse] > 0

    def charge(self, prospect: Prospect, operations: int, *, has_gained: bool) -> None:
        self._left[prospect.has_reuse] -= (_MODEL_OPERATIONS + operations) * (1 if has_gained else _FUTILE_WEIGHT)
