"""A file's nests: each verdict of the optimizer, with where the nest and its statements stand in the source."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

from pace.compiler.job import FileResult, Job, Remark
from pace.compiler.parsed import ParsedFile
from pace.ir.effects import descend
from pace.ir.nest import statements
from pace.ir.source import Declined, Location, Loop
from pace.plan.parse import parse_plan
from pace.plan.settings import NestSettings, settings_for
from pace.scop.detect import ScopCandidate
from pace.scop.extract import SINGLE_LOOP
from pace.support.isolate import Exhausted, Fault, isolated


class Place(NamedTuple):
    file: str
    line: int


class StatementEntry(NamedTuple):
    name: str
    place: Place
    loops: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Entry:
    """A nest or, if the verdict names none, a function that was declined as a whole."""

    remark: Remark
    last_line: int
    #: The construct for which it is kept.
    cause: Place | None = None
    #: Empty unless the nest is modelled.
    statements: tuple[StatementEntry, ...] = ()

    @property
    def is_single_loop(self) -> bool:
        return self.remark.reason == SINGLE_LOOP

    @property
    def title(self) -> str:
        return f"nest {self.remark.nest}" if self.remark.nest else f"function {self.remark.function}"


class NestIndex:
    def __init__(self, job: Job, outcome: FileResult) -> None:
        self.job, self.outcome = job, outcome
        self._reading = ParsedFile(job)
        self._unit = self._reading.unit
        self._definitions = {definition.name: definition for definition in self._reading.functions}
        self._regions: dict[tuple[str, bool], list[ScopCandidate]] = {}
        self._given, self._recorded = self._reading.plan, parse_plan(outcome.plan, "the recorded plan")

    @cached_property
    def entries(self) -> list[Entry]:
        found = []
        for _, group in groupby(self.outcome.remarks, lambda remark: remark.function):
            remarks = list(group)
            try:
                details = isolated(partial(self._details, remarks))
            except (Fault, Exhausted):
                # The optimizer met the same trouble in this function, and its verdicts say so.
                details = [(remark.line, None, []) for remark in remarks]
            for remark, (last, cause, inside) in zip(remarks, details, strict=True):
                listed = tuple(StatementEntry(name, Place(*at), tuple(loops)) for name, at, loops in inside)
                found.append(Entry(remark, last, Place(*cause) if cause else None, listed))
        return found

    def given(self, remark: Remark) -> NestSettings:
        """What the user's plan says about the nest."""
        return settings_for(self._given, self.job.source, remark.function, remark.nest)

    def chosen(self, remark: Remark) -> NestSettings:
        """What was done to it in the end."""
        return settings_for(self._recorded, self.job.source, remark.function, remark.nest)

    def region(self, remark: Remark, *, eager: bool = False) -> ScopCandidate | None:
        """Models the function again, so it belongs in an isolated child. `eager` also models nests that cannot gain."""
        if (key := (remark.function, self.job.eager or eager)) not in self._regions:
            self._regions[key] = self._reading.regions(self._definitions[remark.function], eager=eager)
        waiting = deque(self._regions[key])
        while waiting:
            if (region := waiting.popleft()).name == remark.nest:
                return region
            waiting += region.inner()
        return None

    def _details(self, remarks: list[Remark]) -> list[Any]:
        return [self._detail(remark) for remark in remarks]

    def _detail(self, remark: Remark) -> tuple[int, Place | None, list[StatementEntry]]:
        try:
            region = self.region(remark)
        except Declined as declined:
            return self._last_line(remark, self._definitions[remark.function].end), _place(declined.location), []
        if region is None:
            return remark.line, None, []
        if region.nest:
            inside = [
                StatementEntry(
                    one.name, Place(one.location.file, one.location.line), tuple(c.name for c in one.counters)
                )
                for one in statements(region.nest.body)
            ]
            return self._last_line(remark, region.nest.span.end), None, inside
        function = self._unit.function(remark.function)
        assert function and region.declined
        loop = next(one for one in descend(function.body) if isinstance(one, Loop) and one.location == region.location)
        # A reason that concerns the whole nest is placed at its start.
        is_specific = region.declined.location != region.location and remark.reason.startswith(region.declined.reason)
        return self._last_line(remark, loop.span.end), _place(region.declined.location if is_specific else None), []

    def _last_line(self, remark: Remark, end: int) -> int:
        last = self._unit.locate(end - 1)
        return max(last.line, remark.line) if last.file == remark.file else remark.line


def _place(location: Location | None) -> Place | None:
    return Place(location.file, location.line) if location else None
