"""Idealised weather: a seasonal and daily cycle, and travelling waves drawn from a seed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from zoo.systems.chemistry import photolysis
from zoo.systems.chemistry.mechanism import (
    SPECIES,
    STATE,
    air_density,
    saturation_water_vapour,
)
from zoo.systems.chemistry.world.geography import land_fraction
from zoo.systems.chemistry.world.grid import SURFACE_PRESSURE, Geometry

DAY = 86400.0  # s
YEAR = 365 * DAY
CLOUD_PRESSURE = 650e2  # Pa: clouds shade the air below and brighten the air above


class Waves:
    """A smooth random field of unit variance that changes over a few days."""

    def __init__(self, rng: np.random.Generator, lon: np.ndarray, lat: np.ndarray) -> None:
        modes = 8
        zonal, meridional = rng.integers(1, 6, modes), rng.uniform(-6, 6, modes)
        phase = zonal * lon[..., None] + meridional * lat[..., None] + rng.uniform(0, 7, modes)
        self._pattern = np.sqrt(2 / modes) * np.exp(1j * phase)
        self._frequency = 2 * np.pi / (rng.uniform(3, 14, modes) * DAY)

    def at(self, time: float) -> np.ndarray:
        return np.asarray((self._pattern @ np.exp(-1j * self._frequency * time)).real)


@dataclass(frozen=True)
class Air:
    """The weather at one time."""

    drivers: np.ndarray  # [cells, STATE after SPECIES]
    surface_temperature: np.ndarray  # K, [lat, lon]
    sunlight: np.ndarray  # 0 to 1, [lat, lon]
    cloud: np.ndarray  # 0 to 1, [lat, lon]


class Weather:
    """The air as a function of time, in seconds since 1 January 00:00 UTC."""

    def __init__(self, geometry: Geometry, pollution: np.ndarray, rng: np.random.Generator) -> None:
        """`pollution` [lat, lon] is near 1 in a city, and adds aerosol."""
        self._geometry = geometry
        self._land = land_fraction(geometry)
        self._heat, self._moisture, self._cloud, self._haze, self._ozone = (
            Waves(rng, geometry.lon, geometry.lat) for _ in range(5)
        )
        self._aerosol = 2e-5 * np.exp(-2 * geometry.height) * (1 + 2 * self._land)
        self._aerosol += 4e-4 * pollution * np.exp(-8 * geometry.height)
        self._pressure = np.broadcast_to(geometry.pressure, geometry.shape)

    def at(self, time: float) -> Air:
        lat, height, land = self._geometry.lat, self._geometry.height, self._land
        summer = np.cos(2 * np.pi * (time - 172 * DAY) / YEAR)  # 1 at the June solstice
        hour_angle = 2 * np.pi * time / DAY + self._geometry.lon - np.pi
        declination = np.radians(23.44) * summer
        cos_zenith = np.sin(lat) * np.sin(declination)
        cos_zenith = cos_zenith + np.cos(lat) * np.cos(declination) * np.cos(hour_angle)

        warm_season = np.cos(2 * np.pi * (time - 200 * DAY) / YEAR) * np.sin(lat)
        mean_temperature = 301 - 42 * np.sin(lat) ** 2 + (10 + 9 * land) * warm_season
        mean_temperature += (2 + 3 * np.abs(np.sin(lat))) * self._heat.at(time)
        daily_swing = 6 * land * np.cos(hour_angle - 0.5)
        temperature = mean_temperature * (self._pressure / SURFACE_PRESSURE) ** 0.19
        temperature = np.maximum(temperature + daily_swing * np.exp(-8 * height), 208.0)

        cloud = expit(1.8 * self._cloud.at(time) - 0.8)
        humidity = expit(1.0 - 2.2 * height - 1.1 * land + cloud + 0.7 * self._moisture.at(time))
        ozone_column = 265 + 90 * np.sin(lat) ** 2 + 25 * self._ozone.at(time)
        fields = {
            "temperature": temperature,
            "pressure": self._pressure,
            "water_vapour": humidity * saturation_water_vapour(temperature, self._pressure),
            "aerosol_area": self._aerosol * np.exp(0.6 * self._haze.at(time)),
            "relative_humidity": humidity,
            "air_density": air_density(temperature, self._pressure),
            "cos_zenith": cos_zenith,
            "cloud_fraction": cloud,
        }
        shading = 1 + np.where(self._pressure > CLOUD_PRESSURE, -0.7, 0.4) * cloud
        rates = shading.reshape(-1, 1) * photolysis.clear_sky_rates(
            self._cells(cos_zenith), self._cells(self._pressure), self._cells(ozone_column)
        )
        names = STATE[len(SPECIES) + rates.shape[1] :]
        return Air(
            drivers=np.column_stack([rates, *(self._cells(fields[name]) for name in names)]),
            surface_temperature=temperature[0],
            sunlight=np.maximum(cos_zenith, 0) * (1 - 0.7 * cloud),
            cloud=cloud,
        )

    def _cells(self, field: np.ndarray) -> np.ndarray:
        return np.asarray((field + np.zeros(self._geometry.shape)).ravel())
