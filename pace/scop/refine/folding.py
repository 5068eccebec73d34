"""The native compiler may constant-fold calls of libm. A nest is kept wherever that could change a result.

Given constant arguments, it computes `exp` or `tanh` in its own way, and may round otherwise than the library does.
It turns `pow(x, 2)` into a product likewise. What it knows in the user's function, it may not know in a kernel.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from math import inf, prod

from pace.ir import libm
from pace.ir.effects import nodes as source_nodes
from pace.ir.expr import (
    COMPARISONS,
    AddressOf,
    Array,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Load,
    Select,
    Unary,
    Var,
    children,
    is_literal,
    map_children,
    map_reads,
    origin,
    symbols,
    walk,
)
from pace.ir.reasons import Reason, Why
from pace.ir.source import Block, Declined
from pace.ir.types import INT, ArrayOf, Float, Pointer, Record, Symbol, Type
from pace.scop.refine.webs import sets_errno
from pace.scop.symbolic.inputs import Site, Source
from pace.scop.symbolic.state import State
from pace.scop.tree import Nodes, Storage, always_evaluated, loops, map_statements, mentioned, storage_of, stored_values
from pace.support.records import replace

#: No compiler unrolls a longer loop completely.
_MOST_UNROLLED = 64
_MOST_CASES = 16
#: A literal is a function's name and a constant argument.
Literal = tuple[str, Expr]
#: A value is a constant if all inputs in one of these sets are constants.
_Cases = frozenset[frozenset[Expr]]
_ALWAYS: _Cases = frozenset({frozenset()})


def _is_rounded(expr: Expr) -> bool:
    return isinstance(expr, Call) and libm.family(expr.name) not in libm.EXACT


def _is_fused_if_constant(state: State, expr: Expr) -> bool:
    """Returns whether this is an `a * b + c` that clang folds with one rounding, but runs with two."""
    target = state.context.target
    if target.clang_contraction != "on" or target.contracts or not isinstance(expr, Binary):
        return False
    terms = (one.operand if isinstance(one, Unary) else one for one in (expr.left, expr.right))
    has_product = any(isinstance(one, Binary) and one.op == "*" and not is_literal(one) for one in terms)
    return expr.op in ("+", "-") and isinstance(expr.type, Float) and has_product


def written_literals(block: Block) -> set[Literal]:
    """Returns the constants that stand in the calls themselves.

    One that reaches a call through a variable or a parameter is known to a kernel, but perhaps not where the native
    compiler meets the call.
    """
    calls = (node for node in source_nodes(block) if isinstance(node, Call))
    return {(call.name, argument) for call in calls for argument in call.arguments if is_literal(argument)}


def hoist_calls(state: State, nodes: Nodes, *, keeps_errno: bool) -> Nodes:
    """Turns invariant calls into inputs. In the user's function, the native compiler folds them as in the source.

    With `keeps_errno`, calls stay in their order, since it decides which of them leaves its value in errno.
    """
    may_move_calls = not keeps_errno and not state.context.function.may_be_inlined
    inputs: dict[Expr, Expr] = {}
    for statement, node in always_evaluated(nodes):
        if not (_is_rounded(node) or _is_fused_if_constant(state, node)):
            continue
        may_call = may_move_calls and not any(_may_be_overwritten(state, symbol) for symbol in symbols(node))
        is_invariant = not any(isinstance(one, Element if may_call else Element | Call) for one in walk(node))
        if is_invariant and node not in inputs and symbols(node) and symbols(node) <= state.inputs.sources.keys():
            inputs[node] = made = state.inputs.scalar("invariant", Source(node, sites=[]))
            for symbol in symbols(made):
                state.inputs.note(symbol, Site(statement.counters, statement.domain))
            if sets_errno(state, node):
                state.commit(symbols(made))  # The call is made even if a later pass removes the statement.

    def change(expr: Expr) -> Expr:
        return inputs[expr] if expr in inputs else map_children(expr, change)

    return map_statements(nodes, lambda s: [replace(s, body=map_reads(s.body, change))]) if inputs else nodes


def _may_be_overwritten(state: State, symbol: Symbol) -> bool:
    """Returns whether the nest may store to the memory from which an input is loaded.

    The guard finds that out only after a hoisted call, which might have set errno from a value that the source skips.
    """
    source = state.inputs.sources.get(symbol)
    if source is None or source.variable:
        return False
    if source.slot is None:
        return any(_may_be_overwritten(state, other) for other in symbols(source.value))
    named = state.inputs.sources[source.slot[0]].variable
    return not (named and named in state.objects and state.objects[named].is_unaliased)


def tests_against_folding(state: State, nodes: Nodes, written: set[Literal]) -> list[Expr]:
    """Returns tests that the native compiler cannot fold the operands of calls and multiply-adds.

    It raises `Declined` if they may be constants whatever the inputs are.
    """
    found = dict.fromkeys(mentioned(nodes))
    calls = [node for node in found if isinstance(node, Call) and _is_rounded(node)]
    sums = [node for node in found if _is_fused_if_constant(state, node)]
    cases: list[tuple[Reason, frozenset[Expr]]] = []
    constants = _Constants(state, nodes, peels=True) if calls else None
    for call in calls:
        assert constants
        free = [one for one in call.arguments if (call.name, one) not in written]
        for operands in ([one] for one in free) if libm.family(call.name) == "pow" else [free] * bool(free):
            for needed in _together([constants.cases(one) for one in operands]):
                # Our code makes the function larger. It may then lose the constants that inlining would bring.
                cases.append(
                    (Why.FOLDED_CALL(call.name), frozenset() if state.context.function.may_be_inlined else needed)
                )
    constants = _Constants(state, nodes, peels=False) if sums else None
    cases += [(Why.FOLDED_MULTIPLY_ADD(), needed) for one in sums if constants for needed in constants.cases(one)]
    if cause := next((cause for cause, needed in cases if not needed), None):
        raise Declined(cause, state.location)
    ordered = {tuple(sorted(needed, key=_serials)) for _, needed in cases}
    return [_not_all_known(needed) for needed in sorted(ordered, key=lambda needed: list(map(_serials, needed)))]


def _serials(expr: Expr) -> list[int]:
    return sorted(symbol.serial for symbol in symbols(expr))


def _not_all_known(inputs: Sequence[Expr]) -> Expr:
    known: list[Expr] = [Call("constant_p", (one,), INT) for one in inputs]
    return Unary("!", reduce(lambda left, right: Binary("&&", left, right, INT), known), INT)


class _Constants:
    """This finds what the native compiler could know on some path by unrolling short loops, or also by peeling."""

    def __init__(self, state: State, nodes: Nodes, *, peels: bool) -> None:
        self._inputs, self._peels = state.inputs.sources, peels
        self._spans = {loop.counter: loop.upper - loop.lower for loop in loops(nodes)}
        stored = stored_values(nodes)
        # What the nest stores to the program's arrays counts as data. Its own variables are constants until data
        # is found to flow into them.
        own = [storage for storage in stored if not isinstance(storage, Array) or storage.base is None or storage.owned]
        self._known: dict[Storage, _Cases] = dict.fromkeys(stored, frozenset()) | dict.fromkeys(own, _ALWAYS)
        for _ in own:
            before = dict(self._known)
            self._known.update((storage, self._of_stores(stored[storage])) for storage in own)
            if self._known == before:
                break

    def cases(self, expr: Expr) -> _Cases:
        """Returns the sets of inputs that would each make the expression a constant."""
        match expr:
            case Const():
                return _ALWAYS
            case Select(_, then, otherwise):
                return self.cases(then) | self.cases(otherwise)
            case Binary(op) | Unary(op) if self._peels and op in (*COMPARISONS, "!", "&&", "||"):
                return _ALWAYS  # It is 0 on one path, and 1 on the other.
            case Index(value) if self._peels or self._are_few(value.symbols()):
                rest = value.symbols() - self._spans.keys()
                return frozenset({frozenset(map(Var, rest))} if rest <= self._inputs.keys() else ())
            case Var() | Element() if storage_of(expr) in self._known:
                return self._known[storage_of(expr)]
            case Var():
                return frozenset({frozenset({expr})})
            case Element(array) if array.base and array.base in self._inputs and None not in array.strides:
                return self._of_table(expr, array.base)
            case Element() | Index():
                return frozenset()
        return _together([self.cases(child) for child in children(expr)])

    def _are_few(self, mentioned: frozenset[Symbol]) -> bool:
        """Returns whether unrolling could give each of the counters among these symbols a value."""
        spans = [span for counter, span in self._spans.items() if counter in mentioned]
        return all(span.is_constant for span in spans) and prod(span.constant + 1 for span in spans) <= _MOST_UNROLLED

    def _of_table(self, element: Element, base: Symbol) -> _Cases:
        named, is_short = origin(self._inputs[base].value), self._are_few(symbols(element))
        if self._peels and isinstance(named, AddressOf):
            return _ALWAYS if is_short or _count(named.symbol.type) <= _MOST_UNROLLED else frozenset()
        return frozenset({frozenset({Load(Cast(Var(base), Pointer(element.type)), element.type)})} if is_short else ())

    def _of_stores(self, stores: Sequence[tuple[Expr, bool]]) -> _Cases:
        """Combines the stores to one variable. Data stored in every iteration prevails, since no loop is empty."""
        certain = [self.cases(value) for value, is_certain in stores if is_certain]
        others = (self.cases(value) for value, is_certain in stores if not is_certain)
        return (_together(certain) if certain else frozenset()).union(*others)


def _count(kind: Type) -> float:
    """Returns about how many numbers an object holds."""
    if isinstance(kind, ArrayOf):
        return kind.extent * _count(kind.element) if isinstance(kind.extent, int) else inf
    return (kind.size or inf) / 4 if isinstance(kind, Record) else 1


def _together(parts: Sequence[_Cases]) -> _Cases:
    cases = _ALWAYS
    for part in parts:
        cases = frozenset(one | other for one, other in product(cases, part))
        cases = _ALWAYS if len(cases) > _MOST_CASES else cases
    return cases
