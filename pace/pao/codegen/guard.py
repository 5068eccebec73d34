"""The guard tests at run time all that the polyhedral model takes for granted, before the fast path runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import combinations

from pace.ir.expr import Array, Assign, Binary, Call, Cast, Const, Element, Expr, Index, Var, reads, writes
from pace.ir.loops import Block, Branch, Code, For, Node, Return, map_bodies
from pace.ir.nest import Assumption, IndexRange, Statement
from pace.ir.poly import (
    FALSE,
    TRUE,
    Cond,
    Monomial,
    Poly,
    all_of,
    any_of,
    at_most,
    compared,
    conjuncts,
    equal,
    negate,
    poly,
)
from pace.ir.reasons import Reason, Why
from pace.ir.source import Declined
from pace.ir.types import DOUBLE, INDEX, INT, Int, Symbol
from pace.pao.model.polyhedral import Model, subscript_bounds
from pace.support.records import Frozen

#: Parameters stay within this, so that no affine function of them overflows.
PARAMETER_LIMIT = 1 << 31
#: Products of sizes stay below this, so that no sum of them overflows.
_PRODUCT_LIMIT = 2.0**55
#: A parameter times a larger factor is tested as a product is, and a larger constant leaves no room for the sum.
_FACTOR_LIMIT, _CONSTANT_LIMIT = 1 << 24, 5 << 60


class FallBack(Return, frozen=True):
    """This leaves the guard so that the original nest runs. A profile tells the reason."""

    reason: str


def fall_back(reason: str) -> Code:
    return (FallBack(Const(0, INT), reason),)


def before_each_fallback(code: Code, make: Callable[[FallBack], Node]) -> Code:
    """Returns the code with one more node ahead of each `FallBack`."""
    changed: list[Node] = []
    for node in code:
        changed += [make(node)] if isinstance(node, FallBack) else []
        changed.append(map_bodies(node, lambda body: before_each_fallback(body, make)))
    return tuple(changed)


class ByteRange(Frozen, frozen=True):
    """The nest may touch the bytes at the addresses { a : first <= a < end }."""

    first: Poly
    end: Poly
    written: bool
    name: str
    #: Ranges of one family are known not to overlap.
    family: Symbol | None = None


def unless(condition: Cond, reason: str) -> Code:
    return () if condition == TRUE else (Branch(negate(condition), fall_back(reason)),)


def within_limit(symbol: Symbol, source: Int) -> Cond:
    """Returns the condition that an integer of this type kept its value as a parameter, and is small enough."""
    low = TRUE if source.bits <= 32 else at_most(-PARAMETER_LIMIT if source.signed else 0, symbol)
    return all_of(low, TRUE if source.highest <= PARAMETER_LIMIT else at_most(symbol, PARAMETER_LIMIT))


class Guard:
    """A guard collects tests in `code`. Each may rely on those before it, and on the model's context."""

    def __init__(self, model: Model) -> None:
        self.model, self.bridge = model, model.bridge
        self.code: list[Node] = []
        self.uses: dict[Array, list[tuple[Statement, Element]]] = {}
        for statement in model.statements:
            for element in dict.fromkeys(reads(statement.body) + writes(statement.body)):
                if element.array.base and not element.array.owned:
                    self.uses.setdefault(element.array, []).append((statement, element))
        self._names: dict[Expr, Symbol] = {}
        self._sized: dict[Monomial, int] = {}

    def named(self, value: Expr, name: str) -> Poly:
        """Returns a variable that holds the value, computed once, or the value itself if that is linear."""
        if isinstance(value, Index) and value.value.is_linear:
            return value.value
        if value not in self._names:
            self._names[value] = Symbol(name)
            self.code.append(Block((Assign(Var(self._names[value]), value),)))
        return poly(self._names[value])

    def address(self, pointer: Expr, name: str) -> Poly:
        return self.named(Call(".address", (pointer,), INDEX), f"{name}_address")

    def require(self, condition: Cond, reason: Reason, at_run_time: str = "") -> None:
        """Tests the parts of the condition that the context does not imply.

        If it can never hold, the nest is declined for `reason`. If it fails at run time, a profile gives `at_run_time`,
        or else the same reason.
        """
        parts = [part for part in conjuncts(condition) if not self._is_impossible(negate(part))]
        if condition == FALSE or any(map(self._is_impossible, parts)):
            raise Declined(reason)
        self.rule_out_overflow(value for part in parts for value in compared(part))
        self.code += unless(all_of(*parts), at_run_time or str(reason))

    def _is_impossible(self, condition: Cond) -> bool:
        """Tells whether the condition is known never to hold."""
        values = list(compared(condition))
        known = all(value.is_affine and value.symbols().issubset(self.bridge.parameters) for value in values)
        return known and self.bridge.is_empty(condition)

    def rule_out_overflow(self, values: Iterable[Poly]) -> None:
        """Tests, in floating point, that the polynomials can be computed without overflow."""
        products: dict[Monomial, int] = {}
        for monomial, factor in (term for value in values for term in value.terms.items()):
            if abs(factor) > _CONSTANT_LIMIT:
                raise Declined(Why.UNTESTABLE_CONSTANTS())
            may_overflow = len(monomial) > 1 or (monomial and abs(factor) > _FACTOR_LIMIT)
            if may_overflow and abs(factor) > self._sized.get(monomial, 0):
                products[monomial] = self._sized[monomial] = abs(factor)
        tests: list[Expr] = []
        for monomial, factor in products.items():
            if not any(_divides(monomial, other) and factor <= products[other] for other in products):
                sizes: list[Expr] = [Call(".size", (Index(poly(atom), INDEX),), DOUBLE) for atom in monomial]
                size = reduce(lambda left, right: Binary("*", left, right, DOUBLE), sizes)
                tests.append(Binary(">", size, Const(f"{_PRODUCT_LIMIT / factor:.0e}", DOUBLE), INT))
        if tests:
            too_large = reduce(lambda left, right: Binary("||", left, right, INT), tests)
            self.code.append(Branch(too_large, fall_back("a product of its sizes is too large")))

    def assume(self, assumptions: Sequence[Assumption]) -> None:
        """Tests that the parameters lie outside { p : exists i : domain(i, p) and value(i, p) < 0 }."""
        conditions = []
        for assumption in assumptions:
            if assumption.value.is_affine:
                conditions.append(
                    negate(self.bridge.project([all_of(assumption.domain, at_most(assumption.value, -1))]))
                )
            else:
                conditions += self._least_is_not_negative(assumption)
        self.require(all_of(*conditions), Why.WRAPS_AROUND())

    def _least_is_not_negative(self, assumption: Assumption) -> list[Cond]:
        """Returns conditions under which a value that is not affine is never negative.

        The value is a sum of m(p) * t(i), where m is a product of parameters and t is affine. If each m(p) >= 0, the
        sum of m(p) * min t(i) bounds it from below.
        """
        terms: dict[Monomial, Poly] = {}
        for monomial, factor in assumption.value.terms.items():
            moving = [atom for atom in monomial if not poly(atom).symbols().isdisjoint(assumption.counters)]
            if len(moving) > 1:
                raise Declined(Why.WRAPPING_PRODUCT())
            scale = tuple(atom for atom in monomial if atom not in moving)
            terms[scale] = terms.get(scale, poly(0)) + Poly({tuple(moving): factor})
        conditions, least = [], poly(0)
        for scale, term in terms.items():
            if not term.is_constant:
                if (ends := self.bridge.bounds([(assumption.domain, term)])) is None:
                    return []
                conditions += [at_most(0, atom) for atom in scale]
                term = self.named(Index(ends[0], INDEX), "least")
            least += Poly({scale: 1}) * term
        return [*conditions, at_most(0, least)]

    def cases(self, array: Array, dimension: int) -> list[tuple[Cond, Poly]]:
        """Returns the domain and the subscript in this dimension of each reference to the array."""
        return [(all_of(s.domain, subscript_bounds(s, e)), e.subscripts[dimension]) for s, e in self.uses[array]]

    def box(self, array: Array, dimensions: Iterable[int]) -> list[tuple[Poly, Poly]] | None:
        """Returns the least and greatest value of each of these subscripts, or None if the array is never touched."""
        box = []
        for dimension in dimensions:
            if (ends := self.bridge.bounds(self.cases(array, dimension))) is None:
                return None
            low, high = (
                self.named(Index(end, INDEX), f"{array.name}_{n}") for end, n in zip(ends, ("low", "high"), strict=True)
            )
            box.append((low, high))
        return box

    def scan_indices(self, indices: IndexRange) -> None:
        """Finds the least and the greatest index that an array of indices holds, and tests their range."""
        ((low, high),) = self.box(indices.array, [0]) or [(poly(0), poly(-1))]
        at, least, greatest = Symbol("at"), Var(indices.lowest), Var(indices.highest)
        value = Cast(Element(indices.array, (poly(at),)), INDEX)
        start = (Assign(least, Const(PARAMETER_LIMIT, INDEX)), Assign(greatest, Const(-PARAMETER_LIMIT, INDEX)))
        steps = (
            Assign(least, Call(".min", (least, value), INDEX)),
            Assign(greatest, Call(".max", (greatest, value), INDEX)),
        )
        assert isinstance(indices.array.element, Int)
        # The scan may read only what the source is sure to read, too.
        self.require(self.bridge.project(domain for domain, _ in self.cases(indices.array, 0)), Why.INDEX_UNREAD())
        self.code += [Block(start), For(at, low, high, (Block(steps),))]
        limits = (within_limit(symbol, indices.array.element) for symbol in (indices.lowest, indices.highest))
        in_range = all_of(*limits, at_most(indices.lowest, indices.highest))
        self.code += unless(in_range, f"an index in {indices.array.name} is too large")

    def extent(self, array: Array) -> tuple[Poly, Poly] | None:
        """Returns the offsets of the first byte that is touched and of the end, from the base or from any row pointer.

        It also tests that no stride is negative, and that the rows of a written array do not overlap.
        """
        dimensions = [d for d, stride in enumerate(array.strides) if stride is not None]
        if (box := self.box(array, dimensions)) is None:
            return None
        first, last, conditions = poly(0), poly(0), list[Cond]()
        for dimension, (low, high) in reversed(list(zip(dimensions, box, strict=True))):
            stride = array.strides[dimension]
            assert stride is not None
            conditions.append(at_most(0, stride))
            if array in self.model.written:
                conditions.append(any_of(at_most(last - first + 1, stride), equal(low, high)))
            first, last = first + low * stride, last + high * stride
        size = array.element.bits // 8
        self.rule_out_overflow([first * size, last * size])
        self.require(all_of(*conditions), Why.ROWS_OVERLAP(array.name))
        return first * size, (last + 1) * size

    def array_ranges(self) -> list[ByteRange]:
        """Returns the bytes that the nest touches of each array that is not reached through row pointers."""
        ranges = []
        for array in self.uses:
            assert array.base
            if None not in array.strides and (ends := self.extent(array)):
                base = self.address(Var(array.base), array.name)
                first, end = (
                    self.bind(base + offset, f"{array.name}_{n}")
                    for offset, n in zip(ends, ("first", "end"), strict=True)
                )
                ranges.append(ByteRange(first, end, array in self.model.written, array.name, array.family))
        return ranges

    def bind(self, value: Poly, name: str) -> Poly:
        return self.named(Index(value, INDEX), name)

    def rule_out_overlap(self, ranges: Sequence[ByteRange]) -> None:
        """Tests that no range that is written overlaps another."""
        for one, other in combinations(ranges, 2):
            if (one.written or other.written) and (one.family is None or one.family is not other.family):
                self.require(
                    any_of(at_most(one.end, other.first), at_most(other.end, one.first)),
                    Why.INPUT_OVERWRITTEN(),
                    f"{one.name} and {other.name} overlap",
                )


def _divides(small: Monomial, large: Monomial) -> bool:
    return small != large and all(small.count(atom) <= large.count(atom) for atom in small)
