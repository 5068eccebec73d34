"""This module presents a job to `pace learn`, which compiles one file under many plans."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pace.compiler.file import optimize
from pace.compiler.job import Job
from pace.compiler.parsed import ParsedFile
from pace.ir.nest import Nest
from pace.ir.source import Declined
from pace.learn.train.compiler import GeneratedCode
from pace.support.isolate import Fault


class TrainingFile:
    """A training file implements the protocol `SourceFile` of `pace.learn.train.compiler` for one job."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.name, self.text, self.target, self.machine = job.source, job.text, job.target, job.machine

    def outermost_nests(self, function: str) -> list[Nest | None]:
        parsed = ParsedFile(self._job)
        definitions = (definition for definition in parsed.functions if definition.name == function)
        return [candidate.nest for definition in definitions for candidate in parsed.candidates(definition)]

    def all_nests(self) -> Iterator[Nest]:
        parsed = ParsedFile(self._job)
        for definition in (definition for definition in parsed.functions if definition.promising):
            with suppress(Declined):
                candidates = parsed.candidates(definition, eager=True)
                for candidate in candidates:
                    yield from [candidate.nest] if candidate.nest else ()
                    candidates += candidate.inner()

    def compile(self, plan: str, *, parallel: bool) -> GeneratedCode | None:
        result = optimize(self._job._replace(plan_name="option", plan_text=plan, parallel=parallel))
        if failed := next((remark for remark in result.remarks if remark.failed), None):
            raise Fault(failed.reason)
        return None if result.text is None or result.warnings else GeneratedCode(result.text, result.flags)
