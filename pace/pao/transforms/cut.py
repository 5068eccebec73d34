"""Cutting splits a statement's iteration domain in two at a value v of one counter, and leaves the order alone.

    S1.lo = { x in S1 : x_j < v }      S1.hi = { x in S1 : x_j >= v }

The directive `cut S1: j=k + 8` does this:

    for j: S1      =>      for j: S1.lo if j < k + 8
                                  S1.hi otherwise

Unlike `split`, it leaves the loop whole, so the pieces may be distributed at any level.
"""

from __future__ import annotations

from pace.ir.poly import all_of, at_most, conjuncts, equal, excluded
from pace.pao.model.schedule import Leaf, Tree, map_leaves
from pace.pao.transforms.select import chosen, only_loop, value_of
from pace.plan.model import Directive
from pace.support.records import replace


def cut(tree: Tree, directive: Directive) -> Tree:
    path, amount = only_loop(tree, directive, amounts=True)
    counter, at, selected = path[-1].counter, value_of(amount, path[:-1]), chosen(tree, directive)

    def pieces(leaf: Leaf) -> list[Leaf]:
        # A cut at the end of a tile leaves about half a tile below it.
        sizes = [leaf.tiles[tile][1] for tile in leaf.counters if tile in at.symbols() and tile in leaf.tiles]
        below = {counter: max(1, min([leaf.trips[counter], *sizes]) / 2)}
        above = {counter: leaf.trips[counter] if sizes else below[counter]}
        if at_most(at - 1, counter) in conjuncts(leaf.domain):
            first = leaf.restrict(equal(counter, at - 1), suffix=".lo", trips={counter: 1})
            return [first, leaf.restrict(at_most(at, counter), suffix=".hi")]
        lower, upper, gap = at_most(counter, at - 1), at_most(at, counter), at - 1 - counter
        if gaps := [part for part in conjuncts(leaf.domain) if excluded(part) in (gap, -gap)]:
            # Each piece gets its side of a test with `!=` as a plain bound, which `isolate` can handle.
            leaf = replace(leaf, domain=all_of(*(part for part in conjuncts(leaf.domain) if part not in gaps)))
            lower = at_most(counter, at - 2)
        return [leaf.restrict(lower, suffix=".lo", trips=below), leaf.restrict(upper, suffix=".hi", trips=above)]

    return map_leaves(tree, lambda leaf: pieces(leaf) if leaf in selected else [leaf])
