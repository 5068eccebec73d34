"""A command that compiles C runs the native compile first, and then puts PACE's result in its place.

The user's own command runs unchanged, so its messages, its status and its dependency files are the build's.
"""

import os
import sys

from pace.driver.session import NativeFailed, Session
from pace.driver.unit import Unit, analyse
from pace.support.errors import PlanRejected, UsageError
from pace.toolchain import flags, limits, processes
from pace.toolchain.command import Command
from pace.toolchain.environment import say
from pace.toolchain.options import Options


def build(original: list[str], command: Command, options: Options, refusal: str, warnings: list[str]) -> int:
    """Returns an exit status, or minus the signal to die of."""
    _check_files(command, options, set())
    session = Session()
    processes.raise_on_signals()
    try:
        if any(source.words == ["-"] for source in command.sources):
            _keep_stdin(session)
        session.start_native(original)
        units = [
            Unit(source, refusal) if refusal else analyse(session, command, options, source)
            for source in command.sources
        ]
        session.finish_native()
        units[0].warnings += warnings
        _deliver(session, original, command, options, units)
        if not _complain(options, units):
            return 0
        status = 1
    except NativeFailed as failure:
        processes.stop_descendants()
        return failure.status
    except processes.Interrupted as interruption:
        status = -interruption.signal
    except PlanRejected as error:
        say(str(error))
        status = 1
    except UsageError as error:
        say(f"pace-cc: error: {error}")
        status = 1
    except (ImportError, MemoryError, OSError) as error:
        fault = processes.describe_fault(error)
        if session.outputs_are_whole and (limits.shortage_reason(fault) or not options.strict):
            return 0
        say(f"pace-cc: error: {fault}")
        status = 1
    finally:
        session.close()
    # An output that stayed would look up to date to make.
    processes.stop_descendants()
    for output in filter(os.path.isfile, _outputs(command)):
        os.unlink(output)
    return status


def _deliver(session: Session, original: list[str], command: Command, options: Options, units: list[Unit]) -> None:
    if any(path and os.path.isfile(path) for path in (options.emit, options.report)):
        _check_files(command, options, {name for unit in units for name in unit.files_read()})
    if optimized := [unit for unit in units if unit.is_optimized]:
        from pace.driver.replace import replace_outputs

        session.outputs_are_whole = False
        replace_outputs(session, original, command, options, optimized)
        session.outputs_are_whole = True
    if options.inputs and not units[0].refusal:
        from pace.driver.depfile import add_prerequisites

        add_prerequisites(command, options.inputs, [path for unit in units for path in unit.neighbours])
    if options.emit is not None:
        from pace.driver.emit import readable_c

        _write(options.emit, readable_c(session, command, units[0]).encode("latin-1"))
    if options.reports:
        from pace.driver import remarks

        if options.remarks:
            for line in remarks.as_lines(units):
                say(line)
        if options.report is not None:
            _write(options.report, remarks.as_json(units).encode())


def _complain(options: Options, units: list[Unit]) -> bool:
    """Print the plan's warnings and, under `--pace-strict`, PACE's own. True if the build must fail."""
    faults = []
    for unit in units:
        for warning in unit.warnings if options.strict else ():
            say(f"{unit.name}: warning: PACE optimizes nothing here: {warning} [--pace-strict]")
        if unit.fault:
            faults.append((unit.name, unit.fault))
        if unit.result is not None:
            for warning in unit.result.warnings:
                say(warning)
            faults += [(f"{v.file}:{v.line}:{v.column}", v.reason) for v in unit.result.remarks if v.failed]
    faults = [(place, fault) for place, fault in faults if not limits.shortage_reason(fault)]
    if options.strict:
        for place, fault in faults:
            say(f"{place}: error: {fault} [--pace-strict]")
    return options.strict and bool(faults)


def _outputs(command: Command) -> set[str]:
    """The files to delete after an error. A mistyped `-o` may name a source, or a link to something else."""
    sources = {os.path.realpath(source.words[0]) for source in command.sources}
    outputs = {command.output_of(source) for source in command.sources}
    return {path for path in outputs if not os.path.islink(path) and os.path.realpath(path) not in sources}


def _check_files(command: Command, options: Options, headers: set[str]) -> None:
    """Refuse a command on which PACE would overwrite a file that matters."""
    if options.emit is not None and len(command.sources) > 1:
        raise UsageError(f"--pace-emit takes one source at a time, and this command has {len(command.sources)}")
    if options.emit is None and options.report is None:
        return
    taken = [*options.inputs, *headers, *command.words(flags.INPUT)]
    taken += map(command.output_of, command.sources)
    for flag, path in (("--pace-emit", options.emit), ("--pace-report", options.report)):
        if path is None or (os.path.exists(path) and not os.path.isfile(path)):
            continue
        if any(other and os.path.realpath(other) == os.path.realpath(path) for other in taken):
            raise UsageError(f"{flag}={path} would overwrite a file that this command reads or writes")
        taken.append(path)


def _keep_stdin(session: Session) -> None:
    try:
        session.stdin = sys.stdin.buffer.read() if sys.stdin else b""
    except OSError as error:
        raise UsageError(f"cannot read standard input: {error.strerror}") from None


def _write(path: str, data: bytes) -> None:
    from pace.support.files import write_atomically

    try:
        write_atomically(path, data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
