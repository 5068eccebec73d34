"""This module finds the time that ranks wait for each other, and blames it on the code that they wait for.

A call *waits* from its start until the last of its partners has posted its side. The rest of the call is transfer. If
that partner was itself waiting, the blame moves on to the rank that it waited for.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from pace.cluster.trace import Floats, Indices, Kind
from pace.runtime.profile.log import CodeAddress, Log, Sample
from pace.runtime.profile.mpi.job import Job

#: Open MPI buffers a message of up to this size on every transport, so its sender does not wait for the receiver.
_BUFFERED_BYTES = 4000
#: The ranks' states are looked at so often, and at so many pairs of a rank and an instant at most.
_INSTANTS, _STATES = 200_000, 4_000_000
_LOOKS = ("MPI_Probe", "MPI_Mprobe", "MPI_Iprobe", "MPI_Improbe", "MPI_Test", "MPI_Request_get_status")


class Waits(NamedTuple):
    """All of these are seconds of wall time."""

    #: Each call of the trace waited for this long.
    by_call: Floats
    #: Other ranks waited for this long for each rank, and for each call stack.
    by_culprit: Floats
    by_stack: dict[tuple[CodeAddress, ...], float]


def waits_of(job: Job, log: Log) -> Waits:
    awaited = _awaited_calls(job)
    until = np.clip(np.where(awaited < 0, 0, job.starts[awaited]), job.starts, job.ends)
    by_call, by_stack = until - job.starts, Counter[tuple[CodeAddress, ...]]()
    if not by_call.any():
        return Waits(by_call, np.zeros(job.size), {})
    count = min(_INSTANTS, _STATES // job.size)
    instants = (np.arange(count) + 0.5) * job.ends.max() / count
    blame = _waiters(job, awaited, until, instants)
    blame *= by_call.sum() / max(blame.sum(), 1)
    samples: dict[tuple[int, int], list[Sample]] = {}
    for sample in log.samples:
        samples.setdefault(sample.thread, []).append(sample)
    for number in np.flatnonzero(blame.any(axis=1)).tolist():
        rank = job.ranks[number]
        own = samples.get((log.process_on(rank.host, rank.process), rank.thread), [])
        by_stack.update(_by_stack(job, number, own, instants, blame[number]))
    return Waits(by_call, blame.sum(axis=1), dict(by_stack))


def _awaited_calls(job: Job) -> Indices:
    """Returns for each call the latest call of another rank that it could not end without, or -1."""
    transfers, (sends, receives, members, starts) = job.trace.transfers, job.matching
    kind, posted, completed = (transfers[name] for name in ("kind", "posted", "completed"))
    is_large = (kind[sends] == Kind.SEND) & (transfers["bytes"][sends] > _BUFFERED_BYTES)
    blocks = is_large | (kind[sends] == Kind.SYNCHRONOUS_SEND)
    # The others depend on the root of a broadcast or a scatter, and else on the last to come.
    operation = np.repeat(np.arange(len(starts)), sizes := np.diff(starts, append=len(members)))
    is_root = job.trace.owners[members] == transfers["peer"][members]
    counts = is_root | ~np.isin(kind[members], (Kind.BROADCAST, Kind.SCATTER))
    last = members[np.lexsort((job.starts[posted[members]], counts, operation))[starts + sizes - 1]]
    waiting = completed[np.concatenate([receives, sends[blocks], members])]
    partner = posted[np.concatenate([sends, receives[blocks], last[operation]])]
    ranks = job.trace.calls["rank"]
    is_real = (waiting >= 0) & (job.starts[partner] <= job.ends[waiting]) & (ranks[waiting] != ranks[partner])
    order = np.flatnonzero(is_real)[np.argsort(job.starts[partner[is_real]], kind="stable")]
    awaited = np.full(len(ranks), -1)
    # Of several values for one element, the last is assigned.
    awaited[waiting[order]] = partner[order]
    # A probe, or a test that fails, waits for the same as the next call that is neither.
    looks = np.array([site.function.startswith(_LOOKS) for site in job.sites], bool)[job.site_numbers] & (awaited < 0)
    following = np.minimum.accumulate(np.where(looks, len(ranks) - 1, np.arange(len(ranks)))[::-1])[::-1]
    return np.where(ranks[following] == ranks, awaited[following], -1)


def _waiters(job: Job, awaited: Indices, until: Floats, instants: Floats) -> Floats:
    """Returns for each rank and instant the number of ranks that wait for it, directly or through others."""
    own = np.arange(job.size)[:, None]
    roots = np.repeat(own, len(instants), axis=1)
    for rank in job.ranks:
        calls = job.calls_of(rank)
        latest = np.searchsorted(job.starts[calls], instants, "right") - 1
        rows = calls.start + latest[begun := np.flatnonzero(latest >= 0)]
        waits = instants[begun] < until[rows]
        roots[rank, begun[waits]] = job.trace.calls["rank"][awaited[rows[waits]]]
    for _ in range(job.size.bit_length()):
        roots = np.take_along_axis(roots, roots, axis=0)
    cells = (roots * len(instants) + np.arange(len(instants)))[roots != own]
    return np.bincount(cells, minlength=roots.size).reshape(roots.shape).astype(float)


def _by_stack(
    job: Job, rank: int, samples: list[Sample], instants: Floats, blame: Floats
) -> Counter[tuple[CodeAddress, ...]]:
    """Shares out a rank's blame, which is given for each instant.

    The blame for the calls from one site, and that for the code which leads up to them, each go to the samples that
    were taken there, in proportion to the ranks that waited then. The site itself gets the blame for sleep, and for
    code that has no samples.
    """
    calls, count = job.calls_of(rank), len(job.sites)
    sites, starts, ends = job.site_numbers[calls], job.starts[calls], job.ends[calls]

    def parts(times: Floats) -> Indices:
        rows = np.minimum(np.searchsorted(ends, times), len(ends) - 1)
        return np.asarray(sites[rows] + count * (times >= starts[rows]))

    times = np.array([job.time_of(job.ranks[rank].host, sample.time) for sample in samples])
    weights = np.interp(times, instants, blame, 0, 0) * [sample.weight for sample in samples]
    sampled, owed = np.bincount(parts(times), weights, 2 * count), np.bincount(parts(instants), blame, 2 * count)
    busy, asleep = (np.bincount(sites, job.trace.calls[name][calls], 2 * count) for name in ("compute", "asleep"))
    to_samples = owed * (sampled > 0) * (1 - asleep / np.maximum(busy + asleep, 1e-9))
    found = Counter[tuple[CodeAddress, ...]]()
    for sample, seconds in zip(samples, weights * (to_samples / np.maximum(sampled, 1e-99))[parts(times)], strict=True):
        found[sample.stack] += seconds
    for part in np.flatnonzero(owed > to_samples).tolist():
        found[job.sites[part % count].place,] += owed[part] - to_samples[part]
    return +found
