"""This module turns a counted loop into the graph of one iteration, with the variables that cross iterations.

The iteration is executed several times. Each execution may find induction variables, cells that every iteration
accesses, or accesses that must stay in order, and the next one starts from those facts. The last finds nothing new.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from pace.ir.effects import assigned, declared
from pace.ir.expr import COMPARISONS, Binary, Const, Expr, Load, Var, and_operands, walk
from pace.ir.poly import Poly, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined, If, Loop, StaticObject, Store
from pace.ir.types import INDEX, INT, Float, Int, Scalar, Symbol
from pace.scop.context import FunctionContext
from pace.scop.normalize.callees import Callees
from pace.spmd.complexes import Parts
from pace.spmd.execute import Executor, LoopFacts
from pace.spmd.expressions import Evaluator
from pace.spmd.forms import ITERATION, Form, start_of, step_of
from pace.spmd.graph import CONDITION, WORD, Graph, Node, Variance, needed_by
from pace.spmd.memory import STRIDE_LIMIT, Cell, Dirty, Memory, MemoryFacts
from pace.spmd.operations import Operations, memory_type, register_type
from pace.support.records import Frozen, replace

if TYPE_CHECKING:
    from pace.tao.emit.resumed import Share

#: At most this many iterations run in vectors, so that a count times a stride cannot overflow.
MOST_ITERATIONS = 1 << 35
_MOST_EXECUTIONS = 24
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!=", "==": "=="}


class Carried(Frozen, frozen=True, eq=False):
    """This is a variable or a cell whose value passes to the next iteration, or to the code after the loop."""

    place: Symbol | Cell
    #: This is its type in memory.
    type: Scalar
    #: These are its values before the loop, at the start of an iteration, and at the end of one.
    start: Node
    node: Node
    end: Node
    #: An induction variable changes by this in each iteration.
    step: Node | None = None


class Iteration(Frozen, frozen=True):
    """An iteration is the graph of a loop's test, body and step."""

    memory: Memory
    #: The loop's counted conditions hold in this many iterations. It may be less than the source runs.
    count: Node
    carried: tuple[Carried, ...]
    inductions: tuple[Carried, ...]
    #: These are the objects of static storage that the function and the inlined ones name.
    objects: Mapping[Symbol, StaticObject]
    parts: Parts

    @property
    def graph(self) -> Graph:
        return self.memory.graph


class _Step(NamedTuple):
    amount: Poly
    wraps: Int | None


class Analysis:
    """An analysis holds the facts about one loop. Its user may add to `facts.ordered`, and ask for `iteration` anew."""

    def __init__(self, loop: Loop, context: FunctionContext, share: Share | None, *, is_hasty: bool = False) -> None:
        self.parts, live = Parts(), context.liveness.head[id(loop)]
        self._loop, self._context, self._share, self.graph = self.parts.loop(loop), context, share, Graph()
        inside = self._loop.test + self._loop.body + self._loop.step
        self._own, self._assigned = declared(inside), assigned(inside)
        self._live = [one for one in self._assigned if self.parts.whole(one) in live and one not in self._own]
        self.facts, self._loop_facts = MemoryFacts(), LoopFacts(is_hasty=is_hasty)
        self._steps = dict[Symbol | Cell, _Step](self._evident_steps())
        self._unsteady: set[Symbol | Cell] = set()
        self._executions = 0

    def _evident_steps(self) -> Iterator[tuple[Symbol, _Step]]:
        """Yields the steps such as `i++` that cannot wrap around. Assuming them saves an execution, and is checked."""
        for statement in self._loop.step if not self._context.target.wraps else ():
            match statement:
                case Store(Var(one), Binary("+" | "-" as op, Var(other), Const(int(amount)), Int(signed=True))):
                    if one is other and one in self._live:
                        yield one, _Step(poly(amount if op == "+" else -amount), None)

    def iteration(self) -> Iteration:
        """Returns the graph for which the facts are stable. Raises `Declined`."""
        self._loop_facts.cells.clear()
        while self._executions < _MOST_EXECUTIONS:
            self._executions += 1
            if found := self._execute():
                return found
        raise Declined(Why.LONG_ANALYSIS())

    def _execute(self) -> Iteration | None:
        graph, loop = self.graph, self._loop
        graph.restart()
        graph.location = loop.location
        memory = Memory(Operations(graph, self._context.target), self.facts)
        evaluator, callees = Evaluator(memory, self._own, self._assigned), Callees(self._context)
        executor = Executor(evaluator, callees, self._loop_facts)
        kinds: dict[Symbol | Cell, Scalar] = {one: memory_type(one.type) for one in self._live}
        kinds.update(self.facts.promoted.items())
        entries = {place: self._enter(evaluator, place, kind) for place, kind in kinds.items()}
        count = self._run(executor)
        if executor.is_stale:
            return None
        path = evaluator.path
        ends = {place: path.values[place] for place in kinds}
        has_changed = self._update_steps(memory, entries, ends)
        if self._update_promoted(evaluator) or has_changed:
            self.facts.ordered = set() if has_changed else self.facts.ordered
            # The addresses of the cells have changed with them.
            self.facts.certain = frozenset()
            self._loop_facts.cells.clear()
            return None
        if count is None:
            raise Declined(Why.UNCOUNTED_LOOP(), loop.location)
        certain = frozenset() if graph.has_exits or not memory.has_conditional_loads else path.touched
        if certain != self.facts.certain:
            self.facts.certain = certain
            return None
        memory.commit(path)
        found = [
            Carried(
                place, kind, self._start(evaluator, place, kind), entries[place], ends[place], self._step(memory, place)
            )
            for place, kind in kinds.items()
        ]
        carried, inductions = (tuple(one for one in found if bool(one.step) == steps) for steps in (False, True))
        return Iteration(memory, count, carried, inductions, callees.objects, self.parts)

    def _run(self, executor: Executor) -> Node | None:
        """Runs one iteration, and returns the count. That of a `do` loop leaves out its last iteration."""
        loop = self._loop
        if loop.keyword == "do":
            *step, test = loop.step
            assert isinstance(test, If)
            executor.body(replace(loop, step=tuple(step)))
            count = _count(executor, test.condition) if executor.is_reached else None
            return count if count and _may_come_first(needed_by([count]), executor.memory) else None
        executor.block(loop.test)
        left = self._share and executor.evaluator.input(Var(self._share.left))
        count = _capped(self.graph, left) if left else _count(executor, loop.condition)
        executor.body(loop)
        return count

    def _start(self, evaluator: Evaluator, place: Symbol | Cell, kind: Scalar) -> Node:
        if isinstance(place, Cell):
            return evaluator.memory.before_the_loop(place, kind)
        first = [one for one in self._loop.start if place in assigned((one,)) and not self._share][-1:]
        if first and isinstance(first[0], Store) and isinstance(first[0].value, Const):
            return evaluator.value(first[0].value)
        return evaluator.input(Var(place))

    def _step(self, memory: Memory, place: Symbol | Cell) -> Node | None:
        return memory.forms.materialized(self._steps[place].amount) if place in self._steps else None

    def _enter(self, evaluator: Evaluator, place: Symbol | Cell, kind: Scalar) -> Node:
        """Puts into the environment what a variable or cell holds at the start of the iteration."""
        graph, forms, register = self.graph, evaluator.forms, register_type(kind)
        if step := self._step(evaluator.memory, place):
            assert isinstance(kind, Int) and isinstance(register, Int)
            start, (amount, wraps) = self._start(evaluator, place, kind), self._steps[place]
            node = graph.fresh("induction", register, start, graph.resized(step, register))
            node = graph.make("wrap", INT, node, detail=kind) if kind.bits < 32 else node
            forms.noted(node, Form(amount * ITERATION + start.symbol, wraps))
        else:
            node = graph.fresh("carried", register)
        evaluator.path.values[place] = node
        if isinstance(place, Cell):
            evaluator.path.values[Dirty(place)] = graph.constant(1, CONDITION)
        return node

    def _update_steps(
        self, memory: Memory, entries: dict[Symbol | Cell, Node], ends: dict[Symbol | Cell, Node]
    ) -> bool:
        """Finds the induction variables, and confirms those that were assumed. Returns whether any has changed."""
        forms, before = memory.forms, dict(self._steps)
        for place, entry in entries.items():
            start, end = forms.of(entry), forms.of(ends[place])
            is_named = isinstance(place, Symbol) or memory.is_named(place)
            if not isinstance(entry.type, Int) or place in self._unsteady or not is_named:
                continue
            assert isinstance(start, Form)
            amount = end.poly - start.poly if isinstance(end, Form) else poly(ITERATION)
            if place in self._steps:
                if amount != self._steps[place].amount:
                    del self._steps[place]
                    self._unsteady.add(place)
            elif isinstance(end, Form) and ITERATION not in amount.symbols():
                sources, bits = (
                    needed_by(forms.nodes_in(amount)),
                    8 * place.bytes if isinstance(place, Cell) else memory_type(place.type).bits,
                )
                is_plain = all(one.variance is Variance.INVARIANT and _is_harmless(one) for one in sources)
                is_linear = not end.assumptions and (not end.wraps or end.wraps.bits >= bits)
                if is_plain and is_linear and _may_come_first(sources, memory):
                    self._steps[place] = _Step(amount, end.wraps)
        return self._steps != before

    def _update_promoted(self, evaluator: Evaluator) -> bool:
        """Promotes the cells that every iteration updates in place. Returns whether that has changed anything."""
        memory, values, before = evaluator.memory, evaluator.path.values, self.facts.promoted

        def is_updated(cell: Cell) -> bool:
            if cell in before:
                return cell in memory.first_store
            is_stored = Dirty(cell) in values and values[Dirty(cell)].number == 1
            is_valid = not self.graph.has_exits or memory.is_named(cell)
            return is_stored and is_valid and cell in memory.last_load and ITERATION not in cell.address.symbols()

        self.facts.promoted = {cell: kind for cell, kind in memory.stored.items() if is_updated(cell)}
        for cell in before.keys() - self.facts.promoted.keys():
            self._steps.pop(cell, None)
        return self.facts.promoted != before


def _capped(graph: Graph, count: Node) -> Node:
    assert isinstance(count.type, Int)
    most = graph.constant(MOST_ITERATIONS, count.type)
    return graph.select(graph.integer("<", count, most), count, most)


def _may_come_first(nodes: Collection[Node], memory: Memory) -> bool:
    """Returns whether the call site may compute these nodes, although the source does so only after some stores.

    It does so before any test, so a value that it loads may be stale, and must not lead to a fault or an exception.
    """
    loads = {node for node in nodes if node.op == "load"}
    risky = (
        node
        for node in nodes
        if node in loads or not _is_harmless(node) or (node.op == "cast" and not _is_harmless(node.operands[0]))
    )
    return not loads or (not memory.neighbours and all(loads.isdisjoint(needed_by(one.operands)) for one in risky))


def _is_harmless(node: Node) -> bool:
    is_division = node.op in ("/", "%") and node.operands[1].number in (None, 0, -1)
    return isinstance(node.type, Int) and not is_division


def _count(executor: Executor, condition: Expr) -> Node | None:
    """Returns the least count that a part of the condition gives. The other parts become exits."""
    graph, evaluator, count = executor.graph, executor.evaluator, None
    for number, part in enumerate(and_operands(condition)):
        if not (isinstance(part, Binary) and part.op in COMPARISONS):
            part = Binary("!=", part, Const(0, part.type), INT) if isinstance(part.type, Int) else part
        may_trap = any(
            isinstance(one, Load) or isinstance(one.type, Float) or getattr(one, "op", "") in ("/", "%")
            for one in walk(part)
        )
        own = None
        if isinstance(part, Binary) and part.op in COMPARISONS and not (number and may_trap):
            own = _count_of(evaluator.memory, part.op, evaluator.value(part.left), evaluator.value(part.right))
        if own is None:
            executor.leave_if(graph.negated(evaluator.condition(part)))
        else:
            count = graph.select(graph.integer("<", own, count), own, count) if count else own
    return count


def _count_of(memory: Memory, op: str, left: Node, right: Node) -> Node | None:
    """Returns a number of iterations in which a comparison of a linear value with an invariant one surely holds."""
    graph, forms = memory.graph, memory.forms
    if left.variance is Variance.INVARIANT:
        op, left, right = _MIRRORED[op], right, left
    form = forms.exact(left)
    if right.variance is not Variance.INVARIANT or not isinstance(form, Form) or not memory.is_cell(form.poly):
        return None
    step = step_of(form.poly)
    rises = op[0] == "<" or (op == "!=" and step.constant > 0)
    step = step if rises else -step
    if op == "==" or (step.is_constant and step.constant <= 0) or (op == "!=" and not step.is_constant):
        return None
    memory.assumptions.update(dict.fromkeys(form.assumptions))
    kind = WORD if left.type == WORD else INDEX
    first, bound = graph.resized(forms.materialized(start_of(form.poly)), kind), graph.resized(right, kind)
    low, high = (first, bound) if rises else (bound, first)
    is_strict, one = op in ("<", ">", "!="), graph.constant(1, WORD)
    runs = graph.integer("<" if is_strict else "<=", low, high)
    amount = forms.materialized(step)
    if amount.number is None:
        is_sound = graph.integer("<", graph.integer("-", amount, one), graph.constant(STRIDE_LIMIT, WORD))
        runs, amount = graph.logical("and", runs, is_sound), graph.select(is_sound, amount, one)
    ahead = graph.integer("-", graph.resized(high, WORD), graph.resized(low, WORD))
    ahead = graph.integer("-", ahead, graph.constant(is_strict, WORD))
    steps = graph.integer("/", ahead, amount) if amount.number else graph.invariant("/", WORD, ahead, amount)
    steps = _capped(graph, steps) if left.type.bits == 64 else steps
    return graph.resized(graph.select(runs, graph.integer("+", steps, one), graph.constant(0, WORD)), INDEX)
