"""One nest through the PAO and the TAO, with its outcome as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from pace.compiler.job import Job, Provenance
from pace.ir.nest import Nest, statements
from pace.ir.source import Declined
from pace.learn.predict.domain import Platform, platform_of
from pace.learn.predict.models import Models
from pace.pao.codegen.assemble import FastPath
from pace.pao.codegen.kernel import CodegenOptions
from pace.pao.pipeline import Diagnostics, Request, optimize_nest, probe_original
from pace.pao.search.follow import Refusal
from pace.plan.model import Section
from pace.plan.settings import NestSettings, names_file
from pace.runtime.embed import hidden_among, hidden_function
from pace.tao.emit.support import can_copy_environment, library_calls, support_for
from pace.tao.isa import VectorUnit, available, default_name, narrower_unit, vector_unit

if TYPE_CHECKING:
    from pace.learn.predict.ranker import ModelConfig


class NestResult(NamedTuple):
    #: Why the nest is kept, or "". A kept nest has code too if it is probed.
    reason: str
    warnings: list[str]
    transforms: list[str] = []  # noqa: RUF012
    plan: list[str] = []  # noqa: RUF012
    typedefs: list[str] = []  # noqa: RUF012
    routines: str = ""
    before: str = ""
    after: str = ""
    accessors: Sequence[Sequence[Any]] = ()
    has_threads: bool = False
    #: The fields of a `Provenance`.
    provenance: Sequence[Any] = Provenance()


def compile_nest(nest: Nest, job: Job, orders: NestSettings, prefix: str, models: Models | None) -> NestResult:
    warnings: list[str] = []
    isa = _wanted_isa(job, orders)
    if isa not in available(job.target):
        fallback = default_name(job.target, job.machine)
        warnings.append(f"{job.plan_name}: warning: nest {nest.name}: this build cannot use {isa}; it uses {fallback}")
        isa = fallback
    nest, share = _observed(nest, job)
    if (job.profile or job.online) and (hidden := hidden_function(job.text)):
        place = f"{nest.location.file}:{nest.location.line}:{nest.location.column}"
        warnings.append(f"{place}: warning: the file's static '{hidden}' hides the C library's from PACE's runtime")
        job = job._replace(profile=False, online=False)
    schedule = "dynamic" if orders.schedule == "auto" and orders.chunk else orders.schedule
    sharing = "" if schedule == "auto" else schedule + f", {orders.chunk}" * bool(orders.chunk)
    unit = vector_unit(isa, job.target, job.machine)
    counsel, fallback_reason = _counsel(job, models, unit, orders, share)
    request = Request(
        CodegenOptions(unit, prefix, job.trace, (), sharing, orders.most_threads),
        orders.directives,
        threads=nest.team is not None or (job.parallel and orders.threads and can_copy_environment(job.target)),
        eager=job.eager,
        style=orders.search,
        native=orders.native,
        share=share,
        online=job.online,
        probed=_about(job) if job.profile else None,
        counsel=counsel,
        explains=job.thorough and bool(models and models.was_tested_on(_platform(job))),
    )
    notes = Diagnostics()
    refusals = notes.refusals
    try:
        if not orders.optimize:
            raise Declined("the plan says so")
        optimized = optimize_nest(nest, request, notes)
        needed = library_calls(support_for(optimized.fast_path.routines, prefix, job.target))
        if needed and (own := hidden_among(job.text, needed)):
            raise Declined(f"it needs the C library's '{own}', which a static of the file hides")
    except Declined as declined:
        kept = NestResult(
            declined.reason, warnings + _warnings(job, refusals), provenance=_basis(nest, notes, fallback_reason)
        )
        with suppress(Declined):
            return _with_code(kept, probe_original(nest, request, declined.reason)) if job.profile else kept
        return kept
    comments = [
        f"{s.name}({', '.join(c.name for c in s.counters)}): line {s.location.line}" for s in statements(nest.body)
    ]
    chosen = {
        "threads": orders.most_threads,
        "schedule": orders.schedule,
        "chunk": orders.chunk,
        "native": optimized.native,
    }
    chosen["search"] = "auto" if optimized.directives else orders.search
    settings = {"isa": optimized.isa} | {name: str(value) for name, value in chosen.items() if value not in (0, "auto")}
    section = Section("nest", nest.name, settings, optimized.directives, comments=tuple(comments))
    result = NestResult(
        "", warnings + _warnings(job, refusals), list(map(str, optimized.directives)), list(section.lines())
    )
    provenance = _basis(nest, notes, fallback_reason)
    return _with_code(result, optimized.fast_path)._replace(has_threads=optimized.has_threads, provenance=provenance)


def count_versions(job: Job, orders: NestSettings) -> int:
    """A portable build for AVX-512 has one for AVX2 too."""
    isa = _wanted_isa(job, orders)
    return 2 if isa == "avx512" and isa not in job.target.features else 1


def _wanted_isa(job: Job, orders: NestSettings) -> str:
    return default_name(job.target, job.machine) if orders.isa == "auto" else orders.isa


def _platform(job: Job) -> Platform:
    return platform_of(job.target, job.machine, default_name(job.target, job.machine))


def _counsel(
    job: Job, models: Models | None, unit: VectorUnit, orders: NestSettings, share: float | None
) -> tuple[ModelConfig | None, str]:
    """With why the learned models decide nothing, if the user could expect them to."""
    if not (models and job.models):
        return None, ""
    platform = _platform(job)
    narrower = narrower_unit(vector_unit(platform.isa, job.target, job.machine))
    if unit.name != platform.isa and unit != narrower:
        return None, "the learned one was not trained on the vectors that the plan asks for"
    if not models.knows_platform(platform):
        return None, "this machine or compiler is unlike those that the learned one was trained on"
    decides = models.can_decide() if job.models.is_demanded else models.wins_on(platform)
    unproven = "" if decides - {"trips"} else "the learned one is not known to win on this machine"
    if unproven and not (job.profile or job.online):
        return None, unproven
    from pace.learn.predict.ranker import ModelConfig

    return ModelConfig(models, decides, share is not None, narrower if orders.isa == "auto" else None), unproven


def _basis(nest: Nest, notes: Diagnostics, fallback_reason: str) -> Provenance:
    if notes.is_unlike_training:
        fallback_reason = "this nest is unlike those that the learned one was trained on"
    sizes = (
        tuple(sorted((symbol.name, value) for symbol, value in nest.size_estimates.items())) if notes.seconds else ()
    )
    return Provenance(tuple(notes.learned.items()), fallback_reason, notes.seconds, sizes)


def _with_code(result: NestResult, code: FastPath) -> NestResult:
    return result._replace(**asdict(code))


def _observed(nest: Nest, job: Job) -> tuple[Nest, float | None]:
    """The nest at the sizes that the profile saw, and its share of the time."""
    seen = [one for one in job.feedback if one.nest == nest.name and names_file(one.source, job.source)]
    if not seen:
        return nest, None
    from pace.runtime.metadata import parameters_of  # An ordinary build pays nothing for the runtime.

    usual, symbols = max(seen, key=lambda one: one.share), parameters_of(nest)
    sizes = {symbols[name]: value for name, value in usual.sizes if name in symbols}
    return replace(nest, size_estimates={**nest.size_estimates, **sizes}), usual.share


def _about(job: Job) -> dict[str, Any]:
    from pace.runtime.metadata import plan_digest

    plan, platform = plan_digest(job.plan_text), _platform(job)
    return {"source": job.source, "plan": plan, "compiler": job.target.compiler, "platform": platform}


def _warnings(job: Job, refusals: list[Refusal]) -> list[str]:
    return [
        f"{job.plan_name}:{r.directive.line}:{r.directive.column}: warning: refused '{r.directive}': {r.reason}"
        for r in refusals
    ]
