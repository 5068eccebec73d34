"""This module gives arithmetic, conversions and library functions their vector forms, with the bits of the scalars."""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir import libm
from pace.ir.expr import COMPARISONS, Expr, is_nonzero_literal
from pace.ir.types import INT, Float, Int, Scalar
from pace.spmd.graph import CONDITION, Node
from pace.spmd.instructions import Instructions, bits_as, lanewise, suffix
from pace.spmd.prices import needs_avx512
from pace.spmd.writer import lane_of, number, scalar_form, unsigned
from pace.tao.vectors import SIGNED, magnitude, vector_type

_NAMES = {"+": "vadd", "-": "vsub", "*": "vmul", "/": "vdiv"}
#: These are the immediates of `vroundps`. Only `rint` raises the inexact exception.
_ROUNDINGS = {"floor": 9, "ceil": 10, "trunc": 11, "rint": 4, "nearbyint": 12}


class Arithmetic:
    """Where the vector instruction would differ from the library, the group is given up to the original loop."""

    def __init__(self, isa: Instructions) -> None:
        self.isa, self.writer, self.target = isa, isa.writer, isa.unit.target

    def value(self, node: Node, operands: Sequence[Expr], mask: Expr | None) -> Expr:
        isa, op, kind = self.isa, node.op, node.type
        if op in COMPARISONS:
            return isa.compared(op, operands[0], operands[1], mask, quiet=bool(node.detail))
        match op:
            case "select":
                return isa.blend(*operands)
            case "bits":
                return bits_as(operands[0], isa.vector(kind))
            case "negate":
                return bits_as(lanewise("^", isa.as_integers(operands[0]), self._sign(kind)), isa.vector(kind))
            case "wrap":
                return self._wrapped(operands[0], node.detail)
            case "cast":
                return self._converted(node, operands[0], mask)
            case "call":
                return self._call(node, operands, mask)
        if isinstance(kind, Float):
            is_plain = not mask or isa.is_full(mask)
            return lanewise(op, *operands) if is_plain else isa.real(_NAMES[op] + suffix(kind), kind, mask, *operands)
        if mask:
            return self._by_lanes(node, operands, mask)
        left, right = operands
        if op in ("<<", ">>") and node.operands[1].number not in range(kind.bits):
            right = lanewise("&", right, isa.constant(kind.bits - 1, kind))
        if op not in ("+", "-", "*", "<<"):
            return lanewise(op, left, right)
        modular = isa.vector(unsigned(kind))
        return bits_as(lanewise(op, bits_as(left, modular), bits_as(right, modular)), isa.vector(kind))

    def _sign(self, kind: Scalar) -> Expr:
        return self.isa.constant(SIGNED[kind.bits].lowest, SIGNED[kind.bits])

    def _wrapped(self, value: Expr, kind: Int) -> Expr:
        isa = self.isa
        low = lanewise("&", value, isa.constant((1 << kind.bits) - 1, INT))
        half = isa.constant(1 << kind.bits - 1, INT)
        return lanewise("-", lanewise("^", low, half), half) if kind.signed else low

    def _by_lanes(self, node: Node, operands: Sequence[Expr], mask: Expr | None) -> Expr:
        """Computes a node for one lane after another. A constant stays one, as it is in the source."""
        writer = self.writer
        copies = [
            None if one.op == "const" else writer.variable(value)
            for one, value in zip(node.operands, operands, strict=True)
        ]
        result = writer.variable(self.isa.constant(0, node.type))
        with writer.for_each_lane(self.isa.bits(mask) if mask else self.isa.all_bits) as lane:
            pairs = zip(node.operands, copies, strict=True)
            scalars = [lane_of(copy, lane) if copy else scalar_form(one, (), number(0)) for one, copy in pairs]
            writer.assign(lane_of(result, lane), scalar_form(node, scalars, number(0)))
        return result

    def _converted(self, node: Node, value: Expr, mask: Expr | None) -> Expr:
        isa, source, kind = self.isa, node.operands[0].type, node.type
        if source == CONDITION:
            return isa.blend(value, isa.constant(1, kind), isa.constant(0, kind))
        if isinstance(source, Int) and isinstance(kind, Int):
            return isa.resized(value, kind)
        if isinstance(kind, Int) and not kind.signed:
            # C leaves this undefined, but programs rely on what the native compiler's own instructions give.
            for op, limit in (("<=", -1), (">=", kind.highest + 1)):
                self.writer.stop_if(isa.bits(isa.compared(op, value, isa.constant(limit, source), mask, quiet=True)))
        if isa.unit.name != "avx512" and needs_avx512(node):
            return self._by_lanes(node, [value], mask)
        return isa.real(f"vcvt{'t' * isinstance(kind, Int)}{suffix(source)}2{suffix(kind)}", kind, mask, value)

    def _call(self, node: Node, operands: Sequence[Expr], mask: Expr | None) -> Expr:
        isa, family, kind, first = self.isa, libm.family(node.detail), node.type, operands[0]
        if family == "fabs":
            return magnitude(first)
        if family == "copysign":
            return self._with_sign(magnitude(first), operands[1])
        if family in _ROUNDINGS:
            return isa.real(f"vround{suffix(kind)}", kind, mask, first, immediate=_ROUNDINGS[family])
        if family == "sqrt":
            if self.target.math_errno:
                self.writer.stop_if(isa.bits(isa.compared("<", first, isa.constant(0, kind), mask, quiet=True)))
            return isa.real(f"vsqrt{suffix(kind)}", kind, mask, first)
        if family == "round":
            return self._rounded_away(first, kind, mask)
        if family in ("fmin", "fmax"):
            has_literal = any(one.op == "const" and is_nonzero_literal(one.detail) for one in node.operands)
            return self._extreme(family, first, operands[1], mask, may_be_zeros=not has_literal)
        return self._by_lanes(node, operands, mask)

    def _with_sign(self, positive: Expr, signed: Expr) -> Expr:
        kind = vector_type(positive)
        sign = lanewise("&", self.isa.as_integers(signed), self._sign(kind.element))
        return bits_as(lanewise("|", self.isa.as_integers(positive), sign), kind)

    def _rounded_away(self, value: Expr, kind: Scalar, mask: Expr | None) -> Expr:
        """Returns `round`, whose ties go away from zero. Every step is exact."""
        isa, named, end = self.isa, self.writer.named, suffix(kind)
        size, limit = named(magnitude(value)), 2.0 ** (23 if kind.bits == 32 else 52)
        small = named(isa.compared("<", size, isa.constant(limit, kind), mask, quiet=True))
        whole = named(isa.real(f"vround{end}", kind, small, size, immediate=_ROUNDINGS["trunc"]))
        rises = named(
            isa.compared(">=", isa.real(f"vsub{end}", kind, small, size, whole), isa.constant(0.5, kind), small)
        )
        above = isa.real(f"vadd{end}", kind, rises, whole, isa.constant(1, kind))
        return isa.blend(small, self._with_sign(isa.blend(rises, above, whole), value), value)

    def _extreme(self, family: str, left: Expr, right: Expr, mask: Expr | None, *, may_be_zeros: bool) -> Expr:
        """Returns `fmin` or `fmax`. The library decides about NaNs, and between two different zeros."""
        isa = self.isa
        doubt = isa.compared("unordered", left, right, mask)
        if self.target.signed_zeros and may_be_zeros:
            equal = self.writer.named(isa.compared("==", left, right, mask))
            doubt = isa.logical("|", doubt, isa.compared("!=", isa.as_integers(left), isa.as_integers(right), equal))
        self.writer.stop_if(isa.bits(doubt))
        kind = vector_type(left).element
        return isa.real(f"v{family[1:]}{suffix(kind)}", kind, mask, left, right)
