"""A trace lists each rank's MPI calls in order, and the transfers that they post and complete.

The profiler records one and the static analysis predicts one. It holds no time of a call, only the work between calls,
so it can be replayed on another cluster.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.void]
Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

#: A stored trace has at most about this many transfers, so that a replay takes seconds.
MOST_TRANSFERS = 300_000


class Kind(IntEnum):
    """These are the kinds of transfer. Profiles store the numbers, and `runtime/profile/mpi/log.h` repeats them."""

    SEND = 1
    SYNCHRONOUS_SEND = 2
    BUFFERED_SEND = 3
    RECEIVE = 4
    #: The receive was posted for MPI_ANY_SOURCE.
    ANY_RECEIVE = 5
    #: A rank sends `bytes` to `peer` within the EXCHANGE that it posted last.
    PART = 6
    #: This also stands for the calls that make a communicator.
    BARRIER = 7
    BROADCAST = 8
    REDUCE = 9
    ALLREDUCE = 10
    SCAN = 11
    #: In these five, `bytes` is the size of one block: what this rank gives, or gets, or sends to each other rank.
    GATHER = 12
    SCATTER = 13
    ALLGATHER = 14
    REDUCE_SCATTER = 15
    ALLTOALL = 16
    #: This is MPI_Alltoallv, MPI_Alltoallw or a neighbourhood collective. `bytes` is the sum of its parts.
    EXCHANGE = 17


#: Before the call, the rank used `compute` seconds of CPU time, and slept or waited for a file for `asleep` seconds.
CALL = np.dtype([("rank", "i8"), ("compute", "f8"), ("asleep", "f8")])
#: `communicator` is a number that all members agree on, and `peer` is a world rank. A receive has the source and the
#: tag of the message that it got. A collective has its root as `peer`, or else -1, the caller's rank in the
#: communicator as `tag`, and the communicator's size as `members`. `posted` and `completed` are rows of the calls, and
#: the latter is -1 if no call completed the transfer.
TRANSFER = np.dtype(
    [(name, "i8") for name in ("kind", "communicator", "peer", "tag", "members", "bytes", "posted", "completed")]
)


class Matching(NamedTuple):
    """A matching says which transfers belong together. Those that lack a partner are left out."""

    #: Message i is the pair of rows `sends[i]` and `receives[i]`.
    sends: Indices
    receives: Indices
    #: These are the rows of all collectives, one operation after the other, each in the order of its communicator.
    members: Indices
    #: Operation i starts at `members[starts[i]]`.
    starts: Indices


class Trace(NamedTuple):
    """The calls are ordered by rank. Each rank's calls and transfers are in the order in which it made them."""

    calls: Table
    transfers: Table

    @property
    def owners(self) -> Indices:
        """Returns the rank that posted each transfer."""
        return np.asarray(self.calls["rank"][self.transfers["posted"]])

    def matching(self) -> Matching:
        """Pairs the transfers. MPI's messages do not overtake each other, nor do a communicator's collectives."""
        kind, communicator, peer, tag = (self.transfers[name] for name in ("kind", "communicator", "peer", "tag"))
        owners, is_send = self.owners, kind < Kind.RECEIVE
        rows = np.flatnonzero(kind <= Kind.ANY_RECEIVE)
        ends = np.where(is_send, owners, peer)[rows], np.where(is_send, peer, owners)[rows]
        channel = numbered(communicator[rows], *ends, tag[rows])
        message = numbered(channel, occurrences(2 * channel + is_send[rows]))
        pairs = rows[_whole_groups(message, 2, ~is_send[rows])]

        rows = np.flatnonzero(kind >= Kind.BARRIER)
        turn = occurrences(numbered(communicator[rows], owners[rows]))
        sizes = self.transfers["members"][rows]
        operation = numbered(communicator[rows], turn, kind[rows], sizes)
        chosen = _whole_groups(operation, sizes, tag[rows])
        return Matching(pairs[::2], pairs[1::2], rows[chosen], np.flatnonzero(np.diff(operation[chosen], prepend=-1)))

    def wholes(self) -> Indices:
        """Returns for each transfer its own row or, for a part, that of its collective."""
        rows = np.arange(len(self.transfers))
        return np.maximum.accumulate(np.where(self.transfers["kind"] == Kind.PART, 0, rows))

    def excerpt(self, is_kept: NDArray[np.bool_], matching: Matching | None = None) -> Trace:
        """Returns the trace of some calls, with the messages and collectives that lie wholly in those."""
        transfers, matching = self.transfers, matching or self.matching()
        inside = is_kept[transfers["posted"]] & (is_kept[transfers["completed"]] | (transfers["completed"] < 0))
        stays = np.zeros(len(transfers), bool)
        stays[matching.sends] = stays[matching.receives] = inside[matching.sends] & inside[matching.receives]
        if len(matching.starts):
            are_inside = np.logical_and.reduceat(inside[matching.members], matching.starts)
            stays[matching.members] = np.repeat(are_inside, np.diff(matching.starts, append=len(matching.members)))
        kept, new_rows = transfers[stays[self.wholes()]], np.append(np.cumsum(is_kept) - 1, -1)
        for name in ("posted", "completed"):
            kept[name] = new_rows[kept[name]]
        return Trace(self.calls[is_kept], kept)


def table(row: np.dtype[np.void], count: int, **columns: Any) -> Table:
    """Returns a table with these columns, and zeros in the others."""
    rows = np.zeros(count, row)
    for name, values in columns.items():
        rows[name] = values
    return rows


def joined(parts: Sequence[Trace]) -> Trace:
    """Returns the trace in which each rank makes its calls of one part after those of the part before."""
    calls, transfers = (np.concatenate(tables) for tables in zip(*parts, strict=True))
    order = np.argsort(calls["rank"], kind="stable")
    new_rows = np.argsort(order)
    offsets = np.repeat(np.cumsum([0, *(len(part.calls) for part in parts[:-1])]), [len(p.transfers) for p in parts])
    for name in ("posted", "completed"):
        transfers[name] = np.where(transfers[name] < 0, -1, new_rows[transfers[name] + offsets])
    return Trace(calls[order], transfers)


def numbered(*columns: NDArray[Any]) -> Indices:
    """Numbers the distinct rows of some columns from 0, in lexicographic order."""
    order = np.lexsort(columns[::-1])
    differs = np.zeros(len(order), bool)
    for column in columns:
        differs[1:] |= np.diff(column[order]) != 0
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(differs)
    return numbers


def occurrences(keys: Indices) -> Indices:
    """Returns for each key the number of equal keys before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def _whole_groups(groups: Indices, sizes: Indices | int, inner: NDArray[Any]) -> Indices:
    """Returns the positions of the elements whose group has its full size, ordered by group and then by `inner`."""
    order = np.lexsort((inner, groups))
    return np.asarray(order[(np.bincount(groups)[groups] == sizes)[order]])
