"""This module collects the values that are computed once before a nest, and the conditions that make it safe."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import inf

from pace.ir.effects import in_order
from pace.ir.expr import AddressOf, Binary, Cast, Element, Expr, Index, Load, Offset, Var, symbols
from pace.ir.nest import Assumption, Input
from pace.ir.poly import (
    TRUE,
    Atom,
    Cond,
    Poly,
    all_of,
    any_of,
    at_most,
    compared,
    condition_symbols,
    negate,
    poly,
    substitute_condition,
)
from pace.ir.types import BYTE, INDEX, VOID, Float, Int, Pointer, Record, Scalar, Symbol, Type
from pace.scop.symbolic.ranges import PARAMETER_LIMIT, Ranges
from pace.scop.tree import implies
from pace.support.records import Frozen, Mutable, field

BYTES = Pointer(BYTE)
_WORD = Int("unsigned long long", 64, False)
_MAX_SITES = 4


class Site(Frozen, frozen=True):
    """A site is a set of iterations, { [counters] : domain }, in which the source certainly evaluates a load."""

    counters: tuple[Symbol, ...]
    domain: Cond


class Source(Mutable):
    """A source says where an input comes from."""

    value: Expr
    #: The value names this variable of the user's.
    variable: Symbol | None = None
    #: A load has a base and a byte offset, and the sites at which the source makes it. One that cannot fault needs
    #: none.
    slot: tuple[Symbol, Poly] | None = None
    sites: list[Site] | None = None
    requires: Cond = TRUE
    #: A derived parameter has operands, and a formula that gives its estimate from theirs.
    operands: tuple[Poly, ...] = ()
    formula: Callable[..., int] | None = None


class Inputs(Mutable):
    """This table makes one symbol for each input, however often its value is asked for."""

    ranges: Ranges = field(default_factory=Ranges)
    sources: dict[Symbol, Source] = field(default_factory=dict)
    #: This is the order in which the source first makes each load.
    _load_order: dict[Symbol, int] = field(default_factory=dict)
    _made: dict[Hashable, Symbol] = field(default_factory=dict)

    def _make(self, name: str, kind: Type, source: Source, key: Hashable = None) -> Symbol:
        key = (key or source.value, kind)
        if key not in self._made:
            symbol = self._made[key] = Symbol(name, kind)
            self.sources[symbol] = source
            if kind == INDEX:
                self.limit(symbol, source.value.type)
        return self._made[key]

    def limit(self, parameter: Symbol, kind: Type) -> None:
        """Bounds a parameter by the range of its source type and by `PARAMETER_LIMIT`."""
        assert isinstance(kind, Int)
        self.ranges.limits[parameter] = (max(kind.lowest, -PARAMETER_LIMIT), min(kind.highest, PARAMETER_LIMIT))

    def parameter(self, variable: Symbol) -> Symbol:
        return self._make(variable.name, INDEX, Source(Var(variable), variable))

    def pointer(self, value: Var | AddressOf) -> Symbol:
        variable = value.symbol
        return self._make(
            variable.name, BYTES, Source(Cast(value, BYTES), variable), (isinstance(value, Var), variable)
        )

    def scalar(self, name: str, source: Source) -> Expr:
        """Returns an input that is only computed with, so that its range does not matter."""
        kind = source.value.type
        if kind != INDEX:
            return Var(self._make(name, kind, source))
        source.value = Cast(source.value, _WORD)
        return Cast(Var(self._make(name, _WORD, source)), kind)

    def variable(self, variable: Symbol) -> Expr:
        return self.scalar(variable.name, Source(Var(variable), variable))

    def computed(self, name: str, value: Expr, operands: tuple[Poly, ...] = ()) -> Symbol:
        return self._make(name, BYTES if value.type == BYTES else INDEX, Source(value, operands=operands))

    def derived(
        self, name: str, value: Expr, operands: tuple[Poly, ...], formula: Callable[..., int], requires: Cond = TRUE
    ) -> Symbol:
        return self._make(name, INDEX, Source(value, requires=requires, operands=operands, formula=formula))

    def moved(self, name: str, base: Symbol, offset: Poly) -> Symbol:
        """Returns a pointer input that lies `offset` bytes past the base."""
        return self.computed(name, self.at(base, offset)) if offset.terms else base

    def at(self, base: Symbol, offset: Poly) -> Expr:
        """Returns the expression for the address `offset` bytes past the base."""
        return Offset(Var(base), Index(self.affine(offset), INDEX), BYTES) if offset.terms else Var(base)

    def load(self, base: Symbol, offset: Poly, kind: Scalar | Pointer) -> Source:
        # `void *` is the one pointer type through which compilers let any other be read.
        read = Pointer(VOID) if isinstance(kind, Pointer) else kind
        value: Expr = Load(Cast(self.at(base, offset), Pointer(read)), read)
        harmless = offset.is_constant and self._is_in_object(base, offset.constant)
        return Source(
            Cast(value, BYTES) if read != kind else value, slot=(base, offset), sites=None if harmless else []
        )

    def hoisted(self, name: str, element: Element, site: Site) -> Expr:
        """Returns an input that holds an invariant element, which the source reads at this site."""
        assert element.array.base
        made = self.scalar(name, self.load(element.array.base, element.subscripts[0], element.type))
        for symbol in symbols(made):
            self.note(symbol, site)
        return made

    def loaded(self, name: str, base: Symbol, offset: Poly, kind: Int | Pointer) -> Symbol:
        """Returns the parameter or pointer that is loaded from `offset` bytes past the base."""
        return self._make(name, BYTES if isinstance(kind, Pointer) else INDEX, self.load(base, offset, kind))

    def _is_in_object(self, base: Symbol, offset: int) -> bool:
        """Returns whether the address is that of a named variable, or of a member of one."""
        match self.sources[base].value:
            case Cast(AddressOf(Symbol(_, Record(_, int(size))))):
                return 0 <= offset < size
            case Cast(AddressOf(Symbol(_, Int() | Float() | Pointer()))):
                return offset == 0
        return False

    def single(self, value: Poly) -> Poly:
        """Replaces each compound invariant atom by a derived parameter, so that the value can be multiplied."""
        values: dict[Atom, Poly] = {}
        for atom in value.atoms():
            if not isinstance(atom, Symbol) and self.ranges.is_invariant(part := poly(atom)):
                name = in_order(part.symbols())[0].name + "_part"
                values[atom] = poly(self.derived(name, Index(part, INDEX), (part,), int))
        return value.substitute(values) if values else value

    def affine(self, value: Poly) -> Poly:
        """Replaces each product of parameters by a derived one. Products with counters stay."""
        total = poly(0)
        for monomial, factor in value.terms.items():
            term = Poly({monomial: 1})
            if len(monomial) > 1 and self.ranges.is_invariant(term):
                term = poly(monomial[0])
                for atom in monomial[1:]:
                    name = "_".join(symbol.name for symbol in (*term.symbols(), *poly(atom).symbols()))
                    product = Binary("*", Index(term, INDEX), Index(poly(atom), INDEX), INDEX)
                    term = poly(self.derived(name, product, (term, poly(atom)), int.__mul__))
            total += term * factor
        return total

    def complete(self, estimates: Mapping[Symbol, int], default: int) -> dict[Symbol, int]:
        """Returns a value for every parameter, with the derived ones computed from the others."""
        values: dict[Symbol, int] = {}
        for symbol, (low, high) in self.ranges.limits.items():
            source = self.sources.get(symbol)
            if source and source.formula:
                values[symbol] = source.formula(*(part.evaluate(values) for part in source.operands))
            else:
                values[symbol] = min(max(estimates.get(symbol, default), low), high)
        return values

    def roots(self, value: Poly) -> set[Symbol]:
        """Returns the parameters, other than derived ones, on which a value depends."""
        found: set[Symbol] = set()
        for symbol in value.symbols():
            source = self.sources.get(symbol)
            if source and source.formula:
                found.update(*map(self.roots, source.operands))
            elif symbol in self.ranges.limits:
                found.add(symbol)
        return found

    def note(self, symbol: Symbol, site: Site) -> None:
        """Records a site at which the source loads this input."""
        sites = self.sources[symbol].sites
        if sites is not None and not any(implies(site.domain, other.domain) for other in sites):
            sites.append(site)
            self._load_order.setdefault(symbol, len(self._load_order))

    def forget_sites(self) -> None:
        self._load_order.clear()
        for source in self.sources.values():
            source.sites = None if source.sites is None else []

    def listed(
        self, used: Iterable[Symbol], estimates: Mapping[Symbol, int], assumptions: Sequence[Assumption]
    ) -> tuple[Input, ...]:
        """Returns the inputs among the symbols and all that they depend on, in topological order."""
        found: dict[Symbol, Input] = {}

        def add(symbol: Symbol) -> None:
            if symbol not in self.sources or symbol in found:
                return
            source = self.sources[symbol]
            requires = source.requires
            if source.sites is not None:
                cases = (self._reached(symbol, site, estimates, assumptions) for site in source.sites[:_MAX_SITES])
                requires = any_of(*filter(None, cases))
            for other in in_order(symbols(source.value) | condition_symbols(requires)):
                add(other)
            found[symbol] = Input(symbol, source.value, requires)

        for symbol in in_order(used):
            add(symbol)
        return tuple(found.values())

    def _reached(
        self, symbol: Symbol, site: Site, estimates: Mapping[Symbol, int], assumptions: Sequence[Assumption]
    ) -> Cond | None:
        """Returns a condition on earlier parameters under which one iteration of the site, a witness, is executed."""
        first = (0,) * len(site.counters)
        likely = next(self.ranges.corners(site.counters, estimates, site.domain), ({}, first))[1]
        for choice in dict.fromkeys((likely, first)):
            witness: dict[Atom, Poly] = {}
            for counter, which in zip(site.counters, choice, strict=True):
                witness[counter] = self.ranges.corner(counter, which).substitute(witness)
            reached = substitute_condition(site.domain, witness)
            if not self._precede(condition_symbols(reached), symbol):
                continue
            # The domain describes the source only where nothing has wrapped around on the way.
            for assumption in assumptions:
                if assumption.counters == site.counters[: len(assumption.counters)]:
                    claim = any_of(negate(assumption.domain), at_most(0, assumption.value))
                    claim = substitute_condition(claim, witness)
                    affine = all(part.is_affine for part in compared(claim))
                    if affine and self._precede(condition_symbols(claim), symbol):
                        reached = all_of(reached, TRUE if self.ranges.proves(claim, reached) else claim)
            return reached
        return None

    def _precede(self, needed: Iterable[Symbol], load: Symbol) -> bool:
        """Returns whether these inputs depend only on loads that the source reaches before this one."""
        for symbol in needed:
            source = self.sources.get(symbol)
            if source is None or (
                source.sites is not None and self._load_order.get(symbol, inf) >= self._load_order[load]
            ):
                return False
            operands = () if source.variable else symbols(source.value) | condition_symbols(source.requires)
            if not self._precede(operands, load):
                return False
        return True
