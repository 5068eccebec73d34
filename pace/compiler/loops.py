"""This module offers the SPMD vectorizer the loops of a function that the PAO has left, innermost first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pace.cfront.skim import Definition
from pace.compiler.job import Part, Remark
from pace.compiler.parsed import ParsedFile
from pace.compiler.remarks import kept_remark
from pace.ir.effects import blocks, descend
from pace.ir.expr import Const
from pace.ir.reasons import Why
from pace.ir.source import Block, Declined, Function, If, Loop, Span, Statement
from pace.plan.model import Section
from pace.plan.settings import NestSettings, settings_for
from pace.runtime.embed import hidden_among, hidden_function
from pace.scop.context import FunctionContext
from pace.scop.names import Names
from pace.scop.normalize.openmp import Private, bound_loops, private_in
from pace.spmd import pipeline
from pace.spmd.kernel import VectorLoop
from pace.spmd.prices import lanes_of
from pace.spmd.worksharing import share_of
from pace.tao.isa import VectorUnit, available, default_name, vector_unit

#: The code that shares a loop among threads calls these functions of the C library.
_OF_THREADS = ("memcpy",)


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
        #: This has the `id` of each loop that is left to the native compiler's vectors.
        self._native: set[int] = set()
        #: These map a loop's `id` to its name, and to its analysis if only the test of profit has kept it.
        self._named: dict[int, str] = {}
        self._unprofitable: dict[int, tuple[str, VectorLoop, pipeline.Options]] = {}

    def compile(self) -> list[LoopResult]:
        self._block(self.function.body, None)
        # A loop that gains from threads alone is best taken as far out as possible.
        for loop in (
            one for one in descend(self.function.body) if isinstance(one, Loop) and id(one) in self._unprofitable
        ):
            self._share_out(loop, *self._unprofitable[id(loop)])
        return self.results

    def _share_out(self, loop: Loop, name: str, analysed: VectorLoop, options: pipeline.Options) -> None:
        if any(one.part and one.part.span[0] <= loop.span.start < one.part.span[1] for one in self.results):
            return
        decision = pipeline.decide_on_threads(analysed, options)
        if decision and self.definition.may_vectorize and not self._is_native_vector(loop):
            with suppress(Declined):
                result, inside = self._result(loop, name, decision, options), self._names_in(loop)
                place = next(
                    (at for at, one in enumerate(self.results) if one.remark.nest in inside), len(self.results)
                )
                self.results[place:] = [result, *(one for one in self.results[place:] if one.remark.nest not in inside)]

    def _names_in(self, loop: Loop) -> set[str]:
        return {self._named[id(one)] for one in descend((loop,)) if id(one) in self._named}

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
        self._named[id(loop)] = name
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
        has_threads = job.parallel and settings.threads and private is None and not loop.openmp
        threads = settings.most_threads if has_threads and not hidden_among(job.text, _OF_THREADS) else None
        options = pipeline.Options(
            unit, self.file.unit.prefix, is_eager, job.trace, share, settings.isa != isa, threads
        )
        # These two tests spare the analysis of most outer loops, which is the costliest.
        if any(id(one) in self._native for one in descend(loop.body)):
            raise Declined(Why.NATIVE_VECTOR_LOOP())
        if not is_eager and threads is None and _levels(loop.body) > 1:
            raise Declined(Why.DEEP_LOOP())
        analysed = pipeline.analyse(loop, self.context, private_in(loop, private, self.context.automatic), share)
        self._ordered_sums += [loop] * pipeline.has_ordered_sum(analysed)
        try:
            decision = pipeline.decide(analysed, options)
        except Declined as declined:
            if declined.cause.kind in (Why.VECTORS_DO_NOT_PAY, Why.TOO_LITTLE_WORK):
                self._unprofitable[id(loop)] = name, analysed, options
            raise
        if not self.definition.may_vectorize:
            raise Declined(Why.TOO_LITTLE_WORK())
        if not is_eager and self._is_native_vector(loop):
            self._native.update([id(loop)] * (not pipeline.has_ordered_sum(analysed)))
            raise Declined(Why.NATIVE_VECTOR_LOOP())
        return self._result(loop, name, decision, options)

    def _result(self, loop: Loop, name: str, decision: pipeline.Decision, options: pipeline.Options) -> LoopResult:
        job, at, unit = self.job, loop.location, next(iter(decision.gains), options.unit)
        place = (at.file, at.line, at.column, self.function.name, name)
        chosen = {"isa": unit.name} | ({"search": "eager"} if options.is_eager and not job.eager else {})
        chosen |= {"threads": str(options.threads)} if options.threads else {}
        lanes = f"vectorize in {lanes_of(decision.loop.phases, unit)} masked lanes"
        transforms = [lanes, *pipeline.steps(decision.loop)] if decision.gains else []
        remark = Remark(
            *place,
            "optimized",
            transforms=(*transforms, *["share among threads"] * bool(decision.team)),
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
        part = Part(place, self.function.start, span, *texts, bool(decision.team), pragmas, opening)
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


def _levels(block: Block) -> int:
    """Returns how deeply a block nests loops whose bounds are not constants."""

    def is_open(statement: Statement) -> bool:
        return isinstance(statement, Loop) and not isinstance(getattr(statement.condition, "right", None), Const)

    return max((is_open(one) + _levels(inner) for one in block for inner in blocks(one)), default=0)


def _holds(loop: Loop, offset: int) -> bool:
    return loop.span.start <= offset < loop.span.end
