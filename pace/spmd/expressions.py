"""This module evaluates the expressions of an iteration to nodes. Each lazy operand gets a predicate of its own."""

from __future__ import annotations

from collections.abc import Callable, Collection

from pace.ir import libm
from pace.ir.expr import (
    COMPARISONS,
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Load,
    Member,
    Offset,
    Select,
    Unary,
    Var,
    is_literal,
)
from pace.ir.reasons import Construct, Why
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, ArrayOf, Float, Int, Pointer, Symbol, Type, Void
from pace.spmd.complexes import UNLESS_NAN
from pace.spmd.forms import Choice, Form
from pace.spmd.graph import CONDITION, WORD, Node
from pace.spmd.memory import Memory, Path, size_of
from pace.spmd.operations import memory_type, register_type
from pace.tao.vectorize.exceptions import is_finite_constant


class Evaluator:
    """An evaluator works on the current `path`. `own` are the variables and objects that live inside the loop."""

    def __init__(self, memory: Memory, own: Collection[Symbol], assigned: Collection[Symbol]) -> None:
        self.memory, self.operations, self.forms, self.graph = memory, memory.operations, memory.forms, memory.graph
        self.own, self.assigned = set(own), assigned
        self.path = Path(self.graph.root, {})

    def input(self, expr: Var | AddressOf) -> Node:
        """Returns what a variable holds before the loop, or the address of an object."""
        return self._noted(self.graph.invariant("input", register_type(expr.type), detail=expr), expr.type)

    def _noted(self, node: Node, kind: Type) -> Node:
        if isinstance(kind, Pointer) and node.op != "const":
            self.graph.pointers.add(node)
        return node

    def value(self, expr: Expr) -> Node:
        operations, graph, kind = self.operations, self.graph, register_type(expr.type)
        match expr:
            case Const(int(number)) if isinstance(kind, Int):
                return graph.constant(number, kind)
            case _ if isinstance(kind, Float) and (isinstance(expr, Const) or is_finite_constant(expr)):
                return operations.literal(expr)
            case Var(symbol) if symbol in self.path.values:
                return self.path.values[symbol]
            case Var(symbol):
                return graph.zero(kind) if symbol in self.own or symbol in self.assigned else self.input(expr)
            case AddressOf(symbol) if symbol in self.own:
                return self._noted(graph.invariant("local", WORD, detail=symbol), expr.type)
            case AddressOf(symbol):
                return self.input(AddressOf(symbol, Pointer(Void())))
            case Unary("!") | Binary("&&" | "||" | "<" | "<=" | ">" | ">=" | "==" | "!="):
                return graph.resized(self.condition(expr), INT)
            case Unary("-" | "~" as op, operand):
                return operations.unary(op, self.value(operand))
            case Binary("-", left, right) if isinstance(left.type, Pointer):
                gap = operations.converted(operations.binary("-", self.value(left), self.value(right)), INDEX)
                return operations.binary("/", gap, operations.converted(self._size(left.type.target), INDEX))
            case Binary(op, left, right):
                return operations.binary(op, self.value(left), self.value(right))
            case Cast(operand):
                return operations.converted(self.value(operand), expr.type)
            case Select(condition, then, otherwise):
                chosen = self._branched(
                    self.condition(condition), lambda: self.value(then), lambda: self.value(otherwise)
                )
                return self._noted(chosen, expr.type)
            case Call(name, (argument,)) if name == UNLESS_NAN:
                value = self.value(argument)
                graph.placed(
                    Node(
                        "give_up",
                        CONDITION,
                        (operations.binary("!=", value, value),),
                        region=graph.here,
                        mask=graph.here,
                    )
                )
                return value
            case Call(name, arguments):
                return operations.call(name, kind, *(self._argument(name, one) for one in arguments))
            case Offset(pointer, index, Pointer(target)):
                start, count = self.value(pointer), operations.converted(self.value(index), WORD)
                return operations.binary("+", start, operations.binary("*", count, self._size(target)))
            case Member(pointer, _, offset):
                return operations.binary("+", self.value(pointer), graph.constant(offset, WORD))
            case Load(address):
                return self._load(self.forms.exact(self.value(address)), expr.type)
        register_type(expr.operand.type if isinstance(expr, Unary) else expr.type)
        raise Declined(Why.USES(Construct.UNEXPECTED_OPERAND()))

    def _argument(self, function: str, argument: Expr) -> Node:
        """The native compiler makes a product of `pow(x, 2)`, but may not know a 2 that has come through a variable."""
        value, is_exact = self.value(argument), not self.operations.target.reassociates
        if is_exact and libm.family(function) == "pow" and value.op == "const" and not is_literal(argument):
            raise Declined(Why.FOLDED_CALL(function), self.graph.location)
        return value

    def condition(self, expr: Expr) -> Node:
        graph = self.graph
        match expr:
            case Unary("!", operand):
                return graph.negated(self.condition(operand))
            case Binary("&&" | "||" as op, left, right):
                first = self.condition(left)
                goes_on = first if op == "&&" else graph.negated(first)
                if goes_on.number == 0:
                    return first
                second = self._under(goes_on, lambda: self.condition(right))
                return graph.logical("and" if op == "&&" else "or", first, second)
            case Binary(op, left, right) if op in COMPARISONS:
                return self.operations.binary(op, self.value(left), self.value(right))
        return self.operations.truth(self.value(expr))

    def _under(self, condition: Node, evaluate: Callable[[], Node]) -> Node:
        graph, outer, touched = self.graph, self.graph.here, self.path.touched
        self.memory.top = len(graph.nodes) if outer is graph.root else self.memory.top
        graph.here = graph.when(outer, condition)
        result, graph.here, self.path.touched = evaluate(), outer, touched
        return result

    def _branched(self, condition: Node, then: Callable[[], Node], otherwise: Callable[[], Node]) -> Node:
        if condition.number is not None:
            return then() if condition.number else otherwise()
        first = self._under(condition, then)
        return self.forms.select(condition, first, self._under(self.graph.negated(condition), otherwise))

    def _load(self, address: Form | Choice, kind: Type) -> Node:
        if isinstance(address, Form):
            loaded = self.memory.load(self.path, address, memory_type(kind))
            return self._noted(loaded, kind) if loaded.op == "load" else loaded
        sides = (lambda: self._load(address.then, kind), lambda: self._load(address.otherwise, kind))
        return self._noted(self._branched(address.condition, *sides), kind)

    def _size(self, kind: Type) -> Node:
        if size := 1 if isinstance(kind, Void) else size_of(kind):
            return self.graph.constant(size, WORD)
        if not isinstance(kind, ArrayOf) or kind.extent is None:
            raise Declined(Why.USES(Construct.UNKNOWN_ELEMENT_SIZE()))
        extent = Var(kind.extent) if isinstance(kind.extent, Symbol) else Const(kind.extent, INDEX)
        return self.operations.binary("*", self.value(Cast(extent, WORD)), self._size(kind.element))
