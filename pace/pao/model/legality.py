"""This module checks a schedule against the dependences, knowing nothing of how the schedule was made.

A schedule gives each statement instance x a timestamp T(x), in which positions in sequences alternate with the counters
of loops. With < for the lexicographic order, it is legal if

    T(x) < T(y)    for each dependence x -> y,

if this also holds in each order that its unrolled and vectorized loops can produce, and if no parallel loop carries a
dependence.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import product

import islpy as isl

from pace.ir.poly import condition_symbols, conjuncts
from pace.ir.types import Symbol
from pace.pao.model.distances import describe_violation
from pace.pao.model.polyhedral import Model, Pairs, same_iteration
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, loops, paths

#: A timestamp lists positions in sequences and counters of loops, the most significant first. The lanes of a vector
#: operation all run at one time, which `None` stands for.
_Timestamp = list[Symbol | int | None]


def find_violation(model: Model, tree: Tree, within: Sequence[Symbol] = ()) -> str:
    """Returns why the schedule is illegal, or "" if it is legal.

    Dependences that the outer loops `within` carry are taken as satisfied.
    """
    for loop, above in loops(tree):
        if loop.is_in_register_tile and (found := _register_tile_violation(model, loop, above)):
            return found
        if loop.parallel and (found := _parallel_violation(model, loop, above)):
            return found
    return _order_violation(model, _timestamps(tree, {}, [], []), within)


def is_complete(model: Model, tree: Tree) -> bool:
    """Returns whether the leaves of each statement partition its iteration domain, so that each instance runs once."""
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
    """Returns whether a constraint of the leaf's domain involves both the counter `lane` and an `inner` one."""
    mentions = (condition_symbols(part) for part in conjuncts(leaf.domain))
    return any(lane in mentioned and not mentioned.isdisjoint(inner) for mentioned in mentions)


def _timestamps(
    tree: Tree, sunk: dict[int, bool], above: _Timestamp, lanes: _Timestamp
) -> Iterator[tuple[Leaf, _Timestamp]]:
    """Yields the timestamp of each leaf, with the loops in `sunk`, which are given by `id`, moved innermost.

    A jammed loop (False) sinks until it surrounds each sequence of adjacent leaves. A vector loop (True) sinks until it
    surrounds each single leaf.
    """
    first_adjacent = 0
    for place, node in enumerate(tree):
        if isinstance(node, Leaf):
            yield node, [*above, first_adjacent, *filter(None, lanes), place, *[None] * (None in lanes)]
            continue
        first_adjacent = place + 1
        if id(node) in sunk:
            yield from _timestamps(node.body, sunk, [*above, place], [*lanes, None if sunk[id(node)] else node.counter])
        else:
            yield from _timestamps(node.body, sunk, [*above, place, node.counter], lanes)


def _order_violation(model: Model, timestamps: Iterable[tuple[Leaf, _Timestamp]], within: Sequence[Symbol]) -> str:
    """Describes a dependence whose sink would not run after its source, or returns ""."""
    for (source, source_time), (sink, sink_time) in product(list(timestamps), repeat=2):
        pairs = model.pairs(source, sink, within)
        if (violated := _not_in_order(pairs, source, sink, source_time, sink_time)) is not None:
            return describe_violation(model, source, sink, violated)
    return ""


def _not_in_order(
    pairs: Pairs, source: Leaf, sink: Leaf, source_time: _Timestamp, sink_time: _Timestamp
) -> isl.Map | None:
    """Returns some of { x -> y in pairs : not T(x) < T(y) }, or None if there are no such pairs."""
    for source_part, sink_part in zip(source_time, sink_time, strict=False):
        if pairs.relation is None:
            return None
        if isinstance(source_part, Symbol):
            assert source_part is sink_part
            if (backward := pairs.backward(source, sink, source_part).relation) is not None:
                return backward
            pairs = pairs.tied(source, sink, source_part)
        elif source_part is not None and isinstance(sink_part, int) and source_part != sink_part:
            return pairs.relation if source_part > sink_part else None
    return pairs.relation


def _register_tile_violation(model: Model, loop: Loop, above: Path) -> str:
    """Checks each order in which an unrolled or vectorized loop may run its iterations.

    The generated code mixes full register tiles, narrower ones and single iterations, so all of them must be legal.
    """
    for leaf, below in paths(loop.body):
        if coupled(leaf, loop.counter, counters(below)):
            return f"the loops inside {loop.name} have bounds that depend on it; isolate {leaf.name} first"
        if loop.vector and any(inner.vector for inner in below):
            return f"{leaf.name} would be in two vector loops"
    inner = [node for node, _ in loops(loop.body) if node.is_in_register_tile]
    for modes in product(_execution_modes(loop)[1:], *map(_execution_modes, inner)):
        sunk = {id(node): mode for node, mode in zip([loop, *inner], modes, strict=True) if mode is not None}
        if found := _order_violation(model, _timestamps((loop,), sunk, [], []), counters(above)):
            return found
    return ""


def _execution_modes(loop: Loop) -> list[bool | None]:
    """Lists how the loop's iterations may run: in order (None), jammed (False) or as a vector (True)."""
    return [None, *[False] * (loop.unroll > 1), *[True] * loop.vector]


def _parallel_violation(model: Model, loop: Loop, above: Path) -> str:
    if any(outer.parallel or outer.is_in_register_tile for outer in above):
        return f"{loop.name} is inside a loop that is parallel, unrolled or vectorized"
    for (source, _), (sink, _) in product(paths(loop.body), repeat=2):
        if (relation := model.conflicts(source, sink, counters(above))) is not None:
            crossing = relation.subtract(same_iteration(relation, source, sink, [loop.counter]))
            if not crossing.is_empty():
                return describe_violation(model, source, sink, crossing)
    return ""
