"""Random forests."""

from typing import Literal

import joblib
import numpy as np
from pydantic import Field
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from zoo.core.cpu import count_available_cores
from zoo.models.ensemble import TreeEnsemble


class Forest(TreeEnsemble):
    trees: int = Field(30, ge=1)
    max_leaves: int = Field(10_000, ge=2)
    max_depth: int | None = Field(None, ge=1)
    min_rows_per_leaf: int = Field(1, ge=1)
    feature_fraction: float = Field(1.0, gt=0, le=1)  # tried at each split
    row_fraction: float = Field(1.0, gt=0, le=1)  # drawn for each tree
    sampling: Literal["bootstrap", "deciles"] = "bootstrap"

    def most_leaves(self, rows: int) -> int:
        leaves = min(self.max_leaves, int(rows * self.row_fraction / self.min_rows_per_leaf) + 1)
        return leaves * self.trees

    def fit(self, features: np.ndarray, target: np.ndarray, seed: int) -> RandomForestRegressor:
        order = np.argsort(target, kind="stable")
        # Grown one by one, since scikit-learn's forest can only draw rows uniformly.
        trees = joblib.Parallel(count_available_cores(), backend="threading")(
            joblib.delayed(self._grow)(features, target, order, rng)
            for rng in np.random.default_rng(seed).spawn(self.trees)
        )
        forest = RandomForestRegressor(self.trees)
        forest.estimators_, forest.n_features_in_, forest.n_outputs_ = trees, features.shape[1], 1
        return forest

    def draw_rows(self, order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One tree's rows, from all rows in the order of their targets."""
        count = max(1, round(self.row_fraction * len(order)))
        if self.sampling == "bootstrap":
            return rng.integers(len(order), size=count)
        deciles = np.array_split(order, min(10, len(order)))
        each = max(1, count // 10)
        return np.concatenate([rng.choice(decile, each, replace=False) for decile in deciles])

    def _grow(
        self, features: np.ndarray, target: np.ndarray, order: np.ndarray, rng: np.random.Generator
    ) -> DecisionTreeRegressor:
        rows, repeats = np.unique(self.draw_rows(order, rng), return_counts=True)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=self.max_leaves,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_rows_per_leaf,
            max_features=self.feature_fraction,
            random_state=int(rng.integers(2**31)),
        )
        # Splitting reads one feature at a time, which column order keeps in the cache.
        return tree.fit(np.asfortranarray(features[rows]), target[rows], sample_weight=repeats)
