"""Candidates that bring uses of the same data together, and one that frees a loop by splitting it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isqrt

from pace.ir.expr import Array, Element, reads, writes
from pace.ir.poly import Poly, poly
from pace.pao.model.distances import carries
from pace.pao.model.schedule import Leaf, Loop, chain, counters, leaves, paths
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.search.tiles import last_cache_share
from pace.pao.transforms.select import amount_of, directive
from pace.plan.model import Directive, Subject
from pace.tao.vectors import natural_lanes


def _elements(leaf: Leaf) -> list[Element]:
    return reads(leaf.body) + writes(leaf.body)


def _shared(groups: Sequence[Sequence[Leaf]]) -> list[Array]:
    used = [dict.fromkeys(element.array for leaf in group for element in _elements(leaf)) for group in groups]
    return [array for number, arrays in enumerate(used) for array in arrays if any(array in o for o in used[:number])]


def shares_privates(groups: Sequence[Sequence[Leaf]]) -> bool:
    return any(array.base is None for array in _shared(groups))


def _sweeps(leaf: Leaf, array: Array, depth: int) -> bool:
    """Whether the leaf touches each element of a matrix about once, and so waits for memory."""
    return (
        len(array.strides) > 1
        and len(leaf.trips) - depth == len(array.strides)
        and array in {e.array for e in _elements(leaf)}
    )


def strips(
    search: Searcher, start: Candidate, groups: list[list[Leaf]], finest: list[list[Leaf]]
) -> Iterator[Candidate]:
    """Distribution within tiles. It bounds the scratch for expanded scalars, and keeps shared rows in the cache."""
    stretch, hot = counters(chain(start.loop)), max(start.leaves, key=lambda leaf: leaf.weight)
    if any(counter in hot.tiles or hot.smallest_tile(counter, hot.trips) for counter in stretch):
        return
    unit, costs, options = search.estimator.unit, search.estimator.costs, []
    for parts in (groups, finest):
        by_rows = {e.array for e in _elements(hot) if e.subscripts and stretch[0] in e.subscripts[0].symbols()}
        swept = (array for array in _shared(parts) if array in by_rows and _sweeps(hot, array, start.depth))
        if any(sum(any(_sweeps(leaf, a, start.depth) for leaf in group) for group in parts) > 1 for a in swept):
            rows = max(costs.shared_strip_rows, natural_lanes(hot.body, stretch[0], unit))
            options.append(({stretch[0]: rows}, parts))
            break
    if shares_privates(groups):
        step, outer = costs.private_step_iterations, [costs.private_outer_iterations] * (len(stretch) - 2)
        side = max(1, isqrt(last_cache_share(unit.machine) // 8) // step) * step
        sides = [costs.private_strip_iterations] if len(stretch) == 1 else [*outer, side, side]
        options.append(({counter: max(2, size) for counter, size in zip(stretch, sides, strict=True)}, groups))
    for sizes, parts in options:
        tiled = start.then(directive("tile", [hot], sizes), distribution(parts, stretch[0]))
        if search.is_legal(tiled):
            yield search.best(tiled.at_depth(start.depth + len(sizes)), Effort.FULL).at_depth(start.depth)


def fusions(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    """Neighbouring passes over one matrix, fused along its rows."""
    body = start.body
    for number in range(len(body) - 1):
        pair = body[number : number + 2]
        groups = [leaves([node]) for node in pair]
        if not all(isinstance(node, Loop) for node in pair) or any(leaf.tiles for group in groups for leaf in group):
            continue
        if len({node.counter for node in pair if isinstance(node, Loop)}) == 1:
            continue  # The search itself has just parted them.
        for array in [array for array in _shared(groups) if array.strides][:1]:
            rows = {leaf: _row(leaf, path, array) for leaf, path in paths(pair)}
            if None in rows.values() or not all(any(_sweeps(leaf, array, start.depth) for leaf in g) for g in groups):
                continue
            subjects = tuple(Subject(leaf.name, (amount_of(row),)) for leaf, row in rows.items() if row)
            fused = start.then(Directive("fuse", (subjects,), inside=start.outer[-1].name if start.depth else ""))
            if search.is_legal(fused):
                yield search.best(fused, Effort.FULL)
                return


def _row(leaf: Leaf, path: Sequence[Loop], array: Array) -> Poly | None:
    """The leaf's own counter that picks the array's rows or, if it does not use the array, its outermost."""
    own = [poly(counter) for counter in counters(path)]
    picks = {element.subscripts[0] for element in _elements(leaf) if element.array is array} or {own[0]}
    return picks.pop() if len(picks) == 1 and picks <= set(own) else None


def splits(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    """A loop that reads one element of what it writes is free of dependences on either side of that element."""
    (leaf,), counter = start.leaves, start.loop.counter
    if "." in leaf.name or not carries(search.model, [leaf], start.within, counter):
        return
    for store in writes(leaf.body):
        for load in (load for load in reads(leaf.body) if load.array is store.array):
            for moving, fixed in zip(store.subscripts, load.subscripts, strict=True):
                at = fixed - moving + counter
                if (
                    moving.coefficient(counter) == 1
                    and at.is_linear
                    and at.symbols() <= set(start.within)
                    and counter not in fixed.symbols()
                ):
                    yield search.best(start.then(directive("split", [leaf], {counter: at})), Effort.POINT)
                    return
