"""ecRad's input format, which CKDMIP's files share."""

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.systems.radiation.columns import Columns
from zoo.systems.radiation.files.fields import Fields
from zoo.systems.radiation.files.remap import FU_SIZE_PER_RADIUS, remapped

_AIR = 28.964  # g/mol
# By our name: ecRad's, and the molar mass.
_GASES = {
    "humidity": ("h2o", 18.015), "ozone": ("o3", 47.998), "co2": ("co2", 44.01),
    "ch4": ("ch4", 16.043), "n2o": ("n2o", 44.013), "o2": ("o2", 31.999),
    "cfc11": ("cfc11", 137.37), "cfc12": ("cfc12", 120.91), "cfc22": ("hcfc22", 86.47),
    "ccl4": ("ccl4", 153.82),
}  # fmt: skip
_BY_MOLE = ("_vmr", "_mole_fraction_fl", "_mole_fraction")
# Albedo matters most under a clear sky, where most light is direct.
_SURFACE = {
    "albedo": {"sw_albedo": 0.2, "sw_albedo_direct": 0.8},
    "emissivity": {"lw_emissivity": 1.0},
}
# The IFS's bands, by their number: shares of sunlight, and of the surface's net longwave loss,
# most of which passes through the window. Other bands count equally.
_BAND_WEIGHTS = {
    "albedo": {6: [0.002, 0.136, 0.322, 0.326, 0.181, 0.033]},
    "emissivity": {2: [0.3, 0.7]},
}


def prepared(dataset: xr.Dataset) -> tuple[xr.Dataset, str, str]:
    """The file with one variable a species, a profile's name, and its level dimension."""
    if "temperature_hl" not in dataset:
        raise UserError("There is no 'temperature_hl'. Give ecRad's input file, not its output.")
    if "mole_fraction_fl" in dataset and "gas" in dataset.dims:  # CKDMIP's flux files
        gases = str(dataset.attrs.get("constituent_id", "")).split()[: dataset.sizes["gas"]]
        for index, gas in enumerate(gases):
            dataset[f"{gas}_vmr"] = dataset["mole_fraction_fl"].isel(gas=index, drop=True)
    for prefix in ("q", "re"):
        if (both := dataset.get(f"{prefix}_hydrometeor")) is not None and both.ndim > 2:
            for index, phase in enumerate(("liquid", "ice")[: both.shape[-2]]):
                dataset[f"{prefix}_{phase}"] = both.isel({both.dims[-2]: index}, drop=True)
    dims = dataset["temperature_hl"].dims
    if not dims:
        raise UserError("'temperature_hl' is a single value. It needs a dimension of half levels.")
    return dataset, "temperature_hl", "half_level" if "half_level" in dims else str(dims[-1])


def read(fields: Fields) -> Columns:
    temperature = fields.profile("temperature_hl", "temperature")
    layers = temperature.shape[1] - 1
    edges = fields.profile("pressure_hl", "pressure", layers + 1, "Pa", 0.01)
    air = {"temperature": temperature, **_gases(fields, layers), **_clouds(fields, layers)}
    columns = remapped(edges, air, "pressure_hl")
    for ours, kind, names in (
        ("skin_temperature", "skin_temperature", ["skin_temperature"]),
        ("cos_zenith", "cos_zenith", ["cos_solar_zenith_angle"]),
        ("solar_irradiance", "insolation", ["solar_irradiance"]),
        ("land", "land", ["land_sea_mask", "lsm", "land"]),
    ):
        if name := fields.first(*names):
            columns[ours] = fields.surface(name, kind)
    for kind, shares in _SURFACE.items():
        if given := {name: share for name, share in shares.items() if name in fields}:
            values = [_broadband(fields, name, kind) for name in given]
            columns[kind] = np.average(values, axis=0, weights=list(given.values())).clip(max=1)
    return columns


def _gases(fields: Fields, layers: int) -> Columns:
    gases = {}
    for ours, (gas, molar_mass) in _GASES.items():
        by_mass = ["q", "h2o_mmr"] if gas == "h2o" else [f"{gas}_mmr"]
        per_mole = molar_mass / _AIR if gas == "h2o" else 1  # we hold only water by mass
        if name := fields.first(*by_mass):
            gases[ours] = fields.profile(
                name, ours, layers, "kg kg-1", per_mole * _AIR / molar_mass
            )
        elif name := fields.first(*(gas + suffix for suffix in _BY_MOLE)):
            gases[ours] = fields.profile(name, ours, layers, "mol mol-1", per_mole)
    return gases


def _clouds(fields: Fields, layers: int) -> Columns:
    clouds = {}
    for phase, size, scale in (
        ("liquid", "liquid_radius", 1),
        ("ice", "ice_size", FU_SIZE_PER_RADIUS),
    ):
        if f"q_{phase}" in fields:
            clouds[phase] = fields.profile(f"q_{phase}", "water", layers)
        if f"q_{phase}" in fields and f"re_{phase}" in fields:
            clouds[size] = fields.profile(f"re_{phase}", "radius", layers, "m", 1e6 * scale)
    if "cloud_fraction" in fields:
        clouds["cloud_fraction"] = fields.profile("cloud_fraction", "cloud_fraction", layers)
    return clouds


def _broadband(fields: Fields, name: str, kind: str) -> np.ndarray:
    bands = fields.profile(name, kind)
    return np.asarray(np.average(bands, axis=1, weights=_BAND_WEIGHTS[kind].get(bands.shape[1])))
