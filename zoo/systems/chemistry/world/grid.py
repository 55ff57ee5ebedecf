"""The host's grid: longitude, latitude and pressure layers from 1000 to 200 hPa."""

from functools import cached_property

import numpy as np
from pydantic import Field

from zoo.core.settings import Settings

SURFACE_PRESSURE = 1000e2  # Pa
TOP_PRESSURE = 200e2  # Pa


class Grid(Settings):
    """Numbers of cells. Fields are [levels, lat, lon], surface first, or flattened to cells."""

    lon: int = Field(12, ge=3, le=72)
    lat: int = Field(6, ge=2, le=46)
    levels: int = Field(7, ge=3, le=25)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.levels, self.lat, self.lon

    @property
    def cells(self) -> int:
        return self.levels * self.lat * self.lon

    def column_at(self, lon: float, lat: float) -> tuple[int, int]:
        """The (lat, lon) indices of the column that holds a place."""
        return int((lat + 90) / 180 * self.lat), int((lon + 180) / 360 * self.lon)


class Geometry:
    """A grid's coordinates, shaped to broadcast to [levels, lat, lon]. Angles are in radians."""

    def __init__(self, grid: Grid) -> None:
        self.shape = grid.shape
        self.lon_edges = np.linspace(-np.pi, np.pi, grid.lon + 1)
        self.lat_edges = np.linspace(-np.pi / 2, np.pi / 2, grid.lat + 1)[:, None]
        # Layers are thinnest at the ground, where emissions enter.
        depth = np.linspace(0.0, 1.0, grid.levels + 1)[:, None, None] ** 1.7
        self.pressure_edges = SURFACE_PRESSURE - (SURFACE_PRESSURE - TOP_PRESSURE) * depth
        self.lon, self.lat, self.pressure = (
            (edges[1:] + edges[:-1]) / 2
            for edges in (self.lon_edges, self.lat_edges, self.pressure_edges)
        )
        self.thickness = -np.diff(self.pressure_edges, axis=0)  # Pa
        self.area = np.diff(np.sin(self.lat_edges), axis=0) * np.diff(self.lon_edges)  # sr
        # 0 at the ground and 1 at the top.
        self.height = (SURFACE_PRESSURE - self.pressure) / (SURFACE_PRESSURE - TOP_PRESSURE)

    @cached_property
    def mass(self) -> np.ndarray:
        """Air in each cell, in Pa sr, [cells]."""
        return np.ravel(self.thickness * self.area)
