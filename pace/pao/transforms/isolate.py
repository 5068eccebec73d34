"""isolate S1: i

Parts a statement's full tiles from its edges, where an inner loop's bounds depend on a tiled counter:

for i/4: for i: for k < i: S1      =>      for i/4: for i: for k: S1.core if k < 4 * (i/4)
                                                                  S1.tail otherwise

In the core, every i of a tile has the same inner loops, so they can be jammed. S1.head is what a lower bound cuts off.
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
    kept: list[Cond] = []
    tightened: dict[str, list[Cond]] = {".head": [], ".tail": []}
    edges: dict[str, dict[Symbol, float]] = {".head": {}, ".tail": {}}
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
        edge = ".head" if value.coefficient(mentioned[-1]) > 0 else ".tail"
        tightened[edge].append(at_most(0, value))
        edges[edge] = {mentioned[-1]: min(width / 2, leaf.trips[mentioned[-1]])}
    head, tail = all_of(*tightened[".head"]), all_of(*tightened[".tail"])
    # A tightened bound implies the one that it came from, so the core can do without that.
    core = Leaf(f"{leaf.name}.core", leaf.statement, leaf.instance, all_of(*kept, head, tail), leaf.body, leaf.trips)
    before = [leaf.restrict(negate(head), suffix=".head", trips=_thin(leaf, edges[".head"]))] * (head != TRUE)
    after = [leaf.restrict(head, negate(tail), suffix=".tail", trips=_thin(leaf, edges[".tail"]))] * (tail != TRUE)
    return [*before, core, *after]


def _thin(leaf: Leaf, edge: dict[Symbol, float]) -> dict[Symbol, float]:
    """An edge lies in just one tile of the loop that it borders."""
    return {**{tile: 1.0 for tile, (point, _) in leaf.tiles.items() if point in edge}, **edge}
