"""Chooses the loops that threads share."""

from __future__ import annotations

from math import inf, prod

from pace.ir.poly import poly
from pace.machine.model import Machine
from pace.pao.cost.profitability import least_parallel_cycles
from pace.pao.model.distances import components, may_share
from pace.pao.model.schedule import Loop, Path, chain, counters, leaves, wrap
from pace.pao.search.candidate import Candidate, Searcher, distribution
from pace.pao.transforms.select import directive
from pace.plan.model import Directive


def team_sizes(machine: Machine) -> list[int]:
    """The numbers of threads that a learned model chooses among, besides one."""
    return sorted({machine.cores >> shift for shift in (0, 1, 2, 4)} - {0, 1})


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


def _share(search: Searcher, loop: Loop, above: Path) -> list[Directive]:
    """The outermost loops that carry no dependence and are long enough."""
    group, within, machine = leaves([loop]), counters(above), search.estimator.unit.machine
    costs, hot = machine.costs, max(group, key=lambda leaf: leaf.weight)
    estimate = search.estimator.estimate(wrap(above, (loop,)))
    # Costed alone, an inner loop seems to wait for data that its neighbours have in fact just used.
    cycles = min(estimate.cycles, costs.parallel_memory_ratio * estimate.compute)
    cycles /= prod(hot.trips[counter] for counter in within)
    # The guard tests the real sizes, so the nest's main loop may be short at the sample ones.
    is_dominant = hot.weight >= search.heaviest * costs.dominant_loop_share
    is_main = not above and not hot.constant_trips(loop.counter) and is_dominant
    if cycles < least_parallel_cycles(machine) and not is_main:
        return []

    def further_in() -> list[Directive]:
        inner = (node for node in loop.body if isinstance(node, Loop) and not loop.has_lanes)
        return [found for node in inner for found in _share(search, node, (*above, loop))]

    if may_share(search.model, group, within, loop.counter):
        inner = further_in() if hot.trips[loop.counter] < costs.least_parallel_iterations else []
        return inner or [directive("parallel", [hot], [loop.counter])]
    tiles = [node.counter for node in chain(loop) if node.counter in hot.tiles][:2]
    if len(tiles) < 2 or tiles[0] is not loop.counter or any(node.packs for node in chain(loop)):
        return further_in()
    if min(hot.trips[tile] for tile in tiles) < costs.least_parallel_iterations and (inner := further_in()):
        return inner
    wavefront = [
        directive("skew", group, {tiles[1]: poly(tiles[0])}),
        directive("interchange", [hot], tiles[::-1]),
        directive("parallel", [hot], tiles[:1]),
    ]
    waits = not may_share(search.model, group, [*within, tiles[0]], tiles[1])
    start = Candidate(wrap(above, (loop,)), len(above))
    return wavefront if waits and search.is_legal(start.then(*wavefront)) else further_in()
