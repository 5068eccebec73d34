"""These strategies bring uses of the same data together, or remove a loop's dependences by splitting it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isqrt

from pace.ir.expr import Array, Element, reads, writes
from pace.ir.poly import Poly, poly
from pace.pao.model.distances import carries
from pace.pao.model.schedule import Leaf, Loop, chain, counters, dominant_leaf, leaves, paths
from pace.pao.search.candidate import Candidate, Effort, Searcher, distribution
from pace.pao.search.skips import has_skipped_loop
from pace.pao.search.tiles import last_cache_share
from pace.pao.transforms.select import amount_of, directive
from pace.plan.model import Directive, Subject
from pace.tao.vectors import natural_lanes


def _elements(leaf: Leaf) -> list[Element]:
    return reads(leaf.body) + writes(leaf.body)


def _shared(groups: Sequence[Sequence[Leaf]]) -> list[Array]:
    """Returns the arrays that more than one of the groups use."""
    used = [dict.fromkeys(element.array for leaf in group for element in _elements(leaf)) for group in groups]
    return [array for number, arrays in enumerate(used) for array in arrays if any(array in o for o in used[:number])]


def shares_privates(groups: Sequence[Sequence[Leaf]]) -> bool:
    return any(array.base is None for array in _shared(groups))


def _sweeps(leaf: Leaf, array: Array, depth: int) -> bool:
    """Returns whether the leaf touches each element of a matrix about once, and so waits for memory."""
    return (
        len(array.strides) > 1
        and len(leaf.trips) - depth == len(array.strides)
        and array in {e.array for e in _elements(leaf)}
    )


def strips(
    search: Searcher, start: Candidate, groups: list[list[Leaf]], finest: list[list[Leaf]]
) -> Iterator[Candidate]:
    """Yields distributions within tiles, which bound the scratch for expanded scalars and keep shared rows cached.

    `finest` are the strongly connected components, and `groups` merges those that share their loops.
    """
    band, dominant = counters(chain(start.loop)), dominant_leaf(start.leaves)
    if any(counter in dominant.tiles or dominant.smallest_tile(counter, dominant.trips) for counter in band):
        return
    unit, costs, options = search.estimator.unit, search.estimator.costs, []
    for parts in (groups, finest):
        by_rows = {e.array for e in _elements(dominant) if e.subscripts and band[0] in e.subscripts[0].symbols()}
        swept = (array for array in _shared(parts) if array in by_rows and _sweeps(dominant, array, start.depth))
        if any(sum(any(_sweeps(leaf, a, start.depth) for leaf in group) for group in parts) > 1 for a in swept):
            rows = max(costs.shared_strip_rows, natural_lanes(dominant.body, band[0], unit))
            options.append(({band[0]: rows}, parts))
            break
    if shares_privates(groups):
        step, outer = costs.private_step_iterations, [costs.private_outer_iterations] * (len(band) - 2)
        side = max(1, isqrt(last_cache_share(unit.machine) // 8) // step) * step
        sides = [costs.private_strip_iterations] if len(band) == 1 else [*outer, side, side]
        options.append(({counter: max(2, size) for counter, size in zip(band, sides, strict=True)}, groups))
    for sizes, parts in options:
        tiled = start.then(directive("tile", [dominant], sizes), distribution(parts, band[0]))
        if search.is_legal(tiled):
            yield search.best(tiled.at_depth(start.depth + len(sizes)), Effort.FULL).at_depth(start.depth)


def fusions(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    """Yields the first legal fusion of two adjacent passes over one matrix, along its rows."""
    body = start.body
    for number in range(len(body) - 1):
        pair = body[number : number + 2]
        groups = [leaves([node]) for node in pair]
        if not all(isinstance(node, Loop) for node in pair) or any(leaf.tiles for group in groups for leaf in group):
            continue
        if has_skipped_loop(pair):
            continue
        if len({node.counter for node in pair if isinstance(node, Loop)}) == 1:
            continue  # The search itself has just distributed them.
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
    """Returns the leaf's own counter that selects the array's rows or, if it does not use the array, its outermost."""
    own = [poly(counter) for counter in counters(path)]
    picks = {element.subscripts[0] for element in _elements(leaf) if element.array is array} or {own[0]}
    return picks.pop() if len(picks) == 1 and picks <= set(own) else None


def splits(search: Searcher, start: Candidate) -> Iterator[Candidate]:
    """Splits a loop that reads one element of what it writes, since it carries no dependence on either side of it."""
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
