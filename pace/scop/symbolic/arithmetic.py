"""This module applies C's integer operators to polynomials, and raises `NonAffine` if the result is none."""

import operator
from collections.abc import Callable

from pace.ir.expr import Binary, Cast, Expr, Index
from pace.ir.poly import (
    Cond,
    NonNegative,
    Pick,
    Poly,
    all_of,
    at_most,
    equal,
    floor,
    maximum,
    minimum,
    negate,
    pick,
    poly,
)
from pace.ir.reasons import Term
from pace.ir.types import INDEX, Int
from pace.scop.symbolic.state import NonAffine, State, Test, Value, join

#: Past these sizes a polynomial is no subscript that anyone wrote on purpose.
_MAX_TERMS = 64
_MAX_DEGREE = 6
_MAX_TEXT = 1500
_WORD = Int("unsigned long long", 64, False)


def _quotient(left: int, right: int) -> int:
    return 0 if not right else abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_FORMULAS: dict[str, Callable[[int, int], int]] = {
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
    "<<": lambda left, right: left << min(max(right, 0), 10),
    ">>": lambda left, right: left >> max(right, 0),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def _wrap(number: int, bits: int, lowest: int) -> int:
    return (number - lowest) % (1 << bits) + lowest


def wrapping(value: Poly, kind: Int, *operands: Value) -> Value:
    """Returns a result that is only known modulo 2**bits."""
    assumptions = join(*(one.assumptions for one in operands))
    if value.is_constant:
        return Value(poly(_wrap(value.constant, kind.bits, kind.lowest)), True, assumptions)
    return Value(nearest(value, kind), False, assumptions)


def nearest(value: Poly, kind: Int) -> Poly:
    """Returns the congruent polynomial with the smallest coefficients, so that adding UINT_MAX subtracts one."""
    if kind.bits < 32:
        return value
    return Poly({m: _wrap(factor, kind.bits, -(1 << kind.bits - 1)) for m, factor in value.terms.items()})


def result(state: State, value: Poly, kind: Int, *operands: Value) -> Value:
    """Returns the result of `+`, `-` or `*`. Signed overflow is undefined, so the source has none."""
    if len(value.terms) > _MAX_TERMS or any(len(monomial) > _MAX_DEGREE for monomial in value.terms):
        raise NonAffine(Term.LONG_EXPRESSION())
    if kind.signed and not state.context.target.wraps and all(one.exact for one in operands) and not value.is_constant:
        return Value(value, True, join(*(one.assumptions for one in operands)))
    return wrapping(value, kind, *operands)


def exact(state: State, value: Value, kind: Int) -> Value:
    """Makes a value exact, under the assumption that kind.lowest <= poly <= kind.highest."""
    if value.exact:
        return value
    within = join(state.assume(value.poly - kind.lowest), state.assume(poly(kind.highest) - value.poly))
    return Value(value.poly, True, join(value.assumptions, within))


def convert(state: State, value: Value, old: Int, new: Int) -> Value:
    """Converts an integer from one type to another."""
    if new.bits > old.bits:
        value = exact(state, value, old)
    if value.exact and new.lowest <= old.lowest and old.highest <= new.highest:
        return value
    low, high = state.ranges.interval(value.poly)
    if value.exact and new.lowest <= low and high <= new.highest:
        return value
    return wrapping(value.poly, new, value)


def multiply(state: State, left: Poly, right: Poly) -> Poly:
    """Returns the product of two polynomials, of which at least one must be invariant."""
    if left.is_constant or right.is_constant:
        return left * right
    if not (state.ranges.is_invariant(left) or state.ranges.is_invariant(right)):
        raise NonAffine(Term.VARYING_PRODUCT())
    return state.inputs.single(left) * state.inputs.single(right)


def binary(state: State, op: str, left: Value, right: Value, kind: Int) -> Value:
    """Applies an arithmetic or bitwise operator. For a shift, `right` must be exact."""
    if op in ("+", "-"):
        return result(state, left.poly + right.poly * (1 if op == "+" else -1), kind, left, right)
    if op == "*":
        return result(state, multiply(state, left.poly, right.poly), kind, left, right)
    if op == "&" and left.poly.is_constant:
        left, right = right, left
    constant = right.poly.constant if right.poly.is_constant and right.exact else None
    if constant is not None and not left.poly.is_constant and (found := _by_constant(state, op, left, constant, kind)):
        return Value(found.poly, found.exact, join(found.assumptions, right.assumptions))
    left, right = exact(state, left, kind), exact(state, right, kind)
    assumptions = join(left.assumptions, right.assumptions)
    if state.ranges.is_invariant(left.poly) and state.ranges.is_invariant(right.poly):
        found = invariant(state, op, state.affine(left.poly), state.affine(right.poly), kind)
    elif op == "%" and state.ranges.is_invariant(right.poly):
        found = _periodic(state, state.affine(left.poly), state.affine(right.poly))
    elif op == "<<" and state.ranges.is_invariant(right.poly):
        scale = invariant(state, op, poly(1), state.affine(right.poly), INDEX)
        found = wrapping(multiply(state, left.poly, scale.poly), kind, scale)
    else:
        raise NonAffine(Term.VARYING_OPERAND(op))
    return Value(found.poly, found.exact, join(assumptions, found.assumptions))


def _by_constant(state: State, op: str, left: Value, right: int, kind: Int) -> Value | None:
    if op == "<<" and 0 <= right < kind.bits:
        return wrapping(left.poly * (1 << right), kind, left)
    if op == "&":
        mask = _wrap(right, kind.bits, -(1 << kind.bits - 1))
        size = mask + 1 if mask >= 0 else -mask
        if size & (size - 1):
            return None
        value = _small(state.affine(left.poly))
        rounded = floor(value, size) * size
        return (
            Value(value - rounded, True, left.assumptions)
            if mask >= 0
            else Value(rounded, left.exact, left.assumptions)
        )
    if not (0 <= right < kind.bits if op == ">>" else op in ("/", "%") and right > 0):
        return None
    left = exact(state, left, kind)
    value, assumptions = _small(state.affine(left.poly)), left.assumptions
    if op == ">>":
        return Value(floor(value, 1 << right), True, assumptions)
    quotient = floor(value, right)
    if kind.signed and _seems_positive(state, value):
        assumptions = join(assumptions, state.assume(value))
    elif kind.signed:
        quotient = pick(at_most(0, value), quotient, -floor(-value, right))
    return Value(quotient if op == "/" else value - quotient * right, True, assumptions)


def _seems_positive(state: State, value: Poly) -> bool:
    least = state.ranges.extreme(value, False)
    return least is not None and state.estimate(least, 0) >= 0


def _small(value: Poly) -> Poly:
    """Rejects a long polynomial. Atoms nest, so each operator on a variable could double the size."""
    if not value.is_linear and len(repr(value)) > _MAX_TEXT:
        raise NonAffine(Term.LONG_EXPRESSION())
    return value


def invariant(state: State, op: str, left: Poly, right: Poly, kind: Int) -> Value:
    """Returns `left op right` as a derived parameter, which cannot trap even where the source skips it."""
    safe: Cond = all_of()
    if op in ("/", "%"):
        safe = at_most(1, right)
    elif op in ("<<", ">>"):
        safe = all_of(at_most(0, right), at_most(right, kind.bits - 1))
    if left.is_constant and right.is_constant:
        if safe != all_of():
            raise NonAffine(Term.UNDEFINED_OPERATION(op, right.constant))
        folded = left.constant << right.constant if op == "<<" else _FORMULAS[op](left.constant, right.constant)
        return wrapping(poly(folded), kind)
    wide = _WORD if op == "<<" else INDEX
    value: Expr = Cast(Binary(op, Index(left, wide), Index(right, wide), wide), kind)
    names = [symbol.name for symbol in sorted((left.symbols() or right.symbols()), key=lambda symbol: symbol.serial)]
    symbol = state.inputs.derived(f"{names[0]}_part", value, (left, right), _FORMULAS[op], safe)
    return Value(poly(symbol), True, (symbol,))


def _periodic(state: State, value: Poly, period: Poly) -> Value:
    """Returns `value % period` as a piecewise function, if the value seems to stay below three periods."""
    most = state.ranges.extreme(value, True)
    monomial, factor = period.ordered_terms()[0]
    periods, part = divmod(most.terms.get(monomial, 0), factor) if most is not None and monomial else (0, 0)
    if most is None or part or periods < 1:
        raise NonAffine(Term.VARIABLE_MODULUS())
    beyond = most - period * periods
    periods += not (beyond.is_constant and beyond.constant < 0)
    if periods > 3:
        raise NonAffine(Term.VARIABLE_MODULUS())
    wrapped = value
    for turns in range(1, periods):
        wrapped = pick(at_most(period * turns, value), value - period * turns, wrapped)
    return Value(wrapped, True, join(state.assume(value), state.assume(period * periods - 1 - value)))


def choose(state: State, condition: Cond, then: Poly, otherwise: Poly) -> Poly:
    """Returns `condition ? then : otherwise`, as a minimum or a maximum if it is one."""
    gap = _small(then - otherwise)
    if isinstance(condition, NonNegative) and then.is_affine and otherwise.is_affine:
        state.affine(gap)
        if condition in (at_most(0, gap), at_most(1, gap)):
            return maximum(then, otherwise)
        if condition in (at_most(gap, 0), at_most(gap, -1)):
            return minimum(then, otherwise)
    if then.is_affine and otherwise.is_affine:
        return pick(condition, state.affine(then), state.affine(otherwise)) if gap.terms else then
    # Products stay outside of the atom, where delinearization can see them.
    return otherwise + multiply(state, pick(condition, 1, 0), gap)


def difference(state: State, left: Value, right: Value, kind: Int) -> Value:
    """Returns a value that is zero exactly where the two are equal."""
    if left.exact and right.exact:
        return Value(left.poly - right.poly, True, join(left.assumptions, right.assumptions))
    gap, modulus = nearest(left.poly - right.poly, kind), 1 << kind.bits
    within = join(state.assume(gap + (modulus - 1)), state.assume(-gap + (modulus - 1)))
    return Value(gap, True, join(left.assumptions, right.assumptions, within))


def compare(state: State, op: str, gap: Value) -> Test:
    """Returns the test `gap op 0`."""
    value = _small(state.affine(gap.poly))
    if op in ("==", "!="):
        atom = next(value.atoms(), None)
        if isinstance(atom, Pick) and value == poly(atom) and (atom.then, atom.otherwise) == (poly(1), poly(0)):
            zero = negate(atom.condition)
        else:
            zero = equal(value, 0)
        return Test(zero if op == "==" else negate(zero), gap.assumptions)
    return Test(at_most(value, -(op == "<")) if op in ("<", "<=") else at_most(int(op == ">"), value), gap.assumptions)
