"""Scratch memory: buffers that hold the part of an array that one iteration of some outer loops needs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from pace.ir.expr import Array, Element, Expr
from pace.ir.loops import THREAD
from pace.ir.poly import Cond, NonNegative, Poly, conjuncts, floor, maximum, poly
from pace.ir.types import Pointer, Scalar, Symbol
from pace.pao.model.schedule import Leaf


@dataclass(frozen=True, slots=True)
class Axis:
    """Values from `origin` on, `size` of them."""

    origin: Poly
    size: Poly


@dataclass(frozen=True, slots=True)
class Buffer:
    array: Array
    elements: Poly
    per_thread: bool

    def at(self, values: Sequence[Poly], axes: Sequence[Axis]) -> Element:
        places = (value - axis.origin for value, axis in zip(values, axes, strict=True))
        return Element(self.array, (*[poly(THREAD)] * self.per_thread, *places))


class Facts(Protocol):
    """What laying out a schedule needs to know. The search guesses these answers; the final layout proves them."""

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        """The values that these polynomials take in these leaves."""

    def shadow(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        """The values of the kept counters at which one of the leaves runs."""

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        """Whether all of the leaves run at the same values of the kept counters."""

    def is_settled(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        """Whether the read sees no store of the writers from the same iteration of the loops `within`."""

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        """A new scratch array."""

    def variable(self, array: Array) -> Symbol:
        """A variable to stand for a private array."""

    def view(self, array: Array, depth: int) -> Array:
        """A second name for an array."""


def scratch_array(name: str, element: Scalar, strides: tuple[Poly, ...]) -> Array:
    return Array(name, element, Symbol(name, Pointer(element)), strides, owned=True)


def make_buffer(
    facts: Facts, name: str, element: Scalar, axes: Sequence[Axis], holding: Expr | Array, *, per_thread: bool
) -> Buffer:
    strides, elements = list[Poly](), poly(1)
    for axis in reversed(axes):
        strides.insert(0, elements)
        elements = elements * axis.size
    if per_thread:
        # A gap keeps the threads' parts in different cache lines.
        elements = elements + 64
        strides.insert(0, elements)
    return Buffer(facts.array(name, element, tuple(strides), holding), elements, per_thread)


def tiled_axis(leaf: Leaf, counter: Symbol, fixed: Collection[Symbol]) -> Axis | None:
    """The values of a counter within the tiles that the `fixed` counters select, if any confines it."""
    point, step = leaf.tiles.get(counter, (counter, 1))
    found = leaf.smallest_tile(point, [tile for tile in fixed if tile is not counter])
    if found is None:
        return _window(leaf, point, step, fixed)
    tile, size = found
    return Axis(floor(poly(tile) * size, step), poly(size // step + 2 * bool(size % step)))


def _window(leaf: Leaf, point: Symbol, step: int, fixed: Collection[Symbol]) -> Axis | None:
    """A tile whose size is a parameter: origin <= point < origin + size. See `pace.pao.codegen.parametric`."""
    bounds = [part.value for part in conjuncts(leaf.domain) if isinstance(part, NonNegative)]
    for origin in (counter for counter in leaf.counters if counter in fixed and poly(point) - counter in bounds):
        for size in (bound + point - origin + 1 for bound in bounds):
            if not size.is_constant and size.symbols().isdisjoint(leaf.trips):
                return Axis(floor(origin, step), maximum(floor(size, step) + 2 * (step > 1), 1))
    return None
