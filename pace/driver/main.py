"""This is the entry point of `pace-cc`. It decides at little cost whether there is anything to do."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import os
import sys

from pace.support.errors import UsageError
from pace.toolchain import environment, response
from pace.toolchain.command import Command, refusal, unexpected_refusals
from pace.toolchain.native import NativeError
from pace.toolchain.options import Options, separate


def main() -> None:
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    environment.keep_exit_statuses()
    environment.reserve_standard_streams()
    environment.restore_locale()
    try:
        status = _run(sys.argv[1:])
    except (UsageError, NativeError) as error:
        environment.say(f"pace-cc: error: {error}")
        status = 1
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
        status = 128 - status
    # Nothing is buffered, and taking the interpreter apart costs a third of starting it.
    os._exit(status)


def _run(arguments: list[str]) -> int:
    """Returns an exit status, or minus the signal to die of."""
    native, given = environment.choose_native(arguments)
    is_nested = environment.enter(native)
    expanded = response.expand(given)
    options, words = separate(expanded, os.environ.get("PACE_FLAGS", ""))
    if is_nested:
        options = Options()
    # Response files reach the native compiler untouched, unless they hold options of PACE's.
    _, untouched = separate(given, "")
    if len(expanded) - len(words) != len(given) - len(untouched):
        untouched = words
    command = Command(native, words)
    if options.parallel and not options.off and command.links:
        from pace.driver.openmp import runtime_flags

        runtime = runtime_flags(command)
        untouched, command = [*untouched, *runtime], Command(native, [*words, *runtime])
    original = response.fit(native, untouched)
    if is_nested or not command.compiles:
        return _exec(original)
    if options.record is not None:
        from pace.driver.record import record

        record(options.record, command)
    reason = "--pace-off was given" if options.off else refusal(command)
    warnings = unexpected_refusals(command) if options.strict and not options.off else []
    if reason and not (warnings or options.reports or options.emit is not None):
        return _exec(original)
    try:
        from pace.driver.pipeline import build
        from pace.toolchain.limits import has_room_for_processes
    except (ImportError, MemoryError, OSError):
        return _exec(original)  # Memory or descriptors are that short.
    if not has_room_for_processes():
        return _exec(original)
    return build(original, command, options, reason, warnings)


def _exec(command: list[str]) -> int:
    for number in environment.PYTHON_IGNORES:
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        raise NativeError(f"cannot run the native compiler {command[0]}: {error.strerror}") from None
