"""These are the PAO's four stages, in the order in which a nest passes through them.

    model = build_model(nest, options)
    decision = decide(model, options, ranker, refusals)
    versions = choose_versions(model, decision, options, refusals)
    fast_path = generate_code(decision, versions, options, selector, probes)

Each raises `Declined` if the nest is to be kept. The caller hands in the ranker, the selector and the probes, so the
PAO knows only their interfaces.
"""

from __future__ import annotations

from contextlib import suppress
from math import inf
from typing import NamedTuple

from pace.ir.loops import instructions
from pace.ir.nest import Nest, size_of
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.pao.codegen.assemble import assemble
from pace.pao.codegen.dispatch import lacks
from pace.pao.codegen.hooks import Probes, Selector
from pace.pao.codegen.rows import require_certain_rows
from pace.pao.codegen.version import Version
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.extents import Extents, membership_test
from pace.pao.cost.profitability import BreakEvenSizes, ProfitabilityCheck, is_profitable, thread_limits
from pace.pao.model.isl import quota
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, has_threads
from pace.pao.options import NestOptions
from pace.pao.search.biases import COLD
from pace.pao.search.choose import SEARCH_QUOTA, Chosen, choose
from pace.pao.search.follow import Refusal, follow
from pace.pao.search.portable import avx2_variant
from pace.pao.search.ranking import Ranker
from pace.pao.search.variants import Variant
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.pao.versions import Comparison, Scheduled, Selection, follow_versions, scheduled
from pace.support.records import Frozen, replace
from pace.tao.emit.site import FastPath
from pace.tao.lower import with_remainders

#: Dependence analysis and code generation may each spend this many of isl's operations.
MODEL_QUOTA, CODE_QUOTA = 3_000_000, 20_000_000


class Decision(Frozen, frozen=True):
    """A decision is a schedule that has passed the legality check, with what it is expected to gain."""

    variant: Variant
    tree: Tree
    #: Whether the plan gave the directives.
    is_planned: bool
    #: Whether a ranker expects them to gain.
    is_ranked: bool
    #: The estimated times of the schedule and of the original nest, at the size estimates.
    cycles: float
    baseline_cycles: float
    #: The value of the plan's `native` setting.
    native: str
    break_even: BreakEvenSizes

    @property
    def gain(self) -> float:
        return self.baseline_cycles / self.cycles


class Versions(NamedTuple):
    """These are a nest's versions: the decision's, and what runs in its place at some shapes."""

    extents: Extents
    default: Scheduled
    selection: Selection

    @property
    def size(self) -> int:
        """Returns the number of IR nodes in their lowered code."""
        versions = (one.version for one in (self.default, *self.selection.others))
        return sum(size_of(instructions(with_remainders(one.code, one.unit))) for one in versions)


def build_model(nest: Nest, options: NestOptions) -> Model:
    """Computes the nest's dependences."""
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, options.unit.target)
        require_certain_rows(model)
    return model


def decide(model: Model, options: NestOptions, ranker: Ranker | None, refusals: list[Refusal]) -> Decision:
    """Follows the plan or searches, tests the schedule's profit, and verifies its legality.

    The plan's directives that cannot be followed are appended to `refusals`, also if the nest is then declined.
    """
    with quota("the search for a schedule", SEARCH_QUOTA):
        planned = follow(model, options.plan.directives, options.unit, options.threads, refusals)
        baseline = baseline_cost(model, options.unit)
    variant, gains = Chosen(Variant(options.unit, planned), True) if planned else choose(model, options, ranker)
    # The schedule is always built anew from its directives, so that a plan gives the same code as the search.
    tree = apply(model.source, variant.directives)
    estimate, team = Estimator(model, variant.unit).estimate(tree), model.nest.team
    if team and not has_threads(tree):
        raise Declined(Why.OPENMP_NOT_PARALLEL())
    is_wanted = not options.may_keep or (has_threads(tree) and not team)
    if not is_wanted and not (is_profitable(baseline, estimate) if gains is None or team else gains):
        raise Declined(Why.UNPROFITABLE())
    _verify(model, tree)
    native, break_even = options.plan.native, BreakEvenSizes()
    if ranker:
        with suppress(Declined), quota("the learned model's options", SEARCH_QUOTA):
            # A plan with directives has settled `native` too, or a printed plan would not replay.
            native, break_even = (
                ranker.native(variant) if native == "auto" and not planned else native,
                break_even if options.eager else ranker.break_even_sizes(variant, has_threads=has_threads(tree)),
            )
    return Decision(
        variant, tree, bool(planned), bool(gains) and not planned, estimate.cycles, baseline.cycles, native, break_even
    )


def choose_versions(model: Model, decision: Decision, options: NestOptions, refusals: list[Refusal]) -> Versions:
    """Generates the decision's loops, and decides at which shapes other versions or the original nest run instead."""
    extents = Extents(model)
    with quota("code generation", CODE_QUOTA):
        default = scheduled(model, "default", decision.variant)
        if options.plan.versions:
            return Versions(extents, default, follow_versions(extents, default, options, refusals))
        if options.eager:
            return Versions(extents, default, Selection())
        comparison = Comparison(extents, default)
        is_fixed = options.may_keep and not (extents.axes or decision.is_planned or has_threads(decision.tree))
    if is_fixed and not comparison.gains_at_fixed_sizes():
        raise Declined(Why.UNPROFITABLE())
    is_cold = options.share is not None and options.share < COLD
    searches = options.most_versions and options.may_keep and not (decision.is_planned or model.nest.team or is_cold)
    others = comparison.worthwhile(options.most_versions, options.meter) if searches else []
    has_new_threads = has_threads(decision.tree) and not model.nest.team
    is_decided = decision.is_planned or decision.is_ranked or has_new_threads or not options.may_keep
    with quota("code generation", CODE_QUOTA):
        selection = comparison.select(others, decision.break_even.fast_path, is_decided=is_decided)
    if not selection.is_useful and not is_decided:
        raise Declined(Why.UNPROFITABLE())
    return Versions(extents, default, selection)


def generate_code(
    decision: Decision, versions: Versions, options: NestOptions, selector: Selector | None, probes: Probes | None
) -> FastPath:
    """Generates the nest's kernels, their dispatcher and the call site.

    A selector's versions take the place of the default one.
    """
    extents, default, selection = versions
    model, unit = extents.model, decision.variant.unit

    def tuned(one: Scheduled) -> Version:
        return replace(one.version, native=decision.native, omp_schedule=options.omp_schedule)

    portable = [tuned(one).when(lacks(unit), f"_{one.name}", one.name) for one in _portable(model, decision, options)]
    with quota("code generation", CODE_QUOTA):
        shaped = [
            tuned(one).when(membership_test(extents.shapes(one.conditions)), f"_for_{one.name}", one.name)
            for one in selection.others
        ]
        teams = thread_limits(extents, decision.tree, unit.machine, decision.cycles, decision.break_even)
        check = ProfitabilityCheck(extents.shapes(selection.original), () if options.eager else teams)
        usual = selector.versions if selector else [tuned(default)]
        return assemble(model, [*usual, *shaped, *portable], check, options, selector, probes)


def verified_version(model: Model, name: str, variant: Variant) -> Scheduled:
    """Checks a variant that an earlier compile has chosen, and generates its loops."""
    _verify(model, apply(model.source, variant.directives))
    with quota("code generation", CODE_QUOTA):
        return scheduled(model, name, variant)


def _verify(model: Model, tree: Tree) -> None:
    with quota("code generation", CODE_QUOTA):
        if (violation := find_violation(model, tree)) or not is_complete(model, tree):
            raise AssertionError(f"the schedule failed its check: {violation or 'it loses or repeats an instance'}")


def _portable(model: Model, decision: Decision, options: NestOptions) -> list[Scheduled]:
    """Returns a version for CPUs with AVX2 alone, if the binary must run on those and the decision's does not."""
    with suppress(Declined, Inapplicable), quota("the version for AVX2", CODE_QUOTA):
        if found := avx2_variant(model, decision.variant, inf if options.eager else decision.baseline_cycles):
            return [scheduled(model, found.unit.name, found)]
    return []
