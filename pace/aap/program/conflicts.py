"""This module chooses the padding that avoids conflict misses, by spreading a column over the first cache's sets."""

from __future__ import annotations

from math import gcd

from pace.aap.facts.layouts import Member
from pace.machine.model import Machine

#: A column conflicts if it can use at most one in this many of the sets.
_CROWDING = 4


def padding_for(array: Member, machine: Machine) -> tuple[int, ...]:
    """Returns what to add to each extent but the first. Rows grow by whole lines, which keeps their alignment."""
    way_bytes = machine.caches[0].capacity_bytes // machine.l1_ways
    line = max(machine.line_bytes // array.element_bytes, 1)
    counts = (array.rows, *array.extents)
    amounts: list[int] = []
    stride = array.element_bytes
    for level in reversed(range(len(array.extents))):
        extent, step = array.extents[level], 1 if amounts else line
        spacing = gcd(stride * extent, way_bytes)
        is_crowded = (
            spacing >= _CROWDING * machine.line_bytes and counts[level] > way_bytes // spacing * machine.l1_ways
        )
        helps = gcd(stride * (extent + step), way_bytes) < spacing and step * _CROWDING <= extent
        amounts.insert(0, step * (is_crowded and helps))
        stride *= extent + amounts[0]
    return tuple(amounts)
