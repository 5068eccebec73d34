"""This module turns the IR's expressions into closures, which take a frame and return a value."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import (
    TOTAL,
    binary,
    compared,
    converted,
    displaced,
    fitting,
    lifted,
    multiply,
    nearest,
)
from pace.aap.traffic.program import File
from pace.aap.traffic.state import Frame
from pace.aap.traffic.values import Address, Guess, Value, present, truth
from pace.cfront.arithmetic import BOOL
from pace.ir import libm
from pace.ir.expr import AddressOf, Binary, Call, Cast, Const, Expr, Load, Member, Offset, Select, Unary, Var, walk
from pace.ir.types import INDEX, INT, ArrayOf, Float, Int, Pointer, Symbol, Type

Evaluate = Callable[[Frame], Value]
_MATH: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in libm.REAL_FUNCTIONS if hasattr(math, name)},
    **{"fmin": min, "fmax": max, "rint": round, "nearbyint": round, "round": nearest},
}


def operations(expr: Expr) -> float:
    """Counts what the expression costs, in floating-point additions."""
    count = 0.0
    for node in walk(expr):
        if isinstance(node, Call):
            count += 1 if node.name in libm.EXACT - {"sqrt", "fmod"} else limits.CALL_OPERATIONS
        elif isinstance(node, Binary) and node.op in ("/", "%") and not isinstance(node.right, Const):
            count += limits.DIVISION_OPERATIONS
        elif isinstance(node, Binary | Unary | Select):
            count += 1 if isinstance(node.type, Float) else limits.INTEGER_OPERATIONS
        elif isinstance(node, Load):
            count += limits.ACCESS_OPERATIONS
    return count


def _constant(value: Value) -> Evaluate:
    return lambda frame: value


def _literal(text: str, kind: Type) -> Value:
    text = text.lower()
    if "inf" in text:
        return math.inf
    return lifted(lambda: fitting(kind)((float.fromhex if "x" in text else float)(text.rstrip("fl"))))


class Expressions:
    """This class translates the expressions of one file. `address_of` translates the addresses of its objects."""

    def __init__(self, file: File, address_of: Callable[[Symbol], Evaluate]) -> None:
        self._file, self._address_of = file, address_of

    def __call__(self, expr: Expr) -> Evaluate:
        match expr:
            case Const(value, kind):
                return _constant(_literal(value, kind) if isinstance(value, str) else value)
            case Var(symbol):
                key = symbol.serial
                return lambda frame: frame.values.get(key)
            case AddressOf(symbol):
                return self._address_of(symbol)
            case Load(address, kind):
                return self._load(self(address), kind)
            case Member(pointer, _, offset):
                base = self(pointer)
                return lambda frame: displaced(base(frame), offset)
            case Offset():
                return self._offset(expr)
            case Cast(operand, kind):
                return self._cast(self(operand), operand.type, kind)
            case Unary("!", operand):
                return self(Binary("==", operand, Const(0, operand.type), INT))
            case Unary("-" | "~" as op, operand, kind):
                return self(Binary("*" if op == "-" else "^", operand, Const(-1, kind), kind))
            case Binary("&&" | "||" as op, left, right):
                return self._logical(op == "||", self(left), self(right))
            case Binary(op, left, right) if isinstance(left.type, Pointer):
                return self._of_pointers(op, self(left), self(right), self.size(left.type.target))
            case Binary():
                return self._binary(expr)
            case Select(condition, then, otherwise):
                return partial(_select, self(condition), self(then), self(otherwise))
            case Call(name, arguments, kind) if function := _MATH.get(libm.family(name)):
                parts, fit = [self(one) for one in arguments], fitting(kind)
                return lambda frame: lifted(lambda *given: fit(function(*given)), *(one(frame) for one in parts))
        return _constant(None)

    def size(self, kind: Type) -> Evaluate:
        if isinstance(kind, ArrayOf) and self._file.index.unit.size(kind) is None and kind.extent is not None:
            count = self(Var(kind.extent) if isinstance(kind.extent, Symbol) else Const(kind.extent, INDEX))
            element = self.size(kind.element)
            return lambda frame: multiply(count(frame), element(frame))
        return _constant(self._file.index.unit.size(kind))

    def access(self, kind: Type) -> tuple[int, bool]:
        """Returns the size of a scalar, and whether it is a floating-point number."""
        return self._file.index.unit.size(kind) or 1, isinstance(kind, Float)

    def _load(self, address: Evaluate, kind: Type) -> Evaluate:
        size, is_real = self.access(kind)
        if not isinstance(kind, Int):
            return lambda frame: frame.memory.load(address(frame), size, is_real)
        lowest, highest = kind.lowest, kind.highest

        def load(frame: Frame) -> Value:
            value = frame.memory.load(address(frame), size)
            if type(value) is int and lowest <= value <= highest:
                return value
            frame.memory.escape(value)
            return converted(value, kind)

        return load

    def _offset(self, expr: Offset) -> Evaluate:
        assert isinstance(expr.type, Pointer)
        unit, base, index = self._file.index.unit, self(expr.pointer), self(expr.index)
        fixed, size = unit.size(expr.type.target), self.size(expr.type.target)
        whole = expr.pointer.operand.type if isinstance(expr.pointer, Cast) else None
        array = whole.target if isinstance(whole, Pointer) else None
        # An array of one element may stand for a flexible member.
        is_bounded = isinstance(array, ArrayOf) and array.element == expr.type.target and array.extent != 1
        extent = unit.size(array) if array and is_bounded else None

        def offset(frame: Frame) -> Value:
            pointer, count = base(frame), index(frame)
            if fixed and type(pointer) is Address and type(pointer.offset) is int:
                if type(count) is int:
                    return Address(pointer.region, pointer.offset + count * fixed)
                if type(count) is Guess and not extent:
                    return Address(pointer.region, Guess(pointer.offset + count.value * fixed))
            return displaced(pointer, multiply(count, size(frame)), extent)

        return offset

    def _cast(self, operand: Evaluate, source: Type, kind: Type) -> Evaluate:
        if isinstance(source, Pointer) and kind == BOOL:
            return lambda frame: compared("!=", operand(frame), 0)
        if isinstance(kind, Pointer):
            return operand
        widens = isinstance(source, Int) and isinstance(kind, Int) and kind.lowest <= source.lowest
        if widens and isinstance(source, Int) and isinstance(kind, Int) and source.highest <= kind.highest:
            return operand
        fit = fitting(kind)

        def cast(frame: Frame) -> Value:
            if type(value := operand(frame)) is int:
                return fit(value)
            if isinstance(source, Pointer):
                return frame.memory.escape(value)
            return converted(value, kind)

        return cast

    def _logical(self, decisive: bool, left: Evaluate, right: Evaluate) -> Evaluate:
        def logical(frame: Frame) -> Value:
            if (first := truth(left(frame))) is decisive or (second := truth(right(frame))) is decisive:
                return int(decisive)
            if type(first) is type(second) is bool:
                return int(not decisive)
            likely = present(first), present(second)
            return Guess(int(decisive)) if decisive in likely else None if None in likely else Guess(int(not decisive))

        return logical

    def _of_pointers(self, op: str, left: Evaluate, right: Evaluate, size: Evaluate) -> Evaluate:
        if op == "-":
            return lambda frame: binary("/", INDEX)(compared(op, left(frame), right(frame)), size(frame))
        return lambda frame: compared(op, left(frame), right(frame))

    def _binary(self, expr: Binary) -> Evaluate:
        left, right, general = self(expr.left), self(expr.right), binary(expr.op, expr.type)
        if not isinstance(expr.type, Int) or not isinstance(expr.left.type, Int) or expr.op not in TOTAL:
            return lambda frame: None if (first := left(frame)) is None else general(first, right(frame))
        plain, lowest, highest = TOTAL[expr.op], expr.type.lowest, expr.type.highest

        def of_integers(frame: Frame) -> Value:
            first, second = left(frame), right(frame)
            if type(first) is int and type(second) is int:
                if lowest <= (result := plain(first, second)) <= highest:
                    return +result
            elif type(first) is Guess and type(likely := present(second)) is int and type(first.value) is int:
                result = plain(first.value, likely)
                return Guess(+result) if lowest <= result <= highest else general(first, second)
            return general(first, second)

        return of_integers


def _select(condition: Evaluate, then: Evaluate, otherwise: Evaluate, frame: Frame) -> Value:
    if type(choice := truth(condition(frame))) is bool:
        return (then if choice else otherwise)(frame)
    likely, other = (then, otherwise) if present(choice) else (otherwise, then)
    return frame.memory.join(likely(frame), other(frame), is_even=choice is None)
