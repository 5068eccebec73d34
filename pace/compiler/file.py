"""This module optimizes one preprocessed file: it finds the nests, compiles each, and splices the results in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pace.cfront.skim import Definition
from pace.cfront.splice import Edit, splice
from pace.compiler.effort import Budget
from pace.compiler.job import FileResult, Job, Part, Provenance, Remark
from pace.compiler.parsed import ParsedFile
from pace.compiler.remarks import given_way, joined, kept_remark, reason_for
from pace.compiler.request import NestResult
from pace.compiler.triage import Attempt, Triage
from pace.ir.nest import Nest
from pace.ir.reasons import Reason, Why
from pace.ir.source import Declined, Location, Span
from pace.plan.model import APPLICATION_VERSION, VERSION, Section
from pace.plan.settings import nests_named, settings_for
from pace.support.isolate import time_limit


def optimize(job: Job) -> FileResult:
    """Optimizes every nest of the job's file. Raises `PlanError` if its plan cannot be parsed."""
    return _FileCompiler(job).compile()


def without(job: Job, result: FileResult, failures: Mapping[Part, Reason]) -> FileResult:
    """Returns the result with the code of some nests left out, each for its reason. No nest is optimized again."""
    compiler = _FileCompiler(job)
    compiler.warnings = list(result.warnings)
    compiler.parts = [part for part in result.parts if part not in failures]
    kept = {}
    for part, reason in failures.items():
        file, line, column, function, name = part.place
        kept[part.place] = kept_remark(Location(file, line, column), function, name, Declined(reason))
    remarks = [kept.pop(remark[:5], remark) for remark in result.remarks]
    return compiler.spliced((*remarks, *kept.values()))


class _FileCompiler:
    """This collects the generated code and the warnings of one file, while its methods yield the remarks."""

    def __init__(self, job: Job) -> None:
        self.job, self.file = job, ParsedFile(job)
        self.plan, self.unit, self.with_facts = self.file.plan, self.file.unit, self.file.with_facts
        self.warnings = self.file.warnings()
        self.parts: list[Part] = []
        #: These nests of the current function are optimized, or switched off.
        self.taken: list[Span] = []
        #: The PAO has modelled these, and kept them or gained little.
        self.modelled: list[Span] = []

    def compile(self) -> FileResult:
        triage, attempts = Triage(self.file, self.warnings), dict[Definition, list[Attempt] | Exception]()
        for one in filter(self.is_wanted, self.file.functions):
            try:
                if one.is_unused:
                    raise Declined(Why.UNUSED_FUNCTION())
                attempts[one] = (
                    triage.attempts(self.file.candidates(one), one) if one.promising or self.job.thorough else []
                )
            except Exception as error:
                attempts[one] = error
        triage.run(attempt for some in attempts.values() if isinstance(some, list) for attempt in some)
        of_functions = {
            one: self.function(one, attempts[one], triage.budget) for one in triage.likeliest_first(attempts)
        }
        remarks = tuple(remark for one in attempts for remark in of_functions[one])
        known = {remark.nest for remark in remarks}
        self.warnings += [
            f"{self.job.plan_name}:{section.line}:1: warning: {self.job.source} has no nest {section.name}"
            for section in nests_named(self.plan, self.job.source)
            if section.directives and section.name not in known
        ]
        return self.spliced(remarks)

    def spliced(self, remarks: tuple[Remark, ...]) -> FileResult:
        plan, target = self.recorded_plan(remarks), self.job.target
        if not self.parts and not (self.with_facts and self.with_facts.changes_the_object):
            return FileResult(None, self.job.text, remarks, plan, tuple(self.warnings))
        text, flags = self.file.text, list[str]()
        if any(part.has_threads for part in self.parts) and not target.openmp:
            from pace.compiler.openmp import ready_for_openmp

            text, flags = ready_for_openmp(text, target), ["-fopenmp"]
        if target.clang_contraction == "fast" and not target.contracts:
            # clang would ignore the kernel's pragma. Behind -Xclang, the flag outranks what a wrapper appends.
            flags += ["-Xclang", f"-ffp-contract={'fast-honor-pragmas' if target.compiler_major >= 12 else 'off'}"]
        edits = self.edits() if self.parts else []
        texts = (splice(text, edits, markers=markers) for markers in (True, False))
        compiled, readable = map(self.with_facts.finished, texts) if self.with_facts else texts
        return FileResult(compiled, readable, remarks, plan, tuple(self.warnings), tuple(flags), tuple(self.parts))

    def is_wanted(self, definition: Definition) -> bool:
        """Tells whether a function is to be parsed at all."""
        if definition.in_system_header or not definition.loops:
            return False
        if self.job.thorough or not (definition.promising or definition.may_vectorize):
            return self.job.thorough
        # A function that the plan leaves alone need not even be read, unless one of its nests overrides that.
        name, source = definition.name, self.job.source
        nests = ["", *(one.name for one in nests_named(self.plan, source) if one.settings.get("optimize") == "on")]
        return self.job.profile or any(settings_for(self.plan, source, name, nest).optimize for nest in nests)

    def function(self, definition: Definition, attempts: list[Attempt] | Exception, budget: Budget) -> list[Remark]:
        """Keeps the code of a function's nests, and compiles its other loops.

        Whatever goes wrong costs only the rest of this function.
        """
        remarks: list[Remark] = []
        self.taken, self.modelled, first = [], [], len(self.parts)
        try:
            if isinstance(attempts, Exception):
                raise attempts
            for attempt in attempts:
                remarks += self.attempt(attempt)
            if definition.may_vectorize or self.job.thorough:
                remarks = self.with_loops(definition, remarks, first, budget)
        except Exception as error:
            declined = error if isinstance(error, Declined) else Declined(reason_for(error))
            remarks.append(kept_remark(self.unit.locate(definition.start), definition.name, "", declined))
        return remarks

    def with_loops(self, definition: Definition, of_nests: list[Remark], first: int, budget: Budget) -> list[Remark]:
        """Compiles the loops that no nest has taken, and adds their remarks. The function's parts start at `first`."""
        from pace.compiler.loops import LoopCompiler  # A file of nests alone does not need it.

        function = self.file.function(definition)
        compiler = (
            LoopCompiler(self.file, definition, function, self.taken, self.modelled, budget) if function else None
        )
        with time_limit(definition.loops):
            results = compiler.compile() if compiler else []
        parts = [result.part for result in results if result.part]
        optimized = {one[:5] for one in of_nests if one.status == "optimized"}
        # A nest that the PAO has kept may have probes, under the same names as a loop's.
        replaced = {
            old.place
            for old in self.parts[first:]
            for new in parts
            if old.place == new.place
            or (old.place in optimized and old.span[0] < new.span[1] and new.span[0] < old.span[1])
        }
        self.parts[first:] = [old for old in self.parts[first:] if old.place not in replaced] + parts
        of_nests = [given_way(one) if one[:5] in optimized & replaced else one for one in of_nests]
        return joined(of_nests, [result.remark for result in results])

    def attempt(self, attempt: Attempt) -> Iterator[Remark]:
        """Keeps the code of a candidate's nest or, if that is kept, of the candidates inside it."""
        candidate, result, function, reason = attempt.candidate, attempt.result, attempt.definition.name, attempt.reason
        at, nest = candidate.location, candidate.nest
        if nest and result:
            self.warnings += result.warnings
            self.parts += [_part(nest, result)] if result.before else []
        if not attempt.settings.optimize:
            self.taken.append(candidate.span)
            remark = kept_remark(at, function, candidate.name, Declined(Why.OFF_IN_PLAN()))
            yield remark._replace(plan=_setting(candidate.name, "optimize"))
            return
        if not reason:
            assert nest and result
            (self.modelled if result.is_weak else self.taken).append(candidate.span)
            yield _optimized(nest, result)
            return
        self.modelled += [candidate.span] * bool(
            (nest and attempt.definition.promising) or reason.kind is Why.TOO_SMALL
        )
        kept = kept_remark(at, function, candidate.name, candidate.declined or Declined(reason))
        if result and result.provenance is not None:
            kept = kept._replace(provenance=Provenance(*result.provenance))
        if reason.kind in (Why.FILE_BUDGET_SPENT, Why.SEARCH_OFF):
            # The other nests of a plan cost no search, so without this line the budget would reach further.
            kept = kept._replace(plan=_setting(candidate.name, "search"))
        if attempt.error:
            raise attempt.error
        inner = [remark for inside in attempt.inner for remark in self.attempt(inside)]
        # Neighbouring nests that could not be optimized as one each get a remark of their own.
        if (
            kept.failed
            or kept.plan
            or not any((remark.line, remark.column) == (at.line, at.column) for remark in inner)
        ):
            yield kept
        yield from inner

    def edits(self) -> list[Edit]:
        from pace.tao.emit.support import preamble

        code = "".join(part.functions + part.before for part in self.parts)
        declarations = (text for part in self.parts for text in part.shared)
        shared = preamble(code, declarations, self.unit.prefix, self.job.target)
        edits = []
        for number, part in enumerate(sorted(self.parts, key=lambda one: one.function_start)):
            tests = self.with_facts.prelude(part.before) if self.with_facts else ""
            prelude = shared * (number == 0) + tests + part.functions
            around = (Span(*part.span), part.before, part.after)
            edits.append(Edit(part.function_start, prelude, *around, part.accessors, Span(*part.erased), part.opening))
        return edits

    def recorded_plan(self, remarks: tuple[Remark, ...]) -> str:
        """Returns the text of a plan that replays every choice."""
        functions: dict[str, list[str]] = {"": []}
        for function, fact in self.file.facts:
            functions.setdefault(function, []).append(str(fact))
        for remark in (remark for remark in remarks if remark.nest):
            kept = Section("nest", remark.nest, comments=(f"line {remark.line} is kept: {remark.reason}",))
            functions.setdefault(remark.function, []).extend(remark.plan.splitlines() or kept.lines())
        inner = functions.pop("")
        inner += [line for name, nests in functions.items() for line in Section("function", name).lines(nests)]
        comment = f"Sizes follow the machine's {self.job.machine.source} figures."
        heading = Section(comments=(comment,), version=APPLICATION_VERSION if self.file.facts else VERSION)
        return "".join(f"{line}\n" for line in heading.lines(Section("file", self.job.source).lines(inner)))


def _setting(nest: str, name: str) -> str:
    """Returns the section of a plan that switches a nest's setting off."""
    return "\n".join(Section("nest", nest, {name: "off"}).lines())


def _optimized(nest: Nest, result: NestResult) -> Remark:
    return Remark(
        *_place(nest),
        "optimized",
        transforms=tuple(result.transforms),
        plan="\n".join(result.plan),
        code=result.functions,
        provenance=Provenance(*result.provenance or ()),
    )


def _part(nest: Nest, result: NestResult) -> Part:
    return Part(
        _place(nest),
        nest.function_start,
        (nest.span.start, nest.span.end),
        tuple(result.shared),
        result.functions,
        result.before,
        result.after,
        tuple((offset, text) for offset, text in result.accessors),
        result.has_threads,
    )


def _place(nest: Nest) -> tuple[str, int, int, str, str]:
    return nest.location.file, nest.location.line, nest.location.column, nest.function, nest.name
