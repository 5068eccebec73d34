"""This interprocedural constant propagation finds the parameters to which every known call passes one constant."""

from __future__ import annotations

from typing import NamedTuple

from pace.aap.program.graph import CallGraph, Node
from pace.aap.program.summary import Argument

#: Each compile preprocesses every file that a constant came from.
MAX_FILES = 8


class Constant(NamedTuple):
    """A constant is a parameter's value, with the files through which it was propagated."""

    value: int
    files: frozenset[str]


def constants_of(graph: CallGraph) -> dict[Node, dict[int, Constant]]:
    """Returns the constant parameters of each function, by their positions."""
    calls: dict[Node, list[tuple[Node, tuple[Argument, ...] | None]]] = {node: [] for node in graph.functions}
    for caller, function in graph.functions.items():
        for name, arguments in function.arguments:
            for callee in graph.resolve(caller.file, name):
                calls[callee].append((caller, arguments))
    found: dict[Node, dict[int, Constant]] = {}
    for node in (node for component in graph.components for node in component):
        function = graph.functions[node]
        is_hidden = node in graph.address_taken or function.is_entry or node.name == "main"
        if is_hidden or not calls[node] or not (function.is_static or graph.looks_closed):
            continue
        found[node] = {}
        for position in range(len(function.sizes)):
            # A function that hands a parameter on to itself leaves it as it is.
            others = [
                (by, given) for by, given in calls[node] if (by, _at(given, position).position) != (node, position)
            ]
            passed = [_value(_at(given, position), by, found) for by, given in others]
            known = [one for one in passed if one]
            files = frozenset[str]().union(*(one.files for one in known))
            if len(known) == len(passed) and len({one.value for one in known}) == 1 and len(files) <= MAX_FILES:
                found[node][position] = Constant(known[0].value, files)
    return found


def _at(arguments: tuple[Argument, ...] | None, position: int) -> Argument:
    return arguments[position] if arguments and position < len(arguments) else Argument()


def _value(argument: Argument, caller: Node, found: dict[Node, dict[int, Constant]]) -> Constant | None:
    if argument.value is not None:
        return Constant(argument.value, frozenset({caller.file}))
    above = found.get(caller, {}).get(argument.position) if argument.position is not None else None
    return above and Constant(above.value, above.files | {caller.file})
