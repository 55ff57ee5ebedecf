"""Linear regression."""

import numpy as np
from pydantic import Field
from sklearn.linear_model import Ridge

from zoo.models.architecture import Estimator


class Linear(Estimator):
    # On standardised features, for each row. The default only settles collinear inputs.
    penalty: float = Field(1e-6, gt=0)

    def fit(self, features: np.ndarray, target: np.ndarray, seed: int) -> Ridge:
        return Ridge(alpha=self.penalty * len(target)).fit(features.astype(np.float64), target)

    def importances(self, fitted: Ridge) -> np.ndarray:
        size = np.abs(fitted.coef_)
        return np.asarray(size[None] / (size.sum() or 1.0))
