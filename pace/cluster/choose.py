"""This module searches the hosts to use and a program's variants for the best trades of time against energy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from math import inf, prod
from typing import NamedTuple

import numpy as np

from pace.cluster.place import Placer, all_placements, near_first
from pace.cluster.simulate import Outcome, Simulator, watts_of
from pace.cluster.topology import Topology
from pace.cluster.trace import Floats, Indices

#: Every placement is tried if there are at most so many, and their replays are affordable so many times over.
_MOST_PLACEMENTS, _PATIENCE = 2000, 8
#: Otherwise a number of sets of hosts between these two is tried, each with this effort.
_LEAST_SETS, _MOST_SETS, _EFFORT = 12, 64, 0.02


class Choice(NamedTuple):
    """A choice is one variant of the program, with its settings, on one placement."""

    settings: Mapping[str, str]
    outcome: Outcome


class Search(NamedTuple):
    """These are all choices that were simulated."""

    choices: list[Choice]
    #: No other choice exists, but for those that swap equal hosts.
    is_exhaustive: bool


def search(variants: Sequence[tuple[Mapping[str, str], Simulator]]) -> Search:
    """Each variant has its settings and its simulator. The more there are, the less effort goes into each."""
    choices, is_exhaustive, effort = list[Choice](), True, len(variants) ** -0.5
    for settings, simulator in variants:
        placer = Placer(simulator)
        most = min(_MOST_PLACEMENTS, _PATIENCE * placer.affordable_replays)
        if every := all_placements(simulator.topology, placer.hosts, placer.ranks, most):
            outcomes = simulator.outcomes(every)
        else:
            sets = _host_sets(simulator, max(min(most // 2, _MOST_SETS), _LEAST_SETS))
            placers = (Placer(simulator, hosts) for hosts in sets)
            placements = [found for one in placers for found in (one.candidates(_EFFORT)[0], one.usual["by node"])]
            outcomes, is_exhaustive = [placer.best(effort), *simulator.outcomes(placements)], False
        choices += [Choice(settings, outcome) for outcome in outcomes]
    return Search(choices, is_exhaustive)


def pareto_set(choices: Sequence[Choice]) -> list[Choice]:
    """Returns the choices that no other beats in both time and energy, the fastest first. Six digits are compared."""

    def figures(choice: Choice) -> tuple[float, float]:
        return float(f"{choice.outcome.seconds:.6g}"), float(f"{choice.outcome.joules:.6g}")

    best: list[Choice] = []
    for choice in sorted(choices, key=figures):
        if not best or figures(choice)[1] < figures(best[-1])[1]:
            best.append(choice)
    return best


def _host_sets(simulator: Simulator, most: int) -> list[Indices]:
    """Returns every set of hosts that has room, if there are few, or else promising ones."""
    topology, ranks = simulator.topology, simulator.program.ranks
    slots = np.bincount(topology.host_of_socket, topology.slots).astype(np.int64)
    kinds = [np.flatnonzero(topology.kinds == kind)[:ranks] for kind in np.unique(topology.kinds[slots > 0])]
    if prod(len(hosts) + 1 for hosts in kinds) <= _PATIENCE * most:
        firsts = ([hosts[:count] for count in range(len(hosts) + 1)] for hosts in kinds)
        every = [hosts for hosts in map(np.concatenate, product(*firsts)) if len(hosts) <= ranks <= slots[hosts].sum()]
        if len(every) <= most:
            return [np.sort(hosts) for hosts in every]
    found = dict.fromkeys(tuple(np.sort(hosts)) for hosts in _promising(topology, np.concatenate(kinds), slots, ranks))
    return [np.array(hosts) for hosts in islice(found, most)]


def _promising(topology: Topology, hosts: Indices, slots: Indices, ranks: int) -> Iterator[Indices]:
    """Yields the sets of least power among hosts of some speed, and then those that trade power for speed or room."""
    watts, speeds = np.array([watts_of(host)[1] for host in topology.hosts]), topology.speeds
    for least in np.unique(np.quantile(np.unique(speeds[hosts]), np.linspace(0, 1, 8), method="nearest")):
        if slots[fast := hosts[speeds[hosts] >= least]].sum() >= ranks:
            yield fast[_cheapest_cover(slots[fast], watts[fast], ranks)]
    # A price turns speed into watts. The least and the greatest order by one of the two alone.
    prices = watts[hosts].sum() / (speeds * slots)[hosts].sum() * np.array([0, 0.5, 1, 2, 4, 1e6])
    orders = [hosts[np.argsort(watts[hosts] / slots[hosts] - price * speeds[hosts], kind="stable")] for price in prices]
    orders += [near_first(topology, order[0], order) for order in (orders[0], orders[-1])]
    for room in (1, 1.5, 2, 4):
        yield from (order[: np.searchsorted(np.cumsum(slots[order]), room * ranks) + 1] for order in orders)


def _cheapest_cover(slots: Indices, watts: Floats, ranks: int) -> list[int]:
    """Solves the knapsack problem of finding at least `ranks` slots for the least power."""
    least, is_taken = np.append(0, np.full(ranks, inf)), np.zeros((len(slots), ranks + 1), bool)
    for host in range(len(slots)):
        with_it = least[np.maximum(np.arange(ranks + 1) - slots[host], 0)] + watts[host]
        is_taken[host], least = with_it < least, np.minimum(with_it, least)
    chosen = []
    for host in reversed(range(len(slots))):
        if is_taken[host, ranks]:
            chosen.append(host)
            ranks = max(ranks - slots[host], 0)
    return chosen
