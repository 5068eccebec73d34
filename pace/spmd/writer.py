"""A writer collects the statements of a generated function, and has the scalar form of every node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pace.ir.expr import (
    COMPARISONS,
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Load,
    Offset,
    Primitive,
    Select,
    Unary,
    Var,
)
from pace.ir.loops import Block, Branch, Code, Goto, Node
from pace.ir.types import INDEX, INT, Int, Pointer, Scalar, Symbol, Type, Vector
from pace.spmd import graph
from pace.spmd.graph import CONDITION, UNSIGNED, WORD
from pace.spmd.memory import Access


def cast(value: Expr, kind: Type) -> Expr:
    return value if value.type == kind else Cast(value, kind)


def number(value: int, kind: Int = INDEX) -> Const:
    return Const(graph.wrapped(value, kind), kind)


def binary(op: str, left: Expr, right: Expr | int) -> Expr:
    """Applies an operator of C to scalars. An integer on the right gets the left's type."""
    if isinstance(right, int):
        assert isinstance(left.type, Int)
        if (right, op) in ((0, "+"), (1, "*")):
            return left
        right = number(right, left.type)
    return Binary(op, left, right, INT if op in (*COMPARISONS, "&&", "||") else left.type)


def scalar_type(node: graph.Node) -> Scalar:
    return INT if node.type == CONDITION else node.type


def unsigned(kind: Scalar) -> Int:
    return WORD if kind.bits == 64 else UNSIGNED


def address_of(access: Access, origin: Expr, second: Expr, iteration: Expr) -> Expr:
    """Returns the address of an access as a `WORD`. `second` is its stride or its index."""
    if access.scale:
        return binary("+", binary("+", origin, binary("*", cast(second, WORD), access.scale)), access.offset)
    moved = origin if second == number(0, WORD) else binary("+", origin, binary("*", cast(iteration, WORD), second))
    return binary("+", moved, access.offset)


def place_of(address: Expr, kind: Type) -> Load:
    return Load(Cast(address, Pointer(kind)), kind)


def lane_of(vector: Var, lane: Expr) -> Load:
    """Returns one lane of a variable, which the native compiler then keeps in memory."""
    assert isinstance(vector.type, Vector)
    first = AddressOf(vector.symbol, Pointer(vector.type.element))
    return Load(Offset(first, lane, first.type), vector.type.element)


def scalar_form(node: graph.Node, operands: Sequence[Expr], iteration: Expr) -> Expr:
    """Returns a node's value in one iteration. Integers are computed without a sign, so that none can overflow."""
    op, kind = node.op, scalar_type(node)
    match op:
        case "const":
            return Const(node.detail, kind) if isinstance(node.detail, int) else node.detail
        case "induction":
            start, step, count = (cast(one, unsigned(kind)) for one in (*operands, iteration))
            return cast(binary("+", start, binary("*", count, step)), kind)
        case "load":
            return cast(place_of(address_of(node.detail, operands[0], operands[1], iteration), node.detail.type), kind)
        case "select":
            return Select(operands[0], operands[1], operands[2], kind)
        case "cast" | "wrap":
            return cast(cast(operands[0], node.detail or kind), kind)
        case "bits":
            return Primitive("bits", tuple(operands), kind)
        case "call":
            return Call(node.detail, tuple(operands), kind)
        case "not" | "negate":
            return Unary("!" if op == "not" else "-", operands[0], kind)
        case "and" | "when" | "or" | "either":
            return binary("&" if op in ("and", "when") else "|", *operands)
        case "<<" | ">>" if node.operands[1].number not in range(kind.bits):
            operands = (operands[0], binary("&", operands[1], kind.bits - 1))
    if isinstance(kind, Int) and op in ("+", "-", "*", "<<"):
        return cast(binary(op, *(cast(one, unsigned(kind)) for one in operands)), kind)
    return binary(op, *operands)


class Writer:
    """Code that gives a group up jumps to the label `stop`."""

    def __init__(self) -> None:
        self.code: list[Node] = []
        self.stop = Symbol("stop")

    def assign(self, target: Var | Load, value: Expr) -> None:
        self.code.append(Block((Assign(target, value),)))

    def variable(self, value: Expr, name: str = "v") -> Var:
        """Returns a new variable that starts with this value."""
        self.assign(variable := Var(Symbol(name, value.type)), value)
        return variable

    def named(self, value: Expr, name: str = "v") -> Expr:
        return value if isinstance(value, Var | Const) else self.variable(value, name)

    @contextmanager
    def apart(self) -> Iterator[list[Node]]:
        """Collects the statements that are written inside it."""
        outer, self.code = self.code, []
        yield self.code
        self.code = outer

    @contextmanager
    def branch(self, condition: Expr, *, repeats: bool = False, unlikely: bool = False) -> Iterator[None]:
        with self.apart() as body:
            yield
        self.code.append(Branch(condition, tuple(body), unlikely=unlikely, repeats=repeats))

    def either(self, condition: Expr, then: Code, otherwise: Code) -> None:
        self.code.append(Branch(condition, then, otherwise))

    @contextmanager
    def for_each_lane(self, bits: Expr) -> Iterator[Var]:
        """Repeats the statements inside it for each set bit, from the lowest. Known bits need no loop."""
        if isinstance(bits, Const) and isinstance(bits.value, int):
            lane = self.variable(number(0), "lane")
            with self.apart() as body:
                yield lane
            for index in range(bits.value.bit_length()):
                self.assign(lane, number(index))
                self.code += body * (bits.value >> index & 1)
            return
        pending = self.variable(bits, "pending")
        with self.branch(pending, repeats=True):
            lane = self.variable(Cast(Call("ctz", (pending,), INT), INDEX), "lane")
            self.assign(pending, binary("&", pending, binary("-", pending, 1)))
            yield lane

    def stop_if(self, condition: Expr) -> None:
        self.code.append(Branch(condition, (Goto(self.stop),), unlikely=True))
