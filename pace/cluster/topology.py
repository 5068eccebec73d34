"""This module turns a cluster into arrays: its sockets, the cores that they share, and the routes between hosts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from pace.cluster.description import Cluster, Host
from pace.cluster.trace import Floats, Indices, numbered, occurrences
from pace.support.english import counted
from pace.support.errors import UsageError
from pace.support.records import replace

#: This limits the switches and the hosts that a [[link]] names, since there is a route for each pair of those.
MOST_NODES = 2048
#: A route has the fewest links. These lengths make a link between two hosts better than any switch, and keep routes
#: from passing through a third host if there is another way.
_LENGTHS = (1, 10_000, 15_000)

#: A placement gives each rank's socket, by its number among the sockets of all hosts.
Placement = Indices


class Topology:
    """Links are numbered in pairs, with one number for each direction. The last bit tells them apart.

    The *nodes* are the switches, and the hosts that a [[link]] names. Any other host belongs to the node of its switch.
    """

    def __init__(self, cluster: Cluster, threads: int = 1) -> None:
        """Each rank takes `threads` slots."""
        self.cluster, self.hosts, self.threads = cluster, cluster.hosts, threads
        self.speeds: Floats = np.array([host.speed for host in self.hosts], float)
        sockets = [host.sockets if host.slots // host.sockets >= threads else 1 for host in self.hosts]
        self.host_of_socket: Indices = np.repeat(np.arange(len(self.hosts)), sockets)
        self.first_sockets: Indices = np.cumsum([0, *sockets])
        shares = (
            (host.slots + count - 1 - socket) // count // threads
            for host, count in zip(self.hosts, sockets, strict=True)
            for socket in range(count)
        )
        self.slots: Indices = np.fromiter(shares, np.int64)
        self.host_slots: Indices = np.add.reduceat(self.slots, self.first_sockets[:-1])
        names = [f"machine {host.machine}" if host.machine else host.name for host in self.hosts]
        self.machine_of_host: Indices = np.unique(names, return_inverse=True)[1]
        #: Each machine can run so many ranks at full speed.
        self.cores: Indices = np.ones(self.machine_of_host.max() + 1, np.int64)
        np.maximum.at(self.cores, self.machine_of_host, [(host.cores or host.slots) // threads for host in self.hosts])
        self.local_rates = np.array([host.local_bytes_per_second for host in self.hosts], float)
        self.socket_rates = np.array([h.socket_bytes_per_second or h.local_bytes_per_second / 2 for h in self.hosts])
        self.local_latencies = np.array([host.local_latency_seconds for host in self.hosts], float)
        self._connect()

    def _connect(self) -> None:
        network, links = self.cluster.network, self.cluster.links
        switches = {"", *(switch.name for switch in self.cluster.switches)}
        nodes = {name: at for at, name in enumerate(sorted(switches.union(*(link.between for link in links))))}
        if len(nodes) > MOST_NODES:
            raise UsageError(f"the cluster has more than {MOST_NODES:,} switches and hosts that a [[link]] names")
        attached = {end for link in links if switches.intersection(link.between) for end in link.between}
        wires = [((h.name, h.switch), h.bytes_per_second, h.latency_seconds, 0.5) for h in self.hosts]
        wires += [(link.between, link.bytes_per_second, link.latency_seconds, 1) for link in links]
        self.link_rates: Floats = np.repeat([rate or network.bytes_per_second for _, rate, _, _ in wires], 2) * 1.0
        latencies = [share * network.latency_seconds if own is None else own for _, _, own, share in wires]
        self.link_latencies: Floats = np.repeat(latencies, 2) * 1.0
        self.node_of_host: Indices = np.array([nodes.get(host.name, nodes[host.switch]) for host in self.hosts])
        #: This leads from each host to its node, or is -1 if the host is a node.
        self.uplinks: Indices = np.array([-1 if h.name in nodes else 2 * at for at, h in enumerate(self.hosts)])
        self.links_between, lengths = np.full((len(nodes),) * 2, -1), np.zeros((len(nodes),) * 2)
        for number, ((first, second), *_) in enumerate(wires):
            # A host that a link joins to a switch is not on the default switch as well.
            if first in nodes and (second or first not in attached):
                a, b = nodes[first], nodes[second]
                self.links_between[a, b], self.links_between[b, a] = 2 * number, 2 * number + 1
                lengths[a, b] = _LENGTHS[(first not in switches) + (second not in switches)]
        distances, before = shortest_path(csr_array(lengths), directed=False, return_predecessors=True)
        #: The route from node a reaches node b from `predecessors[a, b]`.
        self.predecessors: Indices = before.astype(np.int64)
        if len(apart := np.flatnonzero(np.isinf(distances[self.node_of_host[0], self.node_of_host]))):
            raise UsageError(f"no links lead from host {self.hosts[0].name} to host {self.hosts[apart[0]].name}")

    def routes(self, senders: ArrayLike, receivers: ArrayLike) -> csr_array:
        """Returns a row for each pair of hosts, with a 1 for each link from the first to the second."""
        sources, targets = np.broadcast_arrays(senders, receivers)
        pairs = np.flatnonzero(sources != targets)
        rows, columns = [pairs, pairs], [self.uplinks[sources[pairs]], self.uplinks[targets[pairs]] | 1]
        starts, nodes = self.node_of_host[sources[pairs]], self.node_of_host[targets[pairs]]
        while (is_away := starts != nodes).any():
            pairs, starts, nodes = pairs[is_away], starts[is_away], nodes[is_away]
            before = self.predecessors[starts, nodes]
            rows.append(pairs)
            columns.append(self.links_between[before, nodes])
            nodes = before
        row, column = np.concatenate(rows), np.concatenate(columns)
        entries = np.ones((column >= 0).sum()), (row[column >= 0], column[column >= 0])
        return csr_array(entries, shape=(len(sources), len(self.link_rates)))

    @cached_property
    def kinds(self) -> Indices:
        """Numbers the hosts so that those with the same number can stand in for each other."""
        seen: dict[Host, int] = {}
        looks = [seen.setdefault(replace(host, name=""), len(seen)) for host in self.hosts]
        return numbered(np.array(looks), self.node_of_host)

    def useful_hosts(self, hosts: Indices, ranks: int) -> Indices:
        """Returns those of these hosts that have room for a rank, but no more of a kind than there are ranks."""
        return np.asarray(hosts[(self.host_slots[hosts] > 0) & (occurrences(self.kinds[hosts]) < ranks)])

    def check_room(self, ranks: int) -> None:
        if ranks > self.slots.sum():
            each = f" of {self.threads} threads" * (self.threads > 1)
            slots = counted(sum(host.slots for host in self.hosts), "slot")
            raise UsageError(
                f"the cluster has too few slots: {counted(ranks, 'rank')}{each} do not fit into its {slots}"
            )

    def slots_of(self, hosts: Sequence[int] | Indices) -> Indices:
        """Returns the socket of each slot of these hosts, in their order."""
        sockets = np.concatenate([np.arange(self.first_sockets[h], self.first_sockets[h + 1]) for h in hosts])
        return np.repeat(sockets, self.slots[sockets])
