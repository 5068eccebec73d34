"""The state of symbolic execution: what each integer and pointer holds, and in which iterations."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from pace.ir.expr import Array, Expr, Var
from pace.ir.nest import Assumption
from pace.ir.poly import TRUE, Cond, Poly, all_of, at_most, poly
from pace.ir.reasons import Reason, Term
from pace.ir.source import Location, StaticObject
from pace.ir.types import Int, Scalar, Symbol
from pace.scop.context import FunctionContext
from pace.scop.symbolic.inputs import Inputs, Site
from pace.scop.symbolic.ranges import Ranges

#: What the guard must check if a value is relied on: an input's range and memory, or an assumption.
Assumptions = tuple[Symbol | Assumption, ...]
#: The value of every parameter, for choices that are made before there is a sample.
_ROUGH = 1000
#: Bounds and conditions are computed in 64 bits.
_MAX_FACTOR = 1 << 24
_MAX_TERM = 1 << 48


def join(*needs: Assumptions) -> Assumptions:
    return tuple(dict.fromkeys(need for some in needs for need in some))


@dataclass(frozen=True, slots=True)
class Value:
    """An integer. Unless it is exact, the polynomial is only congruent to it, modulo its type's range."""

    poly: Poly
    exact: bool = True
    needs: Assumptions = ()


@dataclass(frozen=True, slots=True)
class Address:
    """`poly` bytes past `base[rows[0]][rows[1]]...`. `sizes` are those of the rows and structs stepped over."""

    base: Symbol
    rows: tuple[Poly, ...]
    poly: Poly
    needs: Assumptions = ()
    sizes: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Test:
    """An affine condition."""

    holds: Cond
    needs: Assumptions = ()


class NonAffine(Exception):
    """A value has no polynomial. The `cause` is a `Term`."""

    def __init__(self, cause: Reason) -> None:
        super().__init__(cause)
        self.cause = cause


Known = Value | Address
Environment = dict[Symbol, Known | NonAffine]


@dataclass(frozen=True, slots=True)
class IterationDomain:
    """Code runs only in the domain, and everywhere in it if it is `certain`."""

    counters: tuple[Symbol, ...] = ()
    domain: Cond = TRUE
    certain: bool = True


@dataclass(slots=True)
class State:
    around: FunctionContext
    inputs: Inputs
    #: The variables that the region assigns or declares.
    changing: set[Symbol]
    #: Objects in memory that the region declares.
    local_objects: set[Symbol]
    #: Every variable that can be named at the nest's start.
    spellings: Mapping[Symbol, str]
    #: The objects that can be reached from file scope instead.
    objects: Mapping[Symbol, StaticObject]
    #: Loaded inputs that the nest turned out to store to, and those that it may not load at all.
    unstable: set[Symbol]
    doubtful: set[Symbol]
    location: Location
    #: What some variables are known to hold at the nest's start.
    known: Mapping[Symbol, Expr]
    #: The loops that give each local object a new life.
    lifetimes: dict[Symbol, tuple[Symbol, ...]] = field(default_factory=dict)
    env: Environment = field(default_factory=dict)
    place: IterationDomain = IterationDomain()
    #: A probe only looks for steps. It leaves no trace, and nothing that it finds is trusted.
    probing: bool = False
    #: One side of a branch on data, and the inputs that it is sure to load.
    side: tuple[IterationDomain, list[Symbol]] | None = None
    committed: dict[Symbol | Assumption, None] = field(default_factory=dict)
    #: The integers that subscripts take from data, and those of them whose assignments are still to be emitted.
    data_subscripts: set[Symbol] = field(default_factory=set)
    pending: list[tuple[Symbol, Expr]] = field(default_factory=list)
    index_ranges: dict[tuple[Symbol, Int], tuple[Symbol, Symbol]] = field(default_factory=dict)
    #: Memory before it has a shape: the last subscript counts bytes. With each array go its `Address.sizes`.
    raw: dict[tuple[Symbol, int, Scalar], Array] = field(default_factory=dict)
    sizes: dict[Array, set[int]] = field(default_factory=dict)
    shaped: dict[Array, Array] = field(default_factory=dict)
    array_names: set[str] = field(default_factory=set)

    @property
    def ranges(self) -> Ranges:
        return self.inputs.ranges

    @contextmanager
    def at(self, place: IterationDomain) -> Iterator[None]:
        outer, self.place = self.place, place
        try:
            yield
        finally:
            self.place = outer

    def where(self, test: Test) -> IterationDomain:
        """Under a condition that stays inside the statement."""
        here = self.place
        certain = here.certain and self.is_free(test.needs)
        return IterationDomain(here.counters, all_of(here.domain, test.holds), certain)

    def restricted(self, condition: Cond) -> IterationDomain:
        """Under a condition that becomes part of the statements' domains."""
        return replace(self.place, domain=all_of(self.place.domain, condition))

    def perhaps(self) -> IterationDomain:
        return replace(self.place, certain=False)

    def commit(self, needs: Iterable[Symbol | Assumption]) -> None:
        if not self.probing:
            self.committed.update(dict.fromkeys(needs))

    def is_free(self, needs: Assumptions) -> bool:
        """Whether relying on these gives the guard no new way to fail."""
        return all(need in self.committed or self._is_plain(need) for need in needs)

    def _is_plain(self, need: Symbol | Assumption) -> bool:
        source = self.inputs.sources.get(need) if isinstance(need, Symbol) else None
        if source is None or not isinstance(source.value, Var) or not isinstance(source.value.type, Int):
            return False
        return source.value.type.highest < 1 << 31

    def assume(self, value: Poly) -> Assumptions:
        """value >= 0, here."""
        if self.probing or self.ranges.proves(at_most(0, value), self.place.domain):
            return ()
        if unknown := max(value.symbols() & self.data_subscripts, key=lambda symbol: symbol.serial, default=None):
            # Being linear in the unknown, the value is least at one of its bounds.
            if unknown not in self.ranges.bounds or value.slope(unknown) is None:
                raise NonAffine(Term.WRAPPING_DATA())
            return join(*(self.assume(value.substitute({unknown: bound})) for bound in self.ranges.bounds[unknown]))
        if any(symbol in value.symbols() for pair in self.index_ranges.values() for symbol in pair):
            raise NonAffine(Term.WRAPPING_INDEX())
        # A smaller constant asks for more, and keeps the guard's arithmetic within 64 bits.
        value -= max(value.constant - (1 << 62), 0)
        return (Assumption(self.place.counters, self.place.domain, value),)

    def affine(self, value: Poly) -> Poly:
        if not self.data_subscripts.isdisjoint(value.symbols()):
            raise NonAffine(Term.DATA())
        value = value if value.is_affine else self.inputs.affine(value)
        if not value.is_affine:
            raise NonAffine(Term.COUNTER_PRODUCT())
        if any(abs(factor) > (_MAX_FACTOR if monomial else _MAX_TERM) for monomial, factor in value.terms.items()):
            raise NonAffine(Term.LARGE_CONSTANT())
        return value

    def roughly(self, value: Poly, way: float) -> int:
        """The value if all parameters were large and equal, with the counters part of the way through their loops."""
        values = self.inputs.complete({}, _ROUGH)
        pending, varying = [value], set[Symbol]()
        while pending:
            for symbol in pending.pop().symbols() - varying - values.keys():
                varying.add(symbol)
                pending += self.ranges.bounds.get(symbol, ())
        values |= dict.fromkeys(varying, 0)
        bounded = sorted(varying & self.ranges.bounds.keys(), key=lambda symbol: symbol.serial)
        return value.evaluate(self.ranges.point(bounded, values, way))

    def note_load(self, symbol: Symbol) -> None:
        """Records that the source loads this input here."""
        if self.probing:
            return
        if self.place.certain:
            self.inputs.note(symbol, Site(self.place.counters, self.place.domain))
        elif self.side and self.side[0] is self.place:
            self.side[1].append(symbol)

    def array_name(self, name: str) -> str:
        """Reports and plans tell a nest's arrays apart by name."""
        unique = next(one for n in count(1) if (one := name if n == 1 else f"{name}_{n}") not in self.array_names)
        self.array_names.add(unique)
        return unique

    def raw_array(self, base: Symbol, depth: int, element: Scalar) -> Array:
        key = (base, depth, element)
        if key not in self.raw:
            self.raw[key] = Array(base.name, element, base, (*(None,) * depth, poly(1)))
            self.sizes[self.raw[key]] = set()
        return self.raw[key]
