"""Choosing and checking the directory for a command's results."""

import itertools
import re
from datetime import datetime
from pathlib import Path

from zoo.core.errors import UserError
from zoo.core.filenames import METRICS_FILE, MODEL_FILE, REPORT_FILE
from zoo.core.files import require_directory


def get_default_directory(label: str) -> Path:
    """Return an unused path in `runs/`, named after `label` and the local time."""
    stem = f"{re.sub(r'[^A-Za-z0-9]+', '-', label)}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def select_results_directory(out: Path | None, label: str, *, overwrite: bool) -> Path:
    """Return `out`, or the default for `label`, once it is safe for metrics and a report."""
    directory = out or get_default_directory(label)
    require_directory(directory)
    if (directory / MODEL_FILE).exists():
        raise UserError(
            f"{directory} is a run's own directory, and its scores must stay. Choose another --out."
        )
    if not overwrite and any((directory / name).exists() for name in (METRICS_FILE, REPORT_FILE)):
        raise UserError(
            f"{directory} already holds results. Choose another --out, or add --overwrite."
        )
    return directory
