"""These functions derive the machine's parameters from samples. They return None, or nothing, if those are unclear."""

from pace.characterize.samples import Samples
from pace.characterize.steps import Curve, Step, find_jump, find_levels, monotone, plateau_end
from pace.machine.description import VECTOR_BYTES

#: Peaks this close count as a tie, which the wider vectors win: they need fewer instructions for the same work.
TIE_RATIO = 0.9


def l1_ways(samples: Samples) -> int | None:
    steps = find_jump(samples.curve("ways"))
    return steps[0].last if steps and steps[0].time < steps[1].time else None


def line_bytes(samples: Samples) -> int | None:
    steps = find_jump(samples.curve("line"))
    return steps[1].first if steps and steps[0].time > steps[1].time else None


def page_bytes(samples: Samples) -> int | None:
    steps = find_jump(samples.curve("page"))
    return steps[1].first if steps and steps[0].time < steps[1].time else None


def memory_levels(samples: Samples) -> list[Step]:
    """Returns a step for each cache, and a last one for main memory."""
    return _hierarchy(samples.curve("capacity"))


def loaded_capacity(samples: Samples, levels: list[Step]) -> int | None:
    """Returns how many bytes of the last cache each thread keeps while all threads compete for it."""
    curve = samples.curve("loaded")
    found = plateau_end(curve, levels[-2].time, levels[-1].time) if curve and levels else None
    if found is None:
        return None
    # A curve that ends, for lack of memory, while it is still flat and short of the whole cache gives only a bound.
    return None if found == max(curve) < levels[-2].last else min(found, levels[-2].last)


def tlb_curve(samples: Samples) -> Curve:
    """Returns the latency of a load against the pages touched, as if every load hit the first cache."""
    sparse, dense = samples.curve("sparse"), samples.curve("dense")
    hit = min(dense.values(), default=0)
    return {pages: hit + max(0, time - dense[pages]) for pages, time in sparse.items() if pages in dense}


def tlb_levels(samples: Samples) -> list[Step]:
    """Returns a step for each TLB, and a last one for the walk of the page table."""
    levels, caches = _hierarchy(monotone(tlb_curve(samples))), memory_levels(samples)
    # A TLB answers sooner than the second cache. A slower level is a walk, and steps after it are the page table
    # falling out of the caches.
    slow = [index for index, level in enumerate(levels) if caches and level.time - levels[0].time > caches[1].time]
    return levels[: slow[0] + 1] if slow else levels


def peak_gflops(samples: Samples, isa: str) -> float | None:
    """Returns the peak rate of one thread on doubles."""
    times = samples.minima.get(f"arithmetic {isa}", {})
    work = {"vector.fused.issue": 2, "vector.add.issue": 1, "vector.multiply.issue": 1}
    return max(
        (flops * VECTOR_BYTES[isa] / 8 / times[key] for key, flops in work.items() if key in times), default=None
    )


def fastest_isa(samples: Samples) -> str | None:
    peaks = {isa: peak for isa in VECTOR_BYTES if (peak := peak_gflops(samples, isa))}
    tied = [isa for isa, peak in peaks.items() if peak >= TIE_RATIO * max(peaks.values())]
    return max(tied, key=VECTOR_BYTES.__getitem__, default=None)


def live_values(curve: Curve) -> int | None:
    """Returns the most live values for which an addition costs no more instructions than it does for the fewest."""
    if not curve:
        return None
    most = max(count for count, cost in curve.items() if cost <= curve[min(curve)])
    return most if min(curve) < most < max(curve) else None


def bandwidth_footprints(levels: list[Step]) -> list[int]:
    """Returns for each cache a footprint well within it and well beyond the cache before it."""
    capacities = [level.last for level in levels[:-1]]
    nearer = [capacities[0] // 4, *capacities]
    return [max(1, round((low * high) ** 0.5 / 1024)) * 1024 for low, high in zip(nearer, capacities, strict=False)]


def _hierarchy(curve: Curve) -> list[Step]:
    levels = find_levels(curve) if curve else []
    return levels if len(levels) > 1 else []
