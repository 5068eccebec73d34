"""Profit at run time: the sizes from which the fast path beats the original, guard and all."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from math import ceil, prod

from pace.ir.expr import Binary, Cast, Const, Expr, Index, reads, symbols, writes
from pace.ir.poly import TRUE, Cond, Poly, all_of, any_of, at_most, poly
from pace.ir.types import DOUBLE, INDEX, INT
from pace.pao.cost import Estimator, lanes_of
from pace.pao.model import Model
from pace.pao.search.native import native_estimate
from pace.pao.search.threads import least_cycles
from pace.pao.tree import Leaf, Path, Tree, counters, leaves, loops, paths
from pace.tao.unit import VectorUnit

#: Calling the fast path, testing one array, setting up one loop, getting scratch memory, and listing one row.
_CALL_CYCLES, _ARRAY_CYCLES, _LOOP_CYCLES, _ALLOCATION_CYCLES, _ROW_CYCLES = 60, 15, 20, 300, 30
#: Small problems sit in the first cache and in few register tiles: no more than this is saved on an instance.
_SMALL_SAVING_CYCLES = 0.4
#: A packed operand must be used at least this often.
_LEAST_REUSE = 8
#: What an operand costs that serves a single row, or a vector that is nearly empty.
_SHARED_CYCLES = (3, 10)
_LEAST_COMPUTE_GAIN = 1.4


@dataclass(frozen=True, slots=True)
class Threshold:
    #: Cheap tests on single sizes, which turn tiny problems away at once.
    sizes: Cond = TRUE
    #: A test on their product.
    work: Expr | None = None
    #: The test for starting threads.
    threads: Expr | None = None


def threshold(model: Model, tree: Tree, unit: VectorUnit, cycles: float, saving: float) -> Threshold:
    """`cycles` is the schedule's time at the sample sizes, and `saving` what it gains on the original there."""
    sample = model.nest.sample
    hot, path = max(paths(tree), key=lambda placed: placed[0].weight)
    extents: list[Poly] = []
    for counter in hot.statement.counters:
        ends = model.solver.bounds([(hot.statement.domain, poly(counter))])
        extents.append(ends[1] - ends[0] + 1 if ends else poly(1))
    volume = max(1, prod(extent.evaluate(sample) for extent in extents))
    packs = any(loop.packs for loop in path)
    conditions = []
    # The slower the original is on each instance, the fewer of them must share a packed operand or a vector.
    instance_cycles = native_estimate(model, unit).compute / sum(leaf.weight for leaf in leaves(model.source))
    for loop in path:
        least = max(lanes_of(loop, unit) // 2 * loop.vector, _LEAST_REUSE * (packs and loop.has_lanes))
        if packs and (not loop.vector or unit.name == "avx512"):
            least = min(least, ceil(_SHARED_CYCLES[loop.vector] / instance_cycles))
        for extent, value in zip(extents, hot.instance, strict=True):
            if value.symbols() == {loop.counter} and least > 1:
                conditions.append(at_most(min(least, extent.evaluate(sample)), extent))
    arrays = {element.array for leaf in leaves(tree) for element in reads(leaf.body) + writes(leaf.body)}
    tables = sum(None in array.strides for array in arrays)
    scratch = packs or any(array.base is None for array in arrays)
    overhead = _CALL_CYCLES + _ARRAY_CYCLES * len(arrays) + _LOOP_CYCLES * len(list(loops(tree)))
    overhead += _ALLOCATION_CYCLES * (scratch + bool(tables))
    gain = min(max(saving / volume, 0.05), _SMALL_SAVING_CYCLES)
    if tables:
        rest = extents[1:]
        conditions += (
            [any_of(*(at_most(ceil((tables * _ROW_CYCLES / gain) ** (1 / len(rest))), e) for e in rest))]
            if rest
            else []
        )
    work = overhead / gain
    if (spilling := _beyond_the_cache(model, tree, unit, hot, extents)) is not None:
        conditions.append(spilling)
    varying = [extent for extent in extents if not extent.is_constant]
    fixed = prod(extent.constant for extent in extents if extent.is_constant)
    if varying:
        conditions.insert(
            0, any_of(*(at_most(int((work / fixed) ** (1 / len(varying))), extent) for extent in varying))
        )
    forks = sum(
        max(prod(leaf.trips[o.counter] for o in above) for leaf in leaves([loop]))
        for loop, above in loops(tree)
        if loop.parallel
    )
    worth_threads = least_cycles(unit.machine)
    inner = [e for e, value in zip(extents, hot.instance, strict=True) if not _is_outside_threads(value, path)]
    per_fork = max(1, prod(extent.evaluate(sample) for extent in inner))
    threads = _at_least(inner, worth_threads * per_fork * forks / cycles) if forks else None
    return Threshold(all_of(*conditions), _at_least(extents, work) if len(varying) > 1 else None, threads)


def _beyond_the_cache(model: Model, tree: Tree, unit: VectorUnit, hot: Leaf, extents: list[Poly]) -> Cond | None:
    """Where a schedule only saves waiting for memory, some size must be large enough for there to be any."""
    if native_estimate(model, unit).compute > _LEAST_COMPUTE_GAIN * Estimator(model, unit).estimate(tree).compute:
        return None
    elements = [element for element in reads(hot.statement.body) + writes(hot.statement.body) if element.array.base]
    moving = frozenset().union(*map(symbols, elements))
    sides = [extent for extent, counter in zip(extents, hot.statement.counters, strict=True) if counter in moving]
    point_bytes = sum(array.element.bits // 8 for array in {element.array for element in elements})
    varying = [side for side in sides if not side.is_constant]
    if not varying or any(loop.parallel for loop, _ in loops(tree)):
        return None
    points = (
        unit.machine.caches[1].capacity_bytes / point_bytes / prod(side.constant for side in sides if side.is_constant)
    )
    return any_of(*(at_most(int(points ** (1 / len(varying))), side) for side in varying))


def _is_outside_threads(value: Poly, path: Path) -> bool:
    outside = path[: next((depth for depth, loop in enumerate(path) if loop.parallel), 0)]
    return value.symbols() <= set(counters(outside))


def _at_least(extents: list[Poly], volume: float) -> Expr:
    factors: list[Expr] = [Cast(Index(extent, INDEX), DOUBLE) for extent in extents or [poly(1)]]
    product = reduce(lambda left, right: Binary("*", left, right, DOUBLE), factors)
    return Binary(">=", product, Const(f"{float(f'{volume:.2g}')!r}", DOUBLE), INT)
