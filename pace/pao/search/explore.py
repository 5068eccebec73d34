"""This module holds the search's recursion over the schedule tree.

At each loop it compares keeping the loop, distributing it, making it part of a register tile, and tiling it in a
permutable band. At each sequence of loops it also considers fusion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from math import prod

from pace.ir.nest import size_of
from pace.pao.cost.estimate import Estimate, Estimator
from pace.pao.model.distances import components
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Tree, chain, leaves, paths, wrap
from pace.pao.options import Meter
from pace.pao.search import bands, pivots, register_tiles, reuse, skips
from pace.pao.search.candidate import Candidate, Effort, distribution
from pace.pao.transforms.select import Inapplicable

#: After costing this many schedules the search makes only quick choices.
BUDGET = 700
#: Statements with less than this share of the nest's instances are not worth a full search.
_MINOR_SHARE = 0.02
#: Costing any schedule takes as long as this many nodes of its bodies do.
_ESTIMATE_OPERATIONS = 150


class Search:
    """A search finds a good schedule for one nest. It remembers every estimate, legality check and result."""

    def __init__(self, model: Model, estimator: Estimator, meter: Meter | None = None) -> None:
        self.model, self.estimator, self.meter = model, estimator, meter or Meter()
        self.greatest_weight = max(leaf.weight for leaf in leaves(model.source))
        self._estimates: dict[Tree, Estimate] = {}
        self._legal: dict[Tree, bool] = {}
        self._best: dict[tuple[Tree, int, Effort], Candidate] = {}
        #: Each decision is a chosen part and its alternatives, from which `runners_up` builds other schedules.
        self.decisions: list[tuple[Candidate, Callable[[], Iterable[Candidate]]]] = []

    def estimate(self, candidate: Candidate) -> Estimate:
        if candidate.tree not in self._estimates:
            self.meter.operations += _operations(candidate.tree)
            self._estimates[candidate.tree] = self.estimator.estimate(candidate.tree)
        return self._estimates[candidate.tree]

    def cycles(self, candidate: Candidate) -> float:
        return self.estimate(candidate).cycles

    def is_legal(self, candidate: Candidate) -> bool:
        if candidate.tree not in self._legal:
            self._legal[candidate.tree] = not find_violation(self.model, candidate.tree, candidate.within)
        return self._legal[candidate.tree]

    def record_decision(self, chosen: Candidate, others: Callable[[], Iterable[Candidate]]) -> None:
        self.decisions.append((chosen, others))

    def best(self, start: Candidate, effort: Effort) -> Candidate:
        """Returns the cheapest legal completion of `start` that it finds. `start` itself must be legal."""
        if (
            self.estimator.count > BUDGET
            or self.meter.operations > self.meter.limit
            or sum(leaf.weight for leaf in start.leaves) < _MINOR_SHARE * self.greatest_weight
        ):
            effort = Effort.QUICK
        if (key := (start.tree, start.depth, effort)) not in self._best:
            self._best[key] = self._choose(Candidate(start.tree, start.depth), effort)
        found = self._best[key]
        return Candidate(found.tree, start.depth, start.directives + found.directives)

    def _choose(self, start: Candidate, effort: Effort) -> Candidate:
        if len(start.body) > 1:
            options = [
                self._best_of_each(start, effort),
                *(reuse.fusions(self, start) if effort == Effort.FULL else ()),
            ]
        elif not isinstance(start.body[0], Loop):
            return start
        elif skips.surrounds_branch(start.loop):
            options = list(self._around_branch(start, effort))
        else:
            # Tiles of a skipped loop would each repeat the test.
            effort = min(effort, Effort.POINT) if skips.has_skipped_loop(start.body) else effort
            options = [start, *self._options(start, effort)]
        # Of candidates that cost about the same, the one that does least is the safest.
        penalty = self.estimator.costs.directive_penalty_share
        chosen = min(options, key=lambda option: self.cycles(option) * (1 + penalty * len(option.directives)))
        self.record_decision(chosen, lambda: options)
        return chosen

    def _best_of_each(self, start: Candidate, effort: Effort) -> Candidate:
        parts = [self.best(Candidate(wrap(start.outer, (node,)), start.depth), effort) for node in start.body]
        tree = wrap(start.outer, tuple(node for part in parts for node in part.body))
        return Candidate(tree, start.depth, tuple(directive for part in parts for directive in part.directives))

    def _around_branch(self, start: Candidate, effort: Effort) -> Iterator[Candidate]:
        """Keeps a loop in which a branch skips a loop. Only the statements that have no part in that may leave it."""
        yield self.best(start.at_depth(start.depth + 1), effort).at_depth(start.depth)
        groups = skips.with_branches_whole(components(self.model, start.leaves, start.within))
        if len(groups) > 1:
            yield self.best(start.then(distribution(groups, start.loop.counter)), effort)

    def _options(self, start: Candidate, effort: Effort) -> Iterator[Candidate]:
        loop = start.loop
        groups = components(self.model, start.leaves, start.within)
        if len(groups) > 1:
            finest, groups = groups, _by_loop_body(loop, groups)
            strips = list(reuse.strips(self, start, groups, finest)) if effort == Effort.FULL else []
            yield from strips
            if not strips or not reuse.shares_privates(groups):
                yield self.best(start.then(distribution(groups, loop.counter)), effort)
        elif effort == Effort.FULL and (cut := pivots.cut_at_pivot(self, start)):
            # The parts get register tiles and bands of their own, which beat those of the whole.
            yield self.best(cut, effort)
            yield self.best(start.at_depth(start.depth + 1), effort).at_depth(start.depth)
            return
        yield from register_tiles.register_tiles(self, start, effort)
        is_perfect = chain(loop)[-1].is_innermost
        if not loop.is_innermost and not (is_perfect and register_tiles.may_reorder_freely(self.model, start)):
            yield self.best(start.at_depth(start.depth + 1), effort).at_depth(start.depth)
            if len(groups) == 1 and effort == Effort.FULL:
                try:
                    yield from bands.tiled_bands(self, start)
                except Inapplicable:
                    return
        if loop.is_innermost and len(start.leaves) == 1 and effort > Effort.QUICK:
            yield from reuse.splits(self, start)


def _operations(tree: Tree) -> int:
    """Returns a measure of the time that it takes to cost a schedule, which grows with its unrolled bodies."""
    copies = ((leaf, prod(loop.unroll for loop in path)) for leaf, path in paths(tree))
    return _ESTIMATE_OPERATIONS + sum(count * size_of(leaf.body) for leaf, count in copies)


def _by_loop_body(loop: Loop, groups: list[list[Leaf]]) -> list[list[Leaf]]:
    """Merges adjacent groups that share their innermost loops. They may still be distributed further in."""
    innermost = {leaf: id(path[-1]) for leaf, path in paths([loop])}
    adjacent = groupby(groups, lambda group: frozenset(innermost[leaf] for leaf in group))
    merged = [
        sorted((leaf for group in members for leaf in group), key=list(innermost).index) for _, members in adjacent
    ]
    return merged if len(merged) > 1 else groups
