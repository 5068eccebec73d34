"""This module fits a `Forest` to rows of features by gradient boosting. No other module imports scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from pace.learn.predict.forest import Features, Forest, Tree
from pace.support.errors import UsageError

#: Two features are redundant if their rank correlation is greater than this.
_REDUNDANT = 0.97
#: The correlation is computed on so many rows.
_SAMPLE = 6000
_BINS, _CHECKED = 63, 20
_THREAD_POOLS = ThreadpoolController()


class Row(NamedTuple):
    """A row is one training example."""

    features: Features
    target: float
    weight: float = 1


class Hyperparameters(NamedTuple):
    """These are the hyperparameters of gradient boosting."""

    trees: int = 150
    depth: int = 4
    #: A leaf has at least this many rows.
    leaf: int = 8
    rate: float = 0.06
    #: Each split may choose from this share of the features.
    breadth: float = 0.3
    leaves: int = 31


class RowBlock(NamedTuple):
    """A block holds rows as arrays, which many fits can share."""

    names: Sequence[str]
    table: NDArray[np.float32]
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]


def block_of(rows: Sequence[Row]) -> RowBlock:
    names = sorted({name for row in rows for name in row.features})
    table = np.array([[row.features.get(name, 0.0) for name in names] for row in rows], np.float32)
    targets, weights = (np.array(column, float) for column in ([r.target for r in rows], [r.weight for r in rows]))
    return RowBlock(names, table.reshape(len(rows), len(names)), targets, weights)


def fit(rows: Sequence[Row], parameters: Hyperparameters) -> Forest:
    return fit_blocks([block_of(rows)], parameters)


def fit_blocks(blocks: Sequence[RowBlock], parameters: Hyperparameters) -> Forest:
    """Fits a forest; the same rows always give the same one. It raises `UsageError` if the trees cannot be read."""
    names = sorted({name for block in blocks for name in block.names})
    targets, weights = np.concatenate([b.targets for b in blocks]), np.concatenate([b.weights for b in blocks])
    table, start, columns = np.zeros((len(targets), len(names)), np.float32), 0, {n: at for at, n in enumerate(names)}
    for block in blocks:
        table[start : start + len(block.table), [columns[name] for name in block.names]] = block.table
        start += len(block.table)
    sample = np.random.default_rng(0).permutation(len(table))[:_SAMPLE]
    if len(table) < 2 * parameters.leaf or not (kept := informative(table[sample], targets[sample])):
        return Forest((), float(np.average(targets, weights=weights)) if len(table) else 0.0, ())
    learner = HistGradientBoostingRegressor(
        learning_rate=parameters.rate,
        max_iter=parameters.trees,
        max_leaf_nodes=parameters.leaves,
        max_depth=parameters.depth,
        min_samples_leaf=parameters.leaf,
        max_features=parameters.breadth,
        max_bins=_BINS,
        early_stopping=False,
        random_state=0,
    )
    # The tables are too small to gain from threads, which wait for each other by spinning if the machine is busy.
    with _THREAD_POOLS.limit(limits=1):
        learner.fit(table[:, kept], targets, sample_weight=weights)
    # scikit-learn has no public way to these trees, so the copy is checked against the original.
    trees = tuple(_exported(one.nodes, 0) for (one,) in learner._predictors)
    forest = Forest(tuple(names[column] for column in kept), round(learner._baseline_prediction.item(), 4), trees)
    copied = [forest.predict(dict(zip(names, row, strict=True))) for row in table[:_CHECKED].tolist()]
    if np.median(np.abs(copied - learner.predict(table[:_CHECKED, kept]))) > 0.01:
        raise UsageError(f"PACE cannot read the trees of scikit-learn {sklearn.__version__}")
    return forest


def informative(table: NDArray[Any], targets: NDArray[Any]) -> list[int]:
    """Selects the columns that vary. Of a set of correlated ones, it keeps that which best predicts the targets."""
    varying = [column for column in range(table.shape[1]) if np.ptp(table[:, column]) > 0]
    if not varying or np.ptp(targets) == 0:
        return []
    agreement = np.abs(np.corrcoef(rankdata(np.column_stack([table[:, varying], targets]), axis=0), rowvar=False))
    kept: list[int] = []
    for index in np.argsort(-agreement[-1, :-1].round(6), kind="stable"):
        if all(agreement[index, other] <= _REDUNDANT for other in kept):
            kept.append(index)
    return [varying[index] for index in sorted(kept)]


def _exported(nodes: Any, index: int) -> Tree:
    node = nodes[index]
    if node["is_leaf"]:
        return round(float(node["value"]), 4)
    below = (_exported(nodes, node[side]) for side in ("left", "right"))
    # A threshold may be one of the values, which must stay on its side of the rounded one.
    return [int(node["feature_idx"]), round(float(node["num_threshold"]) + 1e-4, 4), *below]
