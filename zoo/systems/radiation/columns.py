"""The model's 39 layers, and the variables of a column."""

from collections.abc import Mapping, Sequence

import numpy as np

from zoo.core.signature import Variable, iter_column_slices

# By name: float64 [columns] or [columns, levels], surface first, in the units of VARIABLES.
Columns = dict[str, np.ndarray]

LAYERS, CLOUD_LAYERS = 39, 35
TOP_HPA = 50.0
GRAVITY, HEAT_CAPACITY = 9.80665, 1004.64
KELVIN_A_DAY = 86400 * GRAVITY / (100 * HEAT_CAPACITY)  # for 1 W/m² absorbed in 1 hPa
SOLAR_CONSTANT = 1361.0
BANDS = ("lw", "sw")
FLUXES = ("up_top", "up_surface", "down_surface")  # the paper's three

_THICKNESS = np.interp(np.arange(LAYERS), [0, 4, 12, 25, 34, 38], [9, 15, 32, 36, 16, 11])
SIGMA = 1 - np.r_[0, np.cumsum(_THICKNESS)] / _THICKNESS.sum()  # of the interfaces, 1 to 0
SIGMA = SIGMA.round(4).clip(min=0)

# Mole fractions. RRTMG reads them, and no emulator does.
TRACE_GASES = {
    "ch4": 1.9e-6, "n2o": 3.3e-7, "o2": 0.2095, "cfc11": 2.3e-10, "cfc12": 5e-10,
    "cfc22": 2.4e-10, "ccl4": 8e-11,
}  # fmt: skip


def _profile(name: str, units: str, description: str, dimension: str = "layer") -> Variable:
    size = {"layer": LAYERS, "cloud_layer": CLOUD_LAYERS, "interface": LAYERS + 1}[dimension]
    return Variable(name, units, description, size, dimension)


INPUTS = (
    _profile("pressure", "hPa", "in the middle of the layer"),
    _profile("temperature", "K", "of the air"),
    _profile("humidity", "kg kg-1", "specific humidity"),
    _profile("ozone", "mol mol-1", "mole fraction"),
    _profile("cloud_fraction", "1", "with maximum-random overlap", "cloud_layer"),
    _profile("liquid_water_path", "g m-2", "of the layer, within its cloud", "cloud_layer"),
    _profile("ice_water_path", "g m-2", "of the layer, within its cloud", "cloud_layer"),
    _profile("liquid_radius", "um", "effective radius", "cloud_layer"),
    _profile("ice_size", "um", "Fu's generalised effective size", "cloud_layer"),
    Variable("surface_pressure", "hPa"),
    Variable("skin_temperature", "K"),
    Variable("emissivity", "1", "of the surface"),
    Variable("albedo", "1", "of the surface"),
    Variable("insolation", "W m-2", "sunlight on a level plane above the air; 0 at night"),
    Variable("cos_zenith", "1", "of the sun; 0 at night"),
    Variable("co2", "mol mol-1", "the column's mean"),
    Variable("land", "1", "1 over land, 0 over ocean"),
    Variable("month", "1", "1 to 12"),
)
OUTPUTS = tuple(
    variable
    for band in BANDS
    for variable in (
        _profile(f"{band}_heating_rate", "K day-1", ""),
        Variable(f"{band}_up_top", "W m-2", "at 50 hPa"),
        Variable(f"{band}_up_surface", "W m-2"),
        Variable(f"{band}_down_surface", "W m-2"),
    )
)
PROFILES = tuple(
    _profile(f"{band}_{way}", "W m-2", "", "interface") for band in BANDS for way in ("up", "down")
)
VARIABLES = {variable.name: variable for variable in (*INPUTS, *OUTPUTS, *PROFILES)}
VALID_FOR = {
    "scheme": "RRTMG, with McICA clouds and no aerosol",
    "level_order": "surface first",
    "top_hpa": TOP_HPA,
    "sigma": SIGMA.tolist(),
}


def interface_pressures(surface_pressure: np.ndarray) -> np.ndarray:
    """hPa, [columns, 40]."""
    return np.asarray(TOP_HPA + SIGMA * (surface_pressure[:, None] - TOP_HPA))


def layer_pressures(surface_pressure: np.ndarray) -> np.ndarray:
    """hPa, [columns, 39]."""
    edges = interface_pressures(surface_pressure)
    return np.asarray((edges[:, :-1] + edges[:, 1:]) / 2)


def saturation_humidity(temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """kg/kg, from K and hPa: over water, and over ice below freezing (Magnus' formula)."""
    celsius = temperature - 273.15
    exponent = np.where(
        celsius > 0, 17.62 * celsius / (243.12 + celsius), 22.46 * celsius / (272.62 + celsius)
    )
    vapour = np.minimum(6.112 * np.exp(exponent), 0.5 * pressure)
    return np.asarray(0.622 * vapour / (pressure - 0.378 * vapour))


def as_rows(columns: Mapping[str, np.ndarray], variables: Sequence[Variable]) -> np.ndarray:
    """float32 [columns, values], as a model takes or gives them."""
    return np.column_stack([columns[variable.name] for variable in variables]).astype(np.float32)


def from_rows(rows: np.ndarray, variables: Sequence[Variable]) -> Columns:
    return {
        v.name: rows[:, span if v.dimension else span.start].astype(np.float64)
        for v, span in iter_column_slices(variables)
    }
