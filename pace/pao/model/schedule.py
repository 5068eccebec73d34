"""A schedule is a tree of loops whose leaves are pieces of statements.

A leaf is written in the counters of the loops above it, tile loops included, and the loops scan its domain in the order
of the tree. So a loop has no bounds of its own, interchange only reorders nodes, and skewing is a substitution in the
leaves. In isl's terms, a leaf holds the inverse of its statement's schedule:

    { [counters] -> statement[instance] : domain }
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod

from pace.ir.expr import Instruction, map_instructions, substitute
from pace.ir.nest import Statement
from pace.ir.poly import Atom, Cond, NonNegative, Poly, all_of, condition_symbols, conjuncts, poly, substitute_condition
from pace.ir.types import Symbol
from pace.support.memo import remembered
from pace.support.records import Frozen, replace


class Leaf(Frozen, frozen=True, eq=False, dict=True):
    """A leaf is a statement, or a piece of its iteration domain, at one place in a schedule. It compares by
    identity.
    """

    name: str
    statement: Statement
    #: These are the statement's original counters, as functions of the counters above the leaf.
    instance: tuple[Poly, ...]
    domain: Cond
    body: tuple[Instruction, ...]
    #: This estimates, for each loop above, how often it iterates over this leaf at the estimated sizes.
    trips: Mapping[Symbol, float]

    @remembered
    def counters(self) -> list[Symbol]:
        """Returns the counters of the loops above, in an order that interchange does not change."""
        return sorted(self.trips, key=lambda counter: counter.serial)

    @remembered
    def weight(self) -> float:
        """Returns the estimated number of the leaf's instances."""
        return prod(self.trips.values())

    @remembered
    def tiles(self) -> dict[Symbol, tuple[Symbol, int]]:
        """Maps each tile counter T to the point counter c and the size s with s*T <= c < s*T + s."""
        found = _tiles(self.domain)
        return {tile: found[tile] for tile in self.counters if tile in found and found[tile][0] in self.trips}

    def extent(self, counter: Symbol) -> float:
        """Returns the counter's estimated trip count over all of its tiles together."""
        return self.trips[counter] * prod(self.trips[t] for t, (point, _) in self.tiles.items() if point is counter)

    def constant_trips(self, counter: Symbol) -> int | None:
        """Returns the exact trip count of an untiled loop with constant bounds, and None for any other loop."""
        return _constant_trips(self.domain, counter)

    def smallest_tile(self, counter: Symbol, among: Collection[Symbol]) -> tuple[Symbol, int] | None:
        """Returns the counter and the size of the smallest tile loop of `counter` that is `among` these, if any."""
        found = [(tile, size) for tile, (point, size) in self.tiles.items() if point is counter and tile in among]
        return min(found, key=lambda pair: pair[1], default=None)

    def substitute(self, values: Mapping[Atom, Poly], trips: Mapping[Symbol, float] | None = None) -> Leaf:
        return Leaf(
            self.name,
            self.statement,
            tuple(value.substitute(values) for value in self.instance),
            substitute_condition(self.domain, values),
            map_instructions(self.body, lambda expr: substitute(expr, values)),
            trips or self.trips,
        )

    def restrict(self, *conditions: Cond, suffix: str = "", trips: Mapping[Symbol, float] | None = None) -> Leaf:
        """Returns the piece of the leaf in which the conditions hold, with `suffix` added to its name."""
        trips = {**self.trips, **(trips or {})}
        return replace(self, name=self.name + suffix, domain=all_of(self.domain, *conditions), trips=trips)


@lru_cache(maxsize=256)
def _tiles(domain: Cond) -> dict[Symbol, tuple[Symbol, int]]:
    """Maps each symbol T to a symbol c and a size s for which the domain says s*T <= c < s*T + s."""
    constraints = dict.fromkeys(part.value for part in conjuncts(domain) if isinstance(part, NonNegative))
    found = {}
    for value in constraints:
        if len(value.terms) == 2 and not value.constant and value.is_linear:
            ((point,), unit), ((tile,), factor) = sorted(value.terms.items(), key=lambda term: -term[1])
            if unit == 1 and factor < -1 and -value + (-factor - 1) in constraints:
                assert isinstance(point, Symbol) and isinstance(tile, Symbol)
                found[tile] = (point, -factor)
    return found


@lru_cache(maxsize=256)
def _constant_trips(domain: Cond, counter: Symbol) -> int | None:
    bounds = [part for part in conjuncts(domain) if counter in condition_symbols(part)]
    ends = {
        part.value.coefficient(counter): part.value.constant
        for part in bounds
        if isinstance(part, NonNegative) and part.value.symbols() == {counter}
    }
    return max(1, ends[1] + ends[-1] + 1) if len(bounds) == 2 and ends.keys() == {1, -1} else None


class Pack(Frozen, frozen=True):
    """A pack marks a loop whose iterations each first copy into scratch the leaves' operands that vary
    `along` a loop.
    """

    leaves: tuple[str, ...]
    along: Symbol


class Loop(Frozen, frozen=True):
    """A loop scans one counter. Its marks tell later stages how to unroll, vectorize, parallelize and pack it."""

    counter: Symbol
    body: Tree
    unroll: int = 1
    vector: bool = False
    parallel: bool = False
    packs: tuple[Pack, ...] = ()

    @property
    def name(self) -> str:
        return self.counter.name

    @property
    def is_innermost(self) -> bool:
        return Loop not in map(type, self.body)

    @property
    def is_in_register_tile(self) -> bool:
        """Returns whether the loop is part of a register tile, that is, whether its iterations are interleaved.

        That holds for a vector loop and for a jammed one. Unrolling an innermost loop leaves its iterations in order.
        """
        return self.vector or (self.unroll > 1 and not self.is_innermost)


Tree = tuple[Loop | Leaf, ...]
#: A path lists nested loops from the outermost inward.
Path = tuple[Loop, ...]


def paths(tree: Iterable[Loop | Leaf], above: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Yields each leaf in order, with the loops above it."""
    for node in tree:
        path = above
        while type(node) is Loop and len(node.body) == 1:
            path, node = (*path, node), node.body[0]
        if isinstance(node, Leaf):
            yield node, path
        else:
            yield from paths(node.body, (*path, node))


def leaves(tree: Iterable[Loop | Leaf]) -> list[Leaf]:
    found = []
    for node in tree:
        while type(node) is Loop and len(node.body) == 1:
            node = node.body[0]
        if isinstance(node, Leaf):
            found.append(node)
        else:
            found += leaves(node.body)
    return found


def dominant_leaf(group: Iterable[Leaf]) -> Leaf:
    """Returns the first of the leaves with the most instances."""
    return max(group, key=lambda leaf: leaf.weight)


def loops(tree: Iterable[Loop | Leaf], above: Path = ()) -> Iterator[tuple[Loop, Path]]:
    """Yields each loop in preorder, with the loops above it."""
    for node in tree:
        path = above
        while type(node) is Loop:
            yield node, path
            path = (*path, node)
            if len(node.body) != 1:
                yield from loops(node.body, path)
                break
            node = node.body[0]


def has_threads(tree: Tree) -> bool:
    return any(loop.parallel for loop, _ in loops(tree))


def counters(path: Iterable[Loop]) -> list[Symbol]:
    return [loop.counter for loop in path]


def shared(one: Path, other: Path) -> Path:
    """Returns the common prefix of two paths."""
    depth = 0
    while depth < min(len(one), len(other)) and one[depth] is other[depth]:
        depth += 1
    return one[:depth]


def chain(loop: Loop) -> Path:
    """Returns the perfect band that starts at the loop: the loop and those that are perfectly nested in it."""
    inner = loop.body[0]
    return (loop, *chain(inner)) if len(loop.body) == 1 and isinstance(inner, Loop) else (loop,)


def wrap(path: Sequence[Loop], body: Tree) -> Tree:
    """Returns the body inside copies of the path's loops."""
    for loop in reversed(path):
        body = (replace(loop, body=body),)
    return body


def map_leaves(tree: Tree, change: Callable[[Leaf], Iterable[Leaf]]) -> Tree:
    """Replaces each leaf by any number of leaves, and drops the loops that end up empty."""
    result: list[Loop | Leaf] = []
    for node in tree:
        if isinstance(node, Leaf):
            result += change(node)
        elif body := map_leaves(node.body, change):
            result.append(replace(node, body=body))
    return tuple(result)


def prune(tree: Tree, kept: Collection[str]) -> Tree:
    """Returns the tree with only the leaves of these names."""
    return map_leaves(tree, lambda leaf: [leaf] if leaf.name in kept else [])


def swap(tree: Tree, path: Path, replacement: Tree) -> Tree:
    """Returns the tree with the last loop of the path replaced."""
    new = (replace(path[0], body=swap(path[0].body, path[1:], replacement)),) if path[1:] else replacement
    return tuple([part for node in tree for part in (new if node is path[0] else (node,))])


def identity(symbols: Iterable[Symbol]) -> tuple[Poly, ...]:
    return tuple(map(poly, symbols))
