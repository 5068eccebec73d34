"""This module defines expressions, and the two instructions that all stages share.

Expressions have no side effects (`errno` aside) and every conversion is a `Cast`: both operands of an arithmetic
or comparison operator have one type. The exceptions are C's own: a shift's count, and a real operand beside a
complex one. `&&`, `||` and `Select` evaluate only the operands that C would.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from operator import attrgetter, is_
from typing import Any, ClassVar

from pace.ir.poly import Atom, Poly
from pace.ir.types import Float, Pointer, Scalar, Symbol, Type, Vector
from pace.support.records import Frozen

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})


class _Compound(Frozen, frozen=True, dict=True):
    """Such a node remembers its symbols, for which the optimizers ask very often."""

    _symbols: ClassVar[frozenset[Symbol] | None] = None


class Const(Frozen, frozen=True):
    """A constant is an integer within its type's range, or a floating literal in C (`0.5f`, `__builtin_inf()`)."""

    value: int | str
    type: Type


class Var(Frozen, frozen=True):
    """This is a variable that no pointer can reach."""

    symbol: Symbol

    @property
    def type(self) -> Type:
        return self.symbol.type


class Unary(_Compound, frozen=True):
    """A unary operator is `-`, `~`, `!`, `__real__` or `__imag__`."""

    op: str
    operand: Expr
    type: Type


class Binary(_Compound, frozen=True):
    """This is a binary operator of C. Comparisons, `&&` and `||` give an int; `-` of two pointers counts elements."""

    op: str
    left: Expr
    right: Expr
    type: Type


class Cast(_Compound, frozen=True):
    """A cast converts its operand as C does."""

    operand: Expr
    type: Type


class Select(_Compound, frozen=True):
    """This is C's `condition ? then : otherwise`."""

    condition: Expr
    then: Expr
    otherwise: Expr
    type: Type


class Call(_Compound, frozen=True):
    """This is a call of a library function that reads only its arguments; see `pace.ir.libm`."""

    name: str
    arguments: tuple[Expr, ...]
    type: Type


class AddressOf(Frozen, frozen=True):
    """This is the address of an object in memory: a global, a static, an array, a struct, or a local under `&`."""

    symbol: Symbol
    type: Type


class Offset(Frozen, frozen=True):
    """This is `pointer + index`, counted in elements of the pointer's target. The index has any integer type."""

    pointer: Expr
    index: Expr
    type: Type


class Member(Frozen, frozen=True):
    """This is `&pointer->name`, which lies `offset` bytes into the struct."""

    pointer: Expr
    name: str
    offset: int
    type: Type


class Load(Frozen, frozen=True):
    """This is `*address`, which is a scalar or a pointer."""

    address: Expr
    type: Type


class Array(Frozen, frozen=True, eq=False):
    """An array is storage as an affine nest sees it. The guard checks that a written array overlaps no other.

    Element (s0, s1, ...) lies at `base + s0 * strides[0] + s1 * strides[1] + ...`, counted in elements, with the
    longest stride first. Leading strides may be None: such a subscript picks a pointer from a table, so that with
    strides (None, 1) the element is `base[s0][s1]`. Strides are polynomials of the nest's parameters.

    An array without a base is *private*. It is a scalar or local array of the source, expanded with one leading
    subscript for each loop to whose iterations it is private. It holds nothing on entry or exit, it has no strides, and
    the PAO chooses its storage.
    """

    name: str
    element: Scalar
    base: Symbol | None = None
    strides: tuple[Poly | None, ...] = ()
    #: Only the nest can reach it (see `LiveScalar`), so it overlaps nothing and extra stores to it are harmless.
    owned: bool = False
    #: Arrays of one family are different members of the same array of structs: they interleave but never overlap.
    family: Symbol | None = None


class Element(_Compound, frozen=True):
    """This is an access to an element of an array, in an affine nest."""

    array: Array
    subscripts: tuple[Poly, ...]

    @property
    def type(self) -> Scalar:
        return self.array.element


class Index(_Compound, frozen=True):
    """This is the value of a polynomial of counters and parameters, converted to an integer type."""

    value: Poly
    type: Type


class Slice(_Compound, frozen=True):
    """A slice is a vector of evenly spaced elements of an array."""

    first: Element
    type: Vector
    #: Each lane adds these to the subscripts of the lane before it.
    steps: tuple[int, ...]
    #: If set, this variable holds the number of active lanes. The others repeat the last active one.
    count: Symbol | None = None


class Primitive(_Compound, frozen=True):
    """A primitive is an operation that has no C operator. Only the TAO makes them; `pace.tao.vectors` lists them."""

    op: str
    operands: tuple[Expr, ...]
    type: Type
    lanes: tuple[int, ...] = ()


_Arithmetic = Const | Var | Unary | Binary | Cast | Select | Call
Expr = _Arithmetic | AddressOf | Offset | Member | Load | Element | Index | Slice | Primitive


class Assign(Frozen, frozen=True):
    """An assignment stores a value, which has the target's type."""

    target: Var | Load | Element | Slice
    value: Expr


class IfThen(Frozen, frozen=True):
    """This is a branch on data, with no loop inside."""

    condition: Expr
    then: tuple[Instruction, ...]
    otherwise: tuple[Instruction, ...] = ()


Instruction = Assign | IfThen


_CHILDREN: dict[type, Callable[[Any], tuple[Expr, ...]]] = {
    Binary: attrgetter("left", "right"),
    Offset: attrgetter("pointer", "index"),
    Select: attrgetter("condition", "then", "otherwise"),
    Call: attrgetter("arguments"),
    Primitive: attrgetter("operands"),
    Unary: lambda node: (node.operand,),
    Cast: lambda node: (node.operand,),
    Member: lambda node: (node.pointer,),
    Load: lambda node: (node.address,),
}


def children(expr: Expr) -> tuple[Expr, ...]:
    getter = _CHILDREN.get(type(expr))
    return getter(expr) if getter else ()


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Returns the node with `change` applied to each of its direct operands."""
    if type(expr) is Binary:
        left, right = change(expr.left), change(expr.right)
        return expr if left is expr.left and right is expr.right else Binary(expr.op, left, right, expr.type)
    if type(expr) not in _CHILDREN:
        return expr
    if type(expr) is Primitive:
        parts = tuple(map(change, expr.operands))
        return expr if all(map(is_, parts, expr.operands)) else Primitive(expr.op, parts, expr.type, expr.lanes)
    match expr:
        case Cast(operand, kind):
            return Cast(change(operand), kind)
        case Unary(op, operand, kind):
            return Unary(op, change(operand), kind)
        case Select(condition, then, otherwise, kind):
            return Select(change(condition), change(then), change(otherwise), kind)
        case Call(name, arguments, kind):
            return Call(name, tuple(map(change, arguments)), kind)
        case Offset(pointer, index, kind):
            return Offset(change(pointer), change(index), kind)
        case Member(pointer, name, offset, kind):
            return Member(change(pointer), name, offset, kind)
        case Load(address, kind):
            return Load(change(address), kind)
    return expr


def walk(expr: Expr) -> list[Expr]:
    """Returns the expression and every node in it, parents first."""
    return _preorder([expr])


def _preorder(pending: list[Expr]) -> list[Expr]:
    """Empties a stack of expressions, and returns all of their nodes."""
    found = []
    while pending:
        found.append(node := pending.pop())
        if type(node) is Binary:
            pending += node.right, node.left
        elif type(node) in _CHILDREN:
            pending += _CHILDREN[type(node)](node)[::-1]
    return found


def and_operands(condition: Expr) -> list[Expr]:
    """Returns the tests that `&&` joins in a condition, in the order of their evaluation."""
    if isinstance(condition, Binary) and condition.op == "&&":
        return and_operands(condition.left) + and_operands(condition.right)
    return [condition]


def is_literal(expr: Expr) -> bool:
    """Returns whether the expression is computed from constants alone."""
    return not any(isinstance(node, Var | Index | Element | Slice | Load | AddressOf) for node in walk(expr))


def is_nonzero_literal(expr: Expr) -> bool:
    """Returns whether this is a literal that is an infinity, a NaN, or has a nonzero digit before its exponent."""
    is_truncated = isinstance(expr, Cast) and isinstance(expr.operand.type, Float) and not isinstance(expr.type, Float)
    if (isinstance(expr, Cast) and not is_truncated) or (isinstance(expr, Unary) and expr.op == "-"):
        return is_nonzero_literal(expr.operand)
    text = str(expr.value).lower() if isinstance(expr, Const) else ""
    return re.match(r"__builtin|0x[0.]*[1-9a-f]|-?[0.]*[1-9]", text) is not None


def origin(pointer: Expr) -> Expr:
    """Returns the pointer from which this one is derived by casts, offsets and members, within one object."""
    while True:
        match pointer:
            case Cast(inner) | Offset(inner) | Member(inner) if isinstance(inner.type, Pointer):
                pointer = inner
            case _:
                return pointer


def map_instructions(instructions: Iterable[Instruction], change: Callable[[Expr], Expr]) -> tuple[Instruction, ...]:
    """Applies `change` to each target, value and condition."""
    changed: list[Instruction] = []
    for instruction in instructions:
        if not isinstance(instruction, Assign):
            then, otherwise = (
                map_instructions(instruction.then, change),
                map_instructions(instruction.otherwise, change),
            )
            changed.append(IfThen(change(instruction.condition), then, otherwise))
        else:
            target = change(instruction.target)
            assert isinstance(target, (Var, Element, Slice, Load))
            changed.append(Assign(target, change(instruction.value)))
    return tuple(changed)


def assignments(instructions: Iterable[Instruction]) -> list[Assign]:
    found = []
    for instruction in instructions:
        if isinstance(instruction, Assign):
            found.append(instruction)
        else:
            found += assignments(instruction.then + instruction.otherwise)
    return found


def evaluated(instructions: Iterable[Instruction]) -> list[Expr]:
    """Returns every node of the values and conditions, on all branches."""
    return _preorder(_roots(instructions)[::-1])


def _roots(instructions: Iterable[Instruction]) -> list[Expr]:
    found = []
    for instruction in instructions:
        if isinstance(instruction, Assign):
            found.append(instruction.value)
        else:
            found += instruction.condition, *_roots(instruction.then + instruction.otherwise)
    return found


def reads(instructions: Iterable[Instruction]) -> list[Element]:
    """Returns the distinct elements that the instructions may read."""
    return list(_reads(tuple(instructions)))


def writes(instructions: Iterable[Instruction]) -> list[Element]:
    """Returns the distinct elements that the instructions may write."""
    return list(_writes(tuple(instructions)))


@lru_cache(maxsize=1024)
def _reads(body: tuple[Instruction, ...]) -> tuple[Element, ...]:
    return tuple({node: None for node in evaluated(body) if type(node) is Element})


@lru_cache(maxsize=1024)
def _writes(body: tuple[Instruction, ...]) -> tuple[Element, ...]:
    return tuple({one.target: None for one in assignments(body) if type(one.target) is Element})


def substitute(expr: Expr, values: Mapping[Atom, Poly], names: Mapping[Symbol, Symbol] | None = None) -> Expr:
    """Replaces atoms in subscripts and indices, and renames variables."""
    return Substitution(values).apply(expr, names)


class Substitution:
    """A substitution replaces atoms in subscripts and indices. It remembers what it has made of each element."""

    def __init__(self, values: Mapping[Atom, Poly]) -> None:
        self.values = values
        self._elements: dict[Element, Element] = {}

    def element(self, old: Element) -> Element:
        if (new := self._elements.get(old)) is None:
            subscripts = tuple([subscript.substitute(self.values) for subscript in old.subscripts])
            new = self._elements[old] = old if subscripts == old.subscripts else Element(old.array, subscripts)
        return new

    def apply(self, expr: Expr, names: Mapping[Symbol, Symbol] | None = None) -> Expr:
        """Returns the expression after the substitution, with its variables renamed."""

        def change(node: Expr) -> Expr:
            if type(node) is Element:
                return self.element(node)
            if type(node) is Var:
                return Var(names[node.symbol]) if names and node.symbol in names else node
            if type(node) is Slice:
                return Slice(self.element(node.first), node.type, node.steps, node.count)
            if type(node) is Index:
                return Index(node.value.substitute(self.values), node.type)
            return map_children(node, change)

        return change(expr)


def symbols(expr: Expr) -> frozenset[Symbol]:
    """Returns the variables, counters and parameters on which the value depends."""
    if type(expr) is Var:
        return frozenset((expr.symbol,))
    found: frozenset[Symbol] | None = getattr(expr, "_symbols", None)
    if found is None:
        if type(expr) is Binary:
            found = symbols(expr.left) | symbols(expr.right)
        elif type(expr) is Slice:
            found = symbols(expr.first)
        elif type(expr) is Element:
            found = frozenset().union(*map(Poly.symbols, expr.subscripts))
        elif type(expr) is Index:
            found = expr.value.symbols()
        else:
            found = frozenset().union(*map(symbols, children(expr)))
        if isinstance(expr, _Compound):
            expr.__dict__["_symbols"] = found
    return found


def certain(expr: Expr) -> list[Expr]:
    """Returns the nodes that are evaluated whenever the expression is, parents first."""
    found, pending = [], [expr]
    while pending:
        found.append(node := pending.pop())
        if type(node) is Binary and node.op not in ("&&", "||"):
            pending += node.right, node.left
        elif getter := _CHILDREN.get(type(node)):
            op = getattr(node, "op", "")
            lazy = type(node) is Select or op in ("&&", "||", "masked")
            pending += getter(node)[:1] if lazy else () if op == "address" else getter(node)[::-1]
    return found


def map_reads(instructions: Iterable[Instruction], change: Callable[[Expr], Expr]) -> tuple[Instruction, ...]:
    """Applies `change` to each value and condition, and leaves the targets alone."""
    return tuple(
        Assign(instruction.target, change(instruction.value))
        if isinstance(instruction, Assign)
        else IfThen(
            change(instruction.condition), map_reads(instruction.then, change), map_reads(instruction.otherwise, change)
        )
        for instruction in instructions
    )
