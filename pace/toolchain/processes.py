"""This module starts and stops child processes.

It does without `subprocess`, whose import would add a third to the cost of a file with nothing to gain.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os

from pace.toolchain.environment import PYTHON_IGNORES
from pace.toolchain.native import NativeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

_STOP_SIGNALS = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT)
#: With these set, gcc appends to a dependency file whenever it preprocesses.
_DEPENDENCY_VARIABLES = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")

#: We started these children and have not yet waited for them. A shell that `exec`s pace-cc may leave it others.
_running: set[int] = set()


class Interrupted(BaseException):
    """A signal asked the process to stop. No handler of PACE's faults may catch this."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


class StepFailed(Exception):
    """A step that PACE added to the build went wrong."""


def describe_fault(error: Exception) -> str:
    """Returns one line that describes an exception, with the place that a bug report needs."""
    if isinstance(error, StepFailed):
        return str(error)
    place = ""
    trace = error.__traceback__
    while trace is not None:
        place = f" ({os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {' '.join(str(error).split()):.500}{place}"


def raise_on_signals() -> None:
    """Makes the first signal to stop raise `Interrupted`. Later ones are ignored, so that the clean-up can finish."""

    def interrupt(signal: int, _frame: object) -> None:
        _handle_signals(_signal.SIG_IGN)
        raise Interrupted(signal)

    _handle_signals(interrupt)


def _handle_signals(handler: object) -> None:
    for number in _STOP_SIGNALS:
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, handler)


def start(
    command: Sequence[str],
    stdin: str | None = None,
    redirections: Sequence[tuple[int, int]] = (),
    environ: Mapping[str, str] = os.environ,
) -> int:
    """Starts a child and returns its id.

    `stdin` names a file. Each redirection is a descriptor of ours and the child's number for it.
    """
    actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_DUP2, ours, theirs) for ours, theirs in redirections]
    if stdin is not None:
        actions.append((os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0))
    # A signal must wait until the child is on record, or the clean-up would miss it.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        child = os.posix_spawn(
            command[0], list(command), environ, file_actions=actions, setsigdef=PYTHON_IGNORES, setsigmask=mask
        )
        _running.add(child)
    except OSError as error:
        raise NativeError(f"cannot run the native compiler {command[0]}: {error.strerror}") from None
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    return child


def start_fed(command: Sequence[str], data: bytes) -> int:
    """Starts a child, and returns its id once it has read `data` on its standard input or has stopped reading."""
    reading, writing = os.pipe()
    try:
        try:
            child = start(command, None, [(reading, 0)])
        finally:
            os.close(reading)
        unsent = memoryview(data)
        while unsent:
            unsent = _feed(writing, unsent)
    finally:
        os.close(writing)
    return child


def _feed(pipe: int, data: memoryview) -> memoryview:
    """Writes as much as the pipe takes, and returns what is left to send."""
    try:
        return data[os.write(pipe, data) :]
    except BrokenPipeError:
        return data[:0]


def wait(child: int) -> int:
    """Waits for a child, and returns its exit status or minus the signal that killed it."""
    _, status = os.waitpid(child, 0)
    _running.discard(child)
    return os.waitstatus_to_exitcode(status)


def step_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _DEPENDENCY_VARIABLES}


def capture(command: Sequence[str], stdin: str | bytes | None = None) -> tuple[int, bytes, bytes]:
    """Runs a step that the user does not see, on a file or on data. Returns its status, output and messages."""
    import select

    unsent = memoryview(stdin if isinstance(stdin, bytes) else b"")
    opened: list[int] = []
    try:
        for _ in range(3):
            opened += os.pipe()
        source_end, source, output, output_end, messages, messages_end = opened
        ends = [(source_end, 0), (output_end, 1), (messages_end, 2)]
        child = start(command, stdin if isinstance(stdin, str) else None, ends, step_environment())
        for descriptor, _ in ends:
            opened.remove(descriptor)
            os.close(descriptor)
        os.set_blocking(source, False)
        received: dict[int, list[bytes]] = {output: [], messages: []}
        poll = select.poll()
        for descriptor in opened:
            poll.register(descriptor, select.POLLOUT if descriptor == source else select.POLLIN)
        while opened:
            for descriptor, _ in poll.poll():
                if descriptor == source:
                    goes_on = bool(unsent := unsent and _feed(source, unsent))
                else:
                    received[descriptor].append(os.read(descriptor, 1 << 16))
                    goes_on = bool(received[descriptor][-1])
                if not goes_on:
                    poll.unregister(descriptor)
                    opened.remove(descriptor)
                    os.close(descriptor)
    finally:
        for descriptor in opened:
            os.close(descriptor)
    return wait(child), b"".join(received[output]), b"".join(received[messages])


def run_step(what: str, command: Sequence[str], stdin: str | bytes | None = None) -> bytes:
    """Returns the output of a step, or raises `StepFailed`. `what` names the step in the error."""
    status, output, messages = capture(command, stdin)
    if status:
        raise StepFailed(f"{what} failed: {cause_of(status, messages)}")
    return output


def cause_of(status: int, messages: bytes) -> str:
    """Returns the line of a failed step's messages that is likeliest to say why it failed."""
    lines = os.fsdecode(messages).splitlines()
    causes = (
        line
        for words in (("error", "undefined"), ("Error", "Cannot"))
        for line in lines
        if any(w in line for w in words)
    )
    return next(causes, f"status {status}")


def isolate(work: Callable[[], bytes], meanwhile: Callable[[], None]) -> bytes:
    """Returns what `work` returns in a child, where no crash can end the build. The parent calls `meanwhile`."""
    reading, writing = os.pipe()
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        if child := os.fork():
            _running.add(child)
        else:
            _handle_signals(_signal.SIG_DFL)
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    if child == 0:
        try:
            _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
            # A library that runs out of memory says so as it dies, and the messages must stay the native compiler's.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            os.close(reading)
            with open(writing, "wb") as answer:
                answer.write(work())
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as stream:
        meanwhile()
        result = stream.read()
    if status := wait(child):
        raise StepFailed(f"the optimizer died of signal {-status}" if status < 0 else "the optimizer gave no answer")
    return result


def stop_descendants() -> None:
    """Ends our children and all theirs. A compiler's driver does not pass signals on to its own children."""
    found: set[int] = set()
    fresh = set(_running)
    # A stopped process can start no other, so this finds them all.
    while fresh:
        _send(fresh, _signal.SIGSTOP)
        found |= fresh
        fresh = _children_of(found) - found
    _send(found, _signal.SIGTERM)
    _send(found, _signal.SIGCONT)
    while _running:
        try:
            os.waitpid(_running.pop(), 0)
        except ChildProcessError:
            continue


def _children_of(parents: set[int]) -> set[int]:
    children = set()
    for name in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as stream:
                fields = stream.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and int(fields[1]) in parents:
            children.add(int(name))
    return children


def _send(processes: set[int], signal: int) -> None:
    for process in processes:
        try:
            os.kill(process, signal)
        except OSError:
            continue
