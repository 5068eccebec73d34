"""This module gets the library of MPI wrappers into a job's ranks, on whichever hosts they run."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pace.cluster.tools import mpi_flags
from pace.support.errors import UsageError
from pace.toolchain.environment import say
from pace.toolchain.native import find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built

_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun|srun)(\.\w+)?")
#: Open MPI 4 and 5 put the words of these settings before the command of each rank, and split them at blanks.
_AGENTS = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")
_PLAIN = re.compile(r"[\w@%+=:,./-]*")


def launcher_of(command: Sequence[str]) -> str:
    """Returns the path of the MPI launcher that is a word of the command, or ""."""
    return next((shutil.which(word) or word for word in command if _LAUNCHER.fullmatch(os.path.basename(word))), "")


def wrappers(command: Sequence[str]) -> str | None:
    """Returns the path of the library, or None if Open MPI's header is not installed.

    A command that names no launcher is most likely no MPI job, and also does without a library that cannot be built.
    """
    launcher = launcher_of(command)
    if (flags := mpi_flags("compile", os.path.dirname(launcher))) is None:
        return None
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("*.[ch]")), folder.parents[1] / "interpose.h"]
    try:
        return built("mpi.so", [*find_native(os.environ), *LIBRARY_FLAGS, *flags], sources, ["-ldl"])
    except UsageError as error:
        if launcher:
            raise
        say(f"pace profile: note: MPI calls are not recorded. {str(error).splitlines()[0].rstrip(':')}.")
        return None


def forwarded(command: Sequence[str], settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that make mpirun give these settings to the ranks, which it would not do on other hosts."""
    # The command may have its own libraries for the ranks, as in `mpirun -x LD_PRELOAD=libjemalloc.so`.
    own = [word.partition("=")[2] for word in command if word.startswith("LD_PRELOAD=")]
    settings = {**settings, "LD_PRELOAD": ":".join([*own, settings["LD_PRELOAD"]]).replace(" ", ":")}
    # A setting that cannot be passed as a word still reaches the ranks on this host, which inherit it.
    words = [f"{name}={value}" for name, value in settings.items() if _PLAIN.fullmatch(value)]
    return {agent: " ".join(["env", *words, *os.environ.get(agent, "").split()]) for agent in _AGENTS}
