"""This module applies C's operators and conversions to the interpreter's values. What C leaves undefined is unknown."""

import math
import operator
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from pace.aap.traffic.values import (
    EVERYWHERE,
    TRACKED,
    Address,
    Guess,
    Linear,
    Value,
    Varying,
    current,
    guessed,
    is_nonnegative,
    is_unknown,
    is_zero,
    pinned,
    plus,
    present,
    trials_of,
)
from pace.cfront.arithmetic import BOOL
from pace.ir.expr import COMPARISONS
from pace.ir.types import DOUBLE, FLOAT, INDEX, Int, Pointer, Type

Operation = Callable[..., Value]


def _quotient(left: int, right: int) -> int:
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def nearest(value: float) -> int:
    """Rounds halves away from zero."""
    return int(math.copysign(math.floor(abs(value)) + (abs(value) % 1 >= 0.5), value))


#: On two ints, these give C's result if that lies within the type.
TOTAL: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}
_OF_INTEGERS = TOTAL | {
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
    "<<": lambda left, right: left << right if right < 64 else None,
    ">>": operator.rshift,
}


def lifted(function: Operation, *operands: Value) -> Value:
    """Applies a function of plain values. The result is as uncertain, and varies in as many trials, as the operands."""
    if None in operands:
        return None
    try:
        result = function(*map(present, operands))
    except (ArithmeticError, TypeError, ValueError):
        return None
    kinds = set(map(type, operands))
    if Guess in kinds or result is None:
        return guessed(result)
    if kinds.isdisjoint(TRACKED):
        return result
    return current(Varying(result, frozenset().union(*map(trials_of, operands))))


@cache
def fitting(kind: Type) -> Operation:
    """Returns the function that converts a plain value to the type."""
    if kind == BOOL:
        return lambda value: int(value != 0)
    if isinstance(kind, Int):
        lowest, span = kind.lowest, 1 << kind.bits
        return lambda value: (int(value) - lowest) % span + lowest
    if kind == FLOAT:
        return lambda value: struct.unpack("f", struct.pack("f", value))[0] if value == value else None
    if kind == DOUBLE:
        return lambda value: float(value) if value == value else None
    return lambda value: value if isinstance(kind, Pointer) else None


def converted(value: Value, kind: Type) -> Value:
    if type(value) is Linear and isinstance(kind, Int) and kind != BOOL and _stays_in(value, kind):
        return value
    return lifted(fitting(kind), value)


def _stays_in(value: Value, kind: Int) -> bool:
    return is_nonnegative(plus(value, kind.lowest, -1)) and is_nonnegative(plus(kind.highest, value, -1))


@cache
def binary(op: str, kind: Type) -> Operation:
    """Returns the operator for numbers of any certainty. `kind` is the type of the result."""
    fit = fitting(kind)
    plain = _OF_INTEGERS[op] if isinstance(kind, Int) else TOTAL.get(op, operator.truediv)

    def exact(left: Value, right: Value) -> Value:
        return fit(plain(left, right))

    def apply(left: Value, right: Value) -> Value:
        if (type(left) is Linear or type(right) is Linear) and isinstance(kind, Int):
            left, right = current(left), current(right)
            if {type(left), type(right)} <= {int, Linear}:
                result = _linear(op, left, right)
                if result is not None and (op in COMPARISONS or _stays_in(result, kind)):
                    return result
        return lifted(exact, left, right)

    return apply


def _linear(op: str, left: Value, right: Value) -> Value:
    """Returns the result if it is linear too, or else None."""
    if op in ("+", "-"):
        return plus(left, right, 1 if op == "+" else -1)
    if op in COMPARISONS:
        difference = plus(left, right, -1) if op in ("<", ">=") else plus(right, left, -1)
        holds = is_zero(difference) if op in ("==", "!=") else is_nonnegative(difference)
        return int(holds == (op in ("==", "<=", ">=")))
    if op == "*" and int in (type(left), type(right)):
        return plus(0, left, right) if type(right) is int else plus(0, right, left)
    if type(right) is int and right > 0 and (op == "%" or (op == "&" and right & (right + 1) == 0)):
        return _remainder(left, right + (op == "&")) if is_nonnegative(left) else None
    return None


def _remainder(value: Value, divisor: int) -> Value:
    """Returns the remainder, which is linear until it wraps around."""
    if type(value) is not Linear:
        return value % divisor
    rest, trial = _remainder(value.value, divisor), value.trial
    if rest is None or value.step % divisor == 0:
        return rest
    trial.period = math.lcm(trial.period, divisor // math.gcd(divisor, value.step))
    # A position on a ring of all ranks wraps on some rank in every iteration, which would end every trial.
    if divisor == trial.ranks:
        return None
    result = Linear(rest, value.step, trial)
    return result if is_nonnegative(result) and is_nonnegative(plus(divisor - 1, result, -1)) else None


add, multiply = binary("+", INDEX), binary("*", INDEX)


def displaced(pointer: Value, distance: Value, extent: int | None = None) -> Value:
    """Adds bytes to a pointer. If it points to the start of an array, `extent` may give the array's size."""
    if type(pointer) is not Address:
        if type(pointer) is Varying and is_unknown(distance):
            return displaced(pinned(pointer), distance, extent)
        return lifted(displaced, pointer, distance) if type(pointer) in (Guess, Varying) else None
    offset, within = pointer.offset, pointer.within
    if type(offset) is int and type(distance) is int:
        return Address(pointer.region, offset + distance)
    if extent and type(offset) is int and is_unknown(distance):
        within = range(offset, offset + extent)
    return Address(pointer.region, add(offset, distance), within)


def compared(op: str, left: Value, right: Value) -> Value:
    """Compares two pointers or, with `-`, gives their distance in bytes."""
    if type(left) is Address and type(right) is Address and left.region is right.region:
        return binary(op, INDEX)(left.offset, right.offset)
    if {type(left), type(right)} & {Guess, Varying}:
        return lifted(lambda one, other: present(compared(op, one, other)), left, right)
    if type(left) is type(right) is int:
        return binary(op, INDEX)(left, right)
    if left is None or right is None or op not in ("==", "!="):
        return None
    return int((left == right) == (op == "=="))


def anywhere(pointer: Address) -> Address:
    """Returns a pointer to some place in the same region."""
    return Address(pointer.region, None, EVERYWHERE)
