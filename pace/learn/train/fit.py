"""From rows of features to a `Forest`. Only this module imports scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor

from pace.learn.predict.forest import Features, Forest, Tree
from pace.support.errors import UsageError

#: Features whose ranks agree more closely than this say the same.
_REDUNDANT = 0.97
#: That is judged on so many rows.
_SAMPLE = 6000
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


class Block(NamedTuple):
    """Rows as arrays, which many fits can share."""

    names: Sequence[str]
    table: NDArray[np.float32]
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]


def block_of(rows: Sequence[Row]) -> Block:
    names = sorted({name for row in rows for name in row.features})
    table = np.array([[row.features.get(name, 0.0) for name in names] for row in rows], np.float32)
    targets, weights = (np.array(column, float) for column in ([r.target for r in rows], [r.weight for r in rows]))
    return Block(names, table.reshape(len(rows), len(names)), targets, weights)


def fit(rows: Sequence[Row], recipe: Recipe) -> Forest:
    return fit_blocks([block_of(rows)], recipe)


def fit_blocks(blocks: Sequence[Block], recipe: Recipe) -> Forest:
    """The same rows give the same forest. Raises `UsageError`."""
    names = sorted({name for block in blocks for name in block.names})
    targets, weights = np.concatenate([b.targets for b in blocks]), np.concatenate([b.weights for b in blocks])
    table, start, columns = np.zeros((len(targets), len(names)), np.float32), 0, {n: at for at, n in enumerate(names)}
    for block in blocks:
        table[start : start + len(block.table), [columns[name] for name in block.names]] = block.table
        start += len(block.table)
    sample = np.random.default_rng(0).permutation(len(table))[:_SAMPLE]
    if len(table) < 2 * recipe.leaf or not (kept := informative(table[sample], targets[sample])):
        return Forest((), float(np.average(targets, weights=weights)) if len(table) else 0.0, ())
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
    copied = [forest.predict(dict(zip(names, row, strict=True))) for row in table[:_CHECKED].tolist()]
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
    # A threshold may be one of the values, which must stay on its side of the rounded one.
    return [int(node["feature_idx"]), round(float(node["num_threshold"]) + 1e-4, 4), *below]
