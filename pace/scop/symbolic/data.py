"""This module turns the data that a nest computes with into expressions over `Element`, `Index` and `Var`."""

from pace.ir.expr import Binary, Cast, Const, Element, Expr, Load, Select, Unary, Var, map_children, walk
from pace.ir.poly import FALSE, TRUE, condition_symbols, negate, pick
from pace.ir.reasons import Construct, Why
from pace.ir.source import Declined
from pace.ir.types import INT, Float, Int, Opaque, Pointer, Type
from pace.scop.symbolic import values
from pace.scop.symbolic.state import Known, NonAffine, State, Test, Value


def unusable(state: State, kind: Type) -> Declined:
    """Returns the exception that says why a nest cannot compute with a value of this type."""
    if isinstance(kind, Pointer):
        return Declined(Why.POINTER_AS_DATA(), state.location)
    return Declined(Why.USES(kind.cause if isinstance(kind, Opaque) else Construct.WHOLE_AGGREGATE()), state.location)


def as_index(state: State, known: Known | NonAffine | None, kind: Type) -> Expr | None:
    """Returns the value in terms of counters and parameters, if that needs no new guard and cannot overflow."""
    if not isinstance(known, Value) or not isinstance(kind, Int) or not state.is_free(known.assumptions):
        return None
    low, high = state.ranges.interval(known.poly)
    fits = max(-low, high) < 1 << 63 and state.data_subscripts.isdisjoint(known.poly.symbols())
    return values.index(known.poly, kind) if fits else None


def element(state: State, load: Load) -> Element:
    """Returns the element that a load accesses. Its last subscript still counts bytes."""
    if not isinstance(load.type, Int | Float):
        raise unusable(state, load.type)
    waiting = len(state.pending)
    try:
        found = values.address(state, load.address, True)
    except NonAffine as error:
        raise Declined(Why.NON_AFFINE_ADDRESS(error.cause), state.location) from None
    used = found.poly.symbols()
    state.pending[waiting:] = [entry for entry in state.pending[waiting:] if entry[0] in used]
    state.commit(found.assumptions)
    array = state.raw_array(found.base, len(found.rows), load.type)
    state.sizes[array] |= found.sizes
    return Element(array, (*found.rows, found.poly))


def value(state: State, expr: Expr) -> Expr:
    """Translates an arithmetic expression of the source into one of the nest."""
    if not isinstance(expr.type, Int | Float):
        raise unusable(state, expr.type)
    match expr:
        case Var(symbol):
            if symbol not in state.changing or isinstance(symbol.type, Int):
                return _variable(state, expr)
        case Load():
            return element(state, expr)
        case Select(choice, then, otherwise, kind):
            chosen, found = condition(state, choice, reads_memory(then, otherwise))
            if found and found.holds in (TRUE, FALSE):
                return value(state, then if found.holds == TRUE else otherwise)
            return Select(chosen, _lazily(state, then, found, True), _lazily(state, otherwise, found, False), kind)
        case Binary("&&" | "||" as op, left, right, kind):
            first, found = condition(state, left, reads_memory(right))
            if found and found.holds == (FALSE if op == "&&" else TRUE):
                return Const(int(op == "||"), kind)
            return Binary(op, first, _lazily(state, right, found, op == "&&", truth=True), kind)
        case Unary("!", operand) | Binary(_, operand) if isinstance(operand.type, Pointer):
            return _of_pointers(state, expr)
    return map_children(expr, lambda child: value(state, child))


def _variable(state: State, expr: Var) -> Expr:
    symbol = expr.symbol
    if isinstance(symbol.type, Int):
        try:
            if found := as_index(state, values.variable(state, symbol), symbol.type):
                return found
        except NonAffine:
            pass
    return expr if symbol in state.changing else on_entry(state, expr)


def on_entry(state: State, expr: Var) -> Expr:
    """Returns the input that holds the variable's value at the start of the nest."""
    if expr.symbol not in state.spellings:
        raise Declined(Why.SHADOWED(expr.symbol.name), state.location)
    return state.inputs.variable(expr.symbol)


def _of_pointers(state: State, expr: Expr) -> Expr:
    try:
        found = values.integer(state, expr)
    except NonAffine as error:
        raise Declined(Why.NON_AFFINE_POINTER_TEST(error.cause), state.location) from None
    state.commit(found.assumptions)
    assert isinstance(expr.type, Int)
    return values.index(found.poly, expr.type)


def reads_memory(*exprs: Expr) -> bool:
    return any(isinstance(node, Load) for expr in exprs for node in walk(expr))


def affine_test(state: State, expr: Expr) -> Test | None:
    try:
        return values.test(state, expr)
    except NonAffine:
        return None


def condition(state: State, expr: Expr, guards_memory: bool) -> tuple[Expr, Test | None]:
    """Returns a value that is zero where the condition fails, and its affine test if that needs no new guard.

    A test of counters that guards a load becomes a `Pick`, so that the edges that it protects can be split off.
    """
    if isinstance(expr.type, Pointer):
        expr = Binary("!=", expr, Cast(Const(0, INT), expr.type), INT)
    found = affine_test(state, expr)
    if found and guards_memory and state.ranges.varying(condition_symbols(found.holds)):
        state.commit(found.assumptions)
        return values.index(pick(found.holds, 1, 0), INT), found
    return value(state, expr), found if found and state.is_free(found.assumptions) else None


def _lazily(state: State, expr: Expr, found: Test | None, outcome: bool, truth: bool = False) -> Expr:
    """Translates an operand that is evaluated only if a condition has this outcome."""
    waiting = len(state.pending)
    iterations = (
        state.where(Test(found.holds if outcome else negate(found.holds))) if found else state.under_data_condition()
    )
    with state.at(iterations):
        made = condition(state, expr, False)[0] if truth else value(state, expr)
    if len(state.pending) > waiting:
        raise Declined(Why.CONDITIONAL_SUBSCRIPT(), state.location)
    return made
