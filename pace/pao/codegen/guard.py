"""Legality at run time: everything that the model takes for granted is tested before the fast path runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

from pace.ir.expr import Array, Assign, Binary, Call, Cast, Const, Element, Expr, Index, Var, reads, writes
from pace.ir.loops import Block, Branch, Code, For, Node, Return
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
from pace.ir.source import Declined
from pace.ir.types import DOUBLE, INDEX, INT, Int, Symbol
from pace.pao.model.polyhedral import Model, subscript_bounds

#: Parameters stay within this, so that no affine function of them overflows.
PARAMETER_LIMIT = 1 << 31
#: Products of sizes stay below this, so that no sum of them overflows.
_PRODUCT_LIMIT = 2.0**55
#: A parameter times a larger factor is tested as a product is, and a larger constant leaves no room for the sum.
_FACTOR_LIMIT, _CONSTANT_LIMIT = 1 << 24, 5 << 60


@dataclass(frozen=True, slots=True)
class GiveUp(Return):
    """The original is to run. A profile tells the reason."""

    reason: str


def give_up(reason: str) -> Code:
    return (GiveUp(Const(0, INT), reason),)


@dataclass(frozen=True, slots=True)
class Region:
    """Bytes that the nest may touch, as addresses."""

    first: Poly
    end: Poly
    written: bool
    name: str
    family: Symbol | None = None


def unless(condition: Cond, reason: str) -> Code:
    return () if condition == TRUE else (Branch(negate(condition), give_up(reason)),)


def within_limit(symbol: Symbol, source: Int) -> Cond:
    """That an integer of this type, converted to a parameter, kept its value and is small enough."""
    low = TRUE if source.bits <= 32 else at_most(-PARAMETER_LIMIT if source.signed else 0, symbol)
    return all_of(low, TRUE if source.highest <= PARAMETER_LIMIT else at_most(symbol, PARAMETER_LIMIT))


class Guard:
    """Builds the tests in order. Each may rely on those before it, and on the model's context."""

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
        if isinstance(value, Index) and value.value.is_linear:
            return value.value
        if value not in self._names:
            self._names[value] = Symbol(name)
            self.code.append(Block((Assign(Var(self._names[value]), value),)))
        return poly(self._names[value])

    def address(self, pointer: Expr, name: str) -> Poly:
        return self.named(Call(".address", (pointer,), INDEX), f"{name}_address")

    def require(self, condition: Cond, reason: str, at_run_time: str = "") -> None:
        """Leaves out what the context implies. `reason` is given if the condition can never hold, and unless there
        is a better one, whenever it fails."""
        parts = [part for part in conjuncts(condition) if not self._decided(negate(part))]
        if condition == FALSE or any(map(self._decided, parts)):
            raise Declined(reason)
        self.keep_small(value for part in parts for value in compared(part))
        self.code += unless(all_of(*parts), at_run_time or reason)

    def _decided(self, condition: Cond) -> bool:
        """Whether the condition is known never to hold."""
        values = list(compared(condition))
        known = all(value.is_affine and value.symbols().issubset(self.bridge.parameters) for value in values)
        return known and self.bridge.is_empty(condition)

    def keep_small(self, values: Iterable[Poly]) -> None:
        """Tests, in floating point, that the polynomials can be computed without overflow."""
        products: dict[Monomial, int] = {}
        for monomial, factor in (term for value in values for term in value.terms.items()):
            if abs(factor) > _CONSTANT_LIMIT:
                raise Declined("its subscripts or bounds have constants that are too large to test")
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
            self.code.append(Branch(too_large, give_up("a product of its sizes is too large")))

    def assume(self, assumptions: Sequence[Assumption]) -> None:
        conditions = []
        for assumption in assumptions:
            if assumption.value.is_affine:
                conditions.append(
                    negate(self.bridge.project([all_of(assumption.domain, at_most(assumption.value, -1))]))
                )
            else:
                conditions += self._least_is_not_negative(assumption)
        self.require(
            all_of(*conditions), "a counter or subscript wraps around, or leaves the range that PACE can model"
        )

    def _least_is_not_negative(self, assumption: Assumption) -> list[Cond]:
        """The value is a sum of affine terms times products of parameters; each is least where its term is."""
        terms: dict[Monomial, Poly] = {}
        for monomial, factor in assumption.value.terms.items():
            moving = [atom for atom in monomial if not poly(atom).symbols().isdisjoint(assumption.counters)]
            if len(moving) > 1:
                raise Declined("it multiplies counters in a type that may wrap around")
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
        return [(all_of(s.domain, subscript_bounds(s, e)), e.subscripts[dimension]) for s, e in self.uses[array]]

    def box(self, array: Array, dimensions: Iterable[int]) -> list[tuple[Poly, Poly]] | None:
        """The least and greatest value of each of these subscripts; None if the array is never touched."""
        box = []
        for dimension in dimensions:
            if (ends := self.bridge.bounds(self.cases(array, dimension))) is None:
                return None
            low, high = (
                self.named(Index(end, INDEX), f"{array.name}_{n}") for end, n in zip(ends, ("low", "high"), strict=True)
            )
            box.append((low, high))
        return box

    def survey(self, survey: IndexRange) -> None:
        ((low, high),) = self.box(survey.array, [0]) or [(poly(0), poly(-1))]
        at, least, greatest = Symbol("at"), Var(survey.lowest), Var(survey.highest)
        value = Cast(Element(survey.array, (poly(at),)), INDEX)
        start = (Assign(least, Const(PARAMETER_LIMIT, INDEX)), Assign(greatest, Const(-PARAMETER_LIMIT, INDEX)))
        steps = (
            Assign(least, Call(".min", (least, value), INDEX)),
            Assign(greatest, Call(".max", (greatest, value), INDEX)),
        )
        assert isinstance(survey.array.element, Int)
        # The scan may read only what the source is sure to read, too.
        self.require(self.bridge.project(domain for domain, _ in self.cases(survey.array, 0)), "an index is never read")
        self.code += [Block(start), For(at, low, high, (Block(steps),))]
        limits = (within_limit(symbol, survey.array.element) for symbol in (survey.lowest, survey.highest))
        in_range = all_of(*limits, at_most(survey.lowest, survey.highest))
        self.code += unless(in_range, f"an index in {survey.array.name} is too large")

    def extent(self, array: Array) -> tuple[Poly, Poly] | None:
        """The first byte and the end of what is touched, from the base or from any row pointer. Tests the strides."""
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
        self.keep_small([first * size, last * size])
        self.require(all_of(*conditions), f"the rows of {array.name} overlap, or run backward")
        return first * size, (last + 1) * size

    def direct_regions(self) -> list[Region]:
        regions = []
        for array in self.uses:
            assert array.base
            if None not in array.strides and (ends := self.extent(array)):
                base = self.address(Var(array.base), array.name)
                first, end = (
                    self.bind(base + offset, f"{array.name}_{n}")
                    for offset, n in zip(ends, ("first", "end"), strict=True)
                )
                regions.append(Region(first, end, array in self.model.written, array.name, array.family))
        return regions

    def bind(self, value: Poly, name: str) -> Poly:
        return self.named(Index(value, INDEX), name)

    def keep_apart(self, regions: Sequence[Region]) -> None:
        for one, other in combinations(regions, 2):
            if (one.written or other.written) and (one.family is None or one.family is not other.family):
                self.require(
                    any_of(at_most(one.end, other.first), at_most(other.end, one.first)),
                    "it stores to memory that it also reads as another type, or as a bound",
                    f"{one.name} and {other.name} overlap",
                )


def _divides(small: Monomial, large: Monomial) -> bool:
    return small != large and all(small.count(atom) <= large.count(atom) for atom in small)
