"""WRF's history files, wrfout."""

import numpy as np
import pandas as pd
import xarray as xr

from zoo.core.errors import UserError
from zoo.data.providers.products import standardised
from zoo.runtime.rows import require_variables
from zoo.systems.radiation.columns import SOLAR_CONSTANT, Columns
from zoo.systems.radiation.files.fields import Fields
from zoo.systems.radiation.files.remap import FU_SIZE_PER_RADIUS, remapped
from zoo.systems.radiation.rrtmg import CLOUD_FIELDS, LIMITS

_BASE_THETA, _KAPPA = 300.0, 2 / 7
_FROZEN = {
    "QICE": ("RE_ICE", CLOUD_FIELDS["ice_size"]),
    "QSNOW": ("RE_SNOW", LIMITS["ice_size"][1]),
}


def prepared(dataset: xr.Dataset) -> tuple[xr.Dataset, str, str]:
    """The file with `time`, `lat` and `lon`, a profile's name, and its level dimension."""
    require_variables(dataset.variables, ["T", "P", "PB"], "the file")
    if "Times" in dataset and "Time" not in dataset.dims:  # one time, cut out of a file
        dataset = dataset.expand_dims("Time")
    try:
        dataset = standardised(dataset, "")
    except ValueError as error:
        raise UserError("'Times' must hold dates such as 2005-08-28_12:00:00.") from error
    return dataset, "T", "bottom_top"


def read(fields: Fields) -> Columns:
    theta = _BASE_THETA + fields.profile("T", "temperature_departure")
    layers = theta.shape[1]
    pressure = fields.profile("PB", "pressure", layers, "Pa", 0.01)
    pressure += fields.profile("P", "pressure_departure", layers, "Pa", 0.01)
    air = {"temperature": theta * (pressure / 1000) ** _KAPPA}
    low, high = LIMITS["temperature"]
    if (bad := (air["temperature"] < low) | (air["temperature"] > high)).any():
        raise UserError(
            f"'T', 'P' and 'PB' give a temperature of {air['temperature'][bad][0]:.0f} K. 'T' must "
            "be the potential temperature less 300 K, and the pressures in Pa."
        )
    vapour = np.zeros(1)  # WRF's mixing ratios are to dry air
    if "QVAPOR" in fields:
        vapour = fields.profile("QVAPOR", "humidity", layers)
        air["humidity"] = vapour / (1 + vapour)
    air |= _clouds(fields, layers, 1 + vapour)
    columns = remapped(_edges(fields, pressure), air, "P + PB")
    for ours, names in (
        ("skin_temperature", ["TSK", "T2"]),
        ("albedo", ["ALBEDO"]),
        ("emissivity", ["EMISS"]),
        ("land", ["LANDMASK"]),
    ):
        if name := fields.first(*names):
            columns[ours] = fields.surface(name, ours)
    if (times := fields.times()) is not None and "lat" in fields and "lon" in fields:
        columns |= _sun(times, fields.surface("lat", "angle"), fields.surface("lon", "angle"))
    return columns


def _edges(fields: Fields, pressure: np.ndarray) -> np.ndarray:
    """Halfway between the layers, and as far again beyond the outer ones."""
    inner = (pressure[:, :-1] + pressure[:, 1:]) / 2
    bottom, top = 2 * pressure[:, :1] - inner[:, :1], 2 * pressure[:, -1:] - inner[:, -1:]
    if "PSFC" in fields:
        surface = fields.profile("PSFC", "surface_pressure", 1, "Pa", 0.01)
        # It is hydrostatic and P is not: in a storm it can be the lower of the two.
        bottom = np.where(surface > pressure[:, :1], surface, bottom)
    return np.hstack([bottom, inner, top.clip(min=0)])


def _clouds(fields: Fields, layers: int, moist: np.ndarray) -> Columns:
    """Snow counts as ice. Rain and graupel are left out."""

    def size(name: str, scale: float) -> np.ndarray:
        """Zero where the microphysics gives none."""
        return fields.profile(name, "radius", layers, "m", scale) if name in fields else np.zeros(1)

    clouds = {}
    if "QCLOUD" in fields:
        clouds["liquid"] = fields.profile("QCLOUD", "water", layers) / moist
        if "RE_CLOUD" in fields:
            clouds["liquid_radius"] = size("RE_CLOUD", 1e6)
    frozen = []
    for name, (radius, default) in _FROZEN.items():
        if name in fields:
            mass = fields.profile(name, "water", layers) / moist
            given = size(radius, 1e6 * FU_SIZE_PER_RADIUS)
            frozen.append([mass, mass / np.where(given > 0, given, default)])
    if frozen:
        clouds["ice"], depth = np.sum(frozen, axis=0)
        clouds["ice_size"] = clouds["ice"] / depth
    if "CLDFRA" in fields:
        clouds["cloud_fraction"] = fields.profile("CLDFRA", "cloud_fraction", layers)
    return clouds


def _sun(times: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Columns:
    """From the sun's mean orbit: good to a fraction of a degree. Times are UTC."""
    days = np.asarray((pd.DatetimeIndex(times) - pd.Timestamp("2000-01-01 12:00")).total_seconds())
    days = days / 86400
    mean, anomaly = np.radians([280.460 + 0.9856474 * days, 357.528 + 0.9856003 * days])
    longitude, tilt = mean + np.radians(1.915) * np.sin(anomaly), np.radians(23.44)
    declination = np.arcsin(np.sin(tilt) * np.sin(longitude))
    ascension = np.arctan2(np.cos(tilt) * np.sin(longitude), np.cos(longitude))
    hour, lat = 2 * np.pi * days + np.radians(lon) + mean - ascension, np.radians(lat)
    return {
        "cos_zenith": np.sin(lat) * np.sin(declination)
        + np.cos(lat) * np.cos(declination) * np.cos(hour),
        "solar_irradiance": SOLAR_CONSTANT / (1 - 0.0167 * np.cos(anomaly)) ** 2,
    }
