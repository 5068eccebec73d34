"""This module writes a placement as an Open MPI rankfile or a Slurm host list, and reads both."""

from __future__ import annotations

import os
import re
from collections import Counter

import numpy as np

from pace.cluster.description import HOST_NAME
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import occurrences
from pace.support.codec import decode_text
from pace.support.english import counted
from pace.support.errors import UsageError
from pace.support.files import read_at_most

_RANK = re.compile(
    rf"rank\s+(\d{{1,9}})\s*=\s*(\+n\d{{1,9}}|{HOST_NAME})(?:\s+slots?\s*=\s*(?:(\d{{1,9}})(:?))?\S*)?", re.I
)


def as_rankfile(topology: Topology, placement: Placement) -> str:
    """Binds each rank to cores of its own or, if there are too few, leaves it all cores of its host."""
    hosts, threads = topology.host_of_socket[placement], topology.threads
    machines, sockets = topology.machine_of_host[hosts], placement - topology.first_sockets[hosts]
    groups = machines * len(topology.slots) + sockets
    sharers, lines = Counter(groups.tolist()), []
    for rank, (number, socket, group, turn) in enumerate(zip(hosts, sockets, groups, occurrences(groups), strict=True)):
        host, count = topology.hosts[number], topology.first_sockets[number + 1] - topology.first_sockets[number]
        cores = ((host.cores or host.slots) + count - 1 - socket) // count
        first, last = (
            (turn * threads, (turn + 1) * threads - 1) if sharers[group] * threads <= cores else (0, cores - 1)
        )
        lines.append(
            f"rank {rank}={host.name} slot={f'{socket}:' * int(count > 1)}{first}{f'-{last}' * int(last > first)}\n"
        )
    return "".join(lines)


def as_host_list(topology: Topology, placement: Placement) -> str:
    """Returns the file that SLURM_HOSTFILE names for `srun --distribution=arbitrary`."""
    return "".join(f"{topology.hosts[host].name}\n" for host in topology.host_of_socket[placement])


WRITERS = {"rankfile": as_rankfile, "slurm": as_host_list}


def holds_placement(path: str, topology: Topology, form: str) -> bool:
    """Tells whether a file is empty, a rankfile or, if one is to be written, a list of this cluster's hosts.

    Otherwise such a list is more likely the user's hostfile.
    """
    names, lines = (
        {host.name for host in topology.hosts if form == "slurm"},
        list(filter(None, uncommented_lines(path))),
    )
    return all(text in names or _RANK.fullmatch(text) for text in lines) if lines else not os.path.getsize(path)


def read_placement(path: str, topology: Topology, ranks: int) -> Placement:
    entries, numbers = _entries(path), {host.name: number for number, host in enumerate(topology.hosts)}
    numbers |= {f"+n{number}": number for number in range(len(topology.hosts))}
    if len(entries) != ranks:
        raise UsageError(f"{path} places {counted(len(entries), 'rank')}, but the job has {ranks}")
    if missing := set(range(ranks)) - entries.keys():
        raise UsageError(f"{path} does not place rank {min(missing)}")
    free, placement = topology.slots.copy(), np.zeros(ranks, np.int64)
    for rank, (name, index, is_socket) in sorted(entries.items()):
        if name not in numbers:
            raise UsageError(f"{path} puts rank {rank} on the host {name}, which the cluster file lacks")
        host, (first, end) = topology.hosts[numbers[name]], topology.first_sockets[numbers[name] :][:2]
        if not free[first:end].any():
            raise UsageError(f"{path} puts more ranks on {host.name} than fit into its {counted(host.slots, 'slot')}")
        wanted = first + (index if is_socket else index * (end - first) // (host.cores or host.slots))
        placement[rank] = wanted if wanted < end and free[wanted] else first + np.flatnonzero(free[first:end])[0]
        free[placement[rank]] -= 1
    return placement


def _entries(path: str) -> dict[int, tuple[str, int, bool]]:
    """Returns each rank's host, the number of its first core or its socket, and whether that is a socket."""
    entries: dict[int, tuple[str, int, bool]] = {}
    for number, text in enumerate(uncommented_lines(path), 1):
        if found := _RANK.fullmatch(text):
            if int(found[1]) in entries:
                raise UsageError(f"{path}:{number}: rank {found[1]} is placed twice")
            entries[int(found[1])] = found[2], int(found[3] or 0), bool(found[4])
        elif re.fullmatch(HOST_NAME, text):
            entries[len(entries)] = text, 0, False
        elif text:
            raise UsageError(f"{path}:{number}: this is neither a host name nor a line like `rank 0=name slot=0`")
    return entries


def uncommented_lines(path: str) -> list[str]:
    try:
        return [line.partition("#")[0].strip() for line in decode_text(read_at_most(path))[0].split("\n")]
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
