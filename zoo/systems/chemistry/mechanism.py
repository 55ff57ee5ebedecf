"""What a host exchanges with the TS4 mechanism: species, photolysis rates and air."""

from collections.abc import Sequence

import numpy as np

TIME_STEP = 900.0  # s
GAS_CONSTANT = 8.314462618  # J mol-1 K-1

# TS4 lists no atom counts. Ammonia is left out: its only reaction destroys its nitrogen.
# NDEP is the mechanism's own inert sink for nitrogen from organic nitrates.
NITROGEN_ATOMS = {
    "NO": 1, "NO2": 1, "NO3": 1, "N2O5": 2, "HNO3": 1, "HO2NO2": 1,
    "PAN": 1, "MPAN": 1, "ONITR": 1, "NOA": 1, "ISOPNO3": 1, "NDEP": 1,
}  # fmt: skip

# The species that a host transports, and that an emulator sees.
SPECIES = (
    "O3", *NITROGEN_ATOMS, "H2O2", "H2", "CO", "CH4", "CH2O", "CH3OOH", "CH3OH", "HCOOH",
    "C2H4", "C2H6", "C2H5OH", "C2H5OOH", "CH3CHO", "CH3COOH", "CH3COOOH", "GLYALD", "GLYOXAL",
    "EOOH", "C3H6", "C3H8", "C3H7OOH", "POOH", "CH3COCH3", "ROOH", "HYAC", "CH3COCHO", "BIGALK",
    "ISOP", "ISOPOOH", "MVK", "MACR", "MACROOH", "HYDRALD", "XOOH", "TERP",
    "SO2", "DMS", "H2SO4", "NH3",
)  # fmt: skip

# Too short-lived to transport: the solver keeps them in their cell from step to step.
RADICALS = (
    "OH", "HO2", "CH3O2", "C2H5O2", "C3H7O2", "CH3CO3", "EO2", "EO", "PO2", "RO2",
    "ISOPO2", "MACRO2", "MCO3", "XO2", "O", "O1D", "H", "SO3",
)  # fmt: skip

# mol/mol. Every other species of TS4, halogens and stratospheric tracers, is zero.
BACKGROUND = {"N2": 0.7808, "O2": 0.2095, "CO2": 4.2e-4}

# The TUV-x rates that act on these species below the tropopause.
PHOTOLYSIS = (
    "jo3_a", "jo3_b", "jno2", "jno3_a", "jno3_b", "jn2o5_a", "jn2o5_b", "jhno3", "jho2no2_a",
    "jho2no2_b", "jh2o2", "jch2o_a", "jch2o_b", "jch3ooh", "jch3cho", "jacet", "jpan", "jmgly",
    "jglyald", "jhyac", "jmvk", "jmacr_a", "jmacr_b",
)  # fmt: skip

AIR_UNITS = {
    "temperature": "K",
    "pressure": "Pa",
    "water_vapour": "mol mol-1",
    "aerosol_area": "m2 m-3",
}
# The solver needs none of these. They complete the paper's meteorological inputs.
DIAGNOSTIC_UNITS = {
    "relative_humidity": "1",
    "air_density": "mol m-3",
    "cos_zenith": "1",
    "cloud_fraction": "1",
}
UNITS = {
    **dict.fromkeys(SPECIES, "mol mol-1"),
    **dict.fromkeys(PHOTOLYSIS, "s-1"),
    **AIR_UNITS,
    **DIAGNOSTIC_UNITS,
}

# A "state" is an array [cells, STATE]. The solver reads its leading SOLVER_INPUTS.
STATE = tuple(UNITS)
SOLVER_INPUTS = (*SPECIES, *PHOTOLYSIS, *AIR_UNITS)

FAMILIES = {"NOx": ("NO", "NO2")}
# mol/mol: fifty times methane, the most abundant species. Past it a run has diverged.
DIVERGED = 1e-4


def by_species(values: dict[str, float]) -> np.ndarray:
    """A vector [SPECIES] from named values, with zero for the rest."""
    vector = np.zeros(len(SPECIES))
    for name, value in values.items():
        vector[SPECIES.index(name)] = value
    return vector


def summed(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """[..., names] from [..., SPECIES], for names of species or FAMILIES."""
    members = ([SPECIES.index(member) for member in FAMILIES.get(name, (name,))] for name in names)
    return np.stack([values[..., columns].sum(axis=-1) for columns in members], axis=-1)


def air_density(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """mol/m³ from K and Pa."""
    return np.asarray(pressure / (GAS_CONSTANT * temperature))


def saturation_water_vapour(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """mol/mol over liquid water (Magnus formula), from K and Pa."""
    celsius = temperature - 273.15
    return np.asarray(611.2 * np.exp(17.62 * celsius / (celsius + 243.12)) / pressure)
