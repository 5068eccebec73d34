"""Integer arithmetic on 8-bit data in 16-bit lanes, where the ranges prove that the values are the same.

C promotes everything to int, which would fill a vector with half as many pixels.
"""

from __future__ import annotations

from collections.abc import Iterable

from pace.ir.expr import (
    COMPARISONS,
    Action,
    Assign,
    Binary,
    Cast,
    Const,
    Expr,
    Select,
    Unary,
    Var,
    children,
    map_actions,
    map_children,
)
from pace.ir.types import INT, Int

_SHORT = Int("short", 16, True)
_UNSIGNED_SHORT = Int("unsigned short", 16, False)
_Range = tuple[int, int]


def narrow(actions: Iterable[Action]) -> tuple[Action, ...]:
    """The result is only for vectorizing: scalar C would promote the narrow values again."""
    actions = tuple(actions)
    return map_actions(actions, _narrow) if any(map(_may_gain, actions)) else actions


def _may_gain(action: Action) -> bool:
    return not isinstance(action, Assign) or isinstance(action.target, Var) or isinstance(action.target.type, Int)


def _narrow(expr: Expr) -> Expr:
    if isinstance(expr, Cast) and isinstance(expr.type, Int) and expr.operand.type == INT and children(expr.operand):
        for kind in (_SHORT, _UNSIGNED_SHORT):
            if _range(expr.operand, kind):
                return Cast(_retype(expr.operand, kind), expr.type)
    if isinstance(expr, Binary) and expr.op in COMPARISONS and expr.left.type == INT and _range(expr, _SHORT):
        return _retype(expr, _SHORT)
    if isinstance(expr, Binary | Select) and expr.type == INT and not _is_comparison(expr) and _range(expr, _SHORT):
        return Cast(_retype(expr, _SHORT), INT)
    return map_children(expr, _narrow)


def _is_comparison(expr: Expr) -> bool:
    return isinstance(expr, Binary) and expr.op in COMPARISONS


def _range(expr: Expr, kind: Int) -> _Range | None:
    """The values of an int expression, if it and all its parts fit `kind`."""
    found: _Range | None = None
    match expr:
        case Const(int(value), Int()):
            found = (value, value)
        case Cast(operand, Int()) if isinstance(operand.type, Int) and operand.type.bits < 32 and expr.type == INT:
            found = (operand.type.lowest, operand.type.highest)
        case Unary("-", operand) if expr.type == INT and (inner := _range(operand, kind)):
            found = (-inner[1], -inner[0])
        case Select(condition, then, otherwise) if expr.type == INT and _is_comparison(condition):
            if _range(condition, kind) and (a := _range(then, kind)) and (b := _range(otherwise, kind)):
                found = (min(a[0], b[0]), max(a[1], b[1]))
        case Binary(op, left, right) if left.type == INT and (a := _range(left, kind)) and (b := _range(right, kind)):
            found = _combine(op, a, b)
    return found if found and kind.lowest <= found[0] and found[1] <= kind.highest else None


def _combine(op: str, a: _Range, b: _Range) -> _Range | None:
    if op in COMPARISONS:
        return (0, 1)
    if op == "+":
        return (a[0] + b[0], a[1] + b[1])
    if op == "-":
        return (a[0] - b[1], a[1] - b[0])
    if op == "*":
        corners = [x * y for x in a for y in b]
        return (min(corners), max(corners))
    if op == "/" and b[0] == b[1] > 0:
        return (-(-min(a[0], 0) // b[0]), max(a[1], 0) // b[0])
    if op == ">>" and b[0] == b[1] and 0 <= b[0] < 16:
        return (a[0] >> b[0], a[1] >> b[0])
    if op == "<<" and b[0] == b[1] and 0 <= b[0] < 16 and a[0] >= 0:
        return (a[0] << b[0], a[1] << b[0])
    if op in ("&", "|", "^") and min(a[0], b[0]) >= 0:
        return (0, (1 << max(a[1], b[1]).bit_length()) - 1)
    return None


def _retype(expr: Expr, kind: Int) -> Expr:
    match expr:
        case Const(value):
            return Const(value, kind)
        case Cast(operand):
            return Cast(_narrow(operand), kind)
        case Unary(op, operand):
            return Unary(op, _retype(operand, kind), kind)
        case Select(condition, then, otherwise):
            return Select(_retype(condition, kind), _retype(then, kind), _retype(otherwise, kind), kind)
        case Binary(op, left, right):
            return Binary(op, _retype(left, kind), _retype(right, kind), kind)
    raise AssertionError(expr)
