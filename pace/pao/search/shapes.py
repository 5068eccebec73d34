"""Register tiles for a perfect stretch of loops: which loop to vectorize, which to jam, and by how much.

    outer loops ... [cache tiles] [register tiles] jammed loop, vector loop, inner loops ...

Every shape is costed once with middling factors. For the best few the TAO is then asked about other factors, and
cache tiles and packing are fitted around the winners.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from pace.ir.expr import reads, writes
from pace.ir.poly import Zero, conjuncts
from pace.ir.types import Symbol
from pace.pao.check import coupled
from pace.pao.cost import lanes_of
from pace.pao.distances import carries, components, runs_backward
from pace.pao.layout import can_pack
from pace.pao.model import Model
from pace.pao.search import tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.transforms.select import Inapplicable, directive
from pace.pao.tree import Leaf, Loop, chain, counters, leaves, paths, prune, wrap
from pace.plan.model import Directive

#: How many shapes get their factors tuned, and how many loops are tried in each role.
_FINALISTS = 2
_ROLES = 3


@dataclass(frozen=True, slots=True)
class Shape:
    outer: tuple[Symbol, ...]
    jam: Symbol | None
    vector: Symbol | None
    inner: tuple[Symbol, ...]
    copies: int = 1
    vectors: int = 1
    #: Unrolling of the innermost loop, which lets gathers become transposes.
    steps: int = 1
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
    """The leading loops that may be permuted, and those of them that must keep their order among themselves."""
    for end in range(len(stretch), 0, -1):
        movable = stretch[:end]
        serial = [c for c in movable if carries(model, group, [*within, *(o for o in movable if o is not c)], c)]
        if not any(runs_backward(model, group, within, c) for c in movable if c not in serial or _is_stencil(group, c)):
            return movable, serial
    return [], []


def _is_stencil(group: Sequence[Leaf], counter: Symbol) -> bool:
    """A serial loop that moves along what is stored, unlike the loops of a sum."""
    return any(counter in s.symbols() for leaf in group for store in writes(leaf.body) for s in store.subscripts)


def _main_leaves(start: Candidate) -> list[Leaf]:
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
        self.main = _main_leaves(start)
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
            others = sorted((c for c in reversed(long_enough) if c is not vector), key=lambda c: -self.reuse_along(c))
            for jam in [None, *others[: _ROLES * (self.effort > Effort.QUICK)]]:
                rest = tuple(c for c in self.movable if c is not vector and c is not jam)
                inner = tuple(c for c in rest if c in self.serial)
                if (inner or not self.is_closed) and jam not in self.serial and (jam or vector):
                    outer = tuple(c for c in rest if c not in inner)
                    yield self.middling(Shape(outer, jam, vector, inner), accumulates=True)
                if vector and self.is_closed and (jam not in self.serial or jam is self.serial[-1]):
                    yield self.middling(Shape(rest, jam, vector, ()), accumulates=False)
        if self.is_closed and len(self.movable) > 1:
            for last in sorted(self.movable, key=self.strided_references)[:2]:
                yield Shape(tuple(c for c in self.movable if c is not last), None, None, (last,))

    def strided_references(self, counter: Symbol) -> int:
        elements = reads(self.hot.body) + writes(self.hot.body)
        return sum(any(counter in s.symbols() for s in e.subscripts[:-1]) for e in elements if e.array.base)

    def reuse_along(self, counter: Symbol) -> int:
        return sum(all(counter not in s.symbols() for s in e.subscripts) for e in reads(self.hot.body))

    def middling(self, shape: Shape, *, accumulates: bool) -> Shape:
        copies = (
            min(4 if accumulates or shape.jam in self.serial else 2, int(self.hot.trips[shape.jam])) if shape.jam else 1
        )
        wide = shape.vector and accumulates and self.hot.trips[shape.vector] >= 8 * self.vector_lanes(shape)
        shape = replace(shape, copies=copies, vectors=2 if wide else 1, steps=self.transposing_steps(shape))
        return min(self.blockings(shape, roughly=True), key=self.cycles)

    def vector_lanes(self, shape: Shape) -> int:
        return lanes_of(Loop(shape.vector, tuple(self.main), vector=True), self.unit) if shape.vector else 1

    def transposing_steps(self, shape: Shape) -> int:
        if not (shape.vector and shape.inner and self.is_closed):
            return 1
        bits = [
            element.type.bits
            for element in reads(self.hot.body)
            if any(shape.vector in s.symbols() for s in element.subscripts[:-1])
            and element.subscripts[-1].coefficient(shape.inner[-1]) == 1
        ]
        return 128 // min(bits) if bits and min(bits) in (32, 64) else 1

    def variants(self, shape: Shape) -> list[Shape]:
        """Other factors, then other cache tiles for the best of them."""
        room = self.unit.registers - 1
        if shape.jam and shape.vector and (shape.inner or not self.is_closed):
            pairs = [((room - vectors) // vectors, vectors) for vectors in (2, 3, 4)] + [(8, 1), (4, 1), (2, 2), (2, 1)]
        elif shape.jam:
            pairs = [(2, 1), (3, 1), (4, 1), (6, 1), (8, 1)]
        else:
            pairs = [(1, 1), (1, 2), (1, 4), (1, 8)] if shape.vector else []
        if shape.jam and (known := self.hot.constant_trips(shape.jam)) and known <= 8:
            pairs += [(known, 1), (known, 2)]
        tried = [replace(shape, copies=min(copies, 12), vectors=vectors) for copies, vectors in pairs]
        options = [shape, *(self.refit(option) for option in tried if shape.vector or option.vectors == 1)]
        best = min(options, key=lambda option: self.cycles(option) * (1 + 0.002 * option.copies * option.vectors))
        return list(dict.fromkeys(self.blockings(best, roughly=False)))

    def refit(self, shape: Shape) -> Shape:
        return self.panels(shape, packed=shape.packed) if shape.blocks and self.is_contraction(shape) else shape

    def is_contraction(self, shape: Shape) -> bool:
        return bool(shape.vector and shape.inner and self.is_closed)

    def panels(self, shape: Shape, *, packed: bool) -> Shape:
        assert shape.vector
        width = shape.vectors * self.vector_lanes(shape)
        sizes = tiles.panels(
            self.unit.machine, self.hot, shape.jam, shape.copies, shape.vector, width, shape.inner, packed
        )
        steps = 1 if packed else self.transposing_steps(shape)
        return replace(shape, blocks=tuple(sizes.items()), packed=packed, steps=steps)

    def blockings(self, shape: Shape, *, roughly: bool) -> Iterator[Shape]:
        plain = replace(shape, blocks=(), packed=False, steps=self.transposing_steps(shape))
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
            widths = {shape.jam: shape.copies, shape.vector: shape.vectors * self.vector_lanes(shape)}
            for sizes in tiles.boxes(self.search.estimator.memory, self.main, self.start.within, plain.order, widths):
                yield replace(plain, blocks=tuple(sizes.items()))

    def cycles(self, shape: Shape) -> float:
        """Of the main leaves alone, as if all their tiles were full."""
        if shape not in self._cycles:
            try:
                arranged = self.core.then(*self.arrangement(shape, self.hot))
                self._cycles[shape] = self.search.cycles(arranged.then(*self.marks(shape, self.main)))
            except Inapplicable:
                self._cycles[shape] = inf
        return self._cycles[shape]

    def arrangement(self, shape: Shape, leaf: Leaf, isolated: Sequence[Symbol] = ()) -> Iterator[Directive]:
        if shape.order != self.movable:
            yield directive("interchange", [leaf], shape.order)
        if shape.blocks:
            note = tiles.bounds_note(self.unit.machine, self.hot, dict(shape.blocks))
            yield directive("tile", [leaf], dict(shape.blocks), note=note)
        widths = {shape.jam: shape.copies, shape.vector: shape.vectors * self.vector_lanes(shape)}
        if shape.packed or isolated:
            lanes = shape.lanes if shape.packed or shape.vector in isolated else isolated
            yield directive("tile", [leaf], {counter: widths[counter] for counter in lanes})

    def marks(self, shape: Shape, group: Sequence[Leaf]) -> Iterator[Directive]:
        factors = {
            shape.jam: shape.copies,
            shape.vector: shape.vectors,
            shape.inner[-1] if shape.inner else None: shape.steps,
        }
        if unrolled := {counter: factor for counter, factor in factors.items() if counter and factor > 1}:
            yield directive("unroll", group[:1], unrolled)
        if shape.vector:
            yield directive("vectorize", group[:1], [shape.vector])
        if shape.packed:
            scopes = [f"{counter.name}/{size}" for counter, size in shape.blocks]
            reduction = [counter for counter, _ in shape.blocks].index(shape.inner[0])
            for lane, scope in zip(shape.lanes, (scopes[reduction], scopes[-1]), strict=True):
                yield directive("pack", group, [lane], inside=scope)

    def finish(self, shape: Shape) -> Candidate | None:
        """The shape for all leaves, with edges apart from full tiles where the bounds call for it; None if illegal."""
        if self.cycles(shape) == inf:
            return None
        try:
            candidate = self.start.then(*self.arrangement(shape, self.hot))
            tied = {
                lane: None
                for leaf, path in paths(candidate.tree)
                for lane in shape.lanes
                if coupled(leaf, lane, counters(path)[counters(path).index(lane) + 1 :])
            }
            if tied or (shape.lanes and len(self.main) < len(self.start.leaves)):
                return self.with_edges(shape, [lane for lane in shape.lanes if lane in tied])
            candidate = candidate.then(*self.marks(shape, self.main))
        except Inapplicable:
            return None
        return candidate if self.is_usable(candidate) else None

    def is_usable(self, candidate: Candidate) -> bool:
        return self.search.is_legal(candidate) and can_pack(self.search.model, candidate.tree)

    def with_edges(self, shape: Shape, tied: list[Symbol]) -> Candidate | None:
        if self.effort == Effort.QUICK or not tied:
            return None
        candidate = self.start.then(*self.arrangement(shape, self.hot, tied))
        if not self.search.is_legal(candidate):
            return None
        candidate = candidate.then(directive("isolate", self.main, tied))
        depth = counters(next(paths(candidate.tree))[1]).index(shape.lanes[0])
        inside = candidate.at_depth(depth)
        present = [
            leaf
            for leaf in inside.leaves
            if leaf.name.endswith(".core") or not self.search.model.solver.is_empty(leaf.domain)
        ]
        groups = components(self.search.model, present, inside.within)
        cores = [group for group in groups if any(leaf.name.endswith(".core") for leaf in group)]
        if any(not leaf.name.endswith(".core") for group in cores for leaf in group):
            return None
        candidate = inside.then(distribution(groups, shape.lanes[0])) if len(inside.leaves) > 1 else inside
        for node in candidate.body:
            group = leaves([node])
            if group[0].name.endswith(".core"):
                candidate = candidate.then(*self.marks(shape, group))
            else:
                edge = self.search.best(Candidate(wrap(inside.outer, (node,)), depth), Effort.QUICK)
                candidate = candidate.then(*edge.directives)
        candidate = candidate.at_depth(self.start.depth)
        return candidate if self.is_usable(candidate) else None
