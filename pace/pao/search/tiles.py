"""Tile sizes from the machine description.

A tile is at least a few cache lines long, or entering it and its first misses outweigh its work. It is at most as
large as keeps its data in the cache that it is meant for, and its pages within the TLB's reach.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import isqrt, lcm, prod

from pace.ir.expr import reads, symbols, writes
from pace.ir.types import Symbol
from pace.machine.model import Machine
from pace.pao.cost.memory import MemoryModel
from pace.pao.model.schedule import Leaf


def _element_bytes(leaf: Leaf) -> int:
    return max(element.type.bits // 8 for element in reads(leaf.body) + writes(leaf.body))


def least_size(machine: Machine, leaf: Leaf) -> int:
    """One cache line of elements."""
    return max(2, machine.line_bytes // _element_bytes(leaf))


def greatest_square(machine: Machine, leaf: Leaf) -> int:
    """The side of the largest square block of one operand that the second cache and the TLB can hold."""
    reach = min(machine.caches[1].capacity_bytes, machine.tlb_pages * machine.page_bytes)
    return isqrt(int(reach * machine.costs.usable_cache_share) // _element_bytes(leaf))


def last_cache_share(machine: Machine) -> int:
    """What scratch memory may fill of the last cache. The system reports all of one that many cores share."""
    second = machine.caches[1].capacity_bytes
    return max(second, min(machine.caches[-1].capacity_bytes, int(machine.costs.last_cache_ratio * second)))


def bounds_note(machine: Machine, leaf: Leaf) -> str:
    return f"sides from {least_size(machine, leaf)}; square blocks up to {greatest_square(machine, leaf)}"


def _multiple(size: float, step: int) -> int:
    return max(step, int(size) // step * step)


def panels(
    machine: Machine,
    leaf: Leaf,
    jam: Symbol | None,
    rows: int,
    vector: Symbol,
    columns: int,
    inner: Sequence[Symbol],
    packed: bool,
) -> dict[Symbol, int]:
    """Blocks for sums kept in registers, outermost first.

    The rows of one register tile stay in the first cache while the vectors stream through it. The block of those
    stays in the second, and the block of rows in the last.
    """
    operands = [
        (symbols(element), element.type.bits / 8) for element in reads(leaf.body) if element not in writes(leaf.body)
    ]
    across = sum(size for mentioned, size in operands if vector in mentioned) or 1
    down = sum(size for mentioned, size in operands if jam in mentioned and vector not in mentioned) or 1
    first, second = (machine.caches[level].capacity_bytes for level in (0, 1))
    line, deeper = least_size(machine, leaf), prod(leaf.trips[counter] for counter in inner[1:])
    costs = machine.costs
    depth = min(first / costs.packed_rows_ratio / (rows * down), isqrt(int(second / across)))
    if not packed:
        # Rows that are not packed lie in a page each, and straddle lines.
        pages = machine.tlb_pages * costs.usable_cache_share * costs.unpacked_tlb_share
        depth = min(first * costs.unpacked_cache_share / (rows * down + columns * across), pages)
    depth = _multiple(depth / deeper, 2 * line if depth / deeper >= 2 * line else 2)
    length = min(depth, leaf.trips[inner[0]]) * deeper
    reach = min(second * costs.resident_cache_share, machine.tlb_pages * machine.page_bytes * costs.usable_cache_share)
    sizes = {inner[0]: depth, vector: _multiple(reach / (length * across), lcm(columns, line))}
    if jam and packed:
        resident = last_cache_share(machine) * costs.resident_cache_share
        sizes = {jam: _multiple(resident / (length * down), rows), **sizes}
    needed = {c for c, size in sizes.items() if not _is_within(leaf, c, size * costs.untiled_length_ratio)}
    if packed and inner[0] not in needed:
        needed.add(next(iter(sizes)))  # Operands are packed in a loop of their own nest.
    return {c: size for c, size in sizes.items() if c in needed}


def sum_block(machine: Machine, leaf: Leaf) -> int:
    """How many terms of its sums a factorization adds in one pass over the rest of its matrix.

    Longer blocks save passes, and leave more of the work to the slower code for the block's own rows and columns.
    """
    terms = machine.caches[0].capacity_bytes / machine.costs.reduction_term_bytes
    return _multiple(terms, 2 * least_size(machine, leaf))


def _is_within(leaf: Leaf, counter: Symbol, size: float) -> bool:
    """Whether the loop is known to be no longer than about this."""
    tile = leaf.smallest_tile(counter, leaf.trips)
    return (tile[1] if tile else leaf.constant_trips(counter) or 1 << 62) <= size


def boxes(
    memory: MemoryModel,
    group: Sequence[Leaf],
    within: Sequence[Symbol],
    order: Sequence[Symbol],
    widths: Mapping[Symbol | None, int],
) -> Iterator[dict[Symbol, int]]:
    """For the first two caches: tiles of the two innermost loops that fit, and tiles of one of them that let the
    loop outside reuse its data."""
    hot = max(group, key=lambda leaf: leaf.weight)
    found = []
    for level in (0, 1):
        for tiled, kept in ((order[-2:], order[:-2]), (order[-2:-1], order[:-2]), (order[-1:], order[:-1])):
            fixed = {counter: 1.0 * widths.get(counter, 1) for counter in (*within, *kept)}
            sizes = grow(memory, group, fixed, tiled, widths, level, stretch=1)
            sizes = {c: size for c, size in sizes.items() if size < hot.trips[c]}
            if sizes and sizes not in found and (kept or len(sizes) == 2):
                found.append(sizes)
                yield sizes


def grow(
    memory: MemoryModel,
    group: Sequence[Leaf],
    fixed: Mapping[Symbol, float],
    tiled: Sequence[Symbol],
    widths: Mapping[Symbol | None, int],
    level: int,
    stretch: float,
) -> dict[Symbol, int]:
    """Doubles the sizes, the smallest first, while the tile fits. The innermost is kept `stretch` times as long."""
    machine, hot = memory.machine, max(group, key=lambda leaf: leaf.weight)
    row, side = least_size(machine, hot) * machine.costs.least_tile_lines, machine.costs.least_tile_iterations
    sizes = {c: lcm(widths.get(c, 1), row if c is tiled[-1] else side) for c in tiled}
    growing = list(tiled)
    while growing:
        counter = min(reversed(growing), key=lambda c: sizes[c] / (stretch if c is tiled[-1] else 1))
        trial = {**sizes, counter: 2 * sizes[counter]}
        spans = {c: min(size, hot.trips[c]) for c, size in trial.items()}
        footprint = memory.footprint(group, {**fixed, **spans})
        # Longer rows need hardly more pages, and pay for those that there are.
        longer = counter is tiled[-1] and len(tiled) == 1
        fits = memory.fits(footprint, level) and (longer or memory.fits(footprint, len(machine.caches)))
        if fits and sizes[counter] < hot.trips[counter]:
            sizes = trial
        else:
            growing.remove(counter)
    return sizes
