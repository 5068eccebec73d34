"""Calls of libm that the native compiler may work out itself. The nest is kept wherever that could show.

Given constant arguments, it computes `exp` or `tanh` in its own way, and may round otherwise than the library does.
It turns `pow(x, 2)` into a product likewise. What it knows in the user's function, it may not know in a kernel.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

from pace.aap.effects import in_order
from pace.aap.inputs import Site, Source
from pace.aap.state import State
from pace.aap.tree import Nodes, Storage, always_evaluated, loops, map_statements, mentioned, storage_of, stored_values
from pace.ir import libm
from pace.ir.expr import (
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
    symbols,
    walk,
)
from pace.ir.source import Declined
from pace.ir.types import INT, Pointer

#: No compiler unrolls a longer loop completely.
_MOST_UNROLLED = 64
_MOST_WAYS = 16
#: Each way in which a value can be a constant: the inputs that must then be constants.
_Ways = frozenset[frozenset[Expr]]
_ALWAYS: _Ways = frozenset({frozenset()})


def _is_rounded(expr: Expr) -> bool:
    return isinstance(expr, Call) and libm.family(expr.name) not in libm.EXACT


def hoist_calls(state: State, nodes: Nodes) -> Nodes:
    """An invariant call becomes an input. In the user's function the native compiler knows what the source's knew."""
    inputs: dict[Expr, Expr] = {}
    for statement, node in always_evaluated(nodes):
        is_invariant = _is_rounded(node) and not any(isinstance(part, Element) for part in walk(node))
        if is_invariant and node not in inputs and symbols(node) and symbols(node) <= state.inputs.sources.keys():
            assert isinstance(node, Call)
            inputs[node] = made = state.inputs.scalar(f"{node.name}_value", Source(node, sites=[]))
            for symbol in symbols(made):
                state.inputs.note(symbol, Site(statement.counters, statement.domain))

    def change(expr: Expr) -> Expr:
        return inputs[expr] if expr in inputs else map_children(expr, change)

    return map_statements(nodes, lambda s: [replace(s, body=map_reads(s.body, change))]) if inputs else nodes


def tests_against_folding(state: State, nodes: Nodes) -> list[Expr]:
    """Conditions for the fast path: that the native compiler cannot work out these inputs. Raises `Declined`."""
    calls = dict.fromkeys(node for node in mentioned(nodes) if isinstance(node, Call) and _is_rounded(node))
    if not calls:
        return []
    constants, tests = _Constants(state, nodes), dict[Expr, None]()
    for call in calls:
        for operand in (call, *call.arguments) if libm.family(call.name) == "pow" else (call,):
            for way in () if is_literal(operand) else constants.ways(operand):
                if not way:
                    reason = f"the native compiler may work out a call of {call.name} itself, and round it otherwise"
                    raise Declined(reason, state.location, "compute those values into an array before the nest")
                order = sorted(way, key=lambda one: in_order(symbols(one))[0].serial)
                known: list[Expr] = [Call("constant_p", (one,), INT) for one in order]
                tests[Unary("!", reduce(lambda a, b: Binary("&&", a, b, INT), known), INT)] = None
    return sorted(tests, key=lambda test: [symbol.serial for symbol in in_order(symbols(test))])


class _Constants:
    """What the native compiler could know on some path, by unrolling a loop or peeling its first iteration."""

    def __init__(self, state: State, nodes: Nodes) -> None:
        self._inputs = state.inputs.sources
        self._counters = {loop.counter for loop in loops(nodes)}
        spans = ((loop.counter, loop.upper - loop.lower) for loop in loops(nodes))
        self._short = {counter for counter, span in spans if span.is_constant and span.constant < _MOST_UNROLLED}
        stored = stored_values(nodes)
        # What the nest stores to the program's arrays counts as data. Its own variables are constants until data
        # is found to flow into them.
        own = [place for place in stored if not isinstance(place, Array) or place.base is None or place.owned]
        self._known: dict[Storage, _Ways] = dict.fromkeys(stored, frozenset()) | dict.fromkeys(own, _ALWAYS)
        for _ in own:
            before = dict(self._known)
            self._known.update((place, self._of_stores(stored[place])) for place in own)
            if self._known == before:
                break

    def ways(self, expr: Expr) -> _Ways:
        match expr:
            case Const():
                return _ALWAYS
            case Select(_, then, otherwise):
                return self.ways(then) | self.ways(otherwise)
            case Index(value):
                rest = value.symbols() - self._counters
                return frozenset({frozenset(map(Var, rest))} if rest <= self._inputs.keys() else ())
            case Var() | Element() if storage_of(expr) in self._known:
                return self._known[storage_of(expr)]
            case Var():
                return frozenset({frozenset({expr})})
            case Element(array) if array.base in self._inputs and array.base and None not in array.strides:
                first = Load(Cast(Var(array.base), Pointer(array.element)), array.element)
                is_table = all(symbol in self._short or symbol in self._inputs for symbol in symbols(expr))
                return frozenset({frozenset({first})} if is_table else ())
            case Element():
                return frozenset()
        return _together([self.ways(child) for child in children(expr)])

    def _of_stores(self, stores: Sequence[tuple[Expr, bool]]) -> _Ways:
        """Data that is stored in every iteration outlasts a constant start, since no loop is empty."""
        certain = [self.ways(value) for value, is_certain in stores if is_certain]
        others = (self.ways(value) for value, is_certain in stores if not is_certain)
        return (_together(certain) if certain else frozenset()).union(*others)


def _together(parts: Sequence[_Ways]) -> _Ways:
    ways = _ALWAYS
    for part in parts:
        ways = frozenset(one | other for one, other in product(ways, part))
        ways = _ALWAYS if len(ways) > _MOST_WAYS else ways
    return ways
