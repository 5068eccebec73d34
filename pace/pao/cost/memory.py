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
from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

from pace.ir.effects import in_order
from pace.ir.expr import Array, Element, Instruction, reads, symbols, writes
from pace.ir.poly import Poly
from pace.ir.types import Symbol
from pace.machine.model import Machine
from pace.pao.model.schedule import Leaf, Path, Tree, leaves
from pace.pao.storage.scratch import Buffer
from pace.support.records import Frozen


class Footprint(NamedTuple):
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


class _Pattern(Frozen, frozen=True, eq=False):
    """A pattern is all that the footprint of some references depends on, besides the iterations.

    The references are uniformly generated: they go to one array, and their subscripts differ only by constants.
    """

    element_bytes: float
    strides: tuple[Poly | None, ...]
    #: These give, for each subscript, the magnitude of each counter's coefficient and how many constants are added.
    slopes: tuple[tuple[tuple[Symbol, int], ...], ...]
    offsets: tuple[int, ...]
    #: These are the counters in the slopes, each once.
    counters: tuple[Symbol, ...]
    stored: bool


#: Equal patterns are one object, so that arrays which are used alike are measured once.
_pattern = lru_cache(maxsize=1024)(_Pattern)


class _Box(NamedTuple):
    footprint: Footprint
    #: These are the binary logarithms of its extents.
    magnitudes: tuple[int, ...]


class MemoryModel:
    """A memory model computes footprints and transfer times for one machine, at a nest's estimated sizes.

    Levels are numbered from 0 for the first cache. The level after the last cache stands for the TLB.
    """

    def __init__(self, machine: Machine, size_estimates: Mapping[Symbol, int]) -> None:
        self.machine, self.size_estimates = machine, size_estimates
        self._boxes: dict[tuple[object, ...], _Box] = {}
        self._strides: dict[_Pattern, list[tuple[float, bool]]] = {}

    def cycles(
        self, tree: Tree, widths: Mapping[int, int], buffers: Iterable[Buffer], is_boundary: Callable[[Leaf], bool]
    ) -> tuple[float, ...]:
        """Returns the cycles that the misses of each level cost.

        `widths` gives, by `id`, how many iterations of a loop run together. Boundary pieces count for nothing.
        """
        machine = self.machine
        sizes = {b.array: b.elements.evaluate(self.size_estimates) * b.array.element.bits / 8 for b in buffers}
        counted = {leaf for leaf in leaves(tree) if not is_boundary(leaf)}

        def footprint(block: Tree, fixed: Path) -> Footprint:
            group = (leaf for leaf in leaves(block) if leaf in counted)
            return self.footprint(group, {loop.counter: widths.get(id(loop), 1) for loop in fixed}, sizes)

        def level_cycles(block: Tree, above: Path, levels: list[int], together: Footprint) -> dict[int, float]:
            """`together` is the footprint of one execution of the whole block."""
            totals = dict.fromkeys(levels, 0.0)
            for loop in block:
                if isinstance(loop, Leaf) or not (below := [leaf for leaf in leaves(loop.body) if leaf in counted]):
                    continue
                path, own = (*above, loop), dict[int, float]()
                if not loop.is_innermost:
                    iteration = footprint(loop.body, path)
                    if exceeded := [level for level in levels if not self.fits(iteration, level)]:
                        own = level_cycles(loop.body, path, exceeded, iteration)
                if reusing := [level for level in levels if level not in own]:
                    executions = max(
                        prod([leaf.trips[o.counter] / widths.get(id(o), 1) for o in above]) for leaf in below
                    )
                    whole = together if len(block) == 1 else footprint(loop.body, above)
                    own |= {level: executions * self.transfer(whole, level) for level in reusing}
                for level in levels:
                    totals[level] += own[level]
            return totals

        everything, levels = footprint(tree, ()), range(len(machine.caches) + 1)
        missing = [level for level in levels if not self.stays(everything, level)]
        cycles = level_cycles(tree, (), missing, everything) if missing else {}
        return tuple(cycles.get(level, 0.0) for level in levels)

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
        parts: dict[object, Footprint] = {}
        for leaf in group:
            spans = {**leaf.trips, **fixed}
            for tile, (point, _) in leaf.tiles.items():
                spans[point] *= spans[tile]
                spans[tile] = 1
            for array, pattern in _references(leaf):
                scratch_bytes = sizes.get(array) if sizes else None
                key = (pattern, scratch_bytes, *map(spans.__getitem__, pattern.counters))
                if (box := self._boxes.get(key)) is None:
                    extents = _extents(pattern, spans)
                    magnitudes = tuple([round(extent).bit_length() for extent in extents])
                    box = self._boxes[key] = _Box(self._box_footprint(pattern, extents, scratch_bytes), magnitudes)
                # Boxes of about the same extents in one array are taken to be the same box.
                place = (array.base or array, box.magnitudes)
                if place not in parts or parts[place].traffic < box.footprint.traffic:
                    parts[place] = box.footprint
        return Footprint(*map(sum, zip(*parts.values(), strict=True)))

    def _box_footprint(self, pattern: _Pattern, extents: list[float], scratch_bytes: float | None) -> Footprint:
        """Measures a box of an array. Its inner dimensions merge into one segment for as long as they leave no gaps."""
        machine, size = self.machine, pattern.element_bytes
        weight = 1 + machine.costs.write_back_weight * pattern.stored
        if scratch_bytes is not None or not pattern.strides:
            total = min(prod(extents) * size, scratch_bytes or 1e18)
            return Footprint(total, total * weight, 0, total / machine.page_bytes, total)
        length, segments, row_stride, known = size, 1.0, 0.0, False
        for extent, (stride, is_constant) in zip(reversed(extents), self._byte_strides(pattern), strict=True):
            if segments == 1 and stride <= length * machine.costs.contiguous_stride_ratio + machine.line_bytes / 2:
                length = max(length, stride * (extent - 1) + length)
            elif extent > 1:
                row_stride, known = (stride, is_constant) if segments == 1 else (row_stride, known)
                segments *= extent
        length += machine.line_bytes - size
        pages = segments * (length / machine.page_bytes + min(1, row_stride / machine.page_bytes))
        way = machine.caches[0].capacity_bytes // machine.l1_ways
        blocked = max(length, gcd(int(row_stride), way)) if known and segments > machine.l1_ways else length
        return Footprint(segments * length, segments * length * weight, segments, pages, segments * blocked)

    def _byte_strides(self, pattern: _Pattern) -> list[tuple[float, bool]]:
        """Returns each stride in bytes, from the last subscript to the first, and whether it is a constant."""
        if pattern not in self._strides:
            self._strides[pattern] = [
                (self.machine.page_bytes, False)
                if stride is None
                else (stride.evaluate(self.size_estimates) * pattern.element_bytes, stride.is_constant)
                for stride in reversed(pattern.strides)
            ]
        return self._strides[pattern]


def _extents(pattern: _Pattern, spans: Mapping[Symbol, float]) -> list[float]:
    """Returns how many values each subscript takes while each counter takes as many as `spans` says."""
    extents = []
    for slopes, offsets in zip(pattern.slopes, pattern.offsets, strict=True):
        reach = 0.0
        for counter, slope in slopes:
            reach += slope * (spans[counter] - 1)
        extents.append(reach + offsets)
    # A diagonal or a skewed tile touches less than the box around it.
    if len(pattern.counters) < sum(map(len, pattern.slopes)):
        steepest = max((slope for _, slope in pattern.slopes[-1]), default=1)
        touched = prod(spans[counter] for counter in pattern.counters) * steepest
        extents[-1] = min(extents[-1], touched / prod(extents[:-1]) + pattern.offsets[-1])
    return extents


@lru_cache(maxsize=256)
def _references(leaf: Leaf) -> list[tuple[Array, _Pattern]]:
    """Returns the array and the pattern of each group of uniformly generated references."""
    return _groups(leaf.body, _subscript_symbols(leaf.body).intersection(leaf.trips))


@lru_cache(maxsize=256)
def _subscript_symbols(body: tuple[Instruction, ...]) -> frozenset[Symbol]:
    return frozenset().union(*map(symbols, reads(body) + writes(body)))


@lru_cache(maxsize=256)
def _groups(body: tuple[Instruction, ...], counters: frozenset[Symbol]) -> list[tuple[Array, _Pattern]]:
    groups: dict[tuple[Array, tuple[Poly, ...]], list[Element]] = {}
    stores = writes(body)
    for element in reads(body) + stores:
        groups.setdefault((element.array, tuple([s.varying for s in element.subscripts])), []).append(element)
    found = []
    for (array, subscripts), members in groups.items():
        slopes = tuple([_slopes(subscript, counters) for subscript in subscripts])
        offsets = tuple([len({e.subscripts[d].constant for e in members}) for d in range(len(subscripts))])
        moving = tuple({counter: None for row in slopes for counter, _ in row})
        is_stored = members[-1] in stores
        found.append((array, _pattern(array.element.bits / 8, array.strides, slopes, offsets, moving, is_stored)))
    return found


def _slopes(subscript: Poly, counters: frozenset[Symbol]) -> tuple[tuple[Symbol, int], ...]:
    """Returns the magnitude of each counter's coefficient. That of one inside a division or a minimum is taken as 1."""
    return tuple([(one, abs(subscript.coefficient(one)) or 1) for one in in_order(subscript.symbols() & counters)])
