"""Packing named variables into the rows that a model reads, and unpacking its outputs."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.signature import FLAG_NAME, Variable, count_columns, iter_column_slices
from zoo.core.units import get_unit_conversion
from zoo.core.xarray_types import XarrayVariable

# netCDF's default fill value, which a file need not declare.
NETCDF_FILL_VALUE = np.float32(9.969209968386869e36)
FLAG_ATTRS = {
    "long_name": "an input is missing or outside the range of the training data",
    "flag_values": np.array([0, 1], dtype=np.int8),
    "flag_meanings": "in_range out_of_range",
}
_ROWS_IN_CACHE = 2048


def require_variables(
    variables: Iterable[Hashable], names: Iterable[str], where: str = "the data"
) -> None:
    """Raise UserError unless all `names` are among `variables`, those of `where`."""
    present = set(map(str, variables))
    missing = [name for name in names if name not in present]
    if missing:
        others = f" Also missing: {format_names(missing[1:])}." if missing[1:] else ""
        raise UserError(
            f"{make_unknown_name_error('variable', missing[0], present, where)}{others}"
        )


def get_row_sizes(dataset: xr.Dataset, variables: Sequence[Variable]) -> dict[Hashable, int]:
    """Return the sizes of the dimensions of `variables` that become rows, outermost first."""
    require_variables(dataset.variables, (variable.name for variable in variables))
    levels = {variable.dimension for variable in variables}
    arrays = [dataset.variables[variable.name] for variable in variables]
    arrays.sort(key=lambda array: -array.ndim)
    return {dim: n for array in arrays for dim, n in array.sizes.items() if dim not in levels}


def convert_to_model_units(
    array: XarrayVariable, variable: Variable, order: Sequence[Hashable]
) -> np.ndarray:
    """Return `array` as float32 in `variable`'s units, with the axes `order` and NaN for gaps."""
    if array.dtype.kind not in "biuf":
        raise UserError(f"{variable.name!r} holds {_describe_dtype(array)}, not numbers.")
    scale, offset = get_unit_conversion(
        str(array.attrs.get("units", "")), variable.units, variable.name
    )
    values = array.transpose(*order, missing_dims="ignore").values
    values = values.reshape([array.sizes.get(dim, 1) for dim in order])
    return _to_float32(values, variable.name, scale, offset)


def _to_float32(values: np.ndarray, name: str, scale: float = 1, offset: float = 0) -> np.ndarray:
    if values.dtype.kind == "f" and (is_fill_value := values == NETCDF_FILL_VALUE).any():
        values = np.where(is_fill_value, np.nan, values)
    if (scale, offset) != (1.0, 0.0):
        values = values.astype(np.float64) * scale + offset
    try:
        with np.errstate(over="raise"):
            return values.astype(np.float32, copy=False)
    except FloatingPointError as error:
        raise UserError(
            f"{name!r} holds values past 3e38, the limit of float32. Use larger units."
        ) from error


def get_cf_attributes(variable: Variable) -> dict[str, str]:
    """Return the CF attributes of `variable`."""
    attrs = {"units": variable.units, "long_name": variable.description}
    return {key: value for key, value in attrs.items() if value}


class RowReader:
    """A Dataset's variables as float32 [rows, columns] in their units, with NaN for gaps."""

    def __init__(
        self, dataset: xr.Dataset, variables: Sequence[Variable], sizes: dict[Hashable, int]
    ) -> None:
        self.row_count, self._variables = math.prod(sizes.values()), variables
        self._arrays: list[np.ndarray] = []  # each [levels, rows]
        arrays_by_name, dims = dataset.variables, tuple(sizes)
        for variable in variables:
            array = arrays_by_name[variable.name]
            order = (*dims, variable.dimension) if variable.dimension else dims
            if variable.dimension or array.dims != dims:
                array = _select_levels(dataset, variable, sizes)
            units = array.attrs.get("units") or variable.units
            # The usual case needs no pass over the values but the one in `read_blocks`.
            if array.dims == order and array.dtype.kind == "f" and units == variable.units:
                values = array.values
            else:
                shape = (*sizes.values(), variable.size)[: len(order)]
                values = np.broadcast_to(convert_to_model_units(array, variable, order), shape)
            self._arrays.append(values.reshape(self.row_count, variable.size).T)
        self._column_count = count_columns(variables)
        self._mostly_profiles = self._column_count > 4 * len(variables)

    def read_blocks(self, rows: slice, size: int) -> Iterator[np.ndarray]:
        """Yield `rows` as contiguous blocks of up to `size` rows, each built on demand."""
        arrays = [array[:, rows] for array in self._arrays]
        count = arrays[0].shape[1]
        if not self._mostly_profiles:
            # Long runs of a column copy fastest. The padding avoids cache-set conflicts.
            columns = np.empty((self._column_count, count + 16), np.float32)[:, :count]
            with np.errstate(over="ignore"):
                arrays = [np.concatenate(arrays, out=columns)]
        for first in range(0, count, size):
            block_rows = slice(first, first + size)
            block = np.empty((min(size, count - first), self._column_count), np.float32)
            with np.errstate(over="ignore"):
                np.concatenate([array[:, block_rows] for array in arrays], out=block.T)
            minimum, maximum = np.fmin.reduce(block, None), np.fmax.reduce(block, None)
            if not -NETCDF_FILL_VALUE < minimum <= maximum < NETCDF_FILL_VALUE:
                for (variable, columns_slice), array in zip(
                    iter_column_slices(self._variables), self._arrays, strict=True
                ):
                    block[:, columns_slice] = _to_float32(
                        array[:, rows][:, block_rows].T, variable.name
                    )
            yield block


def pack_rows(
    dataset: xr.Dataset, variables: Sequence[Variable], sizes: dict[Hashable, int]
) -> np.ndarray:
    """Return `variables` as float32 [rows, columns] in their units; see `get_row_sizes`."""
    reader = RowReader(dataset, variables, sizes)
    rows = np.empty((reader.row_count, count_columns(variables)), np.float32)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        block_rows = slice(start, start + _ROWS_IN_CACHE)
        (rows[block_rows],) = reader.read_blocks(block_rows, _ROWS_IN_CACHE)
    return rows


def unpack_rows(
    rows: np.ndarray,
    variables: Sequence[Variable],
    sizes: dict[Hashable, int],
    like: xr.Dataset,
    flags: np.ndarray | None = None,
) -> xr.Dataset:
    """Invert `pack_rows`, with the coordinates and level order of `like`, and `flags` [rows]."""
    arrays, coords = {}, {}
    for variable, columns_slice in iter_column_slices(variables):
        values, dims, attrs = rows[:, columns_slice], dict(sizes), get_cf_attributes(variable)
        if variable.dimension:
            dims[variable.dimension] = variable.size
            if variable.dimension in like.coords:
                order = np.argsort(_get_level_indices(like, variable))
                values = values if (np.diff(order) == 1).all() else values[:, order]
            elif variable.levels:
                coords[variable.dimension] = variable.levels
        arrays[variable.name] = xr.Variable(list(dims), values.reshape(list(dims.values())), attrs)
    if flags is not None:
        arrays[FLAG_NAME] = xr.Variable(
            list(sizes), flags.view(np.int8).reshape(list(sizes.values())), FLAG_ATTRS
        )
    used_dims = {dim for array in arrays.values() for dim in array.dims}
    inherited_coords = {
        name: coordinate.variable
        for name, coordinate in like.coords.items()
        if used_dims.issuperset(coordinate.dims) and name not in arrays
    }
    return xr.Dataset(arrays, coords={**inherited_coords, **coords})


def _select_levels(
    dataset: xr.Dataset, variable: Variable, sizes: dict[Hashable, int]
) -> XarrayVariable:
    array = dataset.variables[variable.name]
    expected_dims = [variable.dimension] if variable.dimension else []
    actual_dims = [dim for dim in array.dims if dim not in sizes]
    if actual_dims != expected_dims:
        needed = f"the level dimension {variable.dimension!r}" if expected_dims else "no levels"
        raise UserError(f"{variable.name!r} has dimensions {array.dims}; the model needs {needed}.")
    if not expected_dims or (np.diff(order := _get_level_indices(dataset, variable)) == 1).all():
        return array
    return array.isel({expected_dims[0]: order})


def _get_level_indices(dataset: xr.Dataset, variable: Variable) -> np.ndarray:
    """Return the index in `dataset` of each of `variable`'s levels."""
    dimension = variable.dimension
    if dataset.sizes[dimension] != variable.size:
        raise UserError(
            f"{variable.name!r} needs {variable.size} levels of {dimension!r}, "
            f"and the data has {dataset.sizes[dimension]}."
        )
    if variable.levels is None or dimension not in dataset.coords:
        return np.arange(variable.size)
    model_levels, data_levels = np.array(variable.levels)[:, None], dataset[dimension].values
    is_numeric = model_levels.dtype.kind in "iuf" and data_levels.dtype.kind in "iuf"
    if is_numeric:
        units = str(dataset[dimension].attrs.get("units", ""))
        data_levels = (
            data_levels * get_unit_conversion(units, variable.level_units, str(dimension))[0]
        )
    is_match = (
        np.isclose(model_levels, data_levels, rtol=1e-6, atol=0)
        if is_numeric
        else model_levels == data_levels.astype(str)
    )
    order = is_match.argmax(axis=1)
    if not is_match.any(axis=1).all() or len(set(order)) < variable.size:
        raise UserError(
            f"The model was trained on {dimension} = {format_names(map(str, variable.levels))}, "
            f"and the data has {format_names(map(str, data_levels))}. Interpolate the data to the "
            "model's levels."
        )
    return np.asarray(order)


def _describe_dtype(array: XarrayVariable) -> str:
    return "dates or durations" if array.dtype.kind in "mM" else "text"
