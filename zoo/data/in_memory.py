"""A DataFrame or Dataset as a file in the cache.

In-memory data then takes the same path as a user's files: the same readers and errors, cached
jobs, resuming, and workers on other machines.
"""

import hashlib
import tempfile
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.core.errors import UserError, format_names
from zoo.core.files import PARTIAL_PREFIX, compute_sha256, get_cache_directory, write_atomically
from zoo.data.files import slices_of
from zoo.data.netcdf import within_valid_range

_TIME_TYPES = ("datetime64", "datetime", "date", "period")
_VALID_RANGE_ATTRIBUTES = ("valid_min", "valid_max", "valid_range")


def get_in_memory_directory() -> Path:
    """Return the directory of the cache in which `store_in_cache` writes."""
    return get_cache_directory() / "in_memory"


def store_in_cache(data: pd.DataFrame | xr.Dataset) -> Path:
    """Write `data` as Parquet or netCDF, and return the path, which depends only on its content."""
    if not isinstance(data, pd.DataFrame | xr.Dataset):
        raise UserError(
            f"data must be a pandas DataFrame or an xarray Dataset, not {type(data).__name__}."
        )
    directory = get_in_memory_directory()
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=directory) as temporary_directory:
        if isinstance(data, pd.DataFrame):
            file = Path(temporary_directory, "DataFrame.parquet")
            _normalize_frame(data).to_parquet(file, index=False)
            digest = compute_sha256(file)
        else:
            file = Path(temporary_directory, "Dataset.nc")
            _write_dataset(_normalize_dataset(data), file)
            digest = _hash_netcdf_content(file)
        path = directory / digest[:32] / file.name
        with write_atomically(path) as temporary_path:
            if not path.exists():  # replacing it would invalidate the jobs cached from it
                file.replace(temporary_path)
    return path


def _normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as columns, in types that Parquet holds."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise UserError("The DataFrame's columns have several levels. Give each column one name.")
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        names = format_names(frame.columns[frame.columns.duplicated()].unique())
        raise UserError(f"The DataFrame has several columns named {names}. Rename them.")
    index = frame.index
    frame = frame.reset_index(drop=True).infer_objects()
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name is None and values.dtype.kind in "iu":  # row numbers
            continue
        if name is None:
            name = "time" if values.inferred_type in _TIME_TYPES else "index"
        column_name = str(name)
        if column_name in frame and not pd.Index(frame[column_name]).equals(values):
            column_name = f"index_{column_name}"
        frame[column_name] = values
    for name, column in frame.items():
        if isinstance(column.dtype, pd.PeriodDtype):
            frame[name] = column.dt.to_timestamp()
        elif column.dtype.kind in "Oc":  # mixed or unusual types, as a CSV file would hold them
            frame[name] = column.astype("str")
    frame.attrs = {}
    return frame


def _normalize_dataset(dataset: xr.Dataset) -> xr.Dataset:
    """Return `dataset` with its values as they are in memory, and attributes that netCDF holds."""
    stacked = [
        name for name in dataset.dims if isinstance(dataset.indexes.get(name), pd.MultiIndex)
    ]
    dataset = _apply_valid_ranges(dataset.reset_index(stacked))
    # An encoding from the original file could pack modified values into too small an integer.
    dataset = dataset.drop_encoding()
    dataset.attrs = _filter_attributes(dataset.attrs)
    for variable in dataset.variables.values():
        variable.attrs = _filter_attributes(variable.attrs)
    return dataset


def _apply_valid_ranges(dataset: xr.Dataset) -> xr.Dataset:
    """Mask the variables that come straight from a file. Raise if another breaks its range."""
    masked = within_valid_range(dataset, list(map(str, dataset.data_vars)))
    for name, array in dataset.data_vars.items():
        # Arithmetic drops the encoding but keeps the attributes, so the range may be outdated.
        if "source" in array.encoding or not array.attrs.keys() & _VALID_RANGE_ATTRIBUTES:
            continue
        if outside_count := int(array.count() - masked[name].count()):
            raise UserError(
                f"{outside_count:,} values of {name!r} lie outside its valid_range, valid_min or "
                "valid_max. If you converted them, delete those attributes. If they are invalid, "
                "set them to NaN."
            )
    return masked


def _hash_netcdf_content(path: Path) -> str:
    """The file's own bytes depend on the order in which Dask wrote its chunks."""
    digest = hashlib.sha256()
    with xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False) as dataset:
        digest.update(repr(dataset.attrs).encode())
        for name, variable in dataset.variables.items():
            digest.update(
                repr((name, dict(variable.sizes), variable.dtype, variable.attrs)).encode()
            )
            for slices in slices_of(variable.sizes, [variable]):
                values = variable.isel(slices).values
                digest.update((values.astype(str) if values.dtype == object else values).tobytes())
    return digest.hexdigest()


def _filter_attributes(attributes: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    return {
        key: value
        for key, value in attributes.items()
        if key not in _VALID_RANGE_ATTRIBUTES and _is_netcdf_attribute(value)
    }


def _is_netcdf_attribute(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim <= 1 and value.dtype.kind in "iufU"
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _write_dataset(dataset: xr.Dataset, path: Path) -> None:
    try:
        dataset.to_netcdf(path, engine="netcdf4")
    except (TypeError, ValueError) as error:
        raise UserError(f"The Dataset cannot be stored as netCDF: {error}") from error
