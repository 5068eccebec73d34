"""A summary is all that the partitioner keeps of one file. It is plain data, so that it can be cached."""

from __future__ import annotations

from typing import Any, NamedTuple

from pace.aap.facts.layouts import Layouts, Member

#: Weights pair each callee with how often it is called.
Weights = tuple[tuple[str, float], ...]


class NestSummary(NamedTuple):
    """This summarizes an outermost loop that holds another loop or a call."""

    name: str
    line: int
    #: These estimate the statements that run, and the calls that are made, in one call of the function.
    cost: float
    calls: Weights
    #: This tells whether it has a loop in a loop even before inlining.
    is_deep: bool


class Effects(NamedTuple):
    """The effects of some code are the global and static variables that it reads and writes (its mod/ref sets)."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    reads_through_pointers: bool = False
    writes_through_pointers: bool = False
    #: This says why the code may do anything at all, or is "".
    unknown: str = ""


class Argument(NamedTuple):
    """An argument is a constant, or the position of a parameter of the caller that is passed on, or neither."""

    value: int | None = None
    position: int | None = None


class FunctionSummary(NamedTuple):
    """This summarizes one function. Its `cost` estimates the statements of its own that run in one call."""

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
    is_importable: bool
    calls_pointers: bool
    cost: float
    calls: Weights
    nests: tuple[NestSummary, ...]
    effects: Effects
    #: This has the name of each invariant integer parameter that the nests depend on, and "" for any other.
    sizes: tuple[str, ...]
    #: The calls in the file prove that these pointer parameters do not alias.
    no_alias: tuple[str, ...]
    #: This lists each call, with its arguments or with None if they are not known.
    arguments: tuple[tuple[str, tuple[Argument, ...] | None], ...]


class FileSummary(NamedTuple):
    """This summarizes one file."""

    hash: str
    #: Files with equal semantics may import each other's functions. It is "" if pace-cc leaves the file to the native
    #: compiler.
    semantics: str
    functions: tuple[FunctionSummary, ...]
    #: The file takes the addresses of these functions.
    address_taken: tuple[str, ...]
    layouts: Layouts
    #: `indivisible` says why the file must stay one unit, or is "". Each set of `inseparable` shares a unit.
    indivisible: str
    inseparable: tuple[tuple[str, ...], ...]


def from_json(data: Any) -> FileSummary:
    """Rebuilds a summary from the nested lists that JSON makes of it."""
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
