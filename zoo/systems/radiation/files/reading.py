"""A file of any known format, read in pieces as the model's inputs."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from zoo.core.errors import UserError, format_names
from zoo.core.signature import Variable
from zoo.data.files import pieces
from zoo.data.netcdf import open_netcdf
from zoo.data.paths import find_files
from zoo.data.tabular import reads
from zoo.runtime.rows import get_row_sizes
from zoo.systems.radiation.columns import CLOUD_LAYERS, Columns
from zoo.systems.radiation.files import ecrad, named, wrf
from zoo.systems.radiation.files.defaults import Defaults, standard_humidity, standard_ozone
from zoo.systems.radiation.files.fields import Fields
from zoo.systems.radiation.rrtmg import CLOUD_FIELDS

Piece = dict[Hashable, slice]

VALUES_A_COLUMN = 8192  # held while it is remapped, which sets the size of a piece
WATER = {"liquid_water_path", "ice_water_path"}
_STAND_INS = {
    "skin_temperature": "the air's",
    "humidity": "a standard profile",
    "ozone": "a standard profile",
}
_FORMATS = (
    "Radiation models read netCDF in ecRad's input format ('pressure_hl' and 'temperature_hl'), "
    "wrfout ('T', 'P' and 'PB'), or their own variables ('temperature', and 'pressure' or "
    "'surface_pressure')."
)


class ColumnFile:
    """`sizes` are the dimensions of its columns. `lacking` names the defaults used so far."""

    def __init__(self, path: Path, defaults: Defaults | None = None) -> None:
        self.path, self.defaults = path, defaults or Defaults()
        self.lacking: set[str] = set()
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            dataset = xr.Dataset() if reads(path) else open_netcdf(path)
        if "pressure_hl" in dataset or "temperature_hl" in dataset:
            prepared, self._read = ecrad.prepared, ecrad.read
        elif "bottom_top" in dataset.dims:
            prepared, self._read = wrf.prepared, wrf.read
        elif "temperature" in dataset and ("pressure" in dataset or "surface_pressure" in dataset):
            prepared, self._read = named.prepared, named.read
        else:
            raise UserError(f"{path} holds no columns in a known format. {_FORMATS}")
        with self._named():
            self.dataset, profile, levels = prepared(dataset)
            self._anchor = [Variable(profile, size=VALUES_A_COLUMN, dimension=levels)]
            self.sizes = get_row_sizes(self.dataset, self._anchor)
            if not self.dataset[profile].size:
                raise UserError(f"{profile!r} is empty: there are no columns.")

    def pieces(self) -> Iterator[Piece]:
        """They cover the columns in order."""
        return pieces(self.dataset, self._anchor, in_order=True)

    def fields(self, piece: Piece) -> Fields:
        part = self.dataset.isel(piece)
        return Fields(part, get_row_sizes(part, self._anchor))

    def read(self, piece: Piece, *, needs_water: bool = True) -> Columns:
        """Every input, and the file's trace gases. A column with a gap is NaN throughout."""
        fields = self.fields(piece)
        with self._named(), np.errstate(invalid="ignore", divide="ignore"):
            columns = self._completed(self._read(fields), fields)
            if needs_water and self.lacking >= WATER and (columns["cloud_fraction"] > 0).any():
                raise UserError(
                    "There is a cloud fraction but no cloud water. Add 'q_liquid' or 'q_ice' "
                    "(ecRad), 'QCLOUD' or 'QICE' (WRF), or 'liquid_water_path' or "
                    "'ice_water_path'; or remove the fraction for a clear sky."
                )
        for values in columns.values():
            values[fields.gaps] = np.nan
        return columns

    def defaults_taken(self) -> str:
        """In words, for the pieces read so far."""
        clear = "cloud_fraction" in self.lacking
        taken = {name: f"{value:g}" for name, value in self.defaults} | _STAND_INS
        taken |= (
            {"cloud_fraction": "clear sky"}
            if clear
            else {n: f"{v:g}" for n, v in CLOUD_FIELDS.items()}
        )
        return ", ".join(f"{name} ({text})" for name, text in taken.items() if name in self.lacking)

    def _completed(self, given: Columns, fields: Fields) -> Columns:
        if "month" not in given and (times := fields.times()) is not None:
            given["month"] = xr.DataArray(times).dt.month.values
            fields.gaps |= np.isnan(given["month"])
        pressure, temperature = given["pressure"], given["temperature"]
        defaults = {
            **{n: np.full(fields.count, getattr(self.defaults, n)) for n in Defaults.model_fields},
            **{n: np.full((fields.count, CLOUD_LAYERS), v) for n, v in CLOUD_FIELDS.items()},
            "skin_temperature": given.pop("air_at_surface", temperature[:, 0]),
            "humidity": standard_humidity(pressure, temperature),
            "ozone": standard_ozone(pressure),
        }
        columns = {name: np.array(v, dtype=np.float64) for name, v in (defaults | given).items()}
        lacking = set(defaults) - set(given)
        irradiance, sun = columns.pop("solar_irradiance"), columns["cos_zenith"].clip(0, 1)
        if "insolation" in given:
            lacking -= {"cos_zenith"} if "cos_zenith" in lacking else {"solar_irradiance"}
            if "cos_zenith" not in given:
                sun = np.nan_to_num(given["insolation"] / irradiance).clip(0, 1)
        columns["insolation"] = given.get("insolation", irradiance * sun) * (sun > 0)
        columns["cos_zenith"] = sun
        self.lacking |= lacking
        return columns

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from error


def describe_defaults(files: Sequence[ColumnFile]) -> str:
    """Files that took the same defaults are named together."""
    groups: dict[str, list[str]] = {}
    for file in files:
        groups.setdefault(file.defaults_taken(), []).append(file.path.name)
    return " ".join(
        f"Defaults for {format_names(names)}: {text}." for text, names in groups.items() if text
    )


def column_files(
    patterns: Sequence[str | PathLike[str]], defaults: Defaults | None = None
) -> list[ColumnFile]:
    """From paths, folders and globs."""
    paths = find_files([str(pattern) for pattern in patterns], tables=False)
    return [ColumnFile(path, defaults) for path in paths]


def read_columns(
    patterns: Sequence[str | PathLike[str]], defaults: Defaults | None = None
) -> Iterator[Columns]:
    """The files' columns on the model's layers, about a thousand at a time."""
    for file in column_files(patterns, defaults):
        yield from map(file.read, file.pieces())
