"""What the TAO knows about references to memory: where they lie, and which may be the same."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pace.ir.expr import Action, Array, Assign, Element, Expr, Slice, Var, assignments, certain, evaluated
from pace.ir.poly import Poly, poly
from pace.ir.types import Symbol

Reference = Element | Slice


def element_of(reference: Reference) -> Element:
    return reference.first if isinstance(reference, Slice) else reference


def offset(element: Element) -> Poly:
    """The distance in elements from the array's base, or from the row that its pointer tables give."""
    total = poly(0)
    for subscript, stride in zip(element.subscripts, element.array.strides, strict=True):
        if stride is not None:
            total = total + subscript * stride
    return total


def table_subscripts(element: Element) -> tuple[Poly, ...]:
    return element.subscripts[: element.array.strides.count(None)]


def stride_along(element: Element, counter: Symbol) -> Poly | None:
    """How many elements apart successive iterations are; None if that varies."""
    if any(counter in subscript.symbols() for subscript in table_subscripts(element)):
        return None
    return offset(element).slope(counter)


def may_overlap(read: Reference, written: Reference, stable: frozenset[Array], varying: frozenset[Symbol]) -> bool:
    """Whether `read` may see the store to `written`, at any two values of the symbols in `varying`."""
    one, other = element_of(read), element_of(written)
    if one.array is not other.array:
        return one.array.base is other.array.base and one.array not in stable
    for dimension, (mine, theirs) in enumerate(zip(one.subscripts, other.subscripts, strict=True)):
        gap = mine.constant - theirs.constant
        if gap and mine.varying == theirs.varying and varying.isdisjoint(mine.symbols()):
            last = dimension == len(one.subscripts) - 1
            ahead, behind = (_width(written), _width(read)) if last else (1, 1)
            if gap >= ahead or -gap >= behind:
                return False
    return True


def _width(reference: Reference) -> int:
    return reference.type.lanes if isinstance(reference, Slice) else 1


def loaded(actions: Iterable[Action]) -> list[Reference]:
    return list(dict.fromkeys(node for node in evaluated(actions) if isinstance(node, Reference)))


def stored(actions: Iterable[Action]) -> list[Reference]:
    return list(dict.fromkeys(a.target for a in assignments(actions) if isinstance(a.target, Reference)))


def assigned(actions: Iterable[Action]) -> set[Symbol]:
    return {a.target.symbol for a in assignments(actions) if isinstance(a.target, Var)}


def surely_evaluated(actions: Iterable[Action]) -> Iterator[Expr]:
    """The nodes, targets included, that the actions evaluate whichever way their branches go."""
    for action in actions:
        if isinstance(action, Assign):
            yield from certain(action.value)
            yield action.target
        else:
            yield from certain(action.condition)
            otherwise = set(surely_evaluated(action.otherwise))
            yield from (node for node in surely_evaluated(action.then) if node in otherwise)
