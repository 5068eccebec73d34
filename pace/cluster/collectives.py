"""This module replaces collectives by the messages of the textbook algorithms, which MPI libraries use in some form."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from pace.cluster.trace import Floats, Indices, Kind, Matching, Table, Trace, numbered, table

#: A message is posted in one call of each of its ranks, and completed in the same or a later one, or never (-1).
#: Within one call, the messages of one step start when those of the step before are complete.
MESSAGE = np.dtype(
    [(name, "i8") for name in ("kind", "step", "send_posted", "send_completed", "receive_posted", "receive_completed")]
    + [("bytes", "f8")]
)
#: Above this size, bandwidth counts for more than the number of steps.
_LARGE_BYTES = 10_000
#: An algorithm with more steps or partners than this is replaced by one with fewer and larger messages.
_MOST_STEPS = 32

#: A step has its senders and their receivers, counted from the root, and each message's size in blocks.
_Step = tuple[Indices, Indices, float]


def collective_messages(trace: Trace, matching: Matching) -> Table:
    transfers, (_, _, members, starts) = trace.transfers, matching
    sizes, first = np.diff(starts, append=len(members)), transfers[members[starts]]
    operation = np.repeat(np.arange(len(starts)), sizes)
    blocks = np.bincount(operation, transfers["bytes"][members]) / np.maximum(sizes, 1)
    roots = np.zeros(len(starts), np.int64)
    is_root = trace.owners[members] == transfers["peer"][members]
    roots[operation[is_root]] = (np.arange(len(members)) - starts[operation])[is_root]
    forms, parts = numbered(first["kind"], sizes, blocks > _LARGE_BYTES), [_parts(trace, members, operation)]
    for form in range(forms.max(initial=-1) + 1):
        alike = np.flatnonzero(forms == form)
        kind, size = Kind(first["kind"][alike[0]]), int(sizes[alike[0]])
        steps, *ends, shares = _algorithm(kind, size, bool(blocks[alike[0]] > _LARGE_BYTES))
        sends, receives = (members[starts[alike, None] + (end + roots[alike, None]) % size] for end in ends)
        # Where the root deals with each rank directly, their blocks may differ.
        own = {Kind.GATHER: transfers["bytes"][sends], Kind.SCATTER: transfers["bytes"][receives]}
        sent = own.get(kind, blocks[alike, None] * shares)
        parts.append(messages_between(transfers, sends.ravel(), receives.ravel(), sent.ravel()))
        parts[-1]["step"] = np.tile(steps, len(alike))
    return np.concatenate(parts)


def messages_between(transfers: Table, sends: Indices, receives: Indices, sent: Floats) -> Table:
    """Returns a message for each pair of rows."""
    calls = {
        f"{side}_{event}": transfers[event][rows]
        for side, rows in (("send", sends), ("receive", receives))
        for event in ("posted", "completed")
    }
    return table(MESSAGE, len(sends), kind=transfers["kind"][sends], bytes=sent, **calls)


def _parts(trace: Trace, members: Indices, operation: Indices) -> Table:
    """Returns the messages that the exchanges list themselves."""
    transfers, owners = trace.transfers, trace.owners
    operations = np.full(len(transfers), -1)
    operations[members] = operation
    rows = np.flatnonzero((transfers["kind"] == Kind.PART) & (transfers["peer"] != owners))
    wholes, ranks = trace.wholes()[rows], trace.calls["rank"].max() + 1
    keys, wanted = operation * ranks + owners[members], operations[wholes] * ranks + transfers["peer"][rows]
    is_found, order = np.isin(wanted, keys), np.argsort(keys)
    receives = members[order[np.searchsorted(keys[order], wanted[is_found])]]
    return messages_between(transfers, wholes[is_found], receives, transfers["bytes"][rows[is_found]])


@cache
def _algorithm(kind: Kind, size: int, is_large: bool) -> tuple[Indices, Indices, Indices, Floats]:
    """Returns the step, the sender, the receiver and the size in blocks of each message."""
    none = np.arange(0)
    senders, receivers, shares = zip((none, none, 0.0), *_steps(kind, size, is_large), strict=True)
    counts = list(map(len, senders))
    steps = np.repeat(np.arange(len(counts)), counts)
    return steps, np.concatenate(senders), np.concatenate(receivers), np.repeat(shares, counts)


def _steps(kind: Kind, size: int, is_large: bool) -> Iterator[_Step]:
    ranks, powers = np.arange(size), [1 << bit for bit in range((size - 1).bit_length())]
    turns = min(size - 1, _MOST_STEPS)
    ring = [(ranks, (ranks + 1) % size, (size - 1) / max(turns, 1))] * turns
    tree = [(ranks[: size - far : 2 * far], ranks[far :: 2 * far], 1.0) for far in reversed(powers)]
    match kind:
        case Kind.BROADCAST:
            yield from tree
        case Kind.REDUCE:
            yield from ((children, parents, share) for parents, children, share in reversed(tree))
        case Kind.GATHER:
            yield ranks[1:], 0 * ranks[1:], 1
        case Kind.SCATTER:
            yield 0 * ranks[1:], ranks[1:], 1
        case Kind.SCAN:
            yield from ((ranks[:-far], ranks[far:], 1) for far in powers)
        case Kind.ALLREDUCE | Kind.BARRIER:
            yield from _doubling(size, is_large)
        case Kind.ALLGATHER | Kind.REDUCE_SCATTER if is_large:
            yield from ring
        case Kind.ALLGATHER | Kind.REDUCE_SCATTER:
            yield from ((ranks, (ranks - far) % size, min(far, size - far)) for far in powers)
        case Kind.ALLTOALL if turns:
            shifts = np.linspace(1, size - 1, turns).round().astype(np.int64)
            yield np.tile(ranks, turns), ((ranks + shifts[:, None]) % size).ravel(), (size - 1) / turns


def _doubling(size: int, is_large: bool) -> Iterator[_Step]:
    """Yields recursive doubling or, for large vectors, Rabenseifner's halving and doubling.

    Both need a power of two of ranks, so the first few pair up before and after.
    """
    bits = size.bit_length() - 1
    spare = np.arange(0, 2 * (size - (1 << bits)), 2)
    active, places = np.setdiff1d(np.arange(size), spare), np.arange(1 << bits)
    rounds = [(active, active[places ^ 1 << bit], 0.5 ** (bit + 1) if is_large else 1.0) for bit in range(bits)]
    yield from [(spare, spare + 1, 1.0), *rounds, *rounds[::-1] * is_large, (spare + 1, spare, 1.0)]
