"""Makes the leaves of a schedule say where everything is stored: packed operands, privates, and read-only views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pace.ir.expr import Array, Element, Expr, map_children, map_reads, reads, writes
from pace.ir.poly import Cond, Poly, all_of, condition_symbols, conjuncts, maximum, poly
from pace.ir.types import Scalar, Symbol
from pace.pao.model.polyhedral import Model, subscript_bounds
from pace.pao.model.schedule import Leaf, Path, Tree, counters, leaves, map_leaves, paths
from pace.pao.storage.packing import expand_packs
from pace.pao.storage.privates import place_privates
from pace.pao.storage.scratch import Axis, Buffer, Facts, scratch_array
from pace.pao.transforms.select import Inapplicable


@dataclass(frozen=True, slots=True)
class Layout:
    tree: Tree
    buffers: tuple[Buffer, ...]
    #: Second names for arrays, each with the depth from which on loops never store what is read through it.
    views: dict[Array, int]


def lay_out(tree: Tree, facts: Facts) -> Layout:
    """Raises `Inapplicable` if something cannot be packed."""
    buffers: list[Buffer] = []
    views: dict[Array, int] = {}
    packed = expand_packs(tree, facts, buffers)
    viewing = {leaf: _with_views(leaf, path, facts, views) for leaf, path in paths(packed) if path and leaf.instance}
    packed = map_leaves(packed, lambda leaf: [viewing.get(leaf, leaf)])
    return Layout(place_privates(packed, facts, buffers), tuple(buffers), views)


def _is_neighbour(one: Element, other: Element) -> bool:
    return all((a - b).is_constant for a, b in zip(one.subscripts, other.subscripts, strict=True))


def _with_views(leaf: Leaf, path: Path, facts: Facts, views: dict[Array, int]) -> Leaf:
    """Tells the TAO what it cannot see from subscripts: that `a[i][k]` is never the `a[i][j]` being updated."""
    top = next((depth for depth, loop in enumerate(path) if loop.has_lanes), len(path) - 1)
    stores = [store for writer in leaves(path[top].body) for store in writes(writer.body)]
    renamed: dict[Expr, Expr] = {}
    for element in reads(leaf.body):
        rivals = [store for store in stores if store.array is element.array]
        if element.array.base is None or not rivals or any(_is_neighbour(element, store) for store in rivals):
            continue
        for depth in range(top, len(path)):
            # One execution of a jammed loop holds several iterations of the lane loops around it.
            within = counters(loop for loop in path[:depth] if not loop.has_lanes)
            if facts.is_settled(leaf, element, leaves(path[depth].body), within):
                renamed[element] = Element(view := facts.view(element.array, depth), element.subscripts)
                views[view] = depth
                break

    def change(expr: Expr) -> Expr:
        return renamed.get(expr, expr) if isinstance(expr, Element) else map_children(expr, change)

    return replace(leaf, body=map_reads(leaf.body, change)) if renamed else leaf


class Proofs:
    """Exact answers, from isl."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def span(self, cases: Sequence[tuple[Leaf, Poly]]) -> Axis:
        ends = self.model.bridge.bounds((all_of(leaf.domain, subscript_bounds(leaf.statement)), v) for leaf, v in cases)
        return Axis(ends[0], maximum(ends[1] - ends[0] + 1, 1)) if ends else Axis(poly(0), poly(1))

    def shadow(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        return self.model.bridge.project((leaf.domain for leaf in group), kept)

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        shadows = [self.model.bridge.shadow(leaf.domain, kept) for leaf in group]
        return all(shadow.is_equal(shadows[0]) for shadow in shadows[1:])

    def is_settled(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        return not self.model.sees_stores(reader, element, writers, within)

    def array(self, name: str, element: Scalar, strides: tuple[Poly, ...], holding: Expr | Array) -> Array:
        return scratch_array(name, element, strides)

    def variable(self, array: Array) -> Symbol:
        return Symbol(array.name, array.element)

    def view(self, array: Array, depth: int) -> Array:
        return replace(array)


class Guesses:
    """Likely answers, good enough to cost a candidate. Like questions get the same objects, so queries repeat."""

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

    def shadow(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> Cond:
        dropped = group[0].trips.keys() - kept
        return all_of(*(part for part in conjuncts(group[0].domain) if dropped.isdisjoint(condition_symbols(part))))

    def run_together(self, group: Sequence[Leaf], kept: Sequence[Symbol]) -> bool:
        return all(leaf.trips[counter] == group[0].trips[counter] for leaf in group for counter in kept)

    def is_settled(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        stores = (store for writer in writers for store in writes(writer.body) if store.array is element.array)
        return not any(_is_neighbour(element, store) for store in stores)


class _CarefulGuesses(Guesses):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.proofs = Proofs(model)

    def is_settled(self, reader: Leaf, element: Element, writers: Sequence[Leaf], within: Sequence[Symbol]) -> bool:
        return self.proofs.is_settled(reader, element, writers, within)


def can_pack(model: Model, tree: Tree) -> bool:
    """Whether every `pack` in the schedule finds an operand that is proved unchanged in its scope."""
    try:
        expand_packs(tree, _CarefulGuesses(model), [])
    except Inapplicable:
        return False
    return True
