"""Loop fusion gives statements new loops in common.

    { S[outer, x] -> [outer, p_S(x), position of S, the counters of x that p_S does not name] }

The place p_S says where S runs in each new loop: along one of its own loops, or at one value. The directive
`fuse S1(i, j) S2(i, 0) inside t` does this:

    for t:                         for t: for i: for j:
        for i: for j: S1     =>        S1
        for i: S2                      S2 if j = 0
"""

from __future__ import annotations

from pace.ir.poly import Atom, Poly, equal, poly
from pace.ir.types import Symbol
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, leaves, prune, swap, wrap
from pace.pao.transforms.select import Inapplicable, find, parameters_of, path_to, value_of
from pace.plan.model import Directive
from pace.support.records import replace


def fuse(tree: Tree, directive: Directive) -> Tree:
    """Puts the new loops where the first of their statements stood. They run the statements in the order given."""
    outer = path_to(tree, directive, directive.inside) if directive.inside else ()
    members = [
        (leaf, path[len(outer) :], [value_of(amount, path, parameters_of(leaf)) for amount in subject.place])
        for subject in (subject for group in directive.groups for subject in group)
        for leaf, path in find(tree, subject.name)
    ]
    names = [leaf.name for leaf, _, _ in members]
    depth = len(members[0][2])
    if (
        not depth
        or directive.loops
        or len(set(names)) < len(names)
        or any(len(place) != depth for *_, place in members)
    ):
        raise Inapplicable("it names each statement once, all with the same number of places, as in S1(i, j) S2(j, i)")
    followed = [_followed(own, place) for _, own, place in members]
    taken = {loop.name for loop in outer}
    new = [_fresh(next((row[level] for row in followed if row[level]), None), taken) for level in range(depth)]
    body = tuple(
        node for (leaf, own, place), row in zip(members, followed, strict=True)
        for node in _place(leaf, own, dict(zip(new, zip(place, row, strict=True), strict=True)), set(taken))
    )  # fmt: skip
    siblings = outer[-1].body if outer else tree
    first = next(at for at, node in enumerate(siblings) if any(leaf.name in names for leaf in leaves([node])))
    others = [leaf.name for leaf in leaves(siblings) if leaf.name not in names]
    result = siblings[:first] + wrap([Loop(counter, ()) for counter in new], body) + prune(siblings[first:], others)
    return swap(tree, outer, (replace(outer[-1], body=result),)) if outer else result


def _followed(own: Path, place: list[Poly]) -> list[Symbol | None]:
    """Returns, for each new loop, the statement's own loop that it takes over, if there is one."""
    free = {poly(loop.counter): loop.counter for loop in own}
    return [free.pop(value, None) for value in place]


def _fresh(like: Symbol | None, taken: set[str]) -> Symbol:
    name = like.name.replace("/", "_") if like else "at"
    while name in taken:
        name += "_"
    taken.add(name)
    return Symbol(name)


def _place(leaf: Leaf, own: Path, places: dict[Symbol, tuple[Poly, Symbol | None]], taken: set[str]) -> Tree:
    """Rewrites the leaf in the new counters, inside those of its own loops that no new loop takes over."""
    renamed = {old: new for new, (_, old) in places.items() if old}
    rest = [Loop(_fresh(loop.counter, taken), ()) for loop in own if loop.counter not in renamed]
    renamed.update(
        zip([loop.counter for loop in own if loop.counter not in renamed], [r.counter for r in rest], strict=True)
    )
    values: dict[Atom, Poly] = {old: poly(new) for old, new in renamed.items()}
    trips = dict.fromkeys(places, 1.0) | {renamed.get(counter, counter): n for counter, n in leaf.trips.items()}
    fixed = [equal(new, value.substitute(values)) for new, (value, old) in places.items() if not old]
    return wrap(rest, (leaf.substitute(values, trips).restrict(*fixed),))
