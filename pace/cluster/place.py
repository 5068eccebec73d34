"""This module searches for the placement with the least predicted run time.

It makes starting points in several ways, anneals the best of them on the estimate, and lets the simulator choose among
the results and the usual placements. So the choice is never predicted to be slower than one of those.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, product

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from pace.cluster.estimate import Estimator, Schedule
from pace.cluster.program import REPLAY_COST
from pace.cluster.scotch import scotch_placement
from pace.cluster.simulate import Outcome, Simulator
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import Indices, occurrences

#: The annealing sees so many of the heaviest edges.
_MOST_EDGES = 400_000
#: One run of it visits each edge so often, but makes at most the second number of visits.
_VISITS, _MOST_WORK = 20_000, 40_000_000
#: Programs that work in steps wait for their busiest part, and those that form a chain for the sum of all parts. Those
#: that overlap their messages with work hardly notice links that keep up.
_SCHEDULES = (Schedule(3, 1, 0.3), Schedule(0, 1, 0.3), Schedule(1, 1, 0.1), Schedule(4, 0.2, 0.3))
#: Sets of near hosts are grown from so many kinds of host.
_SEEDS = 16
_FEW_RANKS = 32
#: The replays of one search cost about this much in all, and starting one costs the second amount.
_REPLAYS_COST, _START_COST = 2 * REPLAY_COST, 2000


class Placer:
    """A placer puts one program on some hosts of a cluster."""

    def __init__(self, simulator: Simulator, hosts: Indices | None = None) -> None:
        self.simulator, self.topology, self.ranks = simulator, simulator.topology, simulator.program.ranks
        self.hosts = np.arange(len(self.topology.hosts)) if hosts is None else hosts
        self.slots = self.topology.slots_of(self.hosts)
        self.by_slot = self.slots[: self.ranks]

    @cached_property
    def _estimator(self) -> Estimator:
        whole = self.simulator.estimator
        if whole.graph.nnz <= _MOST_EDGES:
            return whole
        return Estimator(self.simulator.program.totals, self.topology, whole.edges.heaviest(_MOST_EDGES))

    @cached_property
    def usual(self) -> dict[str, Placement]:
        """Returns mpirun's default placement, its round robin over the hosts and, if it is installed, Scotch's."""
        turns = occurrences(self.topology.host_of_socket[self.slots])
        found = {"by slot": self.by_slot, "by node": self.slots[np.argsort(turns, kind="stable")][: self.ranks]}
        mapped = scotch_placement(self._estimator.graph, self.topology, self.by_slot)
        return found if mapped is None else found | {"Scotch": mapped}

    @property
    def affordable_replays(self) -> int:
        return int(_REPLAYS_COST / (self.simulator.program.replay_cost + _START_COST))

    def best(self, effort: float = 1) -> Outcome:
        """`effort` scales the work. Of equal placements the more usual one is taken."""
        replays = max(round(self.affordable_replays * effort), 2)
        every = all_placements(self.topology, self.hosts, self.ranks, replays)
        found = every or self.candidates(effort)[:replays]
        outcomes = self.simulator.outcomes([*self.usual.values(), *found])
        return min(outcomes, key=lambda outcome: float(f"{outcome.seconds:.6g}"))

    def candidates(self, effort: float) -> list[Placement]:
        """Returns good placements, with the best estimate first. None is replayed."""
        starts = self._distinct([*self.usual.values(), *self._starts()])
        wanted = _VISITS * (self._estimator.graph.nnz + self.ranks) * effort
        work, tries = int(min(wanted, _MOST_WORK * effort)), 4 if wanted < _MOST_WORK / 8 else 1
        runs = product(starts[:tries], _SCHEDULES)
        return self._distinct(
            [*starts[:tries], *(self._estimator.annealed(one, self.slots, how, work) for one, how in runs)]
        )

    def _distinct(self, placements: Iterable[Placement]) -> list[Placement]:
        """Orders placements by their estimates, and keeps one of those that have the same."""
        found: dict[tuple[float, ...], Placement] = {}
        for placement in placements:
            loads = self._estimator.loads(placement)
            found.setdefault(tuple(float(f"{one:.9g}") for one in (loads.seconds, *loads)), placement)
        return [found[key] for key in sorted(found)]

    def _starts(self) -> Iterator[Placement]:
        """Yields the fastest hosts for the busiest ranks, and sets of near hosts with the ranks in several orders."""
        topology, graph = self.topology, self._estimator.graph
        fastest = self.hosts[np.argsort(-topology.speeds[self.hosts], kind="stable")]
        busiest = np.argsort(-self.simulator.program.totals.compute, kind="stable")
        yield topology.slots_of(fastest)[np.argsort(busiest)]
        seeds = fastest[np.sort(np.unique(topology.kinds[fastest], return_index=True)[1])][:_SEEDS]
        choices = self._distinct(topology.slots_of(near_first(topology, seed, fastest))[: self.ranks] for seed in seeds)
        banded = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
        for slots in choices:
            yield from (slots, slots[banded])
        if not np.array_equal(choices[0], self.by_slot):
            yield from (one for one in [scotch_placement(graph, topology, choices[0])] if one is not None)


def near_first(topology: Topology, seed: int, hosts: Indices) -> Indices:
    """Orders hosts by the time that a byte takes from the seed to them, and then by their switches."""
    distances = topology.routes(seed, hosts) @ (1 / topology.link_rates)
    return np.asarray(hosts[np.lexsort((topology.node_of_host[hosts], distances))])


def all_placements(topology: Topology, hosts: Indices, ranks: int, most: int) -> list[Placement] | None:
    """Returns every placement on these hosts, or None if there are more than `most` or the ranks are many.

    Of those that only swap hosts of one kind, or a host's sockets, there is one.
    """
    sockets = np.unique(topology.slots_of(topology.useful_hosts(hosts, ranks))).tolist()
    host_of, slots, kinds = topology.host_of_socket.tolist(), topology.slots.tolist(), topology.kinds.tolist()

    def extended(placed: list[int]) -> Iterator[Placement]:
        if len(placed) == ranks:
            yield np.array(placed)
            return
        used, tried = {host_of[socket] for socket in placed}, set()
        for socket in sockets:
            host = host_of[socket]
            look = socket if socket in placed else (slots[socket], host if host in used else -1 - kinds[host])
            if placed.count(socket) < slots[socket] and look not in tried:
                tried.add(look)
                yield from extended([*placed, socket])

    found = list(islice(extended([]), most + 1)) if ranks <= _FEW_RANKS else []
    return found if 0 < len(found) <= most else None
