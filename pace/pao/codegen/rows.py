"""To guard row pointers, every row that the nest touches is listed at run time, and the list is tested for overlap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pace.ir.expr import (
    Array,
    Assign,
    Call,
    Const,
    Element,
    Expr,
    Index,
    Instruction,
    Select,
    Unary,
    Var,
    certain,
    reads,
    writes,
)
from pace.ir.loops import Block, Branch, CallStatement, Code
from pace.ir.nest import Statement
from pace.ir.poly import Cond, Poly, all_of, any_of, equal, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.generate import scan
from pace.pao.codegen.guard import ByteRange, Guard, fall_back
from pace.pao.model.polyhedral import Model, subscript_bounds
from pace.tao.memory import offset, table_subscripts
from pace.tao.scalar.addresses import row_pointer

#: This is the size of `struct pace_span`, twice over for sorting.
_BYTES_PER_SPAN = 48
_Row = tuple[Array, tuple[Poly, ...]]


def rule_out_row_overlap(guard: Guard, others: Sequence[ByteRange], pointer_bytes: int) -> None:
    """Tests that no written row, or written range among `others`, overlaps a row, a table of rows or another range."""
    tables = [array for array in guard.uses if None in array.strides]
    if not tables:
        return
    require_certain_rows(guard.model)
    spans, count = Var(Symbol("spans", Pointer(VOID))), Symbol("count")

    def note(first: Poly, end: Poly, written: bool) -> Code:
        arguments = (spans, Var(count), Index(first, INDEX), Index(end, INDEX), Const(int(written), INT))
        return CallStatement(Call(".note", arguments, VOID)), Block(
            (Assign(Var(count), Index(poly(count) + 1, INDEX)),)
        )

    listing = [node for other in others for node in note(other.first, other.end, other.written)]
    most = poly(len(others))
    for array in tables:
        depth = array.strides.count(None)
        if guard.extent(array) is None or (box := guard.box(array, range(depth))) is None:
            continue
        # The size of the list is computed from the rows' bounds, which mean nothing unless there are rows.
        guard.require(guard.bridge.project(s.domain for s, _ in guard.uses[array]), Why.ROWS_UNUSED(array.name))
        rows = poly(1)
        for level in range(depth + 1):
            indices = [Symbol("row") for _ in range(level)]
            cases = [(_selecting(s, e, indices), _reach(e, level, depth)) for s, e in guard.uses[array]]
            if not all(value.is_affine for _, value in cases):
                raise Declined(Why.ROWS_MULTIDIMENSIONAL(array.name))
            ends = guard.bridge.bounds(cases, indices)
            assert ends
            size = array.element.bits // 8 if level == depth else pointer_bytes
            start, pointer = Symbol("start"), row_pointer(array, [poly(index) for index in indices])
            locate = Block((Assign(Var(start), Call(".address", (pointer,), INDEX)),))
            written = level == depth and array in guard.model.written
            body = (locate, *note(ends[0] * size + start, (ends[1] + 1) * size + start, written))
            used = guard.bridge.project((case for case, _ in cases), indices)
            listing += scan(guard.bridge, indices, used, body, guard.uses[array][0][0])
            most += rows
            rows *= box[level][1] - box[level][0] + 1 if level < depth else 1
    guard.rule_out_overflow([most * _BYTES_PER_SPAN])
    apart = Var(Symbol("apart", INT))
    allocation: Expr = Call(".allocate", (Index(most * _BYTES_PER_SPAN, INDEX),), Pointer(VOID))
    guard.code += [
        Block((Assign(spans, allocation), Assign(Var(count), Const(0, INDEX)))),
        Branch(Unary("!", spans, INT), fall_back("there is no memory for a list of its rows")),
        *listing,
        Block((Assign(apart, Call(".apart", (spans, Var(count)), INT)),)),
        CallStatement(Call(".release", (spans,), VOID)),
        Branch(
            Unary("!", apart, INT), fall_back(f"a row of {' or '.join(a.name for a in tables)} overlaps other data")
        ),
    ]


def _selecting(statement: Statement, element: Element, indices: Sequence[Symbol]) -> Cond:
    """Returns the instances in which the element lies under these entries of the tables."""
    picked = (equal(index, subscript) for index, subscript in zip(indices, element.subscripts, strict=False))
    return all_of(statement.domain, subscript_bounds(statement, element), *picked)


def _reach(element: Element, level: int, depth: int) -> Poly:
    return offset(element) if level == depth else element.subscripts[level]


def require_certain_rows(model: Model) -> None:
    """Declines the nest unless the source is sure to load every row pointer that it may, since the guard loads them."""
    uses: dict[Array, list[tuple[Statement, Element]]] = {}
    for statement in model.statements:
        for element in reads(statement.body) + writes(statement.body):
            if None in element.array.strides:
                uses.setdefault(element.array, []).append((statement, element))
    for array, found in uses.items():
        indices = [Symbol("row") for _ in range(array.strides.count(None))]
        possible = any_of(*(_selecting(statement, element, indices) for statement, element in found))
        sure = any_of(*(_selecting(s, element, indices) for s, element in found if _is_sure(s, element)))
        if not model.bridge.projection(possible, indices).is_subset(model.bridge.projection(sure, indices)):
            raise Declined(Why.ROWS_DEPEND_ON_DATA(array.name))


def _is_sure(statement: Statement, element: Element) -> bool:
    picks = table_subscripts(element)
    exact = not any(one.symbol in pick.symbols() for one in statement.data_subscripts for pick in picks)
    return exact and (element.array, picks) in _sure_rows(statement.body)


def _sure_rows(instructions: Iterable[Instruction]) -> set[_Row]:
    """Returns the rows that the instructions reach whichever way their branches go."""
    rows: set[_Row] = set()
    for instruction in instructions:
        if isinstance(instruction, Assign):
            rows |= _rows_in(instruction.value) | _rows_in(instruction.target)
        else:
            rows |= _rows_in(instruction.condition) | _sure_rows(instruction.then) & _sure_rows(instruction.otherwise)
    return rows


def _rows_in(expr: Expr) -> set[_Row]:
    rows: set[_Row] = set()
    for node in certain(expr):
        if isinstance(node, Element):
            rows.add((node.array, table_subscripts(node)))
        elif isinstance(node, Select):
            rows |= _rows_in(node.then) & _rows_in(node.otherwise)
    return rows
