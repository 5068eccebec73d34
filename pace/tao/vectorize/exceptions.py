"""This module knows which operations can raise a floating-point exception. What the source skips must raise none."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from pace.ir import libm
from pace.ir.expr import (
    COMPARISONS,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Select,
    Unary,
    Var,
    assignments,
    children,
    is_literal,
    is_nonzero_literal,
    map_children,
    symbols,
    walk,
)
from pace.ir.loops import Block, Branch, Code, For, Node, instructions, map_bodies
from pace.ir.poly import Cond
from pace.ir.types import FLOAT, Float, Int, Symbol, Vector
from pace.tao.isa import VectorUnit
from pace.tao.vectors import opaque

#: This maps the size of a floating type to the bits of an integer that it holds exactly.
_PRECISION = {32: 24, 64: 53}

_Test = Callable[[Expr], bool]


def can_raise(expr: Expr) -> bool:
    """Returns whether this scalar operation itself can raise an exception. An exact one does for a signalling NaN."""
    if isinstance(expr, Binary):
        is_arithmetic = expr.op in COMPARISONS or expr.op in ("+", "-", "*", "/")
        return is_arithmetic and isinstance(expr.left.type, Float) and not is_finite_constant(expr)
    if not isinstance(expr, Cast) or is_finite_constant(expr):
        return False
    source = expr.operand.type
    if isinstance(source, Int) and isinstance(expr.type, Float):
        return source.bits > _PRECISION.get(expr.type.bits, 64)
    return isinstance(source, Float)


def is_finite_constant(expr: Expr) -> bool:
    """Returns whether the native compiler folds the expression to a finite number.

    An infinity or a NaN is written with a built-in function or a division.
    """

    def is_plain(node: Expr) -> bool:
        if isinstance(node, Binary):
            return node.op != "/" or is_nonzero_literal(node.right)
        return isinstance(node, Cast | Unary) or (isinstance(node, Const) and "__builtin" not in str(node.value))

    return all(map(is_plain, walk(expr)))


def hidden_lane_count(count: Expr, unit: VectorUnit) -> Expr:
    """Keeps clang from learning how many lanes of a partial vector are in use.

    It would fill the lanes that are never stored with whatever is cheapest, and they could then raise an exception.
    """
    return opaque(count, unit) if unit.target.compiler == "clang" and unit.target.traps else count


def prevent_speculation(code: Code, unit: VectorUnit) -> Code:
    """Keeps the native compiler from computing what the source skips, where that could raise an exception.

    clang assumes that nobody observes exceptions. It would compute both sides of a branch, and for an operation on one
    or two lanes it would operate on whole vectors. gcc speculates conversions from floating point to integer, and moves
    invariant comparisons out of their branches and loops.
    """
    if not unit.target.traps:
        return code
    is_clang = unit.target.compiler == "clang"
    has_vectors = is_clang and any(isinstance(one.target.type, Vector) for one in assignments(instructions(code)))

    def pinned(expr: Expr, is_conditional: bool, is_speculated: _Test) -> Expr:
        is_lazy = isinstance(expr, Select) or (isinstance(expr, Binary) and expr.op in ("&&", "||"))
        parts = [
            pinned(one, is_conditional or (is_lazy and at > 0), is_speculated) for at, one in enumerate(children(expr))
        ]
        # An operation stays in its branch if one operand does: a pinned one, or the result of a pinned operation.
        if is_conditional and is_speculated(expr) and not any(map(is_speculated, children(expr))):
            at = next((at for at, one in enumerate(parts) if not is_literal(one)), None)
            parts = [opaque(one, unit, pinned=True) if number == at else one for number, one in enumerate(parts)]
        elif has_vectors and isinstance(expr, Binary) and can_raise(expr) and all(map(_may_be_a_lane, children(expr))):
            parts[0] = opaque(parts[0], unit)
        changed = iter(parts)
        return map_children(expr, lambda _: next(changed))

    def pinned_all(steps: Iterable[Instruction], is_conditional: bool, test: _Test) -> tuple[Instruction, ...]:
        return tuple(
            Assign(one.target, _unpaired(pinned(one.value, is_conditional, test), unit))
            if isinstance(one, Assign)
            else IfThen(
                pinned(one.condition, is_conditional, test),
                pinned_all(one.then, True, test),
                pinned_all(one.otherwise, True, test),
            )
            for one in steps
        )

    def visit(node: Node, is_conditional: bool, test: _Test) -> Node:
        if isinstance(node, Block):
            return Block(pinned_all(node.instructions, is_conditional, test))
        is_skipped = isinstance(node, Branch) and (is_conditional or not isinstance(node.condition, Cond))
        inner = partial(_gcc_speculates, _following(node)) if isinstance(node, For) and not is_clang else test
        return map_bodies(node, lambda body: tuple(visit(one, is_skipped, inner) for one in body))

    return tuple(visit(node, False, _is_at_risk if is_clang else _is_truncation) for node in code)


def _following(loop: For) -> frozenset[Symbol]:
    """Returns the loop's counter, and the variables whose values depend on it."""
    steps, found = list(assignments(instructions(loop.body))), {loop.counter}
    while more := {
        one.target.symbol
        for one in steps
        if isinstance(one.target, Var) and one.target.symbol not in found and not found.isdisjoint(symbols(one.value))
    }:
        found |= more
    return frozenset(found)


def _gcc_speculates(varying: frozenset[Symbol], expr: Expr) -> bool:
    if isinstance(expr, Binary) and expr.op in ("<", "<=", ">", ">=") and can_raise(expr):
        return varying.isdisjoint(symbols(expr))
    return _is_truncation(expr)


def _unpaired(value: Expr, unit: VectorUnit) -> Expr:
    """Keeps clang's SLP vectorizer from pairing this `float` operation with another.

    x86 has no vector of two floats, so the pair would be computed beside two lanes that hold anything.
    """
    may_pair = unit.target.compiler == "clang" and unit.target.architecture in ("x86_64", "i386")
    return opaque(value, unit) if may_pair and value.type == FLOAT and any(map(_is_at_risk, walk(value))) else value


def _is_truncation(expr: Expr) -> bool:
    if isinstance(expr, Cast):
        return isinstance(expr.operand.type, Float) and isinstance(expr.type, Int)
    is_conversion = isinstance(expr, Primitive) and expr.op in ("convert", "widen")
    kinds = [one.type.element for one in (expr, *children(expr)) if is_conversion and isinstance(one.type, Vector)]
    return len(kinds) == 2 and isinstance(kinds[0], Int) and isinstance(kinds[1], Float)


def _may_be_a_lane(expr: Expr) -> bool:
    return isinstance(expr, Var | Element) or (isinstance(expr, Primitive) and expr.op == "lane")


def _is_at_risk(expr: Expr) -> bool:
    """Returns the same as `can_raise`, for lowered code, which also has vectors and calls."""
    if isinstance(expr, Call):
        return libm.family(expr.name) in libm.REAL_FUNCTIONS or "sqrt" in expr.name
    if not isinstance(expr.type, Vector):
        return can_raise(expr)
    kinds = [one.type.element for one in (expr, *children(expr)) if isinstance(one.type, Vector)]
    is_arithmetic = isinstance(expr, Binary) or (isinstance(expr, Primitive) and expr.op == "convert")
    return is_arithmetic and any(isinstance(kind, Float) for kind in kinds)
