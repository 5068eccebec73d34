"""Chooses the loops that threads share."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from pace.ir.poly import poly
from pace.pao.distances import components, may_share
from pace.pao.search.candidate import Candidate, Searcher, distribution
from pace.pao.transforms.select import directive
from pace.pao.tree import Loop, Path, chain, counters, leaves, wrap
from pace.plan.model import Directive

#: A loop must offer this many pieces of work, and each execution must take this many forks' time.
_LEAST_PIECES = 4
_LEAST_FORKS = 3


def with_threads(search: Searcher, candidate: Candidate) -> Candidate:
    threaded = _threaded(search, candidate)
    if threaded.directives != candidate.directives:
        return threaded
    # One statement, such as the last step of a reduction, may be all that keeps a loop serial.
    parted = candidate
    for loop in (node for node in candidate.tree if isinstance(node, Loop)):
        if len(groups := components(search.model, leaves([loop]), ())) > 1:
            parted = parted.then(distribution(groups, loop.counter))
    threaded = _threaded(search, parted)
    fits = threaded.directives != parted.directives and search.is_legal(threaded) and search.cycles(parted) < inf
    return threaded if fits else candidate


def _threaded(search: Searcher, candidate: Candidate) -> Candidate:
    directives = [found for node in candidate.tree if isinstance(node, Loop) for found in _share(search, node, ())]
    return candidate.then(*directives)


def _share(search: Searcher, loop: Loop, above: Path) -> Iterator[Directive]:
    """The outermost loops that carry no dependence and are long enough."""
    group, within, machine = leaves([loop]), counters(above), search.estimator.unit.machine
    hot = max(group, key=lambda leaf: leaf.weight)
    executions = 1.0
    for counter in within:
        executions *= hot.trips[counter]
    if search.cycles(Candidate(wrap(above, (loop,)), 0)) / executions < _LEAST_FORKS * machine.fork_cycles:
        return
    if may_share(search.model, group, within, loop.counter):
        inner = (
            [
                found
                for node in loop.body
                if isinstance(node, Loop) and not loop.has_lanes
                for found in _share(search, node, (*above, loop))
            ]
            if hot.trips[loop.counter] < _LEAST_PIECES
            else []
        )
        yield from inner or [directive("parallel", [hot], [loop.counter])]
        return
    tiles = [node.counter for node in chain(loop) if node.counter in hot.tiles][:2]
    if len(tiles) == 2 and tiles[0] is loop.counter and not any(node.packs for node in chain(loop)):
        start = Candidate(wrap(above, (loop,)), len(above))
        wavefront = (
            directive("skew", group, {tiles[1]: poly(tiles[0])}),
            directive("interchange", [hot], tiles[::-1]),
            directive("parallel", [hot], tiles[:1]),
        )
        waits = not may_share(search.model, group, [*within, tiles[0]], tiles[1])
        if waits and search.is_legal(start.then(*wavefront)):
            yield from wavefront
            return
    if not loop.has_lanes:
        for node in loop.body:
            yield from _share(search, node, (*above, loop)) if isinstance(node, Loop) else ()
