"""This module works out what a loop's OpenMP directive means for its variables."""

from collections.abc import Set

from pace.ir.effects import addressed, assigned, declared, descend, expressions, has_loop, variables
from pace.ir.effects import target as target_of
from pace.ir.expr import Binary, Cast, Const, Var
from pace.ir.reasons import Construct, Why
from pace.ir.source import Block, Declare, Declined, Foreign, Location, Loop, OpenMP, Statement, Store
from pace.ir.types import INT, Float, Symbol
from pace.toolchain.target import Target

#: Inside a parallel construct, these variables are private to each thread. Elsewhere this is None.
Private = frozenset[Symbol] | None


def private_in(statement: Statement, private: Private, automatic: Set[Symbol]) -> Private:
    """Returns what is private inside a statement, given what is around it, and the function's automatic variables."""
    if isinstance(statement, Foreign) and statement.cause.kind is Construct.DIRECTIVE:
        return frozenset(declared((statement,)) | (automatic - statement.mentions))
    if not isinstance(statement, Loop) or (directive := statement.openmp) is None or directive.construct == "simd":
        return private
    listed = (*directive.private, *directive.firstprivate, *directive.lastprivate, *directive.reductions)
    outer = private if private and "parallel" not in directive.construct else frozenset()
    return outer.union(declared((statement,)), listed)


def bound_loops(loop: Loop) -> list[Loop]:
    """Returns the loops that are associated with this one's directive, outermost first."""
    found = [loop]
    while loop.openmp and len(found) < loop.openmp.collapse:
        inner = next((one for one in descend(found[-1].body) if isinstance(one, Loop)), None)
        if inner is None:
            break
        found.append(inner)
    return found


def private(loop: Loop, directive: OpenMP, target: Target) -> list[Symbol]:
    """Returns the variables that need private copies. Declines a directive that the nest could not honour."""
    if directive.unknown:
        raise Declined(Why.OPENMP_UNKNOWN(directive.unknown), loop.location)
    threaded = directive.construct != "simd"
    if threaded and not directive.construct.startswith("parallel for"):
        raise Declined(Why.OPENMP_WORKSHARING(directive.construct), loop.location)
    if threaded and (odd := next((one for one in directive.reductions if not _is_sum(loop, one)), None)):
        raise Declined(Why.OPENMP_REDUCTION(odd.name), loop.location)
    may_reorder = target.reassociates or directive.construct.endswith("simd")
    if not may_reorder and (total := next((one for one in directive.reductions if isinstance(one.type, Float)), None)):
        raise Declined(Why.OPENMP_ORDERED_SUM(total.name), loop.location)
    written = set(assigned(loop.body)) | addressed(loop.body)
    if changed := next((symbol for symbol in directive.firstprivate if symbol in written), None):
        raise Declined(Why.OPENMP_FIRSTPRIVATE(changed.name), loop.location)
    counters = [target_of(one) for bound in bound_loops(loop) for one in bound.step] if threaded else []
    own = declared((loop,)).union(directive.lastprivate)
    return [symbol for symbol in dict.fromkeys((*directive.private, *counters)) if symbol and symbol not in own]


def _is_sum(loop: Loop, symbol: Symbol) -> bool:
    """Returns whether the loop holds loops, and does nothing with the variable but add to it."""
    for statement in descend(loop.body):
        read = expressions(statement)
        match statement:
            case Store(Var(one), Binary("+" | "-", Var(other), term)) if one is other is symbol:
                read = (term,)
            case Store(Var(one), Binary("+", term, Var(other))) if one is other is symbol:
                read = (term,)
            case _ if target_of(statement) is symbol:
                return False
        if symbol in variables(*read):
            return False
    return symbol in assigned(loop.body) and has_loop(loop.body)


def with_partial_sum(body: Block, total: Symbol, part: Symbol, location: Location) -> Block:
    """Makes each iteration sum into its own `part`, so that iterations stay parallel. The order must be free."""
    return (
        Declare(part, location),
        Store(Var(part), Cast(Const(0, INT), part.type), location),
        *body,
        Store(Var(total), Binary("+", Var(total), Var(part), total.type), location),
    )
