"""This module makes the nodes of C's conversions, operators and library functions."""

from __future__ import annotations

from contextlib import suppress
from math import frexp

from pace.ir import libm
from pace.ir.expr import COMPARISONS, Cast, Const, Expr, Unary
from pace.ir.reasons import Construct, Why
from pace.ir.source import Declined
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, Float, Int, Opaque, Pointer, Scalar, Type
from pace.spmd.forms import Forms
from pace.spmd.graph import CONDITION, UNSIGNED, WORD, Graph, Node, is_within
from pace.toolchain.target import Target

#: These only move bits, and raise no exception.
_BITWISE = ("fabs", "copysign")


def memory_type(kind: Type) -> Scalar:
    """Returns the type as which a value is loaded and stored. Raises `Declined` if no vector can hold it."""
    if isinstance(kind, Pointer):
        return WORD
    if isinstance(kind, Int) or kind in (FLOAT, DOUBLE):
        assert isinstance(kind, Int | Float)
        return kind
    if isinstance(kind, Float):
        raise Declined(Why.NO_VECTOR_TYPE(kind.name))
    raise Declined(Why.USES(kind.cause if isinstance(kind, Opaque) else Construct.WHOLE_AGGREGATE()))


def register_type(kind: Type) -> Scalar:
    """Returns the type of the nodes that hold values of a type of C."""
    scalar = memory_type(kind)
    if isinstance(scalar, Float):
        return scalar
    if scalar.bits == 64:
        return INDEX if scalar.signed else WORD
    return INT if scalar.signed or scalar.bits < 32 else UNSIGNED


def value_of(expr: Expr) -> float | None:
    """Returns the value of a literal such as `2`, `-0.5f` or `(double)4`, without rounding it to its type."""
    match expr:
        case Const(value):
            with suppress(ValueError):
                return float(str(value).rstrip("fF"))
        case Cast(operand, Float()):
            return value_of(operand)
        case Unary("-", operand, Float()) if (number := value_of(operand)) is not None:
            return -number
    return None


class Operations:
    """This class knows which operations need a mask under the user's flags."""

    def __init__(self, graph: Graph, target: Target) -> None:
        self.graph, self.target = graph, target
        self.forms = Forms(graph, signed_wraps=target.wraps)

    def literal(self, expr: Expr) -> Node:
        """Returns a floating-point constant, which the native compiler evaluates."""
        return self.graph.invariant("const", register_type(expr.type), detail=expr)

    def _real(self, op: str, kind: Scalar, *operands: Node) -> Node:
        return (self.graph.masked if self.target.traps else self.graph.make)(op, kind, *operands)

    def binary(self, op: str, left: Node, right: Node) -> Node:
        if isinstance(left.type, Int):
            assert isinstance(right.type, Int)
            return self.forms.binary(op, left, self.graph.resized(right, left.type))
        if op == "/" and right.op == "const" and (divisor := value_of(right.detail)):
            fraction, exponent = frexp(divisor)
            if abs(fraction) == 0.5 and abs(exponent) < 64:
                inverse = Const(repr(1 / divisor) + "f" * (left.type == FLOAT), left.type)
                op, right = "*", self.literal(inverse)
        return self._real(op, CONDITION if op in COMPARISONS else left.type, left, right)

    def joined(self, condition: Node, then: Node, otherwise: Node, paths: tuple[Node, Node]) -> Node:
        """Where all lanes of both `paths` add to one variable, the terms are chosen first. That leaves one sum."""
        is_update = then.op == otherwise.op and then.op in ("+", "-", "*") and isinstance(then.type, Float)
        is_whole = is_within(paths[0], then.region) and is_within(paths[1], otherwise.region)
        if is_update and is_whole and then is not otherwise and then.operands[0] is otherwise.operands[0]:
            total = then.operands[0]
            if total.op in ("carried", "phi"):
                term = self.forms.select(condition, then.operands[1], otherwise.operands[1])
                return self._real(then.op, then.type, total, term)
        return self.forms.select(condition, then, otherwise)

    def unary(self, op: str, operand: Node) -> Node:
        if isinstance(operand.type, Float):
            return self.graph.make("negate", operand.type, operand)
        if op == "~":
            return self.binary("^", operand, self.graph.constant(-1, operand.type))
        return self.binary("-", self.graph.zero(operand.type), operand)

    def truth(self, value: Node) -> Node:
        if value.op == "cast" and value.operands[0].type == CONDITION:
            return value.operands[0]
        if value.op == "select" and all(one.number is not None for one in value.operands[1:]):
            return self.graph.select(value.operands[0], *map(self.truth, value.operands[1:]))
        return self.binary("!=", value, self.graph.zero(value.type))

    def converted(self, value: Node, kind: Type) -> Node:
        graph, scalar, register = self.graph, memory_type(kind), register_type(kind)
        if scalar.name == "_Bool":
            return graph.resized(self.truth(value), INT)
        if isinstance(scalar, Float):
            if value.number is not None:
                return self.literal(Cast(Const(value.number, value.type), scalar))
            is_exact = value.type.bits == 32 and isinstance(value.type, Int) and scalar == DOUBLE
            return value if value.type == scalar else (graph.make if is_exact else self._real)("cast", scalar, value)
        assert isinstance(register, Int)
        value = graph.masked("cast", register, value) if isinstance(value.type, Float) else value
        return self.forms.converted(value, scalar, register)

    def reinterpreted(self, value: Node, source: Scalar, kind: Scalar) -> Node:
        """Returns what a load finds where a value of another type with the same size has been stored."""
        if source == kind:
            return value
        if isinstance(source, Int) and isinstance(kind, Int):
            return self.converted(value, kind)
        return self.graph.make("bits", register_type(kind), value)

    def call(self, name: str, kind: Type, *arguments: Node) -> Node:
        make = self.graph.make if libm.family(name) in _BITWISE else self.graph.masked
        return make("call", register_type(kind), *arguments, detail=name)
