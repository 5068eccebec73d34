"""This module builds operations on vectors. The TAO's passes use these primitives:

    splat x             every lane is x
    lanes a b ...       a vector of these scalars
    lane v [n]          one lane of v
    shuffle a b [..]    lanes picked from a and b; `pick` is printed lane by lane
    bits x              the same bits as another type
    convert v, widen v  each lane cast as C would; `widen` is printed lane by lane
    opaque v c          v, where the native compiler cannot see how it was made; c is a constraint for `asm`
    pinned v c          the same, and not before the branch that it stands in is taken
    blend m a b         a where the mask is set, else b
    min a b, max a b    a < b ? a : b, and a > b ? a : b
    fold+ x v           x + v[0] + v[1] + ..., and so for other operations
    masked m s          slice s, read only where m is set
    masked_load s x m   the same, as the unit's masked load instruction, with x in the other lanes
    where m v           v, stored only where m is set
    first_bytes n v     v, of which only the first n bytes are stored
    movemask m          one bit for each lane of a mask
    instruction t x ... one instruction of x86; see `pace.tao.emit.x86`
    address e           where an element lies, as a number
    prefetch p n        asks for the line n bytes after p

A *mask* is a vector of signed integers, each 0 or -1. An `IfThen` may test a mask until
`pace.tao.vectorize.masks` has run.
"""

from __future__ import annotations

from functools import lru_cache

from pace.ir.expr import (
    COMPARISONS,
    Binary,
    Cast,
    Const,
    Expr,
    Instruction,
    Primitive,
    Unary,
    assignments,
    evaluated,
    is_literal,
    symbols,
)
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, VOID, Float, Int, Scalar, Symbol, Vector
from pace.tao.isa import VectorUnit
from pace.tao.memory import assigned

SIGNED = {8: Int("signed char", 8, True), 16: Int("short", 16, True), 32: INT, 64: INDEX}


class Unvectorizable(Exception):
    """A vector loop cannot be widened. The message completes the phrase "it cannot be vectorized, because ..."."""


def mask_type(kind: Vector) -> Vector:
    return Vector(SIGNED[kind.element.bits], kind.lanes)


def vector_type(expr: Expr) -> Vector:
    assert isinstance(expr.type, Vector)
    return expr.type


def lane(vector: Expr, number: int) -> Expr:
    if isinstance(vector, Primitive) and vector.op in ("splat", "lanes"):
        return vector.operands[number % len(vector.operands)]
    return Primitive("lane", (vector,), vector_type(vector).element, (number,))


def convert(vector: Expr, element: Scalar) -> Expr:
    """Returns the vector with each lane cast to another type, as C would cast it."""
    source = vector_type(vector)
    kind = Vector(element, source.lanes)
    if source == kind:
        return vector
    same_bits = isinstance(element, Int) and isinstance(source.element, Int) and element.bits == source.element.bits
    return Primitive("bits" if same_bits else "convert", (vector,), kind)


def blend(mask: Expr, then: Expr, otherwise: Expr) -> Expr:
    kind = vector_type(then)
    return Primitive("blend", (convert(mask, mask_type(kind).element), then, otherwise), kind)


def magnitude(vector: Expr) -> Expr:
    """Returns `fabs` of each lane."""
    bits = mask_type(vector_type(vector))
    kept = Binary("&", Primitive("bits", (vector,), bits), _all_but_the_sign(bits), bits)
    return Primitive("bits", (kept,), vector.type)


def is_magnitude(vector: Expr) -> bool:
    match vector:
        case Primitive("bits", (Binary("&", _, mask, Vector() as bits),)):
            return mask == _all_but_the_sign(bits)
    return False


def _all_but_the_sign(bits: Vector) -> Expr:
    return Primitive("splat", (Const(SIGNED[bits.element.bits].highest, bits.element),), bits)


def opaque(value: Expr, unit: VectorUnit, *, pinned: bool = False) -> Expr:
    """Hides from the native compiler how a value was computed, by passing it through an empty `asm`.

    It passes through a register of its kind, or through memory if it fits none. A `pinned` one stays in its branch.
    """
    kind, registers = value.type, {"x86_64": "v", "i386": "v", "aarch64": "w"}.get(unit.target.architecture, "m")
    if isinstance(kind, Vector):
        least = 64 if unit.target.compiler == "gcc" else 128
        constraint = registers if least <= kind.lanes * kind.element.bits <= 8 * unit.bytes else "m"
    elif isinstance(kind, Int):
        constraint = "r" if kind.bits <= unit.target.pointer_bits else "m"
    else:
        constraint = registers if kind in (FLOAT, DOUBLE) else "m"
    return Primitive("pinned" if pinned else "opaque", (value, Const(f'"+{constraint}"', VOID)), kind)


@lru_cache(maxsize=256)
def natural_lanes(body: tuple[Instruction, ...], counter: Symbol, unit: VectorUnit) -> int:
    """Returns how many lanes fill a register with the widest value that varies along the counter."""
    varying = assigned(body) | {counter}
    found = [*evaluated(body), *(a.target for a in assignments(body))]
    tests = {node for node in found if is_test(node)}
    widths = [
        node.type.bits
        for node in found
        if isinstance(node.type, Int | Float) and node not in tests and not varying.isdisjoint(symbols(node))
    ]
    # SSE has no vector of two floats. It would compute on the rest of the register too, which may raise an exception.
    may_raise = unit.target.traps and unit.target.architecture != "aarch64" and any(map(_computes_on_float, found))
    return max(4 if may_raise else 2, unit.bytes * 8 // min(64, max(widths, default=64)))


def _computes_on_float(expr: Expr) -> bool:
    """Recognizes arithmetic, comparisons and conversions in single precision. Those from and to `double` are safe."""
    if isinstance(expr, Cast):
        return FLOAT in (kinds := (expr.type, expr.operand.type)) and DOUBLE not in kinds and not is_literal(expr)
    return isinstance(expr, Binary) and expr.left.type == FLOAT


def is_test(expr: Expr) -> bool:
    """Returns whether the expression is a comparison or a logical operation."""
    return isinstance(expr, (Binary, Unary)) and (expr.op in COMPARISONS or expr.op in ("&&", "||", "!"))


def part(vector: Expr, first: int, lanes: int) -> Expr:
    """Returns the subvector of `lanes` lanes that starts at lane `first`."""
    kind = vector_type(vector)
    if lanes == kind.lanes:
        return vector
    return Primitive("shuffle", (vector, vector), Vector(kind.element, lanes), tuple(range(first, first + lanes)))
