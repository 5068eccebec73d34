"""The state of symbolic execution says what each integer and pointer holds, and in which iterations."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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
from pace.support.records import Frozen, Mutable, field, replace

#: The guard must check these if a value is relied on. A symbol stands for an input's range and memory.
Assumptions = tuple[Symbol | Assumption, ...]
#: Every parameter has this value in choices that are made before there are size estimates.
_ROUGH = 1000
#: Bounds and conditions are computed in 64 bits.
_MAX_FACTOR = 1 << 24
_MAX_TERM = 1 << 48


def join(*assumptions: Assumptions) -> Assumptions:
    """Returns the union of the assumptions, in their order."""
    return tuple(dict.fromkeys(assumption for some in assumptions for assumption in some))


class Value(Frozen, frozen=True):
    """This is a symbolic integer. Unless it is exact, the polynomial is only congruent to it, modulo 2**bits."""

    poly: Poly
    exact: bool = True
    assumptions: Assumptions = ()


class Address(Frozen, frozen=True):
    """An address is `poly` bytes past `base[rows[0]][rows[1]]...`. It steps over rows and structs of these `sizes`."""

    base: Symbol
    rows: tuple[Poly, ...]
    poly: Poly
    assumptions: Assumptions = ()
    sizes: frozenset[int] = frozenset()


class Test(Frozen, frozen=True):
    """A test is an affine condition, which is valid under its assumptions."""

    holds: Cond
    assumptions: Assumptions = ()


class NonAffine(Exception):
    """A value has no polynomial. The `cause` is a `Term`."""

    def __init__(self, cause: Reason) -> None:
        super().__init__(cause)
        self.cause = cause


Known = Value | Address
Environment = dict[Symbol, Known | NonAffine]


class IterationDomain(Frozen, frozen=True):
    """Code runs only within { [counters] : domain }, and at every point of it if it is `certain`."""

    counters: tuple[Symbol, ...] = ()
    domain: Cond = TRUE
    certain: bool = True


class State(Mutable):
    """The state holds the environment, the current iterations, and the inputs and assumptions found so far."""

    context: FunctionContext
    inputs: Inputs
    #: The candidate assigns or declares these variables.
    changing: set[Symbol]
    #: The candidate declares these objects in memory.
    local_objects: set[Symbol]
    #: These are all variables that can be named at the nest's start.
    spellings: Mapping[Symbol, str]
    #: These objects can be reached from file scope instead.
    objects: Mapping[Symbol, StaticObject]
    #: The nest turned out to store to the first of these sets of loaded inputs, and may not load the second at all.
    overwritten_loads: set[Symbol]
    conditional_loads: set[Symbol]
    location: Location
    #: Some variables are known to hold these values at the nest's start.
    known: Mapping[Symbol, Expr]
    #: Each local object is private to the iterations of these loops.
    lifetimes: dict[Symbol, tuple[Symbol, ...]] = field(default_factory=dict)
    env: Environment = field(default_factory=dict)
    iterations: IterationDomain = IterationDomain()
    #: A dry run only looks for steps. It leaves no trace, and nothing that it finds is trusted.
    dry_run: bool = False
    #: This is the current side of a branch on data, with the inputs that it is sure to load.
    side: tuple[IterationDomain, list[Symbol]] | None = None
    committed: dict[Symbol | Assumption, None] = field(default_factory=dict)
    #: Subscripts take these integers from data. The assignments of the `pending` ones are still to be emitted.
    data_subscripts: set[Symbol] = field(default_factory=set)
    pending: list[tuple[Symbol, Expr]] = field(default_factory=list)
    index_ranges: dict[tuple[Symbol, Int], tuple[Symbol, Symbol]] = field(default_factory=dict)
    #: These are arrays before delinearization, whose last subscript counts bytes. Each has its `Address.sizes`.
    raw: dict[tuple[Symbol, int, Scalar], Array] = field(default_factory=dict)
    sizes: dict[Array, set[int]] = field(default_factory=dict)
    shaped: dict[Array, Array] = field(default_factory=dict)
    array_names: set[str] = field(default_factory=set)

    @property
    def ranges(self) -> Ranges:
        return self.inputs.ranges

    @contextmanager
    def at(self, iterations: IterationDomain) -> Iterator[None]:
        outer, self.iterations = self.iterations, iterations
        try:
            yield
        finally:
            self.iterations = outer

    def where(self, test: Test) -> IterationDomain:
        """Returns the current iterations under a condition that stays inside the statement."""
        here = self.iterations
        certain = here.certain and self.is_free(test.assumptions)
        return IterationDomain(here.counters, all_of(here.domain, test.holds), certain)

    def restricted(self, condition: Cond) -> IterationDomain:
        """Returns the current iterations under a condition that becomes part of the statements' domains."""
        return replace(self.iterations, domain=all_of(self.iterations.domain, condition))

    def under_data_condition(self) -> IterationDomain:
        """Returns the current iterations under a condition on data."""
        return replace(self.iterations, certain=False)

    def commit(self, assumptions: Iterable[Symbol | Assumption]) -> None:
        """Adds the assumptions to those that the guard checks."""
        if not self.dry_run:
            self.committed.update(dict.fromkeys(assumptions))

    def is_free(self, assumptions: Assumptions) -> bool:
        """Returns whether relying on these assumptions gives the guard no new way to fail."""
        return all(assumption in self.committed or self._is_plain(assumption) for assumption in assumptions)

    def _is_plain(self, assumption: Symbol | Assumption) -> bool:
        source = self.inputs.sources.get(assumption) if isinstance(assumption, Symbol) else None
        if source is None or not isinstance(source.value, Var) or not isinstance(source.value.type, Int):
            return False
        return source.value.type.highest < 1 << 31

    def assume(self, value: Poly) -> Assumptions:
        """Returns the assumptions under which value >= 0 in the current iterations. What can be proved needs none."""
        if self.dry_run or self.ranges.proves(at_most(0, value), self.iterations.domain):
            return ()
        if subscript := max(value.symbols() & self.data_subscripts, key=lambda symbol: symbol.serial, default=None):
            # The value is linear in the subscript, so it is least at one of the subscript's bounds.
            if subscript not in self.ranges.bounds or value.slope(subscript) is None:
                raise NonAffine(Term.WRAPPING_DATA())
            return join(*(self.assume(value.substitute({subscript: bound})) for bound in self.ranges.bounds[subscript]))
        if any(symbol in value.symbols() for pair in self.index_ranges.values() for symbol in pair):
            raise NonAffine(Term.WRAPPING_INDEX())
        # A smaller constant asks for more, and keeps the guard's arithmetic within 64 bits.
        value -= max(value.constant - (1 << 62), 0)
        return (Assumption(self.iterations.counters, self.iterations.domain, value),)

    def affine(self, value: Poly) -> Poly:
        """Returns the value in affine form, with derived parameters for products, or raises `NonAffine`."""
        if not self.data_subscripts.isdisjoint(value.symbols()):
            raise NonAffine(Term.DATA())
        value = value if value.is_affine else self.inputs.affine(value)
        if not value.is_affine:
            raise NonAffine(Term.COUNTER_PRODUCT())
        if any(abs(factor) > (_MAX_FACTOR if monomial else _MAX_TERM) for monomial, factor in value.terms.items()):
            raise NonAffine(Term.LARGE_CONSTANT())
        return value

    def estimate(self, value: Poly, fraction: float) -> int:
        """Estimates the value for large and equal parameters, with the counters at this fraction of their loops."""
        values = self.inputs.complete({}, _ROUGH)
        pending, varying = [value], set[Symbol]()
        while pending:
            for symbol in pending.pop().symbols() - varying - values.keys():
                varying.add(symbol)
                pending += self.ranges.bounds.get(symbol, ())
        values |= dict.fromkeys(varying, 0)
        bounded = sorted(varying & self.ranges.bounds.keys(), key=lambda symbol: symbol.serial)
        return value.evaluate(self.ranges.point(bounded, values, fraction))

    def note_load(self, symbol: Symbol) -> None:
        """Records that the source loads this input here."""
        if self.dry_run:
            return
        if self.iterations.certain:
            self.inputs.note(symbol, Site(self.iterations.counters, self.iterations.domain))
        elif self.side and self.side[0] is self.iterations:
            self.side[1].append(symbol)

    def array_name(self, name: str) -> str:
        """Returns a name that no other array of the nest has, because reports and plans tell arrays apart by name."""
        unique = next(one for n in count(1) if (one := name if n == 1 else f"{name}_{n}") not in self.array_names)
        self.array_names.add(unique)
        return unique

    def raw_array(self, base: Symbol, depth: int, element: Scalar) -> Array:
        """Returns the array, not yet delinearized, that lies `depth` row pointers behind the base."""
        key = (base, depth, element)
        if key not in self.raw:
            self.raw[key] = Array(base.name, element, base, (*(None,) * depth, poly(1)))
            self.sizes[self.raw[key]] = set()
        return self.raw[key]
