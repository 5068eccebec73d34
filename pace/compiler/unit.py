"""The way of one preprocessed file: find its nests, optimize each, and splice the results in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from pace.aap.regions import Region, find_regions
from pace.cfront.skim import Definition, skim
from pace.cfront.splice import Edit, splice
from pace.cfront.unit import TranslationUnit
from pace.compiler.isolate import Exhausted, Fault, describe, isolated
from pace.compiler.job import Job, Outcome, Verdict
from pace.ir.nest import Nest
from pace.ir.source import Declined, Location
from pace.plan.model import Section
from pace.plan.settings import Orders, nests_named, orders_for
from pace.target import Target

if TYPE_CHECKING:
    from pace.compiler.attempt import Attempt

_OPENMP_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+omp\b.*", re.MULTILINE)


def optimize(job: Job) -> Outcome:
    """Raises `PlanError`."""
    return _File(job).outcome()


def read_plan(job: Job) -> Section:
    if not job.plan_name:
        return Section()
    from pace.plan.parse import parse_plan  # lark is dear, and most builds have no plan.

    return parse_plan(job.plan_text, job.plan_name)


def regions_of(unit: TranslationUnit, definition: Definition, job: Job) -> list[Region]:
    """Raises `Declined` if the function as a whole cannot be modelled."""
    if job.target.refusal:
        raise Declined(job.target.refusal)
    function = unit.function(definition.name)
    return find_regions(function, unit.function, job.target, eager=job.eager) if function else []


class _File:
    def __init__(self, job: Job) -> None:
        self.job, self.plan = job, read_plan(job)
        self.outline = skim(job.text)
        self.unit = TranslationUnit(job.text, self.outline, job.target)
        self.warnings: list[str] = []
        self.optimized: list[tuple[Nest, Attempt]] = []

    def outcome(self) -> Outcome:
        wanted = [d for d in self.outline.functions if d.promising or (self.job.thorough and d.loops)]
        verdicts = tuple(v for d in wanted if not d.in_system_header for v in self.function(d))
        known = {verdict.nest for verdict in verdicts}
        self.warnings += [
            f"{self.job.plan_name}:{section.line}:1: warning: {self.job.source} has no nest {section.name}"
            for section in nests_named(self.plan, self.job.source)
            if section.kind == "nest" and section.directives and section.name not in known
        ]
        plan = self.recorded_plan(verdicts)
        if not self.optimized:
            return Outcome(None, self.job.text, verdicts, plan, tuple(self.warnings))
        text, flags = self.job.text, list[str]()
        if any(attempt.has_threads for _, attempt in self.optimized) and not self.job.target.openmp:
            # The user's own pragmas were to be ignored. Blanks keep every offset as it is.
            text, flags = _OPENMP_PRAGMA.sub(lambda found: " " * len(found[0]), text), ["-fopenmp"]
        if (
            self.job.target.compiler == "clang"
            and "fma" not in self.job.target.features
            and not self.job.target.contracts
        ):
            flags.append("-ffp-contract=off")  # Under -ffp-contract=fast, clang ignores the kernel's pragma.
        edits = self.edits()
        compiled, readable = (splice(text, edits, markers=markers) for markers in (True, False))
        return Outcome(compiled, readable, verdicts, plan, tuple(self.warnings), tuple(flags))

    def function(self, definition: Definition) -> Iterator[Verdict]:
        try:
            for region in regions_of(self.unit, definition, self.job):
                yield from self.region(region, definition)
        except Declined as declined:
            yield _kept(self.unit.locate(definition.start), definition.name, "", declined)
        except RecursionError:
            yield _kept(self.unit.locate(definition.start), definition.name, "", Declined("it is nested too deeply"))
        except Exception as error:
            verdict = _kept(self.unit.locate(definition.start), definition.name, "", Declined(describe(error)))
            yield verdict._replace(failed=True)

    def region(self, region: Region, definition: Definition) -> Iterator[Verdict]:
        orders = orders_for(self.plan, self.job.source, definition.name, region.name)
        declined, failed = region.declined, False
        if not orders.optimize:
            if self.job.profile and region.nest and definition.promising:
                with suppress(Fault, Exhausted):
                    self.attempt(region.nest, orders)  # It only adds the probes.
            verdict = _kept(region.location, definition.name, region.name, Declined("the plan says so"))
            yield verdict._replace(plan="\n".join(Section("nest", region.name, {"optimize": "off"}).lines()))
            return
        if region.nest and not definition.promising:
            declined = Declined("it stands in a loop that PACE cannot model, in a function that it passes over")
        elif region.nest:
            try:
                result = self.attempt(region.nest, orders)
            except (Fault, Exhausted) as error:
                declined, failed = Declined(str(error)), isinstance(error, Fault)
            else:
                if not result.reason:
                    yield _optimized(region.nest, result)
                    return
                declined = Declined(result.reason)
        assert declined
        inner = [verdict for inside in region.inner() for verdict in self.region(inside, definition)]
        # Neighbouring nests that could not be optimized as one each get a verdict of their own.
        if failed or not any((v.line, v.column) == (region.location.line, region.location.column) for v in inner):
            yield _kept(region.location, definition.name, region.name, declined)._replace(failed=failed)
        yield from inner

    def attempt(self, nest: Nest, orders: Orders) -> Attempt:
        from pace.compiler.attempt import Attempt, attempt  # isl is dear, and most files never need it.

        result = Attempt(*isolated(lambda: attempt(nest, self.job, orders, self.unit.prefix)))
        self.warnings += result.warnings
        if result.before:
            self.optimized.append((nest, result))
        return result

    def edits(self) -> list[Edit]:
        from pace.tao.support import support_for

        attempts = [attempt for _, attempt in self.optimized]
        typedefs = dict.fromkeys(f"{line}\n" for attempt in attempts for line in attempt.typedefs)
        used = "".join(attempt.routines + attempt.before for attempt in attempts)
        shared = _allowances(self.job.target) + support_for(used, self.unit.prefix, self.job.target)
        shared += "".join(typedefs) + "\n"
        return [
            Edit(nest.function_start, shared * (number == 0) + result.routines, nest.span, result.before, result.after)
            for number, (nest, result) in enumerate(self.optimized)
        ]

    def recorded_plan(self, verdicts: tuple[Verdict, ...]) -> str:
        functions: dict[str, list[str]] = {}
        for verdict in (verdict for verdict in verdicts if verdict.nest):
            kept = Section("nest", verdict.nest, comments=(f"line {verdict.line} is kept: {verdict.reason}",))
            functions.setdefault(verdict.function, []).extend(verdict.plan.splitlines() or kept.lines())
        inner = [line for name, nests in functions.items() for line in Section("function", name).lines(nests)]
        heading = Section(comments=(f"Sizes follow the machine's {self.job.machine.source} figures.",))
        return "".join(f"{line}\n" for line in heading.lines(Section("file", self.job.source).lines(inner)))


def _allowances(target: Target) -> str:
    """Lets the emitted file pass `-pedantic-errors -Werror`. It has C99 in it, and words that one compiler knows."""
    warnings = ["attributes", "unknown-pragmas"]
    warnings += ["pedantic", "long-long", "declaration-after-statement"] * (target.standard < 1999)
    return "".join(f'#pragma GCC diagnostic ignored "-W{name}"\n' for name in warnings)


def _kept(at: Location, function: str, name: str, declined: Declined) -> Verdict:
    elsewhere = declined.location and declined.location.line != at.line and f" (line {declined.location.line})"
    return Verdict(
        at.file, at.line, at.column, function, name, "kept", declined.reason + (elsewhere or ""), declined.advice
    )


def _optimized(nest: Nest, attempt: Attempt) -> Verdict:
    at = nest.location
    verdict = Verdict(at.file, at.line, at.column, nest.function, nest.name, "optimized")
    return verdict._replace(transforms=tuple(attempt.transforms), plan="\n".join(attempt.plan), code=attempt.routines)
