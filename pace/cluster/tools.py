"""This module finds the optional tools for clusters: Open MPI, hwloc, Scotch and SimGrid."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from functools import cache

from pace.support.errors import UsageError

#: This says how to get each tool, with the names of Debian's packages.
REMEDIES = {
    "Open MPI": "install Open MPI with its headers (libopenmpi-dev), and put its mpicc on PATH",
    "hwloc": "install hwloc's commands (hwloc-nox)",
    "Scotch": "install Scotch's commands (scotch)",
    "SimGrid": "install SimGrid with its headers (libsimgrid-dev), pkg-config and a C++ compiler (g++)",
    "Valgrind": "install Valgrind (valgrind)",
}


class Missing(UsageError):
    """A tool that the command cannot do without is not installed."""

    def __init__(self, tool: str) -> None:
        super().__init__(f"this needs {tool}; {REMEDIES[tool]}")


def mpi_flags(stage: str, folder: str = "") -> list[str] | None:
    """Returns Open MPI's flags for "compile" or "link". The installation whose commands are in `folder` comes first."""
    wrapper = (folder and shutil.which("mpicc", path=folder)) or "mpicc"
    # Only Open MPI's wrapper knows this option.
    return _printed_words(wrapper, f"--showme:{stage}")


def simgrid_flags() -> list[str] | None:
    return _printed_words("pkg-config", "--cflags", "--libs", "simgrid") if shutil.which("c++") else None


def scotch_mapper() -> str | None:
    """Debian puts a prefix before the names of Scotch's commands."""
    return shutil.which("scotch_gmap") or shutil.which("gmap")


@cache
def _printed_words(*command: str) -> list[str] | None:
    if not shutil.which(command[0]):
        return None
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    return None if done.returncode else shlex.split(os.fsdecode(done.stdout))
