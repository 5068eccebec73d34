"""This checker verifies the phases of a loop from their nodes alone, whatever has chosen them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from pace.ir.poly import Poly
from pace.spmd.forms import step_of
from pace.spmd.graph import Node, Variance
from pace.spmd.iteration import Iteration
from pace.spmd.memory import Cell
from pace.spmd.overlap import Protection
from pace.spmd.phases import ACCESSES, Phases


def violations(iteration: Iteration, phases: Phases, protection: Protection, lanes: int) -> Iterator[str]:
    """Yields each way in which running groups of this many iterations could change the loop's meaning."""
    in_order = set(phases.tail.nodes if phases.tail else ())
    known = {one.node for one in (*phases.reductions, *(phases.head.carried if phases.head else ()))}
    for node in phases.vector:
        if node.op == "store" or (node.op == "load" and node.detail.is_ordered):
            yield f"{node} accesses memory out of its order"
        if node.op == "carried" and node not in known:
            yield f"{node} is read before the earlier lanes have assigned it"
    placed = set(phases.nodes)
    yield from (
        f"{node} is lost"
        for node in iteration.graph.nodes
        if node.op in ("store", "exit", "give_up") and node not in placed
    )
    assigned = [*phases.reductions, *(one for part in phases.parts for one in part.carried)]
    for carried in iteration.carried:
        if assigned.count(carried) != 1 and carried.end is not carried.node:
            yield f"{carried.place} is not assigned exactly once"
    hoisted = {one for node in placed for one in node.operands if one.variance is Variance.INVARIANT}
    promoted = {one.start for one in (*iteration.carried, *iteration.inductions) if isinstance(one.place, Cell)}
    accesses = [node for node in iteration.graph.nodes if node.op in ACCESSES and node in placed | hoisted | promoted]
    places = {one: _place(iteration, one) for one in accesses}
    for one, other in product((one for one in accesses if one.op == "store" or one in promoted), accesses):
        if one is other or (one in in_order and other in in_order and other.detail.is_ordered):
            continue
        if places[one] == places[other]:
            yield from _meetings(one, other, lanes)
        elif frozenset((places[one], places[other])) not in protection.covered:
            yield f"nothing keeps {one} apart from {other}"


def is_parallel(iteration: Iteration, phases: Phases, protection: Protection) -> bool:
    """Returns whether a loop without `violations` may run its iterations in any order, however far apart they are."""
    if phases.parts or phases.reductions or iteration.graph.has_exits or not phases.stores or phases.hoisted:
        return False
    if any(one.end is not one.node for one in iteration.carried):
        return False
    if any(isinstance(one.place, Cell) for one in (*iteration.carried, *iteration.inductions)):
        return False
    for store, other in product(phases.stores, (node for node in phases.nodes if node.op in ACCESSES)):
        origins, stride = frozenset(one.detail.address.varying for one in (store, other)), step_of(store.detail.address)
        if stride.is_constant and (len(origins) == 1 or origins in protection.in_place):
            written, touched = (
                range(one.detail.offset, one.detail.offset + one.detail.bytes) for one in (store, other)
            )
            if any(one != two and not (one - two) % stride.constant for one, two in product(written, touched)):
                return False
    return True


def _place(iteration: Iteration, access: Node) -> Poly | Node:
    address: Poly = access.detail.address
    return address.varying if iteration.memory.is_cell(address) else access


def _meetings(store: Node, other: Node, lanes: int) -> Iterator[str]:
    """Yields each lane in which an access with the same origin touches a byte that the first lane stores."""
    stride, gap = step_of(store.detail.address), other.detail.offset - store.detail.offset
    step, below, above = stride.constant, -other.detail.bytes, store.detail.bytes
    is_same_cell = gap == 0 and store.detail.bytes == other.detail.bytes
    for lane in range(is_same_cell, lanes if stride.is_constant else 1):
        if below < gap + step * lane < above:
            yield f"{other} meets {store} {lane} iterations later"
