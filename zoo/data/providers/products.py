"""What particular products need before their axes can be read like any other's."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.xarray_types import XarrayVariable

_OMI_GROUPS = ("key_science_data", "qa_statistics", "support_data")
_OMI_LARGEST = 1e20  # its files do not always declare their fill of -1e30


def standardised(dataset: xr.Dataset, source: str) -> xr.Dataset:
    fixes: tuple[Callable[[xr.Dataset, str], xr.Dataset], ...] = (_omi, _giovanni, _wrf, _ecmwf)
    for fix in fixes:
        dataset = fix(dataset, source)
    return dataset


def _omi(dataset: xr.Dataset, source: str) -> xr.Dataset:
    """OMHCHOd has no time axis. The subsetter writes its groups' names into the variables'."""
    flattened = {
        name: str(name).removeprefix(f"{group}_")
        for name in dataset.data_vars
        for group in _OMI_GROUPS
        if str(name).startswith(f"{group}_")
    }
    attrs = {key.removeprefix("HDF5_GLOBAL."): value for key, value in dataset.attrs.items()}
    if not flattened and attrs.get("ProductGenerationAlgorithm") != "OMHCHOd":
        return dataset
    dataset = dataset.rename(flattened)
    fields = {name: dataset.variables[name] for name in dataset.data_vars}
    dataset = dataset.assign(
        {name: _without_fills(field) for name, field in fields.items() if field.dtype.kind == "f"}
    )
    if "time" in dataset.coords:
        return dataset
    # The first date in the name is the data's; the second is when it was produced.
    named = re.search(r"OMHCHOd_(\d{4})m(\d\d)(\d\d)", source)
    day = attrs.get("RangeBeginningDate") or (named and "-".join(named.groups()))
    if not day:
        raise UserError(f"{source} is an OMI file with no date in its attributes or its name.")
    return dataset.assign_coords(time=pd.Timestamp(day))


def _without_fills(field: XarrayVariable) -> XarrayVariable:
    values = field.data
    kept = np.where(abs(values) <= _OMI_LARGEST, values, values.dtype.type(np.nan))
    return xr.Variable(field.dims, kept, field.attrs)


def _giovanni(dataset: xr.Dataset, _: str) -> xr.Dataset:
    """A time-averaged map is stamped with the start of its period."""
    if "time" in dataset.variables or not {"start_time", "end_time"} <= set(dataset.attrs):
        return dataset
    start = pd.to_datetime(dataset.attrs["start_time"], utc=True, errors="coerce")
    return dataset if pd.isna(start) else dataset.assign_coords(time=start.tz_localize(None))


def _wrf(dataset: xr.Dataset, _: str) -> xr.Dataset:
    """`XTIME` is not always decodable; `Times` is."""
    if "Times" not in dataset or "Time" not in dataset.dims:
        return dataset
    times = pd.to_datetime(dataset["Times"].values.astype(str), format="%Y-%m-%d_%H:%M:%S")
    dataset = dataset.drop_vars(["Times", "XTIME", "Time"], errors="ignore").rename_dims(
        Time="time"
    )
    names = {
        old: new for old, new in (("XLAT", "lat"), ("XLONG", "lon")) if old in dataset.variables
    }
    return dataset.set_coords(names).rename(names).assign_coords(time=times)


def _ecmwf(dataset: xr.Dataset, _: str) -> xr.Dataset:
    """Final ERA5 (expver 1) and its preliminary release (5) as one record."""
    if "expver" in dataset.dims:
        order = np.argsort(dataset["expver"].values.astype(int))
        merged = dataset.isel(expver=order[0], drop=True)
        for later in order[1:]:
            for name in (n for n, array in dataset.data_vars.items() if "expver" in array.dims):
                filled = merged[name].fillna(dataset[name].isel(expver=later, drop=True))
                merged[name] = filled.assign_attrs(dataset[name].attrs)
        dataset = merged
    if "date" in dataset.dims and dataset["date"].dtype.kind in "iuf":  # YYYYMMDD
        days = pd.to_datetime(dataset["date"].values.astype(int).astype(str), format="%Y%m%d")
        dataset = dataset.assign_coords(date=days)
    return dataset.rename(date="time") if "date" in dataset.dims else dataset
