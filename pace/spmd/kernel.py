"""This module writes the function that runs a loop in vectors, and returns how many iterations it has finished.

    compute the invariants; return 0 unless the tests hold
    for each group of iterations: head; vector phase, which may go to `stop`; tail; finals; stores
    stop: write the carried variables back; return the number of the first iteration that is still to run

The original loop goes on from there. So it handles whatever is rare: an exit, an `errno`, or arrays that overlap.
Masks are costly under AVX2. Its groups are therefore full wherever they can be, and the last iterations are left too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from pace.ir.expr import COMPARISONS, Call, Const, Expr, Load, Primitive, Select, Unary, Var
from pace.ir.loops import Branch, CallStatement, Goto, Label, Return
from pace.ir.types import INDEX, INT, VOID, Float, Int, Pointer, Symbol
from pace.ir.updates import neutral
from pace.spmd.cost import Balance
from pace.spmd.forms import ITERATION, step_of
from pace.spmd.graph import UNSIGNED, WORD, Node, Variance, needed_by
from pace.spmd.hazards import depends_on_order_of_errno, speculative
from pace.spmd.instructions import Avx2, instructions_for
from pace.spmd.iteration import Carried
from pace.spmd.loop import VectorLoop
from pace.spmd.memory import PAGE_BYTES
from pace.spmd.parts import ScalarPhases
from pace.spmd.phases import Phases, sets_errno
from pace.spmd.prices import Prices, lanes_of
from pace.spmd.records import is_coherent
from pace.spmd.scalar import ScalarIteration
from pace.spmd.vectors import VectorPhase
from pace.spmd.writer import Writer, address_of, binary, cast, number, place_of, scalar_form, unsigned
from pace.tao.emit.printer import CFunction
from pace.tao.isa import VectorUnit
from pace.tao.vectorize.exceptions import prevent_speculation
from pace.tao.vectorize.shuffles import legalize_shuffles

#: These bits of MXCSR are set unless the program traps some floating-point exception.
_EXCEPTION_MASKS = 0x1F80


def computed(writer: Writer, nodes: Iterable[Node], values: dict[Node, Expr]) -> None:
    """Writes those of the invariant nodes that have no value yet, with all that they need."""
    for node in nodes:
        pending = [node]
        while pending:
            if missing := [one for one in pending[-1].operands if one not in values and pending[-1] not in values]:
                pending += reversed(missing)
            elif (ready := pending.pop()) not in values:
                value = scalar_form(ready, [values[one] for one in ready.operands], number(0))
                values[ready] = value if ready.op == "const" else writer.variable(value)


class Kernel:
    """A kernel writes one function."""

    def __init__(self, loop: VectorLoop, unit: VectorUnit, balance: Balance | None) -> None:
        self.loop, self.unit, self.balance, self.writer = loop, unit, balance, Writer()
        self.saved = Var(Symbol("saved", INDEX))
        self.errno: Load | None = None
        self.iteration, self.phases, self.root = loop.iteration, loop.phases, loop.iteration.graph.root
        self.isa = instructions_for(self.writer, unit, lanes_of(loop.phases, unit), _masked_widths(loop.phases))
        self.prices = Prices(unit, loop.phases)
        self.count, self.values = Var(Symbol("count")), dict[Node, Expr]()
        self.end = self.count
        is_real = (
            isinstance(one.type, Float) for node in speculative(self.phases) if node.mask for one in node.operands
        )
        #: Speculative work may raise exceptions that the source does not. Those are taken back unless the exit aborts.
        self.may_raise = unit.target.traps and any(is_real)
        self.restores_flags = self.may_raise and any(n.op == "exit" and not n.detail for n in self.phases.vector)
        self.has_effects = bool(self.phases.stores or self.phases.parts or self.phases.reductions or loop.cells)

    def inputs(self) -> list[Symbol]:
        named = {
            node: Symbol(node.detail.symbol.name, node.type) for node in self.loop.invariants if node.op == "input"
        }
        self.values |= {node: Var(symbol) for node, symbol in named.items()} | {self.iteration.count: self.count}
        return list(named.values())

    def chunk(self, name: str, *, in_vectors: bool) -> CFunction:
        """Returns a function that runs the iterations from `first` to `end` without tests, and says how far it came."""
        writer, inputs, first, self.end = self.writer, self.inputs(), Var(Symbol("first")), Var(Symbol("end"))
        computed(writer, self.loop.invariants, self.values)
        self.values |= {one.node: self.values[one.start] for one in self.iteration.carried}
        done = writer.variable(first, "done")
        # The caller's errno is not this thread's.
        with self._errno_kept(self.unit.target.math_errno and any(map(sets_errno, self.phases.vector))):
            if in_vectors:
                self._groups(done, {}, {})
            else:
                self._iterations(done)
        code = legalize_shuffles((*writer.code, Return(done)), self.unit)
        return CFunction(
            name, INDEX, (first.symbol, self.end.symbol, self.count.symbol, *inputs), code, True, aliases=True
        )

    def _iterations(self, done: Var) -> None:
        writer, values = self.writer, self.values | {self.root: number(1, INT)}
        with writer.branch(binary("<", done, self.end), repeats=True):
            with writer.apart() as code:
                ScalarIteration(writer, values, done).write([*self.phases.vector, *self.phases.stores])
            writer.code += prevent_speculation(tuple(code), self.unit)
            if self.errno:
                writer.stop_if(self.errno)
            writer.assign(done, binary("+", done, 1))
        writer.code.append(Label(writer.stop))

    def function(self, name: str) -> CFunction:
        """Its parameters are the count, the inputs among the loop's `invariants`, and pointers to its `variables`.

        If it has lost time by its `balance`, it returns the complement of the number of iterations.
        """
        loop, writer, inputs = self.loop, self.writer, self.inputs()
        results = {one: Symbol("result", Pointer(one.node.type)) for one in loop.variables}
        self.prelude()
        variables = {one: writer.variable(self.values[one.start], _name(one)) for one in self.iteration.carried}
        partial = {
            one: writer.variable(self.isa.splat(neutral(op, one.node.type)), "partial")
            for one, op in self.phases.reductions.items()
        }
        done = writer.variable(number(0), "done")
        if self.balance:
            writer.assign(self.saved, number(0))
        with self._errno_kept(depends_on_order_of_errno(self.iteration, self.phases)):
            self._groups(done, variables, partial)
        for one, op in self.phases.reductions.items():
            writer.assign(variables[one], _folded(op, variables[one], partial[one], self.isa.lanes))
        for one, result in results.items():
            writer.assign(Load(Var(result), one.node.type), variables[one])
        self._store_cells(done, variables)
        has_lost = self.balance and binary("<", self.saved, self.balance.setup)
        writer.code.append(Return(Select(has_lost, Unary("~", done, INDEX), done, INDEX) if has_lost else done))
        parameters = (self.count.symbol, *inputs, *results.values())
        return CFunction(name, INDEX, parameters, legalize_shuffles(tuple(writer.code), self.unit), True, aliases=True)

    def prelude(self) -> None:
        """Makes each test before the first load that it does not need, which might follow a stale pointer."""
        writer, invariants = self.writer, self.loop.invariants
        may_fail = {
            node for node in invariants if node.op in ("load", "/", "%", "call") or isinstance(node.type, Float)
        }
        waiting = {test: needed_by([test]) & may_fail for test in self.loop.protection.tests}
        for node in (*(one for one in invariants if one in may_fail), None):
            for test in [one for one, needs in waiting.items() if needs <= self.values.keys()]:
                computed(writer, [test], self.values)
                writer.code.append(Branch(Unary("!", self.values[test], INT), (Return(number(0)),), unlikely=True))
                del waiting[test]
            computed(writer, [node] if node else invariants, self.values)

    def _groups(self, done: Var, variables: dict[Carried, Var], partial: dict[Carried, Var]) -> None:
        writer, isa, width = self.writer, self.isa, number(self.isa.lanes)

        def group(mask: Expr, lanes: Expr) -> None:
            values = self.values | {self.root: mask}
            vectors = VectorPhase(isa, values, done, lanes, self.prices)
            self._group(vectors, ScalarPhases(isa, values, variables, done), variables, partial)

        if isinstance(isa, Avx2) and not self.iteration.graph.has_exits:
            with writer.branch(binary("<=", binary("+", done, width), self.end), repeats=True):
                group(isa.full, width)
                writer.assign(done, binary("+", done, width))
            writer.code.append(Label(writer.stop))
            return
        lanes = writer.variable(width, "lanes")
        mask = writer.variable(isa.first_lanes(lanes), "mask")
        flags = writer.variable(self._flags(mask), "flags") if self.may_raise else None
        if flags:
            is_trapping = binary("!=", binary("&", flags, _EXCEPTION_MASKS), _EXCEPTION_MASKS)
            writer.code.append(Branch(is_trapping, (Return(number(0)),), unlikely=True))
        flags = flags if self.restores_flags else None
        with writer.branch(binary("<", done, self.end), repeats=True):
            if isinstance(isa, Avx2) and not (flags and self.has_effects):
                with writer.branch(binary("<=", binary("+", done, width), self._end_of_run(done)), repeats=True):
                    group(isa.full, width)
                    writer.assign(done, binary("+", done, width))
                writer.code.append(Branch(binary("==", done, self.count), (Goto(None),)))
            self._limit_lanes(done, lanes, mask)
            if flags and self.has_effects:
                writer.assign(flags, self._flags(mask))
            group(mask, lanes)
            writer.assign(done, binary("+", done, lanes))
        writer.code.append(Label(writer.stop))
        if flags:
            with writer.branch(binary("&&", binary("<", done, self.count), binary("!=", self._flags(mask), flags))):
                writer.code.append(CallStatement(Call("ia32_ldmxcsr", (flags,), VOID)))
                if not self.has_effects:
                    writer.assign(done, number(0))

    def _flags(self, mask: Var) -> Expr:
        """Reads MXCSR. The mask seems to change there, so that no operation under it can come earlier."""
        constraint = Const('"+k"' if isinstance(mask.type, Int) else '"+x"', VOID)
        flags = self.writer.variable(Call(".flags", (), UNSIGNED))
        self.writer.assign(mask, Primitive("pinned", (mask, constraint), mask.type))
        return flags

    def _rooms(self, done: Var) -> Iterator[tuple[Expr, int]]:
        """Yields, for each speculative load, how many bytes it may move on within its page, and its stride."""
        for load in (n for n in speculative(self.phases) if n.op == "load" and ITERATION in n.detail.address.symbols()):
            address = address_of(load.detail, self.values[load.operands[0]], self.values[load.operands[1]], done)
            into = cast(binary("&", address, PAGE_BYTES - 1), INDEX)
            room = self.writer.variable(binary("-", number(PAGE_BYTES - load.detail.bytes), into), "room")
            yield room, step_of(load.detail.address).constant

    def _end_of_run(self, done: Var) -> Var:
        """Returns the iteration at which the loop ends, or a speculative load leaves its page."""
        ends = [self.count, *(binary("+", done, _fitting(room, stride)) for room, stride in self._rooms(done))]
        return self.writer.variable(reduce(lambda a, b: Call(".min", (a, b), INDEX), ends), "end")

    def _limit_lanes(self, done: Var, lanes: Var, mask: Var) -> None:
        """Ends a group with the last iteration, or before a speculative load would leave its first lane's page."""
        writer, isa, rooms = self.writer, self.isa, list(self._rooms(done))
        if rooms:
            writer.assign(lanes, number(isa.lanes))
            writer.assign(mask, isa.first_lanes(number(isa.lanes)))
        with writer.branch(binary("<", binary("-", self.end, done), isa.lanes), unlikely=True):
            writer.assign(lanes, binary("-", self.end, done))
            writer.assign(mask, isa.first_lanes(lanes))
        for room, stride in rooms:
            with writer.branch(binary("<", room, stride * (isa.lanes - 1)), unlikely=True):
                writer.assign(lanes, Call(".min", (lanes, _fitting(room, stride)), INDEX))
                writer.assign(mask, isa.first_lanes(lanes))

    def _group(
        self, vectors: VectorPhase, scalars: ScalarPhases, variables: dict[Carried, Var], partial: dict[Carried, Var]
    ) -> None:
        phases, writer, values = self.phases, self.writer, vectors.values
        recurrences, ahead = scalars.head(phases.head) if phases.head else ({}, {})
        values |= recurrences | {one.node: vector for one, vector in partial.items()}
        by_node = {one.node: variable for one, variable in variables.items()}
        values |= {node: by_node[node.detail] for node in phases.vector if node.op == "current"}
        parts = [part for part in (phases.tail, *phases.finals) if part]
        later = [one for part in parts for one in (*part.inputs, part.mask, part.filter) if one]
        later += [one for store in phases.stores for one in store.inputs] + [one.end for one in partial]
        later += self.balance.branches if self.balance else ()
        if self.balance:
            leeway = binary("*", binary(">>", self.count, 4), self.balance.leeway)
            writer.stop_if(binary("<", self.saved, binary("-", number(-self.balance.start), leeway)))
        vectors.write(phases.vector, self.root, later, may_move_loads=not self.iteration.graph.has_exits)
        if self.errno:
            writer.stop_if(self.errno)
        if self.balance:
            self._add_to_balance(self.balance, values)
        if phases.tail:
            scalars.tail(phases.tail)
        for part in phases.finals:
            scalars.final(part)
        vectors.write(phases.stores, self.root, (), may_move_loads=False)
        for one, vector in partial.items():
            writer.assign(vector, self.isa.blend(values[self.root], vectors.vector(one.end), vector))
        for one, value in ahead.items():
            writer.assign(variables[one], value)

    def _add_to_balance(self, balance: Balance, values: dict[Node, Expr]) -> None:
        total = binary("+", self.saved, balance.by_group)
        for branch, (each, once) in balance.branches.items():
            count = self.writer.variable(cast(Call("popcount", (self.isa.bits(values[branch]),), INT), INDEX), "taken")
            cost = binary("*", cast(binary("!=", count, 0), INDEX), once)
            total = binary("+", total, binary("-", binary("*", count, each), cost))
        self.writer.assign(self.saved, total)

    @contextmanager
    def _errno_kept(self, is_needed: bool) -> Iterator[None]:
        """Gives up a group that sets `errno`, so that the original loop sets it in its own order."""
        if not is_needed:
            yield
            return
        self.errno = Load(self.writer.variable(Call(".errno", (), Pointer(INT)), "errno_at"), INT)
        before = self.writer.variable(self.errno, "before")
        self.writer.assign(self.errno, number(0, INT))
        yield
        self.writer.assign(self.errno, before)

    def _store_cells(self, done: Var, variables: dict[Carried, Var]) -> None:
        for one in self.loop.cells:
            value = advanced(one, self.values, done) if one.step else variables[one]
            origin, stride = (self.values[node] for node in one.start.operands)
            with self.writer.branch(done):
                self.writer.assign(
                    place_of(address_of(one.start.detail, origin, stride, done), one.type), cast(value, one.type)
                )


def advanced(induction: Carried, values: dict[Node, Expr], done: Expr) -> Expr:
    """Returns, as a `WORD`, what an induction variable holds after this many iterations."""
    assert induction.step
    return binary("+", cast(values[induction.start], WORD), binary("*", cast(done, WORD), values[induction.step]))


def _masked_widths(phases: Phases) -> list[int]:
    nodes = [node for node in (*phases.vector, *phases.stores) if node.variance is Variance.VARYING]
    masked = (node for node in nodes if node.op in ("select", "capture", *COMPARISONS) or not is_coherent(node.mask))
    return [node.operands[0].type.bits if node.op in COMPARISONS else node.type.bits for node in masked]


def _fitting(room: Expr, stride: int) -> Expr:
    """Returns how many iterations stay within so many bytes of the first."""
    return binary("+", binary("/", Call(".max", (room, number(0)), INDEX), stride), 1)


def _name(carried: Carried) -> str:
    return carried.place.name if isinstance(carried.place, Symbol) else "cell"


def _folded(op: str, total: Var, partial: Var, lanes: int) -> Expr:
    assert isinstance(total.type, Int | Float)
    kind = unsigned(total.type) if isinstance(total.type, Int) else total.type
    terms: Sequence[Expr] = [total, *(Primitive("lane", (partial,), total.type, (lane,)) for lane in range(lanes))]
    return cast(reduce(lambda left, right: binary(op, left, right), (cast(term, kind) for term in terms)), total.type)
