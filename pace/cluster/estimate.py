"""This module estimates a placement's run time from a program's totals, and improves it. `anneal.c` has the method."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pace.cluster.program import Totals
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import Floats, Indices, occurrences
from pace.support.errors import UsageError
from pace.toolchain.native import find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built

#: The headers of the transport and of MPI add about so much to each message.
HEADER_BYTES = 80


class Loads(NamedTuple):
    """These are the seconds for which the busiest rank or machine, and the busiest link, are in use."""

    ranks: float
    links: float

    @property
    def seconds(self) -> float:
        return self.ranks + self.links


class Schedule(NamedTuple):
    """A schedule says what one run of the annealing minimizes, and how far it strays from its start."""

    #: The norm's p is 2 to this power.
    squarings: int
    link_weight: float
    heat: float


class Edges(NamedTuple):
    """Each pair of ranks that exchange messages has an edge in both directions. The edges are ordered by rank."""

    ranks: Indices
    peers: Indices
    bytes_out: Floats
    #: These two are the sums of both directions.
    bytes: Floats
    messages: Floats

    def heaviest(self, count: int) -> Edges:
        # Among equal weights, both directions of a pair must fare alike.
        weights = self.bytes * (1 + 1e-9 * ((self.ranks + self.peers) % 1009))
        kept = np.flatnonzero(weights > np.partition(weights, -count)[-count])
        return Edges._make(column[kept] for column in self)


def _edges(totals: Totals) -> Edges:
    # Complex numbers keep two amounts in one pattern.
    sent = totals.bytes + (HEADER_BYTES + 1j) * totals.messages
    both = sent + sent.T
    wire = both.real + 1j * sent.real
    for matrix in (both, wire):
        matrix.sort_indices()
    ranks = np.repeat(np.arange(len(totals.compute)), np.diff(both.indptr))
    kept = ranks != both.indices
    return Edges._make(one[kept] for one in (ranks, both.indices, wire.data.imag, both.data.real, both.data.imag))


class Estimator:
    """An estimator is for one program on one cluster."""

    def __init__(self, totals: Totals, topology: Topology, edges: Edges | None = None) -> None:
        """With `edges`, all other pairs of ranks are ignored."""
        self.topology, self.ranks = topology, len(totals.compute)
        self.edges = edges = edges or _edges(totals)
        firsts = np.searchsorted(edges.ranks, np.arange(self.ranks + 1))
        self.graph = csr_array((edges.bytes, edges.peers, firsts), shape=(self.ranks,) * 2)
        self._first_link, t = self.ranks + len(topology.cores), topology
        self._loads = np.zeros(self._first_link + len(t.link_rates))
        self._problem = _Struct(
            *(self.ranks, len(t.slots), len(t.cores), len(t.link_rates), len(t.predecessors)),
            *_arrays(np.int64, firsts, edges.peers),
            *_arrays(np.float64, edges.bytes_out, edges.bytes - edges.bytes_out, edges.messages),
            *_arrays(np.float64, totals.compute, totals.asleep),
            *_arrays(np.int64, t.host_of_socket, t.machine_of_host, t.cores, t.node_of_host, t.uplinks),
            *_arrays(np.int64, t.predecessors, t.links_between),
            *_arrays(np.float64, t.speeds, t.local_rates, t.socket_rates, t.local_latencies),
            *(t.link_rates, t.link_latencies, self._loads),
            *(np.zeros(len(self._loads), kind) for kind in (np.float64, np.int64, np.int64)),
            0,
        )

    def loads(self, placement: Placement) -> Loads:
        _library().evaluate(self._problem, *map(_pointer, _arrays(np.int64, placement, np.empty(self.ranks))))
        return Loads(float(self._loads[: self._first_link].max()), float(self._loads[self._first_link :].max()))

    def annealed(self, start: Placement, sockets: Indices, schedule: Schedule, work: int) -> Placement:
        """Returns a placement on the slots whose sockets are given. `work` is the number of edges to visit."""
        sockets, places, best = np.sort(sockets), np.array(start, np.int64), np.empty(self.ranks, np.int64)
        firsts = np.searchsorted(sockets, np.arange(len(self.topology.slots) + 1))
        ranks, slot_of_rank = np.full(len(sockets), -1), firsts[places] + occurrences(places)
        ranks[slot_of_rank] = np.arange(self.ranks)
        slots = _Struct(len(sockets), *_arrays(np.int64, sockets, firsts, ranks, slot_of_rank))
        norm = _Struct(schedule.squarings, self.loads(start).seconds or 1.0, float(schedule.link_weight), 0.0, 0.0)
        limits = ctypes.c_int64(work), ctypes.c_double(schedule.heat)
        _library().anneal(self._problem, slots, norm, _pointer(places), _pointer(best), *limits)
        return best


class _Struct:
    """This is a C struct of 64-bit integers, doubles and pointers to arrays, which it keeps alive."""

    def __init__(self, *members: int | float | NDArray[Any]) -> None:
        self._members = members
        kinds = {int: ctypes.c_int64, float: ctypes.c_double}
        fields = [(f"member_{at}", kinds.get(type(one), ctypes.c_void_p)) for at, one in enumerate(members)]
        values = (one.ctypes.data if isinstance(one, np.ndarray) else one for one in members)
        self._as_parameter_ = ctypes.pointer(type("Struct", (ctypes.Structure,), {"_fields_": fields})(*values))


def _arrays(kind: type, *arrays: Any) -> Sequence[NDArray[Any]]:
    return [np.ascontiguousarray(array, kind) for array in arrays]


def _pointer(array: NDArray[Any]) -> ctypes.c_void_p:
    return array.ctypes.data_as(ctypes.c_void_p)


@cache
def _library() -> ctypes.CDLL:
    command = [*find_native(os.environ), *LIBRARY_FLAGS, "-ffp-contract=off"]
    try:
        return ctypes.CDLL(built("anneal.so", command, [Path(__file__).with_name("anneal.c")], ["-lm"]))
    except OSError as error:
        raise UsageError(f"PACE_CC must name a compiler for this machine: {error}") from None
