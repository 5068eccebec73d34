"""This pass turns elements into accesses through pointers, with strength reduction in innermost loops.

    for k = lo..hi:                    pb = b + lo*n + j; pa = a + i*n + lo
        b[k*n + j], a[i*n + k]   =>    for (at = 0, far = 0; at <= hi - lo; at++, far += n) pb[far], pa[at]

References with the same stride share one induction variable. If the counter has no other use, one of those replaces it
in the loop's test.
"""

from __future__ import annotations

from collections.abc import Sequence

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
from pace.support.records import replace
from pace.tao.memory import Reference, assigned, element_of, offset, stride_along, surely_evaluated, table_subscripts
from pace.tao.scalar.replacement import runs_at_all


def lower_addresses(code: Code, line_bytes: int, costs: Costs = DEFAULT_COSTS) -> Code:
    """Lowers every reference in the code. `line_bytes` and `costs` matter only for the prefetches of vector loads."""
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
    """Returns the pointer that these entries of the array's tables give."""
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
    """Returns the pointer from which the element's offset counts."""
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


def _column_prefetches(
    loop: For,
    body: tuple[Instruction, ...],
    bases: dict[tuple[Expr, Poly], Var],
    inductions: dict[Poly, Symbol],
    line_bytes: int,
    costs: Costs,
) -> list[Instruction]:
    """Returns prefetches for vectors with a long stride. The hardware follows no stride that crosses pages."""
    found: dict[Instruction, None] = {}
    for vector in (node for node in surely_evaluated(body) if isinstance(node, Slice) and not node.first.array.owned):
        element, size = vector.first, vector.first.type.bits // 8
        stride, base = stride_along(element, loop.counter), bases.get(_stream(element))
        if base and stride and (not stride.is_constant or abs(stride.constant) * size >= costs.prefetch_stride_bytes):
            ahead = (stride * max(costs.prefetch_ahead_iterations, loop.step) + inductions[stride]) * size
            first = offset(element).constant * size
            for byte in (first, first + vector.type.lanes * size - 1):
                found[_prefetch(base, ahead + byte // line_bytes * line_bytes)] = None
    return list(found) if len(found) <= costs.most_prefetches else []


def _reduce_strength(loop: For, body: tuple[Instruction, ...], line_bytes: int, costs: Costs) -> Code:
    counter, variables = loop.counter, assigned(body)
    start = poly(counter) if loop.is_remainder else loop.lower
    bases: dict[tuple[Expr, Poly], Var] = {}
    inductions: dict[Poly, Symbol] = {}
    before: list[Instruction] = []

    for node in surely_evaluated(body):
        if isinstance(node, Reference) and (key := _stream(element := element_of(node))) not in bases:
            stride = stride_along(element, counter)
            if stride is None or any(not variables.isdisjoint(s.symbols()) for s in element.subscripts):
                continue
            bases[key] = Var(Symbol(f"{element.array.name}_at", key[0].type))
            first = offset(element).substitute({counter: start}) - offset(element).constant
            before.append(Assign(bases[key], Offset(key[0], Index(first, INDEX), key[0].type)))
            if stride.terms:
                inductions.setdefault(stride, Symbol("at"))

    def rewrite(expr: Expr) -> Expr:
        if isinstance(expr, Element | Slice) and (base := bases.get(_stream(element := element_of(expr)))):
            stride = stride_along(element, counter)
            advanced = poly(inductions[stride]) if stride in inductions else poly(0)
            return _at(base, advanced + offset(element).constant, expr)
        return _direct(expr) if isinstance(expr, Reference) else map_children(expr, rewrite)

    prefetches = _column_prefetches(loop, body, bases, inductions, line_bytes, costs)
    lowered = (*prefetches, *map_instructions(body, rewrite))
    if not bases:
        return (replace(loop, body=(Block(lowered),)),)
    reduced = replace(loop, body=(Block(lowered),), derived=tuple((w, s * loop.step) for s, w in inductions.items()))
    primary = next((stride for stride in inductions if stride.is_constant and stride.constant > 0), None)
    if primary is not None and not loop.is_remainder and not _mentions(lowered, counter):
        others = tuple(pair for pair in reduced.derived if pair[0] is not inductions[primary])
        last, step = (loop.upper - loop.lower) * primary, loop.step * primary.constant
        reduced = For(inductions[primary], poly(0), last, reduced.body, step, derived=others)
    code = (Block(tuple(before)), reduced)
    # A row pointer may be loaded only if the loop runs.
    return (Branch(runs_at_all(loop), code),) if any(isinstance(row, Load) for row, _ in bases) else code


def _mentions(body: tuple[Instruction, ...], counter: Symbol) -> bool:
    targets = [Assign(Var(counter), assignment.target) for assignment in assignments(body)]
    return any(isinstance(node, Index) and counter in node.value.symbols() for node in evaluated([*body, *targets]))
