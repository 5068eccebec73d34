"""This module creates and reads the file that `sampler.c` fills. It lasts for one run, so its byte order is native."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

CAPACITY_BYTES = 128 << 20
#: These are the type and the number of each counter for perf_event_open.
COUNTERS = {"cycles": (0, 0), "instructions": (0, 1), "cache_misses": (0, 3), "page_faults": (1, 2)}

#: The header holds the bytes used, the period in nanoseconds, a bit for each counter that opened, the number of dropped
#: records, and the counters.
_HEADER = struct.Struct(f"={4 + 2 * len(COUNTERS)}Q")
#: A record starts with its size in bytes, its kind, the process, the thread and the time.
_RECORD = struct.Struct("=4IQ")
_SAMPLE, _MAPPING, _THREAD_START, _THREAD_END, _NO_UNWINDER = range(1, 6)

#: A code address is a file and an offset in it. A thread is given by its process's id and its own.
CodeAddress = tuple[str, int]
Thread = tuple[int, int]


class Sample(NamedTuple):
    """A sample is the call stack of one thread at one moment."""

    thread: Thread
    #: `time` is when it was taken, and `weight` the thread's CPU time since its last sample, in nanoseconds.
    time: int
    weight: int
    counters: tuple[int, ...]
    #: The innermost frame comes first. Each address lies inside the instruction that was running or calling.
    stack: tuple[CodeAddress, ...]


class Log(NamedTuple):
    """A log is what the sampler recorded in all processes of one run."""

    samples: list[Sample]
    #: These are the times at which each thread started and ended.
    lifetimes: dict[Thread, tuple[int, int]]
    counters: list[str]
    dropped: int
    #: Some process could not unwind its stack.
    lacks_callers: bool = False


def create(path: str, rate: int, counters: Mapping[str, tuple[int, int]] = COUNTERS) -> None:
    """Makes an empty log for `rate` samples in a CPU second."""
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
    lifetimes = {thread: (start, ended.get(thread, latest[thread[0]])) for thread, start in started.items()}
    return Log(samples, lifetimes, [list(COUNTERS)[number] for number in chosen], dropped, lacks_callers)


def _records(data: bytes) -> Iterator[tuple[int, Thread, int, bytes]]:
    at = 0
    while at + _RECORD.size <= len(data):
        size, kind, process, thread, time = _RECORD.unpack_from(data, at)
        if size >= _RECORD.size and at + size <= len(data):
            yield kind, (process, thread), time, data[at + _RECORD.size : at + size]
        # A writer that died at once left only zeros.
        at += size or 8


class _AddressSpace:
    """An address space maps the addresses of one process to offsets in files."""

    def __init__(self) -> None:
        self.mappings: list[tuple[int, int, int, str]] = []
        self.known: dict[tuple[int, ...], tuple[CodeAddress, ...]] = {}

    def add(self, line: bytes) -> None:
        """Adds a line of /proc/self/maps, which hides older ones at the same addresses."""
        addresses, _, offset, _, _, *path = line.rstrip(b"\0").split(maxsplit=5)
        first, end = (int(text, 16) for text in addresses.split(b"-"))
        self.mappings.insert(0, (first, end, int(offset, 16), os.fsdecode(path[0]) if path else ""))
        self.known = {}

    def places(self, stack: tuple[int, ...]) -> tuple[CodeAddress, ...]:
        if stack not in self.known:
            self.known[stack] = tuple(self.place(address - (depth > 0)) for depth, address in enumerate(stack))
        return self.known[stack]

    def place(self, address: int) -> CodeAddress:
        found = (
            (path, address - first + offset) for first, end, offset, path in self.mappings if first <= address < end
        )
        return next(found, ("", 0))
