"""To guard `fmin` and `fmax`, the elements that the nest reads of an array are searched for a -0."""

from __future__ import annotations

from pace.ir.expr import Array, Assign, Binary, Const, Element, Primitive, Var, reads, symbols
from pace.ir.loops import Block, Branch
from pace.ir.poly import all_of, any_of, equal, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import INT, Symbol
from pace.pao.codegen.generate import scan
from pace.pao.codegen.guard import Guard, fall_back
from pace.tao.memory import surely_evaluated
from pace.tao.vectors import SIGNED


def scan_for_negative_zero(guard: Guard, array: Array) -> None:
    """Adds the search, or raises `Declined` unless the source is sure to touch every element that it may read."""
    indices, bridge, bits = [Symbol("at") for _ in array.strides], guard.bridge, SIGNED[array.element.bits]
    uses = [(s, e, all_of(s.domain, *map(equal, indices, e.subscripts))) for s, e in guard.uses[array]]
    read = [where for statement, element, where in uses if element in reads(statement.body)]
    sure = [where for statement, element, where in uses if element in set(surely_evaluated(statement.body))]
    is_indirect = any(
        one.symbol in symbols(element) for statement, element, _ in uses for one in statement.data_subscripts
    )
    if is_indirect or not bridge.projection(any_of(*read), indices).is_subset(
        bridge.projection(any_of(*sure), indices)
    ):
        raise Declined(Why.ZEROS_DEPEND_ON_DATA(array.name))
    value, found = Primitive("bits", (Element(array, tuple(map(poly, indices))),), bits), Var(Symbol("found", INT))
    look = Assign(found, Binary("|", found, Binary("==", value, Const(bits.lowest, bits), INT), INT))
    guard.code += [
        Block((Assign(found, Const(0, INT)),)),
        *scan(bridge, indices, bridge.project(read, indices), (Block((look,)),), guard.uses[array][0][0]),
        Branch(found, fall_back(f"{array.name} holds a -0, which fmin or fmax could meet")),
    ]
