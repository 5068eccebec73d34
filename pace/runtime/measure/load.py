"""This module tells whether other work on the machine competed with a timing."""

from __future__ import annotations

import os
from typing import NamedTuple

#: The machine is busy if others use this many cores, and this share of those on which the program may run.
_BUSY_CORES, _BUSY_SHARE = 0.5, 0.125
#: The kernel counts in hundredths of a second, so a shorter time says nothing.
_LEAST_SECONDS = 0.2


class Usage(NamedTuple):
    """These are seconds of CPU time, each counted from a fixed moment and summed over the cores that we may use."""

    cores: int
    total: float
    #: This part was spent neither idle, nor by this process and its finished children. A hypervisor's share counts.
    others: float


def usage(path: str = "/proc/stat") -> Usage:
    names, own = {f"cpu{number}" for number in os.sched_getaffinity(0)}, sum(os.times()[:4])
    try:
        with open(path, encoding="ascii") as lines:
            rows = [list(map(int, ticks[:8])) for name, *ticks in map(str.split, lines) if name in names]
    except (OSError, ValueError):
        rows = []
    total, idle = (sum(sum(row[part]) for row in rows) / os.sysconf("SC_CLK_TCK") for part in (slice(8), slice(3, 5)))
    return Usage(len(rows), total, total - idle - own)


def busy_warning(before: Usage, after: Usage) -> str:
    """Returns a warning if the machine was busy between two readings, and otherwise ""."""
    seconds = (after.total - before.total) / after.cores if after.cores else 0
    if seconds < _LEAST_SECONDS:
        return ""
    taken = min((after.others - before.others) / seconds, after.cores)
    if taken < max(_BUSY_CORES, _BUSY_SHARE * after.cores):
        return ""
    return f"the machine is busy, so the times are less certain: other work took {taken:.1f} of {after.cores} cores"
