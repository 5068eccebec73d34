"""This module attributes samples to functions, lines, calling contexts and nests.

The result is the profile, which `pace profile --json` writes and from which every view is drawn.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from pace.cluster.tools import REMEDIES
from pace.cluster.workload import MOST_RANKS
from pace.plan.settings import names_file
from pace.runtime.profile import symbols
from pace.runtime.profile.feedback import PROFILE
from pace.runtime.profile.idleness import BusyInterval, blame
from pace.runtime.profile.limits import IMBALANCE, level_names, limits_of
from pace.runtime.profile.log import CAPACITY_BYTES, CodeAddress
from pace.runtime.profile.loops import outermost_loops
from pace.runtime.profile.mpi.launch import launcher_of
from pace.runtime.profile.mpi.summary import job_members, job_notes
from pace.runtime.profile.mpi.waits import waits_of
from pace.runtime.profile.probes import Probed
from pace.runtime.profile.record import Recording
from pace.runtime.profile.symbols import OPENMP, SAMPLER, WRAPPERS, Frame
from pace.support.records import Mutable, field

_C_LIBRARY = ("libc.so", "libc-", "libpthread", "ld-musl", "vdso")
_STARTS = re.compile(r"(asan_thread_start|__tsan_thread_start_func)\b")
_RUNTIME = re.compile(r"pace\d*_(rt_\w+|apart|min|max|floor)$")
#: This is the module of all MPI functions.
_MPI = "MPI"
_MPI_LIBRARIES = (WRAPPERS, "libpmix", "libprrte", "libopen-pal", "libopen-rte", "libevent_core", "mca_")
_Stack = tuple[Frame, ...]


class _Site(NamedTuple):
    """A site is a nest to which time is attributed. One that is known only from its source text has no name."""

    function: str
    name: str
    file: str
    line: int
    #: This is its index among the probed nests, or -1.
    probe: int = -1


class _Cost(Mutable, dict=True):
    """A cost is the sum of the samples that are attributed to one thing."""

    seconds: float = 0
    idle_seconds: float = 0
    #: This part of `seconds` was spent in parallel regions.
    team_seconds: float = 0
    counters: dict[str, int] = field(default_factory=dict)
    #: Other ranks waited so long for this code, and other threads for a lock that it held.
    rank_wait_seconds: float = 0
    lock_wait_seconds: float = 0

    def add(self, other: _Cost) -> None:
        self.seconds += other.seconds
        self.idle_seconds += other.idle_seconds
        self.team_seconds += other.team_seconds
        self.rank_wait_seconds += other.rank_wait_seconds
        self.lock_wait_seconds += other.lock_wait_seconds
        for name, count in other.counters.items():
            self.counters[name] = self.counters.get(name, 0) + count

    def fields(self) -> dict[str, Any]:
        names = ("seconds", "idle_seconds", "rank_wait_seconds", "lock_wait_seconds", "counters")
        return {name: getattr(self, name) for name in names}


def profile_of(recording: Recording, clock_ghz: float) -> dict[str, Any]:
    """Returns the profile of a recording, in the form that docs/profile.md describes."""
    job = recording.job if recording.job and recording.job.size <= MOST_RANKS else None
    waits = job and waits_of(job, recording.log)
    costs, sites = _contexts(recording, waits.by_stack if waits else {}), Sites(recording.probed)
    total = sum(cost.seconds for cost in costs.values())
    nests = {sites.of_probe(number): _Cost() for number in range(len(recording.probed))}
    own, below, lines = dict[Frame, _Cost](), dict[Frame, _Cost](), dict[Frame, _Cost]()
    frames, contexts = dict[tuple[str, str, str, int], int](), dict[tuple[int, ...], _Cost]()
    for stack, cost in costs.items():
        found = [sites.of_frame(frame) for frame in stack]
        if site := None if _waits(stack) or stack[-1].module == _MPI else next(filter(None, reversed(found)), None):
            nests.setdefault(site, _Cost()).add(cost)
        own.setdefault(Frame(*stack[-1][:2]), _Cost()).add(cost)
        lines.setdefault(stack[-1]._replace(nest=""), _Cost()).add(cost)
        for function in {Frame(*frame[:2]) for frame in stack}:
            below.setdefault(function, _Cost()).add(cost)
        path = tuple(frames.setdefault(step, len(frames)) for step in _steps(stack, found))
        contexts.setdefault(path, _Cost()).add(cost)
    entries = (_nest(site, cost, recording, total, clock_ghz) for site, cost in nests.items())
    return {
        PROFILE.version_key: PROFILE.version,
        "command": recording.command,
        "status": recording.status,
        "wall_seconds": recording.wall_seconds,
        "cpu_seconds": max(recording.cpu_seconds, total) if job else recording.cpu_seconds,
        "sampled_seconds": total,
        "samples": len(recording.log.samples),
        "counters": recording.log.counters,
        "notes": list(_notes(recording, total, any(os.path.isfile(frame.file) for frame in lines))),
        "roofs": _roofs(recording.probed[0].facts["machine"], clock_ghz) if recording.probed else None,
        "nests": sorted(entries, key=lambda nest: -nest["share"]),
        "functions": [
            {"name": f.function, "module": f.module, **own.get(f, _Cost()).fields(), "total_seconds": below[f].seconds}
            for f in sorted(below, key=lambda f: (-own.get(f, _Cost()).seconds, -below[f].seconds, f))
        ],
        "lines": [
            {"file": frame.file, "line": frame.line, "function": frame.function, **cost.fields()}
            for frame, cost in sorted(lines.items(), key=lambda item: -item[1].seconds)
            if frame.line
        ],
        "frames": [dict(zip(("kind", "name", "file", "line"), step, strict=True)) for step in frames],
        "contexts": [
            {"stack": path, **cost.fields()} for path, cost in sorted(contexts.items(), key=lambda c: -c[1].seconds)
        ],
        **(job_members(job, waits) if job and waits else {}),
    }


def _contexts(recording: Recording, rank_waits: Mapping[tuple[CodeAddress, ...], float]) -> dict[_Stack, _Cost]:
    """Returns the cost of each calling context, with the idleness and the waiting that it is blamed for."""
    log = recording.log
    stacks = {*rank_waits, *(sample.stack for sample in (*log.samples, *log.lock_waits))}
    known = symbols.resolve(place for stack in stacks for place in stack)
    numbers: dict[_Stack, int] = {}

    @cache
    def context(places: tuple[CodeAddress, ...]) -> tuple[int, bool, bool]:
        stack = _trimmed([frame for place in places for frame in known[place]][::-1])
        return numbers.setdefault(stack, len(numbers)), _waits(stack), any(f.function == OPENMP for f in stack)

    costs, intervals, team = dict[int, _Cost](), list[BusyInterval](), set()
    for sample in log.samples:
        number, waits, in_team = context(sample.stack)
        seconds, counters = sample.weight / 1e9, dict(zip(log.counters, sample.counters, strict=True))
        costs.setdefault(number, _Cost()).add(_Cost(seconds, 0, seconds * in_team, counters))
        intervals += [] if waits else [BusyInterval(sample.thread, sample.time - sample.weight, sample.time, number)]
        team.update([sample.thread] * in_team)
    for number, idle in blame(intervals, {t: lifetime for t, lifetime in log.lifetimes.items() if t in team}).items():
        costs[number].idle_seconds = idle / 1e9
    for sample in log.lock_waits:
        # The locks that MPI uses for itself are not the program's.
        if not any(known[place][0].module.startswith(_MPI_LIBRARIES) for place in sample.stack):
            costs.setdefault(context(sample.stack)[0], _Cost()).lock_wait_seconds += sample.weight / 1e9
    for stack, seconds in rank_waits.items():
        costs.setdefault(context(stack)[0], _Cost()).rank_wait_seconds += seconds
    return {stack: costs[number] for stack, number in numbers.items()}


def _trimmed(stack: Sequence[Frame]) -> _Stack:
    """Drops the outer frames that start a process or a thread, and merges adjacent frames of unnamed code.

    The sampler's own frames are dropped too, and a stack ends at the MPI function that the program called.
    """
    stack = [frame for frame in stack if frame.module != SAMPLER]
    if wrapper := next((frame for frame in stack if frame.module == WRAPPERS), None):
        stack = [*stack[: stack.index(wrapper)], Frame(wrapper.function, _MPI)]
    names = [frame.function for frame in stack]
    start = names.index("main") if "main" in names else 0
    while start < len(stack) - 1 and (stack[start].module.startswith(_C_LIBRARY) or _STARTS.match(names[start])):
        start += 1
    runs = groupby(stack[start:], lambda frame: frame.function if frame.function.startswith("[") else object())
    return tuple(next(frames) for _, frames in runs) or (Frame("[unknown]"),)


def _waits(stack: _Stack) -> bool:
    return next((f.function for f in reversed(stack) if not f.module.startswith(_C_LIBRARY)), "") == OPENMP


def _steps(stack: _Stack, sites: Sequence[_Site | None]) -> Iterator[tuple[str, str, str, int]]:
    """Yields the nodes of a calling context: its functions, and a node for each nest.

    A parallel region stays in the nest that opened it, and a function that calls itself appears once.
    """
    latest = None
    for depth, (frame, site) in enumerate(zip(stack, sites, strict=True)):
        resumes = 0 < depth < len(stack) - 1 and stack[depth - 1].function == stack[depth + 1].function
        if frame.function == OPENMP and resumes:
            continue
        goes_on = latest and latest[0] == frame.function and (frame.nest or stack[depth - 1].function == OPENMP)
        goes_on = goes_on or latest == (frame.function, site)
        if not goes_on:
            yield "function", frame.function, "", 0
        if site and not (goes_on and latest == (frame.function, site)):
            place = f"{os.path.basename(site.file)}:{site.line}"
            yield "nest", f"nest {site.name}" if site.name else f"loop at {place}", site.file, site.line
        latest = frame.function, site


class Sites:
    """This finds the nest of a frame, from the probes' metadata, a generated name or the source text."""

    def __init__(self, probed: Sequence[Probed]) -> None:
        self.facts = [one.facts for one in probed]
        self.loops = cache(outermost_loops)
        self.of_frame = cache(self._of_frame)

    def of_probe(self, number: int) -> _Site:
        facts = self.facts[number]
        return _Site(facts["function"], facts["name"], facts["file"], facts["line"], number)

    def _of_frame(self, frame: Frame) -> _Site | None:
        def holds(facts: dict[str, Any]) -> bool:
            if facts["function"] != frame.function or (frame.file and not names_file(facts["file"], frame.file)):
                return False
            return bool(facts["name"] == frame.nest if frame.nest else 0 < facts["line"] <= frame.line <= facts["end"])

        if around := [number for number, facts in enumerate(self.facts) if holds(facts)]:
            innermost = min(around, key=lambda number: self.facts[number]["span"][1] - self.facts[number]["span"][0])
            return self.of_probe(innermost)
        if frame.nest:
            return _Site(frame.function, frame.nest, frame.file, frame.line)
        if _RUNTIME.match(frame.function):
            return None
        first = next((first for first, last in self.loops(frame.file) if first <= frame.line <= last), 0)
        return _Site(frame.function, "", frame.file, first) if first else None


def _nest(site: _Site, cost: _Cost, recording: Recording, total: float, clock_ghz: float) -> dict[str, Any]:
    entry = {"name": site.name, "function": site.function, "file": site.file, "line": site.line, **cost.fields()}
    share = min(cost.seconds / total, 1) if total else 0.0
    entry |= {"share": share, "cpu_share": share, "probed": site.probe >= 0, "limit": None}
    if site.probe >= 0:
        probed = recording.probed[site.probe]
        facts = probed.facts
        # The probes also see what the sampler cannot place, such as a kept nest without debug information.
        timed = probed.seconds / max(total, recording.cpu_seconds, recording.wall_seconds)
        entry |= {name: facts[name] for name in ("source", "status", "reason")}
        entry |= {
            "share": max(entry["share"], min(timed, 1)),
            "calls": sum(row.calls for row in probed.rows),
            "wall_seconds": probed.seconds,
            "paths": paths_of(probed),
            "sizes": probed.sizes,
            "trips": [list(pair) for pair in zip(facts["loops"], probed.usual.trips, strict=True)]
            if probed.usual
            else [],
        }
        entry |= limits_of(probed, clock_ghz, cost.counters.get("cache_misses")) or {}
    if cost.team_seconds > cost.seconds / 2 and cost.idle_seconds > IMBALANCE * (cost.idle_seconds + cost.seconds):
        entry["limit"] = "imbalance"
    return entry


def paths_of(probed: Probed) -> list[dict[str, Any]]:
    """Returns a nest's calls and time in each version of its fast path, and for each reason that its original ran."""
    paths: dict[tuple[int, str], dict[str, Any]] = {}
    for row in probed.rows:
        fresh = {"reason": probed.facts["outcomes"][row.outcome], "version": row.version, "calls": 0, "seconds": 0}
        path = paths.setdefault((row.outcome, row.version), fresh)
        path.update(path="original" if row.outcome else "fast", calls=path["calls"] + row.calls)
        path["seconds"] = path["wall_seconds"] = path["seconds"] + row.seconds
    return list(paths.values())


def _roofs(machine: dict[str, Any], clock_ghz: float) -> dict[str, Any]:
    rates = zip(level_names(machine), machine["bytes_per_cycle"], strict=True)
    return {
        "source": machine["source"],
        "operations_per_second": {name: rate * clock_ghz * 1e9 for name, rate in machine["peaks"].items()},
        "bytes_per_second": {name: rate * clock_ghz * 1e9 for name, rate in rates},
    }


def _notes(recording: Recording, total: float, has_lines: bool) -> Iterator[str]:
    log = recording.log
    if not log.lifetimes:
        yield "The sampler was not loaded. It cannot enter a static or set-user-ID program, or a foreign one."
    elif log.dropped:
        yield f"The samples filled their {CAPACITY_BYTES >> 20} MB, and the later ones are lost. Lower --rate."
    elif len(log.samples) < 100:
        yield "The run was too short for its samples to say much."
    elif total < 0.8 * recording.cpu_seconds:
        yield "Much time was not sampled: processes or threads were short-lived, static, or did not take SIGURG."
    if recording.job and recording.job.size > MOST_RANKS:
        yield f"The job's traffic is left out, because it has more than {MOST_RANKS:,} ranks."
    elif recording.job:
        yield from job_notes(recording.job, log)
    elif launcher_of(recording.command):
        yield (
            "No MPI call was recorded. The ranks must get past MPI_Init, link to Open MPI dynamically, call it from C "
            f"or C++, and see the folder of --scratch. `pace doctor` tells whether you need to {REMEDIES['Open MPI']}."
        )
    if log.lacks_callers:
        yield "Calling contexts are not supported under musl, which has no unwinder. A callee's time is not its nest's."
    if log.samples and not has_lines:
        yield "Build with -g for source lines, and for the loops that PACE did not optimize."
    if not recording.probed:
        yield (
            "Build with --pace-profile, and no sanitizer, for each nest's calls, sizes, guards and limit. "
            "They are written at exit()."
        )
