"""This module executes statements on symbolic values, and emits what they do to data.

Every store to a scalar variable is emitted, a counter's too. A variable whose polynomial is known is not read, so
those stores are usually dead. Pointer variables exist only in the environment.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pace.ir import nest
from pace.ir.effects import assigned, descend, expressions, has_loop
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Instruction,
    Load,
    Unary,
    Var,
    map_children,
    symbols,
    walk,
)
from pace.ir.liveness import Liveness
from pace.ir.poly import FALSE, TRUE, Cond, Poly, at_most, condition_symbols, negate
from pace.ir.reasons import Term, Why
from pace.ir.source import Block, Declare, Declined, If, Loop, Store
from pace.ir.types import INDEX, INT, Float, Int, Pointer, Symbol
from pace.scop.symbolic import data, values
from pace.scop.symbolic.state import Environment, IterationDomain, Known, NonAffine, State, Test
from pace.scop.tree import Node, kill

_QUIET = {"<": "isless", "<=": "islessequal", ">": "isgreater", ">=": "isgreaterequal"}


class Executor:
    """The executor collects the nodes of a nest. `execute_loop` executes a loop, and calls back for its blocks."""

    def __init__(
        self, state: State, live: Liveness, in_subscripts: set[Symbol], execute_loop: Callable[["Executor", Loop], None]
    ) -> None:
        self.state = state
        self.live = live
        self._in_subscripts = in_subscripts
        self._execute_loop = execute_loop
        self.nodes: list[Node] = []
        #: These are the `num_threads`, `if` and `proc_bind` clauses of each `parallel for`.
        self.teams: list[tuple[Poly | None, Poly | None, str]] = []
        #: This is the domain of code that runs in every iteration of the innermost loop.
        self.whole: Cond = TRUE
        #: These predicates come from data-dependent branches around loops. Each statement inside tests them again.
        self._flags: tuple[Expr, ...] = ()
        #: This many loops surround the outermost of those branches.
        self._branch_depth = 0
        #: This is the side of an `IfThen` that is being filled.
        self._instructions: list[Instruction] | None = None

    def _flush(self) -> None:
        """Assigns the pending data-dependent subscripts, while the environment is the one in which they were made."""
        state = self.state
        while state.pending:
            subscript, expr = state.pending.pop(0)
            self.emit_kill([subscript])
            later, state.pending = state.pending, []
            self.emit(Assign(Var(subscript), Cast(data.value(state, expr), INDEX)))
            state.pending = later

    def emit(self, instruction: Instruction) -> None:
        """Adds an instruction to the open `IfThen`, or else as a statement of its own."""
        state = self.state
        self._flush()
        if self._instructions is not None:
            self._instructions.append(instruction)
            return
        for flag in reversed(self._flags):
            instruction = IfThen(flag, (instruction,))
        counters, domain = state.iterations.counters, state.iterations.domain
        skipped = len(counters) - self._branch_depth if self._flags else 0
        self.nodes.append(nest.Statement("", counters, domain, (instruction,), state.location, skipped_loops=skipped))

    def emit_kill(self, symbols: Iterable[Symbol]) -> None:
        """Emits a `Kill` of the symbols."""
        state = self.state
        if self._instructions is None and not state.dry_run and (dead := list(symbols)):
            self.nodes.append(kill(dead, state.iterations.counters, state.iterations.domain, state.location))

    def rematerialize(self, symbols: Iterable[Symbol]) -> None:
        """Assigns variables what they are known to hold, so that no read of them needs an earlier store."""
        for symbol in () if self.state.dry_run else symbols:
            if value := data.as_index(self.state, self.state.env.get(symbol), symbol.type):
                self.emit(Assign(Var(symbol), value))

    def block(self, block: Block) -> None:
        state = self.state
        for statement in block:
            state.location = statement.location
            match statement:
                case Declare(symbol):
                    state.env[symbol] = NonAffine(Term.UNSET_VARIABLE(symbol.name))
                    self.emit_kill([symbol])
                    self._note_lifetime(symbol)
                case Store(Var(symbol), value):
                    self._assign(symbol, value)
                case Store(Load() as target, value) if not state.dry_run:
                    computed = data.value(state, value)
                    self.emit(Assign(data.element(state, target), computed))
                case If():
                    self._branch(statement)
                case Loop():
                    self._execute_loop(self, statement)

    def _note_lifetime(self, symbol: Symbol) -> None:
        state = self.state
        if symbol in state.local_objects and not state.dry_run:
            # An unrolled loop declares it twice, and the two lifetimes share the loops that are around both.
            earlier = state.lifetimes.get(symbol, state.iterations.counters)
            state.lifetimes[symbol] = tuple(counter for counter in earlier if counter in state.iterations.counters)

    def _assign(self, symbol: Symbol, value: Expr) -> None:
        state, known = self.state, None
        if isinstance(symbol.type, Int | Pointer):
            known = self._evaluate(symbol, value)
        if not state.dry_run and isinstance(symbol.type, Pointer):
            if isinstance(known, NonAffine) and not values.is_null(value):
                # Its loads and calls could not be dropped unseen, and it is bound to be used.
                raise Declined(Why.NON_AFFINE_POINTER(symbol.name, known.cause), state.location)
            self._flush()
        elif not state.dry_run:
            self.emit(Assign(Var(symbol), data.value(state, value)))
        if known is not None:
            state.env[symbol] = known

    def _evaluate(self, symbol: Symbol, value: Expr) -> Known | NonAffine:
        state = self.state
        try:
            known = values.evaluate(state, value, isinstance(symbol.type, Pointer) or symbol in self._in_subscripts)
            used = known.poly.symbols()
            state.pending = [entry for entry in state.pending if entry[0] in used]
            return known
        except NonAffine as error:
            state.pending.clear()
            return error

    def _branch(self, branch: If) -> None:
        state = self.state
        found = data.affine_test(state, branch.condition)
        if state.iterations.domain == self.whole and not self._flags and id(branch) in self.live.before:
            self.emit_kill(one for one in assigned((branch,)) if one not in self.live.before[id(branch)])
        loops = has_loop((branch,))
        if found is None and not state.dry_run:
            if not branch.otherwise and (nested := self._nested(branch)):
                return self._branch(nested)
            found = self._invariant(branch.condition) if loops else None
        if found and found.holds in (TRUE, FALSE):
            state.commit(found.assumptions)
            return self.block(branch.then if found.holds == TRUE else branch.otherwise)
        on_counters = found is not None and bool(state.ranges.varying(condition_symbols(found.holds)))
        if state.dry_run:
            self._both(branch, found, lambda outcome, block: self._under(state.iterations, block))
        elif found and self._instructions is None and (loops or on_counters):
            state.commit(found.assumptions)
            self._both(
                branch, found, lambda outcome, block: self._under(state.restricted(_side(found, outcome)), block)
            )
        elif loops:
            self._predicate_loops(branch)
        else:
            self._emit_if(branch, found)
        return None

    def _nested(self, branch: If) -> If | None:
        """Returns `if (affine && rest)` as two branches, so that the first can become a domain."""
        first, inner = branch.condition, branch.then
        while isinstance(first, Binary) and first.op == "&&":
            inner, first = (If(first.right, inner, (), branch.location),), first.left
            if data.affine_test(self.state, first):
                return If(first, inner, (), branch.location)
        return None

    def _under(self, iterations: IterationDomain, block: Block) -> list[Symbol]:
        """Executes a block. Returns the inputs that it loads whenever it runs, unless it is certain to run."""
        state, loads = self.state, list[Symbol]()
        outer, state.side = state.side, (iterations, loads)
        with state.at(iterations):
            self.block(block)
        state.side = outer
        return loads

    def _both(self, branch: If, found: Test | None, execute_side: Callable[[bool, Block], list[Symbol]]) -> None:
        """Executes the two sides from the same environment, and joins the environments that they leave."""
        state, before = self.state, self.state.env
        ends: list[Environment] = []
        loads: list[list[Symbol]] = []
        for outcome, block in ((True, branch.then), (False, branch.otherwise)):
            state.env = dict(before)
            loads.append(execute_side(outcome, block))
            ends.append(state.env)
        for symbol in loads[0]:
            if symbol in loads[1]:
                state.note_load(symbol)
        joined = dict(before)
        for symbol in assigned((branch,)):
            if isinstance(symbol.type, Int | Pointer):
                joined[symbol] = self._joined(symbol, found, ends)
        state.env, state.location = joined, branch.location

    def _joined(self, symbol: Symbol, found: Test | None, ends: list[Environment]) -> Known | NonAffine:
        state, sides = self.state, []
        try:
            for state.env in ends:
                sides.append(values.variable(state, symbol))
            if sides[0] == sides[1]:
                return sides[0]
            if found:
                return values.merge(state, found, *sides)
        except NonAffine as error:
            return error
        return NonAffine(Term.CONDITIONAL_VARIABLE(symbol.name))

    def _invariant(self, condition: Expr) -> Test | None:
        """Turns a condition on invariant floating-point variables into a parameter, if that is safe."""
        state = self.state
        for node in walk(condition):
            traps = isinstance(node, Binary) and node.op in ("/", "%", "<<", ">>", "+", "-", "*")
            converts = isinstance(node, Cast) and symbols(node) and not _is_exact(node)
            changes = isinstance(node, Var) and node.symbol in state.changing
            if traps or converts or changes or isinstance(node, Load | Call) or isinstance(node.type, Pointer):
                return None
        flag = state.inputs.computed("chosen", _truth(_quiet(data.value(state, condition))))
        state.ranges.limits[flag] = (0, 1)
        return Test(at_most(1, flag))

    def _predicate_loops(self, branch: If) -> None:
        """If-converts a data-dependent branch around loops: each statement inside tests a predicate."""
        flag = Symbol("taken", INT)
        self.emit_kill([flag])
        self.emit(Assign(Var(flag), _truth(data.condition(self.state, branch.condition, False)[0])))
        outer = self._flags
        if not outer:
            self._branch_depth = len(self.state.iterations.counters)

        def execute_side(outcome: bool, block: Block) -> list[Symbol]:
            self._flags = (*outer, Var(flag) if outcome else Unary("!", Var(flag), INT))
            return self._under(self.state.under_data_condition(), block)

        self._both(branch, None, execute_side)
        self._flags = outer

    def _emit_if(self, branch: If, found: Test | None) -> None:
        state, outer = self.state, self._instructions
        touches = data.reads_memory(*(e for one in descend(branch.then + branch.otherwise) for e in expressions(one)))
        condition, free = data.condition(state, branch.condition, touches)
        self._flush()
        sides: list[list[Instruction]] = []

        def execute_side(outcome: bool, block: Block) -> list[Symbol]:
            sides.append([])
            self._instructions = sides[-1]
            return self._under(state.where(Test(_side(free, outcome))) if free else state.under_data_condition(), block)

        self._both(branch, found, execute_side)
        self._instructions = outer
        if not sides[0]:
            condition, sides = Unary("!", condition, INT), sides[::-1]
        self.emit(IfThen(condition, tuple(sides[0]), tuple(sides[1])))

    @contextmanager
    def collecting(self, iterations: IterationDomain) -> Iterator[list[Node]]:
        """Gathers the nodes of a loop's body."""
        outer = self.nodes, self.whole
        self.nodes, self.whole = [], iterations.domain
        try:
            with self.state.at(iterations):
                yield self.nodes
        finally:
            self.nodes, self.whole = outer


def _is_exact(cast: Cast) -> bool:
    """Returns whether a conversion can neither round nor overflow a floating-point value."""
    source, kind = cast.operand.type, cast.type
    if isinstance(source, Int | Float) and isinstance(kind, Float):
        return source.bits < kind.bits
    return not isinstance(source, Float)


def _quiet(test: Expr) -> Expr:
    """Makes the comparisons raise no exception for a NaN, because the source might never have reached them."""
    test = map_children(test, _quiet)
    if isinstance(test, Binary) and test.op in _QUIET and isinstance(test.left.type, Float):
        return Call(_QUIET[test.op], (test.left, test.right), INT)
    return test


def _side(found: Test, outcome: bool) -> Cond:
    return found.holds if outcome else negate(found.holds)


def _truth(value: Expr) -> Expr:
    is_test = isinstance(value, Binary) and value.op in ("<", "<=", ">", ">=", "==", "!=", "&&", "||")
    if is_test or (isinstance(value, Unary) and value.op == "!"):
        return value
    if isinstance(value, Var | Element) and value.type == INT:
        return Binary("!=", value, Const(0, INT), INT)
    return Unary("!", Unary("!", value, INT), INT)
