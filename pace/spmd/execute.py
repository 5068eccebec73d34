"""This module if-converts the statements of an iteration, by executing them on nodes.

Each side of a branch runs under its own predicate, and a `select` joins the values that they leave. A jump sets its
path aside until its target is reached. Calls are inlined, and short inner loops with constant bounds are unrolled.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from pace.ir.effects import assigned, declared, descend
from pace.ir.expr import Const, Load, Var
from pace.ir.reasons import Construct, Why
from pace.ir.source import Block, Declare, Declined, Foreign, If, Invoke, Jump, Loop, Statement, Store
from pace.ir.types import Float, Pointer, Scalar, Symbol
from pace.scop.normalize.callees import Callees
from pace.spmd.expressions import Evaluator
from pace.spmd.forms import Choice, Form
from pace.spmd.graph import CONDITION, Node, Variance, is_within, splitting_condition
from pace.spmd.memory import Cell, Dirty, Key, Path
from pace.spmd.operations import memory_type, register_type
from pace.support.records import Mutable, field, replace

#: An iteration may have this many operations, after inlining and unrolling.
MAX_OPERATIONS = 6000
_MOST_UNROLLED = 9
_NO_RETURN = ("exit", "_exit", "_Exit", "quick_exit")
#: These hold what an inlined call returns, and whether it has returned from inside one of its loops.
_RESULT, _RETURNED = Symbol("result"), Symbol("returned")


class LoopFacts(Mutable):
    """These facts about inner loops come from earlier executions. A loop is known by its `id`."""

    #: These loops are not unrolled.
    rolled: set[int] = field(default_factory=set)
    #: A loop changes these cells, and these of its variables differ between lanes.
    cells: dict[int, dict[Cell, Scalar]] = field(default_factory=lambda: defaultdict(dict))
    varying: set[tuple[int, Key]] = field(default_factory=set)
    #: This has the loop that stands for each call of `memset` or `memcpy`, so that it keeps its `id`.
    expanded: dict[int, Block] = field(default_factory=dict)
    #: Nobody reads the reason for declining, so the first that turns up will do.
    is_hasty: bool = False


class Executor:
    """An executor runs statements on the evaluator's path. That path is dead if `is_reached` is false."""

    def __init__(self, evaluator: Evaluator, callees: Callees, facts: LoopFacts) -> None:
        self.evaluator, self.callees, self.facts = evaluator, callees, facts
        self.graph, self.forms, self.memory = evaluator.graph, evaluator.forms, evaluator.memory
        self.is_reached = True
        #: This is set if the facts have changed, so that the nodes of this execution are not valid.
        self.is_stale = False
        #: These are the paths that wait at each kind of jump's target. A kind that is missing leaves the whole loop.
        self._jumps: dict[str, list[Path]] = {}

    @property
    def path(self) -> Path:
        return self.evaluator.path

    def _follow(self, path: Path | None) -> None:
        self.is_reached = path is not None
        if path:
            self.evaluator.path, self.graph.here = path, path.predicate

    def _current(self) -> list[Path]:
        return [self.path] * self.is_reached

    def block(self, block: Block) -> None:
        evaluator = self.evaluator
        for statement in block:
            if not self.is_reached:
                return
            self.graph.location = statement.location
            if len(self.graph.nodes) > MAX_OPERATIONS:
                raise Declined(Why.LONG_ITERATION(MAX_OPERATIONS))
            match statement:
                case Declare(symbol):
                    self.path.values.pop(symbol, None)
                case Store(Var(symbol), value):
                    self.path.values[symbol] = evaluator.value(value)
                case Store(Load(address, kind), value):
                    stored = evaluator.value(value)
                    self._store(self.forms.exact(evaluator.value(address)), memory_type(kind), stored)
                case If():
                    self._branch(statement)
                case Loop():
                    self._loop(statement)
                case Invoke():
                    self._call(statement)
                case Jump(keyword, value) if keyword in self._jumps:
                    self.path.values.update({_RESULT: evaluator.value(value)} if value else {})
                    self._jumps[keyword].append(self.path)
                    self._follow(None)
                case Jump(keyword):
                    raise Declined(Why.CERTAIN_EXIT(keyword))
                case Foreign(cause):
                    raise Declined(Why.USES(cause))

    def body(self, loop: Loop) -> None:
        """Runs a loop's body and its step."""
        outer, continued = self._jumps, list[Path]()
        self._jumps = outer | {"continue": continued}
        self.block(loop.body)
        self._jumps = outer
        self._join([*continued, *self._current()])
        self.block(loop.step)

    def leave_if(self, condition: Node, by: Block = ()) -> None:
        """Gives the group up to the original loop if the condition holds in some lane, which then runs this block."""
        if condition.number != 0:
            self.graph.fresh(
                "exit", CONDITION, self.graph.when(self.graph.here, condition), detail=len(by) == 1 and _aborts(by[0])
            )
            self.graph.has_exits = True

    def _split(self, condition: Node) -> tuple[Path, Path]:
        graph, path = self.graph, self.path
        self.memory.top = len(graph.nodes) if graph.here is graph.root else self.memory.top
        sides = (graph.when(path.predicate, one) for one in (condition, graph.negated(condition)))
        then, otherwise = (replace(path, predicate=side, values=dict(path.values)) for side in sides)
        return then, otherwise

    def _join(self, paths: Sequence[Path]) -> None:
        self._follow(reduce(lambda later, earlier: self._joined(earlier, later), paths[::-1]) if paths else None)

    def _joined(self, one: Path, other: Path) -> Path:
        graph, operations, paths = self.graph, self.memory.operations, (one.predicate, other.predicate)
        graph.here = graph.either(*paths)
        condition, values = splitting_condition(one.predicate, other.predicate) or one.predicate, {}
        for key in {**one.values, **other.values}:
            absent = graph.constant(0, CONDITION) if isinstance(key, Dirty) or key is _RETURNED else None
            first, second = one.values.get(key, absent), other.values.get(key, absent)
            merged = operations.joined(condition, first, second, paths) if first and second else first or second
            assert merged
            values[key] = merged
            if isinstance(key, Symbol) and isinstance(key.type, Pointer) and merged not in (first, second):
                graph.pointers.add(merged)
        return Path(graph.here, values, one.touched & other.touched)

    def _store(self, address: Form | Choice, kind: Scalar, value: Node) -> None:
        if isinstance(address, Form):
            if self.facts.is_hasty and self._moves_in_inner_loop(address):
                raise Declined(Why.ORDERED_CONTROL("an inner loop", "memory"))
            return self.memory.store(self.path, address, kind, value)
        sides = self._split(address.condition)
        for path, form in zip(sides, (address.then, address.otherwise), strict=True):
            self._follow(path)
            self._store(form, kind, value)
            path.values, path.touched = self.path.values, self.path.touched
        return self._join(sides)

    def _moves_in_inner_loop(self, address: Form) -> bool:
        """Returns whether a store here is ordered and stands in an inner loop, which no partition allows."""
        nodes = self.forms.nodes_in(address.poly)
        return any(node.op == "phi" and is_within(self.graph.here, node.region) for node in nodes)

    def _leaves(self, block: Block) -> bool:
        """Returns whether a block always ends by leaving the vectorized loop."""
        if not block or any(isinstance(one, Jump) and one.keyword in self._jumps for one in descend(block)):
            return False
        match block[-1]:
            case Invoke(_, callee):
                return callee in _NO_RETURN or _aborts(block[-1])
            case Foreign(cause):
                return cause.kind is Construct.GOTO
        return isinstance(block[-1], Jump)

    def _branch(self, branch: If) -> None:
        condition = self.evaluator.condition(branch.condition)
        if condition.number is not None:
            return self.block(branch.then if condition.number else branch.otherwise)
        if self._leaves(branch.then):
            self.leave_if(condition, branch.then)
            return self.block(branch.otherwise)
        if self._leaves(branch.otherwise):
            self.leave_if(self.graph.negated(condition), branch.otherwise)
            return self.block(branch.then)
        ends: list[Path] = []
        for path, block in zip(self._split(condition), (branch.then, branch.otherwise), strict=True):
            self._follow(path)
            self.block(block)
            ends += self._current()
        return self._join(ends)

    def _call(self, call: Invoke) -> None:
        if id(call) not in self.facts.expanded:
            is_short = any(isinstance(size, Const) for size in call.arguments[-1:])
            self.facts.expanded[id(call)] = self.callees.as_loop(call) if is_short else ()
        if loop := self.facts.expanded[id(call)]:
            self.evaluator.own |= declared(loop)
            return self.block(loop)
        callee, evaluator = self.callees.callee(call), self.evaluator
        own = declared(callee.body).union(callee.parameters)
        self.path.values.update(zip(callee.parameters, list(map(evaluator.value, call.arguments)), strict=True))
        evaluator.own |= own
        outer, returned = self._jumps, list[Path]()
        self._jumps = {"return": returned}
        with self.callees.inside(call, callee):
            self.block(callee.body)
        self._jumps = outer
        self._join([*returned, *self._current()])
        result = self.path.values.pop(_RESULT, None)
        for symbol in own:
            self.path.values.pop(symbol, None)
        return self.path.values.update({call.result: result} if call.result and result else {})

    def _loop(self, loop: Loop) -> None:
        if loop.openmp and (loop.openmp.construct != "simd" or loop.openmp.private or loop.openmp.unknown):
            raise Declined(Why.USES(Construct.DIRECTIVE("omp", loop.openmp.construct)), loop.location)
        self.block(loop.start)
        if id(loop) in self.facts.rolled or isinstance(loop.condition, Const) or loop.test:
            return self._repeat(loop)
        outer, left = self._jumps, list[Path]()
        self._jumps = outer | {"break": left}
        for iteration in range(_MOST_UNROLLED + 1):
            if not self.is_reached or (goes_on := self.evaluator.condition(loop.condition).number) == 0:
                break
            if goes_on is None and not iteration:
                self._jumps = outer
                return self._repeat(loop)
            self.body(loop)
            if goes_on is None or iteration == _MOST_UNROLLED:
                self.facts.rolled.add(id(loop))
                self.is_stale = True
                break
        self._jumps = outer
        return self._join([*left, *self._current()])

    def _repeat(self, loop: Loop) -> None:
        """Makes an inner loop that runs until its last lane has left it."""
        graph, before, outer = self.graph, self.path, self._jumps
        self.memory.top = len(graph.nodes) if graph.here is graph.root else self.memory.top
        active = graph.fresh("loop", CONDITION, before.predicate)
        self._follow(replace(before, predicate=active, values=dict(before.values)))
        phis = self._phis(loop)
        self.path.values.update(phis)
        left, returned = list[Path](), list[Path]()
        self._jumps = {"break": left} | ({"return": returned} if "return" in outer else {})
        self.block(loop.test)
        goes_on, at_test = self.evaluator.condition(loop.condition), replace(self.path, values=dict(self.path.values))
        jumps = (one for one in descend(loop.body + loop.step) if isinstance(one, Jump) and one.keyword != "continue")
        is_uniform = goes_on.variance is not Variance.VARYING and not any(jumps)
        results: dict[Key, Node] = {}
        if not is_uniform and goes_on.number != 1:
            staying, leaving = self._split(goes_on)
            self._capture(leaving, before, results)
            self._follow(staying)
        graph.here = active
        graph.fresh("while", CONDITION, goes_on if is_uniform else self.path.predicate)
        self._follow(self.path)
        self.body(loop)
        end = self.path if self.is_reached else None
        for path in returned:
            path.values[_RETURNED] = graph.constant(1, CONDITION)
        for path in left + returned:
            self._capture(path, before, results)
        self._close(loop, phis, end, before)
        active.following = end.predicate if end else graph.constant(0, CONDITION)
        self._jumps = outer
        exits = [*left, *returned, *[at_test] * (goes_on.number != 1)]
        touched = frozenset.intersection(*(path.touched for path in exits)) if exits else before.touched
        self._follow(Path(before.predicate, at_test.values if is_uniform else before.values | results, touched))
        if returned:
            done, going_on = self._split(self.path.values.pop(_RETURNED))
            outer["return"].append(done)
            self._follow(going_on)

    def _phis(self, loop: Loop) -> dict[Key, Node]:
        graph, values = self.graph, self.path.values
        kinds: dict[Key, Scalar] = {}
        inside = loop.test + loop.body + loop.step
        for symbol in (one for one in assigned(inside) if one not in declared(inside)):
            kinds[symbol] = register_type(symbol.type)
        for cell, kind in self.facts.cells[id(loop)].items():
            kinds |= {cell: register_type(self.memory.stored.setdefault(cell, kind)), Dirty(cell): CONDITION}
        phis = {key: graph.fresh("phi", kind, values.get(key) or graph.zero(kind)) for key, kind in kinds.items()}
        for key, phi in phis.items():
            is_varying = isinstance(phi.type, Float) or (id(loop), key) in self.facts.varying
            phi.variance = Variance.VARYING if is_varying else max(phi.operands[0].variance, Variance.UNIFORM)
            if isinstance(key, Symbol) and isinstance(key.type, Pointer):
                graph.pointers.add(phi)
        return phis

    def _close(self, loop: Loop, phis: dict[Key, Node], end: Path | None, before: Path) -> None:
        """Gives each phi its next value, and notes what the phis were wrongly assumed to be."""
        for key, phi in phis.items():
            phi.following = end.values.get(key, phi) if end else phi
            if phi.following.variance > phi.variance:
                self.facts.varying.add((id(loop), key))
                self.is_stale = True
        for key, value in end.values.items() if end else ():
            if isinstance(key, Cell) and key not in phis and value is not before.values.get(key):
                self.facts.cells[id(loop)][key] = self.memory.stored[key]
                self.is_stale = True

    def _capture(self, path: Path, before: Path, results: dict[Key, Node]) -> None:
        """Keeps the values of the lanes that leave an inner loop by this path."""
        graph = self.graph
        for key, value in path.values.items():
            if value is before.values.get(key):
                continue
            if key not in results:
                start = before.values.get(key) or graph.zero(value.type)
                results[key] = Node("result", value.type, (start,), region=before.predicate)
                loop = next(at for at, node in reversed(list(enumerate(graph.nodes))) if _opens(node, before))
                graph.add(results[key])
                graph.nodes.insert(loop, graph.nodes.pop())
                graph.pointers.update([results[key]] * (value in graph.pointers))
            graph.add(Node("capture", value.type, (path.predicate, value), results[key], region=path.predicate))


def _aborts(statement: Statement) -> bool:
    return isinstance(statement, Invoke) and (statement.callee == "abort" or statement.callee.startswith("__assert"))


def _opens(node: Node, before: Path) -> bool:
    return node.op == "loop" and node.region is before.predicate
