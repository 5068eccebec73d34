"""Putting optimized code in the place of the native compiler's outputs."""

import os

from pace.driver import cache, flags, processes, steps
from pace.driver.command import Command, stem
from pace.driver.session import NativeFailed, Session
from pace.driver.unit import Unit
from pace.native import compiler_identity

#: Variables that change what the compiler makes of preprocessed text.
_VARIABLES = ("PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "SOURCE_DATE_EPOCH")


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
    assert unit.outcome is not None and unit.outcome.text is not None
    text = unit.outcome.text
    settings = steps.compile_settings(command, unit.outcome.flags)
    # The assembler's own includes are inputs that the key does not cover.
    is_cacheable = not command.having(flags.SIDE_FILES) and ".incbin" not in text and ".include" not in text
    key = _object_key(command, unit, settings, text)
    if is_cacheable and (stored := cache.load(key)) is not None:
        with open(output, "wb") as stream:
            stream.write(stored)
        return
    path = session.write_scratch(stem(unit.source) + ".i", text.encode("latin-1"))
    processes.run_step("compiling the generated C", steps.compile_text(command, settings, path, output))
    if is_cacheable and os.path.isfile(output):
        with open(output, "rb") as result:
            cache.store(key, result.read())


def _object_key(command: Command, unit: Unit, settings: list[str], text: str) -> str:
    has_debug = any(flag.startswith(("-g", "-flto")) for flag in settings)
    place = [os.getcwd(), os.environ.get("PWD", "")] if has_debug else []
    variables = [os.environ.get(name, "") for name in _VARIABLES]
    return cache.key(unit.key, text, compiler_identity(command.native), *variables, *place, *settings)
