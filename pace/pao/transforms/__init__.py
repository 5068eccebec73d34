"""A transformation is a function from a schedule and a directive to a schedule. None of them decides legality.

Each module states its transformation as a map on iteration vectors. `pace.pao.model.legality` checks the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pace.pao.model.schedule import Tree
from pace.pao.transforms.cut import cut
from pace.pao.transforms.distribute import distribute
from pace.pao.transforms.fuse import fuse
from pace.pao.transforms.interchange import interchange
from pace.pao.transforms.isolate import isolate
from pace.pao.transforms.marks import pack, parallel, unroll, vectorize
from pace.pao.transforms.select import Inapplicable
from pace.pao.transforms.skew import shift, skew
from pace.pao.transforms.split import split
from pace.pao.transforms.tile import tile
from pace.plan.model import Directive

TRANSFORMS: dict[str, Callable[[Tree, Directive], Tree]] = {
    transform.__name__: transform
    for transform in (
        distribute,
        fuse,
        interchange,
        skew,
        shift,
        split,
        cut,
        tile,
        isolate,
        pack,
        unroll,
        vectorize,
        parallel,
    )
}


def apply(tree: Tree, directives: Iterable[Directive]) -> Tree:
    """Applies the directives in order. Raises `Inapplicable` if one does not fit the schedule that it meets."""
    for directive in directives:
        if directive.verb not in TRANSFORMS:
            raise Inapplicable(f"there is no such directive; there are: {', '.join(TRANSFORMS)}")
        _check_form(directive)
        tree = TRANSFORMS[directive.verb](tree, directive)
    return tree


def _check_form(directive: Directive) -> None:
    if directive.inside and directive.verb not in ("fuse", "pack"):
        raise Inapplicable("only fuse and pack take 'inside'")
    if directive.verb != "fuse" and any(subject.place for group in directive.groups for subject in group):
        raise Inapplicable("only fuse gives statements places")
    if directive.verb != "distribute" and len(directive.groups) > 1:
        raise Inapplicable("only distribute parts statements with '|'")
