"""These are the interprocedural facts of a version 2 plan. None is taken on trust: `pace.aap.facts` checks each."""

from __future__ import annotations

from pace.plan.spelling import name_or_quoted, quoted
from pace.support.records import Placed


class _Located(Placed, frozen=True, kw_only=True):
    """A fact has a line and a column in its plan, which do not count when facts are compared."""

    line: int = 0
    column: int = 0


class Source(_Located, frozen=True):
    """This names a file that facts came from, and how to preprocess it. `folder` is relative to the plan's."""

    name: str
    hash: str
    folder: str
    spelling: str
    flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        place = f"in {quoted(self.folder)} as {quoted(self.spelling)}"
        return f"source {quoted(self.name)} hash {quoted(self.hash)} {place}{_listed('with', self.flags)}"


class Export(_Located, frozen=True):
    """Other files inline this function."""

    function: str

    def __str__(self) -> str:
        return f"export {name_or_quoted(self.function)}"


class Pad(_Located, frozen=True):
    """An array is padded by adding `amounts` to every extent but the first.

    `files` share the array or the functions that use it, and the first of them defines it.
    """

    array: str
    amounts: tuple[int, ...]
    files: tuple[str, ...] = ()

    def __str__(self) -> str:
        amounts = ", ".join(map(str, self.amounts))
        return f"pad {name_or_quoted(self.array)}: {amounts}{_listed('across', self.files)}"


class Inline(_Located, frozen=True):
    """The function of the section inlines this function from another file."""

    function: str
    file: str

    def __str__(self) -> str:
        return f"inline {name_or_quoted(self.function)} from {quoted(self.file)}"


class Assume(_Located, frozen=True):
    """Every call in these files passes this value."""

    parameter: str
    value: int
    files: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"assume {name_or_quoted(self.parameter)} = {self.value}{_listed('from', self.files)}"


class Apart(_Located, frozen=True):
    """These pointer parameters do not alias: they point into different objects."""

    parameters: tuple[str, ...]

    def __str__(self) -> str:
        return f"apart {', '.join(map(name_or_quoted, self.parameters))}"


FileFact = Source | Export | Pad
FunctionFact = Inline | Assume | Apart
Fact = FileFact | FunctionFact


def _listed(word: str, texts: tuple[str, ...]) -> str:
    return f" {word} {' '.join(map(quoted, texts))}" if texts else ""
