"""This module builds each contestant's shared objects, and reuses those whose inputs have not changed."""

import ctypes
import hashlib
import importlib.util
import json
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.tools import find_compiler, pace_command
from pace.learn.corpus.kernel import Kernel
from pace.learn.corpus.workspace import DRIVER, driver_macros

POLLY = ("-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine")
_HERE = Path(__file__).parent


class BuildError(Exception):
    """A build failed. The message is for the user."""

    pass


class Contestant(NamedTuple):
    """A contestant is a compiler with its flags, or OpenBLAS, as `--contestants` names them."""

    name: str
    #: The command is the compiler and its flags. OpenBLAS has none.
    command: tuple[str, ...] = ()
    #: For pace-cc, this is the native compiler under it.
    native: str = ""


class Entry(NamedTuple):
    """An entry is a function in a shared library that computes a kernel."""

    library: Path
    symbol: str
    #: PACE's report has one remark for each nest.
    remarks: tuple[str, ...] = ()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def output_of(*command: str) -> str:
    """Returns what a command prints, or "" if it cannot be run."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError:
        return ""


@cache
def _identity(contestant: Contestant) -> str:
    """Returns a digest of all that shapes this contestant's code, besides the source and the command line."""
    version = output_of(contestant.native or contestant.command[0], "--version")
    if not contestant.native:
        return version
    package = importlib.util.find_spec("pace")
    files = [] if package is None else sorted(Path(str(package.origin)).parent.rglob("*"))
    files += [Path(flag.partition("=")[2]) for flag in contestant.command if flag.startswith("--pace-")]
    contents = [hashlib.sha256(f.read_bytes()).digest() for f in files if f.is_file() and f.suffix != ".pyc"]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("PACE_"))
    return _digest(version, contents, settings, output_of(pace_command("pace-characterize"), "--show", "--json"))


def _compile(
    contestant: Contestant, text: str, library: Path, extra: Sequence[str] = (), accept_stale: bool = False
) -> Path:
    stamp, source = library.with_suffix(".key"), library.with_suffix(".c")
    if accept_stale and stamp.exists():
        return library
    key = _digest(text, contestant.command, extra, _identity(contestant))
    if stamp.exists() and library.exists() and stamp.read_text() == key:
        return library
    library.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    source.write_text(text)
    command = [*contestant.command, "-fPIC", "-shared", str(source), "-o", str(library), *extra, "-lm"]
    try:
        done = subprocess.run(command, env=os.environ | {"PACE_CC": contestant.native}, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise BuildError(f"{command[0]} failed on {source}:\n{done.stderr[-2000:]}")
    stamp.write_text(key)
    return library


def support(name: str, text: str, folder: Path, extra: Sequence[str] = ()) -> Path:
    """Builds a part of the harness, which is the same for all contestants."""
    plain = Contestant("support", (find_compiler("gcc") or "cc", "-O2"))
    return _compile(plain, text, folder / "support" / f"{name}.so", extra)


@cache
def openblas() -> tuple[Path, str] | None:
    """Finds numpy's OpenBLAS and limits it to one thread. Gives its file and the prefix of its names."""
    for path in Path(np.__file__).parents[1].glob("numpy.libs/*openblas64*"):
        for prefix in ("scipy_", ""):
            set_threads = getattr(ctypes.CDLL(str(path)), f"{prefix}openblas_set_num_threads64_", None)
            if set_threads:
                set_threads(1)
                return path, f"{prefix}cblas_"
    return None


def entry(kernel: Kernel, contestant: Contestant, folder: Path, accept_stale: bool = False) -> Entry | None:
    """Returns the contestant's build of the kernel, or None if it takes no part."""
    if not contestant.command:
        found = openblas()
        if not (found and kernel.blas):
            return None
        extra = (f"-DPREFIX={found[1]}", str(found[0]), f"-Wl,-rpath,{found[0].parent}")
        return Entry(support("blas", (_HERE / "blas.c").read_text(), folder, extra), kernel.blas)
    library = folder / f"{contestant.name}-{_digest(contestant)[:8]}" / f"{kernel.name}.so"
    if not contestant.native:
        return Entry(_compile(contestant, kernel.source, library, (), accept_stale), "kernel")
    report = library.with_suffix(".json")
    records = (f"--pace-report={report}", f"--pace-emit={library.with_suffix('.emitted.c')}")
    _compile(contestant, kernel.source, library, records, accept_stale)
    regions = json.loads(report.read_text())["regions"] if report.exists() else []
    remarks = (f"{region['status']}: {region['reason'] or ', '.join(region['transforms'])}" for region in regions)
    return Entry(library, "kernel", tuple(remarks))


def driver(kernel: Kernel, folder: Path) -> Path:
    """Builds the timing loop for kernels with these parameter types."""
    try:
        macros = driver_macros(kernel)
    except ValueError as error:
        raise BuildError(str(error)) from None
    return support(f"driver-{_digest(macros)[:8]}", DRIVER.read_text(), folder, macros)
