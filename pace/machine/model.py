"""These records hold the figures that the optimizers use, in cycles and bytes."""

from typing import NamedTuple

from pace.machine.costs import DEFAULT_COSTS, Costs


class CacheLevel(NamedTuple):
    """A cache level is one of the data caches, as a single thread sees it."""

    #: One thread can use this much of it.
    capacity_bytes: int
    latency_cycles: float
    bytes_per_cycle: float


class Operation(NamedTuple):
    """An operation holds the timing of one kind of arithmetic."""

    latency_cycles: float
    #: Independent operations on the widest vectors start this many cycles apart.
    issue_cycles: float


class Machine(NamedTuple):
    """A machine holds all that the optimizers know of the hardware. Defaults stand for what was not measured or
    queried.
    """

    line_bytes: int = 64
    #: There are at least two levels, and the nearest stands first.
    caches: tuple[CacheLevel, ...] = (
        CacheLevel(32 << 10, 4, 64),
        CacheLevel(512 << 10, 14, 28),
        CacheLevel(8 << 20, 50, 14),
    )
    l1_ways: int = 8
    memory_latency_cycles: float = 300
    memory_bytes_per_cycle: float = 5
    page_bytes: int = 4096
    #: The last TLB level holds this many pages.
    tlb_pages: int = 1536
    #: This is the fastest vector instruction set: "avx512", "avx2", "sse2", "neon", or "" if it is not known.
    vector_isa: str = ""
    #: The native compiler keeps this many values in registers before it spills. The vectors are those of `vector_isa`.
    live_integers: int = 14
    live_vectors: int = 16
    #: These are the timings of arithmetic on doubles.
    add: Operation = Operation(4, 0.5)
    multiply: Operation = Operation(4, 0.5)
    fused: Operation = Operation(4, 0.5)
    divide: Operation = Operation(14, 5)
    #: Many cores add scalars sooner than vectors. The default favours the original nest, whose sums wait for this.
    scalar_add_latency_cycles: float = 2
    cores: int = 2
    fork_cycles: float = 6000
    barrier_cycles: float = 1500
    #: This says where the cache figures come from: "measured", "queried" or "default".
    source: str = "default"
    #: The maker is "amd", "intel" or "". Their cores can have the same caches and still favour different code.
    maker: str = ""
    #: These constants of the cost model are not measured, but a description may override them.
    costs: Costs = DEFAULT_COSTS
