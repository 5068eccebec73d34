"""This module runs `network.c` on the hosts of an Open MPI hostfile."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pace.characterize.network_model import Readings, cluster_of
from pace.cluster.description import HOST_NAME, Cluster
from pace.cluster.rankfile import uncommented_lines
from pace.cluster.tools import Missing, mpi_flags
from pace.support.errors import UsageError
from pace.toolchain.native import find_native
from pace.toolchain.own_code import built

#: Each pair of hosts takes a fifth of a second, so this many take seven minutes.
MOST_HOSTS = 64
METERS = "/sys/class/powercap"


def measure_cluster(hostfile: str, options: Sequence[str] = ()) -> Cluster:
    """`options` go to mpirun. A failure is a `UsageError` or a `NativeError`."""
    slots, launcher = _hosts(hostfile), shutil.which("mpirun") or ""
    compiling, linking = (mpi_flags(stage, os.path.dirname(launcher)) for stage in ("compile", "link"))
    if not launcher or compiling is None or linking is None:
        raise Missing("Open MPI")
    source = Path(__file__).with_suffix(".c")
    program = built("network", [*find_native(os.environ), "-O2", "-w", *compiling], [source], linking)
    # With a command for each host, the ranks follow the order of the hostfile.
    commands = [word for name in slots for word in (":", "--host", f"{name}:2", "-n", "2", program, METERS)]
    found = _readings([launcher, "--bind-to", "none", *options, *commands[1:]])
    if sum(name == "rate" for name, _, _ in found) != len(slots) * (len(slots) + 1) // 2:
        raise UsageError("mpirun did not pass on the measurements; give it no options that change its output")
    return cluster_of(slots, found, _readings([program]))


def _hosts(path: str) -> dict[str, int | None]:
    """Returns each host's slots, or None if it has one for each core. As for mpirun, a further line adds one."""
    slots: dict[str, int | None] = {}
    for number, line in enumerate(uncommented_lines(path), 1):
        if found := re.fullmatch(rf"({HOST_NAME})((?:\s+[\w-]+\s*=\s*\S+)*)", line):
            given = re.search(r"\s(?:slots|cpu|count)\s*=\s*(\S+)", found[2])
            if given and not re.fullmatch(r"[1-9]\d{0,3}", given[1], re.ASCII):
                raise UsageError(f"{path}:{number}: the slots must be a number from 1 to 9999")
            before = (slots[found[1]] or 1) if found[1] in slots else 0
            slots[found[1]] = before + int(given[1]) if given else before + 1 if before else None
        elif line:
            raise UsageError(f"{path}:{number}: this is not a line like `name slots=4`")
    if not slots:
        raise UsageError(f"{path} names no host")
    if len(slots) > MOST_HOSTS:
        raise UsageError(
            f"{path} has more than {MOST_HOSTS} hosts; measure some of each kind, and add the others by hand"
        )
    return slots


def _readings(command: Sequence[str]) -> Readings:
    """Runs the command. Its errors go straight to the user."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise UsageError(
            f"{os.path.basename(command[0])} ended with status {done.returncode}. "
            "It must be able to start a program from PACE's cache on every host"
        )
    lines = re.findall(r"^(\w+) (\d+) (\d+) (-?\d[\d.e+-]*)$", os.fsdecode(done.stdout), re.MULTILINE)
    return {(name, int(host), int(other)): float(value) for name, host, other, value in lines}
