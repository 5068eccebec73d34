"""Writes C operations so that they are defined for all values that their operands can have."""

import math
from typing import NamedTuple

from tests.fuzz.tree import ELEMENTS, REALS

#: The greatest magnitude of an `int` or `long` as harness.c fills it.
FILLED = 30
_BITS = {"char": 8, "short": 16, "int": 32, "unsigned": 32, "long": 64}
_UNSIGNED = {"int": "unsigned", "long": "unsigned long"}
_BY_RANK = ("int", "unsigned", "long", "unsigned long", "float", "double")


class Value(NamedTuple):
    #: Safe to use as an operand, and free of side effects.
    text: str
    type: str
    #: No less than its magnitude.
    bound: float


def is_unsigned(type_):
    return type_.startswith("unsigned")


def any_value(text, type_):
    return Value(
        text, type_, math.inf if type_ in REALS else 2 ** (_BITS[type_.split()[-1]] - (not is_unsigned(type_)))
    )


def common_type(*types):
    return max((type_ if type_ in _BY_RANK else "int" for type_ in types), key=_BY_RANK.index)


def _result(text, type_, bound):
    return Value(text, type_, bound) if type_ in _UNSIGNED else any_value(text, type_)


def integral(value):
    """A real is converted only where it fits."""
    if value.type not in REALS:
        return value
    return Value(f"({value.text} > -900 && {value.text} < 900 ? (int){value.text} : 7)", "int", 900)


def convert(value, type_):
    value = value if type_ in REALS else integral(value)
    whole = any_value(f"({type_}){value.text}", type_)
    return whole if is_unsigned(type_) else whole._replace(bound=min(whole.bound, value.bound))


def overflows(type_, bound):
    return type_ in _UNSIGNED and bound >= any_value("", type_).bound


def wrapping(value, type_):
    """The value in the unsigned twin of a signed type, in which arithmetic wraps."""
    return convert(value, _UNSIGNED[type_])


def _binary(operator, left, right):
    type_ = common_type(left.type, right.type)
    if operator in ("<", "<=", ">", ">=", "==", "!="):
        return Value(f"({left.text} {operator} {right.text})", "int", 1)
    if operator == "quotient":
        return any_value(f"({left.text} / {right.text})", type_) if type_ in REALS else _binary("/", left, right)
    if operator in ("/", "%"):
        if type_ in REALS:
            return (
                any_value(f"({left.text} / ({right.text} * {right.text} + 1))", type_) if right.type in REALS else left
            )
        text = f"{left.text} {operator} {right.text}"
        safe = right.text.isdigit() and right.text != "0"
        return _result(f"({text})" if safe else f"({right.text} > 0 ? {text} : 1)", type_, max(1, left.bound))
    if operator in ("&", "|", "^", ">>", "<<"):
        left, right = integral(left), integral(right)
        if operator in ("&", "|", "^"):
            type_ = common_type(left.type, right.type)
            return _result(f"({left.text} {operator} {right.text})", type_, 2 * max(left.bound, right.bound))
        if operator == "<<" and common_type(left.type) in _UNSIGNED:
            left = wrapping(left, common_type(left.type))
        count = right.text if right.text.isdigit() else f"({right.text} & 7)"
        return _result(f"({left.text} {operator} {count})", common_type(left.type), left.bound)
    bound = left.bound * right.bound if operator == "*" else left.bound + right.bound
    if overflows(type_, bound):
        return _binary(operator, wrapping(left, type_), right)
    return _result(f"({left.text} {operator} {right.text})", type_, bound)


def apply(operator, operands, threaded):
    """`threaded` says that other threads may run this, whose `errno` nobody would see."""
    if operator in ELEMENTS:
        return convert(operands[0], operator)
    if operator == "?":
        test, yes, no = operands
        return _result(
            f"({test.text} ? {yes.text} : {no.text})", common_type(yes.type, no.type), max(yes.bound, no.bound)
        )
    if operator in ("min", "max"):
        type_ = "float" if common_type(*(each.type for each in operands)) == "float" else "double"
        return any_value(f"f{operator}{'f' * (type_ == 'float')}({operands[0].text}, {operands[1].text})", type_)
    if len(operands) == 2:
        return _binary(operator, *operands)
    text, type_ = operands[0].text, "float" if operands[0].type == "float" else "double"
    suffix = "f" * (type_ == "float")
    # Of an infinity, these would set `errno`.
    if operator in ("sin", "cos") and threaded:
        operator = "atan"
    if operator == "root" or (operator == "sqrt" and threaded):
        operator, text = "sqrt", f"fabs{suffix}({text})"
    # C leaves open which zero is the greater, so here the second operand is never one.
    return any_value(f"{operator}{suffix}({text}{', 0.25f' * (operator in ('fmin', 'fmax'))})", type_)
