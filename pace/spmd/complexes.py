"""This module rewrites a loop over C's complex numbers as one over their real and imaginary parts.

A product is `(ac - bd, ad + bc)`, as the native compilers write it. They call a library function if that gives a NaN,
so such a group is left to the original loop. A division by a complex number is always such a call, and is declined.
"""

from __future__ import annotations

from functools import cache

from pace.cfront.arithmetic import is_complex, real_of
from pace.ir.expr import Binary, Call, Cast, Const, Expr, Load, Member, Select, Unary, Var, map_children
from pace.ir.reasons import Why
from pace.ir.source import Block, Declare, Declined, If, Invoke, Jump, Loop, Statement, Store
from pace.ir.types import INT, Float, Pointer, Symbol, Type
from pace.support.records import replace

#: A call of this gives its argument, or leaves the group to the original loop if that is a NaN.
UNLESS_NAN = "unless_nan"
_PARTS = ("__real__", "__imag__")
#: Each product uses its operands twice.
_MOST_NESTED_PRODUCTS = 5

_Pair = tuple[Expr, Expr]


def _real(kind: Type) -> Float:
    assert isinstance(kind, Float)
    return real_of(kind)


class Parts:
    """This class gives each complex variable two real ones. `wholes` maps each back, with its operator."""

    def __init__(self) -> None:
        self.wholes: dict[Symbol, tuple[str, Symbol]] = {}
        self._of = cache(self._split)

    def _split(self, symbol: Symbol) -> tuple[Var, Var]:
        real, imaginary = (Var(Symbol(symbol.name, _real(symbol.type))) for _ in _PARTS)
        self.wholes |= {part.symbol: (op, symbol) for part, op in zip((real, imaginary), _PARTS, strict=True)}
        return real, imaginary

    def whole(self, symbol: Symbol) -> Symbol:
        return self.wholes[symbol][1] if symbol in self.wholes else symbol

    def loop(self, loop: Loop) -> Loop:
        start, test, body, step = (self._block(one) for one in (loop.start, loop.test, loop.body, loop.step))
        return replace(loop, start=start, test=test, condition=self._plain(loop.condition), body=body, step=step)

    def _block(self, block: Block) -> Block:
        return tuple(one for statement in block for one in self._statement(statement))

    def _statement(self, statement: Statement) -> Block:
        match statement:
            case Declare(symbol, location) if is_complex(symbol.type):
                return tuple(Declare(part.symbol, location) for part in self._of(symbol))
            case Store(target, value, location) if is_complex(target.type):
                # The second part's value may read what the first part replaces.
                held, values = Var(Symbol("real", _real(target.type))), self._pair(value)
                real, imaginary = self._pair(target)
                assert isinstance(real, Var | Load) and isinstance(imaginary, Var | Load)
                stores = zip((held, imaginary, real), (*values, held), strict=True)
                return Declare(held.symbol, location), *(Store(place, part, location) for place, part in stores)
            case Store(target, value, location):
                place = Load(self._plain(target.address), target.type) if isinstance(target, Load) else target
                return (Store(place, self._plain(value), location),)
            case If(condition, then, otherwise, location):
                return (If(self._plain(condition), self._block(then), self._block(otherwise), location),)
            case Loop():
                return (self.loop(statement),)
            case Invoke(_, _, arguments):
                return (replace(statement, arguments=tuple(map(self._plain, arguments))),)
            case Jump(_, value) if value:
                return (replace(statement, value=self._plain(value)),)
        return (statement,)

    def _plain(self, expr: Expr) -> Expr:
        """Rewrites an expression that is not complex. What still is complex afterwards is declined later."""
        match expr:
            case Unary(op, operand) if op in _PARTS:
                return self._pair(operand)[_PARTS.index(op)]
            case Cast(operand, Float() as kind) if is_complex(operand.type) and not is_complex(kind):
                return Cast(self._pair(operand)[0], kind)
        return map_children(expr, self._plain)

    def _pair(self, expr: Expr, products: int = 0) -> _Pair:
        kind = _real(expr.type)
        zero = Cast(Const(0, INT), kind)
        match expr:
            case Var(symbol):
                return self._of(symbol)
            case Const(str(text)):
                return zero, Const("".join(letter for letter in text if letter not in "ijIJ"), kind)
            case Load(address):
                real, imaginary = (Member(self._plain(address), "", at, Pointer(kind)) for at in (0, kind.bits // 8))
                return Load(real, kind), Load(imaginary, kind)
            case Cast(operand) if is_complex(operand.type):
                first, second = self._pair(operand, products)
                return Cast(first, kind), Cast(second, kind)
            case Cast(operand):
                return Cast(self._plain(operand), kind), zero
            case Unary("-" | "~" as op, operand):
                first, second = self._pair(operand, products)
                return Unary("-", first, kind) if op == "-" else first, Unary("-", second, kind)
            case Select(condition, then, otherwise):
                (a, b), (c, d), test = (
                    self._pair(then, products),
                    self._pair(otherwise, products),
                    self._plain(condition),
                )
                return Select(test, a, c, kind), Select(test, b, d, kind)
            case Binary(op, left, right) if (
                op != "/" or not is_complex(right.type)
            ) and products < _MOST_NESTED_PRODUCTS:
                return self._arithmetic(op, left, right, products + (op == "*"))
        raise Declined(Why.COMPLEX_OPERATION())

    def _arithmetic(self, op: str, left: Expr, right: Expr, products: int) -> _Pair:
        def apply(op: str, one: Expr, other: Expr) -> Expr:
            return Binary(op, one, other, one.type)

        if not is_complex(right.type):
            (a, b), c = self._pair(left, products), self._plain(right)
            return apply(op, a, c), apply(op, b, c) if op in "*/" else b
        c, d = self._pair(right, products)
        if not is_complex(left.type):
            a = self._plain(left)
            return apply(op, a, c), apply(op, a, d) if op == "*" else Unary("-", d, d.type) if op == "-" else d
        a, b = self._pair(left, products)
        if op != "*":
            return apply(op, a, c), apply(op, b, d)
        real = apply("-", apply("*", a, c), apply("*", b, d))
        imaginary = apply("+", apply("*", a, d), apply("*", b, c))
        return Call(UNLESS_NAN, (real,), real.type), Call(UNLESS_NAN, (imaginary,), real.type)
