"""This module estimates trip counts: from a loop's bounds where they are known, or else from its static features.

Stored models name the features, so a feature's name keeps its meaning.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from math import inf, log2, log10
from typing import NamedTuple, Protocol

from pace.aap.facts.calls import Calls, Flow
from pace.aap.facts.intervals import Intervals
from pace.ir.effects import blocks, descend, nodes, target, variables
from pace.ir.expr import (
    COMPARISONS,
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Load,
    Member,
    Offset,
    Select,
    Var,
    and_operands,
    walk,
)
from pace.ir.reasons import Construct
from pace.ir.source import Declare, Foreign, If, Invoke, Jump, Loop, Statement, Store
from pace.ir.types import ArrayOf, Float, Int, Pointer, Record, Symbol, Type, Void

#: Without a model, a loop whose trip count is not known is taken to run this often.
LIKELY_TRIPS = 100
#: A greater trip count than this is not believed.
_MOST_TRIPS = 1 << 20
#: This prefix marks the features that need a function's callers to be in its file.
CALLERS = "callers"
#: A bound is followed through at most so many variables, and a nest through so many calls.
_MAX_CHAIN, _MAX_CALLS = 3, 5
_SCALING = frozenset({"*", "/", "<<", ">>"})
_BITWISE = frozenset({"&", "|", "^", "<<", ">>"})

Features = dict[str, float]


class TripCountModel(Protocol):
    """A trip-count model estimates how often a loop runs from the loop's static features.

    It is pickled for the worker processes. Its `repr` is part of the key of a cached summary, so it must be the same in
    every process, and must differ between models that predict differently.
    """

    def predict(self, features: Mapping[str, float]) -> float:
        """Returns the logarithm to base 10 of the mean number of iterations for each entry of the loop."""


class Trips:
    """This class estimates the trip counts of the loops of one file."""

    def __init__(self, calls: Calls, intervals: Intervals) -> None:
        self._calls, self._intervals = calls, intervals
        self._above, self._below = cache(self._loops_above), cache(self._loops_below)

    def known(self, loop: Loop, flow: Flow) -> int | None:
        """Returns the trip count that interval analysis gives, or None if it gives no plausible one."""
        induction = self._intervals.induction_variable(loop, flow)
        trips = (induction.values.high - induction.values.low) // max(induction.step, 1) + 1 if induction else 0
        return trips if 0 < trips <= _MOST_TRIPS else None

    def estimated(self, flow: Flow, model: TripCountModel | None) -> dict[int, float]:
        """Maps the `id` of each of the function's loops to its trip count."""
        found: dict[int, float] = {id(loop): self.known(loop, flow) or LIKELY_TRIPS for loop in _loops(flow)}
        if model:
            estimates = ((loop, 10 ** max(model.predict(features), 0)) for loop, features in self.unbounded(flow))
            found.update((id(loop), min(estimate, _MOST_TRIPS)) for loop, estimate in estimates)
        return found

    def unbounded(self, flow: Flow) -> Iterator[tuple[Loop, Features]]:
        """Yields each loop whose trip count is not known, with its features.

        No feature depends on an identifier's spelling, and a feature that is left out is 0.
        """
        if not (loops := [loop for loop in _loops(flow) if not self.known(loop, flow)]):
            return
        function, callers = _LoopFeatures(flow), self._callers(flow)
        for loop in loops:
            callees = {one.callee for one in descend((*loop.test, *loop.body)) if isinstance(one, Invoke)}
            below = max((self._below(callee, _MAX_CALLS) for callee in callees), default=0)
            found = function.describe(loop) | callers | {"loops in callees": below}
            yield loop, {name: round(float(value), 3) for name, value in found.items() if value}

    def _callers(self, flow: Flow) -> Features:
        """Returns the features of the call sites. What runs inside the loops of its callers tends to be short."""
        depth, is_whole = self._above(flow.function.name, _MAX_CALLS)
        return _prefixed(CALLERS, {"loops": depth, "are outside loops": is_whole and not depth})

    def _loops_above(self, name: str, budget: int) -> tuple[int, bool]:
        """Returns the most loops around a call of the function, and whether all paths from `main` to it were seen."""
        flow = self._calls.flow(name)
        sites = self._calls.sites(name) if flow and budget else None
        if not sites:
            return 0, name == "main"
        depth, is_whole = 0, name in self._calls.index.statics
        for caller, call in sites:
            above, is_seen = self._above(caller.function.name, budget - 1)
            is_repeated = caller is flow
            depth = max(depth, len(caller.loops_around[id(call)]) + (1 if is_repeated else above))
            is_whole &= is_seen
        return min(depth, _MAX_CALLS), is_whole

    def _loops_below(self, name: str, budget: int) -> int:
        """Returns how deeply the loops of a function of this file and of its callees are nested."""
        flow = self._calls.flow(name) if budget and name in self._calls.index.functions else None
        if flow is None:
            return 0
        own = (len(flow.loops_around[id(loop)]) + 1 for loop in _loops(flow))
        called = (
            len(flow.loops_around[id(call)]) + self._below(callee, budget - 1)
            for callee, calls in flow.invokes.items()
            for call in calls
        )
        return min(max((*own, *called), default=0), _MAX_CALLS)


class _ExitTest(NamedTuple):
    """An exit test is the comparison that ends a counted loop. A bare `n--` has no bound."""

    counter: Symbol
    bound: Expr | None


class _LoopFeatures:
    """This class extracts the features of loops that their own function shows."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._position = {id(statement): position for position, statement in enumerate(flow.statements)}
        self._stores: dict[Symbol, list[int]] = {}
        self._branches = {id(statement): 0 for statement in flow.function.body}
        self._height: dict[int, int] = {}
        for position, statement in enumerate(flow.statements):
            if not isinstance(statement, Declare) and (symbol := target(statement)):
                self._stores.setdefault(symbol, []).append(position)
            branches = self._branches[id(statement)] + isinstance(statement, If | Foreign)
            self._branches.update((id(inner), branches) for block in blocks(statement) for inner in block)
        for statement in reversed(flow.statements):
            below = (self._height[id(inner)] for block in blocks(statement) for inner in block)
            self._height[id(statement)] = max(below, default=0) + isinstance(statement, Loop)
        loops = _loops(flow)
        self._bounds = Counter(_uncast(loop.condition.right) for loop in loops if isinstance(loop.condition, Binary))
        products = (node for node in nodes(flow.function.body) if isinstance(node, Binary) and node.op == "*")
        self._factors = {_uncast(side) for node in products for side in (node.left, node.right)}
        self._function = _prefixed("function", _instruction_mix(flow.function.body)) | {
            "function loops": len(loops),
            "function returns": not isinstance(flow.function.result, Void),
            "function recurs": flow.function.name in flow.invokes,
        }

    def describe(self, loop: Loop) -> Features:
        repeated, around = (*loop.test, *loop.body, *loop.step), self._flow.loops_around[id(loop)]
        changed = {symbol for one in descend(repeated) if (symbol := target(one))}
        found = (
            self._function
            | _prefixed("body", _instruction_mix(repeated))
            | _prefixed("test", _condition(loop, changed))
        )
        found |= {
            "depth": len(around),
            "height": self._height[id(loop)],
            "nest height": self._height[id(around[0] if around else loop)],
            "branches around": self._branches[id(loop)],
            "exits": _exits(loop),
            "has start": bool(loop.start),
            "has step": bool(loop.step),
        }
        if test := self._test(loop, changed):
            found |= self._counting(loop, test, changed)
        return found

    def _test(self, loop: Loop, changed: set[Symbol]) -> _ExitTest | None:
        # `while (n--)` tests a copy of the counter.
        copies = {target(one): one.value for one in loop.test if isinstance(one, Store)}
        for part in and_operands(loop.condition):
            sides: list[tuple[Expr, Expr | None]] = [(part, None)]
            if isinstance(part, Binary) and part.op in COMPARISONS:
                sides = [(part.left, part.right), (part.right, part.left)]
            for side, bound in sides:
                moving = _uncast(side)
                moving = _uncast(copies.get(moving.symbol, moving)) if isinstance(moving, Var) else moving
                moving = _uncast(moving.left) if isinstance(moving, Binary) else moving
                if isinstance(moving, Var) and moving.symbol in changed:
                    return _ExitTest(moving.symbol, bound)
        return None

    def _counting(self, loop: Loop, test: _ExitTest, changed: set[Symbol]) -> Features:
        counter, bound = test
        begun = self._position[id(loop)] + 1 + len(list(descend(loop.start)))
        updates = [one for one in descend((*loop.test, *loop.body, *loop.step)) if target(one) is counter]
        found: Features = {f"step {_step(one, counter)}": 1 for one in updates}
        found["step count"] = len(updates)
        found["step is conditional"] = all(self._branches[id(one)] > self._branches[id(loop)] for one in updates)
        found[f"counter {_type_class(counter.type)}"] = 1
        found |= _prefixed("indexes", _indexed(loop, counter))
        found["counter is unused"] = counter not in variables(*nodes(loop.body))
        latest = self._latest(counter, begun)
        first = latest.value if isinstance(latest, Store) else Var(counter)
        ends = [first] if bound is None else [first, bound]
        # A loop may count up to its size or down from it, so both ends are described together.
        found |= {f"end {origin}": 1 for origin in self._origins(ends, loop, begun)}
        constants = [abs(end.value) for end in map(_uncast, ends) if isinstance(end, Const) and type(end.value) is int]
        found["end constant"] = log2(1 + max(constants, default=0))
        found["starts at zero"] = isinstance(zero := _uncast(first), Const) and zero.value == 0
        if bound is not None:
            found["bound moves"] = not changed.isdisjoint(variables(bound))
            found["ends share a variable"] = not variables(first).isdisjoint(variables(bound))
            if not isinstance(bound := _uncast(bound), Const):
                found["bound is shared"] = max(self._bounds[bound] - 1, 0)
                found["bound is a stride"] = bound in self._factors
        return found

    def _latest(self, symbol: Symbol, position: int) -> Statement | None:
        """Returns the last assignment that stands before a position, whichever branch it is in."""
        positions = self._stores.get(symbol, [])
        before = bisect_left(positions, position)
        return self._flow.statements[positions[before - 1]] if before else None

    def _origins(self, values: list[Expr], loop: Loop, position: int) -> Iterator[str]:
        """Yields where the values come from, and what is done to them on the way."""
        outer = {target(one) for around in self._flow.loops_around[id(loop)] for one in around.step}
        pending, seen = [(value, position, 0) for value in values], set[tuple[Symbol, int]]()
        while pending:
            expr, position, chain = pending.pop()
            match expr := _uncast(expr):
                case Var(symbol) if (symbol, position) not in seen:
                    seen.add((symbol, position))
                    latest = self._latest(symbol, position)
                    if symbol in outer:
                        yield "outer counter"
                    elif not isinstance(latest, Store):
                        yield "call" if latest else "parameter"
                    else:
                        yield from ["reassigned"] * (len(self._stores[symbol]) > 1 and chain > 0)
                        pending += [(latest.value, self._position[id(latest)], chain + 1)] * (chain < _MAX_CHAIN)
                case Load(address):
                    indexed = any(isinstance(node, Offset) for node in walk(address))
                    yield "element" if indexed else "global" if isinstance(address, AddressOf) else "member"
                    yield from ["narrow"] * (isinstance(expr.type, Int) and expr.type.bits < 32)
                case Binary(op, left, right) if op not in COMPARISONS:
                    yield _operation(op, has_constant=any(isinstance(_uncast(side), Const) for side in (left, right)))
                    pending += ((side, position, chain) for side in (left, right))
                case Select(_, left, right) | Offset(left, right):
                    yield "choice" if isinstance(expr, Select) else "+"
                    pending += ((side, position, chain) for side in (left, right))


def _operation(op: str, *, has_constant: bool) -> str:
    if op in ("*", "+", "-"):
        return op if not has_constant else "* constant" if op == "*" else "+ constant"
    return "remainder" if op in ("%", "&") else "<<" if op == "<<" else "/"


def _loops(flow: Flow) -> list[Loop]:
    return [one for one in flow.statements if isinstance(one, Loop)]


def _prefixed(group: str, found: Features) -> Features:
    return {f"{group} {name}": value for name, value in found.items()}


def _uncast(expr: Expr) -> Expr:
    while isinstance(expr, Cast):
        expr = expr.operand
    return expr


def _type_class(kind: Type) -> str:
    if isinstance(kind, Int):
        return "byte" if kind.bits == 8 else "long" if kind.bits > 32 else "integer"
    return {Float: "real", Pointer: "pointer", Record: "record", ArrayOf: "row"}.get(type(kind), "other")


def _instruction_mix(block: Iterable[Statement]) -> Features:
    """Returns the size of the code, and the share of each kind of statement and operation."""
    statements, operations = Counter[str](), Counter[str]()
    for one in descend(block):
        statements["stores" if isinstance(one, Store) and isinstance(one.target, Load) else type(one).__name__] += 1
    for node in nodes(block):
        if isinstance(node, Load):
            operations[f"{_type_class(node.type)} accesses"] += 1
        elif isinstance(node, Member | Offset):
            operations["members" if isinstance(node, Member) else "subscripts"] += 1
        elif isinstance(node, Binary | Call):
            is_bitwise = isinstance(node, Binary) and node.op in _BITWISE
            operations["real" if isinstance(node.type, Float) else "bitwise" if is_bitwise else "arithmetic"] += 1
    kinds = {"stores": "stores", "calls": "Invoke", "branches": "If", "jumps": "Jump", "unmodelled": "Foreign"}
    found = {name: statements[kind] / max(statements.total(), 1) for name, kind in kinds.items()}
    found |= {name: count / operations.total() for name, count in operations.items()}
    return found | {"size": log10(1 + operations.total())}


def _condition(loop: Loop, changed: set[Symbol]) -> Features:
    condition = loop.condition
    found: Features = {"parts": len(and_operands(condition)), "is constant": isinstance(condition, Const)}
    found["calls"] = any(isinstance(one, Invoke | Foreign) for one in descend(loop.test))
    for part in and_operands(condition):
        op, left = (part.op, part.left) if isinstance(part, Binary) and part.op in COMPARISONS else ("!=", part)
        found["equal" if op == "==" else "unequal" if op == "!=" else "ordered"] = 1
        found[f"compares {_type_class(_uncast(left).type)}"] = 1
    for node in (*walk(condition), *nodes(loop.test)):
        if isinstance(node, Load) and not changed.isdisjoint(variables(node.address)):
            found["reads data"] = found[f"reads {_type_class(node.type)}"] = 1
    return found


def _exits(loop: Loop) -> int:
    """Counts the statements that may leave the loop early."""
    inside = list(descend(loop.body))
    inner = {id(one) for nested in inside if isinstance(nested, Loop) for one in descend(nested.body)}
    jumps = (one for one in inside if isinstance(one, Jump))
    leaving = sum(one.keyword == "return" or (one.keyword == "break" and id(one) not in inner) for one in jumps)
    return leaving + sum(isinstance(one, Foreign) and one.cause.kind is Construct.GOTO for one in inside)


def _step(update: Statement, counter: Symbol) -> str:
    match _uncast(update.value) if isinstance(update, Store) else None:
        case Binary(op) if op in _SCALING:
            return "scales"
        case Binary("+" | "-" as op, _, amount) if isinstance(_uncast(amount), Const):
            return _stride(op, amount)
        case Offset(_, amount) if isinstance(_uncast(amount), Const):
            return _stride("+", amount)
        case Binary("+" | "-") | Offset():
            return "varies"
        case Load(address) if counter in variables(address):
            return "follows a link"
    return "other"


def _stride(op: str, amount: Expr) -> str:
    value = next(node.value for node in walk(amount) if isinstance(node, Const))
    if value not in (1, -1):
        return "is long"
    return "up" if (op == "+") == (value == 1) else "down"


def _indexed(loop: Loop, counter: Symbol) -> Features:
    """Returns features of what the counter subscripts or points to."""
    found: Features = {_type_class(counter.type.target): 1} if isinstance(counter.type, Pointer) else {}
    for node in nodes((*loop.test, *loop.body)):
        if isinstance(node, Offset) and isinstance(node.type, Pointer) and counter in variables(node.index):
            parts = list(walk(node.index))
            found[_type_class(node.type.target)] = 1
            if any(isinstance(part, Load) and counter in variables(part) for part in parts):
                found["indirectly"] = 1
            elif any(isinstance(part, Binary) and part.op == "*" and counter in variables(part) for part in parts):
                found["with a stride"] = 1
            elif len(variables(node.index)) > 1:
                found["with an offset"] = 1
            match _uncast(node.pointer).type:
                case Pointer(ArrayOf(element, int(extent))):
                    # C forgets the first extent of a parameter, but the length of its rows is a hint too.
                    name = "fixed extent" if element == node.type.target else "rows of fixed extent"
                    found[name] = min(found.get(name, inf), log2(1 + extent))
    return found
