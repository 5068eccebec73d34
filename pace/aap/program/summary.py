"""All that the partitioner keeps of one file. It is plain data, so that it can be cached."""

from __future__ import annotations

from typing import Any, NamedTuple

from pace.aap.facts.layouts import Layouts, Member

#: Each callee with how often it is called.
Weights = tuple[tuple[str, float], ...]


class NestSummary(NamedTuple):
    name: str
    line: int
    #: Estimates for one call of the function: the statements that run, and the calls that are made.
    cost: float
    calls: Weights
    #: Whether it has a loop in a loop, without help from a callee.
    is_deep: bool


class Effects(NamedTuple):
    """Of a function's own statements."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    reads_through_pointers: bool = False
    writes_through_pointers: bool = False
    #: Why it may do anything at all, or "".
    unknown: str = ""


class Argument(NamedTuple):
    """A constant, or the place of a parameter of the caller's that is handed on, or neither."""

    value: int | None = None
    place: int | None = None


class FunctionSummary(NamedTuple):
    name: str
    line: int
    tokens: int
    is_static: bool
    #: It is weak, or a shared library's that may be interposed.
    is_replaceable: bool
    #: The system calls it, or assembly may.
    is_entry: bool
    is_marked_cold: bool
    has_loops: bool
    is_promising: bool
    #: Another file could inline it.
    is_portable: bool
    calls_pointers: bool
    cost: float
    calls: Weights
    nests: tuple[NestSummary, ...]
    effects: Effects
    #: For each parameter, its name if it is an integer that the nests depend on and that keeps its value, or "".
    sizes: tuple[str, ...]
    #: The pointer parameters that the file's calls prove to be apart.
    apart: tuple[str, ...]
    #: Each call, with its arguments or None if they are out of sight.
    arguments: tuple[tuple[str, tuple[Argument, ...] | None], ...]


class FileSummary(NamedTuple):
    hash: str
    #: Files with the same meaning may exchange functions. "" if pace-cc leaves the file to the native compiler.
    meaning: str
    functions: tuple[FunctionSummary, ...]
    #: The functions whose address the file takes.
    addressed: tuple[str, ...]
    layouts: Layouts
    #: Why the file must stay one unit, or ""; and the functions that must share a unit.
    indivisible: str
    ties: tuple[tuple[str, ...], ...]


def from_json(data: Any) -> FileSummary:
    summary = FileSummary(*_as_tuples(data))
    members, links, externals = summary.layouts
    layouts = Layouts(tuple(Member(*member) for member in members), links, externals)
    return summary._replace(functions=tuple(map(_function, summary.functions)), layouts=layouts)


def _function(fields: Any) -> FunctionSummary:
    function = FunctionSummary(*fields)
    arguments = ((callee, given and tuple(Argument(*one) for one in given)) for callee, given in function.arguments)
    return function._replace(
        nests=tuple(NestSummary(*nest) for nest in function.nests),
        effects=Effects(*function.effects),
        arguments=tuple(arguments),
    )


def _as_tuples(data: Any) -> Any:
    return tuple(map(_as_tuples, data)) if isinstance(data, list) else data
