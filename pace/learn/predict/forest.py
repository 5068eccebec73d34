"""This module evaluates and validates sums of regression trees."""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite
from typing import Any, NamedTuple

Features = Mapping[str, float]
#: A tree is a value, or `[feature's number, threshold, tree for values up to it, tree for greater ones]`.
Tree = Any

MAX_DEPTH = 32
#: No tree adds more than this, so that the exponential of a sum of logarithms stays a number.
_MAX_VALUE = 100


class Forest(NamedTuple):
    """A forest is an ensemble of gradient-boosted trees. It predicts `base` plus the value of each tree."""

    features: tuple[str, ...]
    base: float
    trees: tuple[Tree, ...]

    def predict(self, features: Features) -> float:
        """Returns the prediction for these features. A feature that is not given is 0."""
        values, total = [features.get(name, 0.0) for name in self.features], self.base
        for node in self.trees:
            while type(node) is list:
                node = node[2] if values[node[0]] <= node[1] else node[3]
            total += node
        return max(-_MAX_VALUE, min(total, _MAX_VALUE))


def forest_from(data: Any) -> Forest:
    """Rebuilds a forest from what `Forest._asdict` gives, or raises `ValueError`, `TypeError` or `LookupError`."""
    forest = Forest(tuple(map(str, data["features"])), float(data["base"]), tuple(data["trees"]))
    level, count = [forest.base, *forest.trees], len(forest.features)
    for _ in range(MAX_DEPTH + 1):
        below = list[Tree]()
        for node in level:
            if type(node) is list:
                number, node, low, high = node
                below += (low, high)
                if type(number) is not int or not 0 <= number < count:
                    raise ValueError("a tree tests a feature that the model does not name")
            if not isfinite(node):
                raise ValueError("a tree holds something that is not a number")
        if not (level := below):
            return forest
    raise ValueError(f"a tree is more than {MAX_DEPTH} levels deep")
