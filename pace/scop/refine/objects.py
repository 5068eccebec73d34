"""This pass turns the arrays and structs that a nest declares into scalar variables, or else private arrays."""

from collections.abc import Iterator
from itertools import pairwise

from pace.ir.expr import Array, Element, Expr, Var
from pace.ir.nest import Statement, statements
from pace.ir.poly import poly
from pace.ir.reasons import Why
from pace.ir.source import Declined, Location
from pace.ir.types import Symbol
from pace.scop.symbolic.state import State
from pace.scop.symbolic.values import in_units
from pace.scop.tree import Kill, Nodes, elements, map_statements, rewrite
from pace.support.records import replace


def privatize(state: State, nodes: Nodes) -> Nodes:
    """Replaces each local object by scalars if its subscripts are constants, and otherwise by a private array."""
    accesses: dict[Symbol, dict[Element, Location]] = {}
    for statement in statements(nodes):
        for element in elements(statement):
            if (base := element.array.base) and base in state.local_objects:
                accesses.setdefault(base, {}).setdefault(element, statement.location)
    if not accesses:
        return nodes
    replacement: dict[Expr, Expr] = {}
    parts: dict[Symbol, list[Symbol]] = {}
    for base, found in accesses.items():
        if _are_scalars(list(found)):
            parts[base] = [Symbol(base.name, element.type) for element in found]
            replacement.update(zip(found, map(Var, parts[base]), strict=True))
        else:
            replacement.update(_as_array(state.array_name(base.name), found, state.lifetimes[base]))

    def expand(statement: Statement) -> Iterator[Statement]:
        if isinstance(statement, Kill):
            yield replace(statement, symbols=tuple(p for one in statement.symbols for p in parts.get(one, (one,))))
        else:
            yield statement

    return rewrite(map_statements(nodes, expand), lambda node: replacement.get(node, node))


def _are_scalars(found: list[Element]) -> bool:
    if not all(element.subscripts[0].is_constant for element in found):
        return False
    spans = sorted((one.subscripts[0].constant, one.subscripts[0].constant + one.type.bits // 8) for one in found)
    return all(end <= start for (_, end), (start, _) in pairwise(spans))


def _as_array(name: str, found: dict[Element, Location], counters: tuple[Symbol, ...]) -> Iterator[tuple[Expr, Expr]]:
    """Maps the elements to a private array. One flat subscript is right for any shape, and needs no check."""
    array = Array(name, next(iter(found)).type)
    for element, location in found.items():
        subscript = in_units(element.subscripts[0], array.element.bits // 8)
        if element.type != array.element or subscript is None or not subscript.is_affine:
            raise Declined(Why.UNUSUAL_LOCAL_ARRAY(name), location)
        yield element, Element(array, (*map(poly, counters), subscript))
