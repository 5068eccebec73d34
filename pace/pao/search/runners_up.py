"""A runner-up is the winning schedule with one of the decisions that led to it made differently."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import is_

from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.plan.model import Directive

#: A part must take this share of the time for its decisions to matter.
_LEAST_SHARE = 0.15
#: No runner-up is expected to take more than this many times as long as the winner.
_MOST_SLOWDOWN = 3


def runners_up(search: Search, winner: Candidate, count: int) -> list[tuple[Directive, ...]]:
    """Returns at most `count` runners-up, the cheapest first.

    They may be illegal, since later decisions built on the one that is changed.
    """
    whole, found = search.cycles(winner), dict[float, tuple[Directive, ...]]()
    for chosen, others in list(search.decisions):
        is_root = chosen.tree is winner.tree
        place = 0 if is_root else next(_places(chosen.directives, winner.directives), None)
        if place is None or search.cycles(chosen) < _LEAST_SHARE * whole:
            continue
        before, after = winner.directives[:place], winner.directives[place + len(chosen.directives) :]
        for other in others():
            # Schedules that cost just the same differ only in how their directives are written.
            cycles = round(1 + (search.cycles(other) - search.cycles(chosen)) / whole, 4)
            if cycles != 1 and cycles < _MOST_SLOWDOWN and (directives := (*before, *other.directives, *after)):
                found.setdefault(cycles, directives)
    return list(islice(dict.fromkeys(found[cycles] for cycles in sorted(found)), count))


def _places(part: Sequence[Directive], whole: Sequence[Directive]) -> Iterator[int]:
    """Yields where the part's directives stand in the whole. They are compared by identity, not by value."""
    starts = range(len(whole) - len(part) + 1) if part else ()
    return (start for start in starts if all(map(is_, part, whole[start:])))
