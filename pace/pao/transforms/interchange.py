"""interchange S1: j, i

for i: for j: S1      =>      for j: for i: S1
"""

from __future__ import annotations

from pace.pao.model.schedule import Tree, swap, wrap
from pace.pao.transforms.select import named_loops, perfect_stretch
from pace.plan.model import Directive


def interchange(tree: Tree, directive: Directive) -> Tree:
    """The named loops take one another's places, in the order given."""
    found = [path for path, _ in named_loops(tree, directive, amounts=False)]
    top, stretch = perfect_stretch(found)
    moved, order = {path[-1].counter for path in found}, (path[-1] for path in found)
    return swap(tree, top, wrap([next(order) if loop.counter in moved else loop for loop in stretch], stretch[-1].body))
