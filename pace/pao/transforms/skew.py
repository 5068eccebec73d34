"""Skewing adds to a counter an affine function f of the counters outside it. Shifting adds a constant.

    { S[outer, j, inner] -> [outer, j + f(outer), inner] }      for each statement S that is named

The directives `skew S1: j=2*t` and `shift S1: j=1` do this:

    for t: for j: S1(t, j)      =>      for t: for j: S1(t, j - 2*t)
    for t: for j: S1(t, j)      =>      for t: for j: S1(t, j - 1)
"""

from __future__ import annotations

from pace.ir.poly import Atom, Poly, poly
from pace.pao.model.schedule import Tree, map_leaves
from pace.pao.transforms.select import Inapplicable, chosen, named_loops, value_of
from pace.plan.model import Directive


def skew(tree: Tree, directive: Directive) -> Tree:
    """Skews the named loops one after another, so a later amount refers to counters that are already skewed."""
    names = {leaf.name for leaf in chosen(tree, directive)}
    for path, amount in named_loops(tree, directive, amounts=True):
        counter = path[-1].counter
        earlier = poly(counter) - value_of(amount, path[:-1])
        tree = _substitute(tree, names, {counter: earlier})
    return tree


def shift(tree: Tree, directive: Directive) -> Tree:
    if any(amount and amount.terms for _, amount in directive.loops):
        raise Inapplicable("a shift is by a number; skew adds other counters")
    return skew(tree, directive)


def _substitute(tree: Tree, names: set[str], values: dict[Atom, Poly]) -> Tree:
    return map_leaves(tree, lambda leaf: [leaf.substitute(values) if leaf.name in names else leaf])
