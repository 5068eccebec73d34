"""Finds the parameters to which every call in sight passes one constant."""

from __future__ import annotations

from typing import NamedTuple

from pace.aap.program.graph import CallGraph, Node
from pace.aap.program.summary import Argument

#: Each compile preprocesses every file that a constant came from.
MAX_FILES = 8


class Constant(NamedTuple):
    value: int
    files: frozenset[str]


def constants_of(graph: CallGraph) -> dict[Node, dict[int, Constant]]:
    """By each function, and then by its parameters' places."""
    calls: dict[Node, list[tuple[Node, tuple[Argument, ...] | None]]] = {node: [] for node in graph.functions}
    for caller, function in graph.functions.items():
        for name, arguments in function.arguments:
            for callee in graph.resolve(caller.file, name):
                calls[callee].append((caller, arguments))
    found: dict[Node, dict[int, Constant]] = {}
    for node in (node for cycle in graph.cycles for node in cycle):
        function = graph.functions[node]
        is_hidden = node in graph.addressed or function.is_entry or node.name == "main"
        if is_hidden or not calls[node] or not (function.is_static or graph.looks_closed):
            continue
        found[node] = {}
        for place in range(len(function.sizes)):
            # A function that hands a parameter on to itself leaves it as it is.
            others = [(by, given) for by, given in calls[node] if (by, _at(given, place).place) != (node, place)]
            passed = [_value(_at(given, place), by, found) for by, given in others]
            known = [one for one in passed if one]
            files = frozenset[str]().union(*(one.files for one in known))
            if len(known) == len(passed) and len({one.value for one in known}) == 1 and len(files) <= MAX_FILES:
                found[node][place] = Constant(known[0].value, files)
    return found


def _at(arguments: tuple[Argument, ...] | None, place: int) -> Argument:
    return arguments[place] if arguments and place < len(arguments) else Argument()


def _value(argument: Argument, caller: Node, found: dict[Node, dict[int, Constant]]) -> Constant | None:
    if argument.value is not None:
        return Constant(argument.value, frozenset({caller.file}))
    above = found.get(caller, {}).get(argument.place) if argument.place is not None else None
    return above and Constant(above.value, above.files | {caller.file})
