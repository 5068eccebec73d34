"""This module proves that a static function's pointer parameters do not alias, whichever call they come from."""

from __future__ import annotations

from collections.abc import Sequence

from pace.aap.facts.calls import Calls, Flow
from pace.ir.expr import AddressOf, Array, Element, Expr, Var, map_children, origin
from pace.ir.nest import Nest, statements
from pace.ir.source import Invoke, Store
from pace.ir.types import Opaque, Pointer, Symbol
from pace.scop.tree import elements, rewrite
from pace.support.records import replace

_ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc"})
#: A pointer is followed through at most this many variables.
_MAX_CHAIN = 24
#: A points-to set holds variables and the results of allocations, and None stands for any object. Variables go by name,
#: since a local `extern` declares one anew.
_Objects = frozenset[str | Symbol] | None


class PointsTo:
    """This is a flow-insensitive points-to analysis of one file."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._variables: dict[Symbol, _Objects] = {}

    def are_disjoint(self, flow: Flow, parameters: Sequence[Symbol]) -> bool:
        """Tells whether, at every call of the function, the parameters' points-to sets are pairwise disjoint."""
        sites = self._calls.all_sites(flow.function)
        if sites is None:
            return False
        for caller, call in sites:
            seen: set[str | Symbol] = set()
            for parameter in parameters:
                objects = self._of(call.arguments[flow.invariant_parameters[parameter]], caller, 0)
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
        match flow.single_store.get(symbol):
            case Store(_, value):
                return self._of(value, flow, depth)
            case Invoke(_, callee) if callee in _ALLOCATORS and callee not in index.functions and index.target.builtins:
                return None if "asm" in index.attributes(callee) else frozenset({symbol})
        if symbol not in flow.invariant_parameters or not (sites := self._calls.all_sites(flow.function)):
            return None
        passed = [self._of(call.arguments[flow.invariant_parameters[symbol]], caller, depth) for caller, call in sites]
        return None if None in passed else frozenset[str | Symbol]().union(*filter(None, passed))


def without_overlap_tests(nest: Nest, parameters: Sequence[Symbol]) -> Nest:
    """Puts the arrays at these pointers into one family, whose members are not tested for overlap.

    Two views of one pointer are still tested.
    """
    pointers = {given.symbol: found.symbol for given in nest.inputs if isinstance(found := origin(given.value), Var)}
    views: dict[Symbol | None, list[Array]] = {}
    for array in dict.fromkeys(element.array for one in statements(nest.body) for element in elements(one)):
        views.setdefault(array.base and pointers.get(array.base), []).append(array)
    single_views = [views[one][0] for one in parameters if len(views.get(one, ())) == 1]
    family = Symbol("apart")
    changed = {one: replace(one, family=family) for one in single_views if not one.family and None not in one.strides}
    if len(changed) < 2 or nest.index_ranges:
        return nest

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Element):
            return replace(expr, array=changed.get(expr.array, expr.array))
        return map_children(expr, change)

    return replace(nest, body=rewrite(nest.body, change))
