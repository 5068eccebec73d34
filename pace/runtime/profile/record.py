"""This module runs a command with the sampler preloaded and the probes enabled."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from pace.runtime.profile import log
from pace.runtime.profile.mpi.job import Job, read_job
from pace.runtime.profile.mpi.launch import forwarded, launcher_of, wrappers
from pace.runtime.profile.probes import FOLDER_VARIABLE, Probed, read_probes
from pace.support.errors import UsageError
from pace.support.home import cache_dir
from pace.toolchain.native import find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built, sanitizer_settings

_NAMES = ("sampler.c", "locks.c", "sampler.h", "../interpose.h", "../callers.h")
_SOURCES = [Path(__file__).parent / name for name in _NAMES]


class Recording(NamedTuple):
    """A recording is all that was measured in one run of a command."""

    command: list[str]
    #: This is the exit status, or minus the signal that ended the command.
    status: int
    wall_seconds: float
    cpu_seconds: float
    log: log.Log
    probed: list[Probed]
    job: Job | None


def record(
    command: Sequence[str],
    rate: int,
    scratch: str | None = None,
    counters: Mapping[str, tuple[int, int]] = log.COUNTERS,
    run: Callable[[Sequence[str], dict[str, str]], tuple[int, float, float]] | None = None,
) -> Recording:
    """Runs the command at `rate` samples in a CPU second. A failure is a `UsageError` or a `NativeError`.

    The records go to a new folder in `scratch`. `run` replaces `_run`, which gives the command the terminal.
    """
    is_job, libraries = bool(launcher_of(command)), [sampler(), *filter(None, [wrappers(command)])]
    scratch = os.path.abspath(scratch or (is_job and _shared_folder()) or tempfile.gettempdir())
    with ExitStack() as cleaning:
        try:
            folder = cleaning.enter_context(tempfile.TemporaryDirectory(prefix="pace-profile-", dir=scratch))
            log.create(path := os.path.join(folder, "samples"), rate, counters)
            preloaded = [os.environ.get("LD_PRELOAD", ""), *(_loadable(one, folder, is_job) for one in libraries)]
        except OSError as error:
            raise UsageError(f"cannot make room for the samples in {scratch}: {error.strerror}") from None
        settings = {"LD_PRELOAD": ":".join(filter(None, preloaded)), "PACE_PROFILE_LOG": path, FOLDER_VARIABLE: folder}
        settings |= sanitizer_settings()
        settings |= forwarded(command, settings)
        if not is_job:
            # A program that finds MPI's functions may take it that it can call them. So only ranks get the wrappers.
            settings["LD_PRELOAD"] = ":".join(filter(None, preloaded[:2]))
        status, wall, cpu = (run or _run)(command, os.environ | settings)
        found = log.read(path, libraries)
        return Recording(list(command), status, wall, cpu, found, read_probes(folder), read_job(path))


def sampler() -> str:
    """Returns the path of the sampler's library, which the native compiler builds on first use."""
    native = find_native(os.environ)
    # musl's library has a name that glibc's loader cannot open, and every program has loaded its own already.
    macros = subprocess.run([*native, "-E", "-dM", "-xc", "-"], input=b"#include <errno.h>\n", capture_output=True)
    libraries = ["-pthread", "-ldl"] if b"__GLIBC__" in macros.stdout else ["-nostdlib", "-lgcc"]
    return built("sampler.so", [*native, *LIBRARY_FLAGS], _SOURCES, libraries)


def _shared_folder() -> str | None:
    """Returns the cache's folder if it will do. The hosts of a cluster share their home folders, but not /tmp."""
    return cache_dir() if os.access(cache_dir(), os.W_OK) and _is_loadable(cache_dir()) else None


def _is_loadable(path: str) -> bool:
    """LD_PRELOAD has no way to quote a space or a colon."""
    return {" ", ":"}.isdisjoint(path)


def _loadable(library: str, folder: str, is_job: bool) -> str:
    """Returns a path to the library that LD_PRELOAD can hold. A job's hosts may share only the folder."""
    if _is_loadable(folder) and (is_job or not _is_loadable(library)):
        return shutil.copy(library, folder)
    if _is_loadable(library):
        return library
    raise UsageError(f"cannot preload {library}; set PACE_HOME or TMPDIR to a path without spaces and colons")


def _run(command: Sequence[str], environment: dict[str, str]) -> tuple[int, float, float]:
    """Returns the command's status, wall time and CPU time.

    Ctrl-C reaches the program by itself, and what was sampled until then is still reported.
    """
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        return child.returncode, time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    finally:
        signal.signal(signal.SIGINT, before)
