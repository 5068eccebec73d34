"""This module chooses register tiles for a perfect band: which loop to vectorize, which to jam, and by how much.

    outer loops ... [cache tiles] [register tiles] jammed loop, vector loop, inner loops ...

Every choice of loops is costed once with moderate unroll factors. For the best few the TAO is then asked about other
factors, and cache tiles and packing are fitted around the winners.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from math import ceil, inf

from pace.ir.expr import Element, reads, symbols, writes
from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimate
from pace.pao.model.legality import coupled
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import chain, counters, prune
from pace.pao.search import tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher
from pace.pao.search.perfect_band import PerfectBand, RegisterTile, classify_loops
from pace.pao.transforms.select import Inapplicable
from pace.support.records import replace

#: This many tiles get their factors tuned, and this many loops are tried as the vector loop and as the jammed one.
_FINALISTS = 2
_LOOPS_TRIED = 3
#: Once one register tile has been found, others are tuned only if they cost at most this many times the cheapest.
_FINALIST_COST = 1.4
#: A learned model may choose among this many more tiles and blockings, which cost at most this many times as much.
_RUNNERS_UP, _RUNNER_UP_COST = 3, 2.5


def may_reorder_freely(model: Model, start: Candidate) -> bool:
    """Returns whether the register tiles of this perfect nest leave nothing to find by keeping or skewing a loop."""
    band = counters(chain(start.loop))
    permutable, carrying = classify_loops(model, start.leaves, start.within, band)
    return len(permutable) == len(band) and not set(band[-2:]) <= set(carrying)


def register_tiles(search: Searcher, start: Candidate, effort: Effort) -> Iterator[Candidate]:
    """Yields the band under its best few legal register tiles."""
    tiler = _Tiler(search, start, effort)
    ranked = sorted(tiler.initial_tiles(), key=tiler.cycles)
    found = 0
    for tile in ranked[: 3 * _FINALISTS]:
        if tiler.cycles(tile) == inf or (found and tiler.cycles(tile) > _FINALIST_COST * tiler.cycles(ranked[0])):
            return
        variants = [tile] if effort == Effort.QUICK else sorted(tiler.variants(tile), key=tiler.cycles)
        finished = next(
            filter(None, (tiler.finish(variant) for variant in variants[:3] if tiler.cycles(variant) < inf)), None
        )
        if finished:
            search.record_decision(finished, partial(tiler.runners_up, tile, ranked))
            yield finished
            found += 1
            if found == (_FINALISTS if effort == Effort.FULL else 1):
                return


class _Tiler(PerfectBand):
    """A tiler enumerates and costs the register tiles of one band."""

    def __init__(self, search: Searcher, start: Candidate, effort: Effort) -> None:
        super().__init__(search, start, effort)
        self.core = Candidate(prune(start.tree, [leaf.name for leaf in self.full_rank]), start.depth)
        self._estimates: dict[RegisterTile, Estimate] = {}

    def initial_tiles(self) -> Iterator[RegisterTile]:
        """Yields each promising choice of the vector loop and the jammed loop, with initial unroll factors.

        Vectors run along a parallel loop, or along a reduction that may be reordered. Last come plain interchanges.
        """
        long_enough = [c for c in self.permutable if self.dominant.trips[c] >= 2 and c not in self.dominant.tiles]
        parallel = sorted((c for c in reversed(long_enough) if c not in self.carrying), key=self.strided_references)
        for vector in [*parallel[:_LOOPS_TRIED], None]:
            others = sorted((c for c in reversed(long_enough) if c is not vector), key=partial(self.rank, vector))
            for jam in [None, *others[: _LOOPS_TRIED * (self.effort > Effort.QUICK)]]:
                rest = tuple(c for c in self.permutable if c is not vector and c is not jam)
                inner = tuple(c for c in rest if c in self.carrying)
                if self.is_better_swapped(jam, vector, parallel):
                    continue
                if (inner or not self.is_fully_permutable) and jam not in self.carrying and (jam or vector):
                    outer = tuple(c for c in rest if c not in inner)
                    yield self.with_initial_factors(RegisterTile(outer, jam, vector, inner), accumulates=True)
                if vector and self.is_fully_permutable and (jam not in self.carrying or jam is self.carrying[-1]):
                    yield self.with_initial_factors(RegisterTile(rest, jam, vector, ()), accumulates=False)
        if self.is_fully_permutable and self.dominant.statement in self.search.model.updates:
            for vector in (c for c in long_enough if c in self.carrying and not self.strided_references(c)):
                for jam in [None, *(parallel[:1] if self.effort > Effort.QUICK else ())]:
                    rest = tuple(c for c in self.permutable if c is not vector and c is not jam)
                    yield RegisterTile(rest, jam, vector, (), copies=4 if jam else 1, vectors=1 if jam else 4)
        if self.is_fully_permutable and len(self.permutable) > 1:
            for last in sorted(self.permutable, key=self.strided_references)[:2]:
                yield RegisterTile(tuple(c for c in self.permutable if c is not last), None, None, (last,))

    def is_better_swapped(self, jam: Symbol | None, vector: Symbol | None, parallel: list[Symbol]) -> bool:
        """Returns whether the jammed loop would make better vectors than the vector loop in every way."""
        if (
            jam is None
            or vector is None
            or jam not in parallel
            or self.dominant.trips[jam] < self.costs.long_loop_iterations
        ):
            return False
        stores = writes(self.dominant.body)
        jam_strided, vector_strided = self.strided_references(jam), self.strided_references(vector)
        return jam_strided < vector_strided and (not jam_strided or _strided(stores, jam) < _strided(stores, vector))

    def strided_references(self, counter: Symbol) -> int:
        return _strided(reads(self.dominant.body) + writes(self.dominant.body), counter)

    def rank(self, vector: Symbol | None, jam: Symbol) -> int:
        """Ranks a loop for jamming, lowest first. It should share the vectors that are loaded, or else other
        operands.
        """
        shared = [element for element in reads(self.dominant.body) if jam not in symbols(element)]
        return -sum(1 + (vector in symbols(e) and e not in writes(self.dominant.body)) for e in shared)

    def with_initial_factors(self, tile: RegisterTile, *, accumulates: bool) -> RegisterTile:
        copies = 4 if accumulates or tile.jam in self.carrying else 2
        wide = tile.vector and accumulates and self.dominant.trips[tile.vector] >= 4 * self.vector_lanes(tile)
        tile = replace(
            tile, copies=min(copies, int(self.dominant.trips[tile.jam])) if tile.jam else 1, vectors=1 + bool(wide)
        )
        return min(self.blockings(tile, roughly=True), key=self.cycles)

    def variants(self, tile: RegisterTile) -> list[RegisterTile]:
        """Tries other unroll factors for as long as they gain, and returns the best of them under each blocking."""
        room = self.unit.registers - 1
        if tile.jam and tile.vector and (tile.inner or not self.is_fully_permutable):
            filling = [
                (min(12, (room - vectors) // vectors), vectors) for vectors in ((4, 3, 2) if room > 16 else (2, 3))
            ]
            series = [filling, *[[(8, 2)]] * (room > 16), [(4, 1), (8, 1)], [(2, 2), (2, 1)]]
        elif tile.jam:
            series = [[(copies, tile.vectors) for copies in (2, 4, 8) if copies > tile.copies], [(2, 1)]]
        else:
            series = [[(1, v) for v in (2, 4, 8) if v > tile.vectors], [(1, 1)]] if tile.vector else []
        if tile.jam and (known := self.dominant.constant_trips(tile.jam)) and known <= 8:
            series.append([(known, 1), (known, 2)][: 1 + bool(tile.vector)])

        def cost(option: RegisterTile) -> float:
            penalty = self.costs.row_penalty_share * (option.copies + option.vectors * self.costs.vector_penalty_weight)
            if option.jam and option.vector and coupled(self.dominant, option.jam, [option.vector]):
                # Along a diagonal, each row of tiles ends in one that is not full.
                penalty += self.widths(option)[option.vector] / self.dominant.extent(option.vector)
            return self.cycles(option) * (1 + penalty)

        best = tile
        for pairs in series:
            previous = tile
            for copies, vectors in pairs:
                option = self.within_registers(self.with_resized_blocks(replace(tile, copies=copies, vectors=vectors)))
                best = min(best, option, key=cost)
                if inf > cost(option) > cost(previous) and (copies, vectors) != (4, 1):
                    break
                previous = option
            if best.copies * best.vectors > 2 * room / 3:
                break
        return list(dict.fromkeys(self.blockings(best, roughly=False)))

    def runners_up(self, chosen: RegisterTile, ranked: Sequence[RegisterTile]) -> Iterator[Candidate]:
        """Yields the chosen tile's other blockings, and the tiles that were ranked next."""
        close = (one for one in ranked if one != chosen and self.cycles(one) < _RUNNER_UP_COST * self.cycles(chosen))
        tiled = sorted(self.variants(chosen), key=self.cycles)[1:] if self.effort == Effort.FULL else []
        options = [*tiled[:_RUNNERS_UP], *islice(close, _RUNNERS_UP)]
        yield from filter(None, (self.finish(option) for option in options if self.cycles(option) < inf))

    def within_registers(self, tile: RegisterTile) -> RegisterTile:
        """Returns the tile with fewer rows, if the TAO answers that this many would spill and fewer are faster."""
        answer = self.estimate(tile).dominant_kernel
        rows = tile.copies - ceil(answer.body.spills / tile.vectors) if answer and answer.body.spills else 0
        return min(tile, self.with_resized_blocks(replace(tile, copies=rows)), key=self.cycles) if rows > 1 else tile

    def with_resized_blocks(self, tile: RegisterTile) -> RegisterTile:
        return (
            self.packing_blocks(tile, packed=tile.packed)
            if (tile.blocks or tile.packed) and self.is_contraction(tile)
            else tile
        )

    def packing_blocks(self, tile: RegisterTile, *, packed: bool) -> RegisterTile:
        assert tile.vector
        width = self.widths(tile)[tile.vector]
        machine = self.unit.machine
        sizes = tiles.packing_blocks(
            machine, self.dominant, tile.jam, tile.copies, tile.vector, width, tile.inner, packed
        )
        return replace(tile, blocks=tuple(sizes.items()), packed=packed)

    def blockings(self, tile: RegisterTile, *, roughly: bool) -> Iterator[RegisterTile]:
        """Yields the tile with and without cache tiles and packing. `roughly` asks for only the likeliest of these."""
        plain = replace(tile, blocks=(), packed=False)
        may_pack = self.is_contraction(tile) and self.effort == Effort.FULL and self.packable(tile)
        if may_pack:
            yield self.packing_blocks(plain, packed=True)
        if may_pack and roughly and self.cycles(self.packing_blocks(plain, packed=True)) < inf:
            return
        yield plain
        if self.effort < Effort.FULL or len(self.permutable) < 2:
            return
        if self.is_contraction(tile):
            yield self.packing_blocks(plain, packed=False)
        elif not roughly or (tile.vector and self.strided_references(tile.vector)):
            memory = self.search.estimator.memory
            found = tiles.cache_tiles(memory, self.full_rank, self.start.within, plain.order, self.widths(tile))
            yield from (replace(plain, blocks=tuple(sizes.items())) for sizes in islice(found, 2 if roughly else None))

    def estimate(self, tile: RegisterTile) -> Estimate:
        """Estimates the full-rank leaves alone, as if all their tiles were full."""
        if tile not in self._estimates:
            try:
                marked = self.marked(self.arranged(self.core, tile), tile, self.full_rank)
                self._estimates[tile] = self.search.estimate(self.packed(marked, tile, self.full_rank))
            except Inapplicable:
                self._estimates[tile] = Estimate(inf, inf)
        return self._estimates[tile]

    def cycles(self, tile: RegisterTile) -> float:
        penalty = self.costs.unpacked_tile_ratio if tile.blocks and not tile.packed else 1
        return self.estimate(tile).cycles * penalty


def _strided(elements: Sequence[Element], counter: Symbol) -> int:
    """Counts the references in which the counter moves from row to row."""
    return sum(any(counter in s.symbols() for s in e.subscripts[:-1]) for e in elements if e.array.base)
