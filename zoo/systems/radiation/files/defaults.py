"""What stands in for the fields that a file lacks."""

import numpy as np
from pydantic import Field

from zoo.core.settings import Settings
from zoo.systems.radiation.columns import SOLAR_CONSTANT, saturation_humidity

# Rounded, for middle latitudes: hPa, and K or mol/mol.
_TEMPERATURE = {50: 217, 226: 217, 500: 252, 1013: 288}
_OZONE = {50: 2.2e-6, 100: 7e-7, 200: 2e-7, 300: 8e-8, 500: 5e-8, 1000: 3e-8}
_STRATOSPHERIC_HUMIDITY = 3e-6


class Defaults(Settings):
    """Each applies only where a file lacks the field."""

    cos_zenith: float = Field(0.5, ge=0, le=1)
    solar_irradiance: float = Field(SOLAR_CONSTANT, ge=0, le=1600)  # W/m², facing the sun
    albedo: float = Field(0.15, ge=0, le=1)
    emissivity: float = Field(0.98, ge=0, le=1)
    co2: float = Field(4.15e-4, ge=0, le=0.05)  # mol/mol
    land: float = Field(0, ge=0, le=1)
    month: int = Field(7, ge=1, le=12)


def standard_temperature(
    pressure: np.ndarray, top_pressure: np.ndarray, top_temperature: np.ndarray
) -> np.ndarray:
    """K above a file's top layer, whose departure fades out over one scale height."""
    departure = top_temperature - _at(top_pressure, _TEMPERATURE)
    share = (1 + np.log(pressure / top_pressure)).clip(0, 1)
    return np.asarray(_at(pressure, _TEMPERATURE) + share * departure)


def standard_humidity(pressure: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    """kg/kg, [columns, layers]: relative humidity falls from 77% to nothing at 100 hPa."""
    relative = 0.77 * (pressure - 100) / (pressure[:, :1] - 100)
    humidity = relative * saturation_humidity(temperature, pressure)
    return np.asarray(humidity.clip(_STRATOSPHERIC_HUMIDITY, 0.04))


def standard_ozone(pressure: np.ndarray) -> np.ndarray:
    """mol/mol."""
    return _at(pressure, _OZONE)


def _at(pressure: np.ndarray, profile: dict[int, float] | dict[int, int]) -> np.ndarray:
    return np.asarray(np.interp(np.log(pressure), np.log(list(profile)), list(profile.values())))
