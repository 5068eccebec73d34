"""The baseline is what the native compiler makes of the original nest. A schedule's gain is measured on it.

The compiler reports which loops it vectorized, interchanged or jammed, and the source schedule is marked accordingly.
If it could not be asked, clang, and gcc at `-O3`, are taken to vectorize the innermost loops whose strides are short.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pace.ir import libm
from pace.ir.expr import Binary, Call, Instruction, evaluated, reads, symbols, writes
from pace.ir.nest import NativeLoop
from pace.ir.types import Int, Symbol
from pace.pao.cost.estimate import Estimate, Estimator, lanes_of
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, chain, counters, leaves, loops, map_leaves, wrap
from pace.support.records import replace
from pace.tao.isa import VectorUnit, native_name, vector_unit, width_of
from pace.tao.memory import offset, stride_along


class NativeSchedule(NamedTuple):
    """This is the schedule that the native compiler gives a nest, with the vector unit that it uses."""

    tree: Tree
    unit: VectorUnit
    #: This has each vectorized loop. Where the TAO has no vector form that is as good, the loop is scalar in the tree,
    #: and this says how many of its iterations take the time of one. For any other it says 1.
    lanes: Mapping[Symbol, int]

    def at(self, model: Model) -> Tree:
        """Returns the tree with the trip counts of the same nest at other sizes."""
        fresh = {leaf.name: leaf for leaf in leaves(model.source)}
        return map_leaves(self.tree, lambda leaf: [fresh[leaf.name]])


@lru_cache(maxsize=4)
def baseline_cost(model: Model, unit: VectorUnit) -> Estimate:
    """Estimates the original nest as the native compiler compiles it."""
    tree, native, lanes = native_schedule(model, unit)
    estimator = Estimator(model, native, short_loop_penalty=1)
    whole = estimator.estimate(tree)
    ideal = ((loop, above) for loop, above in loops(tree) if lanes.get(loop.counter, 1) > 1)
    saving = sum(
        estimator.estimate(wrap(above, (loop,))).compute * (1 - 1 / lanes[loop.counter]) for loop, above in ideal
    )
    return replace(
        whole, compute=max(whole.compute - saving, whole.compute / unit.machine.costs.baseline_greatest_gain)
    )


@lru_cache(maxsize=4)
def native_schedule(model: Model, unit: VectorUnit) -> NativeSchedule:
    marker = _Marker(model, _native_unit(model, unit))
    return NativeSchedule(marker.marked(model.source, ()), marker.unit, marker.lanes)


def _native_unit(model: Model, unit: VectorUnit) -> VectorUnit:
    """Returns the native compiler's vector unit. Its loops end in scalar iterations, and guard no skipped lane."""
    target, machine, name = unit.target, unit.machine, native_name(unit.target)
    widest = max((loop.vector_bytes for loop in (model.nest.native_loops or {}).values()), default=0)
    name = next((one for one in ("avx512", "sse2") if one in target.features and width_of(one) == widest), name)
    costs = machine.costs._replace(masked_remainder_lanes=4096, peel_most_instructions=0)
    costs = costs._replace(branch_cycles=costs.baseline_branch_cycles)
    return vector_unit(name, target._replace(traps=False), machine._replace(costs=costs))


class _Marker:
    """A marker gives the source schedule the native compiler's transformations."""

    def __init__(self, model: Model, unit: VectorUnit) -> None:
        self.model, self.unit, self.costs = model, unit, unit.machine.costs
        self.reported, self.estimator = model.nest.native_loops, Estimator(model, unit, short_loop_penalty=1)
        self.lanes: dict[Symbol, int] = {}

    def report(self, loop: Loop, above: Path) -> NativeLoop:
        if self.reported is not None:
            return self.reported.get(loop.counter, NativeLoop())
        is_likely = self.unit.target.vectorizes and loop.is_innermost and self.has_short_strides(loop)
        calls = any(libm.errors(one.name) for one in evaluated(_body(loop)) if isinstance(one, Call))
        return NativeLoop(is_likely and not calls and (self.is_parallel(loop, above) or self.may_be_reordered(loop)))

    def marked(self, tree: Tree, above: Path) -> Tree:
        return tuple(self.marked_loop(node, above) if isinstance(node, Loop) else node for node in tree)

    def marked_loop(self, loop: Loop, above: Path) -> Loop:
        band = chain(loop)
        reports = [self.report(one, (*above, *band[:depth])) for depth, one in enumerate(band)]
        if band[-1].is_innermost and any(report.interchanged for report in reports):
            # The reports do not say in which order the loops end up. The aim is short strides in the innermost one.
            inner = min(reversed(band), key=lambda one: _long_strides(band[-1], one.counter, 1))
            outer, inner = tuple(one for one in band if one is not inner), replace(inner, body=band[-1].body)
            best = max(reports, key=lambda report: report.vectorized)
            (changed,) = wrap(outer, (self.vectorized(inner, (*above, *outer), best) if best.vectorized else inner,))
            assert isinstance(changed, Loop)
            return changed
        if (reports[0].vectorized and self.may_be_the_vector_loop(loop)) or (
            reports[0].library_call and loop.is_innermost
        ):
            return self.vectorized(loop, above, reports[0])
        jam = reports[0].jam if len(band) > 1 else 0
        return replace(loop, body=self.marked(loop.body, (*above, loop)), unroll=max(1, jam))

    def may_be_the_vector_loop(self, loop: Loop) -> bool:
        """A report on an outer loop may concern only a copy of it, for the case that the inner loops do not run.

        Inner loops of constant length are unrolled first. Around any other, only gcc can vectorize, and it has not if
        it reports the inner loop too.
        """
        inner = [(one, above) for one, above in loops(loop.body) if not leaves(one.body)[0].constant_trips(one.counter)]
        is_gcc = self.unit.target.compiler == "gcc"
        return all(is_gcc and not self.report(one, above).vectorized for one, above in inner)

    def vectorized(self, loop: Loop, above: Path, report: NativeLoop) -> Loop:
        """Returns the loop with vector marks, or notes in `lanes` how much faster than scalar code it is."""
        if loop.is_innermost and _is_reduction(loop) and not self.may_be_reordered(loop):
            return loop  # gcc calls a sum vectorized although it adds the lanes one by one, in their order.
        if not (report.library_call or _is_reduction(loop) or self.is_parallel(loop, above)):
            return loop  # The compiler's own test for overlap fails at run time, and its scalar loop runs.
        vector = replace(loop, vector=True, unroll=max(1, report.interleave) if loop.is_innermost else 1)
        scalar, ours = (self.estimator.estimate(wrap(above, (one,))).compute for one in (loop, vector))
        # One instruction sums a whole vector of bytes, or of their differences.
        lanes = self.unit.bytes if _sums_bytes(loop) else report.lanes or lanes_of(vector, self.unit)
        ideal, slack = min(lanes, _adjacent_stores(loop)), 1.0
        if self.has_short_strides(loop):
            ideal, slack = max(1, round(lanes / self.costs.baseline_vector_ratio)), self.costs.baseline_rival_ratio
        is_alike = ours < scalar and ours * ideal <= scalar * slack
        self.lanes[loop.counter] = 1 if is_alike else ideal
        return vector if is_alike else loop

    def has_short_strides(self, loop: Loop) -> bool:
        return not _long_strides(loop, loop.counter, self.costs.baseline_stride_elements)

    def is_parallel(self, loop: Loop, above: Path) -> bool:
        return not find_violation(self.model, wrap(above, (replace(loop, vector=True),)), counters(above))

    def may_be_reordered(self, loop: Loop) -> bool:
        """Returns whether the loop is taken for a reduction of integers, or for one under `-ffast-math`."""
        stores = (store for store in writes(_body(loop)) if loop.counter not in symbols(store))
        is_exact = all(isinstance(store.type, Int) for store in stores)
        return _is_reduction(loop) and (is_exact or self.unit.target.reassociates)


def _body(loop: Loop) -> list[Instruction]:
    return [instruction for leaf in leaves(loop.body) for instruction in leaf.body]


def _long_strides(loop: Loop, counter: Symbol, longest: int) -> int:
    """Counts the references in the loop whose stride along the counter is unknown, or longer than `longest`."""
    elements = (element for element in reads(_body(loop)) + writes(_body(loop)) if element.array.base)
    strides = (stride_along(element, counter) for element in elements)
    return sum(stride is None or not stride.is_constant or abs(stride.constant) > longest for stride in strides)


def _adjacent_stores(loop: Loop) -> int:
    """Returns how many neighbouring elements one iteration stores. They make a vector whatever the loop's strides."""
    places = Counter((store.array, offset(store).varying) for store in set(writes(_body(loop))) if store.array.base)
    return max(places.values(), default=1)


def _is_reduction(loop: Loop) -> bool:
    """Returns whether the loop updates a place that it does not move. The update need not be associative."""

    def updates(leaf: Leaf) -> bool:
        fixed = (store for store in writes(leaf.body) if loop.counter not in symbols(store))
        return any(store in reads(leaf.body) for store in fixed)

    return any(map(updates, leaves(loop.body)))


def _sums_bytes(loop: Loop) -> bool:
    body = _body(loop)
    multiplies = any(isinstance(node, Binary) and node.op in ("*", "/") for node in evaluated(body))
    operands = (element for element in reads(body) if element not in writes(body))
    return _is_reduction(loop) and not multiplies and all(element.type.bits == 8 for element in operands)
