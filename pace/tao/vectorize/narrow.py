"""This pass does integer arithmetic on small data in narrow types, where value ranges prove that the results agree.

C promotes everything to int, which would fill a vector with a quarter as many bytes of data. Scalar code promotes the
narrow values again, and so computes the same.
"""

from __future__ import annotations

from pace.ir.expr import (
    COMPARISONS,
    Assign,
    Binary,
    Cast,
    Const,
    Expr,
    IfThen,
    Instruction,
    Select,
    Unary,
    Var,
    assignments,
    map_children,
    map_instructions,
)
from pace.ir.types import BYTE, INT, Int, Symbol
from pace.tao.vectors import is_test

_KINDS = (BYTE, Int("signed char", 8, True), Int("short", 16, True), Int("unsigned short", 16, False))
_Range = tuple[int, int]


def narrow(body: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    """Narrows the body of one statement of a nest. No variable that it assigns may be read anywhere else."""
    return _Narrower(body).instructions()


class _Narrower:
    """A narrower rewrites one body, with interval arithmetic on its int expressions."""

    def __init__(self, body: tuple[Instruction, ...]) -> None:
        self.body = body
        self.branched = {
            a.target for instruction in body if isinstance(instruction, IfThen) for a in assignments([instruction])
        }
        #: This maps an int variable to the narrow one that holds its value now, and to that value's range.
        self.held: dict[Expr, tuple[Var, _Range]] = {}

    def instructions(self) -> tuple[Instruction, ...]:
        output: list[Instruction] = []
        for instruction in self.body:
            if (
                isinstance(instruction, IfThen)
                or not isinstance(instruction.target, Var)
                or instruction.target in self.branched
            ):
                output += map_instructions([instruction], self.expression)
            elif (kind := self.kind(instruction.value)) and (values := self.range(instruction.value, kind)):
                output.append(
                    Assign(
                        variable := Var(Symbol(instruction.target.symbol.name, kind)),
                        self.retyped(instruction.value, kind),
                    )
                )
                self.held[instruction.target] = (variable, values)
            else:
                output.append(Assign(instruction.target, self.expression(instruction.value)))
                self.held.pop(instruction.target, None)
        return tuple(output)

    def kind(self, *values: Expr) -> Int | None:
        """Returns the narrowest type in which all of the values can be computed, if there is one."""
        if all(isinstance(value, Const) for value in values):
            return None
        return next((kind for kind in _KINDS if all(self.range(value, kind) for value in values)), None)

    def expression(self, expr: Expr) -> Expr:
        if isinstance(expr, Cast) and isinstance(expr.type, Int) and (kind := self.kind(expr.operand)):
            return _cast(self.retyped(expr.operand, kind), expr.type)
        if isinstance(expr, Binary) and expr.op in COMPARISONS and (kind := self.kind(expr.left, expr.right)):
            return Binary(expr.op, self.retyped(expr.left, kind), self.retyped(expr.right, kind), INT)
        if isinstance(expr, Binary | Unary) and expr.op in ("&&", "||", "!"):
            return map_children(expr, self.truth)
        if not is_test(expr) and (kind := self.kind(expr)):
            return Cast(self.retyped(expr, kind), INT)
        return map_children(expr, self.expression)

    def truth(self, expr: Expr) -> Expr:
        return self.retyped(expr, kind) if not is_test(expr) and (kind := self.kind(expr)) else self.expression(expr)

    def range(self, expr: Expr, kind: Int) -> _Range | None:
        """Returns the interval of an int expression's values if it and all its parts fit `kind`, and otherwise None."""
        if expr.type != INT:
            return None
        found: _Range | None = (0, 1) if is_test(expr) else None
        match expr:
            case Const(int(value)):
                found = (value, value)
            case Var() if expr in self.held:
                found = self.held[expr][1]
            case Cast(operand) if isinstance(operand.type, Int) and operand.type.bits < 32:
                found = (operand.type.lowest, operand.type.highest)
            case Unary("-", operand) if inner := self.range(operand, kind):
                found = (-inner[1], -inner[0])
            case Select(_, then, otherwise) if (a := self.range(then, kind)) and (b := self.range(otherwise, kind)):
                found = (min(a[0], b[0]), max(a[1], b[1]))
            case Binary(op, left, right) if not found and (a := self.range(left, kind)):
                found = (b := self.range(right, kind)) and _combine(op, a, b, kind.bits)
        return found if found and kind.lowest <= found[0] and found[1] <= kind.highest else None

    def retyped(self, expr: Expr, kind: Int) -> Expr:
        if is_test(expr):
            return Cast(self.expression(expr), kind)
        match expr:
            case Const(value):
                return Const(value, kind)
            case Var():
                return _cast(self.held[expr][0], kind)
            case Cast(operand):
                return _cast(self.expression(operand), kind)
            case Unary(op, operand):
                return Unary(op, self.retyped(operand, kind), kind)
            case Select(condition, then, otherwise):
                return Select(self.truth(condition), self.retyped(then, kind), self.retyped(otherwise, kind), kind)
            case Binary(op, left, right):
                return Binary(op, self.retyped(left, kind), self.retyped(right, kind), kind)
        raise AssertionError(expr)


def _cast(expr: Expr, kind: Int) -> Expr:
    return expr if expr.type == kind else Cast(expr, kind)


def _combine(op: str, a: _Range, b: _Range, bits: int) -> _Range | None:
    """Returns an interval that holds { x op y : x in a, y in b }, or None if the operation is not to be narrowed."""
    if op == "+":
        return (a[0] + b[0], a[1] + b[1])
    if op == "-":
        return (a[0] - b[1], a[1] - b[0])
    if op in ("&", "|", "^") and min(a[0], b[0]) >= 0:
        return (0, (1 << max(a[1], b[1]).bit_length()) - 1)
    if bits < 16:
        return None  # Vector units neither multiply nor shift bytes.
    if op == "*":
        corners = [x * y for x in a for y in b]
        return (min(corners), max(corners))
    if op == "/" and b[0] == b[1] > 0:
        return (-(-min(a[0], 0) // b[0]), max(a[1], 0) // b[0])
    if op == ">>" and b[0] == b[1] and 0 <= b[0] < 16:
        return (a[0] >> b[0], a[1] >> b[0])
    if op == "<<" and b[0] == b[1] and 0 <= b[0] < 16 and a[0] >= 0:
        return (a[0] << b[0], a[1] << b[0])
    return None
