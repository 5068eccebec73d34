"""One stored description for each CPU and native compiler, so that hosts can share a home folder."""

import os
import zlib
from collections.abc import Sequence

from pace.machine.derive import derive_machine
from pace.machine.description import VERSION, Description, DescriptionError, decode, encode
from pace.machine.model import Machine
from pace.machine.queried import queried_description
from pace.machine.system import query_cpu
from pace.support.home import data_dir, read_at_most, write_atomically
from pace.toolchain.native import compiler_identity

__all__ = ["DescriptionError", "cpu_key", "load_machine", "read_description", "save_description", "stored_path"]

MAX_BYTES = 4 << 20


def load_machine(compiler: Sequence[str], path: str | None = None) -> Machine:
    """The description in `path`, else the stored one, else what the system says. Only a bad `path` raises."""
    if path is not None:
        return derive_machine(read_description(path))
    try:
        return derive_machine(read_description(stored_path(compiler)))
    except DescriptionError:
        return derive_machine(queried_description())


def stored_path(compiler: Sequence[str]) -> str:
    """Where the description for this CPU and compiler is, or would be."""
    compiler_key = zlib.crc32(os.fsencode(compiler_identity(compiler)))
    return os.path.join(data_dir(), "machines", f"{cpu_key()}-{compiler_key:08x}.v{VERSION}.json")


def cpu_key() -> str:
    """A part of a file's name that stands for this kind of CPU."""
    cpu = query_cpu()
    words = "".join(c if c.isascii() and c.isalnum() else " " for c in cpu.name.lower()).split()
    return f"{'-'.join(words):.60}-{zlib.crc32(os.fsencode(cpu.signature)):08x}"


def read_description(path: str) -> Description:
    try:
        return decode(read_at_most(path, MAX_BYTES))
    except OSError as error:
        raise DescriptionError(f"cannot read the machine description {path}: {error.strerror}") from None
    except DescriptionError as error:
        raise DescriptionError(f"cannot use the machine description {path}: {error}") from None


def save_description(compiler: Sequence[str], description: Description) -> str:
    path = stored_path(compiler)
    write_atomically(path, encode(description))
    return path
