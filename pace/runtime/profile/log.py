"""The file that `pace/runtime/profile/sampler.c` fills. It lives for one run, so it is in the machine's byte order."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

CAPACITY_BYTES = 128 << 20
#: Each counter's type and number for perf_event_open.
COUNTERS = {"cycles": (0, 0), "instructions": (0, 1), "cache_misses": (0, 3), "page_faults": (1, 2)}

#: Bytes used, the period in nanoseconds, a bit for each counter that opened, records dropped, and the counters.
_HEADER = struct.Struct(f"={4 + 2 * len(COUNTERS)}Q")
#: Bytes, kind, process, thread and time.
_RECORD = struct.Struct("=4IQ")
_SAMPLE, _MAPPING, _THREAD_START, _THREAD_END, _NO_UNWINDER = range(1, 6)

#: A file and an offset in it.
Place = tuple[str, int]
Thread = tuple[int, int]


class Sample(NamedTuple):
    thread: Thread
    #: When it was taken, and the thread's CPU time since its last sample, in nanoseconds.
    time: int
    weight: int
    counters: tuple[int, ...]
    #: Innermost first. Each lies inside the instruction that was running or calling.
    stack: tuple[Place, ...]


class Log(NamedTuple):
    samples: list[Sample]
    #: From when to when each thread lived.
    lives: dict[Thread, tuple[int, int]]
    counters: list[str]
    dropped: int
    #: Whether some process could not see its callers.
    lacks_callers: bool = False


def create(path: str, rate: int, counters: Mapping[str, tuple[int, int]] = COUNTERS) -> None:
    with open(path, "wb") as stream:
        stream.write(_HEADER.pack(0, 10**9 // rate, 0, 0, *(number for event in counters.values() for number in event)))
        # A store to a page for which the disk has no room would kill the program.
        os.posix_fallocate(stream.fileno(), 0, CAPACITY_BYTES)


def read(path: str) -> Log:
    with open(path, "rb") as stream:
        used, _, opened, dropped, *_ = _HEADER.unpack(stream.read(_HEADER.size))
        data = stream.read(min(used, CAPACITY_BYTES))
    chosen = [number for number in range(len(COUNTERS)) if opened >> number & 1]
    spaces: dict[int, _AddressSpace] = {}
    samples, started, ended, latest = list[Sample](), dict[Thread, int](), dict[Thread, int](), dict[int, int]()
    lacks_callers = False
    for kind, thread, time, payload in _records(data):
        lacks_callers |= kind == _NO_UNWINDER
        space = spaces.setdefault(thread[0], _AddressSpace())
        latest[thread[0]] = time
        if kind == _MAPPING:
            space.add(payload)
        elif kind == _SAMPLE:
            weight, *words = struct.unpack(f"={len(payload) // 8}Q", payload)
            counts, stack = words[: len(COUNTERS)], tuple(words[len(COUNTERS) :])
            samples.append(Sample(thread, time, weight, tuple(counts[n] for n in chosen), space.places(stack)))
        elif kind in (_THREAD_START, _THREAD_END):
            (started if kind == _THREAD_START else ended)[thread] = time
    lives = {thread: (start, ended.get(thread, latest[thread[0]])) for thread, start in started.items()}
    return Log(samples, lives, [list(COUNTERS)[number] for number in chosen], dropped, lacks_callers)


def _records(data: bytes) -> Iterator[tuple[int, Thread, int, bytes]]:
    at = 0
    while at + _RECORD.size <= len(data):
        size, kind, process, thread, time = _RECORD.unpack_from(data, at)
        if size >= _RECORD.size and at + size <= len(data):
            yield kind, (process, thread), time, data[at + _RECORD.size : at + size]
        # A writer that died at once left only zeros.
        at += size or 8


class _AddressSpace:
    def __init__(self) -> None:
        self.mappings: list[tuple[int, int, int, str]] = []
        self.known: dict[tuple[int, ...], tuple[Place, ...]] = {}

    def add(self, line: bytes) -> None:
        """A line of /proc/self/maps. It hides older ones at the same addresses."""
        addresses, _, offset, _, _, *path = line.rstrip(b"\0").split(maxsplit=5)
        first, end = (int(text, 16) for text in addresses.split(b"-"))
        self.mappings.insert(0, (first, end, int(offset, 16), os.fsdecode(path[0]) if path else ""))
        self.known = {}

    def places(self, stack: tuple[int, ...]) -> tuple[Place, ...]:
        if stack not in self.known:
            self.known[stack] = tuple(self.place(address - (depth > 0)) for depth, address in enumerate(stack))
        return self.known[stack]

    def place(self, address: int) -> Place:
        found = (
            (path, address - first + offset) for first, end, offset, path in self.mappings if first <= address < end
        )
        return next(found, ("", 0))
