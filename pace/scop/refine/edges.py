"""Index-set splitting separates the edges of periodic or clamped subscripts, so that the interior's are linear."""

from collections.abc import Iterator, Mapping, Sequence

from pace.ir.expr import (
    COMPARISONS,
    Binary,
    Const,
    Element,
    Expr,
    IfThen,
    Index,
    Instruction,
    Select,
    map_children,
    map_instructions,
    substitute,
)
from pace.ir.nest import Statement
from pace.ir.poly import (
    TRUE,
    Atom,
    Cond,
    Extreme,
    Floor,
    Pick,
    Poly,
    all_of,
    at_most,
    condition_symbols,
    conjuncts,
    holds,
    negate,
    operands,
    poly,
    substitute_condition,
)
from pace.ir.types import Int, Symbol
from pace.scop.refine.webs import stored
from pace.scop.symbolic.state import State
from pace.scop.symbolic.values import index
from pace.scop.tree import mentioned
from pace.support.records import replace

Point = Mapping[Symbol, int]
#: The interior must contain the points at which the counters are, by turns, at these fractions of their loops.
_FRACTIONS = ((0.5, 0.5), (0.25, 0.25), (0.75, 0.75), (0.25, 0.75), (0.75, 0.25))


def split(state: State, statement: Statement, estimates: Point) -> Iterator[Statement]:
    """Yields the statement on its interior, with simplified subscripts, and on the rest of its domain."""
    atoms: dict[Atom, None] = {}
    for node in mentioned((statement,)):
        parts = node.subscripts if isinstance(node, Element) else (node.value,) if isinstance(node, Index) else ()
        for part in parts:
            _collect(state, part, atoms)
    points = [_point(state, statement, estimates, fractions) for fractions in _FRACTIONS] if atoms else []
    values: dict[Atom, Poly] = {}
    conditions: list[Cond] = []
    for atom in atoms:
        if found := _inside(state, atom, values, points):
            values[atom], condition = found
            conditions += (one for one in conjuncts(condition) if not state.ranges.proves(one, statement.domain))
    if not values:
        yield statement
        return
    interior = _tightest(state, conditions)
    if body := _folded(map_instructions(statement.body, lambda expr: substitute(expr, values))):
        yield replace(statement, domain=all_of(statement.domain, interior), body=body)
    if interior != TRUE:
        yield replace(
            statement, domain=all_of(statement.domain, negate(interior)), body=_with_new_locals(state, statement)
        )


def _collect(state: State, value: Poly, atoms: dict[Atom, None]) -> None:
    """Collects the piecewise atoms that vary, each after those inside it."""
    for atom in value.atoms():
        if not isinstance(atom, Symbol) and atom not in atoms and not state.ranges.is_invariant(poly(atom)):
            for part in operands(atom):
                _collect(state, part, atoms)
            atoms[atom] = None


def _point(state: State, statement: Statement, estimates: Point, fractions: tuple[float, float]) -> Point:
    for depth, counter in enumerate(statement.counters):
        estimates = state.ranges.point([counter], estimates, fractions[depth % 2])
    return estimates


def _inside(state: State, atom: Atom, values: Mapping[Atom, Poly], points: Sequence[Point]) -> tuple[Poly, Cond] | None:
    """Returns the atom's piece in the middle of the domain, and the condition under which that piece applies."""
    middle = points[0]
    match atom:
        case Pick(test, then, otherwise) if state.ranges.varying(condition_symbols(test)):
            value, condition = (then, test) if holds(test, middle) else (otherwise, negate(test))
        case Extreme(greatest, parts):
            value = (max if greatest else min)(parts, key=lambda part: part.evaluate(middle))
            condition = all_of(*(at_most(part, value) if greatest else at_most(value, part) for part in parts))
        case Floor(numerator, divisor):
            low, high = state.ranges.interval(poly(atom))
            if high - low > 2:
                return None
            value = poly(numerator.evaluate(middle) // divisor)
            condition = all_of(at_most(value * divisor, numerator), at_most(numerator, value * divisor + divisor - 1))
        case _:
            return None
    if not all(holds(condition, point) for point in points):
        return None
    return value.substitute(values), substitute_condition(condition, values)


def _tightest(state: State, conditions: list[Cond]) -> Cond:
    kept = list(dict.fromkeys(conditions))
    for condition in list(kept):
        if state.ranges.proves(condition, all_of(*(other for other in kept if other != condition))):
            kept.remove(condition)
    return all_of(*kept)


def _fold(expr: Expr) -> Expr:
    match expr := map_children(expr, _fold):
        case Index(value, Int() as kind):
            return index(value, kind)
        case Select(Const(int(truth)), then, otherwise):
            return then if truth else otherwise
        case Binary("&&" | "||" as op, Const(int(truth)), right, kind):
            if bool(truth) == (op == "||"):
                return Const(int(op == "||"), kind)
            if isinstance(right, Binary) and right.op in COMPARISONS:
                return right
    return expr


def _folded(instructions: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    made: list[Instruction] = []
    for instruction in instructions:
        if not isinstance(instruction, IfThen):
            made.append(replace(instruction, value=_fold(instruction.value)))
        elif isinstance(condition := _fold(instruction.condition), Const) and isinstance(condition.value, int):
            made += _folded(instruction.then if condition.value else instruction.otherwise)
        else:
            made.append(IfThen(condition, _folded(instruction.then), _folded(instruction.otherwise)))
    return tuple(made)


def _with_new_locals(state: State, statement: Statement) -> tuple[Instruction, ...]:
    names = {symbol: Symbol(symbol.name, symbol.type) for symbol in stored((statement,))}
    data_subscripts: dict[Atom, Poly] = {}
    for old, new in names.items():
        if old in state.data_subscripts:
            state.data_subscripts.add(new)
            state.ranges.bound(new, *state.ranges.bounds[old])
            data_subscripts[old] = poly(new)
    return map_instructions(statement.body, lambda expr: substitute(expr, data_subscripts, names))
