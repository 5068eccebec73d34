"""This module shifts the blame for the time that OpenMP threads wait to the code that the others run meanwhile."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pace.runtime.profile.log import Thread


class BusyInterval(NamedTuple):
    """This is an interval of time in which a thread worked in one calling context."""

    thread: Thread
    start: int
    end: int
    context: int


def blame(intervals: Iterable[BusyInterval], team: Mapping[Thread, tuple[int, int]]) -> dict[int, float]:
    """Returns the idle nanoseconds that each context is blamed for.

    `team` gives the lifetime of each OpenMP thread. A thread is idle, spinning or asleep, outside its busy intervals.
    While w of a process's n threads work, the context of each of those is charged (n - w) / w of the time.
    """
    events: dict[int, list[tuple[int, int, int | None]]] = {}
    for (process, _), (start, end) in team.items():
        events.setdefault(process, []).extend([(start, 1, None), (end, -1, None)])
    for interval in intervals:
        if interval.thread in team:
            events[interval.thread[0]] += [(interval.start, 1, interval.context), (interval.end, -1, interval.context)]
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
