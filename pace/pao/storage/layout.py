"""This module rewrites the leaves of a schedule to say where each value is stored.

It packs operands, gives storage to private arrays, and renames reads that no store nearby can affect.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from pace.ir.expr import Array, Element, Expr, Instruction, map_children, map_reads, reads, writes
from pace.ir.poly import Cond, Poly, all_of, condition_symbols, conjuncts, maximum, poly
from pace.ir.types import Scalar, Symbol
from pace.pao.model.polyhedral import Model, subscript_bounds
from pace.pao.model.schedule import Leaf, Path, Tree, counters, leaves, loops, map_leaves, paths
from pace.pao.storage.packing import expand_packs
from pace.pao.storage.privates import place_privates
from pace.pao.storage.scratch import Axis, Buffer, Oracle, scratch_array
from pace.pao.transforms.select import Inapplicable
from pace.support.records import Frozen, replace


class Layout(Frozen, frozen=True):
    """A layout is a schedule whose leaves refer to their final storage, with the buffers that they need."""

    tree: Tree
    buffers: tuple[Buffer, ...]
    #: A view is a second name for an array. Loops from the given depth on never store what is read through it.
    views: dict[Array, int]


def lay_out(tree: Tree, oracle: Oracle) -> Layout:
    """Lays out the schedule's storage. Raises `Inapplicable` if a `pack` finds nothing that it can copy."""
    buffers: list[Buffer] = []
    views: dict[Array, int] = {}
    packed = expand_packs(tree, oracle, buffers) if any(loop.packs for loop, _ in loops(tree)) else tree
    viewing = {leaf: _with_views(leaf, path, oracle, views) for leaf, path in paths(packed) if path and leaf.instance}
    packed = map_leaves(packed, lambda leaf: [viewing.get(leaf, leaf)]) if views else packed
    return Layout(place_privates(packed, oracle, buffers), tuple(buffers), views)


def _is_uniformly_generated(one: Element, other: Element) -> bool:
    return all(a.varying == b.varying for a, b in zip(one.subscripts, other.subscripts, strict=True))


@lru_cache(maxsize=256)
def _unrelated_reads(body: tuple[Instruction, ...], writers: tuple[tuple[Instruction, ...], ...]) -> list[Element]:
    """Returns the reads of arrays that the writers store to, but at no constant distance from the read."""
    stores: dict[Array, list[Element]] = {}
    for writer in writers:
        for store in writes(writer):
            stores.setdefault(store.array, []).append(store)
    return [
        element
        for element in reads(body)
        if element.array.base and element.array in stores
        if not any(_is_uniformly_generated(element, store) for store in stores[element.array])
    ]


def _with_views(leaf: Leaf, path: Path, oracle: Oracle, views: dict[Array, int]) -> Leaf:
    """Makes the leaf read through views where no store of its kernel can reach the read.

    This tells the TAO what it cannot see from subscripts, such as that `a[i][k]` is never the `a[i][j]` being updated.
    """
    top = next((depth for depth, loop in enumerate(path) if loop.is_in_register_tile), len(path) - 1)
    renamed: dict[Expr, Expr] = {}
    for element in _unrelated_reads(leaf.body, tuple([writer.body for writer in leaves(path[top].body)])):
        for depth in range(top, len(path)):
            # One execution of a jammed loop holds several iterations of the loop of a register tiles around it.
            within = counters(loop for loop in path[:depth] if not loop.is_in_register_tile)
            if oracle.is_invariant(leaf, element, leaves(path[depth].body), within):
                renamed[element] = Element(view := oracle.view(element.array, depth), element.subscripts)
                views[view] = depth
                break
    return replace(leaf, body=_renamed(leaf.body, tuple(renamed.items()))) if renamed else leaf


@lru_cache(maxsize=256)
def _renamed(body: tuple[Instruction, ...], pairs: tuple[tuple[Expr, Expr], ...]) -> tuple[Instruction, ...]:
    renamed = dict(pairs)

    def change(expr: Expr) -> Expr:
        return renamed.get(expr, expr) if isinstance(expr, Element) else map_children(expr, change)

    return map_reads(body, change)


class ExactOracle:
    """This `Oracle` gives exact answers, which it gets from isl."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        ends = self.model.bridge.bounds((all_of(leaf.domain, subscript_bounds(leaf.statement)), v) for leaf, v in cases)
        return Axis(ends[0], maximum(ends[1] - ends[0] + 1, 1)) if ends else Axis(poly(0), poly(1))

    def projection(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        return self.model.bridge.project((leaf.domain for leaf in group), kept)

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        projections = [self.model.bridge.projection(leaf.domain, kept) for leaf in group]
        return all(other.is_equal(projections[0]) for other in projections[1:])

    def is_invariant(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        return not self.model.sees_stores(reader, element, writers, within)

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        return scratch_array(name, element, strides)

    def variable(self, array: Array) -> Symbol:
        return Symbol(array.name, array.element)

    def view(self, array: Array, depth: int) -> Array:
        return replace(array)


# All estimators share these objects, so that one finds the kernels that another has had lowered.
@lru_cache(maxsize=4096)
def _shared_array(name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
    return scratch_array(name, element, strides)


@lru_cache(maxsize=4096)
def _shared_variable(array: Array) -> Symbol:
    return Symbol(array.name, array.element)


@lru_cache(maxsize=4096)
def _shared_view(array: Array, depth: int) -> Array:
    return replace(array)


class ApproximateOracle:
    """This `Oracle` gives likely answers without isl, which are good enough to cost a candidate.

    Equal questions get the same objects, so that the TAO's cache recognizes repeated queries.
    """

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        return _shared_array(name, element, strides, holding)

    def variable(self, array: Array) -> Symbol:
        return _shared_variable(array)

    def view(self, array: Array, depth: int) -> Array:
        return _shared_view(array, depth)

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        sizes = (sum(leaf.extent(c) for c in leaf.trips if c in value.symbols()) for leaf, value in cases)
        return Axis(poly(0), poly(round(max(*sizes, len({value for _, value in cases})))))

    def projection(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        dropped = group[0].trips.keys() - kept
        return all_of(*(part for part in conjuncts(group[0].domain) if dropped.isdisjoint(condition_symbols(part))))

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        return all(leaf.trips[counter] == group[0].trips[counter] for leaf in group for counter in kept)

    def is_invariant(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        stores = (store for writer in writers for store in writes(writer.body) if store.array is element.array)
        return not any(_is_uniformly_generated(element, store) for store in stores)


class _ExactInvariance(ApproximateOracle):
    """This `Oracle` proves invariance, and approximates everything else."""

    def __init__(self, model: Model) -> None:
        self.exact = ExactOracle(model)

    def is_invariant(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        return self.exact.is_invariant(reader, element, writers, within)


def can_pack(model: Model, tree: Tree) -> bool:
    """Returns whether every `pack` in the schedule finds an operand that is proved invariant in its scope."""
    try:
        expand_packs(tree, _ExactInvariance(model), [])
    except Inapplicable:
        return False
    return True
