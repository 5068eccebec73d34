"""This module reads the commands that gcc's or clang's driver prints under `-###`."""

import os

from pace.toolchain import processes, response
from pace.toolchain.command import Command
from pace.toolchain.native import compiler_identity

#: `-pipe` keeps temporary names out of the answer. `-grecord-gcc-switches` makes clang repeat its own command line,
#: configuration files and overrides included, and not just what it makes of that for its front end.
_DRY_RUN_FLAGS = ("-pipe", "-grecord-gcc-switches", "-###")
_FOLDER_FLAGS = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")


class NoAnswer(Exception):
    """The program did not say how it compiles C."""


class DryRun:
    """A dry run is what the compiler's driver would run for some arguments.

    Making one raises `StepFailed` if the driver fails, and `NoAnswer` if it shows no compile of C.
    """

    def __init__(self, native: list[str], arguments: list[str]) -> None:
        status, output, messages = processes.capture(response.fit(native, [*arguments, *_DRY_RUN_FLAGS]))
        if status:
            raise processes.StepFailed(
                f"asking for the compiler's flags failed: {processes.cause_of(status, messages)}"
            )
        lines = os.fsdecode(messages + output).split("\n")
        self._jobs = [response.split(line) for line in lines if line.startswith(" ") and line.strip()]
        #: This is the gcc that a wrapper runs, or "" for another compiler.
        self.gcc = _setting(lines, "COLLECT_GCC")
        #: These are the flags of gcc's driver, some of which its `cc1` never sees.
        self.driver_flags = Command(native, response.split(_setting(lines, "COLLECT_GCC_OPTIONS")))
        #: These are the flags under which the C is compiled, spelled as a user would.
        self.flags = Command(native, self._words())

    def identity(self) -> str:
        """Returns a text that changes with any program that runs, and with any argument except the names of files."""
        outputs = {job[job.index("-o") + 1] for job in self._jobs if "-o" in job[:-1]}
        arguments = [word for job in self._jobs for word in job[1:] if not word.startswith(_FOLDER_FLAGS)]
        programs = [compiler_identity(job[:1]) for job in self._jobs]
        return repr((programs, [word for word in arguments if word not in outputs]))

    def _words(self) -> list[str]:
        for job in self._jobs:
            if "-cc1" in job and "-dwarf-debug-flags" in job and job[-2] in ("c", "cpp-output"):
                return _recorded_words(job[job.index("-dwarf-debug-flags") + 1])[1:]
            if any(os.path.basename(word) == "cc1" for word in job):
                is_native = "-march=native" in self.driver_flags.switches()
                return _with_march_native(job) if is_native else job
        raise NoAnswer


def _setting(lines: list[str], name: str) -> str:
    return next((line.partition("=")[2] for line in lines if line.startswith(f"{name}=")), "")


def _recorded_words(line: str) -> list[str]:
    """Splits the command line that clang recorded. clang escapes spaces and backslashes, and nothing else."""
    return response.split(line.replace('"', '\\"').replace("'", "\\'"))


def _with_march_native(words: list[str]) -> list[str]:
    """Restores `-march=native`, which gcc expands to a processor and a flag for each extension.

    A `-mno-` flag from that expansion must not be taken for one with which the user forbids an extension.
    """
    start = end = next((index for index, word in enumerate(words) if word.startswith("-march=")), len(words))
    while end < len(words) and words[end].startswith("-m") and not words[end].startswith("-mtune="):
        end += 1
    return [*words[:start], "-march=native", *words[end:]]
