"""These are the interfaces through which the runtime adds its code to a nest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from pace.ir.expr import Expr
from pace.ir.loops import CallStatement, Code
from pace.pao.codegen.version import Version
from pace.tao.emit.instrumentation import Instrumentation


class Probes(Protocol):
    """Probes observe a nest as it runs, and change nothing that it does."""

    def observe_sizes(self) -> Sequence[CallStatement]:
        """Returns the calls that record the nest's parameters, once they have been read."""

    def note(self, reason: str) -> CallStatement:
        """Returns a call that records why the original nest runs, should it run. A later call overrides it."""

    def note_version(self, name: str) -> CallStatement:
        """Returns a call that records that the version of this name is launched."""

    def instrumentation(self, stem: str) -> Instrumentation:
        """Returns what the calls need around them. It is asked last, and its own names start with `stem`."""


class Selector(Protocol):
    """A selector chooses among versions from state that it keeps at run time, as the online tuner does."""

    #: Their conditions test variables that the code of `around` sets.
    versions: Sequence[Version]
    #: What a profile says when the selector chooses none of them, so that the original nest runs.
    reason_for_original: str

    def around(self, choice: Code, most_threads: Expr | None) -> Code:
        """Returns code that sets the variables and then runs `choice`, once or for one part of the nest at a time.

        `most_threads` is None if no version has parallel loops. Otherwise the code may lower `THREADS` from it.
        """

    def instrumentation(self, stem: str) -> Instrumentation:
        """Returns what that code needs around it. It is asked last, and its own names start with `stem`."""
