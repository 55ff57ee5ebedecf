"""Weights rounded to 8-bit integers, with as little harm to the layer's outputs as can be."""

import numpy as np

# Processors without VNNI add two neighbouring products in 16 bits. Within this sum of two weights
# that cannot overflow, so that every processor gives the same result.
LARGEST_PAIR = 128
LARGEST = 127
_DAMPING = 0.02


def rounded(weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 [outputs, K], and each output's step, for typical `inputs` [samples, K].

    Each weight's rounding error is made up for by the weights that are still to be rounded, as far
    as the inputs are correlated (Frantar et al., 2022, "GPTQ").
    """
    count = weights.shape[1]
    pairs = np.pad(weights, ((0, 0), (0, count % 2))).reshape(len(weights), -1, 2)
    largest = np.maximum(np.abs(pairs.sum(axis=2)).max(axis=1), np.abs(weights).max(axis=1))
    step = np.where(largest > 0, largest / (LARGEST - 1), 1.0)

    covariance = np.atleast_2d(np.cov(inputs, rowvar=False))
    # With few samples, most of what looks like correlation is chance.
    damping = (_DAMPING + count / len(inputs)) * covariance.diagonal().mean() + 1e-9
    shares = np.linalg.cholesky(np.linalg.inv(covariance + damping * np.eye(count))).T
    exact, whole = (weights / step[:, None]).T.copy(), np.zeros(weights.shape[::-1])
    for k in range(count):
        partner = whole[k - 1] if k % 2 else 0
        low = np.maximum(-LARGEST, -LARGEST_PAIR - partner)
        whole[k] = exact[k].round().clip(low, np.minimum(LARGEST, LARGEST_PAIR - partner))
        exact[k + 1 :] -= np.outer(shares[k, k + 1 :] / shares[k, k], exact[k] - whole[k])
    return whole.T.astype(np.int8), step
