"""This module rewrites the leaves of a schedule to say where each value is stored.

It packs operands, gives storage to private arrays, and renames reads that no store nearby can affect.
"""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import Array, Element, Expr, map_children, map_reads, reads, writes
from pace.ir.poly import Cond, Poly, all_of, condition_symbols, conjuncts, maximum, poly
from pace.ir.types import Scalar, Symbol
from pace.pao.model.polyhedral import Model, subscript_bounds
from pace.pao.model.schedule import Leaf, Path, Tree, counters, leaves, map_leaves, paths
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
    packed = expand_packs(tree, oracle, buffers)
    viewing = {leaf: _with_views(leaf, path, oracle, views) for leaf, path in paths(packed) if path and leaf.instance}
    packed = map_leaves(packed, lambda leaf: [viewing.get(leaf, leaf)])
    return Layout(place_privates(packed, oracle, buffers), tuple(buffers), views)


def _is_uniformly_generated(one: Element, other: Element) -> bool:
    return all((a - b).is_constant for a, b in zip(one.subscripts, other.subscripts, strict=True))


def _with_views(leaf: Leaf, path: Path, oracle: Oracle, views: dict[Array, int]) -> Leaf:
    """Makes the leaf read through views where no store of its kernel can reach the read.

    This tells the TAO what it cannot see from subscripts, such as that `a[i][k]` is never the `a[i][j]` being updated.
    """
    top = next((depth for depth, loop in enumerate(path) if loop.is_in_register_tile), len(path) - 1)
    stores = [store for writer in leaves(path[top].body) for store in writes(writer.body)]
    renamed: dict[Expr, Expr] = {}
    for element in reads(leaf.body):
        same_array = [store for store in stores if store.array is element.array]
        if (
            element.array.base is None
            or not same_array
            or any(_is_uniformly_generated(element, store) for store in same_array)
        ):
            continue
        for depth in range(top, len(path)):
            # One execution of a jammed loop holds several iterations of the loop of a register tiles around it.
            within = counters(loop for loop in path[:depth] if not loop.is_in_register_tile)
            if oracle.is_invariant(leaf, element, leaves(path[depth].body), within):
                renamed[element] = Element(view := oracle.view(element.array, depth), element.subscripts)
                views[view] = depth
                break

    def change(expr: Expr) -> Expr:
        return renamed.get(expr, expr) if isinstance(expr, Element) else map_children(expr, change)

    return replace(leaf, body=map_reads(leaf.body, change)) if renamed else leaf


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


class ApproximateOracle:
    """This `Oracle` gives likely answers without isl, which are good enough to cost a candidate.

    Equal questions get the same objects, so that the TAO's cache recognizes repeated queries.
    """

    def __init__(self) -> None:
        self._arrays: dict[object, Array] = {}
        self._variables: dict[Array, Symbol] = {}

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        return self._arrays.setdefault((holding, strides), scratch_array(name, element, strides))

    def variable(self, array: Array) -> Symbol:
        return self._variables.setdefault(array, Symbol(array.name, array.element))

    def view(self, array: Array, depth: int) -> Array:
        return self._arrays.setdefault((array, depth), replace(array))

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        sizes = (sum(leaf.extent(c) for c in value.symbols() if c in leaf.trips) for leaf, value in cases)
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
        super().__init__()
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
