"""Pruning a forest to an error budget."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from zoo.models.trees import PrunedForest, predict_truncated

CANDIDATE_LEAF_COUNTS = 24


def prune_forest(
    forest: RandomForestRegressor, features: np.ndarray, target: np.ndarray, budget: float
) -> PrunedForest:
    """Return the smallest selection of `forest`'s first trees and their first splits.

    Its NRMSE on the held-out `features` [rows, features] and `target` [rows] is at most `budget`
    above that of the complete forest.
    """
    trees = forest.estimators_
    max_leaves = max(tree.get_n_leaves() for tree in trees)
    leaf_counts = np.unique(np.geomspace(1, max_leaves, CANDIDATE_LEAF_COUNTS).round().astype(int))
    tree_counts = np.arange(1, len(trees) + 1)
    total = np.zeros((len(leaf_counts), len(target)))
    rmse = np.empty((len(leaf_counts), len(trees)))
    for index, tree in enumerate(trees):
        total += predict_truncated(tree, features, leaf_counts)
        rmse[:, index] = np.sqrt(np.mean((total / tree_counts[index] - target) ** 2, axis=1))
    is_within_budget = rmse <= rmse[-1, -1] + budget * target.std()
    cost = np.where(is_within_budget, np.outer(leaf_counts, tree_counts), np.inf)
    leaf_index, tree_index = np.unravel_index(cost.argmin(), cost.shape)
    return PrunedForest(trees[: tree_counts[tree_index]], int(leaf_counts[leaf_index]))
