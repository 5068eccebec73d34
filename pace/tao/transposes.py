"""In-register transposes: vectors gathered down the columns of a block are loaded along its rows and shuffled.

This serves loops that are vectorized across rows, with the loop along the row unrolled.
"""

from __future__ import annotations

from pace.ir.expr import (
    Action,
    Assign,
    Element,
    Expr,
    Primitive,
    Slice,
    Var,
    certain,
    map_children,
    symbols,
)
from pace.ir.loops import Code, Run, map_runs
from pace.ir.poly import poly
from pace.ir.types import Symbol, Vector
from pace.tao.memory import assigned, may_overlap, stored

#: Shuffles within this many bits are cheap everywhere; longer distances are covered by the loads.
_SEGMENT_BITS = 128


def transpose_gathers(code: Code) -> Code:
    return map_runs(code, lambda run: Run(_transpose(run.actions)))


def _shifted(element: Element, by: int) -> Element:
    return Element(element.array, (*element.subscripts[:-1], element.subscripts[-1] + by))


def _rows(expr: Expr) -> tuple[Element, ...]:
    """The elements of a gather from different rows of an array whose rows are contiguous."""
    if not (isinstance(expr, Primitive) and expr.op == "lanes"):
        return ()
    rows = tuple(part for part in expr.operands if isinstance(part, Element) and part.array.strides[-1:] == (poly(1),))
    return rows if len(rows) == len(expr.operands) and rows[0].type.bits >= 32 else ()


def _transpose(block: tuple[Action, ...]) -> tuple[Action, ...]:
    plain = [action for action in block if isinstance(action, Assign)]
    gathers = {rows: node for action in plain for node in certain(action.value) if (rows := _rows(node))}
    if not gathers:
        return block
    stores, variables = stored(block), assigned(block)
    columns: dict[Expr, tuple[list[Action], Var]] = {}
    for rows, gather in sorted(gathers.items(), key=lambda item: item[0][0].subscripts[-1].constant):
        width = _SEGMENT_BITS // rows[0].type.bits
        block_rows = [tuple(_shifted(row, by) for row in rows) for by in range(width)]
        if gather in columns or len(rows) % width or not all(column in gathers for column in block_rows):
            continue
        elements = [element for column in block_rows for element in column]
        if any(may_overlap(e, store, frozenset(), frozenset()) for e in elements for store in stores):
            continue
        if variables.isdisjoint(symbols(gather)):
            steps, results = _load_block(rows, width)
            columns.update({gathers[column]: (steps, value) for column, value in zip(block_rows, results, strict=True)})
    output: list[Action] = []

    def fetch(expr: Expr) -> Expr:
        if expr not in columns:
            return map_children(expr, fetch)
        steps, value = columns[expr]
        output.extend(steps)
        steps.clear()
        return value

    for action in block:
        output.append(Assign(action.target, fetch(action.value)) if isinstance(action, Assign) else action)
    return tuple(output)


def _load_block(rows: tuple[Element, ...], width: int) -> tuple[list[Action], list[Var]]:
    """Loads `width` elements of each row, and gives one vector for each column."""
    element, lanes = rows[0].type, len(rows)
    steps: list[Action] = []

    def named(value: Expr) -> Var:
        steps.append(Assign(variable := Var(Symbol(rows[0].array.name, value.type)), value))
        return variable

    def join(parts: list[Expr]) -> Expr:
        if len(parts) == 1:
            return parts[0]
        halves, count = (join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])), len(parts) * width
        return Primitive("shuffle", halves, Vector(element, count), tuple(range(count)))

    # Segment s of vector r holds row s * width + r, so what remains is a square transpose within each segment.
    vectors = [named(join([Slice(row, Vector(element, width)) for row in rows[r::width]])) for r in range(width)]
    for _ in range(width.bit_length() - 1):
        vectors = [
            named(Primitive("shuffle", (vectors[r], vectors[r + width // 2]), Vector(element, lanes), picks))
            for r in range(width // 2)
            for picks in (_interleave(lanes, width, 0), _interleave(lanes, width, width // 2))
        ]
    return steps, vectors


def _interleave(lanes: int, width: int, half: int) -> tuple[int, ...]:
    """The low or the high halves of each segment of two vectors, in turns."""
    return tuple(n - n % width + half + n % width // 2 + n % 2 * lanes for n in range(lanes))
