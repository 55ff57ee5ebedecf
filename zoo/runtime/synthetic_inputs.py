"""Valid inputs for any model, generated from its signature alone."""

import numpy as np

from zoo.core.signature import Signature, count_columns, iter_column_slices

DEFAULT_ROW_COUNT = 256
_IMAGES_SHAPE = (2, 24, 40)  # all axes differ, so that a transposed array is detected
_GAP_FRACTION = 0.3


def generate_synthetic_inputs(
    signature: Signature, row_count: int = DEFAULT_ROW_COUNT
) -> np.ndarray:
    """Sample each input of `signature` independently, within its training range and with its mean.

    Returns float32 [`row_count`, inputs] in the inputs' units, or [2, inputs, 24, 40] for a grid
    model. Gappy inputs have NaN. The result holds no training data.
    """
    rng = np.random.default_rng(0)
    shape = _IMAGES_SHAPE if signature.layout == "grid" else (row_count,)
    x = np.empty((*shape, count_columns(signature.inputs)), dtype=np.float32)
    for variable, columns in iter_column_slices(signature.inputs):
        low, high = np.array(variable.minimum or 0.0), np.array(variable.maximum or 1.0)
        mean = np.array(variable.mean or (low + high) / 2)
        scaled_mean = ((mean - low) / np.where(high > low, high - low, 1)).clip(1e-6, 1 - 1e-6)
        concentration = 2 / np.minimum(scaled_mean, 1 - scaled_mean)
        scaled = rng.beta(
            concentration * scaled_mean, concentration * (1 - scaled_mean), x[..., columns].shape
        )
        if variable.gappy:
            scaled[rng.random(scaled.shape) < _GAP_FRACTION] = np.nan
        x[..., columns] = low + scaled * (high - low)
    return np.ascontiguousarray(np.moveaxis(x, -1, 1))
