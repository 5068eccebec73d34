"""This module counts hardware events with the sampler. A core counts few at once, so each group has its own run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pace.machine.derive import DEFAULT_CLOCK_GHZ
from pace.runtime.profile import log
from pace.runtime.profile.attribute import profile_of
from pace.runtime.profile.record import record
from pace.runtime.signatures.regions import INSTRUCTIONS, MISSES, Region, Usage, usages
from pace.runtime.signatures.rerun import Rerun

_RATE = 1000
#: These are the types and numbers of the generic events of perf_event_open. The last cache's accesses stand for the
#: misses of the second, which has no generic event.
EVENTS = {
    INSTRUCTIONS: (0, 1),
    "cycles": (0, 0),
    "branches": (0, 4),
    "mispredictions": (0, 5),
    "front_stalls": (0, 7),
    "back_stalls": (0, 8),
    "reads": (3, 0x0),
    "writes": (3, 0x100),
    "write_misses": (3, 0x10100),
    "prefetches": (3, 0x200),
    "code_misses": (3, 0x10001),
    "last_writes": (3, 0x102),
    "tlb_misses": (3, 0x10003),
    **dict(zip(MISSES, ((3, 0x10000), (0, 2), (0, 3)), strict=True)),
}


def is_available() -> bool:
    """Tells whether this machine lets a program count its instructions."""
    slots = dict.fromkeys(log.COUNTERS, EVENTS[INSTRUCTIONS])
    return bool(record(["true"], _RATE, counters=slots).log.counters)


def groups(events: Iterable[str]) -> list[list[str]]:
    """Returns the events of each run. Every run counts the instructions, by which the runs are put on one scale."""
    others, room = [name for name in dict.fromkeys(events) if name != INSTRUCTIONS], len(log.COUNTERS) - 1
    return [[INSTRUCTIONS, *others[at : at + room]] for at in range(0, len(others), room)]


def count(rerun: Rerun, events: Iterable[str]) -> dict[Region, Usage]:
    """Returns the events of each region. Those that the machine lacks are left out."""
    found = defaultdict[Region, Usage](Usage)
    for group in groups(events):
        names = dict(zip(log.COUNTERS, group, strict=False))
        slots = {slot: EVENTS[names.get(slot, INSTRUCTIONS)] for slot in log.COUNTERS}
        recording = record(rerun.command, _RATE, counters=slots, run=lambda _, given: (rerun.run(given), 0, 0))
        rerun.check(recording.status, "with the counters")
        for region, usage in usages(profile_of(recording, DEFAULT_CLOCK_GHZ)).items():
            counts = {names[slot]: value for slot, value in usage.events.items() if slot in names}
            if instructions := counts.get(INSTRUCTIONS):
                total = found[region].events[INSTRUCTIONS] or instructions
                for name, value in counts.items():
                    found[region].events[name] = value * total // instructions
    return dict(found)
