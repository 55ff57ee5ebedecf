"""Idealised sources: cities, forests, fires, soils, the ocean and lightning."""

import numpy as np

from zoo.systems.chemistry.mechanism import SPECIES, by_species
from zoo.systems.chemistry.world.geography import CITIES, forest_fraction, land_fraction
from zoo.systems.chemistry.world.grid import Geometry, Grid
from zoo.systems.chemistry.world.weather import DAY, Air, Waves

# ppb a day into a layer of REFERENCE_THICKNESS, where a sector's activity is 1.
REFERENCE_THICKNESS = 30e2  # Pa
SURFACE_SECTORS: dict[str, dict[str, float]] = {
    "city": {
        "NO": 20, "NO2": 2.2, "CO": 140, "SO2": 5, "NH3": 6, "C2H4": 1.2, "C2H6": 1.0,
        "C3H6": 0.6, "C3H8": 0.8, "BIGALK": 3, "CH2O": 0.5, "CH3CHO": 0.25, "CH3OH": 0.6,
        "C2H5OH": 1.2, "CH3COCH3": 0.3, "CH3COOH": 0.3, "HCOOH": 0.2,
    },
    "leaves": {
        "ISOP": 140, "CH3OH": 30, "CH3COCH3": 4, "C2H4": 3, "C3H6": 1.5, "CH3CHO": 2, "C2H5OH": 2,
    },
    "resin": {"TERP": 3.5, "CO": 6},
    "fire": {
        "CO": 70, "NO": 1.5, "C2H4": 0.8, "C2H6": 0.5, "C3H6": 0.4, "C3H8": 0.1, "CH2O": 0.8,
        "CH3OH": 1.2, "CH3CHO": 0.5, "CH3COOH": 1.2, "GLYALD": 0.3, "HYAC": 0.2, "SO2": 0.2,
        "NH3": 1.0,
    },
    "soil": {"NO": 0.4, "NH3": 1.5},
    "ocean": {"DMS": 0.3, "NO": 0.025, "CO": 0.4, "CH3COCH3": 0.05, "CH3CHO": 0.04, "NH3": 0.1},
}  # fmt: skip
LIGHTNING = 0.035e-9 / DAY  # mol/mol/s of NO in the upper air under full tropical cloud


class Emissions:
    """Each source's strength, for each species and column, is varied by up to 1 + `spread`."""

    def __init__(self, grid: Grid, spread: float, rng: np.random.Generator) -> None:
        geometry = self._geometry = Geometry(grid)
        self._land, self._forest = land_fraction(geometry), forest_fraction(geometry)

        def varied(*shape: int) -> np.ndarray:
            return np.asarray((1 + spread) ** rng.uniform(-1, 1, shape))

        self.pollution = 0.03 * self._land
        for lon, lat in CITIES.values():
            self.pollution[grid.column_at(lon, lat)] += 1.0
        profiles = np.array([by_species(sector) for sector in SURFACE_SECTORS.values()])
        profiles *= 1e-9 / DAY * REFERENCE_THICKNESS / geometry.thickness[0, 0]
        # The exponent is shared out between a sector, its columns and its species.
        sectors = len(profiles)
        self._profiles = profiles * varied(*profiles.shape) ** 0.25
        self._strength = varied(sectors, grid.lat, grid.lon) ** 0.5 * varied(sectors, 1, 1) ** 0.25
        self._lightning = (
            LIGHTNING * varied(1) * (geometry.height > 0.35) * np.cos(geometry.lat) ** 2
        )
        self._burning = Waves(rng, geometry.lon, geometry.lat)

    def at(self, time: float, air: Air) -> np.ndarray:
        """mol/mol/s, [cells, SPECIES]."""
        warmth = np.exp(0.09 * (np.minimum(air.surface_temperature, 311) - 303))
        plants = (self._forest + 0.1 * self._land) * warmth
        daytime = 1 - 0.5 * np.cos(2 * np.pi * time / DAY + self._geometry.lon)
        activity = {
            "city": self.pollution * daytime,
            "leaves": plants * air.sunlight,
            "resin": plants,
            "fire": plants * np.exp(self._burning.at(time)) * (1 - air.cloud),
            "soil": self._land * warmth,
            "ocean": 1 - self._land,
        }
        strength = self._strength * np.array([activity[name] for name in SURFACE_SECTORS])
        rates = np.zeros((*self._geometry.shape, len(SPECIES)))
        rates[0] = strength.transpose(1, 2, 0) @ self._profiles
        rates[..., SPECIES.index("NO")] += self._lightning * air.cloud * (0.4 + 2 * self._land)
        return rates.reshape(-1, len(SPECIES))
