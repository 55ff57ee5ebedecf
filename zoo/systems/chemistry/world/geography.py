"""Continents, forests and cities, sketched as ellipses and points."""

import numpy as np

from zoo.systems.chemistry.world.grid import Geometry

# Centre (lon, lat) and half-axes, in degrees.
_CONTINENTS = (
    (-100, 47, 34, 22), (-60, -15, 17, 30), (20, 5, 25, 33), (20, 52, 28, 13),
    (95, 46, 50, 26), (79, 21, 10, 12), (106, 6, 14, 14), (134, -25, 19, 12),
)  # fmt: skip
_FORESTS = (
    (-60, -5, 17, 14), (21, -2, 15, 12), (106, 6, 14, 14),
    (-86, 35, 11, 8), (100, 60, 40, 7), (-100, 57, 25, 6),
)  # fmt: skip

PAPER_CITIES = {
    "New York": (-74.0, 40.7),
    "Delhi": (77.2, 28.6),
    "London": (-0.1, 51.5),
    "Beijing": (116.4, 39.9),
}
CITIES = {
    **PAPER_CITIES,
    "Los Angeles": (-118.2, 34.1),
    "Sao Paulo": (-46.6, -23.6),
    "Kinshasa": (15.3, -4.3),
}


def land_fraction(geometry: Geometry) -> np.ndarray:
    """[lat, lon]"""
    return _covered(geometry, _CONTINENTS)


def forest_fraction(geometry: Geometry) -> np.ndarray:
    """[lat, lon]"""
    return _covered(geometry, _FORESTS)


def _covered(geometry: Geometry, ellipses: tuple[tuple[int, int, int, int], ...]) -> np.ndarray:
    points = 6  # a side of each cell
    _, n_lat, n_lon = geometry.shape
    lon = (np.arange(n_lon * points) + 0.5) / (n_lon * points) * 360 - 180
    lat = (np.arange(n_lat * points)[:, None] + 0.5) / (n_lat * points) * 180 - 90
    inside = np.any([np.hypot((lon - x) / a, (lat - y) / b) < 1 for x, y, a, b in ellipses], axis=0)
    return np.asarray(inside.reshape(n_lat, points, n_lon, points).mean(axis=(1, 3)))
