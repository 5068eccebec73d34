"""SCoP detection divides a function's loops into candidates, and extracts or declines each of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

from pace.ir.effects import blocks, descend, has_loop
from pace.ir.expr import Element, Var, walk
from pace.ir.nest import ExitValue, Nest, NestLoop, statements
from pace.ir.reasons import Why
from pace.ir.source import Block, Declined, Function, Invoke, Location, Loop, Span
from pace.ir.types import Symbol
from pace.scop.context import FunctionContext, context_of
from pace.scop.normalize.openmp import Private, bound_loops, private_in
from pace.scop.tree import MAX_STATEMENTS, Nodes, depth, loops, mentioned
from pace.support.records import Frozen
from pace.toolchain.target import Target

#: Fewer statement instances than this cannot pay for a guard and a call.
MIN_INSTANCES = 2000


class ScopCandidate(Frozen, frozen=True):
    """A candidate is one or more adjacent loops, with either their `nest` or the reason why it was `declined`.

    `inner` returns the candidates to try if this one is kept.
    """

    name: str
    location: Location
    nest: Nest | None
    declined: Declined | None
    inner: Callable[[], list[ScopCandidate]]
    span: Span


def find_candidates(
    function: Function, lookup: Callable[[str], Function | None], target: Target, *, eager: bool = False
) -> list[ScopCandidate]:
    """Returns candidates that cover each outermost loop once, in source order. `eager` admits small nests too."""
    if not has_loop(function.body):
        return []
    return _Finder(context_of(function, lookup, target), eager).among(function.body, None, outermost=True)


class _Finder:
    """This class finds the candidates of one function."""

    def __init__(self, context: FunctionContext, eager: bool) -> None:
        self._context = context
        self._eager = eager

    def among(self, block: Block, private: Private, outermost: bool) -> list[ScopCandidate]:
        """Returns the candidates in a block. Adjacent nests that stream through the same array become one."""
        candidates: list[ScopCandidate] = []
        group: list[tuple[Loop, ScopCandidate]] = []
        for statement in block:
            candidate = None
            if isinstance(statement, Loop) and (outermost or _may_be_nest(statement)):
                candidate = self._candidate((statement,), private, partial(self._inside, statement, private))
            if not (isinstance(statement, Loop) and candidate and group and _joins(group, statement, candidate)):
                candidates += self._fused(group, private)
                group = []
            if isinstance(statement, Loop):
                group += [(statement, candidate)] if candidate else []
                continue
            for inner in blocks(statement):
                candidates += self.among(inner, private_in(statement, private, self._context.automatic), outermost)
        return candidates + self._fused(group, private)

    def _fused(self, group: list[tuple[Loop, ScopCandidate]], private: Private) -> list[ScopCandidate]:
        separate = [candidate for _, candidate in group]
        if len(group) < 2:
            return separate
        whole = self._candidate([loop for loop, _ in group], private, lambda _: list(separate))
        return [whole] if whole.nest else separate

    def _inside(self, loop: Loop, private: Private, outer: Declined | None) -> list[ScopCandidate]:
        """Returns the candidates in a loop. One that is declined as the outer one was gives way to those in it."""
        found: list[ScopCandidate] = []
        private = private_in(loop, private, self._context.automatic)
        for candidate in self.among(bound_loops(loop)[-1].body, private, outermost=False):
            again = outer and candidate.declined and candidate.declined.args == outer.args
            single = candidate.declined and candidate.declined.cause.kind is Why.SINGLE_LOOP
            found += candidate.inner() if again or single else [candidate]
        return found

    def _candidate(
        self, source: Sequence[Loop], private: Private, inner: Callable[[Declined | None], list[ScopCandidate]]
    ) -> ScopCandidate:
        name, location = self._context.names.of(source), source[0].location
        span = Span(source[0].span.start, source[-1].span.end)
        try:
            nest = _extracted(name, source, self._context)
            _check_shared(nest, private)
            if not self._eager:
                _check_profit(nest)
        except Declined as error:
            declined = Declined(error.cause, error.location or location)
        except RecursionError:
            declined = Declined(Why.RECURSION_IN_EXTRACTION(), location)
        else:
            return ScopCandidate(name, location, nest, None, cache(partial(inner, None)), span)
        return ScopCandidate(name, location, None, declined, cache(partial(inner, declined)), span)


def _extracted(name: str, source: Sequence[Loop], context: FunctionContext) -> Nest:
    if not any(isinstance(one, Invoke) for one in descend(source)) and not any(has_loop(one.body) for one in source):
        raise Declined(Why.SINGLE_LOOP(), source[0].location)
    from pace.scop.extract import extract  # Its passes take long to import, and many files have no nest.

    return extract(name, source, context)


def _may_be_nest(loop: Loop) -> bool:
    return any(isinstance(statement, Loop | Invoke) for statement in descend(loop.body))


def _streamed_arrays(candidate: ScopCandidate) -> set[str]:
    """Returns the arrays over which the nest passes once, with no loop to spare for reuse."""
    if candidate.nest is None or candidate.nest.team:
        return set()
    levels = max(depth(candidate.nest.body), 2)
    found = (node for node in mentioned(candidate.nest.body) if isinstance(node, Element) and node.array.base)
    return {one.array.name for one in found if sum(not part.is_constant for part in one.subscripts) >= levels}


def _joins(group: list[tuple[Loop, ScopCandidate]], loop: Loop, candidate: ScopCandidate) -> bool:
    if not loop.follows_loop or _streamed_arrays(candidate).isdisjoint(_streamed_arrays(group[-1][1])):
        return False
    nests = [one.nest for one in (candidate, *(other for _, other in group)) if one.nest]
    return sum(1 for nest in nests for _ in statements(nest.body)) <= MAX_STATEMENTS


def _check_shared(nest: Nest, private: Private) -> None:
    """Declines a nest that would write back an unchanged shared variable, and so undo another thread's store."""
    if private is None:
        return
    rewritten = [result.variable for result in nest.live_scalars if result.copy_in and result.copy_out]
    rewritten += [exit_value.variable for exit_value in nest.exit_values if _is_read(nest, exit_value)]
    if shared := next((variable for variable in rewritten if variable not in private), None):
        raise Declined(Why.OPENMP_SHARED_STORE(shared.name), nest.location)


def _is_read(nest: Nest, exit_value: ExitValue) -> bool:
    return any(Var(exit_value.variable) in walk(one.value) for one in nest.inputs)


def _check_profit(nest: Nest) -> None:
    arrays = (node.array for node in mentioned(nest.body) if isinstance(node, Element))
    if not any(array.base and not array.owned for array in arrays):
        raise Declined(Why.NO_ARRAY(), nest.location)
    counters = {loop.counter for loop in loops(nest.body)}
    constant = all(counters.issuperset((loop.upper - loop.lower).symbols()) for loop in loops(nest.body))
    if constant and _instances(nest.body, dict(nest.size_estimates)) < MIN_INSTANCES:
        raise Declined(Why.TOO_SMALL(MIN_INSTANCES), nest.location)


def _instances(nodes: Nodes, values: dict[Symbol, int]) -> int:
    """Estimates the number of instructions that are executed, from the middle iteration of each loop."""
    total = 0
    for node in nodes:
        if isinstance(node, NestLoop):
            count, inside = node.estimated_trips(values)
            total += count * _instances(node.body, inside)
        else:
            total += len(node.body)
    return total
