"""This interval analysis bounds the values of integer expressions. At worst, the type gives the bounds."""

from __future__ import annotations

from collections.abc import Callable
from operator import add, mul, sub
from typing import NamedTuple

from pace.aap.facts.calls import Calls, Flow, is_label_or_jump, writes
from pace.ir.effects import descend, target
from pace.ir.expr import Binary, Cast, Const, Expr, Select, Unary, Var
from pace.ir.source import Loop, Statement, Store
from pace.ir.types import Int, Symbol

#: A value is followed through at most this many variables.
_MAX_CHAIN = 24
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {"+": add, "-": sub, "*": mul}


class Interval(NamedTuple):
    """An interval is the set { x : low <= x <= high } of integers."""

    low: int
    high: int

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high


def _type_range(kind: object) -> Interval:
    return Interval(kind.lowest, kind.highest) if isinstance(kind, Int) else Interval(-1 << 200, 1 << 200)


def _hull(*parts: Interval) -> Interval:
    return Interval(min(part.low for part in parts), max(part.high for part in parts))


class InductionVariable(NamedTuple):
    """An induction variable is a loop's counter that moves in one direction, and does not wrap around."""

    counter: Symbol
    #: These are the values that it has in the loop's body, and its least step.
    values: Interval
    step: int


class Intervals:
    """This is the interval analysis of one file. It follows values into the parameters of static functions."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._variables: dict[Symbol, Interval] = {}
        self._loops: dict[int, InductionVariable | None] = {}
        self._depth = 0

    def of(self, expr: Expr, flow: Flow, where: Statement) -> Interval:
        """Returns an interval that holds every value that the expression can have at the statement `where`."""
        type_range = _type_range(expr.type)
        found = self._exact(expr, flow, where) if isinstance(expr.type, Int) else None
        return found if found and found.within(type_range) else type_range

    def _exact(self, expr: Expr, flow: Flow, where: Statement) -> Interval | None:
        """Returns the interval as if nothing wrapped around, or None if it is not known."""
        match expr:
            case Const(int(value)):
                return Interval(value, value)
            case Var(symbol):
                loops = (self.induction_variable(loop, flow) for loop in reversed(flow.loops_around[id(where)]))
                induction = next((one for one in loops if one and one.counter is symbol), None)
                return induction.values if induction else self._variable(symbol, flow)
            case Cast(operand):
                return self.of(operand, flow, where)
            case Unary("-", operand):
                low, high = self.of(operand, flow, where)
                return Interval(-high, -low)
            case Select(_, then, otherwise):
                return _hull(self.of(then, flow, where), self.of(otherwise, flow, where))
            case Binary(op, left, right) if isinstance(left.type, Int):
                return _operate(op, self.of(left, flow, where), self.of(right, flow, where))
        return None

    def _variable(self, symbol: Symbol, flow: Flow) -> Interval:
        if symbol not in self._variables:
            # This stands while the value is worked out, in case it depends on itself.
            self._variables[symbol] = _type_range(symbol.type)
            self._depth += 1
            store = flow.single_store.get(symbol)
            if self._depth <= _MAX_CHAIN and isinstance(store, Store):
                self._variables[symbol] = self.of(store.value, flow, store)
            elif self._depth <= _MAX_CHAIN and symbol in flow.invariant_parameters:
                sites = self._calls.all_sites(flow.function) or []
                passed = [(site, site.call.arguments[flow.invariant_parameters[symbol]]) for site in sites]
                if passed and all(value.type == symbol.type for _, value in passed):
                    self._variables[symbol] = _hull(*(self.of(value, *site) for site, value in passed))
            self._depth -= 1
        return self._variables[symbol]

    def induction_variable(self, loop: Loop, flow: Flow) -> InductionVariable | None:
        """Returns the counter of `for (i = first; i < bound; i += step)` or of its like downwards, or else None."""
        if id(loop) not in self._loops:
            self._loops[id(loop)] = None
            self._loops[id(loop)] = self._induction_variable(loop, flow)
        return self._loops[id(loop)]

    def _induction_variable(self, loop: Loop, flow: Flow) -> InductionVariable | None:
        test = loop.condition
        if not isinstance(test, Binary) or test.op not in ("<", "<=", ">", ">="):
            return None
        tested, rises = _uncast(test.left), test.op[0] == "<"
        if not isinstance(tested, Var) or not isinstance(test.left.type, Int):
            return None
        counter, repeated = tested.symbol, (*loop.test, *loop.body, *loop.step)
        starts, steps = (
            [s for s in part if isinstance(s, Store) and target(s) is counter] for part in (loop.start, loop.step)
        )
        if (len(starts), len(steps), writes(loop.start)[counter], writes(repeated)[counter]) != (1, 1, 1, 1):
            return None
        change = _uncast(steps[0].value)
        if not isinstance(change, Binary) or change.op != ("+" if rises else "-") or _uncast(change.left) != tested:
            return None
        first, bound, step = (self.of(part, flow, loop) for part in (starts[0].value, test.right, change.right))
        margin = len(test.op) == 1
        values = Interval(first.low, bound.high - margin) if rises else Interval(bound.low + margin, first.high)
        passed = (
            Interval(values.low, values.high + step.high) if rises else Interval(values.low - step.high, values.high)
        )
        reached = _hull(first, passed)
        if step.low < 0 or values.low > values.high or any(map(is_label_or_jump, descend(repeated))):
            return None
        fits = all(reached.within(_type_range(part.type)) for part in (tested, test.left, change))
        return InductionVariable(counter, values, step.low) if fits and isinstance(change.type, Int) else None


def _uncast(expr: Expr) -> Expr:
    return expr.operand if isinstance(expr, Cast) else expr


def _operate(op: str, left: Interval, right: Interval) -> Interval | None:
    if op in _ARITHMETIC:
        corners = [_ARITHMETIC[op](one, other) for one in left for other in right]
        return Interval(min(corners), max(corners))
    if op == "&" and max(left.low, right.low) >= 0:
        return Interval(0, min(part.high for part in (left, right) if part.low >= 0))
    if left.low < 0 or right.low < 0:
        return None
    if op == "/" and right.low:
        return Interval(left.low // right.high, left.high // right.low)
    if op == "%" and right.low:
        return Interval(0, min(left.high, right.high - 1))
    if op == ">>" and right.high < 32:
        return Interval(left.low >> right.high, left.high >> right.low)
    if op == "<<" and right.high < 32:
        return Interval(left.low << right.low, left.high << right.high)
    return None
