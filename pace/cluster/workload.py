"""A workload is what a profile or a prediction says about an MPI job. This module also reads and writes it as JSON."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pace.cluster.trace import CALL, TRANSFER, Floats, Kind, Table, Trace, table
from pace.support.codec import Document, Invalid

#: The JSON form of the traffic has an entry for every pair of ranks, and a larger one would not fit in a profile.
MOST_RANKS = 4096
_MOST_COUNT = 1 << 62


class Collective(NamedTuple):
    """These are the totals of one collective function, over all ranks. `bytes` sums the transfers' `bytes`."""

    name: str
    calls: int
    bytes: int


class Workload(NamedTuple):
    """The totals are for the whole run, from the end of MPI_Init to the start of MPI_Finalize."""

    #: These matrices hold the point-to-point traffic, sender by receiver.
    bytes: csr_array
    messages: csr_array
    #: Each rank spent these seconds outside MPI, on a CPU and asleep.
    compute: Floats
    asleep: Floats
    collectives: tuple[Collective, ...] = ()
    #: It may cover only a part of the run.
    trace: Trace | None = None
    #: The ranks ran on these hosts. If there are none, the times are for a host of speed 1.
    hosts: tuple[str, ...] = ()
    #: Every rank reached MPI_Finalize.
    is_finished: bool = True

    @property
    def ranks(self) -> int:
        return len(self.compute)


def members_of(workload: Workload) -> Document:
    """Returns the members `traffic` and `mpi` of a profile."""
    hosts = workload.hosts or [""] * workload.ranks
    times = zip(hosts, workload.compute.tolist(), workload.asleep.tolist(), strict=True)
    return {
        "traffic": {"bytes": workload.bytes.toarray().tolist(), "messages": workload.messages.toarray().tolist()},
        "mpi": {
            "ranks": [{"host": host, "compute_seconds": busy, "asleep_seconds": idle} for host, busy, idle in times],
            "collectives": [collective._asdict() for collective in workload.collectives],
            "trace": workload.trace and {name: _columns(rows) for name, rows in workload.trace._asdict().items()},
        },
    }


def _columns(rows: Table) -> dict[str, list[Any]]:
    return {name: rows[name].round(9).tolist() for name in rows.dtype.names or ()}


def workload_of(profile: Document) -> Workload:
    """Returns a profile's workload. Only `traffic` is needed, so that another tool's matrices can be used too."""
    if "traffic" not in profile:
        raise Invalid("it has no MPI traffic; profile the job's launcher, as in `pace profile -- mpirun -n 4 ./app`")
    sent, messages = (_matrix(profile["traffic"][name], name) for name in ("bytes", "messages"))
    count, job = sent.shape[0], profile.get("mpi", {})
    ranks = job.get("ranks", [{}] * count)
    if not count == messages.shape[0] == len(ranks):
        raise Invalid(f"it has the bytes of {count} ranks, the messages of {messages.shape[0]}, and {len(ranks)} ranks")
    times = _amounts([[rank.get(f"{name}_seconds", 0) for rank in ranks] for name in ("compute", "asleep")])
    compute, asleep = times.reshape(2, count)
    collectives = tuple(
        Collective(str(one["name"]), *map(int, _amounts([one["calls"], one["bytes"]])))
        for one in job.get("collectives", ())
    )
    trace = _trace(job["trace"], count) if job.get("trace") else None
    hosts, is_finished = tuple(str(rank.get("host", "")) for rank in ranks), all(r.get("finished", 1) for r in ranks)
    return Workload(sent, messages, compute, asleep, collectives, trace, hosts, is_finished)


def _matrix(rows: list[list[int]], name: str) -> csr_array:
    if len(rows) > MOST_RANKS:
        raise Invalid(f"it has {len(rows):,} ranks, and the limit is {MOST_RANKS:,}")
    if not rows or any(len(row) != len(rows) for row in rows):
        raise Invalid(f'the "{name}" of its traffic are not a square matrix')
    return csr_array(_amounts(rows).astype(np.int64))


def _amounts(values: Any) -> Floats:
    amounts = np.array(values, np.float64)
    if not ((amounts >= 0) & (amounts < _MOST_COUNT)).all():
        raise ValueError
    return amounts


def _trace(stored: Document, ranks: int) -> Trace:
    calls = table(CALL, len(stored["calls"]["rank"]), **stored["calls"])
    transfers = table(TRANSFER, len(stored["transfers"]["kind"]), **stored["transfers"])
    for amounts in (calls["compute"], calls["asleep"], transfers["bytes"], np.diff(calls["rank"])):
        _amounts(amounts)
    ranges = (
        (calls["rank"], 0, ranks),
        (transfers["kind"], min(Kind), max(Kind) + 1),
        (transfers["peer"], -1, ranks),
        (transfers["posted"], 0, len(calls)),
        (transfers["completed"], -1, len(calls)),
    )
    if not all(((low <= values) & (values < end)).all() for values, low, end in ranges):
        raise ValueError
    return Trace(calls, transfers)
