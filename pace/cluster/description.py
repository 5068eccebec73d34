"""This module reads and writes the cluster file, which docs/clusters.md describes."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from pace.support import codec
from pace.support.records import Frozen, replace

CLUSTER = codec.Format("cluster file", "version", (1,), "pace-characterize --hostfile FILE")
MOST_HOSTS = 16_384
#: Names go into rankfiles, which have no way to quote them.
HOST_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.:@-]*"

_Count = Annotated[int, Meta(ge=1, le=MOST_HOSTS)]
_Rate = Annotated[float, Meta(ge=1, le=1e18)]
_Seconds = Annotated[float, Meta(ge=0, le=1e3)]
_Watts = Annotated[float, Meta(ge=0, le=1e9)]


class _Section(Frozen, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key is an error, since the default would be used in its place without a word."""


class Network(_Section, frozen=True):
    """These figures are those of MPI between two hosts on one switch."""

    bytes_per_second: _Rate
    latency_seconds: _Seconds
    #: This part of the latency is CPU time, at the sender and again at the receiver.
    overhead_seconds: _Seconds = 0
    #: A larger message does not leave before its receive is posted. The default is that of Open MPI over TCP.
    eager_bytes: Annotated[int, Meta(ge=0)] = 65_480


class Host(_Section, frozen=True):
    """A host runs up to `slots` ranks."""

    name: str
    slots: _Count
    #: This stands for so many equal hosts, whose names end in 1, 2 and so on.
    count: _Count | None = None
    speed: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1
    sockets: _Count = 1
    #: There is one for each slot by default.
    cores: _Count | None = None
    #: Hosts with the same machine, such as containers, share its cores.
    machine: str = ""
    #: The host draws the first when it does nothing, and the second when all cores compute.
    idle_watts: _Watts | None = None
    busy_watts: _Watts | None = None
    power_source: Literal["given", "meter"] = "given"
    #: These three describe the host's link. The switch "" is that of all hosts that name none.
    switch: str = ""
    bytes_per_second: _Rate | None = None
    latency_seconds: _Seconds | None = None
    #: These describe messages within a socket. Those between sockets have half that bandwidth by default.
    local_bytes_per_second: _Rate = 1e10
    local_latency_seconds: _Seconds = 3e-7
    socket_bytes_per_second: _Rate | None = None


class Switch(_Section, frozen=True):
    """A switch joins links, and is no bottleneck itself."""

    name: str


class Link(_Section, frozen=True):
    """A link joins two switches or hosts. It has its whole bandwidth in each direction."""

    between: tuple[str, str]
    bytes_per_second: _Rate | None = None
    latency_seconds: _Seconds | None = None


class Cluster(_Section, frozen=True, rename={"hosts": "host", "switches": "switch", "links": "link"}):
    """This is the content of a cluster file."""

    network: Network
    hosts: Annotated[tuple[Host, ...], Meta(min_length=1)]
    switches: tuple[Switch, ...] = ()
    links: tuple[Link, ...] = ()


def read_cluster(path: str) -> Cluster:
    """Returns the cluster, with every `count` spelt out. A failure is a `FormatError`."""
    return codec.read_toml(CLUSTER, path, _cluster)


def _cluster(document: codec.Document) -> Cluster:
    try:
        cluster = msgspec.convert({key: value for key, value in document.items() if key != "version"}, Cluster)
    except msgspec.ValidationError as error:
        raise codec.Invalid(_reworded(str(error))) from None
    if sum(host.count or 1 for host in cluster.hosts) > MOST_HOSTS:
        raise codec.Invalid(f"it has more than {MOST_HOSTS:,} hosts")
    hosts = (
        replace(host, name=f"{host.name}{number + 1}", count=None) if host.count else host
        for host in cluster.hosts
        for number in range(host.count or 1)
    )
    cluster = replace(cluster, hosts=tuple(hosts))
    if fault := next(_faults(cluster), None):
        raise codec.Invalid(fault)
    return cluster


def _reworded(message: str) -> str:
    """Puts msgspec's message into the terms of the file, which counts its sections from 1."""
    problem, _, path = message.partition(" - at `$.")
    place = re.sub(r"^(\w+)\[(\d+)\]", lambda found: f"[[{found[1]}]] number {int(found[2]) + 1}", path.rstrip("`"))
    problem = problem.replace("Object missing required field", "it lacks").replace(" | null", "")
    problem = problem.replace("Object contains unknown field", "there is no key").replace("Expected", "expected")
    return f"{place.replace('.', ', ')}: {problem}" if place else problem


def _faults(cluster: Cluster) -> Iterator[str]:
    switches = {switch.name for switch in cluster.switches}
    names = Counter([*(host.name for host in cluster.hosts), *(switch.name for switch in cluster.switches)])
    yield from (f"the name {name!a} is used twice" for name, count in names.items() if count > 1)
    if "" in switches:
        yield "a switch has an empty name"
    for host in cluster.hosts:
        if not re.fullmatch(HOST_NAME, host.name):
            yield f"{host.name!a} is not a host name"
        if host.switch and host.switch not in switches:
            yield f"host {host.name} names the switch {host.switch!a}, which has no [[switch]]"
        if host.sockets > min(host.slots, host.cores or host.slots):
            yield f"host {host.name} has more sockets than slots or cores"
        if None not in (host.idle_watts, host.busy_watts) and (host.idle_watts or 0) > (host.busy_watts or 0):
            yield f"host {host.name} has more idle_watts than busy_watts"
    for link in cluster.links:
        yield from (f"a link names {end!a}, which is no host or switch" for end in link.between if end not in names)
        if link.between[0] == link.between[1]:
            yield f"a link joins {link.between[0]!a} to itself"
    pairs = Counter(tuple(sorted(link.between)) for link in cluster.links)
    yield from (f"two links join {a!a} and {b!a}" for (a, b), count in pairs.items() if count > 1)


def as_toml(cluster: Cluster) -> str:
    lines = [f"{CLUSTER.version_key} = {CLUSTER.version}"]
    for name, sections in msgspec.to_builtins(cluster).items():
        for section in [sections] if isinstance(sections, dict) else sections:
            lines += ["", f"[{name}]" if section is sections else f"[[{name}]]"]
            for key, value in section.items():
                lines.append(f"{key} = {f'{value:.4g}' if isinstance(value, float) else json.dumps(value)}")
    return "\n".join([*lines, ""])
