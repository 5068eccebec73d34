"""This module decides which versions a nest gets besides its default one, and at which shapes each of them runs.

1. The search is repeated at a small shape and at some thin ones.
2. A schedule from there gets code if, at its own shape, it clearly beats all that has code already.
3. All code is costed at many shapes, and a decision tree divides those among the versions and the original nest.

The result is what a plan's `version` sections say, and a plan that has such sections replaces these steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf, prod

from pace.ir.source import Declined
from pace.pao.codegen.generate import generate
from pace.pao.codegen.version import Version
from pace.pao.cost.baseline import native_schedule
from pace.pao.cost.decision_tree import ENDLESS, Feature, Sample, grow, limit_between
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.extents import Extents
from pace.pao.cost.profitability import SizeInterval, least_parallel_cycles, volume_between
from pace.pao.cost.run_time import Predictor, predicted_cycles, waiting_cycles
from pace.pao.cost.samples import Point, beyond_first_cache, class_limits, sample_points
from pace.pao.model.isl import quota
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, has_threads, leaves, loops
from pace.pao.options import Meter, NestOptions
from pace.pao.search.follow import Refusal, follow
from pace.pao.search.shapes import Proposal, propose, typical_shapes
from pace.pao.search.variants import Variant
from pace.pao.storage.layout import ExactOracle, lay_out
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import ORIGINAL, Bound, Section, When
from pace.support.records import Frozen, replace
from pace.tao.isa import VectorUnit, available, vector_unit

#: The search and the code of each of them may spend this many of isl's operations.
_QUOTA = 4_000_000
#: Where each loop is this many times as long as estimated, the search's choice counts against a small predicted loss.
_CLEAR_GROWTH = 2


class Scheduled(Frozen, frozen=True, eq=False, dict=True):
    """This is a legal schedule of a nest, with the code that it gives and the conditions under which it runs."""

    model: Model
    name: str
    variant: Variant
    version: Version
    conditions: tuple[When, ...] = ()

    @cached_property
    def predictor(self) -> Predictor:
        version = self.version
        return Predictor(self.model, self.tree_at, version.code, version.unit, has_scratch=bool(version.buffers))

    def tree_at(self, model: Model) -> Tree:
        return apply(model.source, self.variant.directives)


class Selection(Frozen, frozen=True):
    """A selection says what runs in place of the default version."""

    #: The original nest runs where one of these holds.
    original: tuple[When, ...] = ()
    #: Elsewhere the first of these runs for which a condition holds.
    others: tuple[Scheduled, ...] = ()
    #: This is false if the original nest runs at every shape.
    is_useful: bool = True

    def sections(self, default: VectorUnit) -> Iterator[Section]:
        """Yields the `version` sections of a plan that gives the same selection."""
        yield Section("version", ORIGINAL, conditions=self.original)
        for one in self.others:
            unit, directives = one.variant
            settings = {} if unit.name == default.name else {"isa": unit.name}
            yield Section("version", one.name, settings, directives, conditions=one.conditions)


def scheduled(model: Model, name: str, variant: Variant) -> Scheduled:
    """Generates the loops of a schedule that has passed the checker."""
    layout = lay_out(apply(model.source, variant.directives), ExactOracle(model))
    version = Version(generate(layout, model.bridge, variant.unit), layout.buffers, variant.unit)
    return Scheduled(model, name, variant, version)


def is_verified(model: Model, variant: Variant) -> bool:
    tree = apply(model.source, variant.directives)
    return not find_violation(model, tree) and is_complete(model, tree)


def native_predictor(model: Model, unit: VectorUnit) -> Predictor:
    """Returns the predictor for the original nest, as the native compiler compiles it."""
    native = native_schedule(model, unit)
    code = generate(lay_out(native.tree, ExactOracle(model)), model.bridge, native.unit)
    return Predictor(model, native.at, code, native.unit, native_lanes=native.lanes)


def follow_versions(extents: Extents, default: Scheduled, options: NestOptions, refusals: list[Refusal]) -> Selection:
    """Returns the selection that the plan gives. What cannot be followed is added to `refusals`."""
    model, original, others = extents.model, tuple[When, ...](), []
    for section in options.plan.versions:
        unknown = {when: name for when in section.conditions if (name := extents.unknown_loop(when))}
        refusals += [Refusal(when, f"the nest has no loop {name}") for when, name in unknown.items()]
        conditions, unit = tuple(when for when in section.conditions if when not in unknown), default.variant.unit
        if section.name == ORIGINAL:
            original = conditions
            continue
        if (isa := section.settings.get("isa")) in available(unit.target):
            unit = vector_unit(isa, unit.target, unit.machine)
        directives = follow(model, section.directives, unit, options.threads, refusals)
        if not conditions or not directives:
            problem = "it has no directive that can be followed" if conditions else "it has no condition"
            refusals.append(Refusal(section, problem))
        elif model.nest.team and not has_threads(apply(model.source, directives)):
            refusals.append(Refusal(section, "it makes no loop of this OpenMP nest parallel"))
        elif not is_verified(model, Variant(unit, directives)):
            raise AssertionError("the schedule failed its check: it loses or repeats an instance")
        else:
            others.append(replace(scheduled(model, section.name, Variant(unit, directives)), conditions=conditions))
    return Selection(original, tuple(others))


class Comparison:
    """This compares a nest's default version with the original nest, and with versions for other shapes."""

    def __init__(self, extents: Extents, default: Scheduled) -> None:
        self.extents, self.model, self.default = extents, extents.model, default
        self.unit = unit = default.variant.unit
        self.costs, self.original = unit.machine.costs, native_predictor(self.model, unit)

    def proposals(self, meter: Meter | None = None) -> Iterator[Proposal]:
        """Yields the search's schedule for each small or thin shape. One that runs past its quota is left out."""
        for name, models in typical_shapes(self.extents):
            with suppress(Declined), quota("the search for a version", _QUOTA):
                yield propose(name, models, self.unit, meter)

    def worthwhile(self, count: int, meter: Meter) -> list[Scheduled]:
        """Returns up to `count` of the proposals that gain enough at their own shapes, with their code."""
        found: list[Scheduled] = []
        for name, models, variant in self.proposals(meter):
            if not (directives := variant.directives) or variant in (one.variant for one in (self.default, *found)):
                continue
            with suppress(Declined, Inapplicable), quota("the code of a version", _QUOTA):
                points = [Point(one, beyond_first_cache(one, self.unit.machine), 0) for one in models]
                to_beat = [min(self._times(point, found)) / self.costs.least_version_gain for point in points]
                # The search's estimate costs less than code does, and rules most proposals out.
                rough = Estimator(models[0], variant.unit).estimate(apply(models[0].source, directives)).cycles
                if rough * self.costs.rough_estimate_weight < to_beat[0] and is_verified(self.model, variant):
                    one = scheduled(self.model, name, variant)
                    found += [one] * any(self._time(one, p) < most for p, most in zip(points, to_beat, strict=True))
            if len(found) == count:
                break
        return found

    def select(
        self, others: Sequence[Scheduled], break_even: SizeInterval | None = None, *, is_decided: bool = False
    ) -> Selection:
        """Divides the shapes among the original nest, the default version and these.

        Below `break_even`, which a learned model gives, the default version does not run. One that a plan or a learned
        model has decided on is taken to gain at the estimated sizes, whatever is predicted, and so gives way only where
        its overhead has grown.
        """
        extents, volume = self.extents, self.extents.volume
        if not extents.axes or not volume:
            return Selection()
        features = [*(Feature((axis.name,), class_limits(extents)) for axis in extents.axes), Feature(volume)]
        products = [extents.extents(feature.loops) for feature in features]
        original, default = self._times(self._estimated_point, ())
        scale = min(1, original / default / self.costs.decided_gain) if is_decided else 1
        floor = volume_between(products[-1], break_even) if break_even else 0
        long = [max(class_limits(extents)[-1], axis.estimate) for axis in extents.axes]
        samples = []
        for point in sample_points(extents, self.unit.machine):
            values = tuple(prod(one.evaluate(point.here.nest.size_estimates) for one in some) for some in products)
            times = self._biased(point, others, scale, is_decided=is_decided)
            own = (times[0], 100 * times[0], *times[2:]) if values[-1] < floor else times
            samples.append(Sample(values, own, point.weight))
            sides = [ENDLESS if side >= least else side for side, least in zip(values[:-1], long, strict=True)]
            if ENDLESS in sides:
                # Without this copy at an endless length, a test of the volume would seem to tell thin from wide.
                samples.append(Sample((*sides, ENDLESS), times))
        # Tiny problems notice every test, so the first one turns them away.
        least = min((one.values[-1] for one in samples if min(one.times) < one.times[0]), default=0)
        below = max((one.values[-1] for one in samples if one.values[-1] < least), default=0)
        tiny = (
            [When((Bound(volume, True, limit_between(below, min(least, ENDLESS - 1))),))] if 0 < below < 10**8 else []
        )
        rest = [sample for sample in samples if not tiny or sample.values[-1] >= least]
        regions = grow(rest, features, self.costs) if rest else []
        everywhere = (Bound(volume[:1], False, 0),)
        chosen = [
            tuple(When(bounds or everywhere) for bounds, choice in regions if choice == number)
            for number in range(len(others) + 2)
        ]
        used = (replace(one, conditions=when) for one, when in zip(others, chosen[2:], strict=True) if when)
        is_implied = any([(b.loops, b.is_below) for b in when.bounds] == [(volume, True)] for when in chosen[0][:1])
        return Selection((*(() if is_implied else tiny), *chosen[0]), tuple(used), any(chosen[1:]))

    def gains_at_fixed_sizes(self) -> bool:
        """Returns whether the default version repays its guard at the estimated sizes, also in case of doubt."""
        original, default = self._times(self._estimated_point, ())
        _, doubted = self._biased(self._estimated_point, (), 1, is_decided=False)
        return max(default * self.costs.least_marginal_gain, doubted) < original

    @cached_property
    def _estimated_point(self) -> Point:
        return Point(self.model, beyond_first_cache(self.model, self.unit.machine), 1)

    def _times(self, point: Point, others: Sequence[Scheduled]) -> list[float]:
        original = predicted_cycles(self.original.terms(point.here, point.similar), self.costs)
        return [original, *(self._time(one, point) for one in (self.default, *others))]

    def _time(self, one: Scheduled, point: Point) -> float:
        try:
            cycles = predicted_cycles(one.predictor.terms(point.here, point.similar), self.costs)
        except Inapplicable:
            return inf
        # The original of an OpenMP nest has as many threads as its versions.
        if self.model.nest.team or not any(directive.verb == "parallel" for directive in one.variant.directives):
            return cycles
        parallel = (placed for placed in loops(one.tree_at(point.here)) if placed[0].parallel)
        loop, above = max(parallel, key=lambda placed: leaves(placed[0].body)[0].weight)
        trips, machine = leaves(loop.body)[0].trips, self.unit.machine
        is_shared = cycles > least_parallel_cycles(machine) * prod(trips[outer.counter] for outer in above)
        return cycles / max(1, min(2, trips[loop.counter])) if is_shared else cycles

    def _biased(
        self, point: Point, others: Sequence[Scheduled], scale: float, *, is_decided: bool
    ) -> tuple[float, ...]:
        """Returns the times with margins for their errors. Doubt favours the original, and then the default."""
        costs, (original, predicted, *rest) = self.costs, self._times(point, others)
        default = predicted * costs.version_margin_ratio * scale
        rest = [time * costs.version_margin_ratio * costs.other_version_ratio for time in rest]
        if predicted < inf:
            ours, native = (one.terms(point.here, point.similar) for one in (self.default.predictor, self.original))
            waits, native_waits = waiting_cycles(ours, costs), waiting_cycles(native, costs)
            is_larger = point.growth >= _CLEAR_GROWTH
            waits_less = waits * costs.least_gain < native_waits
            if waits_less and 2 * native_waits > original:
                default = predicted * scale  # Such a gain grows with the data, so it needs no margin.
                is_larger = point.growth > 1
            waits_less &= is_larger or native_waits > original * costs.notable_waiting_share
            computes_less = (
                predicted_cycles(ours, costs) - waits
            ) * costs.version_margin_ratio < original - native_waits
            # The search has chosen for large shapes, and knows more about the caches. But its word does not count
            # against a predicted loss, or where it would only narrowly beat vector code that it has not seen.
            is_credible = waits_less or computes_less or not native.is_native_vector
            is_credible &= predicted < original * (costs.version_margin_ratio if is_larger else 1)
            if point.growth >= 1 and (is_decided or is_credible):
                default = min(default, *(time / costs.decided_gain for time in (original, *rest)))
        return original, *(min(time, 100 * original) for time in (default, *rest))
