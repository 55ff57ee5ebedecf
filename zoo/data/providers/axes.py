"""One time axis, ascending latitudes, and longitudes from -180 to 180."""

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.data.grids.region import Region
from zoo.runtime.images import COORDINATE_ALIASES

RANK = "_rank"  # along time: where two values share a time, the lower rank is the better one
DECIMALS = 4  # of a degree: float32 coordinates are noisy below that
_FORECAST_AXES = (("forecast_reference_time", "forecast_period"), ("time", "step"))
_BOOKKEEPING = ("number", "expver", "step", "surface", "forecast_period", "forecast_reference_time")


class NotGriddedError(UserError):
    """A file without latitudes and longitudes, or whose times are no dates."""


def strips_within(dataset: xr.Dataset, region: Region) -> tuple[str, list[xr.Dataset]]:
    """The longitude's name, and the region as plain slices, which files read quickly.

    There are two if the region crosses the file's own edge.
    """
    lat, lon = (
        next(s for s in names if s in dataset.dims) for names in COORDINATE_ALIASES.values()
    )
    rows = np.flatnonzero(region.holds_lat(dataset[lat].values))
    columns = np.flatnonzero(region.holds_lon(dataset[lon].values))
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    band = dataset.isel({lat: slice(rows[0], rows[-1] + 1)})
    return lon, [band.isel({lon: slice(run[0], run[-1] + 1)}) for run in runs]


def with_time_axis(dataset: xr.Dataset) -> xr.Dataset:
    """`time` is when the values are valid. A file with no time at all keeps none."""
    lead = None
    for start, step in _FORECAST_AXES:
        if "valid_time" in dataset.coords and {start, step} <= set(dataset.coords):
            dataset = _along_valid_time(dataset, start, step)
            hours = dataset[step].values
            lead = hours / np.timedelta64(1, "h") if hours.dtype.kind == "m" else hours
            dataset = dataset.drop_vars(start)
            break
    if "valid_time" in dataset.coords:
        if "time" in dataset.dims and dataset["valid_time"].dims == ("time",):
            dataset = dataset.swap_dims(time="valid_time")
        dataset = dataset.drop_vars("time", errors="ignore").rename(valid_time="time")
    if "time" not in dataset.coords:
        return dataset
    if "time" not in dataset.dims:
        dataset = dataset.expand_dims("time") if not dataset["time"].dims else dataset
    if "time" not in dataset.dims:
        return dataset
    rank = np.zeros(dataset.sizes["time"]) + (0 if lead is None else lead)
    if "expver" in dataset.coords:
        rank += 1e6 * (dataset["expver"].values.astype(int) - 1)
    dataset = dataset.drop_vars(
        [n for n in _BOOKKEEPING if n in dataset.coords and n not in dataset.dims]
    )
    if _is_monthly_mean(dataset):  # some are stamped 06:00
        dataset = dataset.assign_coords(time=dataset["time"].dt.floor("D"))
    return dataset.assign_coords({RANK: ("time", rank)})


def with_map_axes(dataset: xr.Dataset, source: str) -> xr.Dataset:
    for name, spellings in COORDINATE_ALIASES.items():
        for old in (
            s for s in spellings if s in dataset.variables and name not in dataset.variables
        ):
            dataset = dataset.rename({old: name})
        if name not in dataset.variables:
            raise NotGriddedError(
                f"{source} has no {spellings[1]} coordinate: it is not a gridded file."
            )
        if name not in dataset.dims:
            dataset = dataset.set_coords(name)
            continue
        degrees = dataset[name].values.astype(np.float64).round(DECIMALS)
        if name == "lon":
            # A box that ends on the date line keeps its 180, unless it also has -180.
            wraps = (degrees > 180) | (degrees < -180) | (degrees == 180) & _goes_on(degrees)
            degrees = np.where(wraps, (degrees + 180) % 360 - 180, degrees).round(DECIMALS)
        distinct, order = np.unique(degrees, return_index=True)
        if np.array_equal(order, np.arange(len(degrees))[::-1]):
            dataset = dataset.isel({name: slice(None, None, -1)})
        elif not np.array_equal(order, np.arange(len(degrees))):
            dataset = dataset.isel({name: order})
        attrs = {
            k: v for k, v in dataset[name].attrs.items() if k in ("units", "long_name", "bounds")
        }
        dataset = dataset.assign_coords({name: (name, distinct, attrs)})
    return dataset


def _goes_on(longitudes: np.ndarray) -> bool:
    return bool(longitudes.max() > 180 or longitudes.min() <= -180)


def _along_valid_time(dataset: xr.Dataset, start: str, step: str) -> xr.Dataset:
    """A forecast's start and lead as one dimension."""
    axes = [axis for axis in (start, step) if axis in dataset.dims]
    if not axes:
        return dataset
    if len(axes) == 1:
        return dataset.swap_dims({axes[0]: "valid_time"})
    stacked = dataset.stack({"stacked": axes}, create_index=False)
    return stacked.swap_dims(stacked="valid_time").transpose("valid_time", ...)


def _is_monthly_mean(dataset: xr.Dataset) -> bool:
    """ECMWF's means of whole days, as against its means for each hour of the day."""
    described = [str(dataset.attrs.get("history", ""))]
    described += [str(array.attrs.get("GRIB_stepType")) for array in dataset.data_vars.values()]
    if dataset["time"].dtype.kind != "M" or not any(
        w in " ".join(described) for w in ("moda", "avgad")
    ):
        return False
    days = dataset["time"].dt.floor("D")
    return bool((days.dt.day == 1).all()) and len(np.unique(days)) == len(
        np.unique(dataset["time"])
    )
