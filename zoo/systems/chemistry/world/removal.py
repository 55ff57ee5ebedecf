"""Dry deposition, rain-out, and the air that enters through the host's top and bottom."""

import numpy as np

from zoo.systems.chemistry.mechanism import SPECIES, by_species
from zoo.systems.chemistry.world.geography import land_fraction
from zoo.systems.chemistry.world.grid import Geometry
from zoo.systems.chemistry.world.weather import DAY, Air

_STICKY = ("HNO3", "H2SO4", "NDEP", "N2O5", "HO2NO2", "H2O2", "NH3")
_SOLUBLE = (
    "SO2", "CH2O", "HCOOH", "CH3COOH", "CH3COOOH", "GLYALD", "GLYOXAL", "HYAC", "CH3COCHO",
    "HYDRALD", "ONITR", "NOA", "EOOH", "POOH", "ROOH", "ISOPOOH", "MACROOH", "XOOH",
)  # fmt: skip
_SLIGHTLY_SOLUBLE = ("CH3OOH", "C2H5OOH", "C3H7OOH", "CH3OH", "C2H5OH")

# 1 for a gas that surfaces and rain take up as fast as it reaches them.
UPTAKE = by_species(
    dict.fromkeys(_STICKY, 1.0)
    | dict.fromkeys(_SOLUBLE, 0.4)
    | dict.fromkeys(_SLIGHTLY_SOLUBLE, 0.1)
)
# Deposition velocities, m/s.
OVER_LAND = 0.015 * UPTAKE + 0.01 * by_species(
    {"O3": 0.4, "NO2": 0.2, "PAN": 0.15, "MPAN": 0.15, "CH3COCH3": 0.05, "CH3CHO": 0.05, "CO": 0.01}
)
OVER_OCEAN = 0.008 * UPTAKE + 0.01 * by_species({"O3": 0.04, "CH3COCH3": 0.03})
METRES_PER_PASCAL = 0.085  # near the ground
RAIN_OUT = 1 / DAY  # s⁻¹ under full cloud
BOUNDARY_RELAXATION = 1 / (10 * DAY)  # s⁻¹

# mol/mol at the start.
CLEAN_AIR = 1e-9 * by_species(
    {
        "O3": 30, "NO2": 0.03, "HNO3": 0.1, "PAN": 0.05, "H2O2": 0.4, "H2": 530, "CO": 90,
        "CH4": 1850, "CH2O": 0.15, "CH3OOH": 0.3, "CH3OH": 0.8, "HCOOH": 0.05, "C2H6": 0.7,
        "C2H5OH": 0.03, "CH3CHO": 0.02, "CH3COOH": 0.08, "CH3COOOH": 0.05, "C3H8": 0.15,
        "CH3COCH3": 0.6, "BIGALK": 0.05, "SO2": 0.03, "DMS": 0.01, "NH3": 0.05, "H2SO4": 0.05,
    }
)  # fmt: skip
_WELL_MIXED = by_species({"CH4": 1.0, "H2": 1.0})
_OZONE = SPECIES.index("O3")


class Removal:
    """First-order losses, and relaxation to the boundary values."""

    def __init__(self, geometry: Geometry, spread: float, rng: np.random.Generator) -> None:
        self._geometry = geometry
        land = land_fraction(geometry)[..., None]
        depth = geometry.thickness[0, 0] * METRES_PER_PASCAL
        self._over_land = land * OVER_LAND / depth
        self._over_ocean = (1 - land) * OVER_OCEAN / depth

        background = CLEAN_AIR * (1 + spread) ** (
            rng.uniform(-1, 1, len(SPECIES)) * np.where(_WELL_MIXED, 0.08, 0.4)
        )
        start = np.broadcast_to(background, (*geometry.shape, len(SPECIES))).copy()
        # Ozone rises towards the stratosphere, which is lowest over the poles.
        start[..., _OZONE] *= 1 + geometry.height**2 * (1 + 3 * np.sin(geometry.lat) ** 2)
        self._relaxation = np.zeros_like(start)
        self._relaxation[0] = 10 * BOUNDARY_RELAXATION * _WELL_MIXED
        self._relaxation[-1, ..., _OZONE] = BOUNDARY_RELAXATION
        self.start = start.reshape(-1, len(SPECIES))
        # mol/mol/s, [cells, SPECIES]: the part of the relaxation that is a source.
        self.inflow = self._relaxation.reshape(self.start.shape) * self.start

    def at(self, air: Air) -> np.ndarray:
        """Loss rates in s⁻¹, [cells, SPECIES]."""
        rain = RAIN_OUT * air.cloud * (1 - 0.8 * self._geometry.height)
        rates = self._relaxation + rain[..., None] * UPTAKE
        rates[0] += self._over_ocean + self._over_land * (0.5 + 1.5 * air.sunlight[..., None])
        return np.asarray(rates.reshape(-1, len(SPECIES)))
