"""Writing arrays as the CDS, the ADS and NASA's OMHCHOd lay them out."""

import hashlib
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import netCDF4
import numpy as np
import xarray as xr

from zoo.core.files import get_cache_directory, write_atomically

OMI_FILL = np.float32(-1e30)
Fields = Mapping[str, tuple[np.ndarray, str]]  # values [time, lat, lon], and their units


def generated(write: Callable[[Path], None], source: str, *facts: object) -> Path:
    """A folder in the cache that `write` has filled. It depends on `facts` and a source file."""
    content = Path(source).read_bytes() + Path(__file__).read_bytes() + repr(facts).encode()
    folder = get_cache_directory() / "synthetic" / hashlib.sha256(content).hexdigest()[:32]
    if not folder.exists():
        try:
            with write_atomically(folder) as scratch:
                write(scratch)
        except OSError:
            if not folder.exists():  # else another job wrote it first
                raise
    return folder


def write_copernicus(
    path: Path, members: Mapping[str, Fields], times: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> None:
    """A ZIP of netCDF files, in which latitude descends. `lat` ascends."""
    coords = {"valid_time": times, "latitude": lat[::-1], "longitude": lon}
    stamps = {"valid_time": {"units": "seconds since 1970-01-01", "dtype": "int64"}}
    with zipfile.ZipFile(path, "w") as archive, TemporaryDirectory() as scratch:
        for member, fields in members.items():
            arrays = {
                name: (tuple(coords), values[:, ::-1].astype(np.float32), {"units": units})
                for name, (values, units) in fields.items()
            }
            xr.Dataset(arrays, coords).to_netcdf(Path(scratch, member), encoding=stamps)
            archive.write(Path(scratch, member), member)


def omi_name(day: np.datetime64) -> str:
    year, month, date = np.datetime_as_string(day, "D").split("-")
    return f"OMI-Aura_L3-OMHCHOd_{year}m{month}{date}_v003-2019m0726t084104.nc"


def write_omi(
    folder: Path,
    day: np.datetime64,
    axes: tuple[np.ndarray, np.ndarray],
    amount: np.ndarray,
    uncertainty: np.ndarray,
    flag: np.ndarray,
) -> Path:
    """One day. The fields are [lat, lon], in molecules/cm² with NaN for gaps."""
    path, dims = folder / omi_name(day), ("latitude", "longitude")
    with netCDF4.Dataset(path, "w") as file:
        file.ProductGenerationAlgorithm = "OMHCHOd"
        file.RangeBeginningDate = str(np.datetime_as_string(day, "D"))
        for dim, centres in zip(dims, axes, strict=True):
            file.createDimension(dim, len(centres))
            file.createVariable(dim, "f4", dim)[:] = centres
        for name, values in (("column_amount", amount), ("column_uncertainty", uncertainty)):
            column = file.createVariable(
                f"/key_science_data/{name}", "f4", dims, "zlib", complevel=1, fill_value=OMI_FILL
            )
            column.units = "molecules/cm2"
            column[:] = np.where(np.isnan(values), OMI_FILL, values)
        file.createVariable("/qa_statistics/data_quality_flag", "i1", dims, "zlib")[:] = flag
    return path
