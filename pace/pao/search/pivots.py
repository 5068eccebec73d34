"""This strategy cuts an elimination at its pivot, which leaves parts that can be blocked as a factorization is.

    for k: for i != k: for j >= k: a[i][j] -= f * a[k][j]

The rows above the pivot and the columns up to it feed no later pivot, so they can run in loops of their own.
"""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import all_of, at_most, poly
from pace.ir.types import Symbol
from pace.pao.model.distances import components
from pace.pao.model.legality import coupled
from pace.pao.model.schedule import Leaf, dominant_leaf
from pace.pao.search.candidate import Candidate, Searcher
from pace.pao.transforms.select import directive


def cut_at_pivot(search: Searcher, start: Candidate) -> Candidate | None:
    """Returns the loop after the cuts, if they break the cycle of dependences that the loop's leaves form."""
    pivot, dominant = start.loop.counter, dominant_leaf(start.leaves)
    sides = [side for side in _sides(start.leaves, dominant, pivot) if side not in start.within]
    if "." in dominant.name or len(sides) < 2:
        return None
    if not any(coupled(dominant, pivot, [side]) for side in sides):
        return None
    cut, bridge = start, search.model.bridge
    for side in sides:
        parts = (at_most(side, pivot), at_most(poly(pivot) + 1, side))
        if not any(bridge.is_empty(all_of(dominant.domain, part)) for part in parts):
            crossing = [leaf for leaf in cut.leaves if side in leaf.trips]
            cut = cut.then(directive("cut", crossing, {side: poly(pivot) + 1}))
    return cut if cut is not start and len(components(search.model, cut.leaves, cut.within)) > 1 else None


def _sides(group: Sequence[Leaf], leaf: Leaf, pivot: Symbol) -> list[Symbol]:
    """Returns the counters of the rows and columns that the leaf updates, where the group reads those of the pivot."""
    loads = [load for one in group for load in reads(one.body)]
    moving = {
        subscript
        for store in writes(leaf.body)
        if pivot not in symbols(store)
        for at, subscript in enumerate(store.subscripts)
        if any(load.array is store.array and load.subscripts[at] == poly(pivot) for load in loads)
    }
    return [counter for counter in leaf.counters if poly(counter) in moving]
