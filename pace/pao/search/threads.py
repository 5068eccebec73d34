"""This module chooses the loops of a finished schedule that run in parallel."""

from __future__ import annotations

from math import inf, prod

from pace.ir.poly import poly
from pace.machine.model import Machine
from pace.pao.cost.profitability import least_parallel_cycles
from pace.pao.model.distances import components, is_parallel
from pace.pao.model.schedule import Loop, Path, chain, counters, dominant_leaf, leaves, wrap
from pace.pao.search.candidate import Candidate, Searcher, distribution
from pace.pao.transforms.select import directive
from pace.plan.model import Directive


def team_sizes(machine: Machine) -> list[int]:
    """Returns the numbers of threads, besides one, among which a learned model chooses."""
    return sorted({machine.cores >> shift for shift in (0, 1, 2, 4)} - {0, 1})


def with_threads(search: Searcher, candidate: Candidate) -> Candidate:
    """Returns the candidate with parallel loops where they are legal and profitable, or else unchanged."""
    threaded = _threaded(search, candidate)
    if threaded.directives != candidate.directives:
        return threaded
    # One statement, such as the last step of a reduction, may be all that keeps a loop sequential.
    distributed = candidate
    for loop in (node for node in candidate.tree if isinstance(node, Loop)):
        if len(groups := components(search.model, leaves([loop]), ())) > 1:
            distributed = distributed.then(distribution(groups, loop.counter))
    threaded = _threaded(search, distributed)
    fits = (
        threaded.directives != distributed.directives and search.is_legal(threaded) and search.cycles(distributed) < inf
    )
    return threaded if fits else candidate


def _threaded(search: Searcher, candidate: Candidate) -> Candidate:
    directives = [
        found for node in candidate.tree if isinstance(node, Loop) for found in _parallelize(search, node, ())
    ]
    return candidate.then(*directives)


def _parallelize(search: Searcher, loop: Loop, above: Path) -> list[Directive]:
    """Returns the directives that parallelize the outermost loops that carry no dependence and are long enough.

    Two tile loops that both carry dependences become the wavefront { [a, b] -> [a + b, a] }, with a in parallel.
    """
    group, within, machine = leaves([loop]), counters(above), search.estimator.unit.machine
    costs, dominant = machine.costs, dominant_leaf(group)
    estimate = search.estimator.estimate(wrap(above, (loop,)))
    # Costed alone, an inner loop seems to wait for data that its neighbours have in fact just used.
    cycles = min(estimate.cycles, costs.parallel_memory_ratio * estimate.compute)
    cycles /= prod(dominant.trips[counter] for counter in within)
    # The guard tests the real sizes, so the nest's dominant loop may be short at the estimated ones.
    is_dominant = dominant.weight >= search.greatest_weight * costs.dominant_loop_share
    is_guarded = not above and not dominant.constant_trips(loop.counter) and is_dominant
    if cycles < least_parallel_cycles(machine) and not is_guarded:
        return []

    def further_in() -> list[Directive]:
        inner = (node for node in loop.body if isinstance(node, Loop) and not loop.is_in_register_tile)
        return [found for node in inner for found in _parallelize(search, node, (*above, loop))]

    if is_parallel(search.model, group, within, loop.counter):
        inner = further_in() if dominant.trips[loop.counter] < costs.least_parallel_iterations else []
        return inner or [directive("parallel", [dominant], [loop.counter])]
    tiles = [node.counter for node in chain(loop) if node.counter in dominant.tiles][:2]
    if len(tiles) < 2 or tiles[0] is not loop.counter or any(node.packs for node in chain(loop)):
        return further_in()
    if min(dominant.trips[tile] for tile in tiles) < costs.least_parallel_iterations and (inner := further_in()):
        return inner
    wavefront = [
        directive("skew", group, {tiles[1]: poly(tiles[0])}),
        directive("interchange", [dominant], tiles[::-1]),
        directive("parallel", [dominant], tiles[:1]),
    ]
    needs_wavefront = not is_parallel(search.model, group, [*within, tiles[0]], tiles[1])
    start = Candidate(wrap(above, (loop,)), len(above))
    return wavefront if needs_wavefront and search.is_legal(start.then(*wavefront)) else further_in()
