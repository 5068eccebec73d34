"""These are the PAO's three stages, in the order in which a nest passes through them.

    model = build_model(nest, options)
    decision = decide(model, options, ranker, refusals)
    fast_path = generate_code(model, decision, options, selector, probes)

Each raises `Declined` if the nest is to be kept. The caller hands in the ranker, the selector and the probes, so the
PAO knows only their interfaces.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from math import inf

from pace.ir.nest import Nest
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.pao.codegen.assemble import assemble
from pace.pao.codegen.dispatch import lacks
from pace.pao.codegen.generate import generate
from pace.pao.codegen.hooks import Probes, Selector
from pace.pao.codegen.rows import require_certain_rows
from pace.pao.codegen.version import Version
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.profitability import BreakEvenSizes, ProfitabilityCheck, is_profitable, profitability_check
from pace.pao.model.isl import quota
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, loops
from pace.pao.options import NestOptions
from pace.pao.search.choose import SEARCH_QUOTA, Chosen, choose
from pace.pao.search.follow import Refusal, follow
from pace.pao.search.portable import avx2_variant
from pace.pao.search.ranking import Ranker
from pace.pao.search.variants import Variant
from pace.pao.storage.layout import ExactOracle, lay_out
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.tao.emit.site import FastPath

#: Dependence analysis and code generation may each spend this many of isl's operations.
MODEL_QUOTA, CODE_QUOTA = 3_000_000, 20_000_000


@dataclass(frozen=True, slots=True)
class Decision:
    """A decision is a schedule that has passed the legality check, with what it is expected to gain."""

    variant: Variant
    tree: Tree
    #: Whether the plan gave the directives.
    is_planned: bool
    #: The estimated times of the schedule and of the original nest, at the size estimates.
    cycles: float
    baseline_cycles: float
    #: The value of the plan's `native` setting.
    native: str
    break_even: BreakEvenSizes

    @property
    def gain(self) -> float:
        return self.baseline_cycles / self.cycles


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
    return Decision(variant, tree, bool(planned), estimate.cycles, baseline.cycles, native, break_even)


def generate_code(
    model: Model, decision: Decision, options: NestOptions, selector: Selector | None, probes: Probes | None
) -> FastPath:
    """Generates the nest's versions, their dispatcher and the call site.

    A selector's versions take the place of the one that the decision gives.
    """
    unit, tree = decision.variant.unit, decision.tree
    portable = _portable_versions(model, decision, options)
    with quota("code generation", CODE_QUOTA):
        versions = selector.versions if selector else [_version(model, decision.variant, tree, decision, options)]
        check = ProfitabilityCheck()
        if not options.eager:
            saving = decision.baseline_cycles - decision.cycles
            check = profitability_check(model, tree, unit, decision.cycles, saving, decision.break_even)
        return assemble(model, [*versions, *portable], check, options, selector, probes)


def has_threads(tree: Tree) -> bool:
    return any(loop.parallel for loop, _ in loops(tree))


def _verify(model: Model, tree: Tree) -> None:
    with quota("code generation", CODE_QUOTA):
        if (violation := find_violation(model, tree)) or not is_complete(model, tree):
            raise AssertionError(f"the schedule failed its check: {violation or 'it loses or repeats an instance'}")


def _version(model: Model, variant: Variant, tree: Tree, decision: Decision, options: NestOptions) -> Version:
    layout = lay_out(tree, ExactOracle(model))
    code = generate(layout, model.bridge, variant.unit)
    return Version(code, layout.buffers, variant.unit, native=decision.native, omp_schedule=options.omp_schedule)


def _portable_versions(model: Model, decision: Decision, options: NestOptions) -> list[Version]:
    """Returns a version for CPUs with AVX2 alone, if the binary must run on those and the decision's does not."""
    with suppress(Declined, Inapplicable), quota("the version for AVX2", CODE_QUOTA):
        if found := avx2_variant(model, decision.variant, inf if options.eager else decision.baseline_cycles):
            version = _version(model, found, apply(model.source, found.directives), decision, options)
            return [version.when(lacks(decision.variant.unit), f"_{found.unit.name}", found.unit.name)]
    return []
