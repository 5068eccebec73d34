"""This pass puts shuffles in forms that every version of gcc accepts and compiles well."""

from __future__ import annotations

from collections.abc import Iterable

from pace.ir.expr import (
    Assign,
    Call,
    Const,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Var,
    assignments,
    evaluated,
    map_children,
    map_instructions,
)
from pace.ir.loops import Block, Code, instructions, map_blocks
from pace.support.records import replace
from pace.tao.isa import VectorUnit
from pace.tao.vectors import mask_type, opaque, vector_type

#: Shorter vectors have no register of their own in older versions of gcc.
_LEAST_BITS = 64
_FIRST_GCC_WITH_SHUFFLEVECTOR = 12
#: gcc looks through these to single lanes. A masked load's built-in function has signed lanes, so a cast follows it.
_TRACEABLE = ("shuffle", "lanes", "masked_load")


def legalize_shuffles(code: Code, unit: VectorUnit) -> Code:
    if unit.target.compiler != "gcc":
        return code
    if unit.target.architecture == "x86_64" and unit.name in ("avx2", "avx512"):
        code = _hidden_where_widened(code, unit)
    if unit.target.compiler_major >= _FIRST_GCC_WITH_SHUFFLEVECTOR:
        return code
    return map_blocks(code, lambda block: Block(map_instructions(block.instructions, _for_old_gcc)))


def _for_old_gcc(expr: Expr) -> Expr:
    """Uses `__builtin_shuffle` where possible. It cannot change the number of lanes."""
    expr = map_children(expr, _for_old_gcc)
    if not isinstance(expr, Primitive) or expr.op != "shuffle":
        return expr
    if expr.type != expr.operands[0].type:
        return replace(expr, op="pick")
    mask = mask_type(vector_type(expr))
    numbers = Primitive("lanes", tuple(Const(number, mask.element) for number in expr.lanes), mask)
    return Call("shuffle", (*expr.operands, numbers), expr.type)


def _hidden_where_widened(code: Code, unit: VectorUnit) -> Code:
    """Makes shuffled and partial vectors opaque before they are widened.

    gcc would trace each lane back to its source, and build the wide vector one element at a time.
    """
    widened = _widened(tuple(instructions(code)))

    def hidden(block: Iterable[Instruction]) -> tuple[Instruction, ...]:
        return tuple(map(hide, block))

    def hide(instruction: Instruction) -> Instruction:
        if isinstance(instruction, IfThen):
            return IfThen(instruction.condition, hidden(instruction.then), hidden(instruction.otherwise))
        source = _without_casts(instruction.value)
        if instruction.target in widened and isinstance(source, Primitive) and source.op in _TRACEABLE:
            kind = vector_type(instruction.value)
            if _LEAST_BITS <= kind.lanes * kind.element.bits <= 8 * unit.bytes:
                return Assign(instruction.target, opaque(instruction.value, unit))
        return instruction

    return map_blocks(code, lambda block: Block(hidden(block.instructions))) if widened else code


def _widened(block: tuple[Instruction, ...]) -> set[Expr]:
    """Returns the variables that are widened, themselves or through copies."""
    found = {node.operands[0] for node in evaluated(block) if isinstance(node, Primitive) and node.op == "widen"}
    for assignment in reversed(list(assignments(block))):
        if assignment.target in found and isinstance(source := _without_casts(assignment.value), Var):
            found.add(source)
    return found


def _without_casts(value: Expr) -> Expr:
    return _without_casts(value.operands[0]) if isinstance(value, Primitive) and value.op == "bits" else value
