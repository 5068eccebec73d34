"""This module derives tile sizes from the machine description.

A tile is at least a few cache lines long, or else entering it and its first misses outweigh its work. It is at most as
large as keeps its data in the cache that it is meant for, and its pages within the TLB's reach.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import isqrt, lcm, prod

from pace.ir.expr import reads, symbols, writes
from pace.ir.types import Symbol
from pace.machine.model import Machine
from pace.pao.cost.memory import MemoryModel
from pace.pao.model.schedule import Leaf, dominant_leaf


def _element_bytes(leaf: Leaf) -> int:
    return max(element.type.bits // 8 for element in reads(leaf.body) + writes(leaf.body))


def least_size(machine: Machine, leaf: Leaf) -> int:
    """Returns how many of the leaf's widest elements fill a cache line, but at least 2."""
    return max(2, machine.line_bytes // _element_bytes(leaf))


def greatest_square(machine: Machine, leaf: Leaf) -> int:
    """Returns the side of the largest square block of one operand that the second cache and the TLB can hold."""
    reach = min(machine.caches[1].capacity_bytes, machine.tlb_pages * machine.page_bytes)
    return isqrt(int(reach * machine.costs.usable_cache_share) // _element_bytes(leaf))


def last_cache_share(machine: Machine) -> int:
    """Returns the bytes of the last cache that scratch memory may fill.

    The system reports the whole capacity of a cache that many cores share.
    """
    second = machine.caches[1].capacity_bytes
    return max(second, min(machine.caches[-1].capacity_bytes, int(machine.costs.last_cache_ratio * second)))


def bounds_note(machine: Machine, leaf: Leaf) -> str:
    """Returns the comment that a plan shows beside a `tile` directive."""
    return f"sides from {least_size(machine, leaf)}; square blocks up to {greatest_square(machine, leaf)}"


def _multiple(size: float, step: int) -> int:
    return max(step, int(size) // step * step)


def packing_blocks(
    machine: Machine,
    leaf: Leaf,
    jam: Symbol | None,
    rows: int,
    vector: Symbol,
    columns: int,
    inner: Sequence[Symbol],
    packed: bool,
) -> dict[Symbol, int]:
    """Returns the cache tiles of a contraction with a register tile of `rows` by `columns`, outermost first.

    As in Goto's matrix product, the rows of one register tile (rows * kc) stay in the first cache while the vectors
    stream through it. The block of the vectors' operand (kc * nc) stays in the second cache, and the block of rows (mc
    * kc) in the last. Here mc, kc and nc are the sizes for `jam`, `inner[0]` and `vector`.
    """
    operands = [
        (symbols(element), element.type.bits / 8) for element in reads(leaf.body) if element not in writes(leaf.body)
    ]
    vector_bytes = sum(size for mentioned, size in operands if vector in mentioned) or 1
    row_bytes = sum(size for mentioned, size in operands if jam in mentioned and vector not in mentioned) or 1
    first, second = (machine.caches[level].capacity_bytes for level in (0, 1))
    line, deeper = least_size(machine, leaf), prod(leaf.trips[counter] for counter in inner[1:])
    costs = machine.costs
    depth = min(first / costs.packed_rows_ratio / (rows * row_bytes), isqrt(int(second / vector_bytes)))
    if not packed:
        # Rows that are not packed lie in a page each, and straddle lines.
        pages = machine.tlb_pages * costs.usable_cache_share * costs.unpacked_tlb_share
        depth = min(first * costs.unpacked_cache_share / (rows * row_bytes + columns * vector_bytes), pages)
    depth = _multiple(depth / deeper, 2 * line if depth / deeper >= 2 * line else 2)
    length = min(depth, leaf.trips[inner[0]]) * deeper
    reach = min(second * costs.resident_cache_share, machine.tlb_pages * machine.page_bytes * costs.usable_cache_share)
    sizes = {inner[0]: depth, vector: _multiple(reach / (length * vector_bytes), lcm(columns, line))}
    if jam and packed:
        resident = last_cache_share(machine) * costs.resident_cache_share
        sizes = {jam: _multiple(resident / (length * row_bytes), rows), **sizes}
    needed = {c for c, size in sizes.items() if not _is_within(leaf, c, size * costs.untiled_length_ratio)}
    if packed and inner[0] not in needed:
        needed.add(next(iter(sizes)))  # Operands are packed in a loop of their own nest.
    return {c: size for c, size in sizes.items() if c in needed}


def reduction_block(machine: Machine, leaf: Leaf) -> int:
    """Returns how many terms of its reductions a factorization adds in one pass over the rest of its matrix.

    Longer blocks save passes, but leave more of the work to the slower code for the block's own rows and columns.
    """
    terms = machine.caches[0].capacity_bytes / machine.costs.reduction_term_bytes
    return _multiple(terms, 2 * least_size(machine, leaf))


def _is_within(leaf: Leaf, counter: Symbol, size: float) -> bool:
    """Returns whether the loop is known to have at most this many iterations."""
    tile = leaf.smallest_tile(counter, leaf.trips)
    return (tile[1] if tile else leaf.constant_trips(counter) or 1 << 62) <= size


def cache_tiles(
    memory: MemoryModel,
    group: Sequence[Leaf],
    within: Sequence[Symbol],
    order: Sequence[Symbol],
    widths: Mapping[Symbol | None, int],
) -> Iterator[dict[Symbol, int]]:
    """Yields tile sizes for each of the first two caches.

    They tile the two innermost loops so that a tile fits, or one of them so that the loop outside reuses its data.
    """
    dominant = dominant_leaf(group)
    found = []
    for level in (0, 1):
        for tiled, kept in ((order[-2:], order[:-2]), (order[-2:-1], order[:-2]), (order[-1:], order[:-1])):
            fixed = {counter: 1.0 * widths.get(counter, 1) for counter in (*within, *kept)}
            sizes = grow(memory, group, fixed, tiled, widths, level, aspect_ratio=1)
            sizes = {c: size for c, size in sizes.items() if size < dominant.trips[c]}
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
    aspect_ratio: float,
) -> dict[Symbol, int]:
    """Returns sizes for the `tiled` loops, found by doubling the smallest for as long as the tile fits in the level.

    The innermost size is kept `aspect_ratio` times as long as the others. Each is a multiple of its loop's width.
    """
    machine, dominant = memory.machine, dominant_leaf(group)
    row, side = least_size(machine, dominant) * machine.costs.least_tile_lines, machine.costs.least_tile_iterations
    sizes = {c: lcm(widths.get(c, 1), row if c is tiled[-1] else side) for c in tiled}
    growing = list(tiled)
    while growing:
        counter = min(reversed(growing), key=lambda c: sizes[c] / (aspect_ratio if c is tiled[-1] else 1))
        trial = {**sizes, counter: 2 * sizes[counter]}
        spans = {c: min(size, dominant.trips[c]) for c, size in trial.items()}
        footprint = memory.footprint(group, {**fixed, **spans})
        # Longer rows need hardly more pages, and make better use of the pages that they touch.
        longer = counter is tiled[-1] and len(tiled) == 1
        fits = memory.fits(footprint, level) and (longer or memory.fits(footprint, len(machine.caches)))
        if fits and sizes[counter] < dominant.trips[counter]:
            sizes = trial
        else:
            growing.remove(counter)
    return sizes
