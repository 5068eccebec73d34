"""This module interprets a function either as it is written or with its nests as they were extracted.

The guard here is exact, so it lets through more than a compiled one does. Reading unmapped memory or a value that
was never stored is an error.
"""

import math
import operator
from itertools import product

from pace.ir.expr import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    IfThen,
    Index,
    Load,
    Member,
    Offset,
    Select,
    Unary,
    Var,
    writes,
)
from pace.ir.nest import NestLoop, statements
from pace.ir.poly import condition_symbols, conjuncts, holds
from pace.ir.source import Declare, If, Invoke, Jump, Loop, Store
from pace.ir.types import INDEX, ArrayOf, Float, Int, Pointer, Record, Symbol, Void

from pace.scop.tree import elements  # isort: skip

#: Tests keep their counters within this distance of zero.
REACH = 300
MAX_STEPS = 200_000

_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FUNCTIONS = {"fabs": abs, "sqrt": math.sqrt, "exp": math.exp, "fmax": max, "isgreater": operator.gt}


class Fault(Exception):
    """The program did something that C leaves undefined."""


class _Leave(Exception):
    """This exception carries a `break`, `continue` or `return`, with its value."""

    pass


def _convert(value, kind):
    if isinstance(kind, Float):
        return float(value)
    if isinstance(kind, Int):
        if not math.isfinite(value):
            raise Fault("conversion")
        return int(value != 0) if kind.name == "_Bool" else (int(value) - kind.lowest) % (1 << kind.bits) + kind.lowest
    return value % (1 << 64)


class Interpreter:
    """The interpreter's memory holds one value at each address. `nests` maps the start of a span to its nest."""

    def __init__(self, lookup, memory, nests=(), wraps=False):
        self.lookup, self.memory, self.nests, self.wraps = lookup, dict(memory), dict(nests), wraps
        self.seen, self.fast, self.steps = [], 0, 0
        self.objects, self.private, self.loads = {}, {}, None

    def call(self, function, arguments):
        env = dict(zip(function.parameters, arguments, strict=True))
        try:
            self.block(function.body, env)
        except _Leave as leave:
            return leave.args[1]

    def block(self, block, env):
        done = -1
        for statement in block:
            self.steps += 1
            if self.steps > MAX_STEPS:
                raise Fault("endless")
            match statement:
                case Declare(symbol):
                    env.pop(symbol, None)
                case Store(target, value):
                    self.store(target, self.value(value, env), env)
                case If(condition, then, otherwise):
                    self.block(then if self.value(condition, env) else otherwise, env)
                case Invoke(result, name, arguments):
                    given = [self.value(argument, env) for argument in arguments]
                    callee = self.lookup(name)
                    env[result] = self.call(callee, given) if callee else self.seen.append(given)
                case Jump(keyword, value):
                    raise _Leave(keyword, value and self.value(value, env))
                case Loop() if statement.span.start >= done:
                    nest = self.nests.get(statement.span.start)
                    if nest and self.nest(nest, env):
                        done = nest.span.end
                    else:
                        self.loop(statement, env)

    def loop(self, loop, env):
        self.block(loop.start, env)
        while self.block(loop.test, env) or self.value(loop.condition, env):
            try:
                self.block(loop.body, env)
            except _Leave as leave:
                if leave.args[0] == "return":
                    raise
                if leave.args[0] == "break":
                    return
            self.block(loop.step, env)

    def size(self, kind, env):
        match kind:
            case ArrayOf(element, extent):
                return (env[extent] if isinstance(extent, Symbol) else extent) * self.size(element, env)
            case Record(_, size):
                return size
        return 8 if isinstance(kind, Pointer) else 1 if isinstance(kind, Void) else kind.bits // 8

    def address(self, element, env):
        array = element.array
        at = env[array.base]
        for stride, subscript in zip(array.strides, element.subscripts, strict=True):
            if stride is None:
                at = self.read(self.memory, at + 8 * subscript.evaluate(env))
            else:
                at += stride.evaluate(env) * subscript.evaluate(env) * array.element.bits // 8
        return at

    def slot(self, place, env):
        if isinstance(place, Var):
            return env, place.symbol
        if isinstance(place, Load):
            at = self.value(place.address, env)
            return (self.private if at >= 1 << 50 else self.memory), at
        if place.array.base is None or place.array.owned:
            return self.private, (place.array, *(subscript.evaluate(env) for subscript in place.subscripts))
        at = self.address(place, env)
        return (self.private if at >= 1 << 50 else self.memory), at

    def read(self, table, key):
        if table.get(key) is None:
            raise Fault(f"read of {key}")
        return table[key]

    def store(self, target, value, env):
        table, key = self.slot(target, env)
        if table is self.memory:
            self.read(table, key)
        table[key] = value

    def value(self, expr, env):
        match expr:
            case Const(number):
                return float(number.rstrip("f")) if isinstance(number, str) else _convert(number, expr.type)
            case Var() | Load() | Element():
                table, key = self.slot(expr, env)
                if self.loads is not None and isinstance(expr, Load):
                    self.loads.add(key)
                return self.read(table, key)
            case Index(value, kind):
                return _convert(value.evaluate(env), kind)
            case Cast(operand, kind):
                return _convert(self.value(operand, env), kind)
            case Select(condition, then, otherwise):
                return self.value(then if self.value(condition, env) else otherwise, env)
            case Call(name, arguments):
                return _FUNCTIONS[name](*(self.value(argument, env) for argument in arguments))
            case AddressOf(symbol):
                return self.objects.setdefault(symbol.name, (1 << 50) + (len(self.objects) << 20))
            case Offset(pointer, index, kind):
                return (self.value(pointer, env) + self.value(index, env) * self.size(kind.target, env)) % (1 << 64)
            case Member(pointer, _, offset):
                return self.value(pointer, env) + offset
            case Unary(op, operand, kind):
                value = self.value(operand, env)
                return int(not value) if op == "!" else _convert(-value if op == "-" else ~value, kind)
            case Binary("&&", left, right):
                return int(bool(self.value(left, env) and self.value(right, env)))
            case Binary("||", left, right):
                return int(bool(self.value(left, env) or self.value(right, env)))
        return self.binary(expr, self.value(expr.left, env), self.value(expr.right, env), env)

    def binary(self, expr, left, right, env):
        op, kind = expr.op, expr.type
        if op in "/%" and not right:
            raise Fault("division")
        if op in "/%" and isinstance(kind, Int):
            quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
            return quotient if op == "/" else left - quotient * right
        if op in ("<<", ">>") and not 0 <= right < kind.bits:
            raise Fault("shift")
        value = left / right if op == "/" else _OPERATORS[op](left, right)
        if op == "-" and isinstance(expr.left.type, Pointer):
            return value // self.size(expr.left.type.target, env)
        if isinstance(kind, Int) and kind.signed and not self.wraps and not kind.lowest <= value <= kind.highest:
            raise Fault("overflow")
        return _convert(value, kind)

    def nest(self, nest, outer):
        # A variable without a value may be copied, as long as nothing comes to depend on it.
        scope = {symbol: outer.get(symbol, 0x5A5A) for symbol in nest.spellings}
        env, self.loads = {}, set()
        try:
            for one in nest.inputs:
                if not holds(one.requires, env):
                    return False
                env[one.symbol] = self.value(one.value, scope | env)
                if one.symbol.type == INDEX and abs(env[one.symbol]) > 1 << 31:
                    return False
            loaded = self.loads
        finally:
            self.loads = None
        if not self.guard(nest, env, loaded):
            return False
        self.fast += 1
        self.private = {key: value for key, value in self.private.items() if isinstance(key, int)}
        for result in nest.live_scalars:
            self.private[result.cell,] = scope[result.variable] if result.copy_in else None
        for statement, point in self.instances(nest.body, env):
            self.instructions(statement.body, point)
            for subscript in statement.data_subscripts:
                if subscript.symbol in point:
                    assert (
                        subscript.lowest.evaluate(point) <= point[subscript.symbol] <= subscript.highest.evaluate(point)
                    )
        outer.update({one.variable: self.read(self.private, (one.cell,)) for one in nest.live_scalars if one.copy_out})
        outer.update({one.variable: self.value(one.value, env) for one in nest.exit_values})
        return True

    def instructions(self, instructions, env):
        for instruction in instructions:
            if isinstance(instruction, IfThen):
                self.instructions(
                    instruction.then if self.value(instruction.condition, env) else instruction.otherwise, env
                )
            else:
                self.store(instruction.target, self.value(instruction.value, env), env)

    def instances(self, nodes, env):
        for node in nodes:
            if not holds(node.domain, env):
                continue
            if not isinstance(node, NestLoop):
                yield node, dict(env)
                continue
            for value in range(node.lower.evaluate(env), node.upper.evaluate(env) + 1):
                yield from self.instances(node.body, env | {node.counter: value})

    def guard(self, nest, env, loaded):
        for one in nest.assumptions:
            if any(one.value.evaluate(point) < 0 for point in _points(one.counters, conjuncts(one.domain), env)):
                return False
        for index_range in nest.index_ranges:
            reads = (
                (e, p) for s, p in self.instances(nest.body, env) for e in elements(s) if e.array is index_range.array
            )
            found = [self.value(element, point) for element, point in reads] or [0]
            env |= {index_range.lowest: min(found), index_range.highest: max(found)}
        changed = {element.array for statement in statements(nest.body) for element in writes(statement.body)}
        owners = {at: {None} for at in loaded}
        touched = {statement: elements(statement) for statement in statements(nest.body)}
        for statement, point in self.instances(nest.body, env):
            spans = [
                range(one.lowest.evaluate(env), one.highest.evaluate(env) + 1) for one in statement.data_subscripts
            ]
            for choice in product(*spans):
                point.update(zip((one.symbol for one in statement.data_subscripts), choice, strict=True))
                for element in touched[statement]:
                    if element.array.base and not element.array.owned:
                        key = (element.array, *(subscript.evaluate(point) for subscript in element.subscripts))
                        try:
                            owners.setdefault(self.address(element, point), set()).add(key)
                        except Fault:
                            return False  # The source skips this row pointer, so the PAO keeps the nest.
        return not any(len(keys) > 1 and any(key and key[0] in changed for key in keys) for keys in owners.values())


def _points(counters, conditions, env):
    ready = [one for one in conditions if condition_symbols(one) <= env.keys()]
    if not all(holds(one, env) for one in ready):
        return
    if not counters:
        yield env
        return
    rest, counter = [one for one in conditions if one not in ready], counters[0]
    low, high = -REACH, REACH
    for one in rest:
        slope = one.value.slope(counter) if hasattr(one, "value") else None
        if slope is not None and slope.constant in (1, -1) and condition_symbols(one) <= {counter, *env}:
            at_zero = one.value.evaluate(env | {counter: 0})
            low, high = (max(low, -at_zero), high) if slope.constant > 0 else (low, min(high, at_zero))
    for value in range(low, high + 1):
        yield from _points(counters[1:], rest, env | {counter: value})
