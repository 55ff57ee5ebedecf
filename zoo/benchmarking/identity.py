"""Identifying a benchmarked model without revealing its path."""

from pathlib import Path

from zoo.catalog.reference import read_reference
from zoo.catalog.registry import list_published_models
from zoo.core.filenames import METRICS_FILE, MODEL_FILE, REFERENCE_FILE
from zoo.core.files import compute_sha256
from zoo.core.schemas.benchmark import Identity, Training
from zoo.core.schemas.metrics import read_metrics
from zoo.runtime.model import Model


def identify_model(model: Model, map_size: tuple[int, ...]) -> Identity:
    """Return the identity of `model`. `map_size`, (lat, lon) in pixels, applies to grid models."""
    signature = model.signature
    name, version = _find_name_and_version(model.path.parent.resolve() / model.path.name)
    return Identity(
        name=name,
        version=version,
        sha256=compute_sha256(model.path),
        precision=signature.precision,
        task=signature.task,
        map_size=map_size if signature.layout == "grid" else (),
        reference="published" if read_reference(model) else "computed",
        training=_read_training_metrics(model.path),
    )


def _find_name_and_version(path: Path) -> tuple[str, int | None]:
    """Return the published name and version of a pulled model, or else a local name and None."""
    digest = compute_sha256(path) if path.with_name(REFERENCE_FILE).exists() else None
    for name, (_, versions) in list_published_models().items():
        for entry in versions:
            if entry.sha256 == digest:
                return name, entry.version
    local_name = path.parent.name if path.name == MODEL_FILE else path.name
    return local_name, None


def _read_training_metrics(path: Path) -> Training:
    # The metrics file describes MODEL_FILE only, not other models in its directory.
    has_metrics = path.name == MODEL_FILE and path.with_name(METRICS_FILE).is_file()
    metrics = read_metrics(path.parent) if has_metrics else {}
    test_nrmse = {
        key.removeprefix("test/").removesuffix("/nrmse"): value
        for key, value in metrics.items()
        if key.startswith("test/") and key.endswith("/nrmse")
    }
    return Training(test_nrmse, metrics.get("speed/reference_us_per_row"), metrics.get("speedup"))
