"""climt's RRTMG. Bad input makes its Fortran crash or end the process, so all is checked first."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zoo.core.errors import UserError
from zoo.systems.radiation.climt.client import call_climt
from zoo.systems.radiation.climt.worker import run_rrtmg
from zoo.systems.radiation.columns import (
    BANDS,
    KELVIN_A_DAY,
    LAYERS,
    TRACE_GASES,
    Columns,
    interface_pressures,
)

COLUMNS_A_CALL = 64
CLOUD_FIELDS = {
    "cloud_fraction": 0.0,
    "liquid_water_path": 0.0,
    "ice_water_path": 0.0,
    "liquid_radius": 10.0,
    "ice_size": 50.0,
}
LIMITS = {
    "interfaces": (0, 1200), "temperature": (100, 380), "skin_temperature": (100, 380),
    "humidity": (0, 0.2), "ozone": (0, 1e-4), "co2": (0, 0.05), "cloud_fraction": (0, 1),
    "liquid_water_path": (0, 1e5), "ice_water_path": (0, 1e5), "liquid_radius": (2.5, 60),
    "ice_size": (5, 140), "emissivity": (0, 1), "albedo": (0, 1), "cos_zenith": (0, 1),
    "insolation": (0, 1600), "ch4": (0, 1e-3), "n2o": (0, 1e-4), "o2": (0, 1), "cfc11": (0, 1e-6),
    "cfc12": (0, 1e-6), "cfc22": (0, 1e-6), "ccl4": (0, 1e-6),
}  # fmt: skip
# Three layers above the model's top, as hosts add them: their upper interfaces in hPa, their warmth
# over the top layer in K, and their ozone.
_ABOVE: dict[str, list[float]] = {
    "interfaces": [25, 8, 1e-3],
    "temperature": [3, 12, 35],
    "ozone": [3.5e-6, 6e-6, 5.5e-6],
}
_SURFACE = ("skin_temperature", "emissivity", "albedo", "cos_zenith", "insolation")
_CLIMT_NAMES = {
    "air_pressure_on_interface_levels": "interfaces",
    "air_temperature": "temperature",
    "surface_temperature": "skin_temperature",
    "specific_humidity": "humidity",
    "mole_fraction_of_ozone_in_air": "ozone",
    "mole_fraction_of_carbon_dioxide_in_air": "co2",
    "mole_fraction_of_methane_in_air": "ch4",
    "mole_fraction_of_nitrous_oxide_in_air": "n2o",
    "mole_fraction_of_oxygen_in_air": "o2",
    "mole_fraction_of_cfc11_in_air": "cfc11",
    "mole_fraction_of_cfc12_in_air": "cfc12",
    "mole_fraction_of_cfc22_in_air": "cfc22",
    "mole_fraction_of_carbon_tetrachloride_in_air": "ccl4",
    "cloud_area_fraction_in_atmosphere_layer": "cloud_fraction",
    "mass_content_of_cloud_liquid_water_in_atmosphere_layer": "liquid_water_path",
    "mass_content_of_cloud_ice_in_atmosphere_layer": "ice_water_path",
    "cloud_water_droplet_radius": "liquid_radius",
    "cloud_ice_particle_size": "ice_size",
    "surface_longwave_emissivity": "emissivity",
    **{
        f"surface_albedo_for_{way}_{part}": "albedo"
        for way in ("direct", "diffuse")
        for part in ("shortwave", "near_infrared")
    },
}


class RRTMG:
    """Both bands, with McICA and maximum-random overlap. `seconds` is the time spent in climt."""

    def __init__(self, seed: int | list[int] = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self.seconds = 0.0

    def __call__(self, columns: Mapping[str, np.ndarray], draws: int = 1) -> Columns:
        """The model's outputs and flux profiles, averaged over `draws` draws of the clouds."""
        result: Columns = {}
        fluxes = self.fluxes(_with_air_above(columns), draws)
        thickness = -np.diff(interface_pressures(columns["surface_pressure"]))
        for band in BANDS:
            up, down = (fluxes[f"{band}_{way}"][:, : LAYERS + 1] for way in ("up", "down"))
            result |= {
                f"{band}_heating_rate": KELVIN_A_DAY * np.diff(down - up) / thickness,
                f"{band}_up_top": up[:, -1],
                f"{band}_up_surface": up[:, 0],
                f"{band}_down_surface": down[:, 0],
                f"{band}_up": up,
                f"{band}_down": down,
            }
        return result

    def fluxes(self, air: Mapping[str, np.ndarray], draws: int = 1) -> Columns:
        """`lw_up`, `lw_down`, `sw_up` and `sw_down` in W/m², on any layers.

        `air` has `interfaces` in hPa, [columns, layers + 1] and surface first, which reach the top
        of the atmosphere. Missing trace gases take their defaults, and missing clouds are clear.
        """
        state = _checked(air)
        cloudy, lit = (
            state["cloud_fraction"].any(axis=1),
            state["insolation"] * state["cos_zenith"] > 0,
        )
        result = {}
        for band, wanted in zip(BANDS, (np.ones_like(lit), lit), strict=True):
            total = np.zeros((2, *state["interfaces"].shape))
            for draw in range(draws):
                rows = np.flatnonzero(wanted & (cloudy | (draw == 0)))
                for start in range(0, len(rows), COLUMNS_A_CALL):
                    part = rows[start : start + COLUMNS_A_CALL]
                    total[:, part] += self._call(band, state, part)
            total[:, cloudy] /= draws
            if not np.isfinite(total).all():
                raise UserError(
                    f"RRTMG gave NaN in column {np.argwhere(~np.isfinite(total))[0, 1]}."
                )
            result[f"{band}_up"], result[f"{band}_down"] = total
        return result

    def _call(self, band: str, state: Columns, rows: np.ndarray) -> np.ndarray:
        """[(up, down), rows, interfaces]."""
        # climt keeps large work arrays for every size that it has seen.
        padded = np.resize(rows, 1 << (len(rows) - 1).bit_length())
        inputs = _to_climt_inputs({name: values[padded].T for name, values in state.items()})
        fluxes, seconds = call_climt(run_rrtmg, band, inputs, int(self._rng.integers(2**32)))
        self.seconds += seconds
        fluxes = fluxes[:, : len(rows)]
        if band == "sw":
            fluxes = fluxes * (state["insolation"][rows, None] / fluxes[1, :, -1:])
        return fluxes


def _with_air_above(columns: Mapping[str, np.ndarray]) -> Columns:
    count, extra = len(columns["surface_pressure"]), len(_ABOVE["ozone"])
    air = {name: values for name, values in columns.items() if name in LIMITS}
    air["interfaces"] = interface_pressures(columns["surface_pressure"])
    for name, values in air.items():
        if values.ndim == 2:
            above = values[:, -1:] + np.zeros(extra)
            if name in CLOUD_FIELDS:
                above = np.full((count, LAYERS + extra - values.shape[1]), CLOUD_FIELDS[name])
            elif name in _ABOVE:
                above = (above if name == "temperature" else np.zeros_like(above)) + _ABOVE[name]
            air[name] = np.hstack([values, above])
    return air


def _checked(air: Mapping[str, np.ndarray]) -> Columns:
    """Every field in float64, as [columns, layers] or [columns]."""
    given: dict[str, Any] = TRACE_GASES | CLOUD_FIELDS | dict(air)
    count, levels = np.shape(air["interfaces"])
    state = {}
    for name, (low, high) in LIMITS.items():
        values = np.asarray(given[name], dtype=np.float64)
        shape = (count,) if name in _SURFACE else (count, levels - (name != "interfaces"))
        if values.shape not in ((), (count,), shape):
            raise UserError(f"{name} has the shape {values.shape}, and RRTMG needs {shape}.")
        values = np.broadcast_to(values[:, None] if 0 < values.ndim < len(shape) else values, shape)
        if (bad := ~((values >= low) & (values <= high))).any():
            raise UserError(
                f"{name} is {values[bad][0]:g} in column {np.argwhere(bad)[0, 0]}, and RRTMG needs "
                f"{low:g} to {high:g}. Check its units and fill values."
            )
        state[name] = values
    edges = state["interfaces"]
    if (
        bad := (np.diff(edges) >= 0).any(axis=1) | (edges[:, 0] < 300) | (edges[:, -2] > 50)
    ).any() or levels < 6:
        raise UserError(
            f"The pressures of column {bad.argmax()} must fall through five layers or more, from a "
            "surface beyond 300 hPa to a last layer above 50 hPa."
        )
    return state


def _to_climt_inputs(fields: Columns) -> Columns:
    """Rename `fields` [levels, columns] to climt's quantities, and add the derived ones."""
    edges = fields["interfaces"]
    return {quantity: fields[name] for quantity, name in _CLIMT_NAMES.items()} | {
        "air_pressure": (edges[:-1] + edges[1:]) / 2,
        "zenith_angle": np.arccos(fields["cos_zenith"].clip(min=1e-4)),
        "flux_adjustment_for_earth_sun_distance": np.ones(()),
    }
