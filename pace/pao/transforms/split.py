"""Index-set splitting divides a loop into the iterations below, at and above a value v of the outer counters.

    { [outer, j, inner] -> [outer, sign(j - v), j, inner] }

The order of the iterations does not change. The directive `split S1: j=k` does this:

    for j: S1      =>      for j < k: S1.lo
                           for j = k: S1.at
                           for j > k: S1.hi
"""

from __future__ import annotations

from pace.ir.poly import Cond, at_most, equal
from pace.pao.model.schedule import Leaf, Tree, map_leaves, swap
from pace.pao.transforms.select import only_loop, value_of
from pace.plan.model import Directive


def split(tree: Tree, directive: Directive) -> Tree:
    """Splits the loop with all of the statements in it, named or not."""
    path, amount = only_loop(tree, directive, amounts=True)
    counter, at = path[-1].counter, value_of(amount, path[:-1])

    def part(suffix: str, condition: Cond, share: float) -> Tree:
        def restrict(leaf: Leaf) -> list[Leaf]:
            return [leaf.restrict(condition, suffix=suffix, trips={counter: max(1, leaf.trips[counter] * share)})]

        return map_leaves(path[-1:], restrict)

    below, above = part(".lo", at_most(counter, at - 1), 0.5), part(".hi", at_most(at + 1, counter), 0.5)
    return swap(tree, path, below + part(".at", equal(counter, at), 0) + above)
