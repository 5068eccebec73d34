"""Turns a run of scalar actions into the same actions on vectors, lane by lane the same operations.

The primitives that this and later stages make:

    splat x             every lane is x                 lanes a b ...     a vector of these scalars
    lane v [n]          one lane of v                   shuffle a b [..]  lanes picked from a and b
    bits x              the same bits as another type   blend m a b       a where the mask is set, else b
    convert v           each lane cast, as C would

A *mask* is a vector of signed integers, each 0 or -1. A `When` on a mask survives until `pace.tao.masks`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pace.ir import libm
from pace.ir.expr import (
    COMPARISONS,
    Action,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Primitive,
    Select,
    Slice,
    Unary,
    Var,
    When,
    assignments,
    evaluated,
    substitute,
    symbols,
)
from pace.ir.loops import Code, Run, actions, map_runs
from pace.ir.poly import poly
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, Float, Int, Scalar, Symbol, Type, Vector
from pace.tao.memory import assigned, stride_along, surely_evaluated
from pace.tao.narrow import narrow
from pace.tao.unit import VectorUnit

SIGNED = {8: Int("signed char", 8, True), 16: Int("short", 16, True), 32: INT, 64: INDEX}


class Unvectorizable(Exception):
    """The message completes the phrase "it cannot be vectorized, because ..."."""


def mask_type(kind: Vector) -> Vector:
    return Vector(SIGNED[kind.element.bits], kind.lanes)


def vector_type(expr: Expr) -> Vector:
    assert isinstance(expr.type, Vector)
    return expr.type


def lane(vector: Expr, number: int) -> Expr:
    if isinstance(vector, Primitive) and vector.op in ("splat", "lanes"):
        return vector.operands[number % len(vector.operands)]
    return Primitive("lane", (vector,), vector_type(vector).element, (number,))


def convert(vector: Expr, element: Scalar) -> Expr:
    source = vector_type(vector)
    kind = Vector(element, source.lanes)
    if source == kind:
        return vector
    same_bits = isinstance(element, Int) and isinstance(source.element, Int) and element.bits == source.element.bits
    return Primitive("bits" if same_bits else "convert", (vector,), kind)


def blend(mask: Expr, then: Expr, otherwise: Expr) -> Expr:
    kind = vector_type(then)
    return Primitive("blend", (convert(mask, mask_type(kind).element), then, otherwise), kind)


def natural_lanes(body: Iterable[Action], counter: Symbol, unit: VectorUnit) -> int:
    """As many lanes as fill a register with the widest value that varies along the counter."""
    body = narrow(body)
    varying = assigned(body) | {counter}
    found = [*evaluated(body), *(a.target for a in assignments(body))]
    tests = {node for node in found if _is_test(node)}
    widths = [
        node.type.bits
        for node in found
        if isinstance(node.type, Int | Float) and node not in tests and not varying.isdisjoint(symbols(node))
    ]
    return max(2, unit.bytes * 8 // min(64, max(widths, default=64)))


def _is_test(expr: Expr) -> bool:
    return isinstance(expr, Binary | Unary) and (expr.op in COMPARISONS or expr.op in ("&&", "||", "!"))


def vectorize(code: Code) -> Code:
    """Rewrites every run that has an `across`. Variables assigned in such runs become vectors."""
    wide: dict[Symbol, Symbol] = {}

    def register(run: Run) -> Run:
        if run.across:
            for symbol in sorted(assigned(run.actions) - wide.keys(), key=lambda symbol: symbol.serial):
                wide[symbol] = Symbol(symbol.name, _widened(symbol.type, run.across[1]))
        return run

    map_runs(code, register)
    subscripted = {s for node in evaluated(actions(code)) if isinstance(node, Element) for s in symbols(node)}
    subscripted.update(*(symbols(a.target) for a in assignments(actions(code)) if isinstance(a.target, Element)))
    if not subscripted.isdisjoint(wide):
        raise Unvectorizable("a subscript depends on data")
    return map_runs(code, lambda run: _Widener(run, wide).run() if run.across else run)


def _widened(kind: Type, lanes: int) -> Vector:
    if kind in (FLOAT, DOUBLE) or (isinstance(kind, Int) and kind.name != "_Bool"):
        assert isinstance(kind, Int | Float)
        return Vector(kind, lanes)
    raise Unvectorizable(f"it computes with {getattr(kind, 'name', 'pointers')}")


class _Widener:
    def __init__(self, run: Run, wide: dict[Symbol, Symbol]) -> None:
        assert run.across
        self.counter, self.lanes = run.across
        self.source = narrow(run.actions)
        self.wide = wide
        #: What may be evaluated in every lane, because the source does so too.
        self.safe = set(surely_evaluated(self.source))
        #: Whether some lanes of the code at hand are switched off.
        self.masked = False
        self.output: list[Action] = []

    def run(self) -> Run:
        return Run(self.block(self.source))

    def block(self, block: Iterable[Action]) -> tuple[Action, ...]:
        outer, self.output = self.output, []
        for action in block:
            self.output.extend(list(self.action(action)))
        inner, self.output = self.output, outer
        return tuple(inner)

    def action(self, action: Action) -> Iterator[Action]:
        if isinstance(action, When):
            masked, safe = self.masked, self.safe
            if self.varies(action.condition):
                condition = self.named(self.mask(action.condition), "mask")
                self.masked = True
            else:
                condition = self.uniform(action.condition)
            branches = []
            for branch in (action.then, action.otherwise):
                self.safe = safe if self.masked else safe | set(surely_evaluated(branch))
                branches.append(self.block(branch))
            self.masked, self.safe = masked, safe
            yield When(condition, *branches)
        elif isinstance(action.target, Var):
            yield Assign(Var(self.wide[action.target.symbol]), self.vector(action.value))
        else:
            assert isinstance(action.target, Element)
            yield from self.store(action.target, self.vector(action.value))

    def store(self, target: Element, value: Expr) -> Iterator[Action]:
        if self.is_contiguous(target):
            yield Assign(Slice(target, _widened(target.type, self.lanes)), value)
            return
        if self.masked:
            raise Unvectorizable(f"it stores to {target.array.name} under a condition and with a stride")
        value = self.named(value, target.array.name)
        for number, element in enumerate(self.each_lane(target)):
            assert isinstance(element, Element)
            yield Assign(element, lane(value, number))

    def named(self, value: Expr, name: str) -> Expr:
        if isinstance(value, Var):
            return value
        variable = Var(Symbol(name, value.type))
        self.output.append(Assign(variable, value))
        return variable

    def varies(self, expr: Expr) -> bool:
        return any(symbol is self.counter or symbol in self.wide for symbol in symbols(expr))

    def is_contiguous(self, element: Element) -> bool:
        along_last = all(self.counter not in subscript.symbols() for subscript in element.subscripts[:-1])
        return along_last and stride_along(element, self.counter) == poly(1)

    def each_lane(self, expr: Expr) -> list[Expr]:
        return [substitute(expr, {self.counter: poly(self.counter) + number}) for number in range(self.lanes)]

    def require_safe(self, expr: Expr) -> None:
        """Lanes that the source would skip must not fault, divide or set errno."""
        if not self.masked or expr in self.safe:
            return
        if isinstance(expr, Element) and not expr.array.owned:
            raise Unvectorizable(f"it reads {expr.array.name} only under a condition")
        if isinstance(expr, Binary) and expr.op in ("/", "%") and not _is_plain_divisor(expr.right):
            raise Unvectorizable("it divides under a condition")
        if isinstance(expr, Call) and libm.family(expr.name) != "fabs":
            raise Unvectorizable(f"it calls {expr.name} under a condition")

    def uniform(self, expr: Expr) -> Expr:
        for node in evaluated([When(expr, ())]):
            self.require_safe(node)
        return expr

    def speculated(self, expr: Expr, as_mask: bool = False) -> Expr:
        masked, self.masked = self.masked, True
        result = self.mask(expr) if as_mask else self.vector(expr)
        self.masked = masked
        return result

    def vector(self, expr: Expr) -> Expr:
        kind = _widened(expr.type, self.lanes)
        if not self.varies(expr):
            return Primitive("splat", (self.uniform(expr),), kind)
        self.require_safe(expr)
        if _is_test(expr):
            return Unary("-", convert(self.mask(expr), kind.element), kind)
        match expr:
            case Var(symbol):
                return Var(self.wide[symbol])
            case Element() if self.is_contiguous(expr):
                return Slice(expr, kind)
            case Index(value) if not value.symbols().isdisjoint(self.wide):
                raise Unvectorizable("an index depends on data")
            case Index(value) if (slope := value.slope(self.counter)) is not None and kind.element.bits >= 32:
                # Unsigned arithmetic gives the low bits of every lane, whether or not the steps fit the type.
                modular = Vector(
                    Int(f"unsigned {SIGNED[kind.element.bits].name}", kind.element.bits, False), kind.lanes
                )
                steps = tuple(Index(slope * number, modular.element) for number in range(self.lanes))
                first = Primitive("splat", (Index(value, modular.element),), modular)
                return convert(Binary("+", first, Primitive("lanes", steps, modular), modular), kind.element)
            case Element() | Index():
                return Primitive("lanes", tuple(self.each_lane(expr)), kind)
            case Cast(operand) if _is_test(operand) and isinstance(kind.element, Int):
                return Unary("-", convert(self.mask(operand), kind.element), kind)
            case Cast(operand):
                return convert(self.vector(operand), kind.element)
            case Unary("-" | "~" as op, operand):
                return Unary(op, self.vector(operand), kind)
            case Binary(op, left, right):
                return Binary(op, self.vector(left), self.vector(_as(right, left.type)), kind)
            case Select(condition, then, otherwise):
                return blend(self.mask(condition), self.speculated(then), self.speculated(otherwise))
            case Call(name, (argument,)) if libm.family(name) == "fabs":
                bits = Primitive("bits", (self.vector(argument),), mask_type(kind))
                magnitude = Const(mask_element(kind).highest, mask_element(kind))
                keep = Primitive("splat", (magnitude,), mask_type(kind))
                return Primitive("bits", (Binary("&", bits, keep, mask_type(kind)),), kind)
            case Call(name, arguments):
                return Call(name, tuple(self.vector(argument) for argument in arguments), kind)
        raise Unvectorizable("it computes with complex numbers")

    def mask(self, test: Expr) -> Expr:
        if not self.varies(test):
            truth = Binary("!=", self.uniform(test), Const(0, INT), INT)
            return Primitive("splat", (Unary("-", truth, INT),), Vector(INT, self.lanes))
        match test:
            case Binary("&&" | "||" as op, left, right):
                first = self.mask(left)
                second = convert(self.speculated(right, as_mask=True), vector_type(first).element)
                return Binary(op[0], first, second, first.type)
            case Unary("!", operand):
                inner = self.mask(operand)
                return Unary("~", inner, inner.type)
            case Binary(op, left, right) if op in COMPARISONS:
                first = self.vector(left)
                return Binary(op, first, self.vector(right), mask_type(vector_type(first)))
        return self.mask(Binary("!=", test, Cast(Const(0, INT), test.type), INT))


def mask_element(kind: Vector) -> Int:
    return SIGNED[kind.element.bits]


def _as(expr: Expr, kind: Type) -> Expr:
    """A shift's count may have a type of its own; between vectors it may not."""
    return expr if expr.type == kind else Cast(expr, kind)


def _is_plain_divisor(divisor: Expr) -> bool:
    """An integer division by a positive constant is a multiplication, and cannot trap."""
    return isinstance(divisor, Const) and isinstance(divisor.type, Int) and int(divisor.value) > 0
