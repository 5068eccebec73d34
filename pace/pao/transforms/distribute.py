"""distribute S1 | S2: i

for i: S1; S2      =>      for i: S1
                           for i: S2
"""

from __future__ import annotations

from pace.pao.model.schedule import Tree, leaves, prune, swap
from pace.pao.transforms.select import Inapplicable, find, only_loop
from pace.plan.model import Directive


def distribute(tree: Tree, directive: Directive) -> Tree:
    """Statements that are not named form a last group."""
    path, _ = only_loop(tree, directive, amounts=False)
    groups = [[leaf.name for subject in group for leaf, _ in find(tree, subject.name)] for group in directive.groups]
    named = [name for group in groups for name in group]
    if len(set(named)) < len(named):
        raise Inapplicable("a statement is in two groups")
    groups.append([leaf.name for leaf in leaves(path[-1:]) if leaf.name not in named])
    return swap(tree, path, tuple(node for group in groups for node in prune(path[-1:], group)))
