"""This module offers the SPMD vectorizer the loops of a function that the PAO has left, innermost first."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from pace.cfront.skim import Definition
from pace.compiler.effort import Budget
from pace.compiler.job import Part, Remark
from pace.compiler.parsed import ParsedFile
from pace.compiler.remarks import kept_remark
from pace.ir.effects import assigned, blocks, descend, has_loop, variables
from pace.ir.expr import Const, Var
from pace.ir.reasons import Why
from pace.ir.source import Block, Declined, Function, If, Invoke, Loop, Span, Statement, Store
from pace.ir.types import Int, Pointer
from pace.plan.model import Section
from pace.plan.settings import NestSettings, settings_for
from pace.runtime.embed import hidden_among, hidden_function
from pace.scop.context import FunctionContext, context_of
from pace.scop.normalize.openmp import Private, bound_loops, private_in
from pace.spmd import pipeline
from pace.spmd.loop import VectorLoop
from pace.spmd.prices import lanes_of
from pace.spmd.worksharing import share_of
from pace.tao.isa import VectorUnit, available, default_name, vector_unit

if TYPE_CHECKING:
    from pace.spmd.generate import Probes
    from pace.tao.emit.resumed import Share

#: The code that shares a loop among threads calls these functions of the C library.
_OF_THREADS = ("memcpy",)


class LoopResult(NamedTuple):
    """This is what became of one loop."""

    remark: Remark
    part: Part | None = None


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
        budget: Budget,
    ) -> None:
        self._budget = budget
        self.file, self.job, self.definition, self.function = file, file.job, definition, function
        self.context = context_of(function, file.unit.function, self.job.target)
        self.results: list[LoopResult] = []
        self._taken, self._modelled = _Spans(taken), _Spans(modelled)
        #: These map a loop's `id` to what OpenMP makes private around it, to a thread's share, and to its analysis.
        self._private: dict[int, Private] = {}
        self._shares: dict[int, Share | None] = {}
        self._analyses: dict[int, VectorLoop | Declined] = {}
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
        if options.threads is None:
            return
        if any(one.part and one.part.span[0] <= loop.span.start < one.part.span[1] for one in self.results):
            return
        decision = pipeline.decide_on_threads(analysed, options)
        if decision and self._is_admitted(loop, name, options) and not self._is_native_vector(loop):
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
        if self._taken.hold(loop):
            return True
        name, place = self.context.names.of([loop]), len(self.results)
        self._named[id(loop)], self._private[id(loop)] = name, private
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
        is_explained = not result.part and self._modelled.hold(loop)
        self.results[place : len(self.results) if result.part else place] = [] if is_explained else [result]
        return is_taken or bool(result.part)

    def _last_line(self, loop: Loop) -> int:
        last = self.file.unit.locate(loop.span.end - 1)
        return max(last.line, loop.location.line) if last.file == loop.location.file else loop.location.line

    def _vectorized(self, loop: Loop, name: str, private: Private, settings: NestSettings) -> LoopResult:
        job, share = self.job, self._share_of(loop)
        isa = settings.isa if settings.isa in available(job.target) else default_name(job.target, job.machine)
        unit, is_eager = vector_unit(isa, job.target, job.machine), job.eager or settings.search == "eager"
        has_threads = job.parallel and settings.threads and private is None and not loop.openmp
        threads = settings.most_threads if has_threads and not hidden_among(job.text, _OF_THREADS) else None
        options = pipeline.Options(
            unit, self.file.unit.prefix, is_eager, job.trace, share, settings.isa != isa, threads
        )
        # These tests spare most analyses. A report still gets those of the innermost loops, for their better reasons.
        is_admitted = self._is_admitted(loop, name, options)
        if (
            (job.effort == "low" or self._budget.vector_loops <= 0)
            and is_admitted
            and not self._is_asked_for(name, options)
        ):
            raise Declined(Why.LOW_EFFORT() if job.effort == "low" else Why.LOOP_BUDGET_SPENT())
        if not is_admitted and not job.thorough:
            raise Declined(Why.TOO_LITTLE_WORK())
        # An analysis costs less than the first question to the native compiler.
        asks_first = is_admitted and not is_eager and (has_loop(loop.body) if job.thorough else self.file.has_asked)
        if asks_first and self.file.findings(self.definition) is not None and self._is_native_vector(loop):
            raise Declined(Why.NATIVE_VECTOR_LOOP())
        if not is_eager and threads is None and _levels(loop.body) > 1:
            raise Declined(Why.DEEP_LOOP())
        if isinstance(analysed := self._analysis(loop), Declined):
            raise analysed
        try:
            decision = pipeline.decide(analysed, options)
        except Declined as declined:
            if declined.cause.kind in (Why.VECTORS_DO_NOT_PAY, Why.TOO_LITTLE_WORK):
                self._unprofitable[id(loop)] = name, analysed, options
            raise
        if not is_admitted:
            raise Declined(Why.TOO_LITTLE_WORK())
        if not is_eager and self._is_native_vector(loop):
            raise Declined(Why.NATIVE_VECTOR_LOOP())
        return self._result(loop, name, decision, options)

    def _is_admitted(self, loop: Loop, name: str, options: pipeline.Options) -> bool:
        """Returns whether the pre-filter passes the loop, or passes its function and the user asks for the loop."""
        definition = self.definition
        return definition.admits(loop.head.start) or (definition.may_vectorize and self._is_asked_for(name, options))

    def _is_asked_for(self, name: str, options: pipeline.Options) -> bool:
        return options.is_eager or self.file.overrides.names_loop(self.function.name, name)

    def _share_of(self, loop: Loop) -> Share | None:
        if id(loop) not in self._shares:
            self._shares[id(loop)] = share_of(loop, self.context, self._private[id(loop)])
        return self._shares[id(loop)]

    def _analysis(self, loop: Loop) -> VectorLoop | Declined:
        if id(loop) not in self._analyses:
            try:
                inside, share = private_in(loop, self._private[id(loop)], self.context.automatic), self._share_of(loop)
                self._analyses[id(loop)] = pipeline.analyse(
                    loop, self.context, inside, share, is_hasty=not self.job.thorough
                )
            except Declined as declined:
                self._analyses[id(loop)] = declined
        return self._analyses[id(loop)]

    def _result(self, loop: Loop, name: str, decision: pipeline.Decision, options: pipeline.Options) -> LoopResult:
        from pace.spmd.generate import generate_code  # Most files have no loop that gets code.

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
        opening, code = generate_code(name, loop, self.context, decision, options, probes)
        span, pragmas = (
            (loop.head.end if loop.start else loop.head.start, loop.span.end),
            (loop.span.start, loop.head.start),
        )
        texts = (code.shared, code.functions, code.before, code.after, code.accessors)
        part = Part(place, self.function.start, span, *texts, bool(decision.team), pragmas, opening)
        self._budget.vector_loops -= 1  # A loop that a plan names counts too, or the plan would not replay.
        return LoopResult(remark._replace(code=code.functions), part)

    def _probes(self, remark: Remark, loop: Loop, unit: VectorUnit) -> Probes | None:
        from pace.compiler.loop_probes import probes_for_loop  # An ordinary build imports nothing of the runtime's.

        cannot_name_them = self.function.has_default_none or hidden_function(self.job.text)
        return None if cannot_name_them else probes_for_loop(self.job, remark, loop.span, unit)

    def _is_native_vector(self, loop: Loop) -> bool:
        """Returns whether the native compiler vectorizes this loop or one inside it.

        Its report on an inner loop is not believed if it must add that loop's terms in order.
        """
        inner = [one for one in descend(loop.body) if isinstance(one, Loop)]
        if (reported := self._reported) is None:
            plain = (one for one in (loop, *inner) if not any(isinstance(part, If) for part in descend(one.body)))
            return self.job.target.vectorizes and any(one is loop or self._is_plain_vector(one) for one in plain)
        offsets = reported[bisect_left(reported, loop.span.start) : bisect_left(reported, loop.span.end)]
        holders = ([one for one in inner if _holds(one, offset)][-1:] for offset in offsets)
        return any(not any(map(self._has_ordered_sum, innermost)) for innermost in holders)

    @cached_property
    def _reported(self) -> list[int] | None:
        """These are the offsets of the loops that the native compiler has dealt with, if it can be asked."""
        findings = self.file.findings(self.definition)
        wanted = ("vectorized", "library_call")
        return None if findings is None else sorted({offset for offset, name, _ in findings if name in wanted})

    def _has_ordered_sum(self, loop: Loop) -> bool:
        if id(loop) not in self._private or not _may_carry_real(loop, self.context):
            return False
        return not isinstance(analysed := self._analysis(loop), Declined) and pipeline.has_ordered_sum(analysed)

    def _is_plain_vector(self, loop: Loop) -> bool:
        """Returns whether an inner loop has nothing that must run in order, as a guess at the native compiler."""
        if id(loop) not in self._private or isinstance(analysed := self._analysis(loop), Declined):
            return False
        return not analysed.phases.head and not analysed.phases.tail and _levels((loop,)) > 0


class _Spans:
    """This class finds in logarithmic time whether any of some spans holds the start of a loop."""

    def __init__(self, spans: Sequence[Span]) -> None:
        ordered = sorted((span.start, span.end) for span in spans)
        self._starts = [start for start, _ in ordered]
        self._reach = list(accumulate((end for _, end in ordered), max))

    def hold(self, loop: Loop) -> bool:
        before = bisect_right(self._starts, loop.span.start)
        return before > 0 and loop.span.start < self._reach[before - 1]


def _may_carry_real(loop: Loop, context: FunctionContext) -> bool:
    """Returns whether an iteration may leave a real for the next, in a variable or at a place that does not move."""
    counters, live = set(assigned(loop.step)), context.liveness.head[id(loop)]
    for statement in descend(loop.test + loop.body + loop.step):
        match statement:
            case Invoke():
                return True
            case Store(target) if not isinstance(target.type, Int | Pointer):
                if target.symbol in live if isinstance(target, Var) else counters.isdisjoint(variables(target)):
                    return True
    return False


def _levels(block: Block) -> int:
    """Returns how deeply a block nests loops whose bounds are not constants."""

    def is_open(statement: Statement) -> bool:
        return isinstance(statement, Loop) and not isinstance(getattr(statement.condition, "right", None), Const)

    return max((is_open(one) + _levels(inner) for one in block for inner in blocks(one)), default=0)


def _holds(loop: Loop, offset: int) -> bool:
    return loop.span.start <= offset < loop.span.end
