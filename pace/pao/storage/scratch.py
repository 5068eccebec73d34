"""A scratch buffer holds the part of an array that one iteration of some outer loops needs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from pace.ir.expr import Array, Element, Expr
from pace.ir.loops import THREAD
from pace.ir.poly import Cond, NonNegative, Poly, conjuncts, floor, maximum, poly
from pace.ir.types import Pointer, Scalar, Symbol
from pace.pao.model.schedule import Leaf
from pace.support.records import Frozen


class Axis(Frozen, frozen=True):
    """An axis of a buffer covers the values { v : origin <= v < origin + size }."""

    origin: Poly
    size: Poly


class Buffer(Frozen, frozen=True):
    """A buffer is a scratch array. If each thread has a part of `elements` elements, the first subscript selects it."""

    array: Array
    elements: Poly
    per_thread: bool

    def at(self, values: Sequence[Poly], axes: Sequence[Axis]) -> Element:
        """Returns the element for these values along the axes."""
        places = (value - axis.origin for value, axis in zip(values, axes, strict=True))
        return Element(self.array, (*[poly(THREAD)] * self.per_thread, *places))


class Oracle(Protocol):
    """An oracle answers the questions that arise in laying out a schedule, and makes the arrays and variables.

    The search uses approximate answers, and the final layout uses exact ones.
    """

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        """Returns an axis that covers the values that these polynomials take in these leaves."""

    def projection(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        """Returns the projection of the union of the leaves' domains onto the kept counters."""

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        """Returns whether the domains of all of the leaves have the same projection onto the kept counters."""

    def is_invariant(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        """Returns whether the read sees no store of the writers from the same iteration of the loops `within`."""

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        """Returns a scratch array for the operand or the private array that it is `holding`."""

    def variable(self, array: Array) -> Symbol:
        """Returns a variable that stands for a private array."""

    def view(self, array: Array, depth: int) -> Array:
        """Returns a second name for an array, for reads that are invariant in the loops from this depth on."""


def scratch_array(name: str, element: Scalar, strides: tuple[Poly, ...]) -> Array:
    return Array(name, element, Symbol(name, Pointer(element)), strides, owned=True)


def make_buffer(
    oracle: Oracle, name: str, element: Scalar, axes: Sequence[Axis], holding: Expr | Array, *, per_thread: bool
) -> Buffer:
    """Returns a buffer with these axes, in row-major order."""
    strides, elements = list[Poly](), poly(1)
    for axis in reversed(axes):
        strides.insert(0, elements)
        elements = elements * axis.size
    if per_thread:
        # A gap keeps the threads' parts in different cache lines.
        elements = elements + 64
        strides.insert(0, elements)
    return Buffer(oracle.array(name, element, tuple(strides), holding), elements, per_thread)


def tiled_axis(leaf: Leaf, counter: Symbol, fixed: Collection[Symbol]) -> Axis | None:
    """Returns the values of a counter within the tiles that the `fixed` counters select, or None if none
    confines it.
    """
    point, step = leaf.tiles.get(counter, (counter, 1))
    found = leaf.smallest_tile(point, [tile for tile in fixed if tile is not counter])
    if found is None:
        return _parametric_axis(leaf, point, step, fixed)
    tile, size = found
    return Axis(floor(poly(tile) * size, step), poly(size // step + 2 * bool(size % step)))


def _parametric_axis(leaf: Leaf, point: Symbol, step: int, fixed: Collection[Symbol]) -> Axis | None:
    """Recognizes a tile whose size is a parameter: origin <= point < origin + size. See
    `pace.pao.codegen.parametric`.
    """
    bounds = [part.value for part in conjuncts(leaf.domain) if isinstance(part, NonNegative)]
    for origin in (counter for counter in leaf.counters if counter in fixed and poly(point) - counter in bounds):
        for size in (bound + point - origin + 1 for bound in bounds):
            if not size.is_constant and size.symbols().isdisjoint(leaf.trips):
                return Axis(floor(origin, step), maximum(floor(size, step) + 2 * (step > 1), 1))
    return None
