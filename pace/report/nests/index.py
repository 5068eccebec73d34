"""This module pairs each of the optimizer's remarks with the source lines of its nest and statements."""

from __future__ import annotations

from collections import deque
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

from pace.compiler.job import FileResult, Job, Remark
from pace.compiler.parsed import ParsedFile
from pace.ir.effects import descend
from pace.ir.nest import statements
from pace.ir.reasons import Why
from pace.ir.source import Declined, Location, Loop
from pace.plan.parse import parse_plan
from pace.plan.settings import NestSettings, settings_for
from pace.scop.detect import ScopCandidate
from pace.support.isolate import Exhausted, Fault, isolated
from pace.support.records import Frozen


class Place(NamedTuple):
    """A place is a line of a source file."""

    file: str
    line: int


class StatementSite(NamedTuple):
    """This is a statement's name, its place, and the counters of its loops from the outermost in."""

    name: str
    place: Place
    loops: tuple[str, ...]


class NestSite(Frozen, frozen=True):
    """A site is a remark with the source lines that it concerns.

    These are a nest or, if the remark names none, a function that was declined as a whole.
    """

    remark: Remark
    last_line: int
    #: This is the construct for which the nest is kept.
    cause: Place | None = None
    #: There are none unless the nest is modelled.
    statements: tuple[StatementSite, ...] = ()

    @property
    def is_single_loop(self) -> bool:
        """Returns whether this is a kept loop that is not part of a nest's remark. Real programs have very many."""
        return self.remark.status == "kept" and (self.remark.is_loop or self.remark.kind == Why.SINGLE_LOOP.name)

    @property
    def title(self) -> str:
        return (
            f"{'loop' if self.remark.is_loop else 'nest'} {self.remark.nest}"
            if self.remark.nest
            else f"function {self.remark.function}"
        )


class NestIndex:
    """An index holds the result of optimizing a file, and finds the source, settings and SCoP of each nest."""

    def __init__(self, job: Job, result: FileResult) -> None:
        self.job, self.result = job, result
        self._parsed = ParsedFile(job)
        self._unit = self._parsed.unit
        self._definitions = {definition.name: definition for definition in self._parsed.functions}
        self._candidates: dict[tuple[str, bool], list[ScopCandidate]] = {}
        self._user_plan, self._final_plan = self._parsed.plan, parse_plan(result.plan, "the recorded plan")

    @cached_property
    def sites(self) -> list[NestSite]:
        found = []
        for _, group in groupby(self.result.remarks, lambda remark: remark.function):
            remarks = list(group)
            try:
                details = isolated(partial(self._details, remarks))
            except (Fault, Exhausted):
                # The optimizer met the same trouble in this function, and its remarks say so.
                details = [(remark.line, None, []) for remark in remarks]
            for remark, (last, cause, inside) in zip(remarks, details, strict=True):
                listed = tuple(StatementSite(name, Place(*at), tuple(loops)) for name, at, loops in inside)
                found.append(NestSite(remark, last, Place(*cause) if cause else None, listed))
        return found

    def requested(self, remark: Remark) -> NestSettings:
        """Returns what the user's plan says about the nest."""
        return settings_for(self._user_plan, self.job.source, remark.function, remark.nest)

    def applied(self, remark: Remark) -> NestSettings:
        """Returns the settings and directives that the optimizer applied to the nest."""
        return settings_for(self._final_plan, self.job.source, remark.function, remark.nest)

    def candidate(self, remark: Remark, *, eager: bool = False) -> ScopCandidate | None:
        """Returns the nest's SCoP candidate. `eager` also models nests that cannot gain.

        This extracts the function's nests again, so call it in an isolated child process.
        """
        if (key := (remark.function, self.job.eager or eager)) not in self._candidates:
            self._candidates[key] = self._parsed.candidates(self._definitions[remark.function], eager=eager)
        waiting = deque(self._candidates[key])
        while waiting:
            if (candidate := waiting.popleft()).name == remark.nest:
                return candidate
            waiting += candidate.inner()
        return None

    def _details(self, remarks: list[Remark]) -> list[Any]:
        return [self._detail(remark) for remark in remarks]

    def _detail(self, remark: Remark) -> tuple[int, Place | None, list[StatementSite]]:
        """Returns the nest's last line, the cause for keeping it, and its statements."""
        if remark.is_loop:
            return remark.last_line, None, []
        try:
            candidate = self.candidate(remark)
        except Declined as declined:
            return self._last_line(remark, self._definitions[remark.function].end), _place(declined.location), []
        if candidate is None:
            return remark.line, None, []
        if candidate.nest:
            inside = [
                StatementSite(
                    one.name, Place(one.location.file, one.location.line), tuple(c.name for c in one.counters)
                )
                for one in statements(candidate.nest.body)
            ]
            return self._last_line(remark, candidate.nest.span.end), None, inside
        function = self._unit.function(remark.function)
        assert function and candidate.declined
        start, declined_at = candidate.location, candidate.declined.location
        loop = next(one for one in descend(function.body) if isinstance(one, Loop) and one.location == start)
        # A reason that concerns the whole nest is placed at its start.
        is_specific = declined_at != start and remark.kind == candidate.declined.cause.kind.name
        return self._last_line(remark, loop.span.end), _place(declined_at if is_specific else None), []

    def _last_line(self, remark: Remark, end: int) -> int:
        last = self._unit.locate(end - 1)
        return max(last.line, remark.line) if last.file == remark.file else remark.line


def _place(location: Location | None) -> Place | None:
    return Place(location.file, location.line) if location else None
