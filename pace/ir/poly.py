"""Bounds, subscripts and strides are integer polynomials. This module defines them, and conditions on them.

Values are mathematical integers; nothing here wraps around. An *atom* is a symbol or a piecewise or rounded
function of other polynomials. A polynomial is *affine* when no monomial, here or inside an atom, has two atoms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from math import gcd

from pace.ir.types import Symbol
from pace.support.records import Frozen


class Floor(Frozen, frozen=True):
    """This atom is floor(numerator / divisor), with divisor > 1."""

    numerator: Poly
    divisor: int


class Extreme(Frozen, frozen=True):
    """This atom is the maximum of its operands if `greatest` is set, and otherwise their minimum."""

    greatest: bool
    operands: tuple[Poly, ...]


class Pick(Frozen, frozen=True):
    """This atom is `then` where the condition holds, and `otherwise` elsewhere."""

    condition: Cond
    then: Poly
    otherwise: Poly


Atom = Symbol | Floor | Extreme | Pick
Monomial = tuple[Atom, ...]


def cofactor(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    """Returns the monomial divided by the divisor, or None if that is no factor of it."""
    rest = list(monomial)
    for atom in divisor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def _atom_key(atom: Atom) -> tuple[int, str]:
    return (atom.serial, "") if isinstance(atom, Symbol) else (1 << 62, _atom_text(atom, lambda s: f"{s.serial:012}"))


class Poly:
    """A polynomial is an immutable sum of monomials with integer coefficients. The constant is that of `()`.

    It takes over the mapping that it is made from.
    """

    __slots__ = ("_hash", "_symbols", "_varying", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms: Mapping[Monomial, int] = (
            {monomial: factor for monomial, factor in terms.items() if factor} if 0 in terms.values() else terms
        )
        self._hash: int | None = None
        self._symbols: frozenset[Symbol] | None = None
        self._varying: Poly | None = None

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is Poly and self.terms == other.terms)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: PolyLike) -> Poly:
        terms = dict(self.terms)
        if isinstance(other, int):
            terms[()] = terms.get((), 0) + other
            moved = Poly(terms)
            moved._varying, moved._symbols = self.varying, self._symbols
            return moved
        for monomial, factor in poly(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Poly(terms)

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: PolyLike) -> Poly:
        if isinstance(other, int):
            return self + -other
        terms = dict(self.terms)
        for monomial, factor in poly(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) - factor
        return Poly(terms)

    def __mul__(self, other: PolyLike) -> Poly:
        if isinstance(other, int):
            return Poly({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in poly(other).terms.items():
                monomial = tuple(sorted(left + right, key=_atom_key)) if left and right else left or right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Poly(terms)

    def __repr__(self) -> str:
        return self.text(lambda symbol: symbol.name)

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def varying(self) -> Poly:
        """Returns the polynomial without its constant term."""
        if not self.terms.get(()):
            return self
        if self._varying is None:
            self._varying = Poly({monomial: factor for monomial, factor in self.terms.items() if monomial})
        return self._varying

    @property
    def is_constant(self) -> bool:
        return not any(self.terms)

    @property
    def is_affine(self) -> bool:
        return all(len(m) < 2 for m in self.terms) and all(p.is_affine for a in self.atoms() for p in operands(a))

    @property
    def is_linear(self) -> bool:
        """Returns whether the polynomial is affine and every atom is a symbol."""
        return all(not m or (len(m) == 1 and isinstance(m[0], Symbol)) for m in self.terms)

    def coefficient(self, atom: Atom) -> int:
        return self.terms.get((atom,), 0)

    def slope(self, symbol: Symbol) -> Poly | None:
        """Returns the s with self = s * symbol + r, where s and r are free of `symbol`, or None if there is none."""
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            rest = tuple(atom for atom in monomial if atom is not symbol)
            if len(rest) < len(monomial) - 1 or any(symbol in p.symbols() for atom in rest for p in operands(atom)):
                return None
            if len(rest) < len(monomial):
                terms[rest] = factor
        return Poly(terms)

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            found: set[Symbol] = set()
            for monomial in self.terms:
                for atom in monomial:
                    if isinstance(atom, Symbol):
                        found.add(atom)
                    else:
                        found.update(*(part.symbols() for part in operands(atom)))
            self._symbols = frozenset(found)
        return self._symbols

    def ordered_terms(self) -> list[tuple[Monomial, int]]:
        """Returns the terms in a reproducible order, with the positive ones first and the constant last."""
        return sorted(self.terms.items(), key=lambda t: (not t[0], t[1] < 0, [_atom_key(atom) for atom in t[0]]))

    def substitute(self, values: Mapping[Atom, Poly]) -> Poly:
        """Replaces atoms, at any depth and all at once, and folds what becomes constant."""
        for monomial in self.terms:
            if monomial and (len(monomial) > 1 or type(monomial[0]) is not Symbol or monomial[0] in values):
                break
        else:
            return self
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            if not monomial or (len(monomial) == 1 and type(monomial[0]) is Symbol and monomial[0] not in values):
                terms[monomial] = terms.get(monomial, 0) + factor
                continue
            product = _substitute_atom(monomial[0], values)
            for atom in monomial[1:]:
                product = product * _substitute_atom(atom, values)
            for part, scale in product.terms.items():
                terms[part] = terms.get(part, 0) + scale * factor
        return Poly(terms)

    def evaluate(self, values: Mapping[Symbol, int]) -> int:
        total = 0
        for monomial, factor in self.terms.items():
            for atom in monomial:
                factor *= values[atom] if type(atom) is Symbol else _evaluate_atom(atom, values)
            total += factor
        return total

    def text(self, name: Callable[[Symbol], str]) -> str:
        """Returns the polynomial in set notation, as people and isl read it."""
        text = ""
        for monomial, factor in self.ordered_terms():
            parts = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
            text += sign + "*".join(parts + [_atom_text(atom, name) for atom in monomial])
        return text or "0"


PolyLike = Poly | Atom | int


class NonNegative(Frozen, frozen=True):
    """This is the constraint value >= 0."""

    value: Poly


class Zero(Frozen, frozen=True):
    """This is the constraint value = 0."""

    value: Poly


class AllOf(Frozen, frozen=True):
    """This is the conjunction of its parts."""

    parts: tuple[Cond, ...]


class AnyOf(Frozen, frozen=True):
    """This is the disjunction of its parts."""

    parts: tuple[Cond, ...]


Cond = NonNegative | Zero | AllOf | AnyOf
TRUE = AllOf(())
FALSE = AnyOf(())


def poly(value: PolyLike) -> Poly:
    if isinstance(value, Poly):
        return value
    return _simple(value) if type(value) is int or type(value) is Symbol else _lone(value)


def _lone(value: Atom | int) -> Poly:
    return Poly({(): value} if isinstance(value, int) else {(value,): 1})


#: Numbers and symbols share their polynomials, which are then hashed once and compared by identity.
_simple = lru_cache(maxsize=1024)(_lone)


def floor(numerator: PolyLike, divisor: int) -> Poly:
    """Returns floor(numerator / divisor) for a positive divisor, with whole multiples taken out."""
    terms = poly(numerator).terms
    whole = Poly({m: f // divisor for m, f in terms.items() if f % divisor == 0})
    rest = Poly({m: f for m, f in terms.items() if f % divisor})
    return whole + (rest.constant // divisor if rest.is_constant else Floor(rest, divisor))


def _extreme(greatest: bool, values: Iterable[PolyLike]) -> Poly:
    best: dict[Poly, int] = {}
    for value in map(poly, values):
        atom = next(value.atoms(), None)
        nested = isinstance(atom, Extreme) and atom.greatest == greatest and value - value.constant == poly(atom)
        for part in [p + value.constant for p in operands(atom)] if atom and nested else [value]:
            varying = part - part.constant
            best[varying] = (max if greatest else min)(best.get(varying, part.constant), part.constant)
    parts = tuple(varying + constant for varying, constant in best.items())
    return parts[0] if len(parts) == 1 else poly(Extreme(greatest, parts))


def maximum(*values: PolyLike) -> Poly:
    return _extreme(True, values)


def minimum(*values: PolyLike) -> Poly:
    return _extreme(False, values)


def pick(condition: Cond, then: PolyLike, otherwise: PolyLike) -> Poly:
    if condition == TRUE or poly(then) == poly(otherwise):
        return poly(then)
    return poly(otherwise if condition == FALSE else Pick(condition, poly(then), poly(otherwise)))


def at_most(small: PolyLike, large: PolyLike) -> Cond:
    """Returns small <= large. A lone minimum or maximum on either side becomes a conjunction or a disjunction."""
    value = poly(large) - small
    if value.is_constant:
        return TRUE if value.constant >= 0 else FALSE
    for monomial, factor in value.terms.items():
        if len(monomial) == 1 and isinstance(atom := monomial[0], Extreme):
            cases = [at_most(0, value + (part - atom) * factor) for part in atom.operands]
            return any_of(*cases) if atom.greatest == (factor > 0) else all_of(*cases)
    common = gcd(*(factor for monomial, factor in value.terms.items() if monomial))
    return NonNegative(value if common == 1 else Poly({m: factor // common for m, factor in value.terms.items()}))


def equal(left: PolyLike, right: PolyLike) -> Cond:
    value = poly(left) - right
    if value.is_constant:
        return FALSE if value.constant else TRUE
    return Zero(value)


def conjuncts(condition: Cond) -> tuple[Cond, ...]:
    return condition.parts if isinstance(condition, AllOf) else (condition,)


def all_of(*conditions: Cond) -> Cond:
    parts = tuple(dict.fromkeys(part for condition in conditions for part in conjuncts(condition)))
    return FALSE if FALSE in parts else parts[0] if len(parts) == 1 else AllOf(parts)


def tightest(condition: Cond) -> Cond:
    """Keeps only the strictest of a conjunction's bounds that differ by no more than a constant."""
    best: dict[Poly | Cond, Cond] = {}
    for part in conjuncts(condition):
        key = part.value.varying if isinstance(part, NonNegative) else part
        old = best.get(key, part)
        weaker = (
            isinstance(old, NonNegative) and isinstance(part, NonNegative) and old.value.constant < part.value.constant
        )
        best[key] = old if weaker else part
    return all_of(*best.values())


def any_of(*conditions: Cond) -> Cond:
    parts = tuple(dict.fromkeys(p for c in conditions for p in (c.parts if isinstance(c, AnyOf) else (c,))))
    return TRUE if TRUE in parts else parts[0] if len(parts) == 1 else AnyOf(parts)


def negate(condition: Cond) -> Cond:
    match condition:
        case NonNegative(value):
            return at_most(value, -1)
        case Zero(value):
            return any_of(at_most(value, -1), at_most(1, value))
        case AllOf(parts):
            return any_of(*map(negate, parts))
        case AnyOf(parts):
            return all_of(*map(negate, parts))


def excluded(condition: Cond) -> Poly | None:
    """Returns v if the condition is v != 0, and otherwise None."""
    match condition:
        case AnyOf((NonNegative(one), NonNegative(other))) if one + other == poly(-2):
            return one + 1
    return None


def compared(condition: Cond) -> Iterator[Poly]:
    """Yields every polynomial that the condition compares with zero."""
    if isinstance(condition, NonNegative | Zero):
        yield condition.value
    else:
        for part in condition.parts:
            yield from compared(part)


def condition_symbols(condition: Cond) -> frozenset[Symbol]:
    if isinstance(condition, (NonNegative, Zero)):
        return condition.value.symbols()
    return frozenset().union(*map(condition_symbols, condition.parts))


def substitute_condition(condition: Cond, values: Mapping[Atom, Poly]) -> Cond:
    match condition:
        case NonNegative(value):
            return at_most(0, value.substitute(values))
        case Zero(value):
            return equal(value.substitute(values), 0)
        case AllOf(parts):
            return all_of(*(substitute_condition(part, values) for part in parts))
        case AnyOf(parts):
            return any_of(*(substitute_condition(part, values) for part in parts))


def holds(condition: Cond, values: Mapping[Symbol, int]) -> bool:
    if isinstance(condition, NonNegative):
        return condition.value.evaluate(values) >= 0
    if isinstance(condition, Zero):
        return condition.value.evaluate(values) == 0
    return (all if isinstance(condition, AllOf) else any)(holds(part, values) for part in condition.parts)


def condition_text(condition: Cond, name: Callable[[Symbol], str]) -> str:
    """Returns the condition in set notation, as people and isl read it."""
    match condition:
        case NonNegative(value):
            return f"{value.text(name)} >= 0"
        case Zero(value):
            return f"{value.text(name)} = 0"
        case AllOf(parts):
            return " and ".join(f"({condition_text(part, name)})" for part in parts) or "0 = 0"
        case AnyOf(parts):
            return " or ".join(f"({condition_text(part, name)})" for part in parts) or "0 = 1"


def operands(atom: Atom) -> tuple[Poly, ...]:
    """Returns the polynomials that stand directly inside an atom."""
    match atom:
        case Symbol():
            return ()
        case Floor(numerator):
            return (numerator,)
        case Extreme(_, parts):
            return parts
        case Pick(condition, then, otherwise):
            return (*compared(condition), then, otherwise)


def _substitute_atom(atom: Atom, values: Mapping[Atom, Poly]) -> Poly:
    if atom in values:
        return values[atom]
    match atom:
        case Symbol():
            return poly(atom)
        case Floor(numerator, divisor):
            return floor(numerator.substitute(values), divisor)
        case Extreme(greatest, parts):
            return _extreme(greatest, (part.substitute(values) for part in parts))
        case Pick(condition, then, otherwise):
            return pick(substitute_condition(condition, values), then.substitute(values), otherwise.substitute(values))


def _evaluate_atom(atom: Atom, values: Mapping[Symbol, int]) -> int:
    if isinstance(atom, Extreme):
        return (max if atom.greatest else min)([part.evaluate(values) for part in atom.operands])
    if isinstance(atom, Floor):
        return atom.numerator.evaluate(values) // atom.divisor
    if isinstance(atom, Pick):
        return (atom.then if holds(atom.condition, values) else atom.otherwise).evaluate(values)
    return values[atom]


def _atom_text(atom: Atom, name: Callable[[Symbol], str]) -> str:
    match atom:
        case Symbol():
            return name(atom)
        case Floor(numerator, divisor):
            return f"floor(({numerator.text(name)})/{divisor})"
        case Extreme(greatest, parts):
            return f"{'max' if greatest else 'min'}({', '.join(part.text(name) for part in parts)})"
        case Pick(condition, then, otherwise):
            return f"({condition_text(condition, name)} ? {then.text(name)} : {otherwise.text(name)})"
