"""This module turns a register tile for a perfect band into directives.

They set the band's loop order, cache tiles, unrolling, vectors and packing, and isolate its boundary pieces.
"""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import Zero, conjuncts
from pace.ir.types import Symbol
from pace.pao.cost.estimate import lanes_of
from pace.pao.model.distances import components, is_parallel, runs_backward
from pace.pao.model.legality import coupled
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Tree, chain, counters, dominant_leaf, leaves, loops, paths, wrap
from pace.pao.search import tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.storage.layout import can_pack
from pace.pao.transforms.select import Inapplicable, directive, path_to
from pace.support.records import Frozen, replace
from pace.tao.vectorize.transposes import transposed_width


class RegisterTile(Frozen, frozen=True):
    """A register tile orders a band's loops as outer, jam, vector, inner, and gives the cache tiles around them.

    The jammed loop has `copies` copies, and the vector loop has `vectors` vectors in each of them.
    """

    outer: tuple[Symbol, ...]
    jam: Symbol | None
    vector: Symbol | None
    inner: tuple[Symbol, ...]
    copies: int = 1
    vectors: int = 1
    #: These are the cache tiles, outermost first, and whether operands are packed in them.
    blocks: tuple[tuple[Symbol, int], ...] = ()
    packed: bool = False

    @property
    def lanes(self) -> list[Symbol]:
        """Returns the loops whose iterations are interleaved: the jammed one and the vector one."""
        return [counter for counter in (self.jam, self.vector) if counter]

    @property
    def order(self) -> list[Symbol]:
        return [*self.outer, *self.lanes, *self.inner]


def classify_loops(
    model: Model, group: list[Leaf], within: list[Symbol], band: list[Symbol]
) -> tuple[list[Symbol], list[Symbol]]:
    """Returns the longest prefix of the band that may be permuted, and those of its loops that carry dependences.

    A loop counts as carrying if it is not parallel as the innermost of the prefix. A negative distance along the loop
    of a reduction does not end the prefix; `PerfectBand.finish` checks each order that results.
    """
    for end in range(len(band), 0, -1):
        permutable = band[:end]
        carrying = [
            c for c in permutable if not is_parallel(model, group, [*within, *(o for o in permutable if o is not c)], c)
        ]
        if not any(
            runs_backward(model, group, within, c) for c in permutable if c not in carrying or _is_stencil(group, c)
        ):
            return permutable, carrying
    return [], []


def _is_stencil(group: Sequence[Leaf], counter: Symbol) -> bool:
    """Returns whether the loop moves along what is stored, which the loops of a reduction do not."""
    return any(counter in s.symbols() for leaf in group for store in writes(leaf.body) for s in store.subscripts)


def full_rank_leaves(start: Candidate) -> list[Leaf]:
    """Returns the leaves of a perfect nest that fusion has not fixed to one iteration of a loop.

    If there are none, or if the nest is imperfect, it returns all leaves.
    """
    unconstrained = [
        leaf for leaf in start.leaves if not any(isinstance(part, Zero) for part in conjuncts(leaf.domain))
    ]
    return unconstrained if unconstrained and chain(start.loop)[-1].is_innermost else start.leaves


class PerfectBand:
    """A perfect band is the chain of perfectly nested loops at the top of a candidate. It applies register tiles."""

    def __init__(self, search: Searcher, start: Candidate, effort: Effort) -> None:
        self.search, self.start, self.effort = search, start, effort
        self.unit, self.costs = search.estimator.unit, search.estimator.costs
        self.full_rank = full_rank_leaves(start)
        self.dominant = dominant_leaf(self.full_rank)
        self.band = counters(chain(start.loop))
        self.permutable, self.carrying = classify_loops(search.model, self.full_rank, start.within, self.band)
        #: This says whether the permutable loops reach all the way to the statements.
        self.is_fully_permutable = len(self.permutable) == len(self.band) and chain(start.loop)[-1].is_innermost

    def vector_lanes(self, tile: RegisterTile) -> int:
        return lanes_of(Loop(tile.vector, tuple(self.full_rank), vector=True), self.unit) if tile.vector else 1

    def widths(self, tile: RegisterTile) -> dict[Symbol | None, int]:
        """Returns how many iterations of the jammed loop and of the vector loop one tile holds."""
        return {tile.jam: tile.copies, tile.vector: tile.vectors * self.vector_lanes(tile)}

    def is_contraction(self, tile: RegisterTile) -> bool:
        """Returns whether the tile keeps vectors of accumulators across inner loops, as in a matrix product."""
        return bool(tile.vector and tile.inner and self.is_fully_permutable)

    def arranged(self, start: Candidate, tile: RegisterTile, isolated: Sequence[Symbol] = ()) -> Candidate:
        """Interchanges and tiles the loops. Register tiles get tile loops too if they are packed or `isolated`."""
        subject, sizes = [self.dominant], dict(tile.blocks)
        if tile.order != self.permutable:
            start = start.then(directive("interchange", subject, tile.order))
        if sizes:
            note = tiles.bounds_note(self.unit.machine, self.dominant)
            start = start.then(directive("tile", subject, sizes, note=note))
            present = counters(chain(start.loop))
            blocks = [counter for counter in present if counter not in self.band]
            passed = [lane for lane in tile.lanes if present.index(lane) < present.index(blocks[0])]
            if passed and self.is_contraction(tile):
                start = start.then(directive("interchange", subject, [*blocks, *passed]))
        if tile.packed or isolated:
            lanes = tile.lanes if tile.packed or tile.vector in isolated else isolated
            start = start.then(directive("tile", subject, {counter: self.widths(tile)[counter] for counter in lanes}))
        return start

    def marked(self, candidate: Candidate, tile: RegisterTile, group: Sequence[Leaf]) -> Candidate:
        """Marks the group's loops for unrolling and vectors, and unrolls inner loops for in-register transposes."""
        factors = {tile.jam: tile.copies, tile.vector: tile.vectors}
        unrolled = {counter: factor for counter, factor in factors.items() if counter and factor > 1}
        marks = [directive("unroll", group[:1], unrolled)] if unrolled else []
        if tile.vector:
            marks.append(directive("vectorize", group[:1], [tile.vector]))
            vector = path_to(candidate.tree, marks[-1], tile.vector.name)[-1]
            for loop in (loop for loop, _ in loops(vector.body) if loop.is_innermost and not tile.packed):
                body = [instruction for leaf in leaves(loop.body) for instruction in leaf.body]
                if (width := transposed_width(body, tile.vector, loop.counter)) > 1:
                    marks.append(directive("unroll", leaves(loop.body)[:1], {loop.counter: width}))
        return candidate.then(*marks)

    def packed(self, candidate: Candidate, tile: RegisterTile, group: Sequence[Leaf]) -> Candidate:
        """Packs the vector loop's operands in the innermost cache tile, and the jammed loop's outside that."""
        if not tile.packed:
            return candidate
        path = next(path for leaf, path in paths(candidate.tree) if leaf.name == group[0].name)
        scopes = [loop.name for loop in path[self.start.depth : counters(path).index(tile.lanes[0]) - len(tile.lanes)]]
        if not scopes:
            raise Inapplicable("there is no loop to pack in")
        outside = scopes[max(0, len(scopes) - 1 - (tile.vector in dict(tile.blocks)))]
        for lane, scope in zip(tile.lanes, (outside, scopes[-1]), strict=True):
            if lane in self.packable(tile):
                candidate = candidate.then(directive("pack", group, [lane], inside=scope))
        return candidate

    def packable(self, tile: RegisterTile) -> list[Symbol]:
        """Returns those of the jammed and the vector loop that have an operand which the other one reuses."""
        operands = [
            symbols(e) for e in reads(self.dominant.body) if e.array.base and e not in writes(self.dominant.body)
        ]
        pairs = zip(tile.lanes, tile.lanes[::-1], strict=True)
        return [lane for lane, other in pairs if any(lane in used and other not in used for used in operands)]

    def finish(self, tile: RegisterTile) -> Candidate | None:
        """Applies the tile to all leaves, and isolates full tiles where the bounds require it.

        Returns None if the result is illegal or cannot be built.
        """
        try:
            candidate = self.arranged(self.start, tile)
            triangular = [lane for lane in tile.lanes if _bounds_inner_loops(candidate.tree, lane)]
            if triangular:
                return self.with_boundaries(tile, triangular)
            if tile.lanes and len(self.full_rank) < len(self.start.leaves):
                return self.distributed(candidate, tile, [leaf.name for leaf in self.full_rank])
            candidate = self.packed(self.marked(candidate, tile, self.full_rank), tile, self.full_rank)
        except Inapplicable:
            return None
        return candidate if self.is_usable(candidate) else None

    def is_usable(self, candidate: Candidate) -> bool:
        return self.search.is_legal(candidate) and can_pack(self.search.model, candidate.tree)

    def with_boundaries(self, tile: RegisterTile, triangular: list[Symbol]) -> Candidate | None:
        if self.effort == Effort.QUICK:
            return None
        candidate = self.arranged(self.start, tile, triangular).then(directive("isolate", self.full_rank, triangular))
        return self.distributed(candidate, tile, [f"{leaf.name}.core" for leaf in self.full_rank])

    def distributed(self, candidate: Candidate, tile: RegisterTile, cores: list[str]) -> Candidate | None:
        """Gives the tile to the cores, in loops of their own, and searches for what suits each of the other leaves."""
        if not self.search.is_legal(candidate):
            return None
        depth = counters(next(paths(candidate.tree))[1]).index(tile.lanes[0])
        inside, model = candidate.at_depth(depth), self.search.model
        present = [leaf for leaf in inside.leaves if leaf.name in cores or not model.bridge.is_empty(leaf.domain)]
        groups = components(model, present, inside.within)
        if any(len({leaf.name in cores for leaf in group}) > 1 for group in groups):
            return None
        candidate = inside.then(distribution(groups, tile.lanes[0])) if len(inside.leaves) > 1 else inside
        sharing: list[Leaf] = []
        for node in candidate.body[: len(groups)]:
            group, boundary = leaves([node]), Candidate(wrap(inside.outer, (node,)), depth)
            if group[0].name in cores:
                candidate, sharing = self.marked(candidate, tile, group), [*group, *sharing]
            elif tile.packed and (like := self.like_core(boundary, tile)):
                candidate, sharing = candidate.then(*like.directives), [*sharing, *group]
            else:
                candidate = candidate.then(*self.search.best(boundary, Effort.QUICK).directives)
        candidate = self.packed(candidate, tile, sharing).at_depth(self.start.depth)
        return candidate if self.is_usable(candidate) else None

    def like_core(self, boundary: Candidate, tile: RegisterTile) -> Candidate | None:
        """Gives a boundary piece the core's vectors, if that is legal, so that it can read the same packed operands."""
        statements = {leaf.statement for leaf in self.full_rank}
        if (
            not tile.vector
            or _bounds_inner_loops(boundary.tree, tile.vector)
            or any(e.statement not in statements for e in boundary.leaves)
        ):
            return None
        vectors = tile.vectors if not _bounds_inner_loops(boundary.tree, tile.lanes[0], [tile.vector]) else 1
        like = self.marked(boundary, replace(tile, copies=1, vectors=vectors), boundary.leaves)
        return like if self.search.is_legal(like) else None


def _bounds_inner_loops(tree: Tree, lane: Symbol, inner: Sequence[Symbol] = ()) -> bool:
    """Returns whether the bounds of the loops inside the loop `lane`, or of these among them, depend on it."""
    return any(
        coupled(leaf, lane, inner or counters(path)[counters(path).index(lane) + 1 :]) for leaf, path in paths(tree)
    )
