"""Delinearization finds the rows in flat offsets: `8*i*n + 8*j + 8` is element (i, j + 1), with strides (n, 1).

Every split reproduces the address exactly. The guard checks that the inner subscripts stay within a stride, so a
wrong guess costs the fast path and nothing else.
"""

from collections.abc import Mapping, Sequence
from math import gcd

from pace.ir.effects import in_order
from pace.ir.nest import Statement
from pace.ir.poly import Atom, Floor, Monomial, Poly, cofactor, holds, poly
from pace.ir.types import Symbol
from pace.scop.symbolic.ranges import Ranges
from pace.support.records import Mutable, field

#: From this length on, a constant is taken for a row even if the loop over the row ends at a parameter.
_LONG_ROW = 16
_MAX_DIVISION_STEPS = 32


class _Access(Mutable):
    """An access has the part of its offset that is still to be split, and the subscripts that have been found."""

    left: Poly
    statement: Statement
    subscripts: list[Poly] = field(default_factory=list)


class Delinearizer:
    """This class delinearizes the accesses of one array, guided by size estimates."""

    def __init__(self, ranges: Ranges, estimates: Mapping[Symbol, int]) -> None:
        self._ranges = ranges
        self._estimates = estimates

    def split(
        self, offsets: Sequence[tuple[Poly, Statement]], declared: Sequence[int]
    ) -> tuple[list[Poly], list[list[Poly]]]:
        """Returns the strides, and the subscripts of each offset. Offsets and declared row sizes count elements."""
        accesses = [_Access(offset, statement) for offset, statement in offsets]
        strides: list[Poly] = []
        while stride := self._variable_stride(accesses):
            strides.append(stride)
            self._take(accesses, stride, [self._variable_quotient(access, stride) for access in accesses])
        slopes = (self._slopes(access.left).items() for access in accesses)
        guessed = {abs(slope.constant) for some in slopes for atom, slope in some if isinstance(atom, Symbol)}
        limit = min(declared, default=max(guessed, default=0) + 1)
        for size in sorted({*declared, *(one for one in guessed if one < limit)} - {0, 1}, reverse=True):
            quotients = [self._constant_quotient(access, size) for access in accesses]
            if size in declared or self._is_row(accesses, quotients, size):
                strides.append(poly(size))
                self._take(accesses, poly(size), quotients)
        if not strides or strides[-1].is_constant or any(access.left.terms for access in accesses):
            strides.append(poly(1))
            self._take(accesses, poly(1), [access.left for access in accesses])
        return strides, [access.subscripts for access in accesses]

    @staticmethod
    def _take(accesses: list[_Access], stride: Poly, quotients: list[Poly]) -> None:
        for access, quotient in zip(accesses, quotients, strict=True):
            access.subscripts.append(quotient)
            access.left -= quotient * stride

    def _slopes(self, value: Poly) -> dict[Atom, Poly]:
        """Returns the coefficient of each atom that varies. No monomial has two of them."""
        slopes: dict[Atom, Poly] = {}
        for monomial, factor in value.terms.items():
            for atom in monomial:
                if not self._ranges.is_invariant(poly(atom)):
                    rest = tuple(other for other in monomial if other is not atom)
                    slopes[atom] = slopes.get(atom, poly(0)) + Poly({rest: factor})
        return slopes

    def _variable_stride(self, accesses: list[_Access]) -> Poly | None:
        """Returns the longest stride that is no constant. Among equals, it takes that of the outer loop."""
        found = [
            (slope, min(one.serial for one in poly(atom).symbols() if one not in self._ranges.limits), len(slopes))
            for slopes in (self._slopes(_without_remainders(access.left)) for access in accesses)
            for atom, slope in slopes.items()
            if not slope.is_constant
        ]
        if not found:
            return None
        lead = _lead(max(found, key=lambda one: (len(_lead(one[0])), -one[1]))[0])
        group = [(slope, varying_atoms) for slope, _, varying_atoms in found if _lead(slope) == lead]
        multiples = [slope.terms[lead] for slope, _ in group] + [one.left.terms.get(lead, 0) for one in accesses]

        def reduced(slope: Poly) -> Poly:
            content = gcd(*slope.terms.values()) * (1 if slope.terms[lead] > 0 else -1)
            primitive = Poly({monomial: factor // content for monomial, factor in slope.terms.items()})
            unit = primitive.terms[lead]
            return primitive * gcd(content, *(multiple // unit for multiple in multiples if multiple % unit == 0))

        def remainder_cost(stride: Poly) -> int:
            # A diagonal, `i * (n + 1)`, has no other counter that its remainder could disturb.
            remainders = ((slope - stride * (slope.terms[lead] // stride.terms[lead]), n) for slope, n in group)
            return sum(abs(rest.evaluate(self._estimates)) * varying_atoms**2 for rest, varying_atoms in remainders)

        return min((reduced(slope) for slope, _ in group), key=remainder_cost)

    def _variable_quotient(self, access: _Access, stride: Poly) -> Poly:
        lead, quotient, left = _lead(stride), poly(0), access.left
        unit = stride.terms[lead]
        for atom, slope in self._slopes(left).items():
            if _lead(slope) == lead:
                quotient += poly(atom) * (slope.terms[lead] // unit)
        for _ in range(_MAX_DIVISION_STEPS):
            rest = left - quotient * stride
            parts = (
                Poly({part: factor // unit})
                for monomial, factor in sorted(rest.terms.items(), key=lambda term: -len(term[0]))
                if (part := cofactor(monomial, lead)) is not None and factor // unit
            )
            if (step := next((part for part in parts if self._ranges.is_invariant(part)), None)) is None:
                break
            quotient += step
        # `i*n + n - 1` was divided as (i + 1, -1).
        length, inner = (
            stride.evaluate(self._estimates),
            self._typical(access, left - quotient * stride, self._estimates),
        )
        return quotient - 1 if -length <= inner < 0 else quotient

    def _typical(self, access: _Access, value: Poly, estimates: Mapping[Symbol, int]) -> int:
        """Evaluates the value in an iteration that makes the access."""
        ranges, statement = self._ranges, access.statement
        point = ranges.point(statement.counters, estimates)
        if not holds(statement.domain, point):
            point = next(ranges.corners(statement.counters, estimates, statement.domain), (point,))[0]
        return value.evaluate(ranges.point(in_order(value.symbols() - point.keys()), point))

    def _short(self, size: int) -> dict[Symbol, int]:
        """Returns size estimates at which loops fit into a row of this size."""
        return {symbol: min(value, max(min(size, 4), size // 4)) for symbol, value in self._estimates.items()}

    def _constant_quotient(self, access: _Access, size: int) -> Poly:
        terms = {}
        for monomial, factor in access.left.terms.items():
            closest = (factor + size // 2) // size
            truncated = abs(factor) // size * (1 if factor > 0 else -1)
            terms[monomial] = closest if abs(factor - closest * size) * 8 <= size else truncated
        quotient = Poly(terms | {(): 0})
        return quotient + self._typical(access, access.left - quotient * size, self._short(size)) // size

    def _is_row(self, accesses: list[_Access], quotients: list[Poly], size: int) -> bool:
        inner = [access.left - quotient * size for access, quotient in zip(accesses, quotients, strict=True)]
        if inner[0].is_constant and len(set(inner)) == 1:
            return False
        ends = [end for value in inner for end in self._ranges.interval(value)]
        if max(ends) - min(ends) >= size >= _LONG_ROW:
            bounds = [self._ranges.extreme(value, greatest) for value in inner for greatest in (False, True)]
            if None in bounds:
                return False
            ends = [bound.evaluate(self._short(size)) for bound in bounds if bound is not None]
        return max(ends) - min(ends) < size


def _without_remainders(value: Poly) -> Poly:
    """Removes remainders: `y % 2` is `y - 2*floor(y/2)`, but it adds nothing to the stride along y."""
    for monomial, factor in value.terms.items():
        if len(monomial) == 1 and isinstance(atom := monomial[0], Floor) and factor % atom.divisor == 0:
            value += (atom.numerator - poly(atom) * atom.divisor) * (factor // atom.divisor)
    return value


def _lead(value: Poly) -> Monomial:
    return max(value.terms, key=lambda m: (len(m), [atom.serial if isinstance(atom, Symbol) else 0 for atom in m]))
