"""Packing named variables into the images that a grid model reads, and unpacking its outputs."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.signature import DAY_OFFSET, Variable, count_columns, iter_column_slices
from zoo.core.xarray_types import XarrayVariable
from zoo.runtime.rows import convert_to_model_units, get_cf_attributes, require_variables

COORDINATE_ALIASES = {
    "lat": ("lat", "latitude", "Latitude", "LAT"),
    "lon": ("lon", "longitude", "Longitude", "LON"),
}
CALENDAR_INPUTS = {"day_of_year": "dayofyear", "month": "month"}  # inputs that follow from the time
COORDINATES = (*COORDINATE_ALIASES, *CALENDAR_INPUTS)
VALUES_PER_BLOCK = 2**22


def unwrap_longitudes(lon: np.ndarray) -> np.ndarray:
    """Return `lon`, in degrees, shifted so that the sorted values have no jump at the seam."""
    lon = np.asarray(lon, dtype=np.float64)
    ordered = np.unique(lon)
    gaps = np.diff(ordered)
    if not len(gaps) or gaps.max() <= 1.5 * max(ordered[0] + 360 - ordered[-1], gaps.min()):
        return lon
    return np.where(lon <= ordered[gaps.argmax()], lon + 360, lon)


class ImageReader:
    """A Dataset's variables as float32 [steps, channels, lat, lon], south and west first.

    A variable that lacks a dimension is repeated along it. Gaps are NaN.
    """

    def __init__(self, dataset: xr.Dataset, variables: Sequence[Variable]) -> None:
        self.variables = tuple(variables)
        stored = [v.name for v in variables if v.name not in COORDINATES]
        require_variables(dataset.variables, stored)
        self._grid_dims = _get_grid_dims(dataset, stored)
        dims = dict.fromkeys(dim for name in stored for dim in dataset[name].dims)
        others = [dim for dim in dims if dim not in self._grid_dims]
        others = others or [dim for dim in ("time",) if dim in dataset.dims]
        self._time = max(others, key=lambda dim: dataset.sizes[dim], default=None)
        if sum(dataset.sizes[dim] > 1 for dim in others) > 1:
            raise UserError(
                f"The model reads maps through time, and the data also has {others}. "
                "Select one level."
            )
        self._dataset = dataset.isel({dim: 0 for dim in others if dim != self._time})
        self._sources = {v.name: self._get_source(v.name) for v in variables}
        lat, lon = (self._dataset[dim].values for dim in self._grid_dims)
        self._order = np.argsort(lat), np.argsort(unwrap_longitudes(lon))
        self.shape = len(lat), len(lon)
        self._days = self._get_distinct_days() if any(v.dimension for v in variables) else None

    def __len__(self) -> int:
        return 1 if self._time is None else self._dataset.sizes[self._time]

    def split_steps(self, steps: slice = slice(None)) -> list[np.ndarray]:
        """Return the indices of `steps`, in blocks that fit in memory."""
        size = max(
            1, VALUES_PER_BLOCK // max(1, count_columns(self.variables) * math.prod(self.shape))
        )
        selected = np.arange(len(self))[steps]
        return np.split(selected, range(size, len(selected), size))

    def read(self, steps: np.ndarray) -> np.ndarray:
        """Return the images at the time indices `steps`, in the variables' units."""
        images = np.empty(
            (len(steps), count_columns(self.variables), *self.shape), dtype=np.float32
        )
        for variable, channels in iter_column_slices(self.variables):
            source = self._sources[variable.name]
            if self._time not in source.dims or not len(steps):
                images[:, channels] = self._read_frames(source, variable) if len(steps) else 0
                continue
            requested = self._get_channel_steps(steps, variable)
            needed = np.unique(requested[requested >= 0])
            frames = self._read_frames(source.isel({self._time: _to_slice(needed)}), variable)
            images[:, channels] = frames[np.searchsorted(needed, requested)]
            images[:, channels][requested < 0] = np.nan
        return images

    def get_variable(self, name: str, steps: slice) -> XarrayVariable:
        """Return the variable `name` at `steps`, in the Dataset's units and order."""
        return self._sources[name].isel({self._time: steps}, missing_dims="ignore").compute()

    def unpack(self, images: np.ndarray, variables: Sequence[Variable], steps: slice) -> xr.Dataset:
        """Invert `read` for `images` at `steps`, with one channel for each of `variables`."""
        for axis, order in enumerate(self._order, start=2):
            images = _reorder(images, np.argsort(order), axis)
        dims = self._grid_dims if self._time is None else (self._time, *self._grid_dims)
        images = images[0] if self._time is None else images.swapaxes(0, 1)
        arrays = {
            v.name: (dims, a, get_cf_attributes(v)) for v, a in zip(variables, images, strict=True)
        }
        like = self._dataset.isel({self._time: steps}, missing_dims="ignore")
        coords = {n: c.variable for n, c in like.coords.items() if set(c.dims) <= set(dims)}
        return xr.Dataset(arrays, coords)

    def _get_source(self, name: str) -> XarrayVariable:
        dataset = self._dataset
        if name in COORDINATE_ALIASES:
            require_variables(dataset.variables, [_find_coordinate(dataset, name) or name])
            source = dataset.variables[_find_coordinate(dataset, name)]
            degrees = source.values.astype(np.float64)
            return xr.Variable(source.dims, (degrees + 180) % 360 - 180)
        if name in CALENDAR_INPUTS and name not in dataset.data_vars:
            return getattr(self._get_dates(name).dt, CALENDAR_INPUTS[name]).variable  # type: ignore[no-any-return]
        return dataset.variables[name]

    def _get_dates(self, purpose: str) -> xr.DataArray:
        name = self._time or next((n for n in ("time", "valid_time") if n in self._dataset), "")
        if name not in self._dataset.coords or not hasattr(self._dataset[name], "dt"):
            raise UserError(f"The model needs dates, for {purpose}. Give the data a time axis.")
        return self._dataset[name]

    def _get_distinct_days(self) -> np.ndarray:
        dates = np.atleast_1d(self._get_dates("the nearby days").values)
        days = dates.astype("datetime64[D]").astype(np.int64)
        if len(np.unique(days)) < len(days):
            raise UserError("The model reads nearby days, so the data must have one map a day.")
        return days

    def _get_channel_steps(self, steps: np.ndarray, variable: Variable) -> np.ndarray:
        """The step of each of a variable's channels, [steps, channels], or -1 if it has none."""
        if variable.dimension != DAY_OFFSET or self._days is None:
            return steps[:, None]
        requested, order = (
            self._days[steps, None] + np.array(variable.levels),
            np.argsort(self._days),
        )
        matches = order[
            np.searchsorted(self._days, requested, sorter=order).clip(max=len(order) - 1)
        ]
        return np.asarray(np.where(self._days[matches] == requested, matches, -1))

    def _read_frames(self, source: XarrayVariable, variable: Variable) -> np.ndarray:
        """[steps or 1, lat or 1, lon or 1]; or a channel for each day offset, of a single map."""
        dims = self._time, *self._grid_dims
        frames = convert_to_model_units(source.compute(), variable, dims)
        for axis, order in enumerate(self._order, start=1):
            frames = _reorder(frames, order, axis) if frames.shape[axis] > 1 else frames
        if variable.dimension == DAY_OFFSET and self._time not in source.dims:
            return np.where(np.array(variable.levels)[:, None, None] == 0, frames, np.nan)
        return frames


def _find_coordinate(dataset: xr.Dataset, axis: str) -> str | None:
    return next((name for name in COORDINATE_ALIASES[axis] if name in dataset.variables), None)


def _get_grid_dims(dataset: xr.Dataset, names: Sequence[str]) -> tuple[Hashable, ...]:
    named = [
        next((s for s in aliases if s in dataset.dims), None)
        for aliases in COORDINATE_ALIASES.values()
    ]
    if all(named):
        return tuple(named)
    dims = max((dataset[name].dims for name in names), key=len, default=())
    if len(dims) < 2:
        raise UserError("The model reads maps: the data needs the dimensions lat and lon.")
    return dims[-2:]


def _reorder(values: np.ndarray, order: np.ndarray, axis: int) -> np.ndarray:
    return values if (np.diff(order) == 1).all() else values.take(order, axis)


def _to_slice(steps: np.ndarray) -> slice | np.ndarray:
    """Files read a slice much faster than a list."""
    return slice(steps[0], steps[-1] + 1) if (np.diff(steps) == 1).all() else steps
