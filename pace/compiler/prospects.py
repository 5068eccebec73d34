"""This module judges from a nest's shape alone, and so without isl, how much a search for it is worth."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import NamedTuple

from pace.ir.expr import Call, Element, IfThen, evaluated, reads, symbols, writes
from pace.ir.nest import NativeLoop, Nest, NestLoop, Statement, size_of
from pace.ir.types import Symbol
from pace.tao.isa import VectorUnit
from pace.tao.memory import stride_along

#: A loop with fewer iterations than this gives no reuse that tiles could exploit.
_LONG_LOOP = 16


class Prospect(NamedTuple):
    """These figures are estimated for one execution of a nest."""

    #: It runs this many operations.
    work: float
    #: Its text has this many operations and statements.
    size: int
    statements: int
    #: A long loop around its busiest statements goes through the same array again and again.
    has_reuse: bool


class _Placed(NamedTuple):
    statement: Statement
    #: This has the loops around it, outermost first, with their estimated trip counts.
    trips: Mapping[Symbol, int]

    @property
    def elements(self) -> list[Element]:
        return reads(self.statement.body) + writes(self.statement.body)


def prospect_of(nest: Nest) -> Prospect:
    placed = list(_placed(nest.body, {}, nest.size_estimates))
    sizes = [size_of(one.statement.body) for one in placed]
    instances = [prod(one.trips.values()) for one in placed]
    busiest = (one for one, count in zip(placed, instances, strict=True) if _LONG_LOOP * count > max(instances))
    work = sum(size * count for size, count in zip(sizes, instances, strict=True))
    return Prospect(float(min(work, 10**30)), sum(sizes), len(placed), any(map(_reuses, busiest)))


def is_native_stream(nest: Nest, unit: VectorUnit) -> bool:
    """Returns whether the nest only streams through arrays, and the native compiler's vectors are as wide as ours.

    Each element is then loaded and stored as seldom as it can be, in the order of the addresses, and no order of the
    iterations saves any arithmetic. A branch or a call may still run faster in PACE's vectors.
    """
    placed, reports = list(_placed(nest.body, {}, nest.size_estimates)), nest.native_loops or {}
    rows, owners = dict[object, object](), dict[object, Symbol]()
    for one in placed:
        if not one.trips or not one.elements or any(isinstance(node, IfThen) for node in one.statement.body):
            return False
        *outer, inner = one.trips
        report, bits = reports.get(inner, NativeLoop()), max(element.type.bits for element in one.elements)
        is_wide = report.library_call or max(report.vector_bytes, report.lanes * bits // 8) >= unit.bytes
        if not is_wide or any(isinstance(node, Call) for node in evaluated(one.statement.body)):
            return False
        for element in one.elements:
            stride, place = stride_along(element, inner) if element.array.base else None, element.subscripts
            is_stream = stride is not None and stride.is_constant and stride.constant == 1
            # Two places in one array, or two loops over it, leave reuse for jamming or fusion.
            is_once = (
                rows.setdefault(element.array, place) == place and owners.setdefault(element.array, inner) is inner
            )
            if not (is_stream and is_once and symbols(element).issuperset(outer)):
                return False
    return True


def _placed(
    nodes: Iterable[NestLoop | Statement], trips: dict[Symbol, int], at: Mapping[Symbol, int]
) -> Iterator[_Placed]:
    """Yields the statements. A loop's trip count is estimated at the middle of the loops outside it."""
    for node in nodes:
        if isinstance(node, Statement):
            yield _Placed(node, trips)
        else:
            count, inside = node.estimated_trips(at)
            yield from _placed(node.body, {**trips, node.counter: count}, inside)


def _reuses(one: _Placed) -> bool:
    long = {counter for counter, count in one.trips.items() if count >= _LONG_LOOP}
    moving = (long & symbols(element) for element in one.elements if element.array.base)
    return any(counters and counters != long for counters in moving)
