"""This module infers a cluster's links and switches from the measurements between all pairs of its hosts."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from pace.cluster.description import Cluster, Host, Link, Network, Switch
from pace.cluster.trace import Floats
from pace.support.records import replace

#: The key has a figure's name and two hosts. Those are the same for a figure of one host.
Readings = Mapping[tuple[str, int, int], float]

#: Figures that differ by less than this factor are taken to be equal.
_NOISE = 1.15
#: A pair is behind a further link if its bandwidth or its latency is worse by these factors than its hosts' best.
_NARROWER, _LATER = 1.4, 3


def cluster_of(slots: Mapping[str, int | None], readings: Readings, own: Readings) -> Cluster:
    """`own` has the readings of this machine, whose speed is 1."""
    names, count = list(slots), len(slots)

    def each(figure: str) -> Floats:
        return np.array([readings.get((figure, host, host), 0) for host in range(count)])

    def between(figure: str) -> Floats:
        return np.array([[readings[figure, min(a, b), max(a, b)] for b in range(count)] for a in range(count)])

    machines, cores, idle, busy = each("machine"), each("cores").astype(int), each("idle_watts"), each("busy_watts")
    times = _evened(
        np.append(np.where(machines == own["machine", 0, 0], own["work", 0, 0], each("work")), own["work", 0, 0])
    )
    hosts = []
    for at, (name, given) in enumerate(slots.items()):
        sharers, room = np.flatnonzero(machines == machines[at]), given or int(cores[at])
        host = Host(
            name,
            room,
            speed=float(times[-1] / times[at]),
            sockets=min(int(each("sockets")[at]), room),
            cores=None if cores[at] == room else int(cores[at]),
            machine=names[sharers[0]] if len(sharers) > 1 else "",
            local_bytes_per_second=float(_evened(each("rate"), _NARROWER)[at]),
            local_latency_seconds=float(_evened(each("latency"), _LATER)[at]),
        )
        # A meter covers a whole machine, so it says nothing about one of several hosts on that.
        if 0 < idle[at] <= busy[at] and len(sharers) == 1:
            host = replace(host, idle_watts=float(idle[at]), busy_watts=float(busy[at]), power_source="meter")
        hosts.append(host)
    if count == 1:
        return Cluster(Network(hosts[0].local_bytes_per_second, hosts[0].local_latency_seconds), tuple(hosts))
    overhead = float(np.median(between("overhead")[np.triu_indices(count, 1)]))
    network = Network(1, 0, overhead, int(readings["eager", 0, 1]))
    return _wired(Cluster(network, tuple(hosts)), between("rate"), between("latency"))


def _wired(cluster: Cluster, rates: Floats, latencies: Floats) -> Cluster:
    """A host's link is as fast as its best pair. Hosts that reach each other at that speed share a switch."""
    is_other = ~np.eye(len(rates), dtype=bool)
    own_rates = _evened(np.where(is_other, rates, 0).max(axis=1))
    own_latencies = _evened(np.where(is_other, latencies, np.inf).min(axis=1), _LATER)
    is_near = rates * _NARROWER > np.minimum.outer(own_rates, own_rates)
    is_near &= latencies < _LATER * np.maximum.outer(own_latencies, own_latencies)
    groups: list[list[int]] = []
    for host in np.argsort(-own_rates, kind="stable").tolist():
        if not (group := next((group for group in groups if is_near[host, group].all()), [])):
            groups.append(group)
        group.append(host)
    # A host that is far from all others has that distance in its own link.
    is_close = own_latencies == own_latencies.min()
    latency = float(
        np.median(latencies[is_other & np.outer(is_close, is_close) & (latencies < _LATER * own_latencies.min())])
    )
    halves = np.where(is_close, latency / 2, np.maximum(own_latencies - latency / 2, 0))
    network = replace(
        cluster.network, bytes_per_second=float(np.sort(own_rates)[len(rates) // 2]), latency_seconds=latency
    )
    names, hosts = [f"switch {at + 1}" for at in range(len(groups))] if len(groups) > 1 else [""], list(cluster.hosts)
    for name, group in zip(names, groups, strict=True):
        for at in group:
            rate = None if own_rates[at] == network.bytes_per_second else float(own_rates[at])
            delay = None if is_close[at] else float(halves[at])
            hosts[at] = replace(hosts[at], switch=name, bytes_per_second=rate, latency_seconds=delay)
    links = []
    for (first, a), (second, b) in combinations(zip(names, groups, strict=True), 2):
        across, beyond = _evened(rates[np.ix_(a, b)].ravel()), (latencies - np.add.outer(halves, halves))[np.ix_(a, b)]
        links.append(Link((first, second), float(across.max()), max(float(np.median(beyond)), 0.0)))
    return Cluster(network, tuple(hosts), tuple(Switch(name) for name in names if name), tuple(links))


def _evened(values: Floats, factor: float = _NOISE) -> Floats:
    """Replaces each run of values that lie within a factor of its least by their median."""
    evened, least = values.copy(), -np.inf
    for value in np.sort(values):
        if value > least * factor:
            least = value
            run = (least <= values) & (values <= least * factor)
            evened[run] = np.median(values[run])
    return evened
