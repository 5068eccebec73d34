"""This module says what each value of `--pace-effort` allows, and keeps the account of a file's budget.

Budgets count operations: the nodes of the IR that the search has costed, and those of the finished code. About
100,000 of them take a second. They never count time, so the object does not depend on the machine's load.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from pace.compiler.prospects import Prospect

#: Modelling a nest counts as this many operations, and the dependences of each pair of statements as so many more.
_MODEL_OPERATIONS, _PAIR_OPERATIONS = 2000, 80
#: The versions and the guard of an optimized nest count as this many besides their code.
_GUARD_OPERATIONS = 8000
#: The file may have one more irregular loop in vectors for each so many of its loops.
_LOOPS_FOR_EACH_VECTOR_LOOP = 50
#: A search that finds nothing is charged this many times, since the file's less likely nests will do no better.
_FUTILE_WEIGHT = 4


class SearchLimits(NamedTuple):
    """These limit the search for one nest."""

    #: It makes only quick choices after this many operations.
    operations: float
    #: A nest without reuse gets a full search up to so many operations and statements in its text, and one with reuse
    #: up to the second pair. A quick search finds nearly the same for larger ones.
    full_search: tuple[float, float] = (inf, inf)
    full_search_with_reuse: tuple[float, float] = (inf, inf)
    #: It may get this many versions by shape, if the product of those two numbers is at most `versioned_size`.
    versions: int = 0
    versioned_size: float = inf

    def is_quick(self, prospect: Prospect) -> bool:
        size, statements = self.full_search_with_reuse if prospect.has_reuse else self.full_search
        return prospect.size > size or prospect.statements > statements

    def most_versions(self, prospect: Prospect) -> int:
        return self.versions if prospect.size * prospect.statements <= self.versioned_size else 0


class Limits(NamedTuple):
    """These limit the searches in one file."""

    #: The nests without reuse share so many operations, and some more for each loop of the file.
    for_file: float
    for_each_loop: float
    #: The nests with reuse share these. Their gains are far larger, and grow with the data.
    for_reuse: float
    #: This many irregular loops may run in vectors, and a few more in a large file.
    vector_loops: float
    #: These hold for a file's only nest, for the two likeliest of several, and for the others.
    only: SearchLimits
    leading: SearchLimits
    other: SearchLimits
    #: Whether nests that are cold, or that have no prospect of a gain, are kept without a search.
    rejects_early: bool = True

    def for_nest(self, rank: int, count: int) -> SearchLimits:
        return self.only if count == 1 else self.leading if rank < 2 else self.other


_BRIEF = SearchLimits(30_000, (0, 0), (40, 4))
_USUAL = SearchLimits(60_000, (80, 3), (130, 9))
UNLIMITED = SearchLimits(inf, versions=4)
LIMITS = {
    "low": Limits(25_000, 100, 150_000, 0, _BRIEF, _BRIEF, _BRIEF),
    "default": Limits(
        220_000,
        300,
        900_000,
        60,
        SearchLimits(200_000, versions=4, versioned_size=330),
        _USUAL._replace(versions=2, versioned_size=60),
        _USUAL,
    ),
    "high": Limits(inf, 0, inf, inf, UNLIMITED, UNLIMITED, UNLIMITED, rejects_early=False),
}


class Budget:
    """A budget holds the operations that a file has left. A search may start while there are any."""

    def __init__(self, limits: Limits, loops: int) -> None:
        self._left = {False: limits.for_file + limits.for_each_loop * loops, True: limits.for_reuse}
        #: So many more irregular loops may get code. They need no search, and their code is small.
        self.vector_loops = limits.vector_loops + loops // _LOOPS_FOR_EACH_VECTOR_LOOP

    def allows(self, prospect: Prospect) -> bool:
        return self._left[prospect.has_reuse] > 0

    def charge(self, prospect: Prospect, operations: int, *, has_gained: bool) -> None:
        operations += _MODEL_OPERATIONS + _PAIR_OPERATIONS * prospect.statements**2
        self._left[prospect.has_reuse] -= operations + _GUARD_OPERATIONS if has_gained else operations * _FUTILE_WEIGHT
