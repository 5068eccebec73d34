"""These directives mark a loop for a later stage, and leave the structure of the tree alone.

    unroll S1: i=4              makes four copies, and jams them into the loops inside (`pace.tao.vectorize.jam`)
    vectorize S1: j             runs iterations in the lanes of vectors (`pace.tao.vectorize.widen`)
    pack S1: j inside k/256     copies the operands that vary along j in each k/256 (`pace.pao.storage.packing`)
    parallel S1: i              shares the iterations among threads

Unrolling by u runs a full register tile in the order { [i, inner] -> [floor(i / u), inner, i mod u] }. Vectorizing does
the same, except that each statement runs for all values of the last dimension at once.
"""

from __future__ import annotations

from math import prod

from pace.pao.model.schedule import Pack, Tree, paths, swap
from pace.pao.transforms.select import Inapplicable, chosen, named_loops, number, only_loop, path_to
from pace.plan.model import Directive, Subject
from pace.support.records import replace

#: Unrolling may make at most this many copies of a statement.
MAX_COPIES = 64


def unroll(tree: Tree, directive: Directive) -> Tree:
    for (name, _), (_, amount) in zip(directive.loops, named_loops(tree, directive, amounts=True), strict=True):
        path = path_to(tree, directive, name)
        tree = swap(tree, path, (replace(path[-1], unroll=number(amount, 1, MAX_COPIES)),))
    if any(prod(loop.unroll for loop in path) > MAX_COPIES for _, path in paths(tree)):
        raise Inapplicable(f"it would make more than {MAX_COPIES} copies of a statement")
    return tree


def vectorize(tree: Tree, directive: Directive) -> Tree:
    path, _ = only_loop(tree, directive, amounts=False)
    return swap(tree, path, (replace(path[-1], vector=True),))


def parallel(tree: Tree, directive: Directive) -> Tree:
    path, _ = only_loop(tree, directive, amounts=False)
    return swap(tree, path, (replace(path[-1], parallel=True),))


def pack(tree: Tree, directive: Directive) -> Tree:
    # The statements may stand in different parts of a loop that was distributed.
    alone = (replace(directive, groups=((Subject(leaf.name),),)) for leaf in chosen(tree, directive))
    along, *others = (only_loop(tree, one, amounts=False)[0] for one in alone)
    if any(other[-1].counter is not along[-1].counter for other in others):
        raise Inapplicable(f"the statements are in different loops {along[-1].name}")
    scope = path_to(tree, directive, directive.inside) if directive.inside else ()
    if not 0 < len(scope) < min(map(len, (along, *others))):
        raise Inapplicable(f"it needs a loop outside {along[-1].name} to pack in, as in: inside k/256")
    packs = (*scope[-1].packs, Pack(tuple(leaf.name for leaf in chosen(tree, directive)), along[-1].counter))
    return swap(tree, scope, (replace(scope[-1], packs=packs),))
