"""A nest's shape is the extents of its loops. This module names them as plans do, and finds sizes for a given shape.

The extent of a loop is the number of values that its counter takes in the whole nest, as a function of the parameters.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

from pace.ir.effects import in_order
from pace.ir.expr import Binary, Cast, Const, Expr, Index
from pace.ir.nest import Statement
from pace.ir.poly import Cond, Poly, at_most, poly
from pace.ir.types import DOUBLE, INDEX, INT, Symbol
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import dominant_leaf, leaves
from pace.plan.model import Bound, When

#: Shapes vary along at most this many loops, those around the most frequent statements.
_MOST_AXES = 5
#: A parameter that gives a loop its extent is sought below this.
_GREATEST_SIZE = 1 << 24


class Axis(NamedTuple):
    """An axis is a loop whose extent a parameter of its own can change."""

    name: str
    extent: Poly
    parameter: Symbol
    #: The extent at the nest's size estimates.
    estimate: int


class Limit(NamedTuple):
    """A limit is a plan's `Bound` with the extents in place of the loops' names."""

    extents: tuple[Poly, ...]
    is_below: bool
    limit: int

    def holds(self, sizes: Mapping[Symbol, int]) -> bool:
        return (prod(extent.evaluate(sizes) for extent in self.extents) < self.limit) == self.is_below

    @property
    def negated(self) -> Limit:
        return self._replace(is_below=not self.is_below)

    @property
    def condition(self) -> Cond | None:
        """Returns the limit as an affine condition, or None if it multiplies several variable extents."""
        if sum(not extent.is_constant for extent in self.extents) > 1:
            return None
        varying = next((extent for extent in self.extents if not extent.is_constant), poly(1))
        least = -(-self.limit // max(1, prod(extent.constant for extent in self.extents if extent.is_constant)))
        return at_most(varying, least - 1) if self.is_below else at_most(least, varying)

    @property
    def test(self) -> Expr:
        """Returns the run-time test. A product of extents could overflow any integer, so it is a `double`."""
        if len(self.extents) == 1:
            value: Expr = Index(self.extents[0], INDEX)
            return Binary("<" if self.is_below else ">=", value, Const(self.limit, INDEX), INT)
        factors: list[Expr] = [Cast(Index(extent, INDEX), DOUBLE) for extent in self.extents or [poly(1)]]
        value = reduce(lambda left, right: Binary("*", left, right, DOUBLE), factors)
        return Binary("<" if self.is_below else ">=", value, Const(repr(float(self.limit)), DOUBLE), INT)


#: A set of shapes is a union of intersections of limits.
Shapes = tuple[tuple[Limit, ...], ...]


def contains(shapes: Shapes, sizes: Mapping[Symbol, int]) -> bool:
    return any(all(limit.holds(sizes) for limit in limits) for limits in shapes)


def membership_test(shapes: Shapes) -> Expr:
    """Returns the run-time test that the nest has one of these shapes."""

    def joined(op: str, parts: Iterable[Expr]) -> Expr:
        first, *rest = [*parts] or [Const(int(op == "&&"), INT)]
        return reduce(lambda left, right: Binary(op, left, right, INT), rest, first)

    return joined("||", (joined("&&", (limit.test for limit in limits)) for limits in shapes))


class Extents:
    """This holds the extents of one nest's loops.

    In a plan, `j` means the first loop of that name in the source, and `S3.j` the one around statement S3.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._loops: dict[str, tuple[Statement, Symbol]] = {}
        for statement in model.statements:
            for counter in statement.counters:
                self._loops.setdefault(counter.name, (statement, counter))
                self._loops[f"{statement.name}.{counter.name}"] = (statement, counter)
        self._known: dict[tuple[Statement, Symbol], Poly] = {}

    def of(self, statement: Statement, counter: Symbol) -> Poly:
        if (statement, counter) not in self._known:
            ends = self.model.bridge.bounds([(statement.domain, poly(counter))])
            self._known[statement, counter] = ends[1] - ends[0] + 1 if ends else poly(1)
        return self._known[statement, counter]

    def _name(self, statement: Statement, counter: Symbol) -> str:
        is_first = self.of(*self._loops[counter.name]) == self.of(statement, counter)
        return counter.name if is_first else f"{statement.name}.{counter.name}"

    def unknown_loop(self, when: When) -> str:
        """Returns a name in the condition that is no loop of the nest, or ""."""
        return next((name for bound in when.bounds for name in bound.loops if name not in self._loops), "")

    def extents(self, names: Iterable[str]) -> tuple[Poly, ...]:
        return tuple(self.of(*self._loops[name]) for name in names)

    def limit(self, bound: Bound) -> Limit:
        return Limit(self.extents(bound.loops), bound.is_below, bound.limit)

    def shapes(self, conditions: Iterable[When]) -> Shapes:
        return tuple(tuple(map(self.limit, when.bounds)) for when in conditions)

    @cached_property
    def volume(self) -> tuple[str, ...]:
        """Returns the names of the variable loops around the most frequent statement."""
        statement = dominant_leaf(leaves(self.model.source)).statement
        return tuple(self._name(statement, c) for c in statement.counters if not self.of(statement, c).is_constant)

    @cached_property
    def axes(self) -> list[Axis]:
        """Returns one axis for each parameter that sets an extent."""
        estimates, found = self.model.nest.size_estimates, dict[Symbol, Axis]()
        for leaf in sorted(leaves(self.model.source), key=lambda leaf: -leaf.weight):
            extents = {counter: self.of(leaf.statement, counter) for counter in leaf.statement.counters}
            # An extent such as n - k + 1 takes its parameter after the loop over k has taken k. One that has reached a
            # limit, such as min(n, 2), takes only a parameter that no other loop wants.
            for counter, extent in sorted(
                extents.items(), key=lambda pair: (_is_at_limit(pair[1], estimates), len(pair[1].symbols()))
            ):
                now = extent.evaluate(estimates)
                free = (one for one in in_order(extent.symbols()) if one not in found)
                growing = (one for one in free if _reaches(extent, {**estimates, one: 0}, one, now))
                if len(found) < _MOST_AXES and (parameter := next(growing, None)):
                    found[parameter] = Axis(self._name(leaf.statement, counter), extent, parameter, max(1, now))
        return list(found.values())

    def sizes_at(self, shape: Sequence[int]) -> dict[Symbol, int]:
        """Returns the size estimates, changed so that the axes have these extents, or the nearest greater ones."""
        sizes = dict(self.model.nest.size_estimates)
        for axis, wanted in sorted(zip(self.axes, shape, strict=True), key=lambda pair: len(pair[0].extent.symbols())):
            sizes[axis.parameter] = _solve(axis.extent, sizes, axis.parameter, wanted)
        return sizes


def _is_at_limit(extent: Poly, sizes: Mapping[Symbol, int]) -> bool:
    return all(extent.evaluate({**sizes, one: _GREATEST_SIZE}) <= extent.evaluate(sizes) for one in extent.symbols())


def _reaches(extent: Poly, sizes: Mapping[Symbol, int], parameter: Symbol, now: int) -> bool:
    """Returns whether the parameter alone can take the extent from below its present value to that value or beyond."""
    least, greatest = (extent.evaluate({**sizes, parameter: value}) for value in (0, _GREATEST_SIZE))
    return least < greatest >= now


def _solve(extent: Poly, sizes: Mapping[Symbol, int], parameter: Symbol, wanted: int) -> int:
    """Returns the least value of the parameter at which the extent is at least `wanted`."""
    if extent.is_linear:
        return max(0, -((extent.evaluate({**sizes, parameter: 0}) - wanted) // extent.coefficient(parameter)))
    return bisect_left(range(_GREATEST_SIZE), wanted, key=lambda value: extent.evaluate({**sizes, parameter: value}))
