"""This module runs a command with the sampler preloaded and the probes enabled."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
import time
import zlib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from pace.runtime.profile import log
from pace.runtime.profile.probes import FOLDER_VARIABLE, Probed, read_probes
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.support.home import cache_dir
from pace.toolchain.native import compiler_identity, find_native

#: Sanitizers and hardening, from PACE_CC or the compiler's defaults, would need symbols that a program may lack.
_FLAGS = (
    *("-O2", "-std=gnu11", "-w", "-fPIC", "-shared", "-Wl,--eh-frame-hdr"),
    *("-fno-sanitize=all", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
)


class Recording(NamedTuple):
    """A recording is all that was measured in one run of a command."""

    command: list[str]
    #: This is the exit status, or minus the signal that ended the command.
    status: int
    wall_seconds: float
    cpu_seconds: float
    log: log.Log
    probed: list[Probed]


def record(command: Sequence[str], rate: int) -> Recording:
    """Runs the command at `rate` samples in a CPU second. A failure is a `UsageError` or a `NativeError`."""
    with tempfile.TemporaryDirectory(prefix="pace-profile-") as folder:
        path = os.path.join(folder, "samples")
        try:
            log.create(path, rate)
        except OSError as error:
            raise UsageError(f"cannot make room for the samples in {folder}: {error.strerror}") from None
        preloaded = [*filter(None, [os.environ.get("LD_PRELOAD")]), _loadable(sampler(folder), folder)]
        settings = {"LD_PRELOAD": ":".join(preloaded), "PACE_PROFILE_LOG": path, FOLDER_VARIABLE: folder}
        # gcc's AddressSanitizer refuses to start behind a preloaded library, lest it replace malloc. Ours does not.
        settings["ASAN_OPTIONS"] = ":".join(filter(None, [os.environ.get("ASAN_OPTIONS"), "verify_asan_link_order=0"]))
        status, wall, cpu = _run(command, os.environ | settings)
        return Recording(list(command), status, wall, cpu, log.read(path), read_probes(folder))


def sampler(scratch: str) -> str:
    """Returns the path of the sampler's library, which the native compiler builds on first use."""
    native, source = find_native(os.environ), files("pace.runtime.profile").joinpath("sampler.c")
    key = zlib.crc32(source.read_bytes() + os.fsencode(compiler_identity(native)))
    cached = os.path.join(cache_dir(), "samplers", f"{os.uname().machine}-{key:08x}.so")
    if os.path.isfile(cached):
        return cached
    built = os.path.join(scratch, "sampler.so")
    # musl's library has a name that glibc's loader cannot open, and every program has loaded its own already.
    macros = subprocess.run([*native, "-E", "-dM", "-xc", "-"], input=b"#include <errno.h>\n", capture_output=True)
    libraries = ["-pthread", "-ldl"] if b"__GLIBC__" in macros.stdout else ["-nostdlib", "-lgcc"]
    done = subprocess.run([*native, *_FLAGS, str(source), "-o", built, *libraries], capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"{native[0]} cannot build the sampler:\n{os.fsdecode(done.stderr).rstrip()}")
    try:
        with open(built, "rb") as stream:
            write_atomically(cached, stream.read())
    except OSError:
        return built
    return cached


def _loadable(library: str, scratch: str) -> str:
    """Returns a path to the library that LD_PRELOAD can hold. It has no way to quote a space or a colon."""
    if {" ", ":"}.isdisjoint(library):
        return library
    if {" ", ":"}.isdisjoint(scratch):
        return shutil.copy(library, os.path.join(scratch, "preloaded.so"))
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
