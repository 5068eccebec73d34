"""This module puts optimized code in the place of the native compiler's outputs."""

from __future__ import annotations

import os

from pace.driver import keys
from pace.driver.session import NativeFailed, Session
from pace.driver.unit import Unit, optimize
from pace.support import cache
from pace.toolchain import environment, flags, processes, steps
from pace.toolchain.command import Command, stem
from pace.toolchain.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def replace_outputs(
    session: Session, original: list[str], command: Command, options: Options, units: list[Unit]
) -> None:
    """Compiles the optimized text of each unit, and links again if the command links.

    A nest that fails to compile is left out, and a source that fails even without its nests falls back to the native
    compile. Objects are written under their real names, because other files and the objects themselves mention those.
    """
    outputs = _Outputs(session, command, options)
    while not outputs.replace(units):
        status, _, messages = processes.capture(original, session.stdin)
        if status:
            environment.say(os.fsdecode(messages).removesuffix("\n"))
            raise NativeFailed(status)
        if not (units := [unit for unit in units if unit.is_optimized]):
            return
    for unit in units:
        if unit.direct_key and unit.object_key:
            cache.store(unit.direct_key, unit.object_key.encode())


class _Outputs:
    """These are the outputs of one command while they are being replaced."""

    def __init__(self, session: Session, command: Command, options: Options) -> None:
        self.session, self.command, self.options = session, command, options
        #: For a command that links, this holds each unit's object and the text that it was made of.
        self.objects: dict[Unit, tuple[str, str | None]] = {}
        #: This records whether the native compiler's object needed libm, before it was replaced.
        self.needs_libm: dict[Unit, bool | None] = {}

    def replace(self, units: list[Unit]) -> bool:
        """Returns False if a unit is no longer optimized, in which case a native output may be gone."""
        for unit in units:
            self.attempt([unit], self.compile)
        if self.command.stage:
            return all(unit.is_optimized for unit in units)
        self.attempt([unit for unit in units if unit.is_optimized], self.link)
        return any(unit.is_optimized for unit in units)

    def attempt(self, units: list[Unit], step: Callable[[list[Unit]], None]) -> None:
        """Runs a step. If it fails, the nests that cause the failure are found by bisection and left out."""
        try:
            try:
                step(units)
            except processes.StepFailed as failure:
                from pace.driver.bisection import drop_culprits

                for unit in units:
                    self.bypass_direct_key(unit)
                drop_culprits(units, lambda: step(units), failure)
                step(units)
        except Exception as error:
            for unit in units:
                unit.fault = processes.describe_fault(error)

    def bypass_direct_key(self, unit: Unit) -> None:
        """Goes back to the optimizer's result, since a directly cached object cannot be taken apart by nest."""
        unit.direct_key = None
        if unit.cached_object is not None:
            unit.cached_object = None
            optimize(self.session, self.command, self.options, unit)

    def compile(self, units: list[Unit]) -> None:
        """Compiles the units.

        One that has lost its last nest is still compiled, to see whether its text is at fault.
        """
        for unit in units:
            text = unit.result and unit.result.text
            if self.command.stage:
                self.compile_in_place(unit, self.command.output_of(unit.source))
            elif unit not in self.objects or self.objects[unit][1] != text:
                path = self.session.scratch(stem(unit.source) + ".o")
                _compile(self.session, self.command, unit, path)
                self.objects[unit] = path, text

    def compile_in_place(self, unit: Unit, output: str) -> None:
        if unit.result is None or self.command.stage != "-c" or not os.path.isfile(output):
            return _compile(self.session, self.command, unit, output)
        from pace.driver import libm

        is_called = libm.is_called(unit.result)
        if is_called and unit not in self.needs_libm:
            self.needs_libm[unit] = libm.is_needed(output)
        _compile(self.session, self.command, unit, output)
        if is_called and self.needs_libm[unit] is False and libm.is_needed(output):
            raise libm.NeedsLibm

    def link(self, units: list[Unit]) -> None:
        optimized = [unit for unit in units if unit.is_optimized]
        self.compile(optimized)
        objects = {unit.source: self.objects[unit][0] for unit in optimized}
        processes.run_step("linking the generated code", steps.link(self.command, objects), self.session.stdin)


def _compile(session: Session, command: Command, unit: Unit, output: str) -> None:
    if unit.cached_object is not None:
        _write(output, unit.cached_object)
        return
    assert unit.job and unit.effective and unit.result and unit.text is not None
    text, extra_flags = unit.result.text or unit.text, (*unit.effective.for_compiling, *unit.result.flags)
    key = keys.object_key(command, unit.effective, unit.result_key, text, extra_flags)
    if key and (stored := cache.load(key)) is not None:
        _write(output, stored)
    else:
        data = text.encode("latin-1")
        if command.having(flags.SIDE_FILES) or unit.effective.has_side_files:
            # Some are named after the input.
            step = steps.compile_text(
                command, extra_flags, session.write_scratch(stem(unit.source) + ".i", data), output
            )
        else:
            # Pipes need no room on a disk, and have no name that the object could record.
            step = steps.compile_text(command, (*extra_flags, "-pipe"), "-", output)
        processes.run_step("compiling the generated C", step, data)
        if not key or not os.path.isfile(output):
            return
        with open(output, "rb") as result:
            cache.store(key, result.read())
    unit.object_key = key


def _write(output: str, data: bytes) -> None:
    with open(output, "wb") as stream:
        stream.write(data)
