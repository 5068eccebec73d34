"""Elements become loads through pointers, with strength reduction and test replacement in innermost loops.

for k = lo..hi: b[k*n + j], a[i*n + k]   =>   pb = b + lo*n + j; pa = a + i*n + lo
                                              for (at = 0, far = 0; at <= hi - lo; at++, far += n) pb[far], pa[at]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pace.ir.expr import (
    Array,
    Assign,
    Cast,
    Element,
    Expr,
    Index,
    Instruction,
    Load,
    Offset,
    Primitive,
    Slice,
    Var,
    assignments,
    evaluated,
    map_children,
    map_instructions,
)
from pace.ir.loops import Block, Branch, Code, For, Node, join_blocks, map_bodies
from pace.ir.poly import Poly, poly
from pace.ir.types import INDEX, VOID, Pointer, Symbol, Type
from pace.machine.costs import DEFAULT_COSTS, Costs
from pace.tao.memory import Reference, assigned, element_of, offset, stride_along, surely_evaluated, table_subscripts
from pace.tao.scalar.replacement import runs_at_all


def lower_addresses(code: Code, line_bytes: int, costs: Costs = DEFAULT_COSTS) -> Code:
    result: list[Node] = []
    for node in code:
        if isinstance(node, Block):
            result.append(Block(map_instructions(node.instructions, _direct)))
        elif isinstance(node, For) and len(node.body) == 1 and isinstance(node.body[0], Block) and not node.parallel:
            result += _reduce_strength(node, node.body[0].instructions, line_bytes, costs)
        else:
            result.append(map_bodies(node, lambda block: lower_addresses(block, line_bytes, costs)))
    return join_blocks(result)


def row_pointer(array: Array, picks: Sequence[Poly]) -> Expr:
    """The pointer that these entries of the array's tables give."""
    assert array.base
    pointer: Expr = Var(array.base)
    kind: Type = Pointer(array.element)
    for _ in range(array.strides.count(None)):
        kind = Pointer(kind)
    if pointer.type != kind:
        pointer = Cast(pointer, kind)
    for subscript in picks:
        assert isinstance(kind, Pointer)
        pointer, kind = Load(Offset(pointer, Index(subscript, INDEX), kind), kind.target), kind.target
    return pointer


def _row(element: Element) -> Expr:
    """The pointer from which the element's offset counts."""
    return row_pointer(element.array, table_subscripts(element))


def _at(pointer: Expr, distance: Poly, reference: Reference) -> Load:
    return Load(Offset(pointer, Index(distance, INDEX), pointer.type), reference.type)


def _direct(expr: Expr) -> Expr:
    if isinstance(expr, Reference):
        return _at(_row(element_of(expr)), offset(element_of(expr)), expr)
    return map_children(expr, _direct)


def _stream(element: Element) -> tuple[Expr, Poly]:
    return _row(element), offset(element).varying


def _prefetch(pointer: Expr, distance: Poly) -> Instruction:
    return Assign(Load(pointer, VOID), Primitive("prefetch", (pointer, Index(distance, INDEX)), VOID))


def _down_columns(
    loop: For,
    body: tuple[Instruction, ...],
    anchors: dict[tuple[Expr, Poly], Var],
    walkers: dict[Poly, Symbol],
    line_bytes: int,
    costs: Costs,
) -> list[Instruction]:
    """Prefetches for vectors with a long stride. The hardware follows rows, and no stride that crosses pages."""
    found: dict[Instruction, None] = {}
    for vector in (node for node in surely_evaluated(body) if isinstance(node, Slice) and not node.first.array.owned):
        element, size = vector.first, vector.first.type.bits // 8
        stride, anchor = stride_along(element, loop.counter), anchors.get(_stream(element))
        if anchor and stride and (not stride.is_constant or abs(stride.constant) * size >= costs.prefetch_stride_bytes):
            ahead = (stride * max(costs.prefetch_ahead_iterations, loop.step) + walkers[stride]) * size
            first = offset(element).constant * size
            for byte in (first, first + vector.type.lanes * size - 1):
                found[_prefetch(anchor, ahead + byte // line_bytes * line_bytes)] = None
    return list(found) if len(found) <= costs.most_prefetches else []


def _reduce_strength(loop: For, body: tuple[Instruction, ...], line_bytes: int, costs: Costs) -> Code:
    counter, variables = loop.counter, assigned(body)
    start = poly(counter) if loop.is_remainder else loop.lower
    anchors: dict[tuple[Expr, Poly], Var] = {}
    walkers: dict[Poly, Symbol] = {}
    before: list[Instruction] = []

    for node in surely_evaluated(body):
        if isinstance(node, Reference) and (key := _stream(element := element_of(node))) not in anchors:
            stride = stride_along(element, counter)
            if stride is None or any(not variables.isdisjoint(s.symbols()) for s in element.subscripts):
                continue
            anchors[key] = Var(Symbol(f"{element.array.name}_at", key[0].type))
            first = offset(element).substitute({counter: start}) - offset(element).constant
            before.append(Assign(anchors[key], Offset(key[0], Index(first, INDEX), key[0].type)))
            if stride.terms:
                walkers.setdefault(stride, Symbol("at"))

    def rewrite(expr: Expr) -> Expr:
        if isinstance(expr, Element | Slice) and (anchor := anchors.get(_stream(element := element_of(expr)))):
            stride = stride_along(element, counter)
            walked = poly(walkers[stride]) if stride in walkers else poly(0)
            return _at(anchor, walked + offset(element).constant, expr)
        return _direct(expr) if isinstance(expr, Reference) else map_children(expr, rewrite)

    prefetches = _down_columns(loop, body, anchors, walkers, line_bytes, costs)
    lowered = (*prefetches, *map_instructions(body, rewrite))
    if not anchors:
        return (replace(loop, body=(Block(lowered),)),)
    reduced = replace(loop, body=(Block(lowered),), derived=tuple((w, s * loop.step) for s, w in walkers.items()))
    leader = next((stride for stride in walkers if stride.is_constant and stride.constant > 0), None)
    if leader is not None and not loop.is_remainder and not _mentions(lowered, counter):
        others = tuple(pair for pair in reduced.derived if pair[0] is not walkers[leader])
        last, step = (loop.upper - loop.lower) * leader, loop.step * leader.constant
        reduced = For(walkers[leader], poly(0), last, reduced.body, step, derived=others)
    code = (Block(tuple(before)), reduced)
    # A row pointer may be loaded only if the loop runs.
    return (Branch(runs_at_all(loop), code),) if any(isinstance(row, Load) for row, _ in anchors) else code


def _mentions(body: tuple[Instruction, ...], counter: Symbol) -> bool:
    targets = [Assign(Var(counter), assignment.target) for assignment in assignments(body)]
    return any(isinstance(node, Index) and counter in node.value.symbols() for node in evaluated([*body, *targets]))
