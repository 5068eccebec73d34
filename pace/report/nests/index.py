"""A file's nests: each verdict of the optimizer, with where the nest and its statements stand in the source."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

from pace.compiler.job import Job, Outcome, Verdict
from pace.compiler.parsed import Reading
from pace.ir.effects import descend
from pace.ir.nest import statements
from pace.ir.source import Declined, Location, Loop
from pace.plan.parse import parse_plan
from pace.plan.settings import Orders, orders_for
from pace.scop.detect import Region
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

    verdict: Verdict
    last_line: int
    #: The construct for which it is kept.
    cause: Place | None = None
    #: Empty unless the nest is modelled.
    statements: tuple[StatementEntry, ...] = ()

    @property
    def is_single_loop(self) -> bool:
        return self.verdict.reason == SINGLE_LOOP

    @property
    def title(self) -> str:
        return f"nest {self.verdict.nest}" if self.verdict.nest else f"function {self.verdict.function}"


class Survey:
    def __init__(self, job: Job, outcome: Outcome) -> None:
        self.job, self.outcome = job, outcome
        self._reading = Reading(job)
        self._unit = self._reading.unit
        self._definitions = {definition.name: definition for definition in self._reading.functions}
        self._regions: dict[tuple[str, bool], list[Region]] = {}
        self._given, self._recorded = self._reading.plan, parse_plan(outcome.plan, "the recorded plan")

    @cached_property
    def entries(self) -> list[Entry]:
        found = []
        for _, group in groupby(self.outcome.verdicts, lambda verdict: verdict.function):
            verdicts = list(group)
            try:
                details = isolated(partial(self._details, verdicts))
            except (Fault, Exhausted):
                # The optimizer met the same trouble in this function, and its verdicts say so.
                details = [(verdict.line, None, []) for verdict in verdicts]
            for verdict, (last, cause, inside) in zip(verdicts, details, strict=True):
                listed = tuple(StatementEntry(name, Place(*at), tuple(loops)) for name, at, loops in inside)
                found.append(Entry(verdict, last, Place(*cause) if cause else None, listed))
        return found

    def given(self, verdict: Verdict) -> Orders:
        """What the user's plan says about the nest."""
        return orders_for(self._given, self.job.source, verdict.function, verdict.nest)

    def chosen(self, verdict: Verdict) -> Orders:
        """What was done to it in the end."""
        return orders_for(self._recorded, self.job.source, verdict.function, verdict.nest)

    def region(self, verdict: Verdict, *, eager: bool = False) -> Region | None:
        """Models the function again, so it belongs in an isolated child. `eager` also models nests that cannot gain."""
        if (key := (verdict.function, self.job.eager or eager)) not in self._regions:
            self._regions[key] = self._reading.regions(self._definitions[verdict.function], eager=eager)
        waiting = deque(self._regions[key])
        while waiting:
            if (region := waiting.popleft()).name == verdict.nest:
                return region
            waiting += region.inner()
        return None

    def _details(self, verdicts: list[Verdict]) -> list[Any]:
        return [self._detail(verdict) for verdict in verdicts]

    def _detail(self, verdict: Verdict) -> tuple[int, Place | None, list[StatementEntry]]:
        try:
            region = self.region(verdict)
        except Declined as declined:
            return self._last_line(verdict, self._definitions[verdict.function].end), _place(declined.location), []
        if region is None:
            return verdict.line, None, []
        if region.nest:
            inside = [
                StatementEntry(
                    one.name, Place(one.location.file, one.location.line), tuple(c.name for c in one.counters)
                )
                for one in statements(region.nest.body)
            ]
            return self._last_line(verdict, region.nest.span.end), None, inside
        function = self._unit.function(verdict.function)
        assert function and region.declined
        loop = next(one for one in descend(function.body) if isinstance(one, Loop) and one.location == region.location)
        # A reason that concerns the whole nest is placed at its start.
        is_specific = region.declined.location != region.location and verdict.reason.startswith(region.declined.reason)
        return self._last_line(verdict, loop.span.end), _place(region.declined.location if is_specific else None), []

    def _last_line(self, verdict: Verdict, end: int) -> int:
        last = self._unit.locate(end - 1)
        return max(last.line, verdict.line) if last.file == verdict.file else verdict.line


def _place(location: Location | None) -> Place | None:
    return Place(location.file, location.line) if location else None
