"""Legality: verifies a schedule against the dependences, knowing nothing of how it was made."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import product

import islpy as isl

from pace.ir.poly import condition_symbols, conjuncts
from pace.ir.types import Symbol
from pace.pao.model.distances import describe
from pace.pao.model.polyhedral import IN, OUT, Model, same_iteration
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, loops, paths

#: When a leaf runs: places in sequences and counters of loops, most significant first. The lanes of a vector
#: operation all run at one time, which `None` stands for.
_Time = list[Symbol | int | None]


def find_violation(model: Model, tree: Tree, within: Sequence[Symbol] = ()) -> str:
    """Why the schedule may not be used, or "". Dependences that the outer loops `within` carry are taken as met."""
    for loop, above in loops(tree):
        if loop.has_lanes and (found := _lane_objection(model, loop, above)):
            return found
        if loop.parallel and (found := _thread_objection(model, loop, above)):
            return found
    return _reversed(model, _times(tree, {}, [], []), within)


def is_complete(model: Model, tree: Tree) -> bool:
    """Whether every instance of every statement runs exactly once."""
    for statement in model.statements:
        pieces = [model.instances(leaf) for leaf, _ in paths(tree) if leaf.statement is statement]
        pieces = [piece.intersect_params(model.bridge.context) for piece in pieces]
        covered = [piece.range() for piece in pieces]
        overlap = any(not one.is_disjoint(other) for n, one in enumerate(covered) for other in covered[:n])
        domain = model.bridge.points(statement.counters, statement.domain)
        union = reduce(isl.Set.union, covered, isl.Set.empty(domain.get_space()))
        if overlap or not all(piece.is_injective() for piece in pieces) or not union.is_equal(domain):
            return False
    return True


def coupled(leaf: Leaf, lane: Symbol, inner: Sequence[Symbol]) -> bool:
    """Whether the leaf's domain ties the bounds of an inner loop to the lane loop's counter."""
    mentions = (condition_symbols(part) for part in conjuncts(leaf.domain))
    return any(lane in mentioned and not mentioned.isdisjoint(inner) for mentioned in mentions)


def _times(tree: Tree, sunk: dict[int, bool], above: _Time, lanes: _Time) -> Iterator[tuple[Leaf, _Time]]:
    """A sunk loop turns around each stretch of adjacent leaves or, if it is a vector (True), around each leaf."""
    stretch = 0
    for place, node in enumerate(tree):
        if isinstance(node, Leaf):
            yield node, [*above, stretch, *filter(None, lanes), place, *[None] * (None in lanes)]
            continue
        stretch = place + 1
        if id(node) in sunk:
            yield from _times(node.body, sunk, [*above, place], [*lanes, None if sunk[id(node)] else node.counter])
        else:
            yield from _times(node.body, sunk, [*above, place, node.counter], lanes)


def _reversed(model: Model, times: Iterable[tuple[Leaf, _Time]], within: Sequence[Symbol]) -> str:
    """Describes a dependence whose sink would not run after its source."""
    for (source, early), (sink, late) in product(list(times), repeat=2):
        relation = model.between(source, sink, within)
        if relation is not None and (broken := _not_in_order(relation, source, sink, early, late)) is not None:
            return describe(model, source, sink, broken)
    return ""


def _not_in_order(relation: isl.Map, source: Leaf, sink: Leaf, early: _Time, late: _Time) -> isl.Map | None:
    for mine, theirs in zip(early, late, strict=False):
        if isinstance(mine, Symbol):
            assert mine is theirs
            positions = (IN, source.counters.index(mine), OUT, sink.counters.index(mine))
            if not (backward := relation.order_gt(*positions)).is_empty():
                return backward
            if (relation := relation.equate(*positions)).is_empty():
                return None
        elif mine is not None and isinstance(theirs, int) and mine != theirs:
            return relation if mine > theirs else None
    return relation


def _lane_objection(model: Model, loop: Loop, above: Path) -> str:
    """Register tiles mix full tiles, narrower ones and single iterations, so each such order must be legal."""
    for leaf, below in paths(loop.body):
        if coupled(leaf, loop.counter, counters(below)):
            return f"the loops inside {loop.name} have bounds that depend on it; isolate {leaf.name} first"
        if loop.vector and any(inner.vector for inner in below):
            return f"{leaf.name} would be in two vector loops"
    inner = [node for node, _ in loops(loop.body) if node.has_lanes]
    for modes in product(_modes(loop)[1:], *map(_modes, inner)):
        sunk = {id(node): mode for node, mode in zip([loop, *inner], modes, strict=True) if mode is not None}
        if found := _reversed(model, _times((loop,), sunk, [], []), counters(above)):
            return found
    return ""


def _modes(loop: Loop) -> list[bool | None]:
    return [None, *[False] * (loop.unroll > 1), *[True] * loop.vector]


def _thread_objection(model: Model, loop: Loop, above: Path) -> str:
    if any(outer.parallel or outer.has_lanes for outer in above):
        return f"{loop.name} is inside a loop that is parallel, unrolled or vectorized"
    for (source, _), (sink, _) in product(paths(loop.body), repeat=2):
        if (relation := model.conflicts(source, sink, counters(above))) is not None:
            crossing = relation.subtract(same_iteration(relation, source, sink, [loop.counter]))
            if not crossing.is_empty():
                return describe(model, source, sink, crossing)
    return ""
