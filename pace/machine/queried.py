"""This module describes a machine that was not measured, from what the system says and defaults for the rest."""

from pace.machine import system
from pace.machine.derive import DEFAULT, DEFAULT_CLOCK_GHZ, default_level, default_live_vectors
from pace.machine.description import OPERATIONS, SCHEMA, VERSION, Description, admits, fact


def queried_description(root: str = "/") -> Description:
    cpu = system.query_cpu(root)
    isa = cpu.vector_isas[-1] if cpu.vector_isas else ""
    caches = [c for c in system.query_caches(root) if admits(SCHEMA["caches"][0]["capacity_bytes"], c.capacity_bytes)]
    capacities = [fact(size, "queried") for size in sorted({cache.capacity_bytes for cache in caches})]
    capacities = capacities or [fact(level.capacity_bytes, "default") for level in DEFAULT.caches]
    return {
        "version": VERSION,
        "cpu": cpu.name,
        "clock_ghz": fact(DEFAULT_CLOCK_GHZ, "default"),
        "line_bytes": _queried("line_bytes", caches[0].line_bytes if caches else 0, DEFAULT.line_bytes),
        "caches": [{"capacity_bytes": size, **default_speeds(index)} for index, size in enumerate(capacities)],
        "l1_ways": _queried("l1_ways", caches[0].ways if caches else 0, DEFAULT.l1_ways),
        "memory": _speeds(DEFAULT.memory_latency_cycles, DEFAULT.memory_bytes_per_cycle),
        "page_bytes": _queried("page_bytes", system.query_page_bytes(), DEFAULT.page_bytes),
        "tlbs": [{"pages": fact(DEFAULT.tlb_pages, "default")}],
        "vector_isa": fact(isa, "queried" if isa else "default"),
        "operations": {
            "vector": {
                name: {key: fact(cycles, "default") for key, cycles in getattr(DEFAULT, name)._asdict().items()}
                for name in OPERATIONS
            }
        },
        "live_values": {
            "integer": fact(DEFAULT.live_integers, "default"),
            "vector": fact(default_live_vectors(isa), "queried" if isa else "default"),
        },
        "cores": _queried("cores", system.usable_cores(root), DEFAULT.cores),
        "fork_ns": fact(round(DEFAULT.fork_cycles / DEFAULT_CLOCK_GHZ), "default"),
        "barrier_ns": fact(round(DEFAULT.barrier_cycles / DEFAULT_CLOCK_GHZ), "default"),
    }


def default_speeds(cache_index: int) -> Description:
    """Returns the default latency and bandwidth of a cache level, as facts."""
    level = default_level(cache_index)
    return _speeds(level.latency_cycles, level.bytes_per_cycle)


def _speeds(latency_cycles: float, bytes_per_cycle: float) -> Description:
    return {
        "latency_ns": fact(round(latency_cycles / DEFAULT_CLOCK_GHZ, 2), "default"),
        "bandwidth_gbs": fact(bytes_per_cycle * DEFAULT_CLOCK_GHZ, "default"),
    }


def _queried(key: str, value: int, default: int) -> Description:
    return fact(value, "queried") if admits(SCHEMA[key], value) else fact(default, "default")
