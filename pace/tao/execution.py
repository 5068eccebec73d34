"""This module counts what lowered code does at given sizes, with its real bounds and its remainder loops.

`pace.tao.query` costs full register tiles, which is right for long loops. A short loop may run only its remainders, and
spend more on its bounds than on its body. So this module interprets the control flow, without running every iteration.
Where inner bounds do not depend on a loop's counter, one iteration stands for all. Elsewhere the last one is counted
apart, since a last tile is partial, and one or two samples stand for the others.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pace.ir.expr import Assign, Index, Primitive, Slice, Var, assignments
from pace.ir.loops import Block, Branch, Code, For, instructions, nodes
from pace.ir.poly import Cond, Poly, compared, holds, operands
from pace.ir.types import Symbol
from pace.support.records import replace
from pace.tao.isa import VectorUnit
from pace.tao.memory import Reference, element_of, lane_stride, loaded, offset, stored, stride_along
from pace.tao.query import block_cost, iteration_cycles

#: A loop gets two samples if at most this many levels of loops inside it are sampled too.
_FINE_LEVELS = 2


class Counts(NamedTuple):
    """These are the totals of one execution of some code, with its data in the first cache."""

    #: The TAO's estimate for the blocks of straight-line code.
    cycles: float = 0
    #: The loops that were entered and ran at least once.
    entries: float = 0
    #: The terms that were evaluated in bounds and conditions.
    terms: float = 0
    #: The pointers that innermost loops set up on entry.
    streams: float = 0
    #: The stores of partial vectors to arrays that are also read. A load that overlaps one waits until it is complete.
    masked_stores: float = 0
    #: The part of `cycles` in which operations wait for each other.
    stalls: float = 0

    def plus(self, other: Counts, times: float = 1) -> Counts:
        a, b, c, d, e, f = self
        u, v, w, x, y, z = other
        totals = (a + u * times, b + v * times, c + w * times, d + x * times, e + y * times, f + z * times)
        return tuple.__new__(Counts, totals)


class _Values(dict[Symbol, int]):
    """A variable that only the running program knows, such as the lanes before an aligned address, counts as 1."""

    def __missing__(self, symbol: Symbol) -> int:
        return 1


class Execution:
    """An execution counts one piece of lowered code at any sizes. It remembers the counts of inner loops."""

    def __init__(self, code: Code, unit: VectorUnit, lanes: Mapping[Symbol, int] | None = None) -> None:
        """A scalar loop in `lanes` is counted as if that many of its iterations took the time of one."""
        counters = frozenset(node.counter for node in nodes(code) if isinstance(node, For))
        read = frozenset(element_of(reference).array.base for reference in loaded(instructions(code)))
        self._body = _Body(code, None, _Context(unit, counters, lanes or {}, read))

    def counts(self, sizes: Mapping[Symbol, int]) -> Counts:
        return self._body.counts(_Values(sizes), 1)


class _Context(NamedTuple):
    unit: VectorUnit
    counters: frozenset[Symbol]
    lanes: Mapping[Symbol, int]
    #: These are the bases of the arrays that the code reads.
    read: frozenset[Symbol | None]
    is_in_remainder: bool = False


class _Body:
    """A body is a sequence of blocks, loops and branches."""

    def __init__(self, code: Code, loop: For | None, context: _Context) -> None:
        self.parts = list(_parts(code, loop if len(code) == 1 else None, context))
        #: The control flow reads these symbols, and has this many levels of loops that must be sampled.
        self.symbols: frozenset[Symbol] = frozenset().union(*(part.symbols for part in self.parts))
        self.sampled_levels: int = max((part.sampled_levels for part in self.parts), default=0)

    def counts(self, values: _Values, iterations: float) -> Counts:
        if len(self.parts) == 1:
            return self.parts[0].counts(values, iterations)
        return Counts(*map(sum, zip(*[part.counts(values, iterations) for part in self.parts], strict=True)))


def _parts(code: Code, loop: For | None, context: _Context) -> Iterator[_Block | _Loop | _Branch]:
    for node in code:
        if isinstance(node, Block):
            yield _Block(node, loop, context)
        elif isinstance(node, For):
            yield _Loop(node, context)
        elif isinstance(node, Branch):
            yield _Branch(node, context)


class _Block:
    sampled_levels = 0

    def __init__(self, block: Block, loop: For | None, context: _Context) -> None:
        self.costs = context.unit.machine.costs
        #: A register tile sets its counter before the first of its loops.
        self.settings = [
            (one.target.symbol, one.value.value)
            for one in block.instructions
            if isinstance(one, Assign) and isinstance(one.target, Var) and isinstance(one.value, Index)
            if one.target.symbol in context.counters
        ]
        self.symbols = frozenset[Symbol]().union(*(value.symbols() for _, value in self.settings))
        self.cost = block_cost(block.instructions, loop, context.unit)
        self.is_loop_body = loop is not None
        self.masked = context.is_in_remainder * sum(
            element_of(one.target).array.base in context.read
            for one in assignments(block.instructions)
            if isinstance(one.target, Reference) and isinstance(one.value, Primitive)
            if one.value.op in ("where", "first_bytes")
        )
        self._known: dict[float, Counts] = {}

    def counts(self, values: _Values, iterations: float) -> Counts:
        for counter, value in self.settings:
            values[counter] = value.evaluate(values)
        if iterations not in self._known:
            cycles = iteration_cycles(self.cost, iterations, self.costs)
            stalls = cycles - iteration_cycles(replace(self.cost, critical_path=0, recurrence=0), 1, self.costs)
            cycles -= self.costs.iteration_cycles * (not self.is_loop_body)
            self._known[iterations] = Counts(cycles, masked_stores=self.masked, stalls=stalls)
        return self._known[iterations]


class _Branch:
    def __init__(self, branch: Branch, context: _Context) -> None:
        self.condition = branch.condition if isinstance(branch.condition, Cond) else None
        self.then, self.otherwise = _Body(branch.then, None, context), _Body(branch.otherwise, None, context)
        tested = list(compared(self.condition)) if self.condition else []
        self.test = Counts(terms=max(1, sum(map(_terms, tested))))
        self.symbols = self.then.symbols.union(self.otherwise.symbols, *(value.symbols() for value in tested))
        self.sampled_levels = max(self.then.sampled_levels, self.otherwise.sampled_levels)

    def counts(self, values: _Values, iterations: float) -> Counts:
        if self.condition is not None:
            taken = self.then if holds(self.condition, values) else self.otherwise
            return self.test.plus(taken.counts(values, 1)) if taken.parts else self.test
        # Data decide this branch, so its longer side counts.
        return self.test.plus(max(self.otherwise.counts(_Values(values), 1), self.then.counts(values, 1)))


class _Loop:
    def __init__(self, loop: For, context: _Context) -> None:
        context = context._replace(is_in_remainder=context.is_in_remainder or loop.is_remainder)
        self.loop, self.body = loop, _Body(loop.body, loop, context)
        self.lanes = context.lanes.get(loop.counter, 1)
        self.is_vector = loop.is_remainder and _stores_along(loop)
        inner = {node.counter for node in nodes(loop.body) if isinstance(node, For)}
        self.is_sampled = loop.counter in self.body.symbols
        self.sampled_levels = self.body.sampled_levels + self.is_sampled
        self.inputs = tuple(self.body.symbols - inner - {loop.counter})
        self.symbols = loop.upper.symbols().union(self.inputs, loop.lower.symbols())
        self.test = Counts(terms=_terms(loop.upper) + (0 if loop.is_remainder else _terms(loop.lower)))
        self.entry = self.test.plus(Counts(entries=1, streams=0 if inner else _streams(loop)))
        self._known: dict[tuple[int, ...], Counts] = {}

    def counts(self, values: _Values, _: float) -> Counts:
        loop = self.loop
        first = values[loop.counter] if loop.is_remainder else loop.lower.evaluate(values)
        trips = max(0, (loop.upper.evaluate(values) - first) // loop.step + 1)
        total = self.test
        if trips:
            key = (trips, first * self.is_sampled, *map(values.__getitem__, self.inputs))
            if key not in self._known:
                self._known[key] = self._run(values, first, trips)
            total = self._known[key]
        values[loop.counter] = first + trips * loop.step
        return total

    def _run(self, values: _Values, first: int, trips: int) -> Counts:
        total, share = self.entry, sum(divmod(trips, self.lanes)) / trips
        for iteration, weight in self._samples(trips):
            values[self.loop.counter] = first + iteration * self.loop.step
            total = total.plus(self.body.counts(values, trips), weight * share)
        # Of the vectors along this loop, only the last can be partial.
        return total._replace(masked_stores=total.masked_stores / trips) if self.is_vector else total

    def _samples(self, trips: int) -> list[tuple[int, float]]:
        """Returns the iterations to count, each with the number of those that it stands for."""
        others = trips - 1
        if not self.is_sampled or not others:
            return [(0, trips)]
        if others == 1 or self.body.sampled_levels > _FINE_LEVELS:
            return [(others // 2, others), (others, 1)]
        low = int(others * 0.22)  # Gauss's two points integrate the quadratic cost of a triangle exactly.
        return [(low, others / 2), (others - 1 - low, others / 2), (others, 1)]


def _terms(value: Poly) -> int:
    """Returns how many terms a bound has, counting those inside its minima, maxima and divisions."""
    return len(value.varying.terms) + sum(_terms(part) + 1 for atom in value.atoms() for part in operands(atom))


def _stores_along(loop: For) -> bool:
    """Returns whether the loop stores vectors whose lanes are its own iterations, and not those of another loop."""
    vectors = (one for one in stored(instructions(loop.body)) if isinstance(one, Slice))
    return any(stride_along(one.first, loop.counter) == lane_stride(one) for one in vectors)


def _streams(loop: For) -> int:
    body = instructions(loop.body)
    elements = (element_of(reference) for reference in loaded(body) + stored(body))
    return len({(element.array.base, offset(element).varying) for element in elements})
