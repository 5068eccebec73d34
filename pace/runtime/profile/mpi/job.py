"""This module reads the files that `log.c` fills, and merges those of one job. Their byte order is native."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pace.cluster.trace import CALL, TRANSFER, Floats, Indices, Kind, Matching, Table, Trace, joined, table
from pace.runtime.profile.log import CodeAddress

_SITE = np.dtype(
    [
        ("function", "S32"),
        *((name, "i8") for name in ("offset", "calls", "nanoseconds", "bytes")),
        *((name, "i4") for name in ("module", "is_collective")),
    ]
)
_HEADER = np.dtype(
    [
        *((name, "i8") for name in ("rank", "ranks", "process", "thread", "state", "last_site", "records", "is_full")),
        *((name, "i8") for name in ("epoch", "started", "ended", "compute", "asleep")),
        ("host", "S72"),
        ("modules", "S1024", 16),
        ("sites", _SITE, 1024),
    ]
)
_CALL = np.dtype([("kind", "i4"), ("site", "i4"), *((name, "i8") for name in ("start", "end", "compute", "asleep"))])
_TRANSFER = np.dtype(
    [
        *((name, "i4") for name in ("kind", "peer", "tag", "members")),
        *((name, "i8") for name in ("communicator", "bytes")),
        *((name, "i4") for name in ("posted", "completed")),
    ]
)


class State(IntEnum):
    """This is where a rank was when its log ended."""

    COMPUTING = 0
    CALLING = 1
    FINISHED = 2
    ABORTED = 3


class Site(NamedTuple):
    """A site is a place in the program that calls an MPI function."""

    function: str
    place: CodeAddress


class SiteTotals(NamedTuple):
    """These are the sums over one rank's calls from one site."""

    calls: int
    seconds: float
    bytes: int
    is_collective: bool


class Rank(NamedTuple):
    """This is what one rank recorded, but for its trace. Its times are nanoseconds on the clock of its host."""

    host: str
    process: int
    thread: int
    state: State
    last_site: Site | None
    is_full: bool
    started: int
    ended: int
    compute_seconds: float
    asleep_seconds: float
    sites: dict[Site, SiteTotals]
    #: There is a row of bytes and messages for each receiver.
    traffic: NDArray[np.int64]


class Job(NamedTuple):
    """A job is all ranks of one MPI_COMM_WORLD."""

    size: int
    #: A rank that left no log is missing.
    ranks: dict[int, Rank]
    trace: Trace
    matching: Matching
    #: For each call of the trace, these give its site, and its start and end in seconds since the job started.
    site_numbers: Indices
    starts: Floats
    ends: Floats
    sites: list[Site]
    #: This is the time on each host's clock at which the job started.
    origins: dict[str, int]
    #: The command also ran so many other jobs.
    others: int

    def time_of(self, host: str, nanoseconds: int) -> float:
        return (nanoseconds - self.origins[host]) / 1e9

    def calls_of(self, rank: int) -> slice:
        return slice(*np.searchsorted(self.trace.calls["rank"], [rank, rank + 1]))


def read_job(stem: str) -> Job | None:
    """Returns the job whose ranks ran for longest in all, of those that left logs beside the sampler's log `stem`."""
    jobs: dict[str, dict[str, np.void]] = {}
    for path in glob.glob(f"{glob.escape(stem)}-mpi.*"):
        for header in np.fromfile(path, _HEADER, 1):
            if header["ranks"]:
                jobs.setdefault(path.rpartition(".")[0], {})[path] = header
    if not jobs:
        return None
    headers = max(jobs.values(), key=lambda job: sum(one["ended"] - one["started"] for one in job.values()))
    first = min(int(header["started"] + header["epoch"]) for header in headers.values())
    origins = {_text(header["host"]): first - int(header["epoch"]) for header in headers.values()}
    ranks, numbers, traces, calls = dict[int, Rank](), dict[Site, int](), list[Trace](), list[Table]()
    for path, header in sorted(headers.items(), key=lambda item: item[1]["rank"]):
        rank, sites, records = _read_rank(path, header)
        ranks[int(header["rank"])] = rank
        traces.append(_trace(int(header["rank"]), records))
        calls.append(own := records[records["kind"] == 0])
        renumbered = np.zeros(len(header["sites"]), np.int32)
        renumbered[list(sites)] = [numbers.setdefault(site, len(numbers)) for site in sites.values()]
        own["site"] = renumbered[own["site"]]
        for name in ("start", "end"):
            own[name] -= origins[rank.host]
    trace, every = joined(traces), np.concatenate(calls)
    trace.transfers["communicator"] = np.unique(trace.transfers["communicator"], return_inverse=True)[1]
    size, times = int(next(iter(headers.values()))["ranks"]), (every["start"] / 1e9, every["end"] / 1e9)
    site_numbers = every["site"].astype(np.int64)
    return _synchronized(
        Job(size, ranks, trace, trace.matching(), site_numbers, *times, list(numbers), origins, len(jobs) - 1)
    )


def _text(data: bytes) -> str:
    return os.fsdecode(data)


def _read_rank(path: str, header: np.void) -> tuple[Rank, dict[int, Site], Table]:
    with open(path, "rb") as stream:
        traffic = np.fromfile(stream, np.int64, 2 * header["ranks"], offset=_HEADER.itemsize).reshape(-1, 2)
        records = np.fromfile(stream, _CALL, header["records"])
    modules, sites, totals = [*map(_text, header["modules"]), ""], dict[int, Site](), dict[Site, SiteTotals]()
    for number in np.flatnonzero(header["sites"]["function"] != b"").tolist():
        function, offset, calls, nanoseconds, sent, module, is_collective = header["sites"][number].tolist()
        sites[number] = site = Site(_text(function), (modules[module], offset))
        totals[site] = SiteTotals(calls, nanoseconds / 1e9, sent, bool(is_collective))
    rank = Rank(
        host=_text(header["host"]),
        process=int(header["process"]),
        thread=int(header["thread"]),
        state=State(header["state"]),
        last_site=sites.get(int(header["last_site"])),
        is_full=bool(header["is_full"]),
        started=int(header["started"]),
        ended=int(header["ended"]),
        compute_seconds=float(header["compute"] / 1e9),
        asleep_seconds=float(header["asleep"] / 1e9),
        sites=totals,
        traffic=traffic,
    )
    # A rank that is killed may leave its last record empty.
    return rank, sites, records[: len(records) - int(len(records) > 0 and not any(records[-1].tolist()))]


def _trace(rank: int, records: Table) -> Trace:
    is_call = records["kind"] == 0
    calls, rows = records[is_call], np.append(np.cumsum(is_call) - 1, -1)
    transfers = records[~is_call].view(_TRANSFER)
    columns = {name: transfers[name] for name in TRANSFER.names or ()}
    columns |= {name: rows[transfers[name]] for name in ("posted", "completed")}
    times = {name: calls[name] / 1e9 for name in ("compute", "asleep")}
    return Trace(table(CALL, len(calls), rank=rank, **times), table(TRANSFER, len(transfers), **columns))


def _synchronized(job: Job) -> Job:
    """Sets the hosts' clocks forward by as little as it takes for nothing to end before its cause has started."""
    hosts = list(job.origins)
    if len(hosts) == 1:
        return job
    host_of_rank = np.array([hosts.index(job.ranks[r].host) if r in job.ranks else 0 for r in range(job.size)])
    host_of_call, (causes, effects) = host_of_rank[job.trace.calls["rank"]], _orderings(job)
    leads = np.full((len(hosts), len(hosts)), -np.inf)
    np.maximum.at(leads, (host_of_call[causes], host_of_call[effects]), job.starts[causes] - job.ends[effects])
    shifts = np.zeros(len(hosts))
    for _ in hosts:
        shifts = np.maximum(shifts, (shifts[:, None] + leads).max(axis=0))
    origins = {host: job.origins[host] - round(shift * 1e9) for host, shift in zip(hosts, shifts, strict=True)}
    return job._replace(starts=job.starts + shifts[host_of_call], ends=job.ends + shifts[host_of_call], origins=origins)


def _orderings(job: Job) -> Sequence[Indices]:
    """Returns pairs of calls, of which the first must start before the second can end."""
    transfers, (sends, receives, members, starts) = job.trace.transfers, job.matching
    firsts = members[np.repeat(starts, np.diff(starts, append=len(members)))]
    is_joint = np.isin(transfers["kind"][members], (Kind.BARRIER, Kind.ALLREDUCE))
    firsts, members = firsts[is_joint], members[is_joint]
    causes = transfers["posted"][np.concatenate([sends, firsts, members])]
    effects = transfers["completed"][np.concatenate([receives, members, firsts])]
    return causes[effects >= 0], effects[effects >= 0]
