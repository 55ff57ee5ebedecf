"""Scores that are exact when the data comes in chunks."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Moments:
    """Running means and centred sums of a reference and of a prediction's error, in float64."""

    count: float = 0
    reference_mean: float = 0.0
    error_mean: float = 0.0
    reference_squares: float = 0.0
    error_squares: float = 0.0
    products: float = 0.0
    level_sums: np.ndarray | float = 0.0  # of the reference, for each column

    def add(
        self,
        reference: np.ndarray,
        predicted: np.ndarray,
        *,
        levels: bool = False,
        weights: np.ndarray | None = None,
    ) -> "Moments":
        """Take in arrays of one shape. All their values are pooled.

        With `levels`, they are [rows, levels]. `weights` are for each value.
        """
        if not reference.size:
            return self
        level_sums = reference.sum(axis=0, dtype=np.float64) if levels else 0.0
        error = np.subtract(predicted, reference, dtype=np.float64).ravel()
        reference = reference.astype(np.float64).ravel()
        means = (
            float(np.average(reference, weights=weights)),
            float(np.average(error, weights=weights)),
        )
        reference, error, count = reference - means[0], error - means[1], float(len(error))
        if weights is not None:
            reference, error, count = (
                reference * weights**0.5,
                error * weights**0.5,
                float(weights.sum()),
            )
        sums = float(reference @ reference), float(error @ error), float(reference @ error)
        return self.merge(Moments(count, *means, *sums, level_sums))

    def merge(self, other: "Moments") -> "Moments":
        """Take in the moments of further values."""
        if not other.count:
            return self
        shifts = other.reference_mean - self.reference_mean, other.error_mean - self.error_mean
        share = other.count / (self.count + other.count)
        between = self.count * share
        self.reference_squares += other.reference_squares + between * shifts[0] ** 2
        self.error_squares += other.error_squares + between * shifts[1] ** 2
        self.products += other.products + between * shifts[0] * shifts[1]
        self.reference_mean += share * shifts[0]
        self.error_mean += share * shifts[1]
        self.level_sums = self.level_sums + other.level_sums
        self.count += other.count
        return self

    def scores(self) -> dict[str, float]:
        """`rmse` and `bias` are in the data's units; `nrmse` and `nmb` are fractions.

        A score that is undefined, such as `r2` of a constant, is left out.
        """
        if not self.count:
            return {}
        spread = self.reference_squares
        squared_error = self.error_squares + self.count * self.error_mean**2
        predicted_spread = spread + 2 * self.products + self.error_squares
        scores = {"rmse": math.sqrt(squared_error / self.count), "bias": self.error_mean}
        if spread > 0:
            scores |= {"r2": 1 - squared_error / spread, "nrmse": math.sqrt(squared_error / spread)}
            if predicted_spread > 1e-12 * spread:
                covariance = spread + self.products
                scores["pearson_r2"] = min(1.0, covariance / spread * covariance / predicted_spread)
        if np.size(self.level_sums) > 1:
            # Pooled, a profile's fixed shape alone would earn an R² near 1.
            level_means = np.asarray(self.level_sums) * np.size(self.level_sums) / self.count
            if (within := spread - self.count * float(level_means.var())) > 1e-12 * spread:
                scores["r2_within_levels"] = 1 - squared_error / within
        if self.reference_mean:
            scores["nmb"] = self.error_mean / self.reference_mean
        return {name: value for name, value in scores.items() if math.isfinite(value)}
