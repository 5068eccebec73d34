"""Gives a perfect stretch of loops a shape: the directives for its order, tiles, vectors, packing and edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import Zero, conjuncts
from pace.ir.types import Symbol
from pace.pao.cost.estimate import lanes_of
from pace.pao.model.distances import components, may_share, runs_backward
from pace.pao.model.legality import coupled
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Tree, chain, counters, leaves, loops, paths, wrap
from pace.pao.search import tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.storage.layout import can_pack
from pace.pao.transforms.select import Inapplicable, directive, path_to
from pace.tao.vectorize.transposes import transposed_width


@dataclass(frozen=True, slots=True)
class RegisterTile:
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


def roles(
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


class PerfectBand:
    def __init__(self, search: Searcher, start: Candidate, effort: Effort) -> None:
        self.search, self.start, self.effort = search, start, effort
        self.unit, self.costs = search.estimator.unit, search.estimator.costs
        self.main = main_leaves(start)
        self.hot = max(self.main, key=lambda leaf: leaf.weight)
        self.stretch = counters(chain(start.loop))
        self.movable, self.serial = roles(search.model, self.main, start.within, self.stretch)
        #: Whether the loops that may be permuted reach all the way in.
        self.is_closed = len(self.movable) == len(self.stretch) and chain(start.loop)[-1].is_innermost

    def vector_lanes(self, shape: RegisterTile) -> int:
        return lanes_of(Loop(shape.vector, tuple(self.main), vector=True), self.unit) if shape.vector else 1

    def widths(self, shape: RegisterTile) -> dict[Symbol | None, int]:
        return {shape.jam: shape.copies, shape.vector: shape.vectors * self.vector_lanes(shape)}

    def is_contraction(self, shape: RegisterTile) -> bool:
        return bool(shape.vector and shape.inner and self.is_closed)

    def arranged(self, start: Candidate, shape: RegisterTile, isolated: Sequence[Symbol] = ()) -> Candidate:
        """The loops in their order, with their tiles."""
        hot, sizes = [self.hot], dict(shape.blocks)
        if shape.order != self.movable:
            start = start.then(directive("interchange", hot, shape.order))
        if sizes:
            note = tiles.bounds_note(self.unit.machine, self.hot)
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

    def marked(self, candidate: Candidate, shape: RegisterTile, group: Sequence[Leaf]) -> Candidate:
        factors = {shape.jam: shape.copies, shape.vector: shape.vectors}
        unrolled = {counter: factor for counter, factor in factors.items() if counter and factor > 1}
        marks = [directive("unroll", group[:1], unrolled)] if unrolled else []
        if shape.vector:
            marks.append(directive("vectorize", group[:1], [shape.vector]))
            vector = path_to(candidate.tree, marks[-1], shape.vector.name)[-1]
            for loop in (loop for loop, _ in loops(vector.body) if loop.is_innermost and not shape.packed):
                body = [instruction for leaf in leaves(loop.body) for instruction in leaf.body]
                if (width := transposed_width(body, shape.vector, loop.counter)) > 1:
                    marks.append(directive("unroll", leaves(loop.body)[:1], {loop.counter: width}))
        return candidate.then(*marks)

    def packed(self, candidate: Candidate, shape: RegisterTile, group: Sequence[Leaf]) -> Candidate:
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
        for lane, scope in zip(shape.lanes, (outside, scopes[-1]), strict=True):
            if lane in self.packable(shape):
                candidate = candidate.then(directive("pack", group, [lane], inside=scope))
        return candidate

    def packable(self, shape: RegisterTile) -> list[Symbol]:
        """The lane loops that have an operand which the other one reuses."""
        operands = [symbols(e) for e in reads(self.hot.body) if e.array.base and e not in writes(self.hot.body)]
        pairs = zip(shape.lanes, shape.lanes[::-1], strict=True)
        return [lane for lane, other in pairs if any(lane in used and other not in used for used in operands)]

    def finish(self, shape: RegisterTile) -> Candidate | None:
        """The shape for all leaves, with edges apart from full tiles where the bounds call for it; None if illegal."""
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

    def with_edges(self, shape: RegisterTile, tied: list[Symbol]) -> Candidate | None:
        if self.effort == Effort.QUICK:
            return None
        candidate = self.arranged(self.start, shape, tied).then(directive("isolate", self.main, tied))
        return self.parted(candidate, shape, [f"{leaf.name}.core" for leaf in self.main])

    def parted(self, candidate: Candidate, shape: RegisterTile, cores: list[str]) -> Candidate | None:
        """Gives the shape to the cores, in loops of their own, and to the other leaves what suits them."""
        if not self.search.is_legal(candidate):
            return None
        depth = counters(next(paths(candidate.tree))[1]).index(shape.lanes[0])
        inside, model = candidate.at_depth(depth), self.search.model
        present = [leaf for leaf in inside.leaves if leaf.name in cores or not model.bridge.is_empty(leaf.domain)]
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

    def like_core(self, edge: Candidate, shape: RegisterTile) -> Candidate | None:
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


def _is_tied(tree: Tree, lane: Symbol, inner: Sequence[Symbol] = ()) -> bool:
    """Whether the bounds of the loops inside the lane loop, or of these among them, depend on it."""
    return any(
        coupled(leaf, lane, inner or counters(path)[counters(path).index(lane) + 1 :]) for leaf, path in paths(tree)
    )
