"""An existing model in another form, checked on the user's files or on generated inputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.core.errors import UserError
from zoo.core.signature import Signature
from zoo.data.files import InputReader, pieces
from zoo.data.grids.task import FileSettings, prepared_files
from zoo.data.task import Task
from zoo.export import parity
from zoo.export.rebuild import (
    MOST_TYPICAL_IMAGES,
    MOST_TYPICAL_ROWS,
    Export,
    rebuild,
    typical_and_other,
)
from zoo.runtime.images import ImageReader
from zoo.runtime.model import Model
from zoo.runtime.rows import get_row_sizes, pack_rows


def export_model(
    model: Model,
    task: Task,
    open_inputs: InputReader,
    files: Sequence[str],
    form: Export,
    out: Path,
) -> float:
    """Returns the gate's error."""
    signature = model.signature
    if files:
        x = (
            _maps(signature, files)
            if signature.layout == "grid"
            else _rows(signature, open_inputs, files)
        )
    elif form.precision == "int8" and type(task).examples is Task.examples:
        raise UserError("precision=int8 takes its ranges from typical inputs. Name files of them.")
    else:
        x = task.examples(signature, MOST_TYPICAL_ROWS if form.precision == "int8" else 4096)
    rebuild(model.path, out, form, *typical_and_other(x))
    return float(Model(out).signature.provenance["parity_error"])


def _rows(signature: Signature, open_inputs: InputReader, files: Sequence[str]) -> np.ndarray:
    """Evenly from all of the files."""
    dataset, inputs = open_inputs(signature.inputs, files), signature.inputs
    parts = [dataset.isel(piece) for piece in pieces(dataset, inputs)]
    each, random = (
        (MOST_TYPICAL_ROWS + parity.MOST_ROWS) // len(parts) + 1,
        np.random.default_rng(0),
    )
    return np.concatenate(
        [
            random.permutation(pack_rows(part, inputs, get_row_sizes(part, inputs)))[:each]
            for part in parts
        ]
    )


def _maps(signature: Signature, files: Sequence[str]) -> np.ndarray:
    with prepared_files(signature, files, FileSettings(), targets=False) as (dataset, _):
        images = ImageReader(dataset, signature.inputs)
        steps = np.linspace(0, len(images) - 1, MOST_TYPICAL_IMAGES + 2).astype(int)
        return images.read(np.unique(steps))
