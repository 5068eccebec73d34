"""Putting optimized code in the place of the native compiler's outputs."""

import os

from pace.driver import cache, keys, processes, steps
from pace.driver.command import Command, stem
from pace.driver.session import NativeFailed, Session
from pace.driver.unit import Unit


def replace_outputs(session: Session, original: list[str], command: Command, units: list[Unit]) -> None:
    """If any step fails, every output is the native compiler's again and the units say why.

    Objects are written under their real names, because other files and the objects themselves mention those.
    """
    try:
        if command.stage:
            for unit in units:
                _compile(session, command, unit, command.output_of(unit.source))
        else:
            objects = {unit.source: session.scratch(stem(unit.source) + ".o") for unit in units}
            for unit in units:
                _compile(session, command, unit, objects[unit.source])
            processes.run_step("linking the generated code", steps.link(command, objects), session.stdin)
    except Exception as error:
        for unit in units:
            unit.fault = processes.describe_fault(error)
        status, _, messages = processes.capture(original, session.stdin)
        if status:
            os.write(2, messages)
            raise NativeFailed(status) from None


def _compile(session: Session, command: Command, unit: Unit, output: str) -> None:
    if unit.cached_object is not None:
        _write(output, unit.cached_object)
        return
    assert unit.outcome is not None and unit.outcome.text is not None
    text, extra_flags = unit.outcome.text, unit.outcome.flags
    key = keys.object_key(command, unit.outcome_key, text, extra_flags)
    if key and (stored := cache.load(key)) is not None:
        _write(output, stored)
    else:
        path = session.write_scratch(stem(unit.source) + ".i", text.encode("latin-1"))
        processes.run_step("compiling the generated C", steps.compile_text(command, extra_flags, path, output))
        if not key or not os.path.isfile(output):
            return
        with open(output, "rb") as result:
            cache.store(key, result.read())
    if unit.shortcut:
        cache.store(unit.shortcut, key.encode())


def _write(output: str, data: bytes) -> None:
    with open(output, "wb") as stream:
        stream.write(data)
