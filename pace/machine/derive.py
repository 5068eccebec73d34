"""This module derives the optimizers' figures from a description.

Timings differ a little from run to run, and the plans made from them should not. So each is rounded to the coarsest
scale that still tells machines apart, and held to a range in which the cost models make sense.
"""

import math
from typing import Any

from pace.machine.costs import overridden
from pace.machine.description import Description, lookup
from pace.machine.model import CacheLevel, Machine, Operation

DEFAULT = Machine()
DEFAULT_CLOCK_GHZ = 3.0


def default_live_vectors(vector_isa: str) -> int:
    return 32 if vector_isa in ("avx512", "neon") else 16


def default_level(index: int) -> CacheLevel:
    return DEFAULT.caches[min(index, len(DEFAULT.caches) - 1)]


def derive_machine(description: Description) -> Machine:
    """Returns the figures of a description that has passed `decode`, or that PACE has made."""
    clock = _value(description, DEFAULT_CLOCK_GHZ, "clock_ghz")
    caches = _caches(description, clock)
    isa = _value(description, "", "vector_isa")
    tlb_pages = max((_value(level, 0, "pages") for level in description.get("tlbs", [])), default=0)
    memory = description.get("memory", {})
    memory_latency = _scaled(memory, "latency_ns", clock, DEFAULT.memory_latency_cycles)
    memory_rate = _scaled(memory, "bandwidth_gbs", 1 / clock, DEFAULT.memory_bytes_per_cycle)
    registers = default_live_vectors(isa)
    scalar_add = _value(description, DEFAULT.scalar_add_latency_cycles, "operations", "double", "add", "latency_cycles")
    return Machine(
        line_bytes=int(_value(description, DEFAULT.line_bytes, "line_bytes")),
        caches=caches,
        l1_ways=int(_value(description, DEFAULT.l1_ways, "l1_ways")),
        memory_latency_cycles=max(memory_latency, caches[-1].latency_cycles),
        memory_bytes_per_cycle=_clamp(memory_rate, 0.125, caches[-1].bytes_per_cycle),
        page_bytes=int(_value(description, DEFAULT.page_bytes, "page_bytes")),
        tlb_pages=max(16, int(_coarse(tlb_pages))) if tlb_pages else DEFAULT.tlb_pages,
        vector_isa=isa,
        live_integers=int(_clamp(_value(description, DEFAULT.live_integers, "live_values", "integer"), 4, 32)),
        live_vectors=int(_clamp(_value(description, registers, "live_values", "vector"), 4, 32)),
        add=_operation(description, "add", DEFAULT.add),
        multiply=_operation(description, "multiply", DEFAULT.multiply),
        fused=_operation(description, "fused", DEFAULT.fused),
        divide=_operation(description, "divide", DEFAULT.divide),
        scalar_add_latency_cycles=_clamp(round(scalar_add), 1, 256),
        cores=int(_value(description, DEFAULT.cores, "cores")),
        fork_cycles=_clamp(
            _scaled(description, "fork_ns", clock, DEFAULT.fork_cycles, to_power_of_two=True), 256, 1 << 24
        ),
        barrier_cycles=_clamp(
            _scaled(description, "barrier_ns", clock, DEFAULT.barrier_cycles, to_power_of_two=True), 64, 1 << 24
        ),
        source=description["caches"][0]["capacity_bytes"]["source"],
        maker=maker_of(str(description.get("cpu"))),
        costs=overridden(description.get("costs", {})),
    )


def maker_of(cpu_name: str) -> str:
    return next((maker for maker in ("amd", "intel") if maker in cpu_name.lower()), "")


def _caches(description: Description, clock: float) -> tuple[CacheLevel, ...]:
    """Returns at least two levels, each larger than the one before and no faster."""
    levels: list[CacheLevel] = []
    for level in description["caches"]:
        capacity = max(int(level["capacity_bytes"]["value"]), 4 << 10)
        if level["capacity_bytes"]["source"] == "measured":
            capacity = _rounded_capacity(capacity, len(levels), lookup(description, "l1_ways"))
        default = default_level(len(levels))
        latency = max(1, round(_scaled(level, "latency_ns", clock, default.latency_cycles)))
        rate = _clamp(
            _scaled(level, "bandwidth_gbs", 1 / clock, default.bytes_per_cycle, to_power_of_two=True), 0.25, 256
        )
        if not levels:
            levels.append(CacheLevel(capacity, latency, rate))
        elif capacity > (nearer := levels[-1]).capacity_bytes:
            levels.append(CacheLevel(capacity, max(latency, nearer.latency_cycles), min(rate, nearer.bytes_per_cycle)))
    if len(levels) == 1:
        only = levels[0]
        levels.append(CacheLevel(8 * only.capacity_bytes, 4 * only.latency_cycles, only.bytes_per_cycle / 2))
    return tuple(levels)


def _operation(description: Description, name: str, default: Operation) -> Operation:
    facts = lookup(description, "operations", "vector", name) or {}
    latency = _clamp(round(_value(facts, default.latency_cycles, "latency_cycles")), 1, 256)
    issue = _value(facts, default.issue_cycles, "issue_cycles")
    # Units come in whole numbers, and an unpipelined one is busy for a whole number of half cycles.
    issue = 1 / round(1 / issue) if issue < 1 else round(2 * issue) / 2
    return Operation(latency, _clamp(issue, 0.125, latency))


def _value(node: Description, default: Any, *path: str) -> Any:
    value = lookup(node, *path, "value")
    return default if value is None else value


def _scaled(node: Description, key: str, factor: float, default: float, to_power_of_two: bool = False) -> float:
    """Returns a timing in terms of cycles. A default stays as it is, whatever the clock.

    Some are rounded to a power of two, because a cache's port is that wide, and the costs of threads vary by as much.
    """
    if key not in node or node[key]["source"] == "default":
        return default
    scaled = node[key]["value"] * factor
    if to_power_of_two:
        return 2.0 ** round(math.log2(scaled))
    return round(scaled) if key == "latency_ns" and 1 <= scaled < 6.5 else _coarse(scaled)


def _coarse(value: float) -> float:
    """Returns the nearest value in the series ..., 2, 3, 4, 6, 8, 12, ..."""
    octave = 2.0 ** math.floor(math.log2(value))
    return min((octave, 1.5 * octave, 2 * octave), key=lambda step: abs(math.log(step / value)))


def _rounded_capacity(measured: int, index: int, l1_ways: Description | None) -> int:
    """Rounds a measured capacity. How nearly a cache can be filled depends on physical pages and on other programs."""
    if index > 0:
        octaves = math.log2(measured)
        return 1 << (round(octaves) if index == 1 else math.floor(octaves))
    if l1_ways and l1_ways["source"] != "default":
        # A way holds a power of two. Where the ways do not fit the capacity, the capacity is the better guide.
        ways = int(l1_ways["value"])
        whole = ways << round(math.log2(measured / ways))
        if 0.75 * whole <= measured <= whole:
            return whole
    return int(_coarse(measured))


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))
