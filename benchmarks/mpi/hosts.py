"""This module makes test hosts of network namespaces, joined by bridges and shaped links. It needs root."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

#: This range is reserved for benchmarks, and exists only inside the namespaces.
_SUBNET = "198.18.0"


class Hosts(NamedTuple):
    """A command that starts with `prefix` can use the hosts of the `hostfile` with mpirun."""

    prefix: list[str]
    hostfile: Path

    @property
    def mpirun(self) -> list[str]:
        return [*self.prefix, "mpirun", "--hostfile", str(self.hostfile)]


@contextmanager
def namespace_hosts(folder: Path, switches: Sequence[Sequence[float]], slots: int, trunk: float = 0) -> Iterator[Hosts]:
    """Makes the hosts h1, h2 and so on. Each switch lists its hosts' Mbit/s, and `trunk` is that between switches."""
    own, number = f"pace-{os.getpid()}", 0
    with ExitStack() as cleaning:

        def namespace(name: str) -> None:
            _run(f"ip netns add {name}")
            cleaning.callback(_run, f"ip netns delete {name}")
            _run(f"ip -n {name} link set lo up")

        def link(ends: Sequence[tuple[str, str, str]], megabits: float) -> None:
            (space, device, _), (other_space, other_device, _) = ends
            _run(f"ip -n {space} link add {device} type veth peer name {other_device} netns {other_space}")
            for space, device, bridge in ends:
                _run(f"ip -n {space} link set {device} {f'master {bridge}' * bool(bridge)} up")
                # A small bucket makes the link behave like a wire, and a long queue loses no packet.
                _run(f"tc -n {space} qdisc add dev {device} root tbf rate {megabits}mbit burst 4kb limit 16mb")

        namespace(own)
        for switch, rates in enumerate(switches):
            _run(f"ip -n {own} link add s{switch} up type bridge")
            for rate in rates:
                namespace(name := f"{own}-h{(number := number + 1)}")
                link([(name, "eth0", ""), (own, f"h{number}", f"s{switch}")], rate)
                _run(f"ip -n {name} address add {_SUBNET}.{number}/24 dev eth0")
        for a, b in pairwise(range(len(switches))):
            link([(own, f"up{a}", f"s{a}"), (own, f"down{b}", f"s{b}")], trunk)
        _run(f"ip -n {own} address add {_SUBNET}.254/24 dev s0")
        # This stands in for ssh. Like that, it passes on almost nothing of the environment.
        (agent := folder / "agent").write_text(
            f'#!/bin/sh\nhost=$1\nshift\nexec ip netns exec {own}-"$host" env -i PATH="$PATH" HOME="$HOME" '
            'unshare --uts sh -c "hostname $host; $*"\n'
        )
        agent.chmod(0o755)
        (hostfile := folder / "hostfile").write_text("".join(f"h{at + 1} slots={slots}\n" for at in range(number)))
        settings = {
            **{"plm_rsh_agent": agent, "plm_rsh_no_tree_spawn": 1, "if_base_do_not_resolve": 1, "routed": "direct"},
            # The hosts share this machine's cores, so a rank that waits must give way.
            **{"pml": "ob1", "btl": "self,vader,tcp", "mpi_yield_when_idle": 1, "hwloc_base_binding_policy": "none"},
            **{"btl_tcp_if_include": "eth0", "rtc": "^hwloc"},
        }
        variables = [f"OMPI_MCA_{name}={value}" for name, value in settings.items()]
        yield Hosts(["ip", "netns", "exec", own, "env", *variables], hostfile)


def _run(command: str) -> None:
    subprocess.run(shlex.split(command), check=True, capture_output=True)
