"""A box of latitudes and longitudes."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from zoo.core.settings import Settings

SLACK = 1e-4  # degrees: float32 coordinates are noisy below that


class Region(Settings):
    """In degrees. It runs eastward from `west`, so 170 to -170 crosses the date line."""

    south: float = Field(ge=-90, le=90)
    north: float = Field(ge=-90, le=90)
    west: float = Field(ge=-360, le=360)
    east: float = Field(ge=-360, le=360)

    @model_validator(mode="after")
    def _has_an_area(self) -> Self:
        if self.south >= self.north or self.west == self.east:
            raise ValueError("south must be below north, and west must differ from east")
        return self

    @property
    def width(self) -> float:
        return (self.east - self.west) % 360 or 360.0

    def eastward(self, lon: np.ndarray) -> np.ndarray:
        """Degrees east of the western edge."""
        return np.asarray((np.asarray(lon, np.float64) - self.west + SLACK) % 360 - SLACK)

    def holds_lat(self, lat: np.ndarray) -> np.ndarray:
        return np.asarray((lat >= self.south - SLACK) & (lat <= self.north + SLACK))

    def holds_lon(self, lon: np.ndarray) -> np.ndarray:
        return np.asarray(self.eastward(lon) <= self.width + SLACK)
