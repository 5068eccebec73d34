"""This module makes a permutable band of statements that depend on one another in a cycle, and tiles it.

A band with the affine rows r_1 ... r_d is permutable if

    r_k(y) - r_k(x) >= 0      for each k and each dependence x -> y that the outer loops do not carry.

Any tiling of such a band is legal. The statements are fused, and then each row is skewed and shifted by the least that
satisfies this condition.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import islpy as isl

from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import Poly, all_of, at_most, poly
from pace.ir.types import Symbol
from pace.pao.model.distances import carries, components, is_parallel, least_distance, relations
from pace.pao.model.legality import coupled
from pace.pao.model.schedule import Leaf, chain, counters, dominant_leaf, paths, wrap
from pace.pao.search import register_tiles, tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.search.perfect_band import full_rank_leaves
from pace.pao.transforms.select import amount_of, directive, parameters_of
from pace.plan.model import Directive, Subject

#: The search repairs a negative distance of at most this length, with a skew factor of at most this size.
_MOST_SHIFT = 12
_MOST_SKEW = 4
_MOST_LEAVES = 10

#: A row of a schedule gives each leaf's position in one loop.
_Row = dict[Leaf, Poly]
_Relations = Sequence[tuple[Leaf, Leaf, isl.Map]]


def tiled_bands(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    """Yields tilings of the band that suit its kind: a stencil, an imperfect band, a factorization or any other."""
    if len(start.leaves) > _MOST_LEAVES or (fused := _fused(search, start)) is None:
        return
    if (band := _made_permutable(search, fused)) is None or not search.is_legal(band):
        return
    order = counters(chain(band.loop))
    if _counts_time(fused.leaves, order):
        yield from _time_tiles(search, band)
        return
    if not chain(band.loop)[-1].is_innermost:
        yield from _outer_tiles(search, band)
        return
    if blocked := _blocked_reduction(search, band):
        yield blocked
        return
    yield from register_tiles.register_tiles(search, band, Effort.FULL)
    if len(order) == 2 and all(
        carries(search.model, band.leaves, [*band.within, o], c) for c, o in (order, order[::-1])
    ):
        # One more step of skew puts the rows on a wavefront, so that they can share a register tile.
        wavefront = band.then(directive("skew", band.leaves, {order[1]: poly(order[0])}))
        yield from register_tiles.register_tiles(search, wavefront, Effort.POINT)


def _counts_time(group: Sequence[Leaf], order: Sequence[Symbol]) -> bool:
    """Returns whether each iteration of the outermost loop sweeps the same grids again.

    A stencil may also read data of its own in each step, such as a source term. A product or a factorization does that
    too, but reads nothing at two neighbouring places.
    """
    grids = [e for leaf in group for e in reads(leaf.body) if len(e.subscripts) >= len(order) - 1]
    moving = {e.array for e in grids if order[0] in symbols(e)}
    written = {store.array for leaf in group for store in writes(leaf.body)}
    places = [(e.array, tuple(s.varying for s in e.subscripts)) for e in set(grids) if e.array in written]
    return not moving or (moving.isdisjoint(written) and len(set(places)) < len(places))


def _fused(search: Searcher, start: Candidate) -> Candidate | None:
    """Fuses all leaves into as many loops of the deepest one as they can share, aligned to keep distances short."""
    if chain(start.loop)[-1].is_innermost:
        return start
    own = {leaf: counters(path[start.depth :]) for leaf, path in paths(start.tree)}
    deepest = max(own, key=lambda leaf: (len(own[leaf]), leaf.weight))
    found = list(relations(search.model, start.leaves, start.within))
    rows: list[_Row] = []
    for counter in own[deepest]:
        choices = {}
        for leaf in (leaf for leaf in own if leaf is not deepest):
            unused = [poly(c) for c in own[leaf] if all(row[leaf] != poly(c) for row in rows)]
            choices[leaf] = list(
                dict.fromkeys([*unused, *(poly(c) for c in reversed(own[leaf])), poly(0), *_fixed(leaf)])
            )
        if (row := _align({deepest: poly(counter)}, choices, found, {})) is None:
            break
        rows.append(row)
    if len(rows) < 2 or any(
        own[leaf][0] not in rows[0][leaf].symbols() and len(rows) < len(own[deepest]) for leaf in own
    ):
        return None
    subjects = tuple(Subject(leaf.name, tuple(amount_of(row[leaf]) for row in rows)) for leaf in own)
    return start.then(Directive("fuse", (subjects,), inside=start.outer[-1].name if start.depth else ""))


def _fixed(leaf: Leaf) -> list[Poly]:
    """Returns the subscripts that the leaf never moves, such as those of the last row or of a point source."""
    subscripts = (subscript for element in writes(leaf.body) + reads(leaf.body) for subscript in element.subscripts)
    return [one for one in subscripts if one.is_linear and one.symbols().issubset(parameters_of(leaf))]


def _align(row: _Row, choices: dict[Leaf, list[Poly]], found: _Relations, known: dict[object, bool]) -> _Row | None:
    """Completes a row by backtracking over each leaf's choices. `known` remembers which pairs of choices go
    together.
    """
    leaf = next((leaf for leaf in choices if leaf not in row), None)
    if leaf is None:
        return row
    for value in choices[leaf]:
        trial = {**row, leaf: value}
        for source, sink, relation in found:
            if leaf in (source, sink) and source in trial and sink in trial:
                if (key := (source, sink, trial[source], trial[sink])) not in known:
                    known[key] = least_distance(relation, source, sink, trial[source], trial[sink]) >= -_MOST_SHIFT
                if not known[key]:
                    break
        else:
            if complete := _align(trial, choices, found, known):
                return complete
    return None


def _made_permutable(search: Searcher, fused: Candidate) -> Candidate | None:
    """Skews each loop by those outside it, and shifts each leaf, by the least that leaves no negative distance."""
    order, band = counters(chain(fused.loop)), fused
    for level, counter in enumerate(order):
        found = list(relations(search.model, band.leaves, band.within))
        # Skewing by the outermost loop alone keeps the rows of a time step's tile in line with one another.
        for factors in sorted(product(range(_MOST_SKEW + 1), repeat=min(level, 2)), key=lambda f: (f[1:], f)):
            skew = sum((poly(outer) * factor for outer, factor in zip(order, factors, strict=False)), poly(0))
            if (shifts := _shifts(band.leaves, found, skew + counter)) is not None:
                break
        else:
            return None
        changes = [directive("skew", band.leaves, {counter: skew})] if skew.terms else []
        band = band.then(*changes, *(directive("shift", [leaf], {counter: by}) for leaf, by in shifts.items() if by))
    return band


def _shifts(group: Sequence[Leaf], found: _Relations, row: Poly) -> dict[Leaf, int] | None:
    """Returns the least shifts with shift(sink) >= shift(source) - least distance, or None if there are none.

    They are the longest paths in the graph of these constraints, found as by Bellman and Ford.
    """
    distances = []
    for source, sink, relation in found:
        distances.append((source, sink, least := least_distance(relation, source, sink, row, row)))
        if least < (0 if source is sink else -_MOST_SHIFT):
            return None
    shifts = dict.fromkeys(group, 0)
    for _ in range(len(group) + 1):
        violated = [
            (sink, shifts[source] - least) for source, sink, least in distances if shifts[sink] < shifts[source] - least
        ]
        if not violated:
            return shifts
        for sink, needed in violated:
            shifts[sink] = max(shifts[sink], int(needed))
    return None


def _blocked_reduction(search: Searcher, band: Candidate) -> Candidate | None:
    """Blocks a factorization or a triangular solve, whose reductions read the results of earlier reductions.

    Each block of terms is first added to the elements that the block itself reads. Then it is added to all the rest,
    which is a plain matrix product.
    """
    order, dominant = counters(chain(band.loop)), dominant_leaf(band.leaves)
    size = tiles.reduction_block(search.estimator.unit.machine, dominant)
    reductions = [counter for counter in order if all(counter not in symbols(store) for store in writes(dominant.body))]
    if (
        len(order) < 3
        or len(reductions) != 1
        or dominant.trips[reductions[0]] < search.estimator.costs.least_blocks_ratio * size
    ):
        return None
    others = [counter for counter in order if counter not in reductions]
    isolated = [leaf for leaf in full_rank_leaves(band) if coupled(leaf, reductions[0], others)]
    if dominant not in isolated:
        return None
    reordering = [directive("interchange", [dominant], [*reductions, *others])] * (order[0] is not reductions[0])
    blocked = band.then(
        *reordering, directive("tile", [dominant], {reductions[0]: size}), directive("isolate", isolated, reductions)
    )
    if not search.is_legal(blocked):
        return None
    blocked = blocked.at_depth(band.depth + 1)
    # The diagonal block is cut off from the rows and columns beside it, which need different loop orders.
    first = poly(blocked.within[-1]) * size
    for counter in others:
        is_before = search.model.bridge.is_empty(all_of(dominant.domain, at_most(reductions[0], counter)))
        end = first if is_before else first + size
        boundaries = [leaf for leaf in blocked.leaves if not leaf.name.endswith(".core")]
        sides = (at_most(counter, end - 1), at_most(end, counter))
        crossing = [e for e in boundaries if not any(search.model.bridge.is_empty(all_of(e.domain, s)) for s in sides)]
        # A loop with independent bounds, as over the right-hand sides of a solve, is no side of that block.
        crossing = (
            crossing if any(coupled(leaf, counter, [c for c in order if c is not counter]) for leaf in crossing) else []
        )
        blocked = blocked.then(directive("cut", crossing, {counter: end})) if crossing else blocked
    groups = components(search.model, blocked.leaves, blocked.within)
    if any(leaf.name.endswith(".core") for group in groups if len(group) > 1 for leaf in group):
        return None
    blocked = blocked.then(distribution(groups, reductions[0]))
    for node, group in zip(blocked.body, groups, strict=True):
        is_diagonal = any(leaf.name.endswith(".lo") for leaf in group)
        effort = Effort.FULL if group[0].name.endswith(".core") else Effort.QUICK if is_diagonal else Effort.POINT
        part = Candidate(wrap(blocked.outer, (node,)), blocked.depth)
        blocked = blocked.then(
            *search.best(_in_strips(search, part) if effort == Effort.POINT else part, effort).directives
        )
    return blocked.at_depth(band.depth)


def _in_strips(search: Searcher, panel: Candidate) -> Candidate:
    """Cuts a factorization's panel of rows or columns into independent strips, for the cache and for threads."""
    order, dominant = counters(chain(panel.loop)), dominant_leaf(panel.leaves)
    costs = search.estimator.costs
    for counter in order:
        is_long = dominant.trips[counter] > costs.least_blocks_ratio * costs.panel_strip_iterations
        if is_long and is_parallel(search.model, panel.leaves, panel.within, counter):
            first = directive("interchange", [dominant], [counter, *(other for other in order if other is not counter)])
            strips = directive("tile", [dominant], {counter: costs.panel_strip_iterations})
            return panel.then(first, strips).at_depth(panel.depth + 1)
    return panel


def _outer_tiles(search: Searcher, band: Candidate) -> Iterator[Candidate]:
    """Tiles an imperfect band: a tile of the second loop stays in the cache for all iterations of the first."""
    first, second, *_ = counters(chain(band.loop))
    dominant = dominant_leaf(band.leaves)
    fixed: dict[Symbol, float] = dict.fromkeys([*band.within, first], 1.0)
    size = tiles.grow(search.estimator.memory, [dominant], fixed, [second], {}, 1, 1)[second]
    is_long = search.estimator.costs.least_blocks_ratio * size <= dominant.trips[second]
    if is_long and not dominant.smallest_tile(second, dominant.trips):
        tiled = band.then(directive("tile", [dominant], {second: size}))
        tiled = tiled.then(directive("interchange", [dominant], counters(chain(tiled.loop))[1::-1]))
        yield search.best(tiled.at_depth(band.depth + 2), Effort.POINT).at_depth(band.depth)


def _time_tiles(search: Searcher, band: Candidate) -> Iterator[Candidate]:
    """Yields tilings of a stencil in which each time step of a tile sweeps data that stays in a cache."""
    time, *space = counters(chain(band.loop))
    costs, dominant = search.estimator.costs, dominant_leaf(band.leaves)
    fixed: dict[Symbol, float] = dict.fromkeys([*band.within, time], 1.0)
    for level in (1, 0) if len(space) < 3 else (1,):
        sizes = tiles.grow(search.estimator.memory, band.leaves, fixed, space, {}, level, costs.time_tile_aspect_ratio)
        if len(space) > 1 and dominant.trips[space[-1]] <= min(costs.short_row_iterations, sizes[space[-1]]):
            del sizes[space[-1]]  # Short rows stay whole: a skewed tile would cut each of them in two.
        note = tiles.bounds_note(search.estimator.unit.machine, dominant)
        tiled = band.then(directive("tile", [dominant], {time: costs.time_tile_iterations, **sizes}, note=note))
        yield search.best(tiled.at_depth(band.depth + len(sizes) + 2), Effort.POINT).at_depth(band.depth)
