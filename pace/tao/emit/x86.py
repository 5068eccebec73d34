"""On x86, generated code uses the built-in functions that gcc and clang both have, and otherwise inline assembly."""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import Binary, Call, Cast, Const, Expr, Load, Primitive, Unary
from pace.ir.types import INT, VOID, Int, Pointer, Type, Vector
from pace.tao.vectors import SIGNED, vector_type

_CHAR = Int("char", 8, True)
#: By the bits of an element: its name in the moves of AVX-512, and in other instructions.
_MODES = {8: ("qi", "b"), 16: ("hi", "w"), 32: ("si", "d"), 64: ("di", "q")}


def _integers(kind: Vector) -> Vector:
    return Vector(_CHAR if kind.element.bits == 8 else SIGNED[kind.element.bits], kind.lanes)


def _as(value: Expr, kind: Type) -> Expr:
    return value if value.type == kind else Cast(value, kind)


def _move(verb: str, kind: Vector, mask: Expr) -> str:
    (mode, letter), bits = _MODES[kind.element.bits], kind.element.bits * kind.lanes
    if isinstance(mask.type, Vector):
        return f"ia32_mask{verb}{letter}{'256' * (bits == 256)}"
    return f"ia32_{verb}dqu{mode}{bits}_mask"


def _narrowed(mask: Expr, lanes: int) -> Expr:
    bits = max(8, lanes)
    return mask if isinstance(mask.type, Vector) else _as(mask, Int(f"unsigned {_integers_name(bits)}", bits, False))


def _integers_name(bits: int) -> str:
    return "char" if bits == 8 else SIGNED[bits].name


def instruction(
    name: str,
    kind: Type,
    operands: Sequence[Expr],
    constraints: Sequence[str],
    mask: Expr | None = None,
    immediate: int | None = None,
    *,
    zeroes: bool = False,
) -> Primitive:
    """Returns one instruction in both syntaxes. Operands are in Intel's order, and the result's constraint is first.

    Under an AVX-512 `mask`, it `zeroes` the other lanes, or else it is a blend or a comparison.
    """
    result = "%0" + (f"%{{%{len(operands) + 1}%}}" + "%{z%}" * zeroes if mask else "")
    places = [result, *(f"%{number + 1}" for number in range(len(operands)))]
    last = [] if immediate is None else [str(immediate)]
    att, intel = ", ".join([*(f"${one}" for one in last), *places[::-1]]), ", ".join(places + last)
    description = ";".join([f"{name} {{{att}|{intel}}}", *constraints, *["Yk"] * bool(mask)])
    return Primitive("instruction", (Const(description, VOID), *operands, *filter(None, [mask])), kind)


def masked_store(target: Load, mask: Expr, value: Expr) -> Expr:
    kind = vector_type(target)
    data, mask = _as(value, _integers(kind)), _narrowed(mask, kind.lanes)
    rest = (mask, data) if isinstance(mask.type, Vector) else (data, mask)
    return Call(_move("store", kind, mask), (Cast(target.address, Pointer(VOID)), *rest), VOID)


def partial_store(target: Load, size: Expr, value: Expr) -> Expr:
    """Returns the call of a helper that stores the first `size` bytes of a vector under AVX2."""
    kind = vector_type(target)
    words = Vector(INT, kind.lanes * kind.element.bits // 32)
    return Call(f".store_first_{4 * words.lanes}", (Cast(target.address, Pointer(VOID)), _as(value, words), size), VOID)


def as_builtin(primitive: Primitive) -> Expr:
    """Returns the primitive `masked_load` or `movemask` as a call of a built-in function."""
    if primitive.op == "movemask":
        kind = vector_type(mask := primitive.operands[0])
        name = f"ia32_cvt{_MODES[kind.element.bits][1]}2mask{kind.element.bits * kind.lanes}"
        return Call(name, (_as(mask, _integers(kind)),), primitive.type)
    source, spare, mask = primitive.operands
    assert isinstance(source, Load)
    kind = vector_type(source)
    address, bits = Cast(source.address, Pointer(VOID)), _integers(kind)
    name, spare = _move("load", kind, mask), _as(spare, bits)
    if not isinstance(mask.type, Vector):
        return _as(Call(name, (address, spare, _narrowed(mask, kind.lanes)), bits), kind)
    others = Binary("&", spare, Unary("~", mask, bits), bits)
    return _as(Binary("|", Call(name, (address, mask), bits), others, bits), kind)
