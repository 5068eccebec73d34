"""This module computes a loop's trip count from its condition in a symbolic iteration."""

from pace.ir.expr import COMPARISONS, Binary, Const, Expr, Unary
from pace.ir.nest import Assumption
from pace.ir.poly import Atom, Poly, all_of, at_most, cofactor, floor, poly, substitute_condition
from pace.ir.reasons import Term
from pace.ir.types import INDEX, Int, Symbol
from pace.scop.symbolic import arithmetic, values
from pace.scop.symbolic.state import Assumptions, IterationDomain, NonAffine, State, Value, join
from pace.support.records import replace

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def limits(state: State, condition: Expr, iteration: Symbol) -> tuple[list[Poly], Assumptions]:
    """Returns limits with trip count = max(0, min(limits)), and the assumptions under which that holds.

    The state is that of the test before this iteration, whose number is the last of the current counters.
    """
    match condition:
        case Binary("&&", left, right):
            first, assumptions = limits(state, left, iteration)
            reached = all_of(state.iterations.domain, *(at_most(poly(iteration) + 1, limit) for limit in first))
            with state.at(replace(state.iterations, domain=reached)):
                second, more = limits(state, right, iteration)
            return first + second, join(assumptions, more)
        case Unary("!", Binary(op, left, right, kind)) if op in COMPARISONS and isinstance(left.type, Int):
            return limits(state, Binary(_OPPOSITE[op], left, right, kind), iteration)
        case Binary(op, left, right) if op in COMPARISONS:
            found = _limit(state, op, left, right, iteration)
        case _:
            found = _limit(state, "!=", condition, Const(0, condition.type), iteration)
    return [state.affine(found.poly)], found.assumptions


def _limit(state: State, op: str, left: Expr, right: Expr, iteration: Symbol) -> Value:
    if op == "<" and (found := _until_wrap(state, left, right, iteration)):
        return found
    gap = values.gap(state, op, left, right)
    slope = gap.poly.slope(iteration)
    if op == "==" or slope is None or not slope.terms:
        raise NonAffine(Term.NO_COUNTER())
    rises = state.estimate(slope, 0) > 0 if op == "!=" else op in ("<", "<=")
    step, ahead = (slope, -gap.poly) if rises else (-slope, gap.poly)
    ahead = ahead.substitute({iteration: poly(0)})
    if step.is_constant and step.constant < 0:
        raise NonAffine(Term.RECEDING_COUNTER())
    assumptions = join(gap.assumptions, state.assume(step - 1))
    whole = _divided(ahead, step)
    if op != "!=":
        if whole is not None:
            return Value(whole + int("=" in op), True, assumptions)
        count = _steps(state, ahead + int("=" in op), step)
        return Value(count.poly, True, join(assumptions, count.assumptions))
    # The counter must meet the bound, not start past it or step over it.
    if whole is None and step.is_constant:
        whole = floor(state.affine(ahead), step.constant)
        assumptions = join(assumptions, state.assume(whole * step - state.affine(ahead)))
    if whole is None:
        raise NonAffine(Term.MISSED_BOUND())
    return Value(whole, True, join(assumptions, state.assume(whole)))


def _until_wrap(state: State, left: Expr, right: Expr, iteration: Symbol) -> Value | None:
    """Handles `for (i = n - 1; i < n; i--)` with an unsigned counter, which ends when the counter passes zero."""
    if not isinstance(left.type, Int) or left.type.signed:
        return None
    counter, bound = values.integer(state, left), values.exactly(state, right)
    if counter.exact or counter.poly.slope(iteration) != poly(-1) or iteration in bound.poly.symbols():
        return None
    first = counter.poly + iteration
    within = join(state.assume(first + 1), state.assume(bound.poly - 1 - first))
    return Value(first + 1, True, join(counter.assumptions, bound.assumptions, within))


def _divided(value: Poly, step: Poly) -> Poly | None:
    if len(step.terms) != 1:
        return None
    ((divisor, scale),) = step.terms.items()
    terms = {}
    for monomial, factor in value.terms.items():
        rest = cofactor(monomial, divisor)
        if rest is None or factor % scale:
            return None
        terms[rest] = factor // scale
    return Poly(terms)


def _steps(state: State, ahead: Poly, step: Poly) -> Value:
    """Returns ceil(ahead / step), or any value up to zero if that is not positive."""
    if step.is_constant:
        return Value(floor(state.affine(ahead) + (step.constant - 1), step.constant))
    if not state.ranges.is_invariant(ahead):
        raise NonAffine(Term.VARIABLE_STEP())
    return arithmetic.invariant(state, "/", state.affine(ahead + step - 1), state.affine(step), INDEX)


def restate_assumptions(state: State, assumptions: Assumptions, iteration: Symbol, trip: Poly) -> Assumptions:
    """Restates the test's assumptions for the iterations that make it: the first, and those up to the last."""
    outer, settled = state.iterations, list[Assumptions]()
    for assumption in assumptions:
        if not isinstance(assumption, Assumption) or iteration not in assumption.counters:
            settled.append((assumption,))
            continue
        first: dict[Atom, Poly] = {iteration: poly(0)}
        with state.at(IterationDomain(outer.counters, substitute_condition(assumption.domain, first))):
            at_first = state.assume(assumption.value.substitute(first))
        with state.at(IterationDomain(assumption.counters, all_of(assumption.domain, at_most(iteration, trip)))):
            slope = assumption.value.slope(iteration)
            # A value that never falls is least in the first iteration.
            rises = slope is not None and slope.is_constant and slope.constant >= 0
            plain = assumption.domain == all_of(outer.domain, at_most(0, iteration))
            settled.append(join(at_first, () if rises and plain else state.assume(assumption.value)))
    return join(*settled)
