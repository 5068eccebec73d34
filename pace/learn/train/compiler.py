"""These protocols say what training needs of the compiler.

The compiler uses the learned models, so it stands above this package, and `pace learn` hands it in.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from pace.ir.nest import Nest
from pace.machine.model import Machine
from pace.toolchain.command import Command
from pace.toolchain.target import Target


class GeneratedCode(NamedTuple):
    """Generated code is preprocessed C, with the flags that compiling it needs besides the user's."""

    text: str
    flags: tuple[str, ...] = ()


class SourceFile(Protocol):
    """A source file is a preprocessed C file, with the target and the machine for which it is compiled."""

    #: A plan calls the file by this name.
    name: str
    text: str
    target: Target
    machine: Machine

    def outermost_nests(self, function: str) -> list[Nest | None]:
        """Returns the nest of each outermost SCoP candidate of a function, or None for one that has no nest.

        It raises `Declined` if the function as a whole cannot be modelled.
        """

    def all_nests(self) -> Iterator[Nest]:
        """Yields every nest that a compile could optimize, including those inside other nests."""

    def compile(self, plan: str, *, parallel: bool) -> GeneratedCode | None:
        """Optimizes the file under a plan, and returns None if the plan could not be followed.

        It raises `Fault` if PACE itself fails.
        """


class Compiler(Protocol):
    """A compiler gives training the files that it times, and those that the online tuner has timed."""

    def read(self, command: Command, machine: Machine | None) -> SourceFile:
        """Preprocesses the command's one source file, or raises `StepFailed`.

        The file is optimized for `machine`, or else for the stored machine description. No learned model and no
        profitability check takes part, so the code that a plan asks for is the code that runs.
        """

    def compiled_online(self, nest: str) -> SourceFile | None:
        """Returns the file of the latest `--pace-online` compile of a nest of this name, if it is still cached."""
