"""Permutable bands: statements that depend on one another in a cycle are fused, shifted and skewed until every
distance is non-negative in every loop. Any tiling of such a band is legal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import islpy as isl

from pace.ir.expr import reads, symbols, writes
from pace.ir.poly import Poly, all_of, at_most, poly
from pace.ir.types import Symbol
from pace.pao.model.distances import carries, components, least_distance, may_share, relations
from pace.pao.model.legality import coupled
from pace.pao.model.schedule import Leaf, chain, counters, paths, wrap
from pace.pao.search import register_tiles, tiles
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.search.perfect_band import main_leaves
from pace.pao.transforms.select import amount_of, directive
from pace.plan.model import Directive, Subject

#: A dependence may reach this far back in a loop, and a skew may be this steep.
_REACH = 12
_STEEPEST = 4
_MOST_LEAVES = 10

_Row = dict[Leaf, Poly]
_Relations = Sequence[tuple[Leaf, Leaf, isl.Map]]


def tiled_bands(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    if len(start.leaves) > _MOST_LEAVES or (fused := _fused(search, start)) is None:
        return
    if (band := _straightened(search, fused)) is None or not search.is_legal(band):
        return
    order = counters(chain(band.loop))
    if all(
        order[0] not in symbols(e)
        for leaf in fused.leaves
        for e in reads(leaf.body)
        if len(e.subscripts) >= len(order) - 1
    ):
        yield from _time_tiles(search, band)
        return
    if not chain(band.loop)[-1].is_innermost:
        yield from _panels(search, band)
        return
    if blocked := _blocked_sum(search, band):
        yield blocked
        return
    yield from register_tiles.register_tiles(search, band, Effort.FULL)
    if len(order) == 2 and all(
        carries(search.model, band.leaves, [*band.within, o], c) for c, o in (order, order[::-1])
    ):
        # One more step of skew puts the rows on a wavefront, so that they can share a register tile.
        wavefront = band.then(directive("skew", band.leaves, {order[1]: poly(order[0])}))
        yield from register_tiles.register_tiles(search, wavefront, Effort.POINT)


def _fused(search: Searcher, start: Candidate) -> Candidate | None:
    """All leaves in as many loops of the deepest one as they can share, aligned so that dependences stay short."""
    if chain(start.loop)[-1].is_innermost:
        return start
    own = {leaf: counters(path[start.depth :]) for leaf, path in paths(start.tree)}
    main = max(own, key=lambda leaf: (len(own[leaf]), leaf.weight))
    found = list(relations(search.model, start.leaves, start.within))
    rows: list[_Row] = []
    for counter in own[main]:
        choices = {}
        for leaf in (leaf for leaf in own if leaf is not main):
            unused = [poly(c) for c in own[leaf] if all(row[leaf] != poly(c) for row in rows)]
            choices[leaf] = list(dict.fromkeys([*unused, *(poly(c) for c in reversed(own[leaf])), poly(0)]))
        if (row := _align({main: poly(counter)}, choices, found, {})) is None:
            break
        rows.append(row)
    if len(rows) < 2 or any(own[leaf][0] not in rows[0][leaf].symbols() and len(rows) < len(own[main]) for leaf in own):
        return None
    subjects = tuple(Subject(leaf.name, tuple(amount_of(row[leaf]) for row in rows)) for leaf in own)
    return start.then(Directive("fuse", (subjects,), inside=start.outer[-1].name if start.depth else ""))


def _align(row: _Row, choices: dict[Leaf, list[Poly]], found: _Relations, known: dict[object, bool]) -> _Row | None:
    """Backtracks over each leaf's choices; `known` remembers which pairs of them go together."""
    leaf = next((leaf for leaf in choices if leaf not in row), None)
    if leaf is None:
        return row
    for value in choices[leaf]:
        trial = {**row, leaf: value}
        for source, sink, relation in found:
            if leaf in (source, sink) and source in trial and sink in trial:
                if (key := (source, sink, trial[source], trial[sink])) not in known:
                    known[key] = least_distance(relation, source, sink, trial[source], trial[sink]) >= -_REACH
                if not known[key]:
                    break
        else:
            if complete := _align(trial, choices, found, known):
                return complete
    return None


def _straightened(search: Searcher, fused: Candidate) -> Candidate | None:
    """Skews each loop by those outside it, and shifts each leaf, by the least that leaves no negative distance."""
    order, band = counters(chain(fused.loop)), fused
    for level, counter in enumerate(order):
        found = list(relations(search.model, band.leaves, band.within))
        # Skewing by the outermost loop alone keeps the rows of a time step's tile in line with one another.
        for factors in sorted(product(range(_STEEPEST + 1), repeat=min(level, 2)), key=lambda f: (f[1:], f)):
            skew = sum((poly(outer) * factor for outer, factor in zip(order, factors, strict=False)), poly(0))
            if (shifts := _shifts(band.leaves, found, skew + counter)) is not None:
                break
        else:
            return None
        changes = [directive("skew", band.leaves, {counter: skew})] if skew.terms else []
        band = band.then(*changes, *(directive("shift", [leaf], {counter: by}) for leaf, by in shifts.items() if by))
    return band


def _shifts(group: Sequence[Leaf], found: _Relations, row: Poly) -> dict[Leaf, int] | None:
    """Longest paths through the constraints shift(sink) >= shift(source) - least distance."""
    distances = []
    for source, sink, relation in found:
        distances.append((source, sink, least := least_distance(relation, source, sink, row, row)))
        if least < (0 if source is sink else -_REACH):
            return None
    shifts = dict.fromkeys(group, 0)
    for _ in range(len(group) + 1):
        late = [
            (sink, shifts[source] - least) for source, sink, least in distances if shifts[sink] < shifts[source] - least
        ]
        if not late:
            return shifts
        for sink, needed in late:
            shifts[sink] = max(shifts[sink], int(needed))
    return None


def _blocked_sum(search: Searcher, band: Candidate) -> Candidate | None:
    """For factorizations and solves, whose sums read finished sums. A block of terms is first added where that is so,
    and then to all the rest, which is a plain product."""
    order, hot = counters(chain(band.loop)), max(band.leaves, key=lambda leaf: leaf.weight)
    size = tiles.sum_block(search.estimator.unit.machine, hot)
    sums = [counter for counter in order if all(counter not in symbols(store) for store in writes(hot.body))]
    if len(order) < 3 or len(sums) != 1 or hot.trips[sums[0]] < search.estimator.costs.least_blocks_ratio * size:
        return None
    others = [counter for counter in order if counter not in sums]
    main = [leaf for leaf in main_leaves(band) if coupled(leaf, sums[0], others)]
    if hot not in main:
        return None
    moves = [directive("interchange", [hot], [*sums, *others])] * (order[0] is not sums[0])
    blocked = band.then(*moves, directive("tile", [hot], {sums[0]: size}), directive("isolate", main, sums))
    if not search.is_legal(blocked):
        return None
    blocked = blocked.at_depth(band.depth + 1)
    # The block's own square is cut off from the rows and columns beside it, which need different loop orders.
    end = poly(blocked.within[-1]) * size + size
    for counter in others:
        edges = [leaf for leaf in blocked.leaves if not leaf.name.endswith(".core")]
        sides = (at_most(counter, end - 1), at_most(end, counter))
        crossing = [e for e in edges if not any(search.model.bridge.is_empty(all_of(e.domain, s)) for s in sides)]
        # A loop whose bounds are its own, as over the right-hand sides of a solve, is no side of that square.
        crossing = (
            crossing if any(coupled(leaf, counter, [c for c in order if c is not counter]) for leaf in crossing) else []
        )
        blocked = blocked.then(directive("cut", crossing, {counter: end})) if crossing else blocked
    groups = components(search.model, blocked.leaves, blocked.within)
    if any(leaf.name.endswith(".core") for group in groups if len(group) > 1 for leaf in group):
        return None
    blocked = blocked.then(distribution(groups, sums[0]))
    for node, group in zip(blocked.body, groups, strict=True):
        is_square = any(leaf.name.endswith(".lo") for leaf in group)
        effort = Effort.FULL if group[0].name.endswith(".core") else Effort.QUICK if is_square else Effort.POINT
        part = Candidate(wrap(blocked.outer, (node,)), blocked.depth)
        blocked = blocked.then(
            *search.best(_in_strips(search, part) if effort == Effort.POINT else part, effort).directives
        )
    return blocked.at_depth(band.depth)


def _in_strips(search: Searcher, panel: Candidate) -> Candidate:
    """Independent strips of a factorization's rows or columns stay in the cache, and threads can share them."""
    order, hot = counters(chain(panel.loop)), max(panel.leaves, key=lambda leaf: leaf.weight)
    costs = search.estimator.costs
    for counter in order:
        is_long = hot.trips[counter] > costs.least_blocks_ratio * costs.panel_strip_iterations
        if is_long and may_share(search.model, panel.leaves, panel.within, counter):
            first = directive("interchange", [hot], [counter, *(other for other in order if other is not counter)])
            strips = directive("tile", [hot], {counter: costs.panel_strip_iterations})
            return panel.then(first, strips).at_depth(panel.depth + 1)
    return panel


def _panels(search: Searcher, band: Candidate) -> Iterator[Candidate]:
    """Where only the outer loops could be fused: a panel of the second stays in the cache for all of the first."""
    first, second, *_ = counters(chain(band.loop))
    hot = max(band.leaves, key=lambda leaf: leaf.weight)
    fixed: dict[Symbol, float] = dict.fromkeys([*band.within, first], 1.0)
    size = tiles.grow(search.estimator.memory, [hot], fixed, [second], {}, 1, 1)[second]
    is_long = search.estimator.costs.least_blocks_ratio * size <= hot.trips[second]
    if is_long and not hot.smallest_tile(second, hot.trips):
        tiled = band.then(directive("tile", [hot], {second: size}))
        tiled = tiled.then(directive("interchange", [hot], counters(chain(tiled.loop))[1::-1]))
        yield search.best(tiled.at_depth(band.depth + 2), Effort.POINT).at_depth(band.depth)


def _time_tiles(search: Searcher, band: Candidate) -> Iterator[Candidate]:
    """Tiles in which each time step sweeps data that stays in a cache."""
    time, *space = counters(chain(band.loop))
    costs, hot = search.estimator.costs, max(band.leaves, key=lambda leaf: leaf.weight)
    fixed: dict[Symbol, float] = dict.fromkeys([*band.within, time], 1.0)
    for level in (1, 0) if len(space) < 3 else (1,):
        sizes = tiles.grow(search.estimator.memory, band.leaves, fixed, space, {}, level, costs.time_tile_aspect_ratio)
        if len(space) > 1 and hot.trips[space[-1]] <= min(costs.short_row_iterations, sizes[space[-1]]):
            del sizes[space[-1]]  # Short rows stay whole: a skewed tile would cut each of them in two.
        note = tiles.bounds_note(search.estimator.unit.machine, hot)
        tiled = band.then(directive("tile", [hot], {time: costs.time_tile_iterations, **sizes}, note=note))
        yield search.best(tiled.at_depth(band.depth + len(sizes) + 2), Effort.POINT).at_depth(band.depth)
