"""This module takes one nest through the PAO and the TAO, and returns the result as plain data."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from pace.compiler import choices
from pace.compiler.choices import Choice, ChosenVersion
from pace.compiler.job import Job
from pace.compiler.learned import LearnedChoices
from pace.compiler.request import NestResult, Request, observation_of, wanted_isa
from pace.ir.nest import Nest, statements
from pace.ir.reasons import Reason, Why
from pace.ir.source import Declined
from pace.pao.cost.extents import Extents
from pace.pao.cost.profitability import BreakEvenSizes
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import has_threads
from pace.pao.options import Meter, NestOptions
from pace.pao.pipeline import Decision, Versions, build_model, choose_versions, decide, generate_code, verified_version
from pace.pao.search.follow import Refusal
from pace.pao.search.variants import Variant
from pace.pao.versions import Scheduled, Selection
from pace.plan.model import ORIGINAL, Section
from pace.plan.settings import NestSettings
from pace.runtime.embed import hidden_among, hidden_function
from pace.support.records import replace
from pace.tao.emit.site import FastPath
from pace.tao.emit.support import can_copy_environment, library_calls, support_for
from pace.tao.isa import available, default_name, vector_unit

if TYPE_CHECKING:
    from pace.learn.predict.models import Models

#: A node of the finished code takes this many times as long as one of a candidate, mostly in the native compiler.
_CODE_WEIGHT = 6


def compile_nest(nest: Nest, job: Job, request: Request, prefix: str, models: Models | None) -> NestResult:
    """Optimizes a nest as requested. Every name in its C starts with `prefix`."""
    warnings, settings = list[str](), request.settings
    isa = wanted_isa(job, settings)
    if isa not in available(job.target):
        default = default_name(job.target, job.machine)
        warnings.append(f"{job.plan_name}: warning: nest {nest.name}: this build cannot use {isa}; it uses {default}")
        isa = default
    nest, share, useful = _as_profiled(nest, job)
    if (job.profile or job.online) and (hidden := hidden_function(job.text)):
        place = f"{nest.location.file}:{nest.location.line}:{nest.location.column}"
        warnings.append(f"{place}: warning: the file's static '{hidden}' hides the C library's from PACE's runtime")
        job = job._replace(profile=False, online=False)
    threads = nest.team is not None or (job.parallel and settings.threads and can_copy_environment(job.target))
    unit, meter = vector_unit(isa, job.target, job.machine), Meter(request.most_operations)
    # A team that the user asked for keeps its size, on which a reduction's result depends.
    useful = useful if threads and not nest.team else 0
    if useful and not (settings.most_threads or job.online):
        settings = replace(settings, most_threads=useful)
    effort = request.most_versions, request.is_quick, meter
    options = NestOptions(settings, unit, prefix, threads, job.eager, job.trace, share, useful, *effort)
    learned, refusals = LearnedChoices(job, options, models), list[Refusal]()
    try:
        if request.reason:
            raise Declined(request.reason)
        result = _optimize_with_retry(nest, job, request, options, learned, refusals)
    except Declined as declined:
        result = _kept(nest, job, options, declined.cause)
    warnings += (f"{job.plan_name}:{refusal}" for refusal in refusals)
    operations = (request.choice or meter).operations
    return result._replace(warnings=warnings, provenance=learned.provenance(nest), operations=operations)


def count_versions(job: Job, settings: NestSettings) -> int:
    """Returns how many vector units the nest may get code for. A portable build for AVX-512 has AVX2 code too."""
    isa = wanted_isa(job, settings)
    return 2 if isa == "avx512" and isa not in job.target.features else 1


def _optimize_with_retry(
    nest: Nest, job: Job, request: Request, options: NestOptions, learned: LearnedChoices, refusals: list[Refusal]
) -> NestResult:
    """If no code can be generated for a learned model's schedule, the analytical model's is tried."""
    try:
        result = _optimize(nest, job, request, options, learned, refusals)
    except Declined as declined:
        if declined.cause.kind is Why.UNPROFITABLE or not learned.changed_the_schedule:
            raise
        learned.switch_off()
        refusals.clear()
        result = _optimize(nest, job, request, options, learned, refusals)
    needed = library_calls(support_for(result.functions, options.prefix, job.target))
    if needed and (own := hidden_among(job.text, needed)):
        raise Declined(Why.LIBRARY_FUNCTION_HIDDEN(own))
    return result


def _optimize(
    nest: Nest, job: Job, request: Request, options: NestOptions, learned: LearnedChoices, refusals: list[Refusal]
) -> NestResult:
    if request.choice:
        model = build_model(nest, options)
        decision, versions = _recalled(model, options, request.choice)
    else:
        model, decision, versions = _searched(nest, request.key, options, learned, refusals)
    candidates = learned.predict(decision)
    tuner = probes = None
    if job.online:
        from pace.runtime.online.tuner import OnlineTuner  # An ordinary build imports nothing of the runtime's.

        unit, _ = variant = decision.variant
        guesses = [one.directives for one, *_ in candidates if one.unit == unit and one != variant]
        tuner = OnlineTuner(model, decision, options, guesses)
    if job.profile:
        from pace.compiler.probes import probes_for

        probes = probes_for(model, job, decision, candidates)
    code = generate_code(decision, versions, options, tuner, probes)
    transforms = list(map(str, decision.variant.directives))
    threads = tuner.has_threads if tuner else has_threads(decision.tree)
    threads |= any(one.verb == "parallel" for other in versions.selection.others for one in other.variant.directives)
    plan = _plan(nest, options.plan, decision, versions.selection)
    is_asked_for = job.eager or options.plan.directives or options.plan.search != "auto"
    is_weak = not is_asked_for and 0 < decision.gain < job.machine.costs.least_gain_over_masked_lanes
    return _with_code(NestResult((), (), transforms, plan, has_threads=threads, is_weak=is_weak), code)


def _searched(
    nest: Nest, key: str, options: NestOptions, learned: LearnedChoices, refusals: list[Refusal]
) -> tuple[Model, Decision, Versions]:
    """Runs the stages that depend on the nest's content alone, and caches their outcome under the key, if any."""
    try:
        model = build_model(nest, options)
        decision = decide(model, options, learned.start(model), refusals)
        versions = choose_versions(model, decision, options, refusals)
    except Declined as declined:
        if key:
            reason, fallback = tuple(declined.cause.to_json()), learned.provenance(nest).fallback_reason
            choices.store(key, Choice(options.meter.operations, reason, fallback_reason=fallback))
        raise
    options.meter.operations += _CODE_WEIGHT * versions.size
    if key:
        choices.store(key, _choice(decision, versions.selection, options.meter))
    return model, decision, versions


def _choice(decision: Decision, selection: Selection, meter: Meter) -> Choice:
    unit, directives = decision.variant
    versions = [ChosenVersion("default", unit.name, directives), ChosenVersion(ORIGINAL, conditions=selection.original)]
    for one in selection.others:
        versions.append(ChosenVersion(one.name, one.variant.unit.name, one.variant.directives, one.conditions))
    return Choice(meter.operations, (), tuple(versions), decision.cycles, decision.baseline_cycles)


def _recalled(model: Model, options: NestOptions, choice: Choice) -> tuple[Decision, Versions]:
    def checked(version: ChosenVersion) -> Scheduled:
        variant = Variant(vector_unit(version.isa, options.unit.target, options.unit.machine), version.directives)
        return replace(verified_version(model, version.name, variant), conditions=version.conditions)

    first, original, *others = choice.versions
    default, selection = checked(first), Selection(original.conditions, tuple(map(checked, others)))
    estimates = (choice.cycles, choice.baseline_cycles)
    tree, native = default.tree_at(model), options.plan.native
    decision = Decision(default.variant, tree, False, False, *estimates, native, BreakEvenSizes())
    return decision, Versions(Extents(model), default, selection)


def _kept(nest: Nest, job: Job, options: NestOptions, reason: Reason) -> NestResult:
    kept = NestResult(reason.to_json())
    if job.profile:
        from pace.compiler.probes import probe_original

        with suppress(Declined):
            return _with_code(kept, probe_original(nest, job, options, str(reason)))
    return kept


def _with_code(result: NestResult, code: FastPath) -> NestResult:
    return result._replace(**asdict(code))


def _plan(nest: Nest, given: NestSettings, decision: Decision, selection: Selection) -> list[str]:
    """Returns the lines of a plan's section that replays the decision."""
    unit, directives = decision.variant
    comments = (
        f"{s.name}({', '.join(c.name for c in s.counters)}): line {s.location.line}" for s in statements(nest.body)
    )
    chosen = {
        "threads": given.most_threads,
        "schedule": given.schedule,
        "chunk": given.chunk,
        "native": decision.native,
        "search": "auto" if directives else given.search,
    }
    settings = {"isa": unit.name} | {name: str(value) for name, value in chosen.items() if value not in (0, "auto")}
    return list(
        Section("nest", nest.name, settings, directives, tuple(selection.sections(unit)), tuple(comments)).lines()
    )


def _as_profiled(nest: Nest, job: Job) -> tuple[Nest, float | None, int]:
    """Returns the nest with the profile's sizes as its size estimates, its share of the time and its useful threads."""
    if not (usual := observation_of(nest, job)):
        return nest, None, 0
    from pace.runtime.metadata import parameters_of

    symbols = parameters_of(nest)
    sizes = {symbols[name]: value for name, value in usual.sizes if name in symbols}
    return replace(nest, size_estimates={**nest.size_estimates, **sizes}), usual.share, usual.threads
