"""This module names a nest's bottleneck, by scaling the compiler's counts to the trip counts that were measured."""

from __future__ import annotations

from math import prod
from typing import Any

from pace.runtime.profile.probes import Probed, Row

#: A parallel nest whose threads idle for this share of their time is limited by that.
IMBALANCE = 0.25


def level_names(machine: dict[str, Any]) -> list[str]:
    """Returns the names of the levels of the memory hierarchy beyond the first cache."""
    return [*(f"L{number}" for number in range(2, len(machine["capacities"]) + 1)), "memory"]


def limits_of(probed: Probed, clock_ghz: float, missed_lines: float | None) -> dict[str, Any] | None:
    """Returns a nest's bottleneck and its place in the roofline model, or None if too little was measured.

    `missed_lines` is a hardware counter's figure for the last cache, which replaces the model's.
    """
    facts, rows = probed.facts, [row for row in probed.rows if row.trips]
    if not rows or not facts["model"] or not sum(row.seconds for row in rows):
        return None
    machine, names = facts["machine"], level_names(facts["machine"])
    cycles = dict.fromkeys(("compute", "latency of dependent operations", "latency of memory"), 0.0)
    traffic, operations, footprint = [0.0] * len(names), 0.0, 0.0
    for row in rows:
        model = facts["model"]["original" if row.outcome else "fast"]
        counts = [row.calls * one["density"] * prod(row.trips[n] for n in one["loops"]) for one in facts["statements"]]
        operations += sum(count * one["operations"] for count, one in zip(counts, facts["statements"], strict=True))
        touched, instances = _footprint(facts, row), sum(counts)
        footprint += touched * row.calls
        cycles["latency of dependent operations" if model["is_chained"] else "compute"] += model["compute"] * instances
        cycles["latency of memory"] += model["waiting"] * instances * (touched > machine["capacities"][0])
        moved = 0.0
        for level, capacity in enumerate(machine["capacities"]):
            # Where the model's data fitted and this does not, all that left the cache before is taken to go on.
            moved = model["traffic"][level] or moved
            traffic[level] += max(touched * row.calls, moved * instances) * (touched > capacity)
    if missed_lines is not None:
        traffic[-1] = missed_lines * machine["line_bytes"]
    transfers = [moved / rate for moved, rate in zip(traffic, machine["bytes_per_cycle"], strict=True)]
    cycles |= {f"{name} bandwidth": time for name, time in zip(names, transfers, strict=True)}
    slowest, seconds = max(range(len(names)), key=transfers.__getitem__), sum(row.seconds for row in rows)
    return {
        "limit": max(cycles, key=cycles.__getitem__),
        "predicted_seconds": {name: count / clock_ghz / 1e9 for name, count in cycles.items()},
        "operations": operations,
        "operations_per_second": operations / seconds,
        "level": names[slowest] if traffic[slowest] else "L1",
        "operations_per_byte": operations / max(traffic[slowest] or footprint, 1),
    }


def _footprint(facts: dict[str, Any], row: Row) -> float:
    def size(reference: dict[str, Any]) -> float:
        extents = (max(1, sum(row.trips[n] for n in loops)) for loops in reference["subscripts"])
        return float(reference["bytes"] * prod(extents))

    return sum(max(map(size, references)) for references in facts["arrays"])
