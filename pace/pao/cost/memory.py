"""This module estimates how long a schedule waits for data, from its loops' footprints and the caches' capacities.

The footprint of a set of iterations I is { F(x) : x in I, F is an access function }. For each group of references it is
approximated by a box. If counter c takes n_c values, a subscript sum(a_c * c) + b spans

    sum(|a_c| * (n_c - 1)) + the number of different constants b in the group.

For each level, the model finds the outermost loop whose single iterations fit in it. That loop reuses data from one
iteration to the next, so each of its executions moves just its footprint across the level's boundary, which takes

    traffic / bandwidth + contiguous segments * latency / overlapping misses.

A nest whose whole footprint fits in a level costs nothing there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from math import gcd, prod

from pace.ir.expr import Array, Element, reads, writes
from pace.ir.poly import Poly
from pace.ir.types import Symbol
from pace.machine.model import Machine
from pace.pao.model.schedule import Leaf, Path, Tree, leaves
from pace.pao.storage.scratch import Buffer
from pace.support.records import Frozen


class Footprint(Frozen, frozen=True):
    """A footprint measures the memory that some iterations touch."""

    bytes: float = 0
    #: This counts the bytes that are moved, including those that are written back.
    traffic: float = 0
    #: This counts contiguous segments, each of which starts with a miss that no prefetcher foresees.
    segments: float = 0
    pages: float = 0
    #: This counts the bytes that it occupies in the first cache, which exceed its size where rows conflict in the same
    #: sets.
    occupied_bytes: float = 0

    def __add__(self, other: Footprint) -> Footprint:
        return Footprint(
            self.bytes + other.bytes,
            self.traffic + other.traffic,
            self.segments + other.segments,
            self.pages + other.pages,
            self.occupied_bytes + other.occupied_bytes,
        )


class _ReferenceGroup(Frozen, frozen=True):
    """A group holds uniformly generated references: those to one array whose subscripts differ only by constants."""

    array: Array
    #: These give, for each subscript, the coefficient of each counter and the constants that are added.
    slopes: tuple[tuple[tuple[Symbol, int], ...], ...]
    offsets: tuple[frozenset[int], ...]
    stored: bool


class MemoryModel:
    """A memory model computes footprints and transfer times for one machine, at a nest's estimated sizes.

    Levels are numbered from 0 for the first cache. The level after the last cache stands for the TLB.
    """

    def __init__(self, machine: Machine, size_estimates: Mapping[Symbol, int]) -> None:
        self.machine, self.size_estimates = machine, size_estimates
        self._groups: dict[Leaf, list[_ReferenceGroup]] = {}

    def cycles(
        self, tree: Tree, widths: Mapping[int, int], buffers: Iterable[Buffer], is_boundary: Callable[[Leaf], bool]
    ) -> tuple[float, ...]:
        """Returns the cycles that the misses of each level cost.

        `widths` gives, by `id`, how many iterations of a loop run together. Boundary pieces count for nothing.
        """
        machine = self.machine
        sizes = {b.array: b.elements.evaluate(self.size_estimates) * b.array.element.bits / 8 for b in buffers}
        known: dict[tuple[int, bool], Footprint] = {}

        def counted(block: Tree) -> list[Leaf]:
            return [leaf for leaf in leaves(block) if not is_boundary(leaf)]

        def footprint(path: Path, whole: bool) -> Footprint:
            if (key := (id(path[-1]), whole)) not in known:
                fixed = {loop.counter: widths.get(id(loop), 1) for loop in path[: len(path) - whole]}
                known[key] = self.footprint(counted(path[-1].body), fixed, sizes)
            return known[key]

        def level_cycles(block: Tree, above: Path, level: int) -> float:
            total = 0.0
            for loop in block:
                if isinstance(loop, Leaf) or not counted(loop.body):
                    continue
                path = (*above, loop)
                if not self.fits(footprint(path, whole=False), level) and not loop.is_innermost:
                    total += level_cycles(loop.body, path, level)
                    continue
                executions = max(
                    prod(leaf.trips[o.counter] / widths.get(id(o), 1) for o in above) for leaf in counted((loop,))
                )
                total += executions * self.transfer(footprint(path, whole=True), level)
            return total

        everything = self.footprint(counted(tree), {}, sizes)
        return tuple(
            level_cycles(tree, (), n) * (not self.stays(everything, n)) for n in range(len(machine.caches) + 1)
        )

    def stays(self, everything: Footprint, level: int) -> bool:
        """Returns whether all the data of a nest stays in a level."""
        caches, share = self.machine.caches, self.machine.costs.whole_data_cache_share
        is_outer_cache = 0 < level < len(caches)
        return (
            everything.bytes <= caches[level].capacity_bytes * share if is_outer_cache else self.fits(everything, level)
        )

    def fits(self, footprint: Footprint, level: int) -> bool:
        """Returns whether the footprint fits in the usable share of a level."""
        machine, usable = self.machine, self.machine.costs.usable_cache_share
        if level == len(machine.caches):
            return footprint.pages <= machine.tlb_pages * usable
        return (footprint.bytes if level else footprint.occupied_bytes) <= machine.caches[level].capacity_bytes * usable

    def transfer(self, footprint: Footprint, level: int) -> float:
        """Returns the cycles that it takes to bring the footprint into a level from the next one."""
        machine = self.machine
        if level == len(machine.caches):
            return footprint.pages * machine.costs.page_walk_cycles
        beyond = machine.caches[level + 1 : level + 2]
        rate = beyond[0].bytes_per_cycle if beyond else machine.memory_bytes_per_cycle
        latency = beyond[0].latency_cycles if beyond else machine.memory_latency_cycles
        overlapping = machine.costs.outer_cache_misses if level else machine.costs.first_cache_misses
        return footprint.traffic / rate + footprint.segments * latency / overlapping

    def footprint(
        self, group: Iterable[Leaf], fixed: Mapping[Symbol, float], sizes: Mapping[Array, float] | None = None
    ) -> Footprint:
        """Returns what the leaves touch while each `fixed` counter takes that many values, and the others all of
        theirs.

        `sizes` gives the bytes of each scratch array.
        """
        parts: dict[object, list[Footprint]] = {}
        for leaf in group:
            spans = {counter: fixed.get(counter, trips) for counter, trips in leaf.trips.items()}
            for tile, (point, _) in leaf.tiles.items():
                spans[point] *= spans[tile]
                spans[tile] = 1
            for references in self.reference_groups(leaf):
                extents = [
                    sum(abs(slope) * (spans[counter] - 1) for counter, slope in slopes) + len(offsets)
                    for slopes, offsets in zip(references.slopes, references.offsets, strict=True)
                ]
                # A diagonal or a skewed tile touches less than the box around it.
                moving = {counter for slopes in references.slopes for counter, _ in slopes}
                if len(moving) < sum(map(len, references.slopes)):
                    steepest = max((abs(slope) for _, slope in references.slopes[-1]), default=1)
                    touched = prod(spans[counter] for counter in moving) * steepest
                    extents[-1] = min(extents[-1], touched / prod(extents[:-1]) + len(references.offsets[-1]))
                part = self._box_footprint(references, extents, (sizes or {}).get(references.array))
                magnitudes = tuple(round(extent).bit_length() for extent in extents)
                parts.setdefault((references.array.base or references.array, magnitudes), []).append(part)
        # Boxes of about the same extents in one array are taken to be the same box.
        return sum((max(found, key=lambda part: part.traffic) for found in parts.values()), Footprint())

    def _box_footprint(
        self, references: _ReferenceGroup, extents: list[float], scratch_bytes: float | None
    ) -> Footprint:
        """Measures a box of an array. Its inner dimensions merge into one segment for as long as they leave no gaps."""
        machine, array, size = self.machine, references.array, references.array.element.bits / 8
        weight = 1 + machine.costs.write_back_weight * references.stored
        if scratch_bytes is not None or not array.strides:
            total = min(prod(extents) * size, scratch_bytes or 1e18)
            return Footprint(total, total * weight, 0, total / machine.page_bytes, total)
        strides = [machine.page_bytes if s is None else s.evaluate(self.size_estimates) * size for s in array.strides]
        length, segments, row_stride, known = size, 1.0, 0.0, False
        for extent, stride, exact in reversed(list(zip(extents, strides, array.strides, strict=True))):
            if segments == 1 and stride <= length * machine.costs.contiguous_stride_ratio + machine.line_bytes / 2:
                length = max(length, stride * (extent - 1) + length)
            elif extent > 1:
                row_stride, known = (
                    (stride, exact is not None and exact.is_constant) if segments == 1 else (row_stride, known)
                )
                segments *= extent
        length += machine.line_bytes - size
        pages = segments * (length / machine.page_bytes + min(1, row_stride / machine.page_bytes))
        way = machine.caches[0].capacity_bytes // machine.l1_ways
        blocked = max(length, gcd(int(row_stride), way)) if known and segments > machine.l1_ways else length
        return Footprint(segments * length, segments * length * weight, segments, pages, segments * blocked)

    def reference_groups(self, leaf: Leaf) -> list[_ReferenceGroup]:
        if leaf not in self._groups:
            groups: dict[tuple[Array, tuple[Poly, ...]], list[Element]] = {}
            stores = writes(leaf.body)
            for element in reads(leaf.body) + stores:
                groups.setdefault((element.array, tuple(s - s.constant for s in element.subscripts)), []).append(
                    element
                )
            self._groups[leaf] = [
                _ReferenceGroup(
                    array,
                    tuple(_slopes(leaf, subscript) for subscript in subscripts),
                    tuple(frozenset(e.subscripts[d].constant for e in found) for d in range(len(subscripts))),
                    any(element in stores for element in found),
                )
                for (array, subscripts), found in groups.items()
            ]
        return self._groups[leaf]


def _slopes(leaf: Leaf, subscript: Poly) -> tuple[tuple[Symbol, int], ...]:
    """Returns each counter's coefficient. That of a counter inside a division or a minimum is taken to be 1."""
    mentioned = subscript.symbols()
    return tuple((counter, subscript.coefficient(counter) or 1) for counter in leaf.counters if counter in mentioned)
