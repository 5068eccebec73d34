"""This module turns a job into the members `traffic` and `mpi` of its profile, and into notes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from pace.cluster.trace import MOST_TRANSFERS, Floats, Trace
from pace.cluster.workload import Collective, Workload, members_of
from pace.runtime.profile import symbols
from pace.runtime.profile.log import Log
from pace.runtime.profile.mpi.job import Job, Site, State
from pace.runtime.profile.mpi.waits import Waits
from pace.support.english import counted, listed

#: The trace of a long run is stored as so many windows, which are spread evenly over it.
_WINDOWS = 16


def job_members(job: Job, waits: Waits) -> dict[str, Any]:
    members, calls = members_of(_workload(job)), _calls(job, waits)
    waited = np.bincount(job.trace.calls["rank"], waits.by_call, job.size)
    for number, entry in enumerate(members["mpi"]["ranks"]):
        rank = job.ranks.get(number)
        entry["mpi_seconds"] = sum(totals.seconds for totals in rank.sites.values()) if rank else 0.0
        entry |= {"wait_seconds": float(waited[number]), "blamed_seconds": float(waits.by_culprit[number])}
        entry["finished"] = rank is not None and rank.state == State.FINISHED
    for entry in members["mpi"]["collectives"]:
        entry["seconds"] = sum(call["seconds"] for call in calls if call["name"] == entry["name"])
    seconds = max(job.time_of(rank.host, rank.ended) for rank in job.ranks.values())
    members["mpi"] = {"seconds": seconds, "calls": calls, **members["mpi"]}
    return members


def _workload(job: Job) -> Workload:
    traffic, times = np.zeros((2, job.size, job.size), np.int64), np.zeros((2, job.size))
    collectives: dict[str, Collective] = {}
    for number, rank in job.ranks.items():
        traffic[:, number], times[:, number] = rank.traffic.T, (rank.compute_seconds, rank.asleep_seconds)
        for (name, _), totals in rank.sites.items():
            if totals.is_collective:
                _, calls, sent = collectives.get(name, ("", 0, 0))
                collectives[name] = Collective(name, calls + totals.calls, sent + totals.bytes)
    hosts = tuple(job.ranks[number].host if number in job.ranks else "" for number in range(job.size))
    sent, messages, trace = csr_array(traffic[0]), csr_array(traffic[1]), _stored_trace(job)
    return Workload(sent, messages, times[0], times[1], tuple(sorted(collectives.values())), trace, hosts)


def _stored_trace(job: Job) -> Trace | None:
    """Returns the calls that post or complete something, in the whole run or in windows of it."""
    calls, transfers = job.trace.calls.copy(), job.trace.transfers
    if len(job.ranks) < job.size or not len(calls):
        return None
    is_last = np.diff(calls["rank"], append=-1) != 0
    is_full = np.array([job.ranks[rank].is_full for rank in calls["rank"][is_last]])
    period = job.ends[is_last][is_full].min(initial=job.ends.max()) / _WINDOWS
    window = period * min(1, MOST_TRANSFERS / max(len(transfers), 1))

    def covered(times: Floats) -> Floats:
        within = np.minimum(times, _WINDOWS * period)
        return np.asarray(within // period * window + np.minimum(within % period, window))

    is_kept = np.zeros(len(calls) + 1, bool)
    is_kept[transfers["posted"]] = is_kept[transfers["completed"]] = True
    is_kept, shares = is_kept[:-1], np.ones(len(calls))
    if window < period or is_full.any():
        is_kept &= (job.starts % period < window) & (job.starts < _WINDOWS * period)
        since = np.where(np.roll(is_last, 1), 0, np.roll(job.ends, 1))
        shares = np.clip((covered(job.starts) - covered(since)) / np.maximum(job.starts - since, 1e-9), 0, 1)
    is_kept |= is_last
    for name in ("compute", "asleep"):
        calls[name][is_kept] = np.bincount(np.cumsum(is_kept) - is_kept, calls[name] * shares)
    return Trace(calls, transfers).excerpt(is_kept)


def _calls(job: Job, waits: Waits) -> list[dict[str, Any]]:
    """Returns the totals of each MPI function at each line that calls it, the dearest first."""
    frames = symbols.resolve(site.place for site in job.sites)
    waited = np.bincount(job.site_numbers, waits.by_call, len(job.sites))
    entries: dict[tuple[str, symbols.Frame], dict[str, Any]] = {}
    for site, wait in zip(job.sites, waited.tolist(), strict=True):
        frame = frames[site.place][0]
        fresh = {"name": site.function, "function": frame.function, "file": frame.file, "line": frame.line}
        entry = entries.setdefault((site.function, frame), fresh | dict.fromkeys(("calls", "bytes", "seconds"), 0))
        entry["wait_seconds"] = entry.get("wait_seconds", 0) + wait
        for totals in filter(None, (rank.sites.get(site) for rank in job.ranks.values())):
            for name in ("calls", "bytes", "seconds"):
                entry[name] += getattr(totals, name)
    return sorted(entries.values(), key=lambda entry: -entry["seconds"])


def job_notes(job: Job, log: Log) -> Iterator[str]:
    if job.others:
        yield f"The command ran {counted(job.others, 'other MPI job')}. The traffic is that of the longest."
    if missing := [number for number in range(job.size) if number not in job.ranks]:
        yield (
            f"{_ranks(missing)} left no record, so their traffic is missing. "
            "If they ran on other hosts, name a folder that all hosts share with --scratch."
        )
    if unfinished := [number for number, rank in job.ranks.items() if rank.state != State.FINISHED]:
        yield f"{_ranks(unfinished)} did not reach MPI_Finalize. {_first_to_stop(job, log, unfinished)}"
        yield "The profile has all that was recorded until then."
    if any(rank.is_full for rank in job.ranks.values()):
        yield "The run made too many MPI calls to record them all. The totals are whole, but later waits are not seen."
    if any(site.function.startswith("MPI_Win_") for site in job.sites):
        yield "One-sided communication is timed, but its bytes are not in the traffic."


def _first_to_stop(job: Job, log: Log, unfinished: Sequence[int]) -> str:
    """Names the rank that the others outlived. The launcher ends those later, and they mostly wait in MPI meanwhile."""

    def order(number: int) -> tuple[bool, bool, float]:
        rank = job.ranks[number]
        _, last_seen = log.lifetimes.get((log.process_on(rank.host, rank.process), rank.thread), (0, 0))
        return (
            rank.state != State.ABORTED,
            rank.state == State.CALLING,
            job.time_of(rank.host, max(last_seen, rank.ended)),
        )

    first = min(unfinished, key=order)
    rank = job.ranks[first]
    call = _described(rank.last_site) if rank.last_site else "MPI_Init"
    if rank.state == State.ABORTED:
        return f"Rank {first} on {rank.host} called {call}."
    return f"Rank {first} on {rank.host} stopped first, {'in' if rank.state == State.CALLING else 'after'} {call}."


def _described(site: Site) -> str:
    frame = symbols.resolve([site.place])[site.place][0]
    place = f"at {os.path.basename(frame.file)}:{frame.line}" if frame.line else f"in {frame.function}"
    return f"{site.function} {place}"


def _ranks(numbers: Sequence[int]) -> str:
    names = [*map(str, numbers[:8]), *[f"{len(numbers) - 8} more"] * (len(numbers) > 8)]
    return f"Rank{'s' * (len(numbers) > 1)} {listed(names)}"
