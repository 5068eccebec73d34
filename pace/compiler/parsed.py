"""This module parses a job's file, and applies the facts that its plan gives about the application."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from pace.cfront.excerpt import excerpt
from pace.cfront.skim import Definition, skim
from pace.cfront.unit import TranslationUnit
from pace.compiler.job import Job
from pace.compiler.native_loops import findings_between, findings_in, with_native_loops
from pace.compiler.overrides import Overrides
from pace.ir.effects import descend
from pace.ir.reasons import Why
from pace.ir.source import Declined, Function, Invoke, Loop
from pace.plan.model import Section
from pace.plan.settings import facts_for
from pace.scop.detect import ScopCandidate, find_candidates
from pace.toolchain.vectorizer import Finding

if TYPE_CHECKING:
    from pace.aap.facts.apply import FileWithFacts


class ParsedFile:
    """This is a job's file as the optimizer sees it. Making one raises `PlanError` if the plan cannot be parsed."""

    def __init__(self, job: Job) -> None:
        self.job, self.plan = job, _read_plan(job)
        self.facts = [] if job.target.refusal else facts_for(self.plan, job.source)
        self.with_facts = self._with_facts() if self.facts else None
        if self.with_facts:
            index = self.with_facts.index
            self.text, self.unit = index.text, index.unit
            self.functions = [
                one.on_request(has_nest=True) if one.loops and self.with_facts.has_imports(one.name) else one
                for one in index.outline.functions
            ]
        else:
            outline = skim(job.text)
            self.text, self.unit = job.text, TranslationUnit(job.text, outline, job.target)
            self.functions = list(outline.functions)
        self.overrides = Overrides(job, self.plan)
        self.functions = list(map(self.overrides.judged, self.functions))

    def _with_facts(self) -> FileWithFacts:
        from pace.aap.facts.apply import FileWithFacts, SourceFiles  # Most files have no facts.

        files = self.job.neighbours
        texts = {one.name: self.job.text if one.is_own else one.text for one in files if not one.problem}
        own = next((one.name for one in files if one.is_own), "")
        others = SourceFiles(texts, {one.name: one.problem for one in files}, own)
        return FileWithFacts(self.job.text, self.job.target, self.facts, others)

    def candidates(self, definition: Definition, *, eager: bool = False) -> list[ScopCandidate]:
        """Returns a function's outermost SCoP candidates. Raises `Declined` if all of it is beyond the front end."""
        job = self.job._replace(eager=self.job.eager or eager)
        if self.with_facts:
            found = self.with_facts.candidates(definition.name, job.eager)
        else:
            found = candidates_of(self.unit, definition, job)
        # The native compiler does not see the loops that come from other files.
        has_imports = self.with_facts and self.with_facts.has_imports(definition.name)
        if not job.vectorizer or not definition.promising or has_imports:
            return found
        return with_native_loops(found, lambda: self._findings)

    def function(self, definition: Definition) -> Function | None:
        """Returns a function as the file has it. Raises `Declined` if all of it is beyond the front end."""
        if self.job.target.refusal:
            raise Declined(Why.UNSUPPORTED_TARGET(self.job.target.refusal))
        return self.unit.function(definition.name)

    def findings(self, definition: Definition) -> list[Finding] | None:
        """Returns what the native compiler does with a function's loops, or None if it cannot be asked."""
        return self._findings and findings_between(self._findings, definition.start, definition.end)

    @property
    def has_asked(self) -> bool:
        """Returns whether the findings are at hand."""
        return "_findings" in vars(self)

    @cached_property
    def _findings(self) -> list[Finding] | None:
        """One compile answers for all functions that pass the pre-filter, whatever a plan or a report wants of them."""
        if not self.job.vectorizer:
            return None
        wanted = {}
        for definition in (one for one in self.functions if one.promising or one.may_vectorize):
            with suppress(Exception):  # The function's own remark says what is wrong with it.
                function = self.function(definition)
                loops = tuple(one for one in descend(function.body if function else ()) if isinstance(one, Loop))
                wanted[definition.name] = {one.callee for one in descend(loops) if isinstance(one, Invoke)}
        return findings_in(excerpt(self.text, self.functions, wanted, self.unit.prefix), self.job.vectorizer)

    def warnings(self) -> list[str]:
        dropped = self.with_facts.dropped if self.with_facts else []
        name = self.job.plan_name
        return [f"{name}:{fact.line}:{fact.column}: warning: dropped '{fact}': {reason}" for fact, reason in dropped]


def candidates_of(unit: TranslationUnit, definition: Definition, job: Job) -> list[ScopCandidate]:
    """Returns the candidates of a function in a file to which no facts apply."""
    if job.target.refusal:
        raise Declined(Why.UNSUPPORTED_TARGET(job.target.refusal))
    function = unit.function(definition.name)
    return find_candidates(function, unit.function, job.target, eager=job.eager) if function else []


def _read_plan(job: Job) -> Section:
    if not job.plan_name:
        return Section()
    from pace.plan.parse import parse_plan  # lark is costly, and most builds have no plan.

    return parse_plan(job.plan_text, job.plan_name)
