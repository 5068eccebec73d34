"""This module finds the flags that a source is really compiled under, and the target that they describe.

Wrappers, spec files and configuration files add flags to those of the user's command line.
"""

from __future__ import annotations

import os

from pace.support import cache
from pace.toolchain import environment, flags, processes, steps
from pace.toolchain.command import Argument, Command, level_refusal
from pace.toolchain.dryrun import DryRun, NoAnswer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pace.toolchain.target import Target

#: An unknown flag matters only if it starts with one of these. A toolchain has many others for finding its own parts.
_CODE_FLAGS = ("-f", "-m", "-Xclang", "-Xpreprocessor")
_SWITCHES = ("-f", "-m", "-O", "-g", "-std=", "-ansi")
#: gcc's driver tells `cc1` about the step in these.
_STEP_SWITCHES = ("-fpreprocessed", "-fworking-directory", "-grecord-")


class EffectiveFlags:
    """The effective flags of a source come from a dry run of its compile. Finding them may raise `StepFailed`."""

    def __init__(self, command: Command, source: str) -> None:
        #: This says why the source must pass through, or is "". After a refusal, the other attributes are not reliable.
        self.refusal = ""
        #: These name the flags that cause the refusal, where the user may not expect them to.
        self.warnings: list[str] = []
        self.flags = command
        #: This text stands for the compile in the cache's keys.
        self.identity = ""
        #: PACE's own steps must be given these flags, because only the compile of a source would get them.
        self.for_preprocessing: list[str] = []
        self.for_compiling: list[str] = []
        language = ["-x", "c"] * (not source.endswith(".c"))
        try:
            run = DryRun(command.native, [*command.words(flags.PLAIN), "-c", *language, source, "-o", os.devnull])
            self.flags, self.identity = run.flags, run.identity()
            self._find_refusal(run)
            if not self.refusal:
                self._compare_steps(command, source)
        except NoAnswer:
            self.refusal = "the native compiler does not show under -### how it compiles C"
            self.warnings = [self.refusal]

    @property
    def has_side_files(self) -> bool:
        return bool(self.flags.having(flags.SIDE_FILES))

    @property
    def for_probing(self) -> list[str]:
        """Returns the flags for listing the predefined macros, which is neither a compile nor a step on the source."""
        return _switches(self.flags) if self.for_preprocessing or self.for_compiling else []

    def _find_refusal(self, run: DryRun) -> None:
        found = [*run.flags.having(*flags.REFUSALS), *run.driver_flags.having(flags.FREESTANDING)]
        found = [one for one in found if one.role != flags.UNKNOWN or one.words[0].startswith(_CODE_FLAGS)]
        if any(one.role == flags.UNKNOWN for one in found) and (gcc := environment.real_program(run.gcc)):
            # What gcc was configured to add is no more than its idea of the target, which the macros tell.
            defaults = DryRun([gcc], ["-c", "-x", "c", "-", "-o", os.devnull]).flags.words(flags.UNKNOWN)
            found = [one for one in found if one.words[0] not in defaults]
        reasons = {_reason(one): one.role for one in found}
        self.warnings = [reason for reason, role in reasons.items() if role not in flags.DELIBERATE]
        self.refusal = next(iter(reasons), level_refusal(run.flags.level))

    def _compare_steps(self, command: Command, source: str) -> None:
        """Finds the flags that PACE's steps lack. A spec file or a script may add one only for `-c` or a `.c` file."""
        key = cache.key("missing flags", self.identity, str(os.stat(flags.__file__).st_mtime_ns))
        if (stored := cache.load(key)) is None:
            plain = command.words(flags.PLAIN)
            preprocessing = DryRun(command.native, [*plain, "-E", "-x", "c", source]).flags
            compiling = DryRun(command.native, [*plain, "-c", *steps.TEXT, "-", "-o", os.devnull]).flags
            seen = [one.words for one in preprocessing.having(flags.PREPROCESSOR)]
            unseen = [
                word for one in self.flags.having(flags.PREPROCESSOR) if one.words not in seen for word in one.words
            ]
            missing = ([*self._switches_for(preprocessing), *unseen], self._switches_for(compiling))
            stored = os.fsencode("\0\0".join(map("\0".join, missing)))
            cache.store(key, stored)
        self.for_preprocessing, self.for_compiling = (
            part.split("\0") if part else [] for part in os.fsdecode(stored).split("\0\0")
        )

    def _switches_for(self, step: Command) -> list[str]:
        """Returns all of the compile's switches if the step lacks any, since the last flag of a kind decides."""
        wanted = _switches(self.flags)
        return [] if set(wanted) <= set(_switches(step)) else wanted


def target_of(command: Command, effective: EffectiveFlags) -> tuple[Target, str]:
    """Returns the target of a compile, and the listing of the predefined macros from which it is derived."""
    from pace.toolchain import probe  # It imports typing, which a compile that the cache answers is spared.

    step = steps.list_macros(command, *effective.for_probing)
    macros = processes.run_step("listing the predefined macros", step).decode("latin-1")
    return probe.derive_target(probe.parse_macros(macros), effective.flags.switches(), effective.flags.level), macros


def _switches(command: Command) -> list[str]:
    alone = (one.words[0] for one in command.having(flags.PLAIN) if len(one.words) == 1)
    return [flag for flag in alone if flag.startswith(_SWITCHES) and not flag.startswith((*_STEP_SWITCHES, "-fplugin"))]


def _reason(argument: Argument) -> str:
    return f"{' '.join(argument.words)}, which the native compiler adds, {flags.REFUSALS[argument.role]}"
