"""These records go into the optimization of one nest, and come out of it. They need no isl."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from pace.compiler.choices import Choice
from pace.compiler.job import Job
from pace.ir.nest import Nest
from pace.ir.reasons import Reason
from pace.plan.settings import NestSettings, names_file
from pace.runtime.profile.feedback import Observation
from pace.tao.isa import default_name


class Request(NamedTuple):
    """A request says how to optimize one nest."""

    settings: NestSettings
    #: These are the fields of `NestOptions` that limit the search.
    is_quick: bool = False
    most_versions: int = 0
    most_operations: float = inf
    #: The nest is kept for this reason, and gets at most its probes.
    reason: Reason | None = None
    #: What the search chooses is cached under this key, unless it is "". `choice` is what the cache has there already.
    key: str = ""
    choice: Choice | None = None


class NestResult(NamedTuple):
    """This is what became of one nest. It travels from a child process as JSON."""

    #: Why the nest is kept, as `Reason.to_json` gives it, or nothing.
    reason: Sequence[Any]
    warnings: Sequence[str] = ()
    transforms: Sequence[str] = ()
    #: The lines of the nest's section of the plan.
    plan: Sequence[str] = ()
    #: The fields of a `FastPath`. A kept nest has code too if it has probes.
    shared: Sequence[str] = ()
    functions: str = ""
    before: str = ""
    after: str = ""
    accessors: Sequence[Sequence[Any]] = ()
    has_threads: bool = False
    #: The fields of a `Provenance`, if the nest has reached a model.
    provenance: Sequence[Any] | None = None
    #: It gains so little that a loop of it in masked lanes would be better.
    is_weak: bool = False
    #: The file's budget is charged this many operations.
    operations: int = 0


def wanted_isa(job: Job, settings: NestSettings) -> str:
    return default_name(job.target, job.machine) if settings.isa == "auto" else settings.isa


def observation_of(nest: Nest, job: Job) -> Observation | None:
    """Returns what the job's profile says about the nest."""
    seen = (one for one in job.feedback if one.nest == nest.name and names_file(one.source, job.source))
    return max(seen, key=lambda one: one.share, default=None)
