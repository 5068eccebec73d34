"""From rows of features to a `Forest`. Only this module imports scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor

from pace.driver.options import UsageError
from pace.predict.forest import Features, Forest, Tree

#: Features whose ranks agree more closely than this say the same.
_REDUNDANT = 0.98
_BINS, _CHECKED = 63, 20


class Row(NamedTuple):
    features: Features
    target: float
    weight: float = 1


class Recipe(NamedTuple):
    trees: int = 150
    depth: int = 4
    #: The fewest rows in a leaf.
    leaf: int = 8
    rate: float = 0.06
    #: The share of the features that each split may choose from.
    breadth: float = 0.3
    leaves: int = 31


def fit(rows: Sequence[Row], recipe: Recipe) -> Forest:
    """The same rows give the same forest."""
    names = sorted({name for row in rows for name in row.features})
    table = np.array([[row.features.get(name, 0.0) for name in names] for row in rows]).reshape(len(rows), len(names))
    targets, weights = np.array([row.target for row in rows]), np.array([row.weight for row in rows])
    if len(rows) < 2 * recipe.leaf or not (kept := informative(table, targets)):
        return Forest((), float(np.average(targets, weights=weights)) if rows else 0.0, ())
    learner = HistGradientBoostingRegressor(
        learning_rate=recipe.rate,
        max_iter=recipe.trees,
        max_leaf_nodes=recipe.leaves,
        max_depth=recipe.depth,
        min_samples_leaf=recipe.leaf,
        max_features=recipe.breadth,
        max_bins=_BINS,
        early_stopping=False,
        random_state=0,
    ).fit(table[:, kept], targets, sample_weight=weights)
    # scikit-learn has no public way to these trees, so the copy is checked against the original.
    trees = tuple(_exported(one.nodes, 0) for (one,) in learner._predictors)
    forest = Forest(tuple(names[column] for column in kept), round(learner._baseline_prediction.item(), 4), trees)
    copied = [forest.predict(row.features) for row in rows[:_CHECKED]]
    if np.median(np.abs(copied - learner.predict(table[:_CHECKED, kept]))) > 0.01:
        raise UsageError(f"PACE cannot read the trees of scikit-learn {sklearn.__version__}")
    return forest


def informative(table: NDArray[Any], targets: NDArray[Any]) -> list[int]:
    """The columns that vary. Of a set that rise and fall together, the one that says most about the targets."""
    varying = [column for column in range(table.shape[1]) if np.ptp(table[:, column]) > 0]
    if not varying or np.ptp(targets) == 0:
        return []
    agreement = np.abs(np.corrcoef(rankdata(np.column_stack([table[:, varying], targets]), axis=0), rowvar=False))
    kept: list[int] = []
    for place in np.argsort(-agreement[-1, :-1].round(6), kind="stable"):
        if all(agreement[place, other] <= _REDUNDANT for other in kept):
            kept.append(place)
    return [varying[place] for place in sorted(kept)]


def _exported(nodes: Any, place: int) -> Tree:
    node = nodes[place]
    if node["is_leaf"]:
        return round(float(node["value"]), 4)
    below = (_exported(nodes, node[side]) for side in ("left", "right"))
    return [int(node["feature_idx"]), round(float(node["num_threshold"]), 4), *below]
