"""The way of one nest: model, choose or follow directives, verify, generate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from pace.ir.nest import Nest
from pace.ir.source import Declined
from pace.pao.codegen.assemble import FastPath, assemble, only_probed
from pace.pao.codegen.generate import generate
from pace.pao.codegen.kernel import CodegenOptions, Version
from pace.pao.codegen.rows import require_certain_rows
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.profitability import BreakEvenSizes, ProfitabilityCheck, is_profitable, profitability_check
from pace.pao.model.isl import quota
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, loops
from pace.pao.search.biases import other_biases
from pace.pao.search.choose import SEARCH_QUOTA, Chosen, Wishes, choose
from pace.pao.search.follow import Refusal, follow
from pace.pao.search.portable import avx2_variant
from pace.pao.search.variants import Variant
from pace.pao.storage.layout import Proofs, lay_out
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive
from pace.tao.isa import VectorUnit, available

if TYPE_CHECKING:
    from pace.learn.predict.ranker import ModelConfig, RankedCandidate, Ranker
    from pace.runtime.profile.instrument import Probes

#: isl's operations for each phase.
MODEL_QUOTA, _CODE_QUOTA = 3_000_000, 20_000_000
#: gcc's options for each of the plan's `native` values. They act after the choice of floating-point operations.
_NATIVE = {
    "unroll": ("unroll-loops",),
    "schedule": ("schedule-insns", "sched-pressure"),
    "align": ("align-loops=64",),
    "rename": ("rename-registers",),
    "addresses": ("no-ivopts",),
}
#: How many guesses a tuner gets.
_GUESSES = 4
_UNPROFITABLE = "no schedule is expected to beat the native compiler's code for it"


@dataclass(frozen=True, slots=True)
class Request:
    manner: CodegenOptions
    directives: tuple[Directive, ...] = ()
    threads: bool = False
    eager: bool = False
    #: The plan's `search`. Any but "auto" skips the compile-time test of profit.
    style: str = "auto"
    #: The plan's `native`.
    native: str = "auto"
    #: The nest's share of a profile's time, if there is a profile.
    share: float | None = None
    online: bool = False
    #: Asks for probes, which are to report these facts besides their own.
    probed: Mapping[str, Any] | None = None
    counsel: ModelConfig | None = None
    #: Asks for `Diagnostics.seconds`.
    explains: bool = False


@dataclass(slots=True)
class Diagnostics:
    """What is known of a nest even if it is then declined."""

    #: The plan's directives that cannot be followed.
    refusals: list[Refusal] = field(default_factory=list)
    #: Each decision that learned models made, and whether it differs from the analytical model's.
    learned: dict[str, bool] = field(default_factory=dict)
    is_unlike_training: bool = False
    #: As `Ranker.seconds`.
    seconds: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Optimized:
    fast_path: FastPath
    isa: str
    directives: tuple[Directive, ...]
    native: str
    has_threads: bool


def optimize_nest(nest: Nest, request: Request, notes: Diagnostics) -> Optimized:
    """Raises `Declined`. If a learned model's schedule cannot be generated, the analytical model's gets its turn."""
    try:
        return _optimize(nest, request, notes)
    except Declined as declined:
        if declined.reason == _UNPROFITABLE or not (notes.learned.get("schedule") or notes.learned.get("sizes")):
            raise
    notes.learned.clear()
    notes.refusals.clear()
    return _optimize(nest, replace(request, counsel=None), notes)


def _optimize(nest: Nest, request: Request, notes: Diagnostics) -> Optimized:
    manner, unit = request.manner, request.manner.unit
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, unit.target)
        require_certain_rows(model)
    estimator = Estimator(model, unit)
    with quota("the search for a schedule", SEARCH_QUOTA):
        planned = follow(model, request.directives, unit, request.threads, notes.refusals)
        native, advisor = baseline_cost(model, unit), _advisor(model, request, notes)
    wishes = Wishes(request.style, request.threads, request.share, not request.eager and request.style == "auto")
    variant, verdict = Chosen(Variant(unit, planned), True) if planned else choose(model, estimator, wishes, advisor)
    unit, directives = variant
    # The schedule is always built anew from its directives, so that a plan gives the same code as the search.
    tree = apply(model.source, directives)
    estimate, has_threads = Estimator(model, unit).estimate(tree), _has_threads(tree)
    if nest.team and not has_threads:
        raise Declined("PACE cannot prove that its OpenMP loop is parallel, or worth threads")
    is_wanted = not wishes.may_keep or (has_threads and not nest.team)
    if not is_wanted and not (is_profitable(native, estimate) if verdict is None or nest.team else verdict):
        raise Declined(_UNPROFITABLE)
    with quota("code generation", _CODE_QUOTA):
        if (fault := find_violation(model, tree)) or not is_complete(model, tree):
            raise AssertionError(f"the schedule failed its check: {fault or 'it loses or repeats an instance'}")
    extras = _extras(advisor, request, variant, bool(planned), has_threads)
    manner, gain = replace(manner, unit=unit, options=_NATIVE.get(extras.native, ())), native.cycles / estimate.cycles
    notes.seconds, tuner = extras.seconds, None
    fallback = _fallback(model, variant, manner, request, native.cycles)
    if request.online:
        from pace.runtime.online.tuner import Start, Tuner  # An ordinary build pays nothing for the runtime.

        guesses = tuple(one.directives for one, *_ in extras.guesses if one.unit == unit and one != variant)
        tuner = Tuner(model, unit, Start(directives, bool(planned), request.threads, not manner.sharing, gain, guesses))
        manner = replace(manner, sharing=manner.sharing or "runtime")
        has_threads = any(_has_threads(apply(model.source, schedule)) for schedule in tuner.schedules)
    with quota("code generation", _CODE_QUOTA):
        versions = tuner.versions if tuner else [_version(model, tree, manner)]
        saving = native.cycles - estimate.cycles
        tests = (
            ProfitabilityCheck()
            if request.eager
            else profitability_check(model, tree, unit, estimate.cycles, saving, extras.crossovers)
        )
        probes = (
            None
            if request.probed is None
            else _probes(model, replace(request, manner=manner), tree, directives, gain, extras)
        )
        fast_path = assemble(model, versions, tests, manner, probes, tuner, fallback)
    return Optimized(fast_path, unit.name, directives, extras.native, has_threads)


def _fallback(
    model: Model, variant: Variant, manner: CodegenOptions, request: Request, native_cycles: float
) -> tuple[Version, CodegenOptions] | None:
    """The version for CPUs with AVX2 alone, if the binary must run on those and the variant does not."""
    with suppress(Declined, Inapplicable), quota("the version for AVX2", _CODE_QUOTA):
        if found := avx2_variant(model, variant, inf if request.eager else native_cycles):
            narrow = replace(manner, unit=found.unit)
            return _version(model, apply(model.source, found.directives), narrow), narrow
    return None


def _advisor(model: Model, request: Request, notes: Diagnostics) -> Ranker | None:
    if not request.counsel:
        return None
    from pace.learn.predict.ranker import Ranker

    advisor = Ranker(request.counsel, model, request.manner.unit)
    notes.learned, notes.is_unlike_training = advisor.made, bool(request.counsel.decides) and not advisor.is_at_home
    return advisor


class _Extras(NamedTuple):
    """What learned models say about a schedule once it is settled."""

    native: str = "auto"
    crossovers: BreakEvenSizes = BreakEvenSizes()
    guesses: Sequence[RankedCandidate] = ()
    seconds: tuple[float, ...] = ()


def _extras(advisor: Ranker | None, request: Request, variant: Variant, is_planned: bool, has_threads: bool) -> _Extras:
    """A plan with directives has settled `native` too, or a printed one would not replay."""
    extras = _Extras(request.native)
    if advisor:
        with suppress(Declined), quota("the learned model's options", SEARCH_QUOTA):
            extras = _Extras(
                advisor.native(variant) if request.native == "auto" and not is_planned else request.native,
                BreakEvenSizes() if request.eager else advisor.crossovers(variant, has_threads=has_threads),
                advisor.guesses(variant, _GUESSES) if request.online or request.probed is not None else (),
                advisor.seconds(variant) if request.explains and not has_threads else (),
            )
    return extras


def probe_original(nest: Nest, request: Request, reason: str) -> FastPath:
    """Probes for a nest that is kept for this reason. Raises `Declined`."""
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, request.manner.unit.target)
        return only_probed(model, request.manner, _probes(model, request, model.source, None, 1, _Extras(), reason))


def _has_threads(tree: Tree) -> bool:
    return any(loop.parallel for loop, _ in loops(tree))


def _wide_sets(unit: VectorUnit) -> list[str]:
    """The user's flags allow these, and the machine that was described runs them."""
    return [
        name for name in ("avx512", "avx2") if name in available(unit.target) and unit.machine.vector_isa == "avx512"
    ]


def _version(model: Model, tree: Tree, manner: CodegenOptions) -> Version:
    layout = lay_out(tree, Proofs(model))
    return Version(generate(layout, model.bridge, manner.unit), layout.buffers)


def _probes(
    model: Model,
    request: Request,
    tree: Tree,
    directives: tuple[Directive, ...] | None,
    gain: float,
    extras: _Extras,
    reason: str = "",
) -> Probes:
    from pace.learn.predict.features import FeatureExtractor
    from pace.pao.search.tunables import tunables_of
    from pace.runtime.metadata import facts_of
    from pace.runtime.profile.instrument import Probes

    unit = request.manner.unit
    facts = {
        **(request.probed or {}),
        **facts_of(model, unit, tree),
        "status": "kept" if reason else "optimized",
        "reason": reason,
        "directives": list(map(str, directives or ())),
        "isa": unit.name,
        "isas": [name for name in _wide_sets(unit) if name != unit.name],
        "native": extras.native,
        "has_threads": _has_threads(tree),
        "gain": min(gain, 1e9) if gain > 0 else 0,
        "knobs": tunables_of(tree, unit),
        "styles": other_biases(tree),
        "guesses": [(one.unit.name, list(map(str, one.directives)), *rest) for one, *rest in extras.guesses],
        "features": FeatureExtractor(model, unit).features(directives),
    }
    return Probes(model.nest, facts, reason or "one of its loops would not run, or a size is out of range")
