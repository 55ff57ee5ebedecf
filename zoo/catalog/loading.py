"""`zoo.load`."""

import os

from zoo.catalog.registry import locate_model
from zoo.runtime.model import Model


def load_model(
    model: str | os.PathLike[str],
    device: str = "cpu",
    threads: int | None = None,
    *,
    tf32: bool = False,
) -> Model:
    """Load `model`, a published name, a run directory or an ONNX file, on "cpu" or "cuda".

    `threads` defaults to the cores that this process may use. `tf32` lets CUDA round its
    products to ten bits, which is faster and shifts results by about 1e-3.
    """
    return Model(locate_model(model), device, threads, tf32=tf32)
