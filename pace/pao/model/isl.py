"""This module translates between PACE's polynomials and conditions and isl's sets and maps.

Symbols get fresh names in isl, because some of the user's names are isl's keywords.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

import islpy as isl

from pace.ir.poly import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    Cond,
    Pick,
    Poly,
    all_of,
    any_of,
    at_most,
    compared,
    condition_symbols,
    condition_text,
    equal,
    floor,
    maximum,
    minimum,
    negate,
    operands,
    pick,
    poly,
    substitute_condition,
)
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Symbol

_VALUE = Symbol("value")


@contextmanager
def quota(phase: str, operations: int) -> Iterator[None]:
    """Declines the nest once isl has made this many operations. Counting them, not seconds, keeps builds
    reproducible.
    """
    context = isl.DEFAULT_CONTEXT
    context.set_max_operations(operations)
    context.reset_operations()
    try:
        yield
    except isl.Error:
        if not _is_exhausted(context):
            raise
        raise Declined(Why.QUOTA_SPENT(phase)) from None
    finally:
        context.set_max_operations(0)


def _is_exhausted(context: isl.Context) -> bool:
    """Tries one more operation, because isl's parser reports an exhausted quota as a syntax error."""
    try:
        isl.Val.zero(context)
    except isl.Error:
        return True
    return False


def name(symbol: Symbol) -> str:
    return f"x{symbol.serial}"


def names(symbols: Iterable[Symbol]) -> str:
    return ", ".join(map(name, symbols))


def ordered(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: symbol.serial)


def formula(condition: Cond, hidden: Sequence[Symbol] = ()) -> str:
    """Returns the condition in isl's syntax, with the `hidden` symbols existentially quantified."""
    if isinstance(condition, AllOf | AnyOf) and condition.parts:
        text = (" and " if isinstance(condition, AllOf) else " or ").join(f"({formula(p)})" for p in condition.parts)
    elif choice := next((found for value in compared(condition) for found in _picks(value)), None):
        # isl reads no `?:` in a constraint. Nothing here is negated, so a quantified variable can stand for it.
        chosen = Symbol("chosen")
        then = all_of(choice.condition, equal(chosen, choice.then))
        otherwise = all_of(negate(choice.condition), equal(chosen, choice.otherwise))
        text = formula(
            all_of(any_of(then, otherwise), substitute_condition(condition, {choice: poly(chosen)})), [chosen]
        )
    else:
        text = condition_text(condition, name)
    return f"exists ({names(hidden)}: {text})" if hidden else text


def _picks(value: Poly) -> Iterator[Pick]:
    for atom in value.atoms():
        if isinstance(atom, Pick):
            yield atom
        else:
            for operand in operands(atom):
                yield from _picks(operand)


#: Parsing takes isl longer than most operations on the result do, and the same texts come again and again.
_parsed_set = lru_cache(maxsize=256)(isl.Set)


@lru_cache(maxsize=256)
def _function(
    header: str, counters: tuple[Symbol, ...], values: tuple[Poly, ...], domain: Cond, hidden: tuple[Symbol, ...]
) -> isl.Map:
    results = {Symbol("result"): value for value in values}
    graph = all_of(domain, *(equal(result, value) for result, value in results.items()))
    return isl.Map(f"{header}{{ [{names(counters)}] -> [{names(results)}] : {formula(graph, hidden)} }}")


class IslBridge:
    """A bridge answers questions about integer sets, for the values of the parameters that satisfy `context`."""

    def __init__(self, parameters: Iterable[Symbol], context: Cond = TRUE) -> None:
        self.parameters = ordered(parameters)
        self.header = f"[{names(self.parameters)}] -> "
        self.context = isl.Set(f"{self.header}{{ : {formula(context)} }}")

    def points(self, counters: Sequence[Symbol], condition: Cond, hidden: Sequence[Symbol] = ()) -> isl.Set:
        """Returns the set { [counters] : exists hidden: condition }."""
        text = f"{self.header}{{ [{names(counters)}] : {formula(condition, hidden)} }}"
        return _parsed_set(text).intersect_params(self.context)

    def function(
        self, counters: Sequence[Symbol], values: Iterable[Poly], domain: Cond, hidden: Sequence[Symbol] = ()
    ) -> isl.Map:
        """Returns the map { [counters] -> [values] : exists hidden: domain }."""
        return _function(self.header, tuple(counters), tuple(values), domain, tuple(hidden))

    def is_empty(self, condition: Cond) -> bool:
        return self.points(self._free_symbols(condition, ()), condition).is_empty()

    def _free_symbols(self, condition: Cond, kept: Iterable[Symbol]) -> list[Symbol]:
        return ordered(condition_symbols(condition).difference(self.parameters, kept))

    def _parametric_set(self, kept: Sequence[Symbol], dimensions: Sequence[Symbol], condition: Cond) -> isl.Set:
        """Returns { [dimensions] : condition }, with `kept` as further parameters and all other symbols
        projected out.
        """
        free = self._free_symbols(condition, [*kept, *dimensions])
        header = f"[{names([*self.parameters, *kept])}] -> "
        whole = isl.Set(f"{header}{{ [{names([*dimensions, *free])}] : {formula(condition)} }}")
        return whole.project_out(isl.dim_type.set, len(dimensions), len(free)).intersect_params(self.context)

    def _reader(self, kept: Sequence[Symbol]) -> Reader:
        return Reader({name(symbol): symbol for symbol in (*self.parameters, *kept)})

    def projection(self, condition: Cond, kept: Sequence[Symbol]) -> isl.Set:
        """Returns the projection of the condition onto the parameters and `kept`, as a parameter set."""
        return self._parametric_set(kept, (), condition).params()

    def project(self, cases: Iterable[Cond], kept: Sequence[Symbol] = ()) -> Cond:
        """Returns the projection of the union of the cases onto the parameters and `kept`, as a condition."""
        found = self.projection(any_of(*cases), kept).compute_divs().coalesce()
        if found.is_empty():
            return FALSE
        build = isl.AstBuild.from_context(self.context.align_params(found.get_space()))
        return self._reader(kept).condition(build.expr_from_set(found.gist(self.context)))

    def bounds(self, cases: Iterable[tuple[Cond, Poly]], kept: Sequence[Symbol] = ()) -> tuple[Poly, Poly] | None:
        """Returns the minimum and the maximum of { value : condition } over all cases, or None if that set is always
        empty.

        Both are functions of the parameters and of `kept`, and are valid wherever the set is not empty.
        """
        values = self._parametric_set(kept, [_VALUE], any_of(*(all_of(c, equal(_VALUE, value)) for c, value in cases)))
        values = values.coalesce()
        if values.is_empty():
            return None
        build = isl.AstBuild.from_context(values.params().compute_divs().coalesce())
        least, greatest = (build.expr_from_pw_aff(end.coalesce()) for end in (values.dim_min(0), values.dim_max(0)))
        return self._reader(kept).value(least), self._reader(kept).value(greatest)


class Reader:
    """A reader turns the expressions of isl's syntax trees into polynomials and conditions."""

    def __init__(self, symbols: Mapping[str, Symbol]) -> None:
        self.symbols = symbols

    def value(self, expr: isl.AstExpr) -> Poly:
        op = _operation(expr)
        if op == "int":
            return poly(expr.get_val().to_python())
        if op == "id":
            return poly(self.symbols[expr.get_id().get_name()])
        arguments = arguments_of(expr)
        if op in ("cond", "select"):
            return pick(self.condition(arguments[0]), self.value(arguments[1]), self.value(arguments[2]))
        values = [self.value(argument) for argument in arguments]
        if op in ("max", "min"):
            return (maximum if op == "max" else minimum)(*values)
        if op == "minus":
            return -values[0]
        left, right = values
        if op in ("add", "sub"):
            return left + right if op == "add" else left - right
        if op == "mul":
            return left * right
        if op in ("div", "fdiv_q", "pdiv_q"):
            return floor(left, right.constant)
        assert op in ("pdiv_r", "zdiv_r"), op
        return left - floor(left, right.constant) * right

    def condition(self, expr: isl.AstExpr) -> Cond:
        op = _operation(expr)
        if op == "int":
            return FALSE if expr.get_val().is_zero() else TRUE
        first, second = arguments_of(expr)
        if op.startswith(("and_", "or_")):
            return (all_of if op.startswith("and_") else any_of)(self.condition(first), self.condition(second))
        left, right = self.value(first), self.value(second)
        if op == "eq":
            return equal(left, right)
        small, large = (left, right) if op in ("le", "lt") else (right, left)
        return at_most(small + (op in ("lt", "gt")), large)


def _operation(expr: isl.AstExpr) -> str:
    """Returns isl's name for the operator, or "int" or "id" for an operand."""
    kind = isl.ast_expr_type(expr.get_type()).name
    return isl.ast_expr_op_type(expr.get_op_type()).name if kind == "op" else kind


def arguments_of(expr: isl.AstExpr) -> list[isl.AstExpr]:
    return [expr.get_op_arg(number) for number in range(expr.get_op_n_arg())]
