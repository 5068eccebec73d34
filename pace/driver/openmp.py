"""This module links the OpenMP runtime for `--pace-parallel`."""

import os

from pace.toolchain import flags, processes, response
from pace.toolchain.command import Command


def runtime_flags(command: Command) -> list[str]:
    """Returns the libraries that `-fopenmp` adds to a link. The flag itself would enable the user's own pragmas."""
    if any(flag.partition("=")[0] == "-fopenmp" for flag in command.switches()):
        return []
    without = _libraries(command)
    return [word for word in _libraries(command, "-fopenmp") if word not in without]


def _libraries(command: Command, *extra: str) -> list[str]:
    _, _, jobs = processes.capture([*command.native, *command.words(flags.PLAIN), *extra, "-###", os.devnull])
    words = [word for line in os.fsdecode(jobs).splitlines() if line.startswith(" ") for word in response.split(line)]
    return [word for word in words if word.startswith(("-l", "-L"))]
