"""atmos-zoo: train atmospheric models from config, and run them as ONNX files."""

import os
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.api import evaluate, pull, search, train
    from zoo.catalog.loading import load_model as load
    from zoo.core.errors import UserError
    from zoo.data.providers.record import open_dataset
    from zoo.export.foreign import to_onnx
    from zoo.runtime.model import Model
    from zoo.workflows.outcomes import Run

__all__ = [
    "Model",
    "Run",
    "UserError",
    "evaluate",
    "load",
    "open_dataset",
    "pull",
    "search",
    "to_onnx",
    "train",
]

# ONNX Runtime would report its use to Microsoft, from a thread that hangs a forked child's exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that running a model never waits for the training libraries.
_EXPORTS = {
    "Run": "zoo.workflows.outcomes:Run",
    "evaluate": "zoo.api:evaluate",
    "pull": "zoo.api:pull",
    "search": "zoo.api:search",
    "train": "zoo.api:train",
    "Model": "zoo.runtime.model:Model",
    "UserError": "zoo.core.errors:UserError",
    "load": "zoo.catalog.loading:load_model",
    "open_dataset": "zoo.data.providers.record:open_dataset",
    "to_onnx": "zoo.export.foreign:to_onnx",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return pkgutil.resolve_name(_EXPORTS[name])


def __dir__() -> list[str]:
    return __all__
