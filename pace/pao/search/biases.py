"""A search bias gives a tuner another schedule to try. The plan's `search` setting names one.

The usual search runs under a cost model that is biased for or against one property, such as tiling.
"""

from __future__ import annotations

from collections.abc import Callable

from pace.ir.expr import reads, symbols, writes
from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimate, Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Tree, leaves, loops, paths
from pace.pao.options import Meter
from pace.pao.search.candidate import Candidate, Effort
from pace.pao.search.explore import BUDGET, Search
from pace.pao.search.threads import with_threads
from pace.plan.model import Directive
from pace.support.records import replace
from pace.tao.isa import VectorUnit

#: A nest with at least the first share of a profile's time gets twice the search's budget. One with less than the
#: second gets only the quick choices.
HOT, COLD = 0.05, 0.001


def _packs(tree: Tree) -> bool:
    return any(loop.packs for loop, _ in loops(tree))


def _tiles(tree: Tree) -> bool:
    return any(leaf.tiles for leaf in leaves(tree))


def _jams(tree: Tree) -> bool:
    return any(loop.is_in_register_tile and not loop.vector for loop, _ in loops(tree))


def _fuses(tree: Tree) -> bool:
    return any(loop.is_innermost and len({one.statement for one in leaves(loop.body)}) > 1 for loop, _ in loops(tree))


def _has_reduction(leaf: Leaf) -> bool:
    """Returns whether a loop moves along operands while the target stays, so that they could be worth packing."""
    moving = frozenset[Symbol]().union(*map(symbols, reads(leaf.body))) & leaf.trips.keys()
    return any(not moving <= symbols(store) for store in writes(leaf.body))


def _vectors(tree: Tree) -> set[tuple[str, str]]:
    return {(leaf.statement.name, loop.name) for leaf, path in paths(tree) for loop in path if loop.vector}


#: Each bias has a property, whether it wants that property, and the least depth at which that can matter. The bias
#: "crosswise" is apart: it wants another vector loop than the unbiased search chooses.
_BIASES: dict[str, tuple[Callable[[Tree], bool], bool, int]] = {
    "packed": (_packs, True, 3),
    "unpacked": (_packs, False, 1),
    "tiled": (_tiles, True, 2),
    "untiled": (_tiles, False, 1),
    "unjammed": (_jams, False, 1),
    "unfused": (_fuses, False, 1),
}


class _BiasedEstimator(Estimator):
    """This estimator multiplies the cost of the schedules that a bias disfavours."""

    def __init__(self, model: Model, unit: VectorUnit, is_disfavoured: Callable[[Tree], bool]) -> None:
        super().__init__(model, unit)
        self.is_disfavoured = is_disfavoured

    def estimate(self, tree: Tree) -> Estimate:
        found = super().estimate(tree)
        if not self.is_disfavoured(tree):
            return found
        factor = self.costs.search_bias_ratio
        return replace(found, compute=found.compute * factor, memory=found.memory * factor)


def other_biases(tree: Tree) -> list[str]:
    """Returns the biases that could lead away from this schedule."""
    depth = max(len(leaf.statement.counters) for leaf in leaves(tree))
    found = [name for name, (has, wanted, least) in _BIASES.items() if has(tree) != wanted and depth >= least]
    found = [name for name in found if name != "packed" or any(map(_has_reduction, leaves(tree)))]
    return found + ["crosswise"] * (depth > 1 and bool(_vectors(tree)))


def search_under(
    model: Model,
    estimator: Estimator,
    bias: str,
    share: float | None,
    meter: Meter | None = None,
    *,
    is_quick: bool = False,
) -> tuple[Search, Candidate]:
    """Returns the search under a bias, and the best sequential schedule that it found.

    Any name that is no bias gives the usual search. `share` is the nest's part of a profile's time, if that is known.
    """
    effort = Effort.QUICK if is_quick or (share is not None and share < COLD) else Effort.FULL

    def best(used: Estimator) -> tuple[Search, Candidate]:
        used.count = -BUDGET if share is not None and share >= HOT else 0
        search = Search(model, used, meter)
        return search, search.best(Candidate(model.source, 0), effort)

    if bias in _BIASES:
        has, wanted, _ = _BIASES[bias]
        return best(_BiasedEstimator(model, estimator.unit, lambda tree: has(tree) != wanted))
    search, found = best(estimator)
    if bias == "crosswise":
        usual = _vectors(found.tree)
        return best(_BiasedEstimator(model, estimator.unit, lambda tree: not _vectors(tree) - usual))
    return search, found


def parallelized(model: Model, estimator: Estimator, sequential: Candidate) -> tuple[Directive, ...]:
    """Returns the directives of a sequential schedule, followed by those that parallelize it where that is
    profitable.
    """
    return with_threads(Search(model, estimator), sequential).directives


def search_directives(model: Model, estimator: Estimator, bias: str, threads: bool) -> tuple[Directive, ...]:
    """Returns the directives of the best schedule under a bias, with parallel loops if `threads` allows them."""
    _, found = search_under(model, estimator, bias, None)
    return parallelized(model, estimator, found) if threads else found.directives
