"""Upwind advection and mixing in flux form, which conserves mass and keeps values positive."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zoo.systems.chemistry.mechanism import TIME_STEP
from zoo.systems.chemistry.world.geography import land_fraction
from zoo.systems.chemistry.world.grid import SURFACE_PRESSURE, Geometry
from zoo.systems.chemistry.world.weather import DAY, Air, Waves

EARTH_RADIUS = 6.371e6  # m
EDDY_DIFFUSIVITY = 1e6  # m²/s, north to south
BOUNDARY_LAYER = 100e2  # Pa: the depth over which daytime mixing fades


@dataclass(frozen=True)
class Movement:
    """One time step of transport, as a matrix to be applied `repeats` times."""

    matrix: sparse.csr_array
    repeats: int

    def __call__(self, mixing_ratios: np.ndarray) -> np.ndarray:
        for _ in range(self.repeats):
            mixing_ratios = self.matrix @ mixing_ratios
        return mixing_ratios


class Transport:
    """Winds come from a stream function, so no cell gains or loses air."""

    def __init__(self, geometry: Geometry, rng: np.random.Generator) -> None:
        self._geometry = geometry
        self._land = land_fraction(geometry)
        self._eddies = Waves(rng, geometry.lon_edges[1:], geometry.lat_edges)
        cell = np.arange(geometry.mass.size).reshape(geometry.shape)
        # Every face, as the cells on its two sides: eastward, northward, upward.
        self._behind = _joined(cell, cell[:, :-1], cell[:-1])
        self._ahead = _joined(np.roll(cell, -1, axis=2), cell[:, 1:], cell[1:])

    def at(self, time: float, air: Air) -> Movement:
        flux, exchange = self._fluxes(time, air)
        mass = self._geometry.mass
        moved = np.concatenate([np.maximum(flux, 0) + exchange, np.maximum(-flux, 0) + exchange])
        source = np.concatenate([self._behind, self._ahead])
        target = np.concatenate([self._ahead, self._behind])
        leaving = np.bincount(source, moved) * TIME_STEP / mass
        repeats = int(np.ceil(leaving.max()))  # no cell may give more than it holds
        cells = np.arange(mass.size)
        shares = np.concatenate([moved * TIME_STEP / repeats / mass[target], 1 - leaving / repeats])
        positions = np.concatenate([target, cells]), np.concatenate([source, cells])
        return Movement(sparse.csr_array((shares, positions)), repeats)

    def _fluxes(self, time: float, air: Air) -> tuple[np.ndarray, np.ndarray]:
        """Net flow and two-way exchange of air through each face, in Pa sr/s."""
        geometry = self._geometry
        lat = geometry.lat_edges
        lat_step, lon_step = np.pi / geometry.shape[1], 2 * np.pi / geometry.shape[2]
        # Trade winds and westerlies: the integral of (3 - 8 cos 4φ) cos φ m/s.
        zonal = 3 * np.sin(lat) - 4 / 3 * np.sin(3 * lat) - 0.8 * np.sin(5 * lat)
        stream = -zonal + 1.5 * np.cos(lat) ** 2 * self._eddies.at(time)
        stream = stream * (0.7 + 2 * geometry.height) * geometry.thickness / EARTH_RADIUS
        eastward = -np.diff(stream, axis=1)
        northward = (stream - np.roll(stream, 1, axis=2))[:, 1:-1]
        eddies = EDDY_DIFFUSIVITY / EARTH_RADIUS**2 * np.cos(lat[1:-1]) * lon_step / lat_step

        depth = SURFACE_PRESSURE - geometry.pressure_edges[1:-1]
        turbulence = 30e2 * (1 + 5 * (1 - self._land) + 60 * self._land * air.sunlight)
        convection = 20e2 * (1 + 3 * air.cloud * np.cos(geometry.lat) ** 2)
        vertical = (convection + turbulence * np.exp(-depth / BOUNDARY_LAYER)) / DAY * geometry.area
        return (
            _joined(eastward, northward, 0 * vertical),
            _joined(0 * eastward, 0 * northward + eddies * geometry.thickness, vertical),
        )


def _joined(*fields: np.ndarray) -> np.ndarray:
    return np.concatenate([field.ravel() for field in fields])
