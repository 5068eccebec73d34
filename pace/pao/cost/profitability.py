"""This module decides whether the fast path beats the original nest, and from which sizes on it does so.

The fast path has a fixed overhead h, for its guard and its setup, and saves s cycles on each statement instance. With
e_1 ... e_d for the extents of the loops around the most frequent statement, it breaks even at

    e_1 * ... * e_d >= h / s.

The call site tests this at run time, after cheaper tests on single extents.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import ceil, prod, sqrt
from typing import NamedTuple

from pace.ir.expr import Binary, Cast, Const, Expr, Index, reads, symbols, writes
from pace.ir.poly import TRUE, Cond, Poly, all_of, any_of, at_most, holds, poly
from pace.ir.types import DOUBLE, INDEX, INT, Symbol
from pace.machine.model import Machine
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimate, Estimator, lanes_of
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, counters, leaves, loops, paths
from pace.tao.isa import VectorUnit


@dataclass(frozen=True, slots=True)
class Volume:
    """A volume is the run-time test that the product of some extents is at least `least`."""

    extents: Sequence[Poly]
    least: float

    @property
    def test(self) -> Expr:
        factors: list[Expr] = [Cast(Index(extent, INDEX), DOUBLE) for extent in self.extents or [poly(1)]]
        product = reduce(lambda left, right: Binary("*", left, right, DOUBLE), factors)
        return Binary(">=", product, Const(f"{float(f'{self.least:.2g}')!r}", DOUBLE), INT)

    def is_reached(self, sizes: Mapping[Symbol, int]) -> bool:
        return prod(extent.evaluate(sizes) for extent in self.extents) >= self.least


@dataclass(frozen=True, slots=True)
class ProfitabilityCheck:
    """A check holds the run-time tests of profit. Without arguments it admits every size."""

    #: These cheap tests on single sizes turn tiny problems away at once.
    sizes: Cond = TRUE
    #: This tests the product of the sizes.
    work: Volume | None = None
    #: Below each volume, no more than so many threads run. The largest volume stands first.
    teams: tuple[tuple[Volume, int], ...] = ()

    def admits(self, sizes: Mapping[Symbol, int], threads: int) -> int:
        """Returns how many of these threads run the fast path at these sizes, or 0 if the original nest runs."""
        if not holds(self.sizes, sizes) or (self.work and not self.work.is_reached(sizes)):
            return 0
        return min([threads, *(most for volume, most in self.teams if not volume.is_reached(sizes))])


#: A break-even point lies between these two assignments of sizes.
SizeInterval = tuple[Mapping[Symbol, int], Mapping[Symbol, int]]


class BreakEvenSizes(NamedTuple):
    """These break-even points come from a learned model. The analytical model supplies those that are missing."""

    fast_path: SizeInterval | None = None
    #: Each entry says where more threads than its number become profitable. The smallest number stands first.
    teams: Sequence[tuple[SizeInterval, int]] = ()


def is_profitable(baseline: Estimate, estimate: Estimate) -> bool:
    """Returns whether the analytical model expects the schedule to beat the baseline by enough to replace it."""
    costs, gain = estimate.costs, baseline.cycles / estimate.cycles
    computes_faster = baseline.compute > costs.clear_compute_gain * estimate.compute
    return gain >= costs.least_gain or (gain > costs.least_marginal_gain and computes_faster)


def least_parallel_cycles(machine: Machine) -> float:
    """Returns how long one execution of a loop must take for threads to be profitable."""
    return machine.costs.parallel_work_ratio * (machine.fork_cycles + machine.barrier_cycles)


def profitability_check(
    model: Model, tree: Tree, unit: VectorUnit, cycles: float, saving: float, learned: BreakEvenSizes
) -> ProfitabilityCheck:
    """Builds the run-time tests for a schedule.

    `cycles` is the schedule's time at the estimated sizes, and `saving` is what it gains on the baseline there.
    """
    costs, sizes = unit.machine.costs, _Extents(model, tree, unit)
    arrays = {element.array for leaf in leaves(tree) for element in reads(leaf.body) + writes(leaf.body)}
    tables = sum(None in array.strides for array in arrays)
    scratch = sizes.packs or any(array.base is None for array in arrays)
    overhead = costs.guard_call_cycles + costs.guard_array_cycles * len(arrays)
    overhead += costs.loop_setup_cycles * len(list(loops(tree)))
    overhead += costs.allocation_cycles * (scratch + bool(tables))
    gain = min(
        max(saving / sizes.estimated_volume(sizes.extents), costs.least_saving_cycles), costs.greatest_saving_cycles
    )
    volume, (sides, least) = overhead / gain, sizes.cache_overflow
    if learned.fast_path:
        volume, sides, least = _geometric_middle(sizes.extents, learned.fast_path).least, [], 0
    conditions = (
        _long_side_test(sizes.extents, volume),
        *sizes.fill_register_tiles(),
        _long_side_test(sizes.extents[1:], tables * costs.guard_row_cycles / gain) if tables else TRUE,
        _long_side_test(sides, least),
    )
    sides, least = (sides, least) if sides else (sizes.extents, volume)
    work = Volume(sides, least) if sum(not side.is_constant for side in sides) > 1 else None
    teams = tuple((_geometric_middle(sizes.parallel_extents, span), few) for span, few in reversed(learned.teams))
    return ProfitabilityCheck(all_of(*conditions), work, teams or sizes.thread_limits(cycles))


def _geometric_middle(extents: Sequence[Poly], span: SizeInterval) -> Volume:
    return Volume(extents, sqrt(prod(max(1, extent.evaluate(end)) for end in span for extent in extents)))


class _Extents:
    """This class derives conditions on the extents of the loops around the schedule's most frequent statement."""

    def __init__(self, model: Model, tree: Tree, unit: VectorUnit) -> None:
        self.model, self.tree, self.unit, self.costs = model, tree, unit, unit.machine.costs
        self.dominant, self.path = max(paths(tree), key=lambda placed: placed[0].weight)
        self.packs = any(loop.packs for loop in self.path)
        self.baseline_compute = baseline_cost(model, unit).compute
        statement = self.dominant.statement
        ends = (model.bridge.bounds([(statement.domain, poly(counter))]) for counter in statement.counters)
        self.extents = [both[1] - both[0] + 1 if both else poly(1) for both in ends]

    def estimated_volume(self, extents: list[Poly]) -> int:
        return max(1, prod(extent.evaluate(self.model.nest.size_estimates) for extent in extents))

    def fill_register_tiles(self) -> Iterator[Cond]:
        """Yields the least extent of each loop that shares a vector or a packed operand among its iterations.

        The slower the original is on each instance, the fewer of them need to share one.
        """
        instance_cycles = self.baseline_compute / sum(leaf.weight for leaf in leaves(self.model.source))
        for loop in self.path:
            least_lanes = int(lanes_of(loop, self.unit) * self.costs.least_vector_share) * loop.vector
            least = max(least_lanes, self.costs.least_packed_uses * (self.packs and loop.is_in_register_tile))
            if self.packs and (not loop.vector or self.unit.name == "avx512"):
                shared_cycles = self.costs.packed_vector_cycles if loop.vector else self.costs.packed_element_cycles
                least = min(least, ceil(shared_cycles / instance_cycles))
            for extent, value in zip(self.extents, self.dominant.instance, strict=True):
                if value.symbols() == {loop.counter} and least > 1:
                    yield at_most(min(least, self.estimated_volume([extent])), extent)

    @cached_property
    def cache_overflow(self) -> tuple[list[Poly], float]:
        """Returns the extents that the data spans, and the volume at which it overflows the second cache.

        This applies only to a schedule that saves nothing but memory time. Any other gets no extents.
        """
        compute = Estimator(self.model, self.unit).estimate(self.tree).compute
        computes_faster = self.baseline_compute > self.costs.least_compute_gain * compute
        if computes_faster or any(loop.parallel for loop, _ in loops(self.tree)):
            return [], 0
        statement = self.dominant.statement
        elements = [element for element in reads(statement.body) + writes(statement.body) if element.array.base]
        moving = frozenset().union(*map(symbols, elements))
        sides = [extent for extent, counter in zip(self.extents, statement.counters, strict=True) if counter in moving]
        point_bytes = sum(array.element.bits // 8 for array in {element.array for element in elements})
        return sides, self.unit.machine.caches[1].capacity_bytes / max(1, point_bytes)

    def thread_limits(self, cycles: float) -> tuple[tuple[Volume, int], ...]:
        """Returns the volume below which one thread runs the parallel loops, if there are any."""
        forks = sum(
            max(prod(leaf.trips[outer.counter] for outer in above) for leaf in leaves([loop]))
            for loop, above in loops(self.tree)
            if loop.parallel
        )
        least = least_parallel_cycles(self.unit.machine) * self.estimated_volume(self.parallel_extents) * forks / cycles
        return ((Volume(self.parallel_extents, least), 1),) if forks else ()

    @cached_property
    def parallel_extents(self) -> list[Poly]:
        """Returns the extents of the loops that run within one fork."""
        outside = set(counters(self.path[: next((at for at, loop in enumerate(self.path) if loop.parallel), 0)]))
        return [
            e for e, value in zip(self.extents, self.dominant.instance, strict=True) if not value.symbols() <= outside
        ]


def _long_side_test(extents: list[Poly], volume: float) -> Cond:
    """Returns a cheap necessary condition for a box of this volume: one of its d variable sides reaches the
    dth root.
    """
    varying = [extent for extent in extents if not extent.is_constant]
    if not varying:
        return TRUE
    fixed = max(1, prod(extent.constant for extent in extents if extent.is_constant))
    return any_of(*(at_most(int((volume / fixed) ** (1 / len(varying))), extent) for extent in varying))
