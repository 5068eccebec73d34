"""Loop distribution gives each group of statements its own copy of a loop and of the loops inside it.

    { S[outer, i, inner] -> [outer, g, i, inner] }      where g is the number of the group of S

The directive `distribute S1 | S2: i` does this:

    for i: S1; S2      =>      for i: S1
                               for i: S2

It is legal if no dependence in one iteration of the outer loops leads from a later group to an earlier one.
"""

from __future__ import annotations

from pace.pao.model.schedule import Tree, leaves, prune, swap
from pace.pao.transforms.select import Inapplicable, find, only_loop
from pace.plan.model import Directive


def distribute(tree: Tree, directive: Directive) -> Tree:
    """Distributes the loop. The statements that the directive does not name form a last group."""
    path, _ = only_loop(tree, directive, amounts=False)
    groups = [[leaf.name for leaf, _ in find(tree, *(one.name for one in group))] for group in directive.groups]
    named = [name for group in groups for name in group]
    if len(set(named)) < len(named):
        raise Inapplicable("a statement is in two groups")
    groups.append([leaf.name for leaf in leaves(path[-1:]) if leaf.name not in named])
    return swap(tree, path, tuple(node for group in groups for node in prune(path[-1:], group)))
