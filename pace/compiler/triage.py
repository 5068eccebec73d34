"""This module decides which of a file's nests are searched, in which order and how hard, and has them compiled.

The likeliest nests come first, and each is charged to the file's budget. What becomes of a nest depends only on the
nests before it in that order, and so neither on the cache nor on the number of workers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from heapq import heappop, heappush, nsmallest
from typing import TYPE_CHECKING, NamedTuple

from pace.cfront.skim import Definition
from pace.compiler import choices
from pace.compiler.effort import LIMITS, UNLIMITED, Budget
from pace.compiler.frequency import UNKNOWN, Frequencies
from pace.compiler.job import Provenance
from pace.compiler.parsed import ParsedFile
from pace.compiler.prospects import Prospect, is_native_stream, prospect_of
from pace.compiler.remarks import reason_for
from pace.compiler.request import NestResult, Request, observation_of, wanted_isa
from pace.compiler.workers import Work, Workers
from pace.ir.nest import Nest
from pace.ir.reasons import Reason, Why
from pace.plan.settings import NestSettings, settings_for
from pace.scop.detect import ScopCandidate
from pace.support import cache
from pace.support.isolate import Exhausted, Fault
from pace.support.records import Mutable
from pace.tao.isa import available, vector_unit

if TYPE_CHECKING:
    from pace.learn.predict.models import Models

#: A nest that runs once is cold if another has this many times its work.
_COLD_RATIO = 30
#: A nest with this share of a profile's time is searched at the highest effort.
_PROFILED_SHARE = 0.01
#: A search that reaches its limit on time or memory counts as this many operations.
_SPENT = 100_000
#: Workers look at this many of the next nests.
_LOOKAHEAD = 64
#: These reasons for keeping a nest hold for the nests inside it too.
_INHERITED = (Why.COLD, Why.FILE_BUDGET_SPENT, Why.SEARCH_OFF)


class Attempt(Mutable, eq=False):
    """An attempt is a candidate with what became of it. One without a nest gets no result."""

    candidate: ScopCandidate
    definition: Definition
    settings: NestSettings
    outer: Attempt | None
    result: NestResult | None = None
    #: These are the attempts at the candidates inside it, if it is kept.
    inner: Sequence[Attempt] = ()
    #: This was raised as those were extracted.
    error: Exception | None = None

    @property
    def reason(self) -> Reason | None:
        """Returns why the candidate is kept, or None if it is optimized."""
        if self.result:
            return Reason.from_json(self.result.reason) if self.result.reason else None
        return self.candidate.declined.cause if self.candidate.declined else None


class _Waiting(NamedTuple):
    """A nest waits for its turn in the order of the first three fields."""

    negated_share: float
    negated_work: float
    number: int
    attempt: Attempt
    nest: Nest
    prospect: Prospect
    runs_once: bool
    #: This is the place of its outermost nest among the file's.
    rank: int


class Triage:
    """This takes the candidates of one file. `run` gives each attempt its result, and those inside it if it is kept."""

    def __init__(self, file: ParsedFile, warnings: list[str]) -> None:
        self._file, self._job, self._warnings = file, file.job, warnings
        self._limits, self._frequencies = LIMITS[self._job.effort], Frequencies(file)
        self.budget = Budget(self._limits, sum(one.loops for one in file.functions if not one.in_system_header))
        self._workers, self._queue, self._count = Workers(), list[_Waiting](), 0
        #: These are the greatest work of any nest, and the number of outermost nests that may be searched.
        self._greatest_work, self._contenders = 0.0, 0

    def attempts(
        self, candidates: Iterable[ScopCandidate], definition: Definition, outer: Attempt | None = None
    ) -> list[Attempt]:
        plan, source = self._file.plan, self._job.source
        return [
            Attempt(one, definition, settings_for(plan, source, definition.name, one.name), outer) for one in candidates
        ]

    def run(self, attempts: Iterable[Attempt]) -> None:
        found = sorted(self._nests_among(attempts, 0))
        self._greatest_work = max((-one.negated_work for one in found if self._competes(one.attempt)), default=0)
        for one in found:
            heappush(self._queue, one._replace(rank=self._contenders))
            with suppress(Exception):  # It is raised again in the nest's turn, and then costs only that nest.
                self._contenders += self._competes(one.attempt) and not self._early_reason(one)
        with closing(self._workers):
            while self._queue:
                waiting = heappop(self._queue)
                waiting.attempt.result = self._result(waiting)
                self._workers.cancel(waiting.number)
                for inner in self._nests_among(self._inner(waiting.attempt), waiting.rank):
                    heappush(self._queue, inner)

    def _competes(self, attempt: Attempt) -> bool:
        """A function that the plan switches off is read only for a report, and so must not sway the other nests."""
        general = settings_for(self._file.plan, self._job.source, attempt.definition.name, "")
        return general.optimize or attempt.settings.optimize

    def likeliest_first(self, functions: Collection[Definition]) -> list[Definition]:
        """Returns the order in which functions get the budget for irregular loops. In most files it reaches all."""
        if sum(one.loops for one in self._file.functions if one.may_vectorize) <= self.budget.vector_loops:
            return list(functions)
        return sorted(functions, key=lambda one: -self._frequencies.of_function(one.name) if one.may_vectorize else 0)

    def _nests_among(self, attempts: Iterable[Attempt], rank: int) -> Iterator[_Waiting]:
        """Yields the nests that are to be compiled, and looks into the other candidates."""
        for attempt in attempts:
            nest, definition = attempt.candidate.nest, attempt.definition
            if nest and definition.promising:
                prospect, self._count = prospect_of(nest), self._count + 1
                runs, seen = self._frequencies.of_loop(definition, nest.span.start), observation_of(nest, self._job)
                order = (-seen.share if seen else 0, -runs * prospect.work, self._count)
                yield _Waiting(*order, attempt, nest, prospect, runs < UNKNOWN, rank)
            else:
                attempt.result = NestResult(Why.PREFILTERED().to_json()) if nest else None
                yield from self._nests_among(self._inner(attempt), rank)

    def _inner(self, attempt: Attempt) -> Sequence[Attempt]:
        """Extracts the candidates inside a kept one, unless they would all be kept for the same reason."""
        reason, job = attempt.reason, self._job
        may_be_named = job.plan_name or job.profile or job.feedback
        if reason and attempt.settings.optimize and (may_be_named or reason.kind not in _INHERITED):
            try:
                attempt.inner = self.attempts(attempt.candidate.inner(), attempt.definition, attempt)
            except Exception as error:
                attempt.error = error
        return attempt.inner

    def _result(self, waiting: _Waiting) -> NestResult:
        request = self._request(waiting)
        if request.reason and (choice := request.choice):
            provenance = Provenance(fallback_reason=choice.fallback_reason)
            result = NestResult(choice.reason, provenance=provenance, operations=choice.operations)
        elif request.reason and not self._job.profile:
            result = NestResult(request.reason.to_json())
        else:
            try:
                result = NestResult(*self._workers.run(self._work(waiting, request), self._later(request.key)))
            except (Fault, Exhausted) as error:
                result = NestResult(reason_for(error).to_json(), operations=_SPENT * isinstance(error, Exhausted))
        if (request.choice or not request.reason) and not self._is_asked_for(waiting):
            self.budget.charge(waiting.prospect, result.operations, has_gained=not result.reason)
        return result

    def _later(self, running: str) -> Iterator[Work]:
        """Yields the work of the next nests as things stand. One that equals an earlier nest waits for its choice."""
        keys = {running}
        for waiting in nsmallest(_LOOKAHEAD, self._queue):
            request = self._request(waiting)
            if not request.reason and (request.choice or not request.key or request.key not in keys):
                keys.add(request.key)
                yield self._work(waiting, request)

    def _work(self, waiting: _Waiting, request: Request) -> Work:
        from pace.compiler import nest  # isl is costly to import, and most files never need it.

        job, prefix, models = self._job, self._file.unit.prefix, self._models
        versions = nest.count_versions(job, request.settings)
        return Work(waiting.number, lambda: nest.compile_nest(waiting.nest, job, request, prefix, models), versions)

    def _request(self, waiting: _Waiting) -> Request:
        """Returns how hard to search for a nest, or why not to, or what an earlier search has found."""
        try:
            return self._judged(waiting)
        except Exception as error:
            return Request(waiting.attempt.settings, reason=reason_for(error))

    def _judged(self, waiting: _Waiting) -> Request:
        settings, prospect = waiting.attempt.settings, waiting.prospect
        if reason := self._reason_against(waiting):
            return Request(settings, reason=reason)
        limits = UNLIMITED if self._is_asked_for(waiting) else self._limits.for_nest(waiting.rank, self._contenders)
        most_versions = 0 if self._job.online else limits.most_versions(prospect)
        request = Request(settings, limits.is_quick(prospect), most_versions, limits.operations)
        if self._has_models or settings.directives or settings.versions:
            return request
        key = choices.key_of(waiting.nest, self._circumstances, repr(request))
        choice = choices.load(key)
        kept = Reason.from_json(choice.reason) if choice and choice.reason else None
        return request._replace(key=key, choice=choice, reason=kept)

    def _is_asked_for(self, waiting: _Waiting) -> bool:
        """Returns whether an option, a plan or a profile wants this nest optimized, whatever that costs."""
        settings = waiting.attempt.settings
        is_planned = bool(settings.directives or settings.versions) or settings.search not in ("auto", "off")
        return self._job.eager or is_planned or -waiting.negated_share >= _PROFILED_SHARE

    def _reason_against(self, waiting: _Waiting) -> Reason | None:
        settings, outer = waiting.attempt.settings, waiting.attempt.outer
        if not settings.optimize:
            return Why.OFF_IN_PLAN()
        if settings.search == "off" and not settings.directives:
            return Why.SEARCH_OFF()
        if self._is_asked_for(waiting):
            return None
        while outer and not outer.candidate.nest:
            outer = outer.outer
        if outer and (reason := outer.reason) and (reason.kind in _INHERITED or self._was_covered(waiting, outer)):
            return reason
        return self._early_reason(waiting) or (
            None if self.budget.allows(waiting.prospect) else Why.FILE_BUDGET_SPENT()
        )

    def _was_covered(self, waiting: _Waiting, outer: Attempt) -> bool:
        """Returns whether the futile search for an outer nest of the same statements has tried this one's schedules.

        That is true only as a rule, so the likeliest nests are searched nevertheless.
        """
        nest, reason, limits = outer.candidate.nest, outer.reason, self._limits
        is_lesser = limits.rejects_early and limits.for_nest(waiting.rank, self._contenders) is limits.other
        if not (is_lesser and nest and not nest.team and reason and reason.kind is Why.UNPROFITABLE):
            return False
        return prospect_of(nest).statements == waiting.prospect.statements

    def _early_reason(self, waiting: _Waiting) -> Reason | None:
        job, nest = self._job, waiting.nest
        if not self._limits.rejects_early:
            return None
        is_minor = -waiting.negated_work * _COLD_RATIO < self._greatest_work
        # Its sizes are only guessed, so a nest with reuse gets the benefit of the doubt if its search is cheap.
        is_doubtful = waiting.prospect.has_reuse and not self._limits.other.is_quick(waiting.prospect)
        if waiting.runs_once and is_minor and not (is_doubtful or job.parallel):
            return Why.COLD()
        isa = wanted_isa(job, waiting.attempt.settings)
        if isa in available(job.target) and not job.parallel:
            return Why.NATIVE_STREAM() if is_native_stream(nest, vector_unit(isa, job.target, job.machine)) else None
        return None

    @cached_property
    def _has_models(self) -> bool:
        """The shipped models decide nothing without a profile, and only a report says so."""
        job = self._job
        is_idle = not job.models or (job.models.is_shipped and not job.models.is_demanded)
        return bool(not is_idle or job.feedback or job.profile or job.online)

    @cached_property
    def _circumstances(self) -> str:
        job = self._job
        target = job.target._replace(features=frozenset()), sorted(job.target.features)
        return cache.key(
            cache.installation(),
            repr((target, job.machine, job.parallel, job.eager, job.thorough and bool(job.models))),
        )

    @cached_property
    def _models(self) -> Models | None:
        if not (self._has_models or self._job.thorough):
            return None
        from pace.learn.predict.store import load

        models, warnings = load(self._job.models)
        self._warnings += warnings
        return models
