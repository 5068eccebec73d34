"""This module offers the SPMD vectorizer the loops of a function that the PAO has left, innermost first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pace.cfront.skim import Definition
from pace.compiler.job import Part, Remark
from pace.compiler.parsed import ParsedFile
from pace.compiler.remarks import kept_remark
from pace.ir.effects import blocks, descend
from pace.ir.reasons import Why
from pace.ir.source import Block, Declined, Function, If, Loop, Span
from pace.plan.model import Section
from pace.plan.settings import NestSettings, settings_for
from pace.runtime.embed import hidden_function
from pace.scop.context import FunctionContext
from pace.scop.names import Names
from pace.scop.normalize.openmp import Private, bound_loops, private_in
from pace.spmd import pipeline
from pace.spmd.prices import lanes_of
from pace.spmd.worksharing import share_of
from pace.tao.isa import VectorUnit, available, default_name, vector_unit


class LoopResult(NamedTuple):
    """This is what became of one loop. It travels from a child process as JSON."""

    remark: Remark
    part: Part | None = None

    @staticmethod
    def from_json(remark: Sequence[Any], part: Sequence[Any] | None) -> LoopResult:
        def as_tuples(items: Sequence[Any]) -> Iterator[Any]:
            return (tuple(as_tuples(item)) if isinstance(item, list) else item for item in items)

        return LoopResult(Remark(*as_tuples(remark)), Part(*as_tuples(part)) if part else None)


class LoopCompiler:
    """This compiles the loops of one function, except those in the `taken` spans.

    A loop that it keeps gets no remark if it lies in a nest that the PAO has `modelled`, whose remark says enough.
    """

    def __init__(
        self,
        file: ParsedFile,
        definition: Definition,
        function: Function,
        taken: Sequence[Span],
        modelled: Sequence[Span],
    ) -> None:
        self.file, self.job, self.definition, self.function, self.taken = file, file.job, definition, function, taken
        self.context, self.names = FunctionContext(function, file.unit.function, self.job.target), Names(function)
        self.modelled, self.results = modelled, list[LoopResult]()
        #: The native compiler's report on these loops is not believed, since it must add their terms in order.
        self._ordered_sums: list[Loop] = []

    def compile(self) -> list[LoopResult]:
        self._block(self.function.body, None)
        return self.results

    def _block(self, block: Block, private: Private) -> bool:
        """Returns whether any loop in the block is changed, or must stay as the plan says."""
        found = []
        for statement in block:
            if isinstance(statement, Loop):
                found.append(self._loop(statement, private))
            else:
                inside = private_in(statement, private, self.context.automatic)
                found += [self._block(inner, inside) for inner in blocks(statement)]
        return any(found)

    def _loop(self, loop: Loop, private: Private) -> bool:
        if any(span.start <= loop.span.start < span.end for span in self.taken):
            return True
        name, place = self.names.of([loop]), len(self.results)
        settings = settings_for(self.file.plan, self.job.source, self.function.name, name)
        inside = private_in(loop, private, self.context.automatic)
        is_taken = not settings.optimize or self._block(bound_loops(loop)[-1].body, inside)
        try:
            if is_taken:
                raise Declined(Why.INNER_LOOP_CHOSEN() if settings.optimize else Why.OFF_IN_PLAN())
            result = self._vectorized(loop, name, private, settings)
        except (Declined, RecursionError) as error:
            declined = error if isinstance(error, Declined) else Declined(Why.RECURSION_IN_EXTRACTION())
            kept = kept_remark(loop.location, self.function.name, name, declined)
            result = LoopResult(kept._replace(is_loop=True, last_line=self._last_line(loop)))
        # The loops inside one that runs in vectors need no remarks of their own.
        is_explained = not result.part and any(span.start <= loop.span.start < span.end for span in self.modelled)
        self.results[place : len(self.results) if result.part else place] = [] if is_explained else [result]
        return is_taken or bool(result.part)

    def _last_line(self, loop: Loop) -> int:
        last = self.file.unit.locate(loop.span.end - 1)
        return max(last.line, loop.location.line) if last.file == loop.location.file else loop.location.line

    def _vectorized(self, loop: Loop, name: str, private: Private, settings: NestSettings) -> LoopResult:
        job, share = self.job, share_of(loop, self.context, private)
        isa = settings.isa if settings.isa in available(job.target) else default_name(job.target, job.machine)
        unit, is_eager = vector_unit(isa, job.target, job.machine), job.eager or settings.search == "eager"
        options = pipeline.Options(
            unit, self.file.unit.prefix, is_eager, job.trace, share, may_narrow=settings.isa != isa
        )
        analysed = pipeline.analyse(loop, self.context, private_in(loop, private, self.context.automatic), share)
        self._ordered_sums += [loop] * pipeline.has_ordered_sum(analysed)
        decision = pipeline.decide(analysed, options)
        if not self.definition.may_vectorize:
            raise Declined(Why.TOO_LITTLE_WORK())
        if not is_eager and self._is_native_vector(loop):
            raise Declined(Why.NATIVE_VECTOR_LOOP())
        at, (widest, *_) = loop.location, decision.gains
        place = (at.file, at.line, at.column, self.function.name, name)
        chosen = {"isa": widest.name} | ({"search": "eager"} if settings.search == "eager" else {})
        remark = Remark(
            *place,
            "optimized",
            transforms=(f"vectorize in {lanes_of(analysed.phases, widest)} masked lanes", *pipeline.steps(analysed)),
            plan="\n".join(Section("nest", name, chosen).lines()),
            is_loop=True,
            last_line=self._last_line(loop),
        )
        probes = self._probes(remark, loop, unit) if job.profile else None
        opening, code = pipeline.generate_code(name, loop, self.context, decision, options, probes)
        span, pragmas = (
            (loop.head.end if loop.start else loop.head.start, loop.span.end),
            (loop.span.start, loop.head.start),
        )
        texts = (code.shared, code.functions, code.before, code.after, code.accessors)
        part = Part(place, self.function.start, span, *texts, False, pragmas, opening)
        return LoopResult(remark._replace(code=code.functions), part)

    def _probes(self, remark: Remark, loop: Loop, unit: VectorUnit) -> pipeline.Probes | None:
        from pace.compiler.loop_probes import probes_for_loop  # An ordinary build imports nothing of the runtime's.

        cannot_name_them = self.function.has_default_none or hidden_function(self.job.text)
        return None if cannot_name_them else probes_for_loop(self.job, remark, loop.span, unit)

    def _is_native_vector(self, loop: Loop) -> bool:
        """Returns whether the native compiler vectorizes this loop or one inside it. It is asked only now."""
        findings = self.file.findings(self.definition)
        if findings is None:
            return self.job.target.vectorizes and not any(isinstance(one, If) for one in descend(loop.body))
        inner = [
            one for one in self._ordered_sums if one is not loop and loop.span.start <= one.span.start < loop.span.end
        ]
        offsets = (offset for offset, name, _ in findings if name in ("vectorized", "library_call"))
        return any(_holds(loop, offset) and not any(_holds(one, offset) for one in inner) for offset in offsets)


def _holds(loop: Loop, offset: int) -> bool:
    return loop.span.start <= offset < loop.span.end
