"""The figures that the optimizers use, in cycles and bytes."""

from typing import NamedTuple

from pace.machine.costs import DEFAULT_COSTS, Costs


class CacheLevel(NamedTuple):
    #: What one thread can use.
    capacity_bytes: int
    latency_cycles: float
    bytes_per_cycle: float


class Operation(NamedTuple):
    latency_cycles: float
    #: Cycles between independent operations on the widest vectors.
    issue_cycles: float


class Machine(NamedTuple):
    """The defaults stand in for what was neither measured nor queried."""

    line_bytes: int = 64
    #: Nearest first; at least two.
    caches: tuple[CacheLevel, ...] = (
        CacheLevel(32 << 10, 4, 64),
        CacheLevel(512 << 10, 14, 28),
        CacheLevel(8 << 20, 50, 14),
    )
    l1_ways: int = 8
    memory_latency_cycles: float = 300
    memory_bytes_per_cycle: float = 5
    page_bytes: int = 4096
    #: Pages that the last TLB level reaches.
    tlb_pages: int = 1536
    #: The fastest vector instruction set: "avx512", "avx2", "sse2", "neon", or "" if it is not known.
    vector_isa: str = ""
    #: Values that the native compiler keeps in registers before it spills. Vector values are for `vector_isa`.
    live_integers: int = 14
    live_vectors: int = 16
    #: Arithmetic on doubles.
    add: Operation = Operation(4, 0.5)
    multiply: Operation = Operation(4, 0.5)
    fused: Operation = Operation(4, 0.5)
    divide: Operation = Operation(14, 5)
    cores: int = 2
    fork_cycles: float = 6000
    barrier_cycles: float = 1500
    #: "measured", "queried" or "default": where the cache figures come from.
    source: str = "default"
    #: "amd", "intel" or "". Their cores can have the same caches and still favour different code.
    maker: str = ""
    #: These constants of the cost model are not measured, but a description may override them.
    costs: Costs = DEFAULT_COSTS
