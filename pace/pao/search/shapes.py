"""Register tiles for a perfect stretch of loops: which loop to vectorize, which to jam, and by how much.

    outer loops ... [cache tiles] [register tiles] jammed loop, vector loop, inner loops ...

Every shape is costed once with middling factors. For the best few the TAO is then asked about other factors, and
cache tiles and packing are fitted around the winners.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf

from pace.ir.expr import Element, reads, symbols, writes
from pace.ir.poly import Zero, conjuncts
from pace.ir.types import Symbol
from pace.pao.check import coupled
from pace.pao.cost import lanes_of
from pace.pao.distances import components, may_share, runs_backward
from pace.pao.layout import can_pack
from pace.pao.model import Model
from pace.pao.search import tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.transforms.select import Inapplicable, directive, path_to
from pace.pao.tree import Leaf, Loop, Tree, chain, counters, leaves, loops, paths, prune, wrap
from pace.tao.transposes import transposed_width

#: How many shapes get their factors tuned, and how many loops are tried in each role.
_FINALISTS = 2
_ROLES = 3
#: A loop of this many iterations fills vectors well.
_LONG = 32
#: Tiles shorten the rows that prefetchers follow. Problems are often larger than the sample, where that costs more.
_TILE_DOUBT = 1.15
#: Each row of a register tile is one more stream for the first cache and TLB, and widens triangular edges.
_ROW_DOUBT = 0.015


@dataclass(frozen=True, slots=True)
class Shape:
    outer: tuple[Symbol, ...]
    jam: Symbol | None
    vector: Symbol | None
    inner: tuple[Symbol, ...]
    copies: int = 1
    vectors: int = 1
    #: Cache tiles, outermost first, and whether operands are packed in them.
    blocks: tuple[tuple[Symbol, int], ...] = ()
    packed: bool = False

    @property
    def lanes(self) -> list[Symbol]:
        return [counter for counter in (self.jam, self.vector) if counter]

    @property
    def order(self) -> list[Symbol]:
        return [*self.outer, *self.lanes, *self.inner]


def may_reorder_freely(model: Model, start: Candidate) -> bool:
    """Whether the shapes of this perfect nest leave nothing to find by keeping its outer loop or by skewing."""
    stretch = counters(chain(start.loop))
    movable, serial = _roles(model, start.leaves, start.within, stretch)
    return len(movable) == len(stretch) and not set(stretch[-2:]) <= set(serial)


def _roles(
    model: Model, group: list[Leaf], within: list[Symbol], stretch: list[Symbol]
) -> tuple[list[Symbol], list[Symbol]]:
    """The leading loops that may be permuted, and those of them whose iterations cannot all run at once."""
    for end in range(len(stretch), 0, -1):
        movable = stretch[:end]
        serial = [c for c in movable if not may_share(model, group, [*within, *(o for o in movable if o is not c)], c)]
        if not any(runs_backward(model, group, within, c) for c in movable if c not in serial or _is_stencil(group, c)):
            return movable, serial
    return [], []


def _is_stencil(group: Sequence[Leaf], counter: Symbol) -> bool:
    """A serial loop that moves along what is stored, unlike the loops of a sum."""
    return any(counter in s.symbols() for leaf in group for store in writes(leaf.body) for s in store.subscripts)


def main_leaves(start: Candidate) -> list[Leaf]:
    """Not those that fusion pinned to one iteration of a loop."""
    free = [leaf for leaf in start.leaves if not any(isinstance(part, Zero) for part in conjuncts(leaf.domain))]
    return free if free and chain(start.loop)[-1].is_innermost else start.leaves


def register_tiles(search: Searcher, start: Candidate, effort: Effort) -> Iterator[Candidate]:
    tiler = _Tiler(search, start, effort)
    ranked = sorted(tiler.shapes(), key=tiler.cycles)
    found = 0
    for shape in ranked[: 3 * _FINALISTS]:
        if tiler.cycles(shape) == inf or (found and tiler.cycles(shape) > 1.4 * tiler.cycles(ranked[0])):
            return
        variants = [shape] if effort == Effort.QUICK else sorted(tiler.variants(shape), key=tiler.cycles)
        finished = next(filter(None, map(tiler.finish, variants[:3])), None)
        if finished:
            yield finished
            found += 1
            if found == (_FINALISTS if effort == Effort.FULL else 1):
                return


class _Tiler:
    def __init__(self, search: Searcher, start: Candidate, effort: Effort) -> None:
        self.search, self.start, self.effort = search, start, effort
        self.unit = search.estimator.unit
        self.main = main_leaves(start)
        self.hot = max(self.main, key=lambda leaf: leaf.weight)
        self.stretch = counters(chain(start.loop))
        self.movable, self.serial = _roles(search.model, self.main, start.within, self.stretch)
        self.is_closed = len(self.movable) == len(self.stretch) and chain(start.loop)[-1].is_innermost
        self.core = Candidate(prune(start.tree, [leaf.name for leaf in self.main]), start.depth)
        self._cycles: dict[Shape, float] = {}

    def shapes(self) -> Iterator[Shape]:
        long_enough = [c for c in self.movable if self.hot.trips[c] >= 2 and c not in self.hot.tiles]
        free = sorted((c for c in long_enough if c not in self.serial), key=self.strided_references)
        for vector in [*free[:_ROLES], None]:
            others = sorted((c for c in reversed(long_enough) if c is not vector), key=partial(self.rank, vector))
            for jam in [None, *others[: _ROLES * (self.effort > Effort.QUICK)]]:
                rest = tuple(c for c in self.movable if c is not vector and c is not jam)
                inner = tuple(c for c in rest if c in self.serial)
                if self.is_mirrored(jam, vector, free):
                    continue
                if (inner or not self.is_closed) and jam not in self.serial and (jam or vector):
                    outer = tuple(c for c in rest if c not in inner)
                    yield self.middling(Shape(outer, jam, vector, inner), accumulates=True)
                if vector and self.is_closed and (jam not in self.serial or jam is self.serial[-1]):
                    yield self.middling(Shape(rest, jam, vector, ()), accumulates=False)
        if self.is_closed and self.hot.statement in self.search.model.updates:
            for vector in (c for c in long_enough if c in self.serial and not self.strided_references(c)):
                for jam in [None, *(free[:1] if self.effort > Effort.QUICK else ())]:
                    rest = tuple(c for c in self.movable if c is not vector and c is not jam)
                    yield Shape(rest, jam, vector, (), copies=4 if jam else 1, vectors=1 if jam else 4)
        if self.is_closed and len(self.movable) > 1:
            for last in sorted(self.movable, key=self.strided_references)[:2]:
                yield Shape(tuple(c for c in self.movable if c is not last), None, None, (last,))

    def is_mirrored(self, jam: Symbol | None, vector: Symbol | None, free: list[Symbol]) -> bool:
        """Whether the jammed loop would make better vectors in every way."""
        if jam is None or vector is None or jam not in free or self.hot.trips[jam] < _LONG:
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

    def middling(self, shape: Shape, *, accumulates: bool) -> Shape:
        copies = 4 if accumulates or shape.jam in self.serial else 2
        wide = shape.vector and accumulates and self.hot.trips[shape.vector] >= 4 * self.vector_lanes(shape)
        shape = replace(
            shape, copies=min(copies, int(self.hot.trips[shape.jam])) if shape.jam else 1, vectors=1 + bool(wide)
        )
        return min(self.blockings(shape, roughly=True), key=self.cycles)

    def vector_lanes(self, shape: Shape) -> int:
        return lanes_of(Loop(shape.vector, tuple(self.main), vector=True), self.unit) if shape.vector else 1

    def widths(self, shape: Shape) -> dict[Symbol | None, int]:
        return {shape.jam: shape.copies, shape.vector: shape.vectors * self.vector_lanes(shape)}

    def variants(self, shape: Shape) -> list[Shape]:
        """Other factors for as long as the TAO says that they pay, then other cache tiles for the best of them."""
        room = self.unit.registers - 1
        if shape.jam and shape.vector and (shape.inner or not self.is_closed):
            filling = [
                (min(12, (room - vectors) // vectors), vectors) for vectors in ((4, 3, 2) if room > 16 else (2, 3))
            ]
            series = [filling, [(4, 1), (8, 1)], [(2, 2), (2, 1)]]
        elif shape.jam:
            series = [[(copies, shape.vectors) for copies in (2, 4, 8) if copies > shape.copies], [(2, 1)]]
        else:
            series = [[(1, v) for v in (2, 4, 8) if v > shape.vectors], [(1, 1)]] if shape.vector else []
        if shape.jam and (known := self.hot.constant_trips(shape.jam)) and known <= 8:
            series.append([(known, 1), (known, 2)][: 1 + bool(shape.vector)])

        def cost(option: Shape) -> float:
            return self.cycles(option) * (1 + _ROW_DOUBT * option.copies + 0.002 * option.vectors)

        best = shape
        for pairs in series:
            previous = shape
            for copies, vectors in pairs:
                option = self.refit(replace(shape, copies=copies, vectors=vectors))
                best = min(best, option, key=cost)
                if inf > cost(option) > cost(previous) and (copies, vectors) != (4, 1):
                    break
                previous = option
            if best.copies * best.vectors > room / 2:
                break
        return list(dict.fromkeys(self.blockings(best, roughly=False)))

    def refit(self, shape: Shape) -> Shape:
        return (
            self.panels(shape, packed=shape.packed)
            if (shape.blocks or shape.packed) and self.is_contraction(shape)
            else shape
        )

    def is_contraction(self, shape: Shape) -> bool:
        return bool(shape.vector and shape.inner and self.is_closed)

    def panels(self, shape: Shape, *, packed: bool) -> Shape:
        assert shape.vector
        width = self.widths(shape)[shape.vector]
        machine = self.unit.machine
        sizes = tiles.panels(machine, self.hot, shape.jam, shape.copies, shape.vector, width, shape.inner, packed)
        return replace(shape, blocks=tuple(sizes.items()), packed=packed)

    def blockings(self, shape: Shape, *, roughly: bool) -> Iterator[Shape]:
        plain = replace(shape, blocks=(), packed=False)
        may_pack = self.is_contraction(shape) and shape.jam and self.effort == Effort.FULL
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

    def cycles(self, shape: Shape) -> float:
        """Of the main leaves alone, as if all their tiles were full."""
        if shape not in self._cycles:
            try:
                marked = self.marked(self.arranged(self.core, shape), shape, self.main)
                doubt = _TILE_DOUBT if shape.blocks and not shape.packed else 1
                self._cycles[shape] = doubt * self.search.cycles(self.packed(marked, shape, self.main))
            except Inapplicable:
                self._cycles[shape] = inf
        return self._cycles[shape]

    def arranged(self, start: Candidate, shape: Shape, isolated: Sequence[Symbol] = ()) -> Candidate:
        """The loops in their order, with their tiles."""
        hot, sizes = [self.hot], dict(shape.blocks)
        if shape.order != self.movable:
            start = start.then(directive("interchange", hot, shape.order))
        if sizes:
            note = tiles.bounds_note(self.unit.machine, self.hot, sizes)
            start = start.then(directive("tile", hot, sizes, note=note))
            present = counters(chain(start.loop))
            blocks = [counter for counter in present if counter not in self.stretch]
            passed = [lane for lane in shape.lanes if present.index(lane) < present.index(blocks[0])]
            if passed and self.is_contraction(shape):
                start = start.then(directive("interchange", hot, [*blocks, *passed]))
        if shape.packed or isolated:
            lanes = shape.lanes if shape.packed or shape.vector in isolated else isolated
            start = start.then(directive("tile", hot, {counter: self.widths(shape)[counter] for counter in lanes}))
        return start

    def marked(self, candidate: Candidate, shape: Shape, group: Sequence[Leaf]) -> Candidate:
        factors = {shape.jam: shape.copies, shape.vector: shape.vectors}
        unrolled = {counter: factor for counter, factor in factors.items() if counter and factor > 1}
        marks = [directive("unroll", group[:1], unrolled)] if unrolled else []
        if shape.vector:
            marks.append(directive("vectorize", group[:1], [shape.vector]))
            vector = path_to(candidate.tree, marks[-1], shape.vector.name)[-1]
            for loop in (loop for loop, _ in loops(vector.body) if loop.is_innermost and not shape.packed):
                body = [action for leaf in leaves(loop.body) for action in leaf.body]
                if (width := transposed_width(body, shape.vector, loop.counter)) > 1:
                    marks.append(directive("unroll", leaves(loop.body)[:1], {loop.counter: width}))
        return candidate.then(*marks)

    def packed(self, candidate: Candidate, shape: Shape, group: Sequence[Leaf]) -> Candidate:
        """The vector loop's operands are packed in the innermost cache tile, the jammed loop's outside that."""
        if not shape.packed:
            return candidate
        path = next(path for leaf, path in paths(candidate.tree) if leaf.name == group[0].name)
        scopes = [
            loop.name for loop in path[self.start.depth : counters(path).index(shape.lanes[0]) - len(shape.lanes)]
        ]
        if not scopes:
            raise Inapplicable("there is no loop to pack in")
        outside = scopes[max(0, len(scopes) - 1 - (shape.vector in dict(shape.blocks)))]
        operands = [symbols(e) for e in reads(self.hot.body) if e.array.base and e not in writes(self.hot.body)]
        for lane, other, scope in zip(shape.lanes, shape.lanes[::-1], (outside, scopes[-1]), strict=True):
            if any(lane in mentioned and other not in mentioned for mentioned in operands):
                candidate = candidate.then(directive("pack", group, [lane], inside=scope))
        return candidate

    def finish(self, shape: Shape) -> Candidate | None:
        """The shape for all leaves, with edges apart from full tiles where the bounds call for it; None if illegal."""
        if self.cycles(shape) == inf:
            return None
        try:
            candidate = self.arranged(self.start, shape)
            tied = [lane for lane in shape.lanes if _is_tied(candidate.tree, lane)]
            if tied:
                return self.with_edges(shape, tied)
            if shape.lanes and len(self.main) < len(self.start.leaves):
                return self.parted(candidate, shape, [leaf.name for leaf in self.main])
            candidate = self.packed(self.marked(candidate, shape, self.main), shape, self.main)
        except Inapplicable:
            return None
        return candidate if self.is_usable(candidate) else None

    def is_usable(self, candidate: Candidate) -> bool:
        return self.search.is_legal(candidate) and can_pack(self.search.model, candidate.tree)

    def with_edges(self, shape: Shape, tied: list[Symbol]) -> Candidate | None:
        if self.effort == Effort.QUICK:
            return None
        candidate = self.arranged(self.start, shape, tied).then(directive("isolate", self.main, tied))
        return self.parted(candidate, shape, [f"{leaf.name}.core" for leaf in self.main])

    def parted(self, candidate: Candidate, shape: Shape, cores: list[str]) -> Candidate | None:
        """Gives the shape to the cores, in loops of their own, and to the other leaves what suits them."""
        if not self.search.is_legal(candidate):
            return None
        depth = counters(next(paths(candidate.tree))[1]).index(shape.lanes[0])
        inside, model = candidate.at_depth(depth), self.search.model
        present = [leaf for leaf in inside.leaves if leaf.name in cores or not model.solver.is_empty(leaf.domain)]
        groups = components(model, present, inside.within)
        if any(len({leaf.name in cores for leaf in group}) > 1 for group in groups):
            return None
        candidate = inside.then(distribution(groups, shape.lanes[0])) if len(inside.leaves) > 1 else inside
        sharing: list[Leaf] = []
        for node in candidate.body[: len(groups)]:
            group, edge = leaves([node]), Candidate(wrap(inside.outer, (node,)), depth)
            if group[0].name in cores:
                candidate, sharing = self.marked(candidate, shape, group), [*group, *sharing]
            elif shape.packed and (like := self.like_core(edge, shape)):
                candidate, sharing = candidate.then(*like.directives), [*sharing, *group]
            else:
                candidate = candidate.then(*self.search.best(edge, Effort.QUICK).directives)
        candidate = self.packed(candidate, shape, sharing).at_depth(self.start.depth)
        return candidate if self.is_usable(candidate) else None

    def like_core(self, edge: Candidate, shape: Shape) -> Candidate | None:
        """An edge with the core's vectors, so that it can read the same packed operands."""
        statements = {leaf.statement for leaf in self.main}
        if (
            not shape.vector
            or _is_tied(edge.tree, shape.vector)
            or any(e.statement not in statements for e in edge.leaves)
        ):
            return None
        vectors = shape.vectors if not _is_tied(edge.tree, shape.lanes[0], [shape.vector]) else 1
        like = self.marked(edge, replace(shape, copies=1, vectors=vectors), edge.leaves)
        return like if self.search.is_legal(like) else None


def _strided(elements: Sequence[Element], counter: Symbol) -> int:
    return sum(any(counter in s.symbols() for s in e.subscripts[:-1]) for e in elements if e.array.base)


def _is_tied(tree: Tree, lane: Symbol, inner: Sequence[Symbol] = ()) -> bool:
    """Whether the bounds of the loops inside the lane loop, or of these among them, depend on it."""
    return any(
        coupled(leaf, lane, inner or counters(path)[counters(path).index(lane) + 1 :]) for leaf, path in paths(tree)
    )
