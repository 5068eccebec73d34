"""Other schedules for a tuner to try: the usual search, under a cost model that is biased for or against one trait."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pace.ir.expr import reads, symbols, writes
from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimate, Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Tree, leaves, loops, paths
from pace.pao.search.candidate import Candidate, Effort
from pace.pao.search.explore import BUDGET, Search
from pace.pao.search.threads import with_threads
from pace.plan.model import Directive
from pace.tao.isa import VectorUnit

#: By its share of a profile's time, a nest gets twice the search's budget, or only its quick choices.
_HOT, COLD = 0.05, 0.001


def _packs(tree: Tree) -> bool:
    return any(loop.packs for loop, _ in loops(tree))


def _tiles(tree: Tree) -> bool:
    return any(leaf.tiles for leaf in leaves(tree))


def _jams(tree: Tree) -> bool:
    return any(loop.has_lanes and not loop.vector for loop, _ in loops(tree))


def _fuses(tree: Tree) -> bool:
    return any(loop.is_innermost and len({one.statement for one in leaves(loop.body)}) > 1 for loop, _ in loops(tree))


def _sums(leaf: Leaf) -> bool:
    """Whether a loop moves along operands while the target stays, so that they could be worth packing."""
    moving = frozenset[Symbol]().union(*map(symbols, reads(leaf.body))) & leaf.trips.keys()
    return any(not moving <= symbols(store) for store in writes(leaf.body))


def _vectors(tree: Tree) -> set[tuple[str, str]]:
    return {(leaf.statement.name, loop.name) for leaf, path in paths(tree) for loop in path if loop.vector}


#: Each style's trait, whether it wants it, and the fewest loops in which that can matter.
_STYLES: dict[str, tuple[Callable[[Tree], bool], bool, int]] = {
    "packed": (_packs, True, 3),
    "unpacked": (_packs, False, 1),
    "tiled": (_tiles, True, 2),
    "untiled": (_tiles, False, 1),
    "unjammed": (_jams, False, 1),
    "unfused": (_fuses, False, 1),
}


class _Biased(Estimator):
    def __init__(self, model: Model, unit: VectorUnit, dislikes: Callable[[Tree], bool]) -> None:
        super().__init__(model, unit)
        self.dislikes = dislikes

    def estimate(self, tree: Tree) -> Estimate:
        found = super().estimate(tree)
        if not self.dislikes(tree):
            return found
        bias = self.costs.search_bias_ratio
        return replace(found, compute=found.compute * bias, memory=found.memory * bias)


def other_biases(tree: Tree) -> list[str]:
    """The styles that could lead away from this schedule."""
    depth = max(len(leaf.statement.counters) for leaf in leaves(tree))
    found = [name for name, (has, wanted, least) in _STYLES.items() if has(tree) != wanted and depth >= least]
    found = [name for name in found if name != "packed" or any(map(_sums, leaves(tree)))]
    return found + ["crosswise"] * (depth > 1 and bool(_vectors(tree)))


def search_under(model: Model, estimator: Estimator, style: str, share: float | None) -> tuple[Search, Candidate]:
    """The best serial schedule, and the search that found it. `share` is the nest's part of a profile's time."""
    effort = Effort.QUICK if share is not None and share < COLD else Effort.FULL

    def best(used: Estimator) -> tuple[Search, Candidate]:
        used.count = -BUDGET if share is not None and share >= _HOT else 0
        search = Search(model, used)
        return search, search.best(Candidate(model.source, 0), effort)

    if style in _STYLES:
        has, wanted, _ = _STYLES[style]
        return best(_Biased(model, estimator.unit, lambda tree: has(tree) != wanted))
    search, found = best(estimator)
    if style == "crosswise":
        usual = _vectors(found.tree)
        return best(_Biased(model, estimator.unit, lambda tree: not _vectors(tree) - usual))
    return search, found


def threaded(model: Model, estimator: Estimator, serial: Candidate) -> tuple[Directive, ...]:
    return with_threads(Search(model, estimator), serial).directives


def searched(model: Model, estimator: Estimator, style: str, threads: bool) -> tuple[Directive, ...]:
    _, found = search_under(model, estimator, style, None)
    return threaded(model, estimator, found) if threads else found.directives
