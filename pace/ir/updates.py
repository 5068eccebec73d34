"""A reduction update, such as `x += e` or `x = max(x, e)`, may be reordered if its operation is associative."""

from __future__ import annotations

from pace.ir.expr import Assign, Binary, Const, Expr, Select, walk
from pace.ir.types import DOUBLE, FLOAT, INT, Int, Type
from pace.toolchain.target import Target


def operation(update: Assign) -> str:
    """Returns the operation (+ * & | ^ min max) that combines the target with other values, or "" if none does."""
    target, value = update.target, update.value
    uses = sum(node == target for node in walk(value))
    if isinstance(value, Select) and uses == 2 and isinstance(test := value.condition, Binary):
        chosen = (value.then, value.otherwise)
        if test.op in ("<", "<=", ">", ">=") and target in chosen and {test.left, test.right} == set(chosen):
            return "min" if (test.op[0] == "<") == (value.then == test.left) else "max"
    if not isinstance(value, Binary) or uses != 1:
        return ""
    op = value.op.replace("-", "+")
    while isinstance(value, Binary) and value.op.replace("-", "+") == op:
        value = value.left if value.op == "-" or target in walk(value.left) else value.right
    return op if value == target and op in ("+", "*", "&", "|", "^") else ""


def is_associative(op: str, kind: Type, target: Target) -> bool:
    """Returns whether the operation is associative, either exactly or because the user's flags allow it.

    A signed sum is not, because in another order it might overflow where the source's does not.
    """
    if isinstance(kind, Int):
        return bool(op) and kind.name != "_Bool" and (op not in ("+", "*") or not kind.signed or target.wraps)
    return op in ("+", "*") and kind in (FLOAT, DOUBLE) and target.reassociates


def neutral(op: str, kind: Type) -> Expr:
    """Returns the identity element of the operation."""
    if isinstance(kind, Int):
        ones = -1 if kind.signed else kind.highest
        return Const({"*": 1, "&": ones, "min": kind.highest, "max": kind.lowest}.get(op, 0), kind)
    return Const(("1.0" if op == "*" else "-0.0") + "f" * (kind == FLOAT), kind)


def combined(op: str, one: Expr, other: Expr) -> Expr:
    """Returns the expression that applies the operation to two values."""
    if op in ("min", "max"):
        return Select(Binary("<" if op == "min" else ">", one, other, INT), one, other, one.type)
    return Binary(op, one, other, one.type)
