"""Schedules: trees of loops whose leaves are pieces of statements.

A leaf is written in the counters of the loops above it, tile loops included, and the loops run through its domain
in the order of the tree. So a loop has no bounds of its own, interchange only reorders nodes, and skewing is a
substitution in the leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from pace.ir.expr import Instruction, map_instructions, substitute
from pace.ir.nest import Statement
from pace.ir.poly import Atom, Cond, NonNegative, Poly, all_of, condition_symbols, conjuncts, poly, substitute_condition
from pace.ir.types import Symbol


@dataclass(frozen=True, eq=False)
class Leaf:
    name: str
    statement: Statement
    #: The statement's own counters.
    instance: tuple[Poly, ...]
    domain: Cond
    body: tuple[Instruction, ...]
    #: For each loop above, about how often it iterates over this leaf at the sample sizes.
    trips: Mapping[Symbol, float]

    @cached_property
    def counters(self) -> list[Symbol]:
        """In an order that interchange does not change."""
        return sorted(self.trips, key=lambda counter: counter.serial)

    @cached_property
    def weight(self) -> float:
        return prod(self.trips.values())

    @cached_property
    def tiles(self) -> dict[Symbol, tuple[Symbol, int]]:
        """For each tile loop T, the counter c and size s with s*T <= c < s*T + s."""
        constraints = {part.value for part in conjuncts(self.domain) if isinstance(part, NonNegative)}
        found = {}
        for value in constraints:
            if len(value.terms) == 2 and value.is_linear and not value.constant:
                ((point,), unit), ((tile,), factor) = sorted(value.terms.items(), key=lambda term: -term[1])
                if unit == 1 and factor < -1 and -value + (-factor - 1) in constraints:
                    assert isinstance(point, Symbol) and isinstance(tile, Symbol)
                    found[tile] = (point, -factor)
        return {tile: found[tile] for tile in self.counters if tile in found and found[tile][0] in self.trips}

    def extent(self, counter: Symbol) -> float:
        """The counter's trips through all of its tiles."""
        return self.trips[counter] * prod(self.trips[t] for t, (point, _) in self.tiles.items() if point is counter)

    def constant_trips(self, counter: Symbol) -> int | None:
        """How often an untiled loop iterates, if its bounds are constants."""
        bounds = [part for part in conjuncts(self.domain) if counter in condition_symbols(part)]
        ends = {
            part.value.coefficient(counter): part.value.constant
            for part in bounds
            if isinstance(part, NonNegative) and part.value.symbols() == {counter}
        }
        return max(1, ends[1] + ends[-1] + 1) if len(bounds) == 2 and ends.keys() == {1, -1} else None

    def smallest_tile(self, counter: Symbol, among: Collection[Symbol]) -> tuple[Symbol, int] | None:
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
        trips = {**self.trips, **(trips or {})}
        return replace(self, name=self.name + suffix, domain=all_of(self.domain, *conditions), trips=trips)


@dataclass(frozen=True, slots=True)
class Pack:
    """Before each iteration's work, copy into scratch the operands of these leaves that vary along a loop."""

    leaves: tuple[str, ...]
    along: Symbol


@dataclass(frozen=True, slots=True)
class Loop:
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
        return all(isinstance(node, Leaf) for node in self.body)

    @property
    def has_lanes(self) -> bool:
        """Whether its iterations are interleaved. Unrolling an innermost loop leaves them in order."""
        return self.vector or (self.unroll > 1 and not self.is_innermost)


Tree = tuple[Loop | Leaf, ...]
Path = tuple[Loop, ...]


def paths(tree: Iterable[Loop | Leaf], above: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Each leaf in order, with the loops above it."""
    for node in tree:
        if isinstance(node, Leaf):
            yield node, above
        else:
            yield from paths(node.body, (*above, node))


def leaves(tree: Iterable[Loop | Leaf]) -> list[Leaf]:
    return [leaf for leaf, _ in paths(tree)]


def loops(tree: Iterable[Loop | Leaf], above: Path = ()) -> Iterator[tuple[Loop, Path]]:
    for node in tree:
        if isinstance(node, Loop):
            yield node, above
            yield from loops(node.body, (*above, node))


def counters(path: Iterable[Loop]) -> list[Symbol]:
    return [loop.counter for loop in path]


def shared(one: Path, other: Path) -> Path:
    depth = 0
    while depth < min(len(one), len(other)) and one[depth] is other[depth]:
        depth += 1
    return one[:depth]


def chain(loop: Loop) -> Path:
    """The loop, and the loops that are perfectly nested in it."""
    inner = loop.body[0]
    return (loop, *chain(inner)) if len(loop.body) == 1 and isinstance(inner, Loop) else (loop,)


def wrap(path: Sequence[Loop], body: Tree) -> Tree:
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
    return map_leaves(tree, lambda leaf: [leaf] if leaf.name in kept else [])


def swap(tree: Tree, path: Path, replacement: Tree) -> Tree:
    """Replaces the last loop of a path."""
    new = (replace(path[0], body=swap(path[0].body, path[1:], replacement)),) if path[1:] else replacement
    return tuple(part for node in tree for part in (new if node is path[0] else (node,)))


def identity(symbols: Iterable[Symbol]) -> tuple[Poly, ...]:
    return tuple(map(poly, symbols))
