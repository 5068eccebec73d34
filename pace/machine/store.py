"""This module stores one machine description for each CPU and native compiler, so that hosts can share a home."""

import os
import zlib
from collections.abc import Sequence

from pace.machine.derive import derive_machine
from pace.machine.description import DESCRIPTION, VERSION, Description, decode
from pace.machine.model import Machine
from pace.machine.queried import queried_description
from pace.machine.system import query_cpu
from pace.support import codec
from pace.support.home import data_dir
from pace.toolchain.native import compiler_identity


def load_machine(compiler: Sequence[str], path: str | None = None) -> Machine:
    """Returns the machine that `path` describes, or else the stored one, or else the one that the system reports.

    Only a bad `path` is an error. A stored description that is damaged is ignored.
    """
    if path is not None:
        return derive_machine(read_description(path))
    try:
        return derive_machine(read_description(stored_path(compiler)))
    except codec.FormatError:
        return derive_machine(queried_description())


def stored_path(compiler: Sequence[str]) -> str:
    """Returns the path of the description for this CPU and compiler, whether or not it exists."""
    compiler_key = zlib.crc32(os.fsencode(compiler_identity(compiler)))
    return os.path.join(data_dir(), "machines", f"{cpu_key()}-{compiler_key:08x}.v{VERSION}.json")


def cpu_key() -> str:
    """Returns the part of a file's name that stands for this kind of CPU."""
    cpu = query_cpu()
    words = "".join(c if c.isascii() and c.isalnum() else " " for c in cpu.name.lower()).split()
    return f"{'-'.join(words):.60}-{zlib.crc32(os.fsencode(cpu.signature)):08x}"


def read_description(path: str) -> Description:
    return decode(codec.read_bytes(DESCRIPTION, path), path)


def save_description(compiler: Sequence[str], description: Description) -> str:
    """Stores the description for this CPU and compiler, and returns its path."""
    path = stored_path(compiler)
    codec.write(DESCRIPTION, path, description)
    return path
