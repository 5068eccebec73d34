"""This module replays an excerpt on a placement in SimGrid, through the program in `replay.cpp`."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from pace.cluster.estimate import HEADER_BYTES
from pace.cluster.program import Excerpt
from pace.cluster.tools import Missing, simgrid_flags
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import Floats, Indices, Kind, Table, table
from pace.support.errors import UsageError
from pace.toolchain.own_code import built

_PLACE = np.dtype([(name, "i8") for name in ("host", "machine", "shares_cores")])
_MESSAGE = np.dtype(
    [(name, "i8") for name in ("sender", "receiver", "unready")] + [(name, "f8") for name in ("bytes", "delay", "hold")]
)
_STEP = np.dtype([("rank", "i8"), ("action", "i8"), ("message", "i8"), ("seconds", "f8")])
#: Within a step of a call, a rank acts in this order.
_COMPUTE, _SLEEP, _SEND, _RECEIVE, _AWAIT_RECEIVE, _AWAIT_SEND = range(6)

#: SimGrid's default model multiplies latencies by 13 and takes a share off the bandwidth, to stand for TCP on wide-area
#: links. A cluster file has the figures that MPI reaches, so those corrections are switched off.
_SETTINGS = (
    *("network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"),
    *("contexts/stack-size:64", "contexts/guard-size:0"),
)
#: Open MPI's shared memory has a handshake above this size.
_LOCAL_EAGER_BYTES = 4040
#: The kernel takes a message of up to this size from its sender at once.
_SOCKET_BYTES = 1 << 20


def replayed_seconds(program: str, excerpt: Excerpt, topology: Topology, placement: Placement) -> float:
    hosts = topology.host_of_socket[placement]
    machines = topology.machine_of_host[hosts]
    shares = (np.bincount(machines, minlength=len(topology.cores)) > topology.cores)[machines]
    places = table(_PLACE, len(hosts), host=hosts, machine=machines, shares_cores=shares)
    count = len(topology.hosts)
    pairs, pair_of_message = np.unique(hosts[excerpt.senders] * count + hosts[excerpt.receivers], return_inverse=True)
    routes = topology.routes(*np.divmod(pairs, count))
    latencies = (routes @ topology.link_latencies)[pair_of_message]
    messages, sending, receiving = _messages(excerpt, topology, placement, latencies)
    steps = _steps(excerpt, topology.speeds[hosts], sending, receiving)
    with tempfile.NamedTemporaryFile("w", prefix="pace-platform-", suffix=".xml") as platform:
        platform.writelines(_platform(topology, np.unique(hosts), pairs, routes))
        platform.flush()
        # A program that relies on MPI to buffer its sends can hang on the handshakes of another cluster.
        for unready in (messages["unready"].copy(), 1):
            messages["unready"] = unready
            if (output := _run(program, platform.name, places, messages, steps)) != b"deadlock":
                return float(output)
    raise UsageError("the trace cannot be replayed, because its ranks wait for each other")


def _messages(
    excerpt: Excerpt, topology: Topology, places: Placement, latencies: Floats
) -> tuple[Table, Floats, Floats]:
    """Returns the messages, and the CPU time that each takes at its sender and at its receiver."""
    network, kinds, sent = topology.cluster.network, excerpt.messages["kind"], excerpt.messages["bytes"]
    sources, targets = places[excerpt.senders], places[excerpt.receivers]
    host = topology.host_of_socket[sources]
    is_local = host == topology.host_of_socket[targets]
    is_large = (sent > np.where(is_local, _LOCAL_EAGER_BYTES, network.eager_bytes)) & (kinds != Kind.BUFFERED_SEND)
    handshakes = (is_large & (excerpt.senders != excerpt.receivers)) | (kinds == Kind.SYNCHRONOUS_SEND)
    latencies = np.where(is_local, topology.local_latencies[host], latencies)
    overheads = np.where(is_local, 0, np.minimum(network.overhead_seconds, latencies / 2))
    copying = is_local * sent / np.where(sources == targets, topology.local_rates[host], topology.socket_rates[host])
    messages = table(
        _MESSAGE,
        len(sent),
        sender=excerpt.senders,
        receiver=excerpt.receivers,
        unready=1 + handshakes,
        bytes=np.where(is_local, 0, sent + HEADER_BYTES),
        delay=latencies * (1 + 2 * handshakes) - 2 * overheads,
        hold=np.where(handshakes & ~is_local & (sent > _SOCKET_BYTES), -1, handshakes * (2 * latencies + copying)),
    )
    return messages, overheads, overheads + copying


def _steps(excerpt: Excerpt, speeds: Floats, sending: Floats, receiving: Floats) -> Table:
    calls, messages = excerpt.trace.calls, excerpt.messages
    rows, numbers = np.arange(len(calls)), np.arange(len(messages))
    # A collective that a later call completes posts all its messages at once, and awaits them at once.
    send_turns, receive_turns = (
        messages["step"] * (messages[f"{side}_posted"] == messages[f"{side}_completed"]) for side in ("send", "receive")
    )
    parts = (
        (_COMPUTE, rows, -1, 0, calls["compute"] / speeds[calls["rank"]]),
        (_SLEEP, np.where(calls["asleep"] > 0, rows, -1), -1, 0, calls["asleep"]),
        (_SEND, messages["send_posted"], send_turns, numbers, sending),
        (_RECEIVE, messages["receive_posted"], receive_turns, numbers, 0),
        (_AWAIT_SEND, messages["send_completed"], send_turns, numbers, 0),
        (_AWAIT_RECEIVE, messages["receive_completed"], receive_turns, numbers, receiving),
    )
    actions, call, turn, message, seconds = map(
        np.concatenate, zip(*(np.broadcast_arrays(*p) for p in parts), strict=True)
    )
    order = np.lexsort((actions, turn, call))[(call < 0).sum() :]
    columns = {"rank": calls["rank"][call], "action": actions, "message": message, "seconds": seconds}
    return table(_STEP, len(order), **{name: column[order] for name, column in columns.items()})


def _platform(topology: Topology, hosts: Indices, pairs: Indices, routes: csr_array) -> Iterator[str]:
    """Yields SimGrid's description of what is in use. It has only numbers, and none of the user's names.

    A host is the end of routes, and its machine does its computing.
    """
    yield '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n'
    yield '<platform version="4.1"><zone id="cluster" routing="Full">\n'
    yield from (f'<host id="h{host}" speed="1Gf"/>\n' for host in hosts)
    for machine in np.unique(topology.machine_of_host[hosts]):
        yield f'<host id="m{machine}" speed="1Gf" core="{topology.cores[machine]}"/>\n'
    for link in np.unique(routes.indices):
        yield f'<link id="l{link}" bandwidth="{topology.link_rates[link]:f}Bps" latency="0s"/>\n'
    starts, links = routes.indptr.tolist(), [f'<link_ctn id="l{link}"/>' for link in routes.indices.tolist()]
    for row, pair in enumerate(pairs.tolist()):
        source, target = divmod(pair, len(topology.hosts))
        if source != target:
            crossed = "".join(links[starts[row] : starts[row + 1]])
            yield f'<route src="h{source}" dst="h{target}" symmetrical="NO">{crossed}</route>\n'
    yield "</zone></platform>\n"


def _run(program: str, platform: str, *tables: Table) -> bytes:
    given = b"".join(np.int64(len(rows)).tobytes() + rows.tobytes() for rows in tables)
    command = [program, platform, "--log=root.thresh:critical", *(f"--cfg={setting}" for setting in _SETTINGS)]
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"SimGrid ended with status {done.returncode}: {os.fsdecode(done.stderr).strip()[:500]}")
    return done.stdout.strip()


@cache
def replay_program() -> str:
    if (flags := simgrid_flags()) is None:
        raise Missing("SimGrid")
    paths = [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
    command = [shutil.which("c++") or "c++", "-std=c++17", "-O1", "-w"]
    return built("replay", command, [Path(__file__).with_name("replay.cpp")], [*flags, *paths])
