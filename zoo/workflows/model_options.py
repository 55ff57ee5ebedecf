"""The settings with which a command loads its model."""

import os
from typing import TYPE_CHECKING, Any

from zoo.core.errors import UserError

if TYPE_CHECKING:
    from zoo.runtime.model import Model


def load_with_settings(model: str | os.PathLike[str], settings: dict[str, Any]) -> "Model":
    """Load `model` as `zoo.load` does, removing `device`, `threads` and `tf32` from `settings`."""
    from zoo.catalog.loading import load_model  # --help need not wait for ONNX Runtime

    threads = settings.pop("threads", None)
    if threads is not None and not isinstance(threads, int):
        raise UserError(f"threads={threads} is not an integer.")
    tf32 = settings.pop("tf32", False)
    if not isinstance(tf32, bool):
        raise UserError(f"tf32={tf32} is neither true nor false.")
    return load_model(model, str(settings.pop("device", "cpu")), threads, tf32=tf32)
