"""Proves that a static function's pointers lead into different objects, whichever call they come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pace.aap.facts.calls import Calls, Flow
from pace.ir.expr import AddressOf, Array, Element, Expr, Var, map_children, origin
from pace.ir.nest import Nest, statements
from pace.ir.source import Invoke, Store
from pace.ir.types import Opaque, Pointer, Symbol
from pace.scop.tree import elements, rewrite

_ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc"})
#: How many variables a pointer is followed through.
_MAX_CHAIN = 24
#: Variables by name, since a local `extern` declares one anew; and the results of allocations. None is any object.
_Objects = frozenset[str | Symbol] | None


class Targets:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._variables: dict[Symbol, _Objects] = {}

    def are_apart(self, flow: Flow, parameters: Sequence[Symbol]) -> bool:
        sites = self._calls.all_sites(flow.function)
        if sites is None:
            return False
        for caller, call in sites:
            seen: set[str | Symbol] = set()
            for parameter in parameters:
                objects = self._of(call.arguments[flow.steady[parameter]], caller, 0)
                if objects is None or not seen.isdisjoint(objects):
                    return False
                seen |= objects
        return True

    def _of(self, pointer: Expr, flow: Flow, depth: int) -> _Objects:
        match origin(pointer):
            case AddressOf(symbol) if not isinstance(symbol.type, Opaque):
                return frozenset({symbol.name})
            case Var(symbol) if isinstance(symbol.type, Pointer) and depth < _MAX_CHAIN:
                if symbol not in self._variables:
                    self._variables[symbol] = None  # This stands if it depends on itself.
                    self._variables[symbol] = self._variable(symbol, flow, depth + 1)
                return self._variables[symbol]
        return None

    def _variable(self, symbol: Symbol, flow: Flow, depth: int) -> _Objects:
        index = self._calls.index
        match flow.only_store.get(symbol):
            case Store(_, value):
                return self._of(value, flow, depth)
            case Invoke(_, callee) if callee in _ALLOCATORS and callee not in index.functions and index.target.builtins:
                return None if "asm" in index.attributes(callee) else frozenset({symbol})
        if symbol not in flow.steady or not (sites := self._calls.all_sites(flow.function)):
            return None
        passed = [self._of(call.arguments[flow.steady[symbol]], caller, depth) for caller, call in sites]
        return None if None in passed else frozenset[str | Symbol]().union(*filter(None, passed))


def without_overlap_tests(nest: Nest, parameters: Sequence[Symbol]) -> Nest:
    """Makes a family of the arrays at these pointers. Two views of one pointer are still tested."""
    pointers = {given.symbol: found.symbol for given in nest.inputs if isinstance(found := origin(given.value), Var)}
    views: dict[Symbol | None, list[Array]] = {}
    for array in dict.fromkeys(element.array for one in statements(nest.body) for element in elements(one)):
        views.setdefault(array.base and pointers.get(array.base), []).append(array)
    alone = [views[one][0] for one in parameters if len(views.get(one, ())) == 1]
    family = Symbol("apart")
    changed = {one: replace(one, family=family) for one in alone if not one.family and None not in one.strides}
    if len(changed) < 2 or nest.index_ranges:
        return nest

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Element):
            return replace(expr, array=changed.get(expr.array, expr.array))
        return map_children(expr, change)

    return replace(nest, body=rewrite(nest.body, change))
