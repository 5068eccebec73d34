"""This module says where references to memory lie, and which of them may overlap."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat

from pace.ir.expr import Array, Assign, Element, Expr, Instruction, Slice, Var, assignments, certain, evaluated
from pace.ir.poly import Poly, minimum, poly
from pace.ir.types import Symbol

Reference = Element | Slice
_ZERO, _ONE = poly(0), poly(1)


def element_of(reference: Reference) -> Element:
    return reference.first if isinstance(reference, Slice) else reference


@lru_cache(maxsize=4096)
def offset(element: Element) -> Poly:
    """Returns the distance in elements from the array's base, or from the row that its pointer tables give."""
    total = poly(0)
    for subscript, stride in zip(element.subscripts, element.array.strides, strict=True):
        if stride is not None:
            total = total + _product(subscript, stride)
    return total


@lru_cache(maxsize=1024)
def _product(subscript: Poly, stride: Poly) -> Poly:
    return subscript * stride


def table_subscripts(element: Element) -> tuple[Poly, ...]:
    """Returns the leading subscripts, which index tables of row pointers."""
    return element.subscripts[: element.array.strides.count(None)]


@lru_cache(maxsize=1024)
def stride_along(element: Element, counter: Symbol) -> Poly | None:
    """Returns how many elements apart successive iterations of the counter are, or None if that varies."""
    if any(counter in subscript.symbols() for subscript in table_subscripts(element)):
        return None
    return offset(element).slope(counter)


def lane_stride(vector: Slice) -> Poly | None:
    """Returns how many elements apart the lanes are, or None if they lie behind different row pointers."""
    return _lane_stride(vector.first.array, vector.steps)


@lru_cache(maxsize=256)
def _lane_stride(array: Array, steps: tuple[int, ...]) -> Poly | None:
    total = poly(0)
    for step, stride in zip(steps, array.strides, strict=True):
        if step and stride is None:
            return None
        total = total + stride * step if step and stride else total
    return total


def is_contiguous(reference: Reference) -> bool:
    return isinstance(reference, Slice) and lane_stride(reference) == _ONE


@lru_cache(maxsize=1024)
def steps_along(element: Element, counter: Symbol) -> tuple[int, ...] | None:
    """Returns what each iteration of the counter adds to each subscript, or None unless those are constants."""
    slopes = [s.slope(counter) if counter in s.symbols() else _ZERO for s in element.subscripts]
    steps = tuple(slope.constant for slope in slopes if slope is not None and slope.is_constant)
    return steps if len(steps) == len(slopes) else None


def lane_place(number: int, count: Symbol | None) -> Poly | int:
    """Returns how many iterations after the first one a lane stands for. Lanes from `count` on repeat the last one."""
    return minimum(number, poly(count) - 1) if count and number else number


@lru_cache(maxsize=2048)
def lane_element(vector: Slice, number: int) -> Element:
    """Returns the element in one lane. The number may lie before the first lane or beyond the last."""
    place = lane_place(number, vector.count)
    pairs = zip(vector.first.subscripts, vector.steps, strict=True)
    return Element(vector.first.array, tuple(value + place * step if step else value for value, step in pairs))


def may_overlap(read: Reference, written: Reference, stable: frozenset[Array], varying: frozenset[Symbol]) -> bool:
    """Returns whether `read` may see the store to `written`, at any two values of the symbols in `varying`.

    A read through a view in `stable` is known to see no store through another name.
    """
    one, other = element_of(read), element_of(written)
    if one.array is not other.array:
        return one.array.base is other.array.base and one.array not in stable
    (my_steps, my_last), (their_steps, their_last) = _lanes_of(read), _lanes_of(written)
    shifts = set()
    for mine, theirs, my_step, their_step in zip(one.subscripts, other.subscripts, my_steps, their_steps, strict=False):
        if mine.varying != theirs.varying or not varying.isdisjoint(mine.symbols()):
            continue
        gap, my_reach, their_reach = mine.constant - theirs.constant, my_step * my_last, their_step * their_last
        if gap + min(my_reach, 0) > max(their_reach, 0) or gap + max(my_reach, 0) < min(their_reach, 0):
            return False
        # On parallel lines, every subscript must find the two the same number of lanes apart.
        if (step := my_step or their_step) and (my_step == their_step or not my_last or not their_last):
            shifts.add(gap // step)
            if gap % step or len(shifts) > 1:
                return False
    return True


def _lanes_of(reference: Reference) -> tuple[Iterable[int], int]:
    """Returns the step of each subscript from lane to lane, and the number of the last lane."""
    return (reference.steps, reference.type.lanes - 1) if isinstance(reference, Slice) else (repeat(0), 0)


def references_among(nodes: Iterable[Expr]) -> list[Reference]:
    return [node for node in nodes if type(node) is Slice or type(node) is Element]


def loaded(instructions: Iterable[Instruction]) -> list[Reference]:
    return list(dict.fromkeys(references_among(evaluated(instructions))))


def stored(instructions: Iterable[Instruction]) -> list[Reference]:
    return list(dict.fromkeys(references_among([one.target for one in assignments(instructions)])))


def assigned(instructions: Iterable[Instruction]) -> set[Symbol]:
    return {a.target.symbol for a in assignments(instructions) if type(a.target) is Var}


def surely_evaluated(instructions: Iterable[Instruction]) -> list[Expr]:
    """Returns the expressions, targets included, that the instructions evaluate whichever way their branches go."""
    found: list[Expr] = []
    for instruction in instructions:
        if isinstance(instruction, Assign):
            found += certain(instruction.value)
            found.append(instruction.target)
        else:
            otherwise = set(surely_evaluated(instruction.otherwise))
            found += certain(instruction.condition)
            found += [node for node in surely_evaluated(instruction.then) if node in otherwise]
    return found
