"""This pass transposes in registers: vectors that run down adjacent columns are moved along the rows and shuffled.

It serves loops that are vectorized across rows, with the loop along the row unrolled.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from pace.ir.expr import Assign, Element, Expr, Instruction, Primitive, Slice, Var, reads, symbols, writes
from pace.ir.poly import poly
from pace.ir.types import Symbol, Vector
from pace.support.records import replace
from pace.tao.memory import assigned, lane_element, loaded, may_overlap, stored
from pace.tao.vectors import part

#: Shuffles within this many bits are cheap everywhere; longer distances are covered by the loads and stores.
SEGMENT_BITS = 128


def transpose(block: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    """Transposes each group of columns. Its loads happen where the first one stood, and its stores where the
    last did.
    """
    for storing in (False, True):
        changes: dict[int, list[Instruction]] = {}
        for places in _column_groups(block, storing):
            members = [instruction for place in places if isinstance(instruction := block[place], Assign)]
            changes.update({place: [] for place in places})
            changes[max(places) if storing else min(places)] = _store(members) if storing else _load(members)
        if changes:
            block = tuple(new for place, instruction in enumerate(block) for new in changes.get(place, [instruction]))
    return block


def transposed_width(body: Sequence[Instruction], across: Symbol, along: Symbol) -> int:
    """Returns how often to unroll the loop `along` rows so that the vectors `across` them can be transposed."""
    widths = [
        SEGMENT_BITS // element.type.bits
        for element in reads(body) + writes(body)
        if element.array.base and element.array.strides[-1:] == (poly(1),) and element.type.bits in (32, 64)
        if abs(element.subscripts[-1].coefficient(along)) == 1
        if (rows := frozenset().union(*(row.symbols() for row in element.subscripts[:-1])))
        and across in rows
        and along not in rows
    ]
    return max(widths, default=1)


def _column(instruction: Instruction, storing: bool) -> Slice | None:
    """Returns the slice that the instruction moves to or from a variable, if it crosses rows that are contiguous."""
    if not isinstance(instruction, Assign):
        return None
    vector, variable = (instruction.target, instruction.value) if storing else (instruction.value, instruction.target)
    if type(vector) is not Slice or type(variable) is not Var or not any(vector.steps[:-1]):
        return None
    fits = vector.type.element.bits >= 32 and vector.type.element.bits * vector.type.lanes >= SEGMENT_BITS
    return vector if fits and vector.first.array.strides[-1] == poly(1) else None


def _column_groups(block: tuple[Instruction, ...], storing: bool) -> Iterator[list[int]]:
    """Yields the positions of adjacent columns, from left to right, that may be moved together."""
    columns = {column: place for place, instruction in enumerate(block) if (column := _column(instruction, storing))}
    for column in sorted(columns, key=lambda column: column.first.subscripts[-1].constant):
        group = [_beside(column, by) for by in range(SEGMENT_BITS // column.type.element.bits)]
        if all(member in columns for member in group):
            places = [columns[member] for member in group]
            if all(_may_move(block, member, columns[member], places, storing) for member in group):
                yield [columns.pop(member) for member in group]


def _may_move(block: Sequence[Instruction], column: Slice, place: int, places: list[int], storing: bool) -> bool:
    crossed = range(place + 1, max(places)) if storing else range(min(places), place)
    others = [block[at] for at in crossed if at not in places]
    accesses = stored(others) + (loaded(others) if storing else [])
    if any(may_overlap(access, column, frozenset(), frozenset()) for access in accesses):
        return False
    changed = assigned(others)
    return changed.isdisjoint(symbols(column)) and column.count not in changed


@lru_cache(maxsize=1024)
def _beside(column: Slice, by: int) -> Slice:
    *rows, last = column.first.subscripts
    return replace(column, first=Element(column.first.array, (*rows, last + by)))


def _segment(column: Slice, row: int, width: int) -> Slice:
    along = (*[0] * (len(column.steps) - 1), 1)
    return Slice(lane_element(column, row), Vector(column.type.element, width), along)


def _load(members: list[Assign]) -> list[Instruction]:
    first, width, steps = members[0].value, len(members), list[Instruction]()
    assert isinstance(first, Slice)

    def join(parts: list[Expr]) -> Expr:
        if len(parts) == 1:
            return parts[0]
        halves, count = (join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])), len(parts) * width
        return Primitive("shuffle", halves, Vector(first.type.element, count), tuple(range(count)))

    # Segment s of vector r holds row s * width + r, so what remains is a square transpose within each segment.
    rows = [join([_segment(first, row, width) for row in range(r, first.type.lanes, width)]) for r in range(width)]
    columns = _square([_named(row, first, steps) for row in rows], first, steps)
    return [*steps, *(Assign(member.target, column) for member, column in zip(members, columns, strict=True))]


def _store(members: list[Assign]) -> list[Instruction]:
    first, width, steps = members[0].target, len(members), list[Instruction]()
    assert isinstance(first, Slice)
    rows = _square([member.value for member in members], first, steps)
    for row in range(first.type.lanes):
        steps.append(Assign(_segment(first, row, width), part(rows[row % width], row - row % width, width)))
    return steps


def _named(value: Expr, like: Slice, steps: list[Instruction]) -> Expr:
    steps.append(Assign(variable := Var(Symbol(like.first.array.name, value.type)), value))
    return variable


def _square(vectors: list[Expr], like: Slice, steps: list[Instruction]) -> list[Expr]:
    """Transposes the square that each segment of the vectors makes."""
    width, lanes = len(vectors), like.type.lanes
    for _ in range(width.bit_length() - 1):
        vectors = [
            _named(Primitive("shuffle", (vectors[r], vectors[r + width // 2]), like.type, picks), like, steps)
            for r in range(width // 2)
            for picks in (_interleave(lanes, width, 0), _interleave(lanes, width, width // 2))
        ]
    return vectors


@cache
def _interleave(lanes: int, width: int, half: int) -> tuple[int, ...]:
    """Returns the shuffle that interleaves the low or the high halves of each segment of two vectors."""
    return tuple(n - n % width + half + n % width // 2 + n % 2 * lanes for n in range(lanes))
