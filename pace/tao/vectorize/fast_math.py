"""Under fast math, this module gives calls of libm the vector forms that the native compiler would give them.

exp(v)        =>  _ZGVdN4v_exp(v)
pow(v, -1.5)  =>  1 / (v * sqrt(v))
a / sqrtf(v)  =>  a * rsqrt(v)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce

from pace.ir import libm
from pace.ir.expr import Binary, Call, Cast, Const, Expr, Primitive, Unary
from pace.ir.types import FLOAT, INT, Float, Vector
from pace.tao.isa import VectorUnit
from pace.tao.vectors import part, vector_type

#: A constant exponent is expanded if it is at most this large, and takes at most this many nested square roots.
_GREATEST_EXPONENT = 128
_MOST_ROOTS = 5


class FastCalls:
    """This rewrites vector operations. `named` legalizes a value and returns a variable that holds it."""

    def __init__(self, unit: VectorUnit, named: Callable[[Expr], Expr]) -> None:
        self.unit, self.target, self.named = unit, unit.target, named

    def rewritten(self, expr: Expr) -> Expr | None:
        """Returns the legal form of an operation, or None if fast math gives it no special one."""
        if not self.target.fast_math or self.target.architecture != "x86_64" or "sse2" not in self.target.features:
            return None
        match expr:
            case Binary("/", left, Call("sqrtf", arguments), Vector() as kind) if self.target.compiler == "gcc":
                # gcc does not see through the built-in square root. This one includes a step of Newton's method.
                inverse = self.in_registers(arguments, lambda one: f"ia32_rsqrtps_nr{_width_suffix(one)}", 32)
                return Binary("*", self.named(left), inverse, kind)
            case Call("sqrt" | "sqrtf", arguments, Vector(element)):
                name = f"ia32_sqrtp{'s' if element == FLOAT else 'd'}"
                return self.in_registers(arguments, lambda one: name + _width_suffix(one), 32)
            case Call("pow" | "powf", (base, Primitive("splat", (exponent,)))) if value := _small_exponent(exponent):
                return self.power(self.named(base), value)
            case Call(name, arguments, Vector()) if name in self.target.vector_functions:
                return self.in_registers(arguments, lambda one: f".{libm.variant_name(name, one)}", self.unit.bytes)
        return None

    def power(self, base: Expr, exponent: float) -> Expr:
        """Multiplies the squares and the square roots of the base that the exponent's binary digits stand for."""
        kind = vector_type(base)
        whole, fraction = divmod(abs(exponent), 1)
        factors, square, root = list[Expr](), base, base
        for digit in range(int(whole).bit_length()):
            square = self.named(Binary("*", square, square, kind)) if digit else base
            factors += [square] * (int(whole) >> digit & 1)
        while fraction:
            is_set, fraction = divmod(2 * fraction, 1)
            root = Call("sqrtf" if kind.element == FLOAT else "sqrt", (root,), kind)
            root = self.named(root) if fraction else root
            factors += [root] * int(is_set)
        if exponent > 0:
            return self.named(reduce(lambda a, b: Binary("*", a, b, kind), factors))
        one = Primitive("splat", (Cast(Const(1, INT), kind.element),), kind)
        return self.named(Binary("/", one, reduce(lambda a, b: Binary("*", a, b, kind), factors), kind))

    def in_registers(self, arguments: Sequence[Expr], name_for: Callable[[Vector], str], most_bytes: int) -> Expr:
        """Calls a function of whole registers. A long vector takes several calls, and a short one is repeated."""
        values = list(map(self.named, arguments))
        kind = vector_type(values[0])
        size = kind.element.bits // 8
        register = Vector(kind.element, max(16, min(kind.lanes * size, most_bytes, self.unit.bytes)) // size)
        pieces = []
        for first in range(0, kind.lanes, register.lanes):
            picked = tuple((first + number) % kind.lanes for number in range(register.lanes))
            parts = (one if kind == register else Primitive("shuffle", (one, one), register, picked) for one in values)
            pieces.append(self.named(Call(name_for(register), tuple(parts), register)))
        while len(pieces) > 1:
            both = Vector(kind.element, 2 * vector_type(pieces[0]).lanes)
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [Primitive("shuffle", pair, both, tuple(range(both.lanes))) for pair in pairs]
        return part(pieces[0], 0, kind.lanes)


def _width_suffix(register: Vector) -> str:
    return "256" * (register.lanes * register.element.bits == 256)


def _small_exponent(exponent: Expr) -> float | None:
    value = _value_of(exponent)
    return value if value and abs(value) <= _GREATEST_EXPONENT and (value * 2**_MOST_ROOTS).is_integer() else None


def _value_of(expr: Expr) -> float | None:
    """Evaluates a constant such as `2`, `-1.5f` or `3.0 / 2`, or returns None."""
    match expr:
        case Const(value):
            with suppress(ValueError):
                return float(str(value).rstrip("fFlL"))
        case Cast(operand, Float()):
            return _value_of(operand)
        case Unary("-", operand, Float()) if number := _value_of(operand):
            return -number
        case Binary("/", left, right, Float()) if (top := _value_of(left)) and (bottom := _value_of(right)):
            return top / bottom
    return None
