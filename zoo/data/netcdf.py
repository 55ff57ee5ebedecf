"""Opening one netCDF file or Zarr store, lazily."""

import functools
import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.xarray_types import XarrayVariable
from zoo.data import lazy
from zoo.data.paths import is_zarr

_OPTIONS: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}
_HDF5_CACHE_BYTES = 2**19  # for each variable; by default, tens of megabytes


def open_netcdf(path: Path, *, groups: bool = False, streamed: bool = False) -> xr.Dataset:
    """With `groups`, their variables join the root's under their own names.

    A `streamed` file is read once, piece by piece: long coordinates get no index, and little is
    cached.
    """
    engine = "zarr" if is_zarr(path) else "netcdf4"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Failed to open Zarr store with consolidated")
            if groups:
                dataset, *others = xr.open_groups(path, engine=engine, **_OPTIONS).values()
            elif streamed:
                dataset, others = _open_streamed(path), []
            else:
                dataset, others = xr.open_dataset(path, engine=engine, **_OPTIONS), []
    except (OSError, ValueError, RuntimeError, AttributeError) as error:
        raise UserError(
            f"{path} cannot be read as netCDF or Zarr: it is cut short, damaged or in another "
            f"format. Download it again; or, if it is a table, name it .csv or .parquet. ({error})"
        ) from error
    _check_length(path, dataset)
    variables = dict(dataset.variables)
    for group in others:
        for name in group.data_vars:
            if name in variables:
                raise UserError(f"{path} has a variable {name!r} in more than one group.")
        variables |= {name: group.variables[name] for name in group.data_vars}
    changed: dict[Hashable, XarrayVariable] = {}
    for name, variable in variables.items():
        is_loaded = name in dataset.xindexes
        ours = _with_dates(variable if is_loaded else _guarded(variable, name, path, streamed))
        changed |= {} if ours is variable else {name: ours}
    coords = {name: changed.pop(name) for name in dataset.coords if name in changed}
    indexed = {name: coords.pop(name) for name in dataset.xindexes if name in coords}
    for group in others:
        dataset = dataset.assign_coords(
            {name: c.variable for name, c in group.coords.items() if name not in variables}
        )
    dataset.update(changed)
    if indexed or coords:
        dataset.coords.update(indexed)
        dataset.coords.update(lazy.without_indexes(coords))
    return dataset


def _open_streamed(path: Path) -> xr.Dataset:
    options: dict[str, Any] = _OPTIONS | {"create_default_indexes": False}
    if is_zarr(path):
        dataset = xr.open_dataset(path, engine="zarr", **options)
    else:
        store = xr.backends.NetCDF4DataStore.open(path)
        for variable in store.ds.variables.values():
            if isinstance(variable.chunking(), list):
                variable.set_var_chunk_cache(_HDF5_CACHE_BYTES)
        # xarray would load text to find its longest value.
        texts = {
            name: store.open_store_variable(name, variable)
            for name, variable in store.ds.variables.items()
            if variable.dtype is str and variable.size > lazy.LONG
        }
        dataset = xr.open_dataset(store, drop_variables=list(texts), **options)
        named = " ".join(v.encoding.get("coordinates", "") for v in dataset.variables.values())
        plain = [name for name in texts if name not in {*named.split(), *texts[name].dims}]
        dataset = dataset.assign_coords(lazy.without_indexes(texts)).reset_coords(plain)
    short = [dim for dim, size in dataset.sizes.items() if size <= lazy.LONG]
    return dataset.assign_coords({d: dataset.variables[d] for d in short if d in dataset.coords})


def _guarded(
    variable: XarrayVariable, name: Hashable, path: Path, streamed: bool
) -> XarrayVariable:
    """Damage in the middle of a file shows only when that part is read."""
    read: Callable[[lazy.Key], np.ndarray] = functools.partial(_values_at, variable)
    is_large = math.prod(lazy.stored_chunks(variable).values()) >= lazy.LARGE_CHUNK
    if streamed and is_large and variable.dtype.kind in "biufSU":
        read = lazy.ChunkKeeper(variable, name)
    read = functools.partial(_read_or_refuse, read, f"{name!r} in {path}")
    return lazy.lazy_variable(
        read, variable.sizes, variable.dtype, variable.attrs, variable.encoding
    )


def _values_at(variable: XarrayVariable, key: lazy.Key) -> np.ndarray:
    return variable[key].values


def _read_or_refuse(read: Callable[[lazy.Key], np.ndarray], what: str, key: lazy.Key) -> np.ndarray:
    try:
        return read(key)
    except Exception as error:  # Zarr's codecs share no base class
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise UserError(
            f"{what} cannot be read: the file is damaged or cut short. Copy or download it again. "
            f"({error})"
        ) from error


def _with_dates(variable: XarrayVariable) -> XarrayVariable:
    """Where it can: 'months since' names no dates, and WRF's XTIME may have no units."""
    if " since " in str(variable.attrs.get("units")):
        with suppress(ValueError, OverflowError):
            decoded = xr.decode_cf(xr.Dataset({"times": variable.to_base_variable()}))
            return decoded.variables["times"]
    return variable


def within_valid_range(dataset: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """CF marks gaps by `valid_min`, `valid_max` or `valid_range` too, which xarray ignores."""
    for name in set(names) & set(dataset.data_vars):
        array = dataset.variables[name]
        stated = array.attrs.get("valid_min", -np.inf), array.attrs.get("valid_max", np.inf)
        limits = array.attrs.get("valid_range", stated)
        if np.shape(limits) != (2,) or np.asarray(limits).dtype.kind not in "iuf":
            continue
        limits = np.array(limits, dtype=float)
        marks = [value for key, value in array.attrs.items() if key.startswith("valid_")]
        if not marks or array.dtype.kind not in "iuf":
            continue
        if np.asarray(marks[0]).dtype.kind in "iu" and "scale_factor" in array.encoding:
            packed = limits + np.array([-0.5, 0.5])
            limits = np.sort(
                packed * array.encoding["scale_factor"] + array.encoding.get("add_offset", 0)
            )
        values = lazy.in_small_chunks(array)
        valid = values.where((values >= limits[0]) & (values <= limits[1]))
        valid.attrs, valid.encoding = array.attrs, {"preferred_chunks": lazy.stored_chunks(array)}
        dataset = dataset.assign({name: valid})
    return dataset


def _check_length(path: Path, dataset: xr.Dataset) -> None:
    """The netCDF library reads the missing end of a classic file as zeros."""
    if path.is_dir():
        return
    with path.open("rb") as file:
        signature = file.read(4)
    stored = sum(
        array.size * np.dtype(array.encoding.get("dtype", array.dtype)).itemsize
        for array in dataset.variables.values()
    )
    is_short = signature.startswith(b"CDF") and path.stat().st_size < stored
    if signature in (b"CDF\x01", b"CDF\x02") and not is_short:
        from scipy.io import netcdf_file  # it also counts the header, but cannot read version 5

        try:
            with warnings.catch_warnings(action="ignore"), netcdf_file(path, mmap=True):
                pass
        except (ValueError, TypeError, IndexError):
            is_short = True
    if is_short:
        raise UserError(f"{path} is cut short. Copy or download it again.")
