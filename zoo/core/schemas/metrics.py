"""The flat object of scores that runs, evaluations and published models hold."""

import json
from collections.abc import Mapping
from pathlib import Path

from zoo.core.errors import UserError
from zoo.core.filenames import METRICS_FILE
from zoo.core.files import write_json
from zoo.core.schemas.versioning import StoredFormat

FORMAT = StoredFormat()


def write_metrics(directory: Path, metrics: Mapping[str, float], name: str = METRICS_FILE) -> None:
    """Write `metrics`, whose values must be finite, to the file `name` in `directory`."""
    write_json(directory / name, FORMAT.add_version(metrics))


def read_metrics(directory: Path, name: str = METRICS_FILE) -> dict[str, float]:
    """Return the scores in the file `name` in `directory`, by their keys."""
    path = directory / name
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not a metrics file ({error}).") from error
    return FORMAT.migrate(content, path)
