"""Charges the time for which OpenMP threads wait to the code that the others are running meanwhile."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pace.runtime.profile.log import Thread


class Stint(NamedTuple):
    """A stretch of time in which a thread worked in one calling context."""

    thread: Thread
    start: int
    end: int
    context: int


def blame(stints: Iterable[Stint], team: Mapping[Thread, tuple[int, int]]) -> dict[int, float]:
    """Idle nanoseconds by context. A member of the team is idle, spinning or asleep, whenever it has no stint."""
    events: dict[int, list[tuple[int, int, int | None]]] = {}
    for (process, _), (start, end) in team.items():
        events.setdefault(process, []).extend([(start, 1, None), (end, -1, None)])
    for stint in stints:
        if stint.thread in team:
            events[stint.thread[0]] += [(stint.start, 1, stint.context), (stint.end, -1, stint.context)]
    charged: dict[int, float] = {}
    for changes in events.values():
        alive, working, before = 0, list[int](), 0
        for time, change, context in sorted(changes, key=lambda event: (event[0], -event[1])):
            for busy in working if alive > len(working) else ():
                charged[busy] = charged.get(busy, 0) + (time - before) * (alive - len(working)) / len(working)
            before = time
            if context is None:
                alive += change
            else:
                (working.append if change > 0 else working.remove)(context)
    return charged
