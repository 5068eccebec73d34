"""This module decides whether a schedule beats the original nest, and holds the tests of profit made at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil, prod, sqrt
from typing import NamedTuple

from pace.ir.expr import Expr, Unary
from pace.ir.poly import TRUE, Cond, Poly, all_of, any_of, at_most
from pace.ir.types import INT, Symbol
from pace.machine.model import Machine
from pace.pao.cost.estimate import Estimate
from pace.pao.cost.extents import Extents, Limit, Shapes, contains, membership_test
from pace.pao.model.schedule import Tree, counters, leaves, loops, paths
from pace.support.records import Frozen


class ProfitabilityCheck(Frozen, frozen=True):
    """A check holds the run-time tests of profit. Without arguments it admits every size."""

    #: The original nest runs at these shapes.
    original: Shapes = ()
    #: Unless a limit holds, no more than so many threads run. The largest limit stands first.
    teams: tuple[tuple[Limit, int], ...] = ()

    def admits(self, sizes: Mapping[Symbol, int], threads: int) -> int:
        """Returns how many of these threads run the fast path at these sizes, or 0 if the original nest runs."""
        if contains(self.original, sizes):
            return 0
        return min([threads, *(most for limit, most in self.teams if not limit.holds(sizes))])

    @property
    def sizes(self) -> Cond:
        """Returns cheap tests on single sizes that the fast path must pass. They turn tiny problems away at once."""
        return all_of(*(_necessary(limits) for limits in self.original))

    @property
    def rest(self) -> Expr | None:
        """Returns the test that the fast path must pass after those, if they are not enough."""
        shapes = tuple(limits for limits in self.original if any(limit.condition is None for limit in limits))
        return Unary("!", membership_test(shapes), INT) if shapes else None


def _necessary(limits: Sequence[Limit]) -> Cond:
    """Returns an affine condition that every shape outside these limits meets."""
    return any_of(*(one.negated.condition or _long_side_test(one) for one in limits))


def _long_side_test(limit: Limit) -> Cond:
    """A box that is not below a volume has, among its d variable sides, one that reaches the dth root."""
    varying = [extent for extent in limit.extents if not extent.is_constant]
    fixed = max(1, prod(extent.constant for extent in limit.extents if extent.is_constant))
    side = int((limit.limit / fixed) ** (1 / len(varying)))
    return any_of(*(at_most(side, extent) for extent in varying)) if limit.is_below and side > 1 else TRUE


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


def volume_between(extents: Sequence[Poly], span: SizeInterval) -> int:
    """Returns the geometric mean of the extents' products at the two ends of the interval."""
    return _rounded(sqrt(prod(max(1, extent.evaluate(end)) for end in span for extent in extents)))


def thread_limits(
    extents: Extents, tree: Tree, machine: Machine, cycles: float, learned: BreakEvenSizes
) -> tuple[tuple[Limit, int], ...]:
    """Returns the volumes below which fewer threads run a schedule that takes `cycles` at the estimated sizes."""
    forks = sum(
        max(prod(leaf.trips[outer.counter] for outer in above) for leaf in leaves([loop]))
        for loop, above in loops(tree)
        if loop.parallel
    )
    if not forks:
        return ()
    leaf, path = max(paths(tree), key=lambda placed: placed[0].weight)
    outside = set(counters(path[: next((at for at, loop in enumerate(path) if loop.parallel), 0)]))
    within_fork = tuple(
        extents.of(leaf.statement, counter)
        for counter, value in zip(leaf.statement.counters, leaf.instance, strict=True)
        if not value.symbols() <= outside
    )
    if learned.teams:
        return tuple((Limit(within_fork, False, volume_between(within_fork, s)), few) for s, few in learned.teams)[::-1]
    volume = max(1, prod(extent.evaluate(extents.model.nest.size_estimates) for extent in within_fork))
    return ((Limit(within_fork, False, _rounded(least_parallel_cycles(machine) * volume * forks / cycles)), 1),)


def _rounded(volume: float) -> int:
    return ceil(float(f"{min(volume, 1e18):.2g}"))
