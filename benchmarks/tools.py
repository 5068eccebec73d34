"""This module finds the compilers and PACE's own commands."""

import shutil
import sys
from functools import cache
from pathlib import Path


@cache
def find_compiler(family: str) -> str | None:
    """Returns the plain name if it is installed, or else the newest numbered one, such as `clang-19`."""
    names = [family, *(f"{family}-{version}" for version in range(30, 9, -1))]
    return next((name for name in names if shutil.which(name)), None)


def pace_command(name: str) -> str:
    """Returns a command of PACE, preferably the one in this interpreter's environment."""
    beside = Path(sys.executable).with_name(name)
    return str(beside) if beside.exists() else name
