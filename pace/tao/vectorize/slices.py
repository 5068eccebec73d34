"""This pass turns each slice into accesses that the vector unit has: whole vectors, masked ones or single elements.

Short strides are covered by whole vectors and shuffles. Those loads stay between the slice's first and last element.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from pace.ir.expr import (
    Array,
    Assign,
    Binary,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Index,
    Instruction,
    Primitive,
    Select,
    Slice,
    Var,
    map_children,
)
from pace.ir.loops import Block, Code, map_blocks
from pace.ir.poly import poly
from pace.ir.types import INDEX, INT, Int, Symbol, Vector
from pace.tao.isa import VectorUnit
from pace.tao.memory import is_contiguous, lane_element, lane_stride, offset, table_subscripts
from pace.tao.vectorize.transposes import transpose
from pace.tao.vectors import lane, mask_type, opaque

MASK_BITS = Int("unsigned long long", 64, False)


def expand_slices(code: Code, unit: VectorUnit) -> Code:
    return map_blocks(code, lambda block: Block(tuple(_block(transpose(block.instructions), unit))))


def _block(block: Iterable[Instruction], unit: VectorUnit) -> list[Instruction]:
    steps: list[Instruction] = []

    def load(expr: Expr) -> Expr:
        if type(expr) is Primitive and expr.op == "masked":
            return _masked_load(load(expr.operands[0]), expr.operands[1], unit, steps)
        return _load(expr, unit) if type(expr) is Slice else map_children(expr, load)

    for instruction in block:
        if isinstance(instruction, IfThen):
            branches = (tuple(_block(branch, unit)) for branch in (instruction.then, instruction.otherwise))
            steps.append(IfThen(load(instruction.condition), *branches))
        elif isinstance(instruction.target, Slice):
            steps.extend(_store(instruction.target, load(instruction.value), unit))
        else:
            steps.append(Assign(instruction.target, load(instruction.value)))
    return steps


def _short_stride(vector: Slice, unit: VectorUnit) -> int:
    """Returns the distance between lanes, or 0 if whole vectors are not to cover it."""
    stride = lane_stride(vector)
    if stride is None or not stride.is_constant or (vector.count and stride.constant != 1):
        return 0
    longest = min(unit.machine.costs.shuffled_stride_elements, vector.type.lanes // 2)
    return stride.constant if abs(stride.constant) <= longest else 0


@cache
def _flat(array: Array) -> Array:
    """Returns a view of the array in which one subscript gives the offset within a row pointer's memory."""
    return Array(array.name, array.element, array.base, (*[None] * array.strides.count(None), poly(1)), array.owned)


def _whole(vector: Slice, start: int) -> Slice:
    """Returns the contiguous vector that starts this many elements after the slice does."""
    if not start and not vector.count and is_contiguous(vector):
        return vector
    rows = table_subscripts(vector.first)
    return Slice(
        Element(_flat(vector.first.array), (*rows, offset(vector.first) + start)), vector.type, (*[0] * len(rows), 1)
    )


def _cover(lanes: int, stride: int) -> list[int]:
    """Returns the offsets of the contiguous vectors that together hold every lane."""
    low, high = sorted((0, stride * (lanes - 1)))
    return [min(start, high + 1 - lanes) for start in range(low, high + 1, lanes)]


@lru_cache(maxsize=1024)
def _load(vector: Slice, unit: VectorUnit) -> Expr:
    kind, stride = vector.type, _short_stride(vector, unit)
    if stride == 1 and not vector.count:
        return vector
    if not stride or (vector.count and not unit.masks(kind.element.bits, kind.lanes)):
        return Primitive("lanes", tuple(lane_element(vector, number) for number in range(kind.lanes)), kind)
    if vector.count:
        inactive = Primitive("splat", (lane_element(vector, kind.lanes - 1),), kind)
        return _partial_load(_whole(vector, 0), inactive, vector.count, unit)
    starts = _cover(kind.lanes, stride)
    result: Expr = _whole(vector, starts[0])
    picks = [(number * stride - starts[0]) % kind.lanes for number in range(kind.lanes)]
    for start in starts[1:] or starts:
        places = (number * stride - start for number in range(kind.lanes))
        picks = [kind.lanes + at if 0 <= at < kind.lanes else old for at, old in zip(places, picks, strict=True)]
        result, picks = (
            Primitive("shuffle", (result, _whole(vector, start)), kind, tuple(picks)),
            list(range(kind.lanes)),
        )
    return result


def _masked_load(mask: Expr, vector: Expr, unit: VectorUnit, steps: list[Instruction]) -> Expr:
    if not isinstance(vector, Slice):
        return vector  # It has been loaded or stored anyway.
    kind, zero = vector.type, Cast(Const(0, INT), vector.type.element)
    steps.append(Assign(named := Var(Symbol("mask", mask.type)), mask))
    # The mask of an inactive lane repeats the last active one's, but its place in a whole vector is beyond the slice.
    if _short_stride(vector, unit) == 1 and not vector.count and unit.masks(kind.element.bits, kind.lanes):
        own = Primitive("movemask", (named,), MASK_BITS) if unit.name == "avx512" else named
        return Primitive("masked_load", (vector, Primitive("splat", (zero,), kind), own), kind)
    each = (Select(lane(named, n), lane_element(vector, n), zero, kind.element) for n in range(kind.lanes))
    return Primitive("lanes", tuple(each), kind)


def _partial_load(whole: Slice, inactive: Expr, count: Symbol, unit: VectorUnit) -> Expr:
    return Primitive(
        "masked_load", (whole, inactive, _for_a_load(_first_lanes(whole.type, count, unit), unit)), whole.type
    )


def _for_a_load(mask: Expr, unit: VectorUnit) -> Expr:
    """Hides a mask from gcc before version 11, which may turn a load under a constant mask into a load and a blend."""
    is_at_risk = unit.name == "avx512" and unit.target.compiler == "gcc" and unit.target.compiler_major < 11
    return opaque(mask, unit) if is_at_risk else mask


def _first_lanes(kind: Vector, count: Symbol, unit: VectorUnit) -> Expr:
    """Returns the mask of the first `count` lanes in the unit's own form, which has a bit or an element for
    each lane.
    """
    if unit.name == "avx512":
        return Binary(">>", Const((1 << 64) - 1, MASK_BITS), Index(-poly(count) + 64, INDEX), MASK_BITS)
    mask = mask_type(kind)
    numbers = Primitive("lanes", tuple(Const(number, mask.element) for number in range(kind.lanes)), mask)
    return Binary("<", numbers, Primitive("splat", (Index(poly(count), mask.element),), mask), mask)


def _where(mask: Expr, value: Expr, unit: VectorUnit) -> Expr:
    """Returns a value for a masked store, which it hides from gcc under AVX-512.

    gcc would fold the extraction of a half into the store, and `vextracti32x8` faults in masked-off lanes too.
    """
    hidden = unit.name == "avx512" and unit.target.compiler == "gcc"
    return Primitive("where", (mask, opaque(value, unit) if hidden else value), value.type)


def _store(vector: Slice, value: Expr, unit: VectorUnit) -> Iterator[Instruction]:
    kind, stride = vector.type, _short_stride(vector, unit)
    can_mask = unit.masks(kind.element.bits, kind.lanes)
    mask: Expr | None = None
    if isinstance(value, Primitive) and value.op == "where":
        mask, value = value.operands
    if stride == 1 and can_mask and vector.count and not mask and unit.name == "avx2":
        size = Index(poly(vector.count) * (kind.element.bits // 8), INDEX)
        yield Assign(_whole(vector, 0), Primitive("first_bytes", (size, value), kind))
        return
    if stride == 1 and (can_mask or not (mask or vector.count)):
        if mask and unit.name == "avx512":
            mask = Primitive("movemask", (mask,), MASK_BITS)
        if vector.count:
            first = _first_lanes(kind, vector.count, unit)
            mask = Binary("&", mask, first, first.type) if mask else first
        yield Assign(_whole(vector, 0), _where(mask, value, unit) if mask else value)
        return
    if not isinstance(value, Var):
        yield Assign(named := Var(Symbol(vector.first.array.name, kind)), value)
        value = named
    if not mask and (stride == -1 or (stride and can_mask and unit.name == "avx512" and kind.lanes > 2 * abs(stride))):
        for start in _cover(kind.lanes, stride):
            numbers = {number * stride - start: number for number in range(kind.lanes)}
            spread = Primitive("shuffle", (value, value), kind, tuple(numbers.get(at, 0) for at in range(kind.lanes)))
            chosen = Const(sum(1 << at for at in range(kind.lanes) if at in numbers), MASK_BITS)
            yield Assign(_whole(vector, start), spread if stride == -1 else _where(chosen, spread, unit))
        return
    for number in range(kind.lanes):
        store = Assign(lane_element(vector, number), lane(value, number))
        yield IfThen(lane(mask, number), (store,)) if mask else store
