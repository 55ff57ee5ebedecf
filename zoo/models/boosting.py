"""Gradient-boosted trees."""

import numpy as np
from pydantic import Field
from sklearn.ensemble import HistGradientBoostingRegressor

from zoo.models.ensemble import TreeEnsemble


class Boosting(TreeEnsemble):
    trees: int = Field(300, ge=1)
    max_leaves: int = Field(31, ge=2)
    max_depth: int | None = Field(None, ge=1)
    row_fraction: float = Field(1.0, gt=0, le=1)  # drawn once, for all trees
    min_rows_per_leaf: int = Field(10, ge=1)
    feature_fraction: float = Field(1.0, gt=0, le=1)
    learning_rate: float = Field(0.1, gt=0)

    def most_leaves(self, rows: int) -> int:
        leaves = min(self.max_leaves, rows // self.min_rows_per_leaf + 1)
        return leaves * self.trees

    def fit(
        self, features: np.ndarray, target: np.ndarray, seed: int
    ) -> HistGradientBoostingRegressor:
        if self.row_fraction < 1:
            count = max(2, round(self.row_fraction * len(target)))
            rows = np.random.default_rng(seed).choice(len(target), count, replace=False)
            features, target = features[rows], target[rows]
        return HistGradientBoostingRegressor(
            max_iter=self.trees,
            max_leaf_nodes=self.max_leaves,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_rows_per_leaf,
            max_features=self.feature_fraction,
            learning_rate=self.learning_rate,
            early_stopping=False,  # it would hold out rows at random, whatever the split
            random_state=seed,
        ).fit(features, target)
