"""Forcing from ARM's variational analyses, such as TWP-ICE and the Southern Great Plains'."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.units import get_unit_conversion
from zoo.data.netcdf import open_netcdf
from zoo.data.paths import find_files
from zoo.systems.radiation.columns import Columns, layer_pressures
from zoo.systems.radiation.coupled.climate import LAND_ALBEDO, OCEAN_ALBEDO, climate, humidity_of
from zoo.systems.radiation.coupled.forcing import Forcing, hours_of, stacked

LAND_WETNESS = 0.3
LONGEST_GAP_HOURS = 12
LOWEST_TOP_HPA = 200
_FILLS = -9999, -8888
_BLEND = 0.3  # the e-folding, in log pressure, of the file's top into the climate above it
_SPELLINGS = {"hP": "hPa", "k/hour": "K/hour"}


class _Field(NamedTuple):
    names: tuple[str, ...]  # in the newer files, then in the older
    units: str
    low: float
    high: float


_PLACE = {
    "lat": _Field(("lat", "y"), "degree", -90, 90),
    "lon": _Field(("lon", "x"), "degree", -360, 360),
    "geopotential": _Field(("phis",), "m2/s2", -5e3, 6e4),
}
_SURFACE = {
    "surface_pressure": _Field(("p_srf_aver", "Area_Mean_Ps"), "hPa", 500, 1100),
    "skin_temperature": _Field(("T_skin", "Tg_Soil"), "K", 200, 345),
    "wind": _Field(("wspd_srf", "Srf_wind_speed"), "m/s", 0, 40),
}
_PROFILES = {
    "temperature": _Field(("T", "Temp"), "K", 160, 330),
    "mixing_ratio": _Field(("q", "H2O_Mixing_Ratio"), "kg/kg", -1e-4, 0.04),
    "omega": _Field(("omega",), "hPa/s", -0.1, 0.1),
    "warming": _Field(("T_adv_h", "Horizontal_Temp_Advec"), "K/s", -3e-3, 3e-3),
    "moistening": _Field(("q_adv_h", "Horizontal_q_Advec"), "kg/kg/s", -3e-6, 3e-6),
}
_LEVELS = _Field(("lev",), "hPa", 0.1, 1100)


def read_arm(patterns: Sequence[str], days: int, land: bool | None = None) -> Forcing:
    """Each file gives as many columns, one period after another, as it has room for.

    Without `land`, a site above sea level is land.
    """
    paths = find_files(patterns, tables=False)
    return stacked([column for path in paths for column in _columns(path, days, land)])


def _columns(path: Path, days: int, land: bool | None) -> list[dict[str, object]]:
    # xarray warns of each variable that declares both fill values.
    quiet = warnings.catch_warnings(action="ignore", category=xr.SerializationWarning)
    with quiet, open_netcdf(path) as opened:
        file = opened.squeeze([dim for dim in ("x", "y") if opened.sizes.get(dim) == 1])
        place = {name: float(_read(file, path, field, ())) for name, field in _PLACE.items()}
        levels = _read(file, path, _LEVELS, ("lev",))
        series = {name: _read(file, path, field, ("time",)) for name, field in _SURFACE.items()}
        series |= {n: _read(file, path, field, ("time", "lev")) for n, field in _PROFILES.items()}
        time = file["time"].values
    if (
        time.dtype.kind != "M"
        or not time.size
        or not (np.diff(time) > np.timedelta64(0, "s")).all()
    ):
        raise UserError(f"The times of {path} must be dates that increase. Check `time`'s units.")
    time = (time + np.timedelta64(500, "ms")).astype("datetime64[s]")
    hours = (time - time[0]) / np.timedelta64(1, "h")
    if (length := int(hours.max() + 0.01) // 24) < days:
        raise UserError(
            f"{path} covers {length} whole days, and the run has {days}. Lower --days, or leave "
            "out `forcing`: the built-in weather has no end."
        )
    # Levels under the ground are all gaps.
    kept = np.all([np.isfinite(series[name]).any(axis=0) for name in _PROFILES], axis=0)
    order = [level for level in np.argsort(levels) if kept[level]]
    if not order or levels[order[0]] > LOWEST_TOP_HPA:
        raise UserError(f"The profiles of {path} must reach up to {LOWEST_TOP_HPA} hPa or higher.")
    series |= {name: series[name][:, order] for name in _PROFILES}
    land = place["geopotential"] > 0 if land is None else land
    columns = []
    for first in range(0, 24 * (length - days) + 1, 24 * days):
        wanted = first + hours_of(days)
        period = {
            name: np.apply_along_axis(_resampled, 0, values, hours, wanted, f"{name} in {path}")
            for name, values in series.items()
        }
        dates = time[0] + wanted.astype("timedelta64[h]")
        columns.append(_column(period, levels[order], dates, place, land))
        columns[-1]["name"] = f"{path.name[:3].upper()} {dates[0].astype('datetime64[D]')}"
    return columns


def _column(
    period: Columns, levels: np.ndarray, dates: np.ndarray, place: dict[str, float], land: bool
) -> dict[str, object]:
    """From fields [times] and [times, levels], top first."""
    surface_pressure = float(period["surface_pressure"].mean())
    mean = climate(place["lat"], land, surface_pressure, dates)
    ours, theirs = np.log(layer_pressures(np.array([surface_pressure]))[0]), np.log(levels)
    found = {
        name: np.array([np.interp(ours, theirs, profile) for profile in period[name]])
        for name in _PROFILES
    }
    trust = np.exp((ours - theirs[0]).clip(max=0) / _BLEND)  # 1 within the file's levels
    at_top = np.array([[np.interp(-theirs[0], -ours, profile)] for profile in mean["temperature"]])
    temperature = np.where(
        trust < 1,
        mean["temperature"] + trust * (found["temperature"] - at_top),
        found["temperature"],
    )
    # Sondes cannot measure the stratosphere's water.
    dry = humidity_of(np.zeros(1), temperature, surface_pressure, mean["depth"])
    measured = (mean["depth"] > 0) & (trust == 1)
    humidity = np.maximum(dry, measured * found["mixing_ratio"] / (1 + found["mixing_ratio"]))
    return {
        **place,
        "start": dates[0],
        "land": land,
        "wetness": LAND_WETNESS if land else 1.0,
        "albedo": LAND_ALBEDO if land else OCEAN_ALBEDO,
        "surface_pressure": surface_pressure,
        "deep_temperature": np.full(len(dates), period["skin_temperature"].mean()),
        "wind": period["wind"],
        "temperature": temperature,
        "humidity": humidity,
        "ozone": mean["ozone"],
        **{name: measured * found[name] for name in ("omega", "warming", "moistening")},
    }


def _read(file: xr.Dataset, path: Path, field: _Field, dims: tuple[str, ...]) -> np.ndarray:
    """In the field's units, with NaN for gaps. Only series may have any."""
    name = next((name for name in field.names if name in file.variables), None)
    if name is None or set(file[name].dims) != set(dims):
        raise UserError(
            f"{path} has no variable {' or '.join(field.names)} on ({', '.join(dims)}). `forcing` "
            "takes the files of ARM's variational analysis, for one site each."
        )
    values = file[name].transpose(*dims).values.astype(np.float64)
    values = np.where(np.isin(values, _FILLS), np.nan, values)  # not all files declare them
    units = str(file[name].attrs.get("units", "")).strip()
    if units.endswith(("south", "west")):
        values, units = -np.abs(values), "degree"
    scale, offset = get_unit_conversion(
        _SPELLINGS.get(units, units), field.units, f"{name} in {path.name}"
    )
    values = scale * values + offset
    bad = ~((values >= field.low) & (values <= field.high))
    if (bad := bad & ~np.isnan(values) if "time" in dims else bad).any():
        raise UserError(
            f"{name} is {values[bad][0]:g} {field.units} in {path}, and the host needs "
            f"{field.low:g} to {field.high:g}. Check its units and fill values."
        )
    return np.asarray(values)


def _resampled(values: np.ndarray, hours: np.ndarray, wanted: np.ndarray, what: str) -> np.ndarray:
    known = np.isfinite(values)
    if np.diff(np.r_[hours[0], hours[known], hours[-1]]).max() > LONGEST_GAP_HOURS + 0.01:
        raise UserError(
            f"The {what} has a gap of more than {LONGEST_GAP_HOURS} hours. Fill it, or cut the "
            "file to a period without one."
        )
    return np.asarray(np.interp(wanted, hours[known], values[known]))
