"""What forests and boosted trees share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from torch import Tensor, nn

from zoo.models.architecture import Estimator
from zoo.models.scaling import PowerOfTwo
from zoo.models.trees import check_leaves, decision_shares


class TreeEnsemble(Estimator):
    @abstractmethod
    def most_leaves(self, rows: int) -> int:
        """In all the trees of one target."""

    def scaling(self, features: Tensor) -> nn.Module:
        return PowerOfTwo(features)

    def check_size(self, rows: int, targets: int) -> None:
        check_leaves(self.most_leaves(rows) * targets, "Lower model.trees or model.max_leaves.")

    def importances(self, fitted: Any) -> np.ndarray:
        return decision_shares(fitted)
