"""Generating batches of any size from a model's reference inputs."""

import math

import numpy as np

_SWAPPED_FRACTION = 0.25
_ROWS_PER_CHUNK = 1024  # keeps the temporary arrays small relative to the batch


def resample_inputs(
    reference_inputs: np.ndarray, batch_size: int, map_size: tuple[int, ...]
) -> np.ndarray:
    """Return a float32 batch, [batch_size, inputs, *map_size], sampled from `reference_inputs`.

    `reference_inputs` is [N, inputs(, lat, lon)]. `map_size` is (lat, lon), or empty for rows.
    Each row or pixel is a random reference row, with some values taken from a second one. Exact
    copies would keep a forest's paths in the CPU cache, and noise would corrupt categorical inputs.
    """
    rng = np.random.default_rng(0)
    input_count = reference_inputs.shape[1]
    rows = np.moveaxis(reference_inputs, 1, -1).reshape(-1, input_count)
    batch = np.empty((batch_size, input_count, *map_size), dtype=np.float32)
    chunk_size = max(1, _ROWS_PER_CHUNK // math.prod(map_size))
    for start in range(0, batch_size, chunk_size):
        chunk = np.moveaxis(batch[start : start + chunk_size], 1, -1)
        first_rows, second_rows = rows[rng.integers(len(rows), size=(2, *chunk.shape[:-1]))]
        swap_mask = rng.random(chunk.shape, np.float32) < _SWAPPED_FRACTION
        chunk[:] = np.where(swap_mask, second_rows, first_rows)
    return batch
