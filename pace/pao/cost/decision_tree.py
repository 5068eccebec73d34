"""This module divides shapes among a nest's versions, by growing a decision tree on their predicted times.

Each sample is a shape with the time of each choice. A leaf takes the choice whose loss, summed over its samples, is
least. With t for a choice's time, b for the best time and o for that of the original nest,

    loss = log(t / b) + slowdown_weight * max(0, log(t / o)).

The tree grows by the split that lowers the loss most, for as long as that is worth another test at run time. A
choice that wins only in a corner may take several splits to reach, of which the first changes no leaf's choice. So a
leaf that no split improves is split by Gini's impurity, between its choice and the strongest rival.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import log, prod
from operator import add, sub
from typing import NamedTuple

from pace.machine.costs import Costs
from pace.plan.model import Bound

_MOST_LEAVES = 16
#: A split must lower the loss by this much.
_LEAST_GAIN = 0.5
#: A plan's numbers are below this, so a sample with this value lies beyond every limit.
ENDLESS = 10**9


class Feature(NamedTuple):
    """A feature is a product of extents that the tree may test."""

    loops: tuple[str, ...]
    #: A limit is one of these if one lies between the two samples that it separates.
    round_limits: Sequence[int] = ()


class Sample(NamedTuple):
    #: The value of each feature.
    values: tuple[int, ...]
    #: The time of each choice. The first choice is the original nest.
    times: tuple[float, ...]
    weight: float = 1


class Region(NamedTuple):
    """A region is a leaf of the tree: the shapes within some bounds, and the number of the choice that runs there."""

    bounds: tuple[Bound, ...]
    choice: int


class _Row(NamedTuple):
    values: tuple[int, ...]
    losses: tuple[float, ...]


class _Split(NamedTuple):
    gain: float
    feature: int
    limit: int


class _Node:
    def __init__(self, rows: list[_Row], bounds: tuple[Bound, ...], features: Sequence[Feature]) -> None:
        self.rows, self.bounds = rows, bounds
        totals = [sum(column) for column in zip(*(row.losses for row in rows), strict=True)]
        self.choice = totals.index(min(totals))
        self.split = _best_split(rows, features, min)
        if self.split.gain < _LEAST_GAIN:
            self.split = self._purest_split(features)

    def _purest_split(self, features: Sequence[Feature]) -> _Split:
        """Returns the split that best sets apart the samples at which the strongest rival choice is better.

        It takes at least one more split to gain the rival's lead, so this one is credited with half of it.
        """
        rivals = (
            [(row.values, row.losses[self.choice] - row.losses[rival]) for row in self.rows]
            for rival in range(len(self.rows[0].losses))
        )
        leads = max(rivals, key=lambda pairs: sum(max(0, lead) for _, lead in pairs))
        rows = [_Row(values, (max(0, lead), max(0, -lead))) for values, lead in leads]
        split = _best_split(rows, features, lambda sums: prod(sums) / (sum(sums) + 1e-9))
        return split._replace(gain=sum(row.losses[0] for row in rows) / 2) if split.gain else split


def _best_split(rows: list[_Row], features: Sequence[Feature], cost: Callable[[Sequence[float]], float]) -> _Split:
    """Returns the split that lowers the sum of the two sides' costs most. `cost` takes a side's total losses."""
    best = _Split(0, 0, 0)
    for number, feature in enumerate(features):
        ordered = sorted(rows, key=lambda row: row.values[number])
        sums = list(accumulate((row.losses for row in ordered), lambda left, right: tuple(map(add, left, right))))
        for below, row, following in zip(sums, ordered, ordered[1:], strict=False):
            low, high = row.values[number], following.values[number]
            if low < high < ENDLESS:
                gain = cost(sums[-1]) - cost(below) - cost(tuple(map(sub, sums[-1], below)))
                if gain > best.gain + 1e-9:
                    best = _Split(gain, number, limit_between(low, high, feature.round_limits))
    return best


def limit_between(low: int, high: int, round_limits: Sequence[int] = ()) -> int:
    """Returns a limit with low < limit <= high, near their geometric mean."""
    if fitting := [limit for limit in round_limits if low < limit <= high]:
        return fitting[len(fitting) // 2]
    return min(high, max(low + 1, int(float(f"{(low * high) ** 0.5:.2g}"))))


def grow(samples: Sequence[Sample], features: Sequence[Feature], costs: Costs) -> list[Region]:
    """Returns the leaves, whose regions are disjoint and cover all shapes."""
    rows = [_Row(one.values, tuple(one.weight * _loss(t, one.times, costs) for t in one.times)) for one in samples]
    found = [_Node(rows, (), features)]
    while len(found) < _MOST_LEAVES:
        node = max(found, key=lambda one: one.split.gain)
        gain, number, limit = node.split
        if gain < _LEAST_GAIN:
            break
        at = found.index(node)
        found[at : at + 1] = [
            _Node(
                [row for row in node.rows if (row.values[number] < limit) == is_below],
                _narrowed(node.bounds, Bound(features[number].loops, is_below, limit)),
                features,
            )
            for is_below in (True, False)
        ]
    return _merged([Region(node.bounds, node.choice) for node in found])


def _loss(time: float, times: Sequence[float], costs: Costs) -> float:
    return log(time / min(times)) + costs.slowdown_weight * max(0, log(time / times[0]))


def _narrowed(bounds: tuple[Bound, ...], new: Bound) -> tuple[Bound, ...]:
    return (*(old for old in bounds if (old.loops, old.is_below) != (new.loops, new.is_below)), new)


def _merged(regions: list[Region]) -> list[Region]:
    """Drops a bound from a region if another region with the same choice covers the shapes that this adds."""
    for at, region in enumerate(regions):
        for bound in region.bounds:
            rest = tuple(other for other in region.bounds if other != bound)
            beyond = {*rest, Bound(bound.loops, not bound.is_below, bound.limit)}
            if any(other.choice == region.choice and set(other.bounds) <= beyond for other in regions):
                kept = [r for r in regions if r.choice != region.choice or not set(rest) <= set(r.bounds)]
                return _merged([*kept[:at], Region(rest, region.choice), *kept[at:]])
    return regions
