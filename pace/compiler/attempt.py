"""One nest through the PAO and the TAO, with its outcome as plain data."""

from __future__ import annotations

from typing import NamedTuple

from pace.compiler.job import Job
from pace.ir.nest import Nest, statements
from pace.ir.source import Declined
from pace.pao.follow import Refusal
from pace.pao.optimize import Request, optimize_nest
from pace.plan.model import Section
from pace.plan.settings import Orders
from pace.tao.unit import available, default_name, vector_unit


class Attempt(NamedTuple):
    #: Why the nest is kept, or "".
    reason: str
    warnings: list[str]
    transforms: list[str] = []  # noqa: RUF012
    plan: list[str] = []  # noqa: RUF012
    typedefs: list[str] = []  # noqa: RUF012
    routines: str = ""
    before: str = ""
    after: str = ""
    has_threads: bool = False


def attempt(nest: Nest, job: Job, orders: Orders, prefix: str) -> Attempt:
    warnings: list[str] = []
    isa = default_name(job.target, job.machine) if orders.isa == "auto" else orders.isa
    if isa not in available(job.target):
        fallback = default_name(job.target, job.machine)
        warnings.append(f"{job.plan_name}: warning: nest {nest.name}: this build cannot use {isa}; it uses {fallback}")
        isa = fallback
    threads = nest.team is not None or (job.parallel and orders.threads)
    request = Request(
        vector_unit(isa, job.target, job.machine), prefix, orders.directives, threads, job.eager, job.trace
    )
    refusals: list[Refusal] = []
    try:
        optimized = optimize_nest(nest, request, refusals)
    except Declined as declined:
        return Attempt(declined.reason, warnings + _warnings(job, refusals))
    comments = [
        f"{s.name}({', '.join(c.name for c in s.counters)}): line {s.location.line}" for s in statements(nest.body)
    ]
    section = Section("nest", nest.name, {"isa": isa}, optimized.directives, comments=tuple(comments))
    code = optimized.fast_path
    return Attempt(
        "",
        warnings + _warnings(job, refusals),
        list(map(str, optimized.directives)),
        list(section.lines()),
        list(code.typedefs),
        code.routines,
        code.before,
        code.after,
        optimized.has_threads,
    )


def _warnings(job: Job, refusals: list[Refusal]) -> list[str]:
    return [
        f"{job.plan_name}:{r.directive.line}:{r.directive.column}: warning: refused '{r.directive}': {r.reason}"
        for r in refusals
    ]
