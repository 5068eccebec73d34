"""This module creates and reads the file that `sampler.c` fills. It lasts for one run, so its byte order is native."""

from __future__ import annotations

import glob
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

CAPACITY_BYTES = 128 << 20
#: These are the type and the number of each counter for perf_event_open.
COUNTERS = {"cycles": (0, 0), "instructions": (0, 1), "cache_misses": (0, 3), "page_faults": (1, 2)}

#: The header holds the bytes used, the period in nanoseconds, a bit for each counter that opened, the number of dropped
#: records, the counters, and the name of the host.
_HEADER = struct.Struct(f"={4 + 2 * len(COUNTERS)}Q72s")
#: A record starts with its size in bytes, its kind, the process, the thread and the time.
_RECORD = struct.Struct("=4IQ")
_SAMPLE, _MAPPING, _THREAD_START, _THREAD_END, _NO_UNWINDER, _LOCK_WAIT = range(1, 7)

#: A code address is a file and an offset in it. A thread is given by its process and its own id.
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
    lacks_callers: bool
    #: Each is the stack of a thread that held a lock. Its weight is the time for which other threads waited for that.
    lock_waits: list[Sample]
    hosts: list[str]

    def process_on(self, host: str, process_id: int) -> int:
        """Returns the number of a process in this log. Process ids alone repeat across hosts."""
        return process_id | (self.hosts.index(host) if host in self.hosts else -1) << 32


def create(path: str, rate: int, counters: Mapping[str, tuple[int, int]] = COUNTERS) -> None:
    """Makes an empty log for `rate` samples in a CPU second."""
    with open(path, "wb") as stream:
        events = (number for event in counters.values() for number in event)
        stream.write(_HEADER.pack(0, 10**9 // rate, 0, 0, *events, os.fsencode(os.uname().nodename)))
        # A store to a page for which the disk has no room would kill the program.
        os.posix_fallocate(stream.fileno(), 0, CAPACITY_BYTES)


def read(path: str, originals: Sequence[str] = ()) -> Log:
    """Reads the log, and those that other hosts have made beside it. The run may have used copies of `originals`."""
    headers, contents = [], []
    for name in (path, *sorted(glob.glob(f"{glob.escape(path)}-host.*"))):
        with open(name, "rb") as stream:
            if len(head := stream.read(_HEADER.size)) == _HEADER.size:
                headers.append(_HEADER.unpack(head))
                contents.append(stream.read(min(headers[-1][0], CAPACITY_BYTES)))
    _, _, opened, dropped, *_, hosts = zip(*headers, strict=True)
    chosen = [number for number in range(len(COUNTERS)) if any(bits >> number & 1 for bits in opened)]
    spaces: dict[int, _AddressSpace] = {}
    stacks: dict[int, list[Sample]] = {_SAMPLE: [], _LOCK_WAIT: []}
    started, ended, latest = dict[Thread, int](), dict[Thread, int](), dict[int, int]()
    lacks_callers = False
    for kind, thread, time, payload in (one for host, data in enumerate(contents) for one in _records(data, host)):
        lacks_callers |= kind == _NO_UNWINDER
        space = spaces.setdefault(thread[0], _AddressSpace(originals))
        latest[thread[0]] = time
        if kind == _MAPPING:
            space.add(payload)
        elif kind in stacks:
            weight, *words = struct.unpack(f"={len(payload) // 8}Q", payload)
            counts, stack = words[: len(COUNTERS)], tuple(words[len(COUNTERS) :])
            stacks[kind].append(Sample(thread, time, weight, tuple(counts[n] for n in chosen), space.places(stack)))
        elif kind in (_THREAD_START, _THREAD_END):
            (started if kind == _THREAD_START else ended)[thread] = time
    lifetimes = {thread: (start, ended.get(thread, latest[thread[0]])) for thread, start in started.items()}
    counters, names = [list(COUNTERS)[number] for number in chosen], [os.fsdecode(h.rstrip(b"\0")) for h in hosts]
    return Log(stacks[_SAMPLE], lifetimes, counters, sum(dropped), lacks_callers, stacks[_LOCK_WAIT], names)


def _records(data: bytes, host: int) -> Iterator[tuple[int, Thread, int, bytes]]:
    at = 0
    while at + _RECORD.size <= len(data):
        size, kind, process, thread, time = _RECORD.unpack_from(data, at)
        if size >= _RECORD.size and at + size <= len(data):
            yield kind, (process | host << 32, thread), time, data[at + _RECORD.size : at + size]
        # A writer that died at once left only zeros.
        at += size or 8


class _AddressSpace:
    """An address space maps the addresses of one process to offsets in files."""

    def __init__(self, originals: Sequence[str]) -> None:
        self.originals = {os.path.basename(path): path for path in originals}
        self.mappings: list[tuple[int, int, int, str]] = []
        self.known: dict[tuple[int, ...], tuple[CodeAddress, ...]] = {}

    def add(self, line: bytes) -> None:
        """Adds a line of /proc/self/maps, which hides older ones at the same addresses."""
        addresses, _, offset, _, _, *path = line.rstrip(b"\0").split(maxsplit=5)
        first, end = (int(text, 16) for text in addresses.split(b"-"))
        name = os.fsdecode(path[0]) if path else ""
        self.mappings.insert(0, (first, end, int(offset, 16), self.originals.get(os.path.basename(name), name)))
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
