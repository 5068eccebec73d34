"""This module reasons cheaply about the ranges of counters and parameters. Its proofs are sound, not complete."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import product

from pace.ir.poly import (
    TRUE,
    AllOf,
    AnyOf,
    Atom,
    Cond,
    Extreme,
    Floor,
    NonNegative,
    Pick,
    Poly,
    Zero,
    at_most,
    conjuncts,
    holds,
    poly,
)
from pace.ir.types import Symbol

#: The guard keeps every parameter within this distance of zero.
PARAMETER_LIMIT = 1 << 31
_UNLIMITED = (-(1 << 80), 1 << 80)
_MAX_PROOF_STEPS = 60
_MAX_POINTS = 300

Interval = tuple[int, int]


class Ranges:
    """This class holds the bounds of a nest's symbols, and proves inequalities by interval arithmetic."""

    def __init__(self) -> None:
        #: Each parameter lies within its interval.
        self.limits: dict[Symbol, Interval] = {}
        #: Counters and data-dependent subscripts have inclusive bounds, in terms of parameters and of earlier symbols.
        self.bounds: dict[Symbol, tuple[Poly, Poly]] = {}
        self._intervals: dict[Symbol, Interval] = {}
        self._steps = 0

    def bound(self, symbol: Symbol, lower: Poly, upper: Poly) -> None:
        self.bounds[symbol] = (lower, upper)
        low = self.interval(lower)[0]
        self._intervals[symbol] = (low, max(low, self.interval(upper)[1]))

    def varying(self, symbols: Set[Symbol]) -> set[Symbol]:
        """Returns the symbols that are no parameters."""
        return {symbol for symbol in symbols if symbol not in self.limits}

    def is_invariant(self, value: Poly) -> bool:
        return all(symbol in self.limits for symbol in value.symbols())

    def interval(self, value: Poly) -> Interval:
        """Returns constants low and high with low <= value <= high."""
        least = most = 0
        for monomial, factor in value.terms.items():
            low = high = factor
            for atom in monomial:
                corners = [a * b for a in (low, high) for b in self._atom_interval(atom)]
                low, high = min(corners), max(corners)
            least, most = least + low, most + high
        return least, most

    def _atom_interval(self, atom: Atom) -> Interval:
        match atom:
            case Symbol():
                return self.limits.get(atom) or self._intervals.get(atom, _UNLIMITED)
            case Floor(numerator, divisor):
                low, high = self.interval(numerator)
                return low // divisor, high // divisor
            case Extreme(greatest, parts):
                lows, highs = zip(*map(self.interval, parts), strict=True)
                return (max(lows), max(highs)) if greatest else (min(lows), min(highs))
            case Pick(_, then, otherwise):
                lows, highs = zip(self.interval(then), self.interval(otherwise), strict=True)
                return min(lows), max(highs)

    def _step(self, value: Poly, greatest: bool) -> Poly | None:
        """Replaces the innermost varying symbol by the bound that makes the value least, or greatest."""
        symbol = max(self.varying(value.symbols()), key=lambda one: one.serial, default=None)
        if symbol is None or symbol not in self.bounds or (rises := self._rises(value, symbol)) is None:
            return None
        return value.substitute({symbol: self.bounds[symbol][rises == greatest]})

    def _rises(self, value: Poly, symbol: Symbol) -> bool | None:
        """Returns whether the value rises with the symbol, rather than falls, or None if it may do both."""
        directions: set[bool | None] = set()
        for monomial, factor in value.terms.items():
            moving = [atom for atom in monomial if symbol in poly(atom).symbols()]
            if not moving:
                continue
            low, high = self.interval(Poly({tuple(atom for atom in monomial if atom is not moving[0]): factor}))
            if len(moving) > 1 or low < 0 < high or isinstance(atom := moving[0], Pick):
                return None
            parts = () if isinstance(atom, Symbol) else (atom.numerator,) if isinstance(atom, Floor) else atom.operands
            inner = {self._rises(part, symbol) for part in parts if symbol in part.symbols()} or {True}
            directions |= {None if rises is None else rises == (high > 0) for rises in inner}
        return directions.pop() if len(directions) == 1 else None

    def extreme(self, value: Poly, greatest: bool) -> Poly | None:
        """Returns an upper or lower bound of the value in terms of parameters alone, or None if it finds none."""
        found: Poly | None = value
        while found is not None and not self.is_invariant(found):
            found = self._step(found, greatest)
        return found

    def proves(self, claim: Cond, domain: Cond = TRUE) -> bool:
        """Returns True only if the claim holds wherever the domain does and the counters lie within their bounds."""
        self._steps = 0
        return self._proves(claim, [fact.value for fact in conjuncts(domain) if isinstance(fact, NonNegative | Zero)])

    def _proves(self, claim: Cond, facts: list[Poly]) -> bool:
        match claim:
            case AllOf(parts):
                return all(self._proves(part, facts) for part in parts)
            case AnyOf(parts):
                return any(self._proves(part, facts) for part in parts)
            case Zero():
                return False
        value = claim.value
        self._steps += 1
        if self.interval(value)[0] >= 0:
            return True
        if self._steps > _MAX_PROOF_STEPS:
            return False
        if any(self.interval(value - fact)[0] >= 0 for fact in facts):
            return True
        least = self._step(value, False)
        return least is not None and self._proves(at_most(0, least), facts)

    def point(
        self, counters: Sequence[Symbol], estimates: Mapping[Symbol, int], fraction: float = 0.5
    ) -> dict[Symbol, int]:
        """Extends the estimates with each counter at this fraction of the way from its lower to its upper bound."""
        values = dict(estimates)
        for counter in counters:
            lower, upper = (bound.evaluate(values) for bound in self.bounds[counter])
            values[counter] = lower + int(max(upper - lower, 0) * fraction)
        return values

    def corners(
        self, counters: Sequence[Symbol], estimates: Mapping[Symbol, int], domain: Cond = TRUE
    ) -> Iterator[tuple[dict[Symbol, int], tuple[int, ...]]]:
        """Yields points of the domain with each counter at its first value (0), its last (1), or its second (2)."""
        for kinds in ((0, 1), (0, 2, 1)):
            for _, choice in zip(range(_MAX_POINTS), product(kinds, repeat=len(counters)), strict=False):
                if len(kinds) > 2 and 2 not in choice:
                    continue
                values = dict(estimates)
                for counter, which in zip(counters, choice, strict=True):
                    values[counter] = self.corner(counter, which).evaluate(values)
                if holds(domain, values):
                    yield values, choice
            if domain == TRUE:
                return

    def corner(self, counter: Symbol, which: int) -> Poly:
        lower, upper = self.bounds[counter]
        return (lower, upper, lower + 1)[which]
