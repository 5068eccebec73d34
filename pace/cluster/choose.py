"""This module searches the hosts to use and a program's variants for the best trades of time against energy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from math import inf, prod
from typing import NamedTuple

import numpy as np

from pace.cluster.place import Placer, all_placements, near_first
from pace.cluster.simulate import Outcome, Simulator
from pace.cluster.trace import Indices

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
            frugal = _least_power(simulator, simulator.topology.useful_hosts(placer.hosts, placer.ranks))
            placements.append(Placer(simulator, frugal).by_slot)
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
    slots, useful = topology.host_slots, topology.useful_hosts(np.arange(len(topology.hosts)), ranks)
    kinds = [useful[topology.kinds[useful] == kind] for kind in np.unique(topology.kinds[useful])]
    if prod(len(hosts) + 1 for hosts in kinds) <= _PATIENCE * most:
        firsts = ([hosts[:count] for count in range(len(hosts) + 1)] for hosts in kinds)
        every = [hosts for hosts in map(np.concatenate, product(*firsts)) if len(hosts) <= ranks <= slots[hosts].sum()]
        if len(every) <= most:
            return [np.sort(hosts) for hosts in every]
    found = dict.fromkeys(tuple(np.sort(hosts)) for hosts in _promising(simulator, np.concatenate(kinds)))
    return [np.array(hosts) for hosts in islice(found, most)]


def _promising(simulator: Simulator, hosts: Indices) -> Iterator[Indices]:
    """Yields the sets of least power among hosts of some speed, and then those that trade power for speed or room."""
    topology, slots, ranks = simulator.topology, simulator.topology.host_slots, simulator.program.ranks
    watts, speeds = simulator.host_watts(np.arange(len(slots)), slots), topology.speeds
    for least in np.unique(np.quantile(np.unique(speeds[hosts]), np.linspace(0, 1, 8), method="nearest")):
        if slots[fast := hosts[speeds[hosts] >= least]].sum() >= ranks:
            yield _least_power(simulator, fast)
    # A price turns speed into watts. The least and the greatest order by one of the two alone.
    prices = watts[hosts].sum() / (speeds * slots)[hosts].sum() * np.array([0, 0.5, 1, 2, 4, 1e6])
    orders = [hosts[np.argsort(watts[hosts] / slots[hosts] - price * speeds[hosts], kind="stable")] for price in prices]
    orders += [near_first(topology, order[0], order) for order in (orders[0], orders[-1])]
    for room in (1, 1.5, 2, 4):
        yield from (order[: np.searchsorted(np.cumsum(slots[order]), room * ranks) + 1] for order in orders)


def _least_power(simulator: Simulator, hosts: Indices) -> Indices:
    """Solves the knapsack problem of finding room for the ranks at the least power. The hosts fill up in their order.

    Only the last may have free slots. It is the one on which a rank adds the most power, so those are tried first.
    """
    slots, ranks = simulator.topology.host_slots, simulator.program.ranks
    added = (simulator.host_watts(hosts, slots[hosts]) - simulator.host_watts(hosts, 0 * hosts)) / slots[hosts]
    hosts, counts = hosts[np.argsort(-added, kind="stable")], np.arange(ranks + 1)
    least, is_taken = np.append(0, np.full(ranks, inf)), np.zeros((len(hosts), ranks + 1), bool)
    for at, host in enumerate(hosts):
        own = np.minimum(counts, slots[host])
        with_it = least[counts - own] + simulator.host_watts(host, own)
        is_taken[at], least = with_it < least, np.minimum(with_it, least)
    chosen = []
    for at in reversed(range(len(hosts))):
        if is_taken[at, ranks]:
            chosen.append(hosts[at])
            ranks = max(ranks - slots[hosts[at]], 0)
    return np.array(chosen)
