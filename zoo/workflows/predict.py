"""A model applied to a user's files."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.core.signature import FLAG_NAME, count_columns
from zoo.data.files import InputReader, Piece, pieces
from zoo.data.grids.task import FileSettings, prepared_files
from zoo.runtime.model import Model
from zoo.runtime.rows import get_row_sizes
from zoo.workflows.maps import write_maps
from zoo.workflows.output import Written, write_pieces
from zoo.workflows.piecewise import piecewise


def predict_files(
    model: Model, open_inputs: InputReader, files: Sequence[str], settings: Settings, out: Path
) -> Written:
    """Write CF netCDF. The inputs are read piece by piece."""
    if model.signature.layout == "rows":
        return _predict_rows(model, open_inputs, files, out)
    assert isinstance(settings, FileSettings)
    with prepared_files(model.signature, files, settings, targets=False) as (dataset, axes):
        return write_maps(model, dataset, out, axes=axes)


def _predict_rows(
    model: Model, open_inputs: InputReader, files: Sequence[str], out: Path
) -> Written:
    inputs, outputs = model.signature.inputs, model.signature.outputs
    opener = functools.partial(open_inputs, inputs, files)
    sizes = get_row_sizes(dataset := opener(), inputs)
    if 0 in sizes.values():
        raise UserError(f"There are no rows in {', '.join(files)}.")
    dims = {*sizes, *(variable.dimension for variable in outputs)}
    coords = {
        name: dataset.variables[name]
        for name in dataset.coords
        if dims.issuperset(dataset.variables[name].dims)
        and name not in (FLAG_NAME, *(variable.name for variable in outputs))
    }
    jobs = list(pieces(dataset, inputs, beside=count_columns(outputs)))
    parts = piecewise(_predict_piece, model, dataset, jobs, "Predicting", opener)
    flagged, _ = write_pieces(zip(jobs, parts, strict=True), sizes, coords, model, out)
    return Written(flagged, math.prod(sizes.values()), "rows")


def _predict_piece(model: Model, dataset: xr.Dataset, piece: Piece) -> xr.Dataset:
    """With no coordinates but its levels: the writer copies the others."""
    needed = {name for v in model.signature.inputs for name in (v.name, v.dimension)}
    needed |= {variable.dimension for variable in model.signature.outputs}
    part = dataset.drop_vars([name for name in dataset.variables if name not in needed])
    result = model.predict(part.isel(piece))
    return result.drop_vars([name for name in result.coords if name in dataset.coords])
