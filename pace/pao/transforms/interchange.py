"""Loop interchange permutes the loops of a perfect band.

    { [outer, i, j, inner] -> [outer, j, i, inner] }

The directive `interchange S1: j, i` does this:

    for i: for j: S1      =>      for j: for i: S1

It is legal if every distance vector is still lexicographically non-negative when it is permuted alike.
"""

from __future__ import annotations

from pace.pao.model.schedule import Tree, swap, wrap
from pace.pao.transforms.select import named_loops, perfect_band
from pace.plan.model import Directive


def interchange(tree: Tree, directive: Directive) -> Tree:
    """Puts the named loops in one another's places, in the order given."""
    found = [path for path, _ in named_loops(tree, directive, amounts=False)]
    top, band = perfect_band(found)
    moved, order = {path[-1].counter for path in found}, (path[-1] for path in found)
    return swap(tree, top, wrap([next(order) if loop.counter in moved else loop for loop in band], band[-1].body))
