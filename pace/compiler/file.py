"""The way of one preprocessed file: find its nests, optimize each, and splice the results in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from pace.cfront.skim import Definition
from pace.cfront.splice import Edit, splice
from pace.compiler.job import NEEDS_LIBM, FileResult, Job, Part, Provenance, Remark
from pace.compiler.parsed import ParsedFile
from pace.ir.nest import Nest
from pace.ir.source import Declined, Location, Span
from pace.plan.model import APPLICATION_VERSION, VERSION, Section
from pace.plan.settings import NestSettings, nests_named, settings_for
from pace.scop.detect import ScopCandidate
from pace.support.isolate import Exhausted, Fault, describe, isolated

if TYPE_CHECKING:
    from pace.compiler.nest import NestResult
    from pace.learn.predict.models import Models


def optimize(job: Job) -> FileResult:
    """Raises `PlanError`."""
    return _File(job).outcome()


def without(job: Job, outcome: FileResult, failures: Mapping[Part, str]) -> FileResult:
    """The job's outcome with some parts left out, each for the fault that is given. No nest is optimized again."""
    file = _File(job)
    file.warnings = list(outcome.warnings)
    file.parts = [part for part in outcome.parts if part not in failures]
    failed = {part.place: Remark(*part.place, "kept", why, failed=why != NEEDS_LIBM) for part, why in failures.items()}
    remarks = [failed.pop(remark[:5], remark) for remark in outcome.remarks]
    return file.spliced((*remarks, *failed.values()))


class _File:
    def __init__(self, job: Job) -> None:
        self.job, self.reading = job, ParsedFile(job)
        self.plan, self.unit, self.informed = self.reading.plan, self.reading.unit, self.reading.informed
        self.warnings = self.reading.warnings()
        self.parts: list[Part] = []

    def outcome(self) -> FileResult:
        remarks = tuple(v for d in self.reading.functions if self.is_wanted(d) for v in self.function(d))
        known = {remark.nest for remark in remarks}
        self.warnings += [
            f"{self.job.plan_name}:{section.line}:1: warning: {self.job.source} has no nest {section.name}"
            for section in nests_named(self.plan, self.job.source)
            if section.directives and section.name not in known
        ]
        return self.spliced(remarks)

    def spliced(self, remarks: tuple[Remark, ...]) -> FileResult:
        plan = self.recorded_plan(remarks)
        if not self.parts and not (self.informed and self.informed.changes_the_object):
            return FileResult(None, self.job.text, remarks, plan, tuple(self.warnings))
        text, flags = self.reading.text, list[str]()
        if any(part.has_threads for part in self.parts) and not self.job.target.openmp:
            from pace.compiler.openmp import ready_for_openmp

            text, flags = ready_for_openmp(text, self.job.target), ["-fopenmp"]
        if self.job.target.clang_contraction == "fast" and not self.job.target.contracts:
            # clang would ignore the kernel's pragma. Behind -Xclang, the flag outranks what a wrapper appends.
            flags += [
                "-Xclang",
                f"-ffp-contract={'fast-honor-pragmas' if self.job.target.compiler_major >= 12 else 'off'}",
            ]
        edits = self.edits() if self.parts else []
        texts = (splice(text, edits, markers=markers) for markers in (True, False))
        compiled, readable = map(self.informed.finished, texts) if self.informed else texts
        return FileResult(compiled, readable, remarks, plan, tuple(self.warnings), tuple(flags), tuple(self.parts))

    def is_wanted(self, definition: Definition) -> bool:
        if definition.in_system_header or not definition.loops:
            return False
        if self.job.thorough or not definition.promising:
            return self.job.thorough
        # A function that the plan leaves alone need not even be read, unless one of its nests overrides that.
        name, source = definition.name, self.job.source
        nests = ["", *(one.name for one in nests_named(self.plan, source) if one.settings.get("optimize") == "on")]
        return self.job.profile or any(settings_for(self.plan, source, name, nest).optimize for nest in nests)

    def function(self, definition: Definition) -> Iterator[Remark]:
        try:
            for region in self.reading.regions(definition):
                yield from self.region(region, definition)
        except Declined as declined:
            yield _kept(self.unit.locate(definition.start), definition.name, "", declined)
        except RecursionError:
            yield _kept(self.unit.locate(definition.start), definition.name, "", Declined("it is nested too deeply"))
        except Exception as error:
            remark = _kept(self.unit.locate(definition.start), definition.name, "", Declined(describe(error)))
            yield remark._replace(failed=True)

    def region(self, region: ScopCandidate, definition: Definition) -> Iterator[Remark]:
        orders = settings_for(self.plan, self.job.source, definition.name, region.name)
        declined, failed, provenance = region.declined, False, None
        if not orders.optimize:
            if self.job.profile and region.nest and definition.promising:
                with suppress(Fault, Exhausted):
                    self.compile_nest(region.nest, orders)  # It only adds the probes.
            remark = _kept(region.location, definition.name, region.name, Declined("the plan says so"))
            yield remark._replace(plan="\n".join(Section("nest", region.name, {"optimize": "off"}).lines()))
            return
        if region.nest and not definition.promising:
            declined = Declined("it stands in a loop that PACE cannot model, in a function that it passes over")
        elif region.nest:
            try:
                result = self.compile_nest(region.nest, orders)
            except (Fault, Exhausted) as error:
                declined, failed = Declined(str(error)), isinstance(error, Fault)
            else:
                if not result.reason:
                    yield _optimized(region.nest, result)
                    return
                declined, provenance = Declined(result.reason), Provenance(*result.provenance)
        assert declined
        inner = [remark for inside in region.inner() for remark in self.region(inside, definition)]
        # Neighbouring nests that could not be optimized as one each get a verdict of their own.
        if failed or not any((v.line, v.column) == (region.location.line, region.location.column) for v in inner):
            yield _kept(region.location, definition.name, region.name, declined)._replace(
                failed=failed, provenance=provenance
            )
        yield from inner

    def compile_nest(self, nest: Nest, orders: NestSettings) -> NestResult:
        from pace.compiler.nest import (  # isl is dear, and most files never need it.
            NestResult,
            compile_nest,
            count_versions,
        )

        models = self.models
        versions = count_versions(self.job, orders)
        result = NestResult(*isolated(lambda: compile_nest(nest, self.job, orders, self.unit.prefix, models), versions))
        self.warnings += result.warnings
        if result.before:
            self.parts.append(_part(nest, result))
        return result

    @cached_property
    def models(self) -> Models | None:
        from pace.learn.predict.store import load

        models, warnings = load(self.job.models)
        self.warnings += warnings
        return models

    def edits(self) -> list[Edit]:
        from pace.tao.emit.support import preamble

        code = "".join(part.functions + part.before for part in self.parts)
        declarations = (text for part in self.parts for text in part.shared)
        shared = preamble(code, declarations, self.unit.prefix, self.job.target)
        edits = []
        for number, part in enumerate(self.parts):
            tests = self.informed.prelude(part.before) if self.informed else ""
            prelude = shared * (number == 0) + tests + part.functions
            edits.append(Edit(part.function_start, prelude, Span(*part.span), part.before, part.after, part.accessors))
        return edits

    def recorded_plan(self, remarks: tuple[Remark, ...]) -> str:
        functions: dict[str, list[str]] = {"": []}
        for function, fact in self.reading.facts:
            functions.setdefault(function, []).append(str(fact))
        for remark in (remark for remark in remarks if remark.nest):
            kept = Section("nest", remark.nest, comments=(f"line {remark.line} is kept: {remark.reason}",))
            functions.setdefault(remark.function, []).extend(remark.plan.splitlines() or kept.lines())
        inner = functions.pop("")
        inner += [line for name, nests in functions.items() for line in Section("function", name).lines(nests)]
        comment = f"Sizes follow the machine's {self.job.machine.source} figures."
        heading = Section(comments=(comment,), version=APPLICATION_VERSION if self.reading.facts else VERSION)
        return "".join(f"{line}\n" for line in heading.lines(Section("file", self.job.source).lines(inner)))


def _kept(at: Location, function: str, name: str, declined: Declined) -> Remark:
    elsewhere = declined.location and declined.location.line != at.line and f" (line {declined.location.line})"
    return Remark(
        at.file, at.line, at.column, function, name, "kept", declined.reason + (elsewhere or ""), declined.advice
    )


def _part(nest: Nest, compile_nest: NestResult) -> Part:
    at = nest.location
    return Part(
        (at.file, at.line, at.column, nest.function, nest.name),
        nest.function_start,
        (nest.span.start, nest.span.end),
        tuple(compile_nest.shared),
        compile_nest.functions,
        compile_nest.before,
        compile_nest.after,
        tuple((offset, text) for offset, text in compile_nest.accessors),
        compile_nest.has_threads,
    )


def _optimized(nest: Nest, compile_nest: NestResult) -> Remark:
    at = nest.location
    remark = Remark(
        at.file,
        at.line,
        at.column,
        nest.function,
        nest.name,
        "optimized",
        provenance=Provenance(*compile_nest.provenance),
    )
    return remark._replace(
        transforms=tuple(compile_nest.transforms), plan="\n".join(compile_nest.plan), code=compile_nest.functions
    )
