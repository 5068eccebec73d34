"""A branch on data that skips a loop stays a branch, because only the data can tell how much work it saves.

    for i: for k:                   The loops i and k keep their order, and are not tiled, jammed or vectorized.
        if (a[i][k] != 0)           So the test runs once for each of their iterations, as in the source,
            for j: S1               and the TAO moves it out of the loop j again.

Where a branch skips a nest of loops, the nests inside it are optimized on their own.
"""

from __future__ import annotations

from pace.ir.expr import reads, writes
from pace.ir.poly import compared
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Tree, leaves


def require_no_skipped_nest(model: Model) -> None:
    """Declines a nest with a branch that the TAO could not move out of all the loops that it skips.

    It moves a test out of one loop, unless a condition such as `j % 3 != 0` stands between the two.
    """
    for statement in (one for one in model.statements if one.skipped_loops):
        counter = statement.counters[-1]
        if statement.skipped_loops > 1 or any(value.slope(counter) is None for value in compared(statement.domain)):
            raise Declined(Why.SKIPPED_NEST(), statement.location)


def has_skipped_loop(tree: Tree) -> bool:
    return any(leaf.statement.skipped_loops for leaf in leaves(tree))


def surrounds_branch(loop: Loop) -> bool:
    """Returns whether a branch inside this loop skips a loop."""
    return not loop.is_innermost and has_skipped_loop(loop.body)


def with_branches_whole(groups: list[list[Leaf]]) -> list[list[Leaf]]:
    """Merges the groups of a distribution that would repeat a test, or keep its outcomes in scratch memory."""
    skipped = [leaf for group in groups for leaf in group if leaf.statement.skipped_loops]
    privates = {element.array for leaf in skipped for element in reads(leaf.body) if element.array.base is None}
    places = [
        place
        for place, group in enumerate(groups)
        if any(leaf in skipped or any(store.array in privates for store in writes(leaf.body)) for leaf in group)
    ]
    start, end = places[0], places[-1] + 1
    return [*groups[:start], [leaf for group in groups[start:end] for leaf in group], *groups[end:]]
