"""Tiling strip-mines loops of a perfect band, and moves the new tile loops outside the point loops.

    { [outer, i, j, inner] -> [outer, floor(i / 32), floor(j / 64), i, j, inner] }

The directive `tile S1: i=32, j=64` does this, and names the tile loops `i/32` and `j/64`:

    for i: for j: S1      =>      for i/32: for j/64: for i in its tile: for j in its tile: S1

It is always legal in a permutable band, in which no dependence has a negative distance along any loop.
"""

from __future__ import annotations

from pace.ir.poly import at_most, poly
from pace.ir.types import Symbol
from pace.pao.model.schedule import Leaf, Loop, Tree, loops, map_leaves, swap, wrap
from pace.pao.transforms.select import Inapplicable, named_loops, number, perfect_band
from pace.plan.model import Directive

MAX_TILE = 1 << 20


def tile(tree: Tree, directive: Directive) -> Tree:
    """Puts the tile loops in the order given, just outside the outermost loop that is tiled."""
    found = named_loops(tree, directive, amounts=True)
    top, _ = perfect_band(path for path, _ in found)
    sizes = {path[-1].counter: number(amount, 2, MAX_TILE) for path, amount in found}
    tiles = {counter: Symbol(f"{counter.name}/{size}") for counter, size in sizes.items()}
    taken = {loop.name for loop in top} | {loop.name for loop, _ in loops(top[-1:])}
    if any(symbol.name in taken for symbol in tiles.values()):
        raise Inapplicable("the loop already has tiles of this size")

    conditions = []
    for counter, size in sizes.items():
        first = poly(tiles[counter]) * size
        conditions += [at_most(first, counter), at_most(counter, first + size - 1)]

    def restrict(leaf: Leaf) -> list[Leaf]:
        trips: dict[Symbol, float] = {}
        for counter, size in sizes.items():
            trips |= {counter: min(leaf.trips[counter], size), tiles[counter]: max(1, leaf.trips[counter] / size)}
        return [leaf.restrict(*conditions, trips=trips)]

    return swap(tree, top, wrap([Loop(symbol, ()) for symbol in tiles.values()], map_leaves(top[-1:], restrict)))
