"""This module runs one nest's work in a child process, so that a crash or a hang in isl costs only that nest."""

from __future__ import annotations

import gc
import json
import os
import resource
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

#: These limits stand behind isl's operation quotas. A nest that keeps within its quotas never comes near them.
CPU_SECONDS = 10
MEMORY_BYTES = 1 << 30


class Fault(Exception):
    """The work crashed or raised an exception, which is a bug in PACE."""


class Exhausted(Exception):
    """The work reached its limit on time, memory or recursion."""


def isolated(work: Callable[[], Any], versions: int = 1) -> Any:
    """Returns what `work` returns in a child process, or raises `Fault` or `Exhausted`."""
    return Child(work, versions).result()


class Child:
    """A child process does some work while this one goes on. Either `result` or `stop` must follow.

    The result travels as JSON. The time limit is allowed once for each of the versions that the work may generate.
    """

    def __init__(self, work: Callable[[], Any], versions: int = 1) -> None:
        self._seconds = CPU_SECONDS * versions
        self._reader, writer = os.pipe()
        try:
            self._id = os.fork()
        except OSError:
            os.close(self._reader)
            os.close(writer)
            raise
        if not self._id:
            try:
                os.close(self._reader)
                text = json.dumps(_attempt(work, self._seconds))
                with os.fdopen(writer, "w") as pipe:
                    pipe.write(text)
            finally:
                os._exit(0)
        os.close(writer)

    def result(self) -> Any:
        """Waits for what the work returns. Raises `Fault` and `Exhausted`."""
        try:
            with os.fdopen(self._reader) as pipe:
                text = pipe.read()
        except BaseException:
            os.kill(self._id, signal.SIGKILL)
            raise
        finally:
            status = _status_of(self._id)
        if status == -signal.SIGVTALRM:
            raise _timed_out(self._seconds)
        if status or not text:
            raise Fault(f"the optimizer died of {signal.Signals(-status).name}" if status < 0 else "the optimizer died")
        kind, value = json.loads(text)
        if kind != "result":
            raise (Exhausted if kind == "exhausted" else Fault)(value)
        return value

    def stop(self) -> None:
        os.kill(self._id, signal.SIGKILL)
        os.close(self._reader)
        _status_of(self._id)


@contextmanager
def time_limit(times: int) -> Iterator[None]:
    """Raises `Exhausted` in work of this process that reaches so many times the limit. It cannot interrupt isl."""

    def interrupt(_signal: int, _frame: object) -> None:
        raise _timed_out(CPU_SECONDS * times)

    before = signal.signal(signal.SIGPROF, interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS * times)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _timed_out(seconds: float) -> Exhausted:
    return Exhausted(f"its budget of {seconds} s was spent")


def _status_of(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except ChildProcessError:
        return 0  # A program that calls PACE ignores SIGCHLD. The child's answer tells whether it finished.


def _attempt(work: Callable[[], Any], seconds: float) -> tuple[str, Any]:
    # isl prints its errors besides raising them, and the build's diagnostics must stay the native compiler's.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # Whoever started the build may have left this signal ignored or blocked.
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    for limit, most in ((resource.RLIMIT_DATA, _inherited_bytes() + MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        soft, hard = resource.getrlimit(limit)
        resource.setrlimit(limit, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))
    collect_seldom()
    try:
        return "result", work()
    except MemoryError:
        return "exhausted", f"its budget of {MEMORY_BYTES >> 20} MiB was spent, or the system had no more to give"
    except RecursionError:
        return "exhausted", "its expressions are nested too deeply"
    except Exception as error:
        return "fault", describe(error)


def collect_seldom() -> None:
    """Serves a new child. The optimizer's trees hold no cycles, and a collection would copy the parent's pages."""
    gc.freeze()
    gc.set_threshold(50_000)


def _inherited_bytes() -> int:
    try:
        with open("/proc/self/statm", encoding="ascii") as sizes:
            return int(sizes.read().split()[5]) * resource.getpagesize()
    except OSError:
        return 0


def describe(error: Exception) -> str:
    """Returns one line with the exception and the place that raised it."""
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(place.filename)}:{place.lineno})"
