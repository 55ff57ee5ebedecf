"""The host's schemes. `air` holds profiles [columns, layers]: hPa, K and kg/kg, surface first."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import isotonic_regression

from zoo.systems.radiation.climt.client import call_climt
from zoo.systems.radiation.climt.worker import run_boundary_layer, run_convection
from zoo.systems.radiation.columns import HEAT_CAPACITY, Columns, saturation_humidity

STEP_SECONDS = 600
LATENT_HEAT = 2.5e6  # J/kg, as in climt
KAPPA = 287.0 / HEAT_CAPACITY
BOUNDS = {"temperature": (150, 340), "humidity": (0, 0.06), "skin_temperature": (170, 360)}


class Diverged(Exception):
    """Its argument names the variable that left its bounds."""


def check(values: Columns, bounds: Mapping[str, tuple[float, float]] = BOUNDS) -> None:
    """NaN is out of bounds too."""
    for name, (low, high) in bounds.items():
        if name in values and not (low <= values[name].min() and values[name].max() <= high):
            raise Diverged(name)


def vertical_advection(air: Columns, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One upwind step's changes of temperature and humidity, for `omega` in hPa/s."""
    pressure = air["pressure"]
    exner, spacing = (pressure / 1000) ** KAPPA, -np.diff(pressure)
    both = np.array([air["temperature"] / exner, air["humidity"]])
    change, steps = np.zeros_like(both), np.diff(both)
    change[..., :-1] += steps * (STEP_SECONDS * omega[:, :-1] / spacing).clip(0, 1)
    change[..., 1:] += steps * (STEP_SECONDS * omega[:, 1:] / spacing).clip(-1, 0)
    return change[0] * exner, change[1]


def boundary_layer(air: Columns, wetness: np.ndarray, wind: np.ndarray) -> Columns:
    """Reed and Jablonowski's surface fluxes and diffusion. Updates `air`; gives W/m², upwards."""
    check(air)
    lowest, surface_pressure = air["humidity"][:, 0], air["interfaces"][:, 0]
    # No dew: climt would take it from the air, and report a flux of zero.
    deficit = (saturation_humidity(air["skin_temperature"], surface_pressure) - lowest).clip(min=0)
    calm = np.zeros(air["pressure"].T.shape)
    state = {
        "air_temperature": air["temperature"].T,
        "specific_humidity": air["humidity"].T,
        "air_pressure": 100 * air["pressure"].T,
        "air_pressure_on_interface_levels": 100 * air["interfaces"].T,
        "surface_air_pressure": 100 * surface_pressure,
        "surface_temperature": air["skin_temperature"],
        "surface_specific_humidity": lowest + wetness * deficit,
        "eastward_wind": calm + wind,
        "northward_wind": calm,
        "latitude": calm[0],
    }
    fluxes, new = call_climt(run_boundary_layer, state, STEP_SECONDS)
    air["temperature"], air["humidity"] = new["air_temperature"].T, new["specific_humidity"].T
    return {kind: fluxes[f"surface_upward_{kind}_heat_flux"] for kind in ("sensible", "latent")}


def dry_adjustment(air: Columns, mass: np.ndarray) -> None:
    """Mix unstable layers, keeping heat and water: the diffusion alone grows no mixed layer."""
    exner = (air["pressure"] / 1000) ** KAPPA
    apart = 1e4 * np.arange(len(mass))[:, None]  # so that one call serves all columns
    stable = isotonic_regression(
        (air["temperature"] / exner + apart).ravel(), weights=(mass * exner).ravel()
    )
    water, weight = (
        np.add.reduceat(values.ravel(), stable.blocks[:-1])
        for values in (mass * air["humidity"], mass)
    )
    air["temperature"] = (stable.x.reshape(mass.shape) - apart) * exner
    air["humidity"] = np.repeat(water / weight, np.diff(stable.blocks)).reshape(mass.shape)


def convection(air: Columns, mass_flux: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Emanuel's scheme. Updates `air` and `mass_flux`; gives the heating and the rain in mm."""
    check(air)
    calm = np.zeros_like(air["pressure"])
    state = {
        "air_temperature": air["temperature"],
        "specific_humidity": air["humidity"],
        "air_pressure": air["pressure"],
        "air_pressure_on_interface_levels": air["interfaces"],
        "eastward_wind": calm,
        "northward_wind": calm,
        "cloud_base_mass_flux": mass_flux,
    }
    rates, diagnostics = call_climt(run_convection, state, STEP_SECONDS)
    mass_flux[:] = diagnostics["cloud_base_mass_flux"]
    air["temperature"] = air["temperature"] + STEP_SECONDS * rates["air_temperature"]
    air["humidity"] = (air["humidity"] + STEP_SECONDS * rates["specific_humidity"]).clip(min=0)
    check(air | {"mass_flux": mass_flux}, BOUNDS | {"mass_flux": (0, 10)})
    return rates["air_temperature"], diagnostics[
        "convective_precipitation_rate"
    ] * STEP_SECONDS / 86400


def condensation(air: Columns, mass: np.ndarray) -> np.ndarray:
    """Rain out what exceeds saturation, in mm. climt's own would not saturate over ice."""
    saturated = saturation_humidity(air["temperature"], air["pressure"])
    slope = LATENT_HEAT * saturated / (461.5 * air["temperature"] ** 2)
    excess = (air["humidity"] - saturated).clip(min=0) / (1 + LATENT_HEAT / HEAT_CAPACITY * slope)
    air["temperature"] = air["temperature"] + LATENT_HEAT / HEAT_CAPACITY * excess
    air["humidity"] = air["humidity"] - excess
    return np.asarray((mass * excess).sum(axis=1))
