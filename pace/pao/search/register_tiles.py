"""Register tiles for a perfect stretch of loops: which loop to vectorize, which to jam, and by how much.

    outer loops ... [cache tiles] [register tiles] jammed loop, vector loop, inner loops ...

Every shape is costed once with middling factors. For the best few the TAO is then asked about other factors, and
cache tiles and packing are fitted around the winners.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from pace.pao.search.perfect_band import PerfectBand, RegisterTile, roles
from pace.pao.transforms.select import Inapplicable

#: How many shapes get their factors tuned, and how many loops are tried in each role.
_FINALISTS = 2
_ROLES = 3
#: Once one register tile has been found, others are tuned only if they cost at most this many times the cheapest.
_FINALIST_COST = 1.4
#: How many more shapes and tilings a learned model may choose from, and how much dearer they may look.
_RIVALS, _RIVAL_COST = 3, 2.5


def may_reorder_freely(model: Model, start: Candidate) -> bool:
    """Whether the shapes of this perfect nest leave nothing to find by keeping its outer loop or by skewing."""
    stretch = counters(chain(start.loop))
    movable, serial = roles(model, start.leaves, start.within, stretch)
    return len(movable) == len(stretch) and not set(stretch[-2:]) <= set(serial)


def register_tiles(search: Searcher, start: Candidate, effort: Effort) -> Iterator[Candidate]:
    tiler = _Tiler(search, start, effort)
    ranked = sorted(tiler.shapes(), key=tiler.cycles)
    found = 0
    for shape in ranked[: 3 * _FINALISTS]:
        if tiler.cycles(shape) == inf or (found and tiler.cycles(shape) > _FINALIST_COST * tiler.cycles(ranked[0])):
            return
        variants = [shape] if effort == Effort.QUICK else sorted(tiler.variants(shape), key=tiler.cycles)
        finished = next(
            filter(None, (tiler.finish(variant) for variant in variants[:3] if tiler.cycles(variant) < inf)), None
        )
        if finished:
            search.note(finished, partial(tiler.others, shape, ranked))
            yield finished
            found += 1
            if found == (_FINALISTS if effort == Effort.FULL else 1):
                return


class _Tiler(PerfectBand):
    def __init__(self, search: Searcher, start: Candidate, effort: Effort) -> None:
        super().__init__(search, start, effort)
        self.core = Candidate(prune(start.tree, [leaf.name for leaf in self.main]), start.depth)
        self._estimates: dict[RegisterTile, Estimate] = {}

    def shapes(self) -> Iterator[RegisterTile]:
        long_enough = [c for c in self.movable if self.hot.trips[c] >= 2 and c not in self.hot.tiles]
        free = sorted((c for c in reversed(long_enough) if c not in self.serial), key=self.strided_references)
        for vector in [*free[:_ROLES], None]:
            others = sorted((c for c in reversed(long_enough) if c is not vector), key=partial(self.rank, vector))
            for jam in [None, *others[: _ROLES * (self.effort > Effort.QUICK)]]:
                rest = tuple(c for c in self.movable if c is not vector and c is not jam)
                inner = tuple(c for c in rest if c in self.serial)
                if self.is_mirrored(jam, vector, free):
                    continue
                if (inner or not self.is_closed) and jam not in self.serial and (jam or vector):
                    outer = tuple(c for c in rest if c not in inner)
                    yield self.middling(RegisterTile(outer, jam, vector, inner), accumulates=True)
                if vector and self.is_closed and (jam not in self.serial or jam is self.serial[-1]):
                    yield self.middling(RegisterTile(rest, jam, vector, ()), accumulates=False)
        if self.is_closed and self.hot.statement in self.search.model.updates:
            for vector in (c for c in long_enough if c in self.serial and not self.strided_references(c)):
                for jam in [None, *(free[:1] if self.effort > Effort.QUICK else ())]:
                    rest = tuple(c for c in self.movable if c is not vector and c is not jam)
                    yield RegisterTile(rest, jam, vector, (), copies=4 if jam else 1, vectors=1 if jam else 4)
        if self.is_closed and len(self.movable) > 1:
            for last in sorted(self.movable, key=self.strided_references)[:2]:
                yield RegisterTile(tuple(c for c in self.movable if c is not last), None, None, (last,))

    def is_mirrored(self, jam: Symbol | None, vector: Symbol | None, free: list[Symbol]) -> bool:
        """Whether the jammed loop would make better vectors in every way."""
        if jam is None or vector is None or jam not in free or self.hot.trips[jam] < self.costs.long_loop_iterations:
            return False
        stores = writes(self.hot.body)
        mine, its = self.strided_references(jam), self.strided_references(vector)
        return mine < its and (not mine or _strided(stores, jam) < _strided(stores, vector))

    def strided_references(self, counter: Symbol) -> int:
        return _strided(reads(self.hot.body) + writes(self.hot.body), counter)

    def rank(self, vector: Symbol | None, jam: Symbol) -> int:
        """Less is better: a jammed loop should share the vectors that are loaded, or else other operands."""
        shared = [element for element in reads(self.hot.body) if jam not in symbols(element)]
        return -sum(1 + (vector in symbols(e) and e not in writes(self.hot.body)) for e in shared)

    def middling(self, shape: RegisterTile, *, accumulates: bool) -> RegisterTile:
        copies = 4 if accumulates or shape.jam in self.serial else 2
        wide = shape.vector and accumulates and self.hot.trips[shape.vector] >= 4 * self.vector_lanes(shape)
        shape = replace(
            shape, copies=min(copies, int(self.hot.trips[shape.jam])) if shape.jam else 1, vectors=1 + bool(wide)
        )
        return min(self.blockings(shape, roughly=True), key=self.cycles)

    def variants(self, shape: RegisterTile) -> list[RegisterTile]:
        """Other factors for as long as the TAO says that they pay, then other cache tiles for the best of them."""
        room = self.unit.registers - 1
        if shape.jam and shape.vector and (shape.inner or not self.is_closed):
            filling = [
                (min(12, (room - vectors) // vectors), vectors) for vectors in ((4, 3, 2) if room > 16 else (2, 3))
            ]
            series = [filling, *[[(8, 2)]] * (room > 16), [(4, 1), (8, 1)], [(2, 2), (2, 1)]]
        elif shape.jam:
            series = [[(copies, shape.vectors) for copies in (2, 4, 8) if copies > shape.copies], [(2, 1)]]
        else:
            series = [[(1, v) for v in (2, 4, 8) if v > shape.vectors], [(1, 1)]] if shape.vector else []
        if shape.jam and (known := self.hot.constant_trips(shape.jam)) and known <= 8:
            series.append([(known, 1), (known, 2)][: 1 + bool(shape.vector)])

        def cost(option: RegisterTile) -> float:
            doubt = self.costs.row_penalty_share * (option.copies + option.vectors * self.costs.vector_penalty_weight)
            if option.jam and option.vector and coupled(self.hot, option.jam, [option.vector]):
                # Along a diagonal, each row of tiles ends in one that is not full.
                doubt += self.widths(option)[option.vector] / self.hot.extent(option.vector)
            return self.cycles(option) * (1 + doubt)

        best = shape
        for pairs in series:
            previous = shape
            for copies, vectors in pairs:
                option = self.within_registers(self.refit(replace(shape, copies=copies, vectors=vectors)))
                best = min(best, option, key=cost)
                if inf > cost(option) > cost(previous) and (copies, vectors) != (4, 1):
                    break
                previous = option
            if best.copies * best.vectors > 2 * room / 3:
                break
        return list(dict.fromkeys(self.blockings(best, roughly=False)))

    def others(self, chosen: RegisterTile, ranked: Sequence[RegisterTile]) -> Iterator[Candidate]:
        """The chosen shape's other cache tiles, and the shapes that came next."""
        close = (one for one in ranked if one != chosen and self.cycles(one) < _RIVAL_COST * self.cycles(chosen))
        tiled = sorted(self.variants(chosen), key=self.cycles)[1:] if self.effort == Effort.FULL else []
        options = [*tiled[:_RIVALS], *islice(close, _RIVALS)]
        yield from filter(None, (self.finish(option) for option in options if self.cycles(option) < inf))

    def within_registers(self, shape: RegisterTile) -> RegisterTile:
        """With fewer rows, if the TAO answers that this many would spill."""
        answer = self.estimate(shape).hottest
        rows = shape.copies - ceil(answer.body.spills / shape.vectors) if answer and answer.body.spills else 0
        return min(shape, self.refit(replace(shape, copies=rows)), key=self.cycles) if rows > 1 else shape

    def refit(self, shape: RegisterTile) -> RegisterTile:
        return (
            self.panels(shape, packed=shape.packed)
            if (shape.blocks or shape.packed) and self.is_contraction(shape)
            else shape
        )

    def panels(self, shape: RegisterTile, *, packed: bool) -> RegisterTile:
        assert shape.vector
        width = self.widths(shape)[shape.vector]
        machine = self.unit.machine
        sizes = tiles.panels(machine, self.hot, shape.jam, shape.copies, shape.vector, width, shape.inner, packed)
        return replace(shape, blocks=tuple(sizes.items()), packed=packed)

    def blockings(self, shape: RegisterTile, *, roughly: bool) -> Iterator[RegisterTile]:
        plain = replace(shape, blocks=(), packed=False)
        may_pack = self.is_contraction(shape) and self.effort == Effort.FULL and self.packable(shape)
        if may_pack:
            yield self.panels(plain, packed=True)
        if may_pack and roughly and self.cycles(self.panels(plain, packed=True)) < inf:
            return
        yield plain
        if self.effort < Effort.FULL or len(self.movable) < 2:
            return
        if self.is_contraction(shape):
            yield self.panels(plain, packed=False)
        elif not roughly or (shape.vector and self.strided_references(shape.vector)):
            memory = self.search.estimator.memory
            found = tiles.boxes(memory, self.main, self.start.within, plain.order, self.widths(shape))
            yield from (replace(plain, blocks=tuple(sizes.items())) for sizes in islice(found, 2 if roughly else None))

    def estimate(self, shape: RegisterTile) -> Estimate:
        """Of the main leaves alone, as if all their tiles were full."""
        if shape not in self._estimates:
            try:
                marked = self.marked(self.arranged(self.core, shape), shape, self.main)
                self._estimates[shape] = self.search.estimate(self.packed(marked, shape, self.main))
            except Inapplicable:
                self._estimates[shape] = Estimate(inf, inf)
        return self._estimates[shape]

    def cycles(self, shape: RegisterTile) -> float:
        penalty = self.costs.unpacked_tile_ratio if shape.blocks and not shape.packed else 1
        return self.estimate(shape).cycles * penalty


def _strided(elements: Sequence[Element], counter: Symbol) -> int:
    return sum(any(counter in s.symbols() for s in e.subscripts[:-1]) for e in elements if e.array.base)
