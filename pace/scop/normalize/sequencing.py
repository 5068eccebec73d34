"""This module finds calls whose result depends on an order of evaluation that C leaves to the compiler.

Only accesses of one type need be compared: a nest runs only where those of different types do not overlap.
"""

from collections.abc import Callable, Iterable

from pace.ir.effects import declared, descend, nodes
from pace.ir.expr import AddressOf, Load, Var, origin
from pace.ir.reasons import Why
from pace.ir.source import Accesses, Declined, Function, Invoke, Store
from pace.ir.types import Record, Type

_Lookup = Callable[[str], Function | None]


def require_fixed_order(call: Invoke, lookup: _Lookup) -> None:
    """Declines a call whose accesses may conflict with those that are unsequenced with it."""
    if call.unsequenced == Accesses():
        return
    mine, others = (
        _with_callees(one, lookup) for one in (Accesses(callees=frozenset({call.callee})), call.unsequenced)
    )
    if _meet(mine.stores, others.loads | others.stores) or _meet(others.stores, mine.loads):
        raise Declined(Why.UNSEQUENCED_CALL(call.callee), call.location)


def _meet(stores: frozenset[Type], accesses: frozenset[Type]) -> bool:
    return not stores.isdisjoint(accesses) or (bool(stores) and any(isinstance(one, Record) for one in accesses))


def _with_callees(accesses: Accesses, lookup: _Lookup) -> Accesses:
    """Adds the accesses of all transitive callees. A function that cannot be looked up is not inlined either."""
    done: set[str] = set()
    while pending := accesses.callees - done:
        done |= pending
        accesses = accesses.joined(*(_of(function) for name in pending if (function := lookup(name))))
    return accesses


def _of(function: Function) -> Accesses:
    own = declared(function.body)

    def shared(places: Iterable[object]) -> frozenset[Type]:
        bases = ((origin(place.address), place.type) for place in places if isinstance(place, Load))
        return frozenset(kind for base, kind in bases if not is_own(base))

    def is_own(base: object) -> bool:
        return (
            base.symbol in own
            if isinstance(base, AddressOf)
            else isinstance(base, Var) and base.symbol is function.destination
        )

    inside = list(descend(function.body))
    stores = shared(statement.target for statement in inside if isinstance(statement, Store))
    return Accesses(
        shared(nodes(function.body)), stores, frozenset(one.callee for one in inside if isinstance(one, Invoke))
    )
