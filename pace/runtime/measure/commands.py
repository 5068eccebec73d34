"""This module runs a user's shell command so that no part of it outlives its time limit, or this process."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, NamedTuple

_TAIL_BYTES = 2000


class Completion(NamedTuple):
    """This says how long a command took and how it ended."""

    seconds: float
    #: This says how it failed, and is "" if it succeeded.
    fault: str
    #: This is the end of what it printed.
    output: str
    #: This is its exit status, minus the signal of which it died, or None if it ran out of time.
    status: int | None


def run_command(
    command: str,
    folder: str,
    environment: Mapping[str, str],
    seconds: float | None,
    streams: tuple[IO[bytes], IO[bytes]] | None = None,
) -> Completion:
    """Runs a command without input. `streams` take its standard output and error, and the tail is then the latter's."""
    # The watchdog leads the process group. It kills the group when its input closes, as it does if we are killed.
    watchdog = subprocess.Popen(["/bin/sh", "-c", "read line; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0)
    timed_out = threading.Event()

    def end_group() -> None:
        with suppress(ProcessLookupError):
            os.killpg(watchdog.pid, signal.SIGKILL)

    def expire() -> None:
        timed_out.set()
        end_group()

    timer = threading.Timer(threading.TIMEOUT_MAX if seconds is None else min(seconds, threading.TIMEOUT_MAX), expire)
    with watchdog, tempfile.TemporaryFile() as both:
        printed, output = streams or (both, both)
        start = time.perf_counter()
        with subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=output,
            process_group=watchdog.pid,
        ) as child:
            try:
                timer.start()
                status = child.wait()
                spent = time.perf_counter() - start
            finally:
                timer.cancel()
                end_group()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = output.read().decode("utf-8", "replace").strip()
    if timed_out.is_set():
        return Completion(spent, f"took more than {seconds:.3g} s", tail, None)
    fault = f"ended with status {status}" if status > 0 else f"died of signal {-status}" if status else ""
    return Completion(spent, fault, tail, status)
