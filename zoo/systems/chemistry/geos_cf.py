"""Real air: NASA GEOS-CF states, as the KPP-Standalone samples hold them, mapped to TS4."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import make_unknown_name_error
from zoo.core.signature import Variable
from zoo.runtime.rows import get_row_sizes, pack_rows, require_variables
from zoo.systems.chemistry import photolysis
from zoo.systems.chemistry.mechanism import (
    PHOTOLYSIS,
    SPECIES,
    UNITS,
    air_density,
    saturation_water_vapour,
)

LOWEST_PRESSURE = 500e2  # Pa
AEROSOL_AREA = 5e-5  # m²/m³ at the ground; the files hold none

# The development sites showed where to broaden the training worlds. The final ones only score.
SITES = {
    "development": ["Amazon", "AtlanticOcean", "Beijing", "ElDjouf", "IndianOcean", "McMurdo"],
    "final": ["Congo", "Graciosa", "Kinshasa", "LosAngeles", "PacificOcean", "Utqiagvik"],
}

# TS4's species as sums of GEOS-Chem's. The rest have the same name in both.
GEOS_CHEM_NAMES = {
    "HO2NO2": ["HNO4"], "PAN": ["PAN", "PPN"], "NOA": ["PROPNN", "ETHLN"],
    "ONITR": ["IHN1", "IHN2", "IHN3", "IHN4", "ICN", "INPB", "INPD", "MVKN", "MCRHN", "MCRHNB",
              "MONITS", "MONITU"],
    "ISOPNO3": ["INO2B", "INO2D"], "CH3OOH": ["MP"], "CH3OH": ["MOH"], "C2H5OH": ["EOH"],
    "C2H5OOH": ["ETP"], "CH3CHO": ["ALD2"], "CH3COOH": ["ACTA"], "CH3COOOH": ["MAP"],
    "GLYALD": ["GLYC"], "GLYOXAL": ["GLYX"], "EOOH": ["ETHP"], "C3H6": ["PRPE"],
    "C3H7OOH": ["RA3P", "RB3P"], "POOH": ["PP"], "CH3COCH3": ["ACET"], "ROOH": ["ATOOH"],
    "HYAC": ["HAC"], "CH3COCHO": ["MGLY"], "BIGALK": ["ALK4"],
    "ISOPOOH": ["RIPA", "RIPB", "RIPC", "RIPD"], "MACROOH": ["MVKHP", "MCRHP"],
    "HYDRALD": ["HC5A"], "XOOH": ["IDHDP", "IDCHP", "IDHPE", "ICPDH"],
    "TERP": ["MTPA", "MTPO", "LIMO"], "NDEP": [], "H2SO4": [], "NH3": [],
}  # fmt: skip
_AIR = (
    Variable("temperature", "K"),
    Variable("pressure", "Pa"),
    Variable("water_vapour", "mol mol-1"),
    Variable("cos_sza"),
    Variable("cloud_fraction"),
)


def holds_states(dataset: xr.Dataset) -> bool:
    return "conc" in dataset and "species" in dataset["conc"].dims


def as_inputs(states: xr.Dataset, sites: Sequence[str] | None) -> xr.Dataset:
    """An emulator's inputs, for the samples at LOWEST_PRESSURE or more, under a clear sky."""
    require_variables(
        states.variables, ["air_density", *(["site"] if sites else [])], "the GEOS-CF file"
    )
    for site in set(sites or ()) - set(states["site"].values if sites else ()):
        raise make_unknown_name_error("site", site, set(states["site"].values))
    air = pack_rows(states, _AIR, get_row_sizes(states, _AIR)).astype(np.float64)
    kept = air[:, 1] >= LOWEST_PRESSURE
    if sites:
        kept &= states["site"].isin(sites).values
    temperature, pressure, water, cos_zenith, cloud = air[kept].T

    mixing_ratios = (states["conc"].astype(np.float64) / states["air_density"]).transpose(
        ..., "species"
    )
    by_name = dict(
        zip(map(str, states["species"].values), mixing_ratios.values[kept].T, strict=True)
    )
    fields = {}
    for name in SPECIES:
        members = GEOS_CHEM_NAMES.get(name, [name])
        for member in set(members) - set(by_name):
            raise make_unknown_name_error("species", member, by_name, "the GEOS-CF file")
        fields[name] = sum((by_name[member] for member in members), np.zeros(len(pressure)))
    rates = photolysis.clear_sky_rates(cos_zenith, pressure, photolysis.STANDARD_COLUMN)
    fields |= dict(zip(PHOTOLYSIS, rates.T, strict=True)) | {
        "temperature": temperature,
        "pressure": pressure,
        "water_vapour": water,
        "aerosol_area": AEROSOL_AREA * (pressure / 1000e2) ** 2,
        "relative_humidity": water / saturation_water_vapour(temperature, pressure),
        "air_density": air_density(temperature, pressure),
        "cos_zenith": cos_zenith,
        "cloud_fraction": cloud,
    }
    return xr.Dataset({name: ("sample", fields[name], {"units": UNITS[name]}) for name in UNITS})
