"""This module evaluates integer and pointer expressions to polynomials, and conditions to affine tests."""

from pace.ir.expr import (
    COMPARISONS,
    AddressOf,
    Binary,
    Cast,
    Const,
    Expr,
    Index,
    Load,
    Member,
    Offset,
    Select,
    Unary,
    Var,
)
from pace.ir.nest import Assumption
from pace.ir.poly import FALSE, TRUE, Cond, Poly, all_of, any_of, at_most, floor, negate, pick, poly
from pace.ir.reasons import Term
from pace.ir.types import INDEX, INT, ArrayOf, Float, Int, Pointer, Record, Symbol, Type, Void
from pace.scop.symbolic import arithmetic
from pace.scop.symbolic.inputs import BYTES
from pace.scop.symbolic.state import Address, IterationDomain, Known, NonAffine, State, Test, Value, join
from pace.support.records import replace

_DIFFERENCE = Int("long", 64, True)


def variable(state: State, symbol: Symbol) -> Known:
    """Returns what an integer or pointer variable holds now, or raises `NonAffine`."""
    found = state.env.get(symbol)
    if found is None:
        found = _on_entry(state, symbol)
    if isinstance(found, NonAffine):
        raise NonAffine(found.cause)
    return found


def _on_entry(state: State, symbol: Symbol) -> Known:
    if symbol in state.known:
        outer = state.env, state.iterations, state.dry_run
        state.env, state.iterations, state.dry_run = {}, IterationDomain(), False
        try:
            found = evaluate(state, state.known[symbol])
            if not any(isinstance(assumption, Assumption) for assumption in found.assumptions):
                return found
        except NonAffine:
            pass
        finally:
            state.env, state.iterations, state.dry_run = outer
    if symbol not in state.spellings:
        raise NonAffine(Term.HIDDEN_VARIABLE(symbol.name))
    if isinstance(symbol.type, Pointer):
        return Address(state.inputs.pointer(Var(symbol)), (), poly(0))
    parameter = state.inputs.parameter(symbol)
    return Value(poly(parameter), True, (parameter,))


def evaluate(state: State, expr: Expr, approximate: bool = False) -> Known:
    return address(state, expr, approximate) if isinstance(expr.type, Pointer) else integer(state, expr, approximate)


def integer(state: State, expr: Expr, approximate: bool = False) -> Value:
    """Evaluates an integer. If `approximate`, a bounded part with no polynomial becomes a data-dependent subscript."""
    kind = expr.type
    if not isinstance(kind, Int) or kind.bits > 64:
        raise NonAffine(Term.FLOATING_VALUE() if isinstance(kind, Float) else Term.UNUSUAL_VALUE())
    operands: list[Value] = []
    try:
        return _integer(state, expr, kind, approximate, operands)
    except NonAffine:
        if not approximate or state.dry_run or (bounds := _bounds(state, expr, kind, operands)) is None:
            raise
    if (subscript := next((one for one, value in state.pending if value == expr), None)) is None:
        subscript = Symbol("at")
        state.data_subscripts.add(subscript)
        state.ranges.bound(subscript, bounds[0].poly, bounds[1].poly)
        state.pending.append((subscript, expr))
    return Value(poly(subscript), True, join(bounds[0].assumptions, bounds[1].assumptions))


def exactly(state: State, expr: Expr, approximate: bool = False) -> Value:
    """Evaluates an integer under the assumption that it has not wrapped around."""
    value = integer(state, expr, approximate)
    assert isinstance(expr.type, Int)
    return arithmetic.exact(state, value, expr.type)


def _integer(state: State, expr: Expr, kind: Int, approximate: bool, operands: list[Value]) -> Value:
    match expr:
        case Const(int(number)):
            return Value(poly(number))
        case Var(symbol):
            found = variable(state, symbol)
            if isinstance(found, Value):
                return found
        case Cast(operand) if kind.name == "_Bool":
            return _truth(state, operand)
        case Cast(operand):
            value = integer(state, operand, approximate)
            assert isinstance(operand.type, Int)
            return arithmetic.convert(state, value, operand.type, kind)
        case Unary("!") | Binary("&&" | "||" | "<" | "<=" | ">" | ">=" | "==" | "!="):
            return _truth(state, expr)
        case Unary("-" | "~" as op, operand):
            value = integer(state, operand, approximate)
            return arithmetic.result(state, -value.poly - int(op == "~"), kind, value)
        case Binary("-", left, right) if isinstance(left.type, Pointer):
            gap, size = distance(state, left, right), _size(state, left.type.target, False).poly.constant
            return Value(floor(state.affine(gap.poly), size) if size > 1 else gap.poly, True, gap.assumptions)
        case Binary(op, left, right):
            operands.append(integer(state, left, approximate))
            operands.append((exactly if op in ("<<", ">>") else integer)(state, right, approximate))
            return arithmetic.binary(state, op, operands[0], operands[1], kind)
        case Select():
            found = _select(state, expr)
            assert isinstance(found, Value)
            return found
        case Load(pointer):
            symbol, assumptions = _loaded(state, pointer, address(state, pointer), kind)
            return Value(poly(symbol), True, assumptions)
    raise NonAffine(Term.DATA())


def _truth(state: State, expr: Expr) -> Value:
    found = test(state, expr)
    return Value(pick(found.holds, 1, 0), True, found.assumptions)


def _select(state: State, expr: Select) -> Known:
    found = test(state, expr.condition)
    if found.holds in (TRUE, FALSE):
        only = evaluate(state, expr.then if found.holds == TRUE else expr.otherwise)
        return replace(only, assumptions=join(found.assumptions, only.assumptions))
    with state.at(state.where(found)):
        then = evaluate(state, expr.then)
    with state.at(state.where(Test(negate(found.holds), found.assumptions))):
        otherwise = evaluate(state, expr.otherwise)
    return merge(state, found, then, otherwise)


def merge(state: State, found: Test, then: Known, otherwise: Known) -> Known:
    """Returns the value that is `then` where the test holds, and `otherwise` elsewhere."""
    assumptions = join(found.assumptions, then.assumptions, otherwise.assumptions)
    if not state.data_subscripts.isdisjoint((then.poly - otherwise.poly).symbols()):
        raise NonAffine(Term.CONDITIONAL_DATA())
    if isinstance(then, Value) and isinstance(otherwise, Value):
        chosen = arithmetic.choose(state, found.holds, then.poly, otherwise.poly)
        return Value(chosen, then.exact and otherwise.exact, assumptions)
    assert isinstance(then, Address) and isinstance(otherwise, Address)
    if then.base is not otherwise.base or len(then.rows) != len(otherwise.rows):
        base = either(
            state, found.holds, replace(then, poly=then.poly - otherwise.poly), replace(otherwise, poly=poly(0))
        )
        return Address(base, (), otherwise.poly, assumptions, then.sizes | otherwise.sizes)
    rows = tuple(arithmetic.choose(state, found.holds, a, b) for a, b in zip(then.rows, otherwise.rows, strict=True))
    offset = otherwise.poly + arithmetic.multiply(state, pick(found.holds, 1, 0), then.poly - otherwise.poly)
    return Address(then.base, rows, offset, assumptions, then.sizes | otherwise.sizes)


def either(state: State, condition: Cond, then: Address, otherwise: Address) -> Symbol:
    """Returns a pointer input for a choice between two arrays, which must be possible before the nest."""
    choice, inputs = pick(condition, 1, 0), state.inputs
    for one in (then, otherwise):
        if one.rows or one.base not in inputs.sources or not all(map(state.ranges.is_invariant, (one.poly, choice))):
            raise NonAffine(Term.VARYING_ARRAY())
    chosen = Select(
        index(choice, INT), inputs.at(then.base, then.poly), inputs.at(otherwise.base, otherwise.poly), BYTES
    )
    return inputs.computed(f"{then.base.name}_or_{otherwise.base.name}", chosen)


def _bounds(state: State, expr: Expr, kind: Int, operands: list[Value]) -> tuple[Value, Value] | None:
    """Returns affine bounds, in terms of parameters, of an integer that has no polynomial."""
    try:
        match expr:
            case Binary("&", left, right):
                masks = [one.value for one in (left, right) if isinstance(one, Const) and isinstance(one.value, int)]
                if masks and 0 <= masks[0] < 1 << 24:
                    return Value(poly(0)), Value(poly(masks[0]))
            case Binary("%", _, right) if state.ranges.is_invariant((modulus := exactly(state, right)).poly):
                most = Value(
                    state.affine(modulus.poly) - 1, True, join(modulus.assumptions, state.assume(modulus.poly - 1))
                )
                positive = not kind.signed or (operands and _is_positive(state, operands[0]))
                return Value(
                    poly(0) if positive else -most.poly, True, operands[0].assumptions if operands else ()
                ), most
            case Binary("*" | "/" | ">>" as op) if len(operands) == 2:
                return _scaled(state, op, operands, kind)
            case Load(pointer) if kind.bits > 8 and state.iterations.certain:
                return _index_range(state, address(state, pointer), kind)
    except NonAffine:
        pass
    return (Value(poly(kind.lowest)), Value(poly(kind.highest))) if kind.bits <= 16 else None


def _is_positive(state: State, value: Value) -> bool:
    return value.exact and state.ranges.proves(at_most(0, value.poly), state.iterations.domain)


def _scaled(state: State, op: str, operands: list[Value], kind: Int) -> tuple[Value, Value] | None:
    """Returns the bounds of a product or quotient of values that are not negative."""
    left, right = (arithmetic.exact(state, one, kind) for one in operands)
    assumptions = join(
        left.assumptions, right.assumptions, state.assume(left.poly), state.assume(right.poly - int(op == "/"))
    )
    most, other = (state.ranges.extreme(one.poly, True) for one in (left, right))
    if most is None or other is None:
        return None
    range_ends = {symbol for pair in state.index_ranges.values() for symbol in pair}
    if op == "*":
        if not range_ends.isdisjoint(most.symbols() | other.symbols()):
            return None
        most = arithmetic.multiply(state, most, other)
    most = state.affine(most)
    if op != "*" and right.poly.is_constant and right.poly.constant < (kind.bits if op == ">>" else kind.highest):
        most = floor(most, max(1, right.poly.constant) if op == "/" else 1 << max(0, right.poly.constant))
    if op == "*" and (not kind.signed or state.context.target.wraps):
        assumptions = join(assumptions, state.assume(poly(kind.highest) - most))
    return Value(poly(0)), Value(most, True, assumptions)


def _index_range(state: State, slot: Address, kind: Int) -> tuple[Value, Value] | None:
    """Returns the parameters of the `IndexRange` that bounds the values of an index array."""
    if slot.rows or slot.base in state.local_objects or slot.base in state.overwritten_loads:
        return None
    if (slot.base, kind) not in state.index_ranges:
        pair = (Symbol(f"{slot.base.name}_least"), Symbol(f"{slot.base.name}_greatest"))
        state.index_ranges[slot.base, kind] = pair
        for symbol in pair:
            state.inputs.limit(symbol, kind)
    least, greatest = state.index_ranges[slot.base, kind]
    return Value(poly(least)), Value(poly(greatest))


def _name(pointer: Expr, base: Symbol, joint: str) -> str:
    return f"{base.name}{joint}{pointer.name}" if isinstance(pointer, Member) else base.name


def _loaded(
    state: State, pointer: Expr, slot: Address, kind: Int | Pointer
) -> tuple[Symbol, tuple[Symbol | Assumption, ...]]:
    name = _name(pointer, slot.base, "->")
    if slot.base in state.local_objects:
        raise NonAffine(Term.LOCAL_IN_MEMORY(name))
    invariant = not slot.rows and state.ranges.is_invariant(slot.poly)
    if not invariant or any(
        isinstance(assumption, Assumption) and not assumption.value.is_affine for assumption in slot.assumptions
    ):
        raise NonAffine(Term.DATA_IN_ARRAY(name))
    symbol = state.inputs.loaded(_name(pointer, slot.base, "_"), slot.base, slot.poly, kind)
    if symbol in state.overwritten_loads:
        raise NonAffine(Term.OVERWRITTEN_LOAD(name))
    if symbol in state.conditional_loads:
        raise NonAffine(Term.CONDITIONAL_LOAD(name))
    state.note_load(symbol)
    return symbol, join(slot.assumptions, (symbol,))


def address(state: State, expr: Expr, approximate: bool = False) -> Address:
    """Evaluates a pointer to a base and an offset in bytes."""
    match expr:
        case Var(symbol):
            found = variable(state, symbol)
            if isinstance(found, Address):
                return found
        case AddressOf(symbol) if symbol in state.local_objects:
            return Address(symbol, (), poly(0))
        case AddressOf(symbol):
            if symbol not in state.spellings and symbol not in state.objects:
                raise NonAffine(Term.UNNAMED_OBJECT(symbol.name))
            return Address(state.inputs.pointer(expr), (), poly(0))
        case Cast(operand) if isinstance(operand.type, Pointer):
            return address(state, operand, approximate)
        case Offset(pointer, index, Pointer(kind)):
            return _offset(state, address(state, pointer, approximate), index, kind, approximate)
        case Member(pointer, _, offset, kind):
            whole = address(state, pointer, approximate)
            inner = replace(whole, poly=whole.poly + offset)
            # An array inside a single struct is an array of its own.
            embedded = isinstance(kind, Pointer) and isinstance(kind.target, ArrayOf) and not whole.sizes
            if embedded and not whole.rows and inner.poly.is_constant and whole.base not in state.local_objects:
                return Address(
                    state.inputs.moved(_name(expr, whole.base, "_"), whole.base, inner.poly),
                    (),
                    poly(0),
                    whole.assumptions,
                )
            return inner
        case Load(pointer):
            return _follow(state, pointer)
        case Select():
            found = _select(state, expr)
            assert isinstance(found, Address)
            return found
    raise NonAffine(Term.POINTER_FROM_INTEGER())


def _offset(state: State, start: Address, index: Expr, kind: Type, approximate: bool) -> Address:
    count, size = integer(state, index, approximate), _size(state, kind, True)
    assert isinstance(index.type, Int)
    if index.type.bits < 64:
        count = arithmetic.exact(state, count, index.type)
    elements = arithmetic.nearest(count.poly, INDEX) if index.type.bits == 64 else count.poly
    sizes = {size.poly.constant} if isinstance(kind, ArrayOf | Record) and size.poly.is_constant else set()
    offset = start.poly + arithmetic.multiply(state, elements, size.poly)
    return Address(
        start.base,
        start.rows,
        offset,
        join(start.assumptions, count.assumptions, size.assumptions),
        start.sizes | sizes,
    )


def _size(state: State, kind: Type, may_vary: bool) -> Value:
    match kind:
        case Int(_, bits) | Float(_, bits):
            return Value(poly(bits // 8))
        case Pointer():
            return Value(poly(state.context.target.pointer_bits // 8))
        case Void():
            return Value(poly(1))
        case Record(_, int(size)) if size:
            return Value(poly(size))
        case ArrayOf(element, int(extent)) if extent:
            each = _size(state, element, may_vary)
            return replace(each, poly=each.poly * extent)
        case ArrayOf(element, Symbol() as extent) if may_vary:
            # An extent is positive, so no conversion on its way here has changed it.
            count, each = integer(state, Var(extent)), _size(state, element, True)
            return Value(
                arithmetic.multiply(state, count.poly, each.poly), True, join(count.assumptions, each.assumptions)
            )
    raise NonAffine(Term.UNMEASURED_TYPE())


def _follow(state: State, pointer: Expr) -> Address:
    """Returns the address to which a pointer in memory leads."""
    slot = address(state, pointer)
    if slot.base in state.local_objects or (not slot.rows and state.ranges.is_invariant(slot.poly)):
        symbol, assumptions = _loaded(state, pointer, slot, BYTES)
        return Address(symbol, (), poly(0), assumptions)
    row = in_units(state.affine(slot.poly), state.context.target.pointer_bits // 8)
    if row is None or (slot.sizes and isinstance(pointer, Member)):
        raise NonAffine(Term.POINTER_IN_STRUCTS())
    # Whether the guard may read this entry of the table is for the PAO to prove: it takes exact sets.
    return Address(slot.base, (*slot.rows, row), poly(0), slot.assumptions)


def in_units(value: Poly, unit: int) -> Poly | None:
    """Returns value / unit if the unit divides every coefficient, and otherwise None."""
    if any(factor % unit for factor in value.terms.values()):
        return None
    return Poly({monomial: factor // unit for monomial, factor in value.terms.items()})


def distance(state: State, left: Expr, right: Expr) -> Value:
    """Returns `left - right` in bytes."""
    end, start = address(state, left), address(state, right)
    gap, assumptions = end.poly - start.poly, join(end.assumptions, start.assumptions)
    if (end.base, end.rows) == (start.base, start.rows):
        return Value(gap, True, assumptions)
    if end.rows or start.rows or not state.local_objects.isdisjoint((end.base, start.base)):
        raise NonAffine(Term.UNRELATED_POINTERS())
    first, last = sorted((start.base, end.base), key=lambda symbol: symbol.serial)
    apart = state.inputs.computed(f"{last.name}_bytes", Binary("-", Var(last), Var(first), _DIFFERENCE))
    return Value(gap + poly(apart) * (1 if last is end.base else -1), True, join(assumptions, (apart,)))


def gap(state: State, op: str, left: Expr, right: Expr) -> Value:
    """Returns a value that compares with zero as `left` does with `right`."""
    if isinstance(left.type, Pointer):
        return distance(state, left, right)
    if op in ("==", "!="):
        one, other = integer(state, left), integer(state, right)
        assert isinstance(left.type, Int)
        return arithmetic.difference(state, one, other, left.type)
    one, other = exactly(state, left), exactly(state, right)
    return Value(one.poly - other.poly, True, join(one.assumptions, other.assumptions))


def is_null(expr: Expr) -> bool:
    while isinstance(expr, Cast) and isinstance(expr.type, Pointer):
        expr = expr.operand
    return isinstance(expr, Const) and expr.value == 0


def test(state: State, expr: Expr) -> Test:
    """Evaluates a condition to an affine test, or raises `NonAffine`."""
    match expr:
        case Unary("!", operand):
            found = test(state, operand)
            return Test(negate(found.holds), found.assumptions)
        case Binary("&&" | "||" as op, left, right):
            first = test(state, left)
            going_on = first.holds if op == "&&" else negate(first.holds)
            if going_on == FALSE:
                return first
            with state.at(state.where(Test(going_on, first.assumptions))):
                second = test(state, right)
            return Test(
                (all_of if op == "&&" else any_of)(first.holds, second.holds),
                join(first.assumptions, second.assumptions),
            )
        case Binary("==" | "!=" as op, left, right) if isinstance(left.type, Pointer):
            if is_null(left) or is_null(right):
                pointer = right if is_null(left) else left
                return test(state, pointer if op == "!=" else Unary("!", pointer, INT))
            return _same_pointer(state, op, left, right)
        case Binary(op, left, right) if op in COMPARISONS:
            return arithmetic.compare(state, op, gap(state, op, left, right))
    if isinstance(expr.type, Pointer):
        found_at = address(state, expr)
        if found_at.rows or found_at.poly.terms or found_at.base in state.local_objects:
            raise NonAffine(Term.VARYING_NULL_TEST())
        return _flag(state, Binary("!=", Var(found_at.base), Cast(Const(0, INT), BYTES), INT), found_at)
    return arithmetic.compare(state, "!=", gap(state, "!=", expr, Const(0, expr.type)))


def _same_pointer(state: State, op: str, left: Expr, right: Expr) -> Test:
    one, other = address(state, left), address(state, right)
    plain = all(
        not a.rows and state.ranges.is_invariant(a.poly) and a.base in state.inputs.sources for a in (one, other)
    )
    if one.base is other.base or not plain:
        return arithmetic.compare(state, op, distance(state, left, right))
    # Unrelated pointers are too far apart for their distance to be a parameter.
    value = Binary(op, state.inputs.at(one.base, one.poly), state.inputs.at(other.base, other.poly), INT)
    return _flag(state, value, replace(one, assumptions=join(one.assumptions, other.assumptions)))


def _flag(state: State, value: Expr, pointer: Address) -> Test:
    symbol = state.inputs.computed(f"has_{pointer.base.name}", value)
    state.ranges.limits[symbol] = (0, 1)
    return Test(at_most(1, symbol), pointer.assumptions)


def index(value: Poly, kind: Int) -> Expr:
    """Returns the expression for a polynomial's value in an integer type."""
    if value.is_constant:
        return Const(arithmetic.wrapping(value, kind).poly.constant, kind)
    return Index(value, kind)
