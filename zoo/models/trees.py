"""Fitted scikit-learn tree models as plain arrays, and the limit on their size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from zoo.core.errors import UnsupportedModelError, UserError


class PrunedForest(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The mean of fitted single-target `trees`, each truncated to its first `leaf_count` leaves."""

    def __init__(self, trees: Sequence[DecisionTreeRegressor], leaf_count: int) -> None:
        self.trees, self.leaf_count = trees, leaf_count
        self.n_features_in_ = trees[0].n_features_in_

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map `features` [rows, features] to predictions [rows]."""
        predictions = [predict_truncated(tree, features, [self.leaf_count]) for tree in self.trees]
        return np.asarray(np.concatenate(predictions).mean(axis=0))


TREE_MODELS = (
    PrunedForest,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    RandomForestRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
BYTES_PER_LEAF = 28  # in a model file, with its branch
MOST_LEAVES = 2_000_000_000 // BYTES_PER_LEAF  # an ONNX file cannot pass 2 GB


@dataclass(frozen=True)
class Tree:
    """Arrays over the nodes, root first. A row goes left if its feature <= the threshold."""

    left: np.ndarray  # negative at a leaf
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_goes_left: np.ndarray
    value: np.ndarray  # [nodes, targets]: the model is the sum of its trees' values

    @property
    def is_branch(self) -> np.ndarray:
        return self.left >= 0

    @property
    def leaves(self) -> int:
        return len(self.left) // 2 + 1

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The nodes at each depth, from left to right."""
        levels = [np.array([0])]
        while len(parents := levels[-1][self.left[levels[-1]] >= 0]):
            levels.append(np.column_stack([self.left[parents], self.right[parents]]).ravel())
        return levels

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    def truncate(self, leaf_count: int) -> "Tree":
        """Return the tree as it was when it had `leaf_count` leaves.

        The tree must have grown best split first, which appends two nodes for each split.
        """
        node_count = 2 * leaf_count - 1
        arrays = {field.name: getattr(self, field.name)[:node_count] for field in fields(self)}
        for side in ("left", "right"):
            arrays[side] = np.where(arrays[side] < node_count, arrays[side], -1)
        return Tree(**arrays)


def predict_truncated(
    estimator: DecisionTreeRegressor, features: np.ndarray, leaf_counts: Iterable[int]
) -> np.ndarray:
    """Predict `features` [rows, features] with a single-target tree at each of `leaf_counts`.

    Returns [leaf counts, rows]. See `Tree.truncate` for the requirement on `estimator`.
    """
    paths = estimator.decision_path(features)
    values = estimator.tree_.value[:, 0, 0]
    predictions = []
    for leaf_count in leaf_counts:
        # A child's index exceeds its parent's, so a path ends at its largest remaining index.
        remaining_nodes = np.where(paths.indices < 2 * leaf_count - 1, paths.indices, 0)
        predictions.append(values[np.maximum.reduceat(remaining_nodes, paths.indptr[:-1])])
    return np.array(predictions)


def joined(trees: Sequence[Tree]) -> tuple[Tree, np.ndarray]:
    """All the trees' nodes in one set of arrays, and the places of their roots."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    arrays = {f.name: np.concatenate([getattr(t, f.name) for t in trees]) for f in fields(Tree)}
    shift = np.repeat(roots, sizes) * (arrays["left"] >= 0)
    return Tree(**arrays | {side: arrays[side] + shift for side in ("left", "right")}), roots


def trees_of(model: Any) -> list[Tree]:
    """The trees of one of TREE_MODELS. Any constant term is added to the first."""
    if isinstance(model, HistGradientBoostingRegressor):
        if model.is_categorical_ is not None or model.loss in ("poisson", "gamma"):
            raise UnsupportedModelError(
                "Boosting with categorical features or a log link cannot be exported."
            )
        trees = [_histogram_tree(stage[0].nodes) for stage in model._predictors]
        trees[0].value[:] += model._baseline_prediction.ravel()
        return trees
    if isinstance(model, GradientBoostingRegressor):
        if model.init not in (None, "zero"):
            raise UserError("Boosting with its own `init` estimator cannot be exported.")
        trees = [_tree(stage[0].tree_, model.learning_rate) for stage in model.estimators_]
        trees[0].value[:] += 0.0 if model.init == "zero" else model.init_.constant_.ravel()
        return trees
    if isinstance(model, PrunedForest):
        weight = 1 / len(model.trees)
        return [_tree(tree.tree_, weight).truncate(model.leaf_count) for tree in model.trees]
    members = getattr(model, "estimators_", [model])
    return [_tree(member.tree_, 1 / len(members)) for member in members]


def decision_shares(model: Any) -> np.ndarray:
    """The share of each tree's decisions that use each feature, [trees, features]."""
    used = [tree.feature[tree.is_branch] for tree in trees_of(model)]
    return np.array([np.bincount(u, minlength=model.n_features_in_) / max(len(u), 1) for u in used])


def check_leaves(leaves: int, remedy: str) -> None:
    if leaves > MOST_LEAVES:
        raise UserError(
            f"Up to {leaves:,} leaves would make a file of {leaves * BYTES_PER_LEAF / 1e9:.1f} GB, "
            f"and an ONNX file cannot pass 2 GB. {remedy}"
        )


def _tree(tree: Any, weight: float) -> Tree:
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        tree.value[:, :, 0] * weight,
    )


def _histogram_tree(nodes: np.ndarray) -> Tree:
    return Tree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None].copy(),
    )
