"""Isolation separates a statement's full tiles from its partial ones, where inner bounds depend on a tiled counter.

    S1.core = { [T, i, k] in S1 : [T, i', k] satisfies the bounds of k for every i' in tile T }

The boundary pieces S1.head and S1.tail are what the lower and the upper bounds of k leave over. The directive
`isolate S1: i` does this:

    for i/4: for i: for k < i: S1      =>      for i/4: for i: for k: S1.core if k < 4 * (i/4)
                                                                      S1.tail otherwise

In the core, every i of a tile has the same inner loops, so the iterations of i can be jammed.
"""

from __future__ import annotations

from pace.ir.poly import TRUE, Cond, NonNegative, all_of, at_most, condition_symbols, conjuncts, negate, poly
from pace.ir.types import Symbol
from pace.pao.model.schedule import Leaf, Tree, counters, map_leaves, paths
from pace.pao.transforms.select import Inapplicable, chosen, named_loops
from pace.plan.model import Directive


def isolate(tree: Tree, directive: Directive) -> Tree:
    lanes = [path[-1].counter for path, _ in named_loops(tree, directive, amounts=False)]
    selected = chosen(tree, directive)
    pieces = {leaf: _pieces(leaf, counters(path), lanes) for leaf, path in paths(tree) if leaf in selected}
    return map_leaves(tree, lambda leaf: pieces.get(leaf, [leaf]))


def _pieces(leaf: Leaf, order: list[Symbol], lanes: list[Symbol]) -> list[Leaf]:
    """Tightens each constraint that couples an isolated counter to an inner one, to its worst case over the tile."""
    kept: list[Cond] = []
    tightened: dict[str, list[Cond]] = {".head": [], ".tail": []}
    boundaries: dict[str, dict[Symbol, float]] = {".head": {}, ".tail": {}}
    for part in conjuncts(leaf.domain):
        mentioned = [counter for counter in order if counter in condition_symbols(part)]
        coupled = [counter for counter in mentioned[:-1] if counter in lanes]
        if not coupled:
            kept.append(part)
            continue
        if not isinstance(part, NonNegative) or not part.value.is_linear:
            raise Inapplicable(f"the bounds of {leaf.name} in loop {mentioned[-1].name} are not plain inequalities")
        value, width = part.value, 0
        for lane in coupled:
            if (found := leaf.smallest_tile(lane, order[: order.index(lane)])) is None:
                raise Inapplicable(f"loop {lane.name} must be tiled first")
            tile, size = found
            factor = value.coefficient(lane)
            value = value.substitute({lane: poly(tile) * size + (size - 1) * (factor < 0)})
            width += size * abs(factor)
        boundary = ".head" if value.coefficient(mentioned[-1]) > 0 else ".tail"
        tightened[boundary].append(at_most(0, value))
        boundaries[boundary] = {mentioned[-1]: min(width / 2, leaf.trips[mentioned[-1]])}
    head, tail = all_of(*tightened[".head"]), all_of(*tightened[".tail"])
    # A tightened bound implies the one that it came from, so the core can do without that.
    core = Leaf(f"{leaf.name}.core", leaf.statement, leaf.instance, all_of(*kept, head, tail), leaf.body, leaf.trips)
    before = [leaf.restrict(negate(head), suffix=".head", trips=_boundary_trips(leaf, boundaries[".head"]))] * (
        head != TRUE
    )
    after = [leaf.restrict(head, negate(tail), suffix=".tail", trips=_boundary_trips(leaf, boundaries[".tail"]))] * (
        tail != TRUE
    )
    return [*before, core, *after]


def _boundary_trips(leaf: Leaf, boundary: dict[Symbol, float]) -> dict[Symbol, float]:
    """Returns the trip counts of a boundary piece, which lies in just one tile of the loop that it borders."""
    return {**{tile: 1.0 for tile, (point, _) in leaf.tiles.items() if point in boundary}, **boundary}
