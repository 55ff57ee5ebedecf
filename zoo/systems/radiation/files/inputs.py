"""A user's files as a Dataset of a model's inputs, for prediction."""

import functools
import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import format_names
from zoo.core.signature import Variable, count_columns, iter_column_slices
from zoo.data.joining import join
from zoo.data.lazy import Spilled, lazy_variable
from zoo.runtime.rows import get_cf_attributes
from zoo.systems.radiation.columns import VARIABLES, as_rows
from zoo.systems.radiation.files.reading import WATER, ColumnFile, column_files, describe_defaults

_PLACE_AND_TIME = ("lat", "lon", "latitude", "longitude", "time", "valid_time")


def open_inputs(inputs: Sequence[Variable], patterns: Sequence[str]) -> xr.Dataset:
    """On the files' own dimensions and coordinates, with `pressure` among the coordinates."""
    files = column_files(patterns)
    wanted = {variable.name: VARIABLES[variable.name] for variable in inputs}
    variables = tuple((wanted | {"pressure": VARIABLES["pressure"]}).values())
    datasets = [_on_model_layers(file, variables) for file in files]
    if defaults := describe_defaults(files):
        logging.getLogger(__name__).warning(defaults)
    where = format_names(file.path.name for file in files)
    return (datasets[0] if len(datasets) == 1 else join(datasets, where)).set_coords("pressure")


def _on_model_layers(file: ColumnFile, variables: Sequence[Variable]) -> xr.Dataset:
    needs_water = any(variable.name in WATER for variable in variables)
    parts = (as_rows(file.read(p, needs_water=needs_water), variables) for p in file.pieces())
    rows = Spilled(parts, (*file.sizes.values(), count_columns(variables)), np.float32)
    arrays = {}
    for variable, span in iter_column_slices(variables):
        sizes = file.sizes | ({variable.dimension: variable.size} if variable.dimension else {})
        read = functools.partial(rows.read, columns=span if variable.dimension else span.start)
        arrays[variable.name] = lazy_variable(read, sizes, np.float32, get_cf_attributes(variable))
    coords = {
        name: array.to_base_variable()
        for name, array in file.dataset.variables.items()
        if (name in file.dataset.coords or name in _PLACE_AND_TIME)
        and name not in arrays
        and set(array.dims) <= set(file.sizes)
    }
    return xr.Dataset(arrays, coords)
