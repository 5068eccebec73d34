"""The guard for row pointers: every row that the nest touches is listed, and the list is tested for overlap."""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import Array, Assign, Call, Const, Element, Expr, Index, Unary, Var
from pace.ir.loops import Branch, Code, Perform, Run
from pace.ir.nest import Statement
from pace.ir.poly import Cond, Poly, all_of, any_of, equal, poly
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.pao.generate import scan
from pace.pao.guard import GIVE_UP, Guard, Region
from pace.pao.model import unknown_bounds
from pace.tao.addresses import row_pointer
from pace.tao.memory import offset, surely_evaluated, table_subscripts

#: `struct pace_span`, twice over for sorting.
_BYTES_PER_SPAN = 48


def keep_rows_apart(guard: Guard, others: Sequence[Region], pointer_bytes: int) -> None:
    tables = [array for array in guard.uses if None in array.strides]
    if not tables:
        return
    spans, count = Var(Symbol("spans", Pointer(VOID))), Symbol("count")

    def note(first: Poly, end: Poly, written: bool) -> Code:
        arguments = (spans, Var(count), Index(first, INDEX), Index(end, INDEX), Const(int(written), INT))
        return Perform(Call(".note", arguments, VOID)), Run((Assign(Var(count), Index(poly(count) + 1, INDEX)),))

    listing = [node for region in others for node in note(region.first, region.end, region.written)]
    most = poly(len(others))
    for array in tables:
        depth = array.strides.count(None)
        if guard.extent(array) is None or (box := guard.box(array, range(depth))) is None:
            continue
        _require_certain(guard, array, depth)
        rows = poly(1)
        for level in range(depth + 1):
            indices = [Symbol("row") for _ in range(level)]
            cases = [(_selecting(s, e, indices), _reach(e, level, depth)) for s, e in guard.uses[array]]
            if not all(value.is_affine for _, value in cases):
                raise Declined(f"the rows of {array.name} have several dimensions of their own")
            ends = guard.solver.bounds(cases, indices)
            assert ends
            size = array.element.bits // 8 if level == depth else pointer_bytes
            start, pointer = Symbol("start"), row_pointer(array, [poly(index) for index in indices])
            locate = Run((Assign(Var(start), Call(".address", (pointer,), INDEX)),))
            written = level == depth and array in guard.model.written
            body = (locate, *note(ends[0] * size + start, (ends[1] + 1) * size + start, written))
            used = guard.solver.project((case for case, _ in cases), indices)
            listing += scan(guard.solver, indices, used, body, guard.uses[array][0][0])
            most += rows
            rows *= box[level][1] - box[level][0] + 1 if level < depth else 1
    guard.keep_small([most * _BYTES_PER_SPAN])
    apart = Var(Symbol("apart", INT))
    allocation: Expr = Call(".allocate", (Index(most * _BYTES_PER_SPAN, INDEX),), Pointer(VOID))
    guard.code += [
        Run((Assign(spans, allocation), Assign(Var(count), Const(0, INDEX)))),
        Branch(Unary("!", spans, INT), (GIVE_UP,)),
        *listing,
        Run((Assign(apart, Call(".apart", (spans, Var(count)), INT)),)),
        Perform(Call(".release", (spans,), VOID)),
        Branch(Unary("!", apart, INT), (GIVE_UP,)),
    ]


def _selecting(statement: Statement, element: Element, indices: Sequence[Symbol]) -> Cond:
    """The instances in which the element lies under these entries of the tables."""
    picked = (equal(index, subscript) for index, subscript in zip(indices, element.subscripts, strict=False))
    return all_of(statement.domain, unknown_bounds(statement, element), *picked)


def _reach(element: Element, level: int, depth: int) -> Poly:
    return offset(element) if level == depth else element.subscripts[level]


def _require_certain(guard: Guard, array: Array, depth: int) -> None:
    """The guard may load only the row pointers that the source is sure to load."""
    indices = [Symbol("row") for _ in range(depth)]
    sure = [
        _selecting(statement, element, indices)
        for statement, element in guard.uses[array]
        if element in set(surely_evaluated(statement.body))
        and not any(u.symbol in pick.symbols() for u in statement.unknowns for pick in table_subscripts(element))
    ]
    possible = any_of(*(_selecting(statement, element, indices) for statement, element in guard.uses[array]))
    if not guard.solver.shadow(possible, indices).is_subset(guard.solver.shadow(any_of(*sure), indices)):
        raise Declined(f"which rows of {array.name} it uses depends on data, so they cannot be tested for overlap")
    # The size of the list is computed from the rows' bounds, which mean nothing unless there are rows.
    guard.require(guard.solver.project(sure), f"no row of {array.name} is used")
