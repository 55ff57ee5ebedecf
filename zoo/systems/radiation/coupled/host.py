"""The host: independent columns over a slab, driven by a Forcing."""

from collections.abc import Callable

import numpy as np

from zoo.systems.radiation.columns import (
    BANDS,
    FLUXES,
    GRAVITY,
    Columns,
    interface_pressures,
    layer_pressures,
)
from zoo.systems.radiation.coupled import physics
from zoo.systems.radiation.coupled.clouds import clouds, cumulus_cover
from zoo.systems.radiation.coupled.forcing import Forcing
from zoo.systems.radiation.coupled.physics import STEP_SECONDS

Radiation = Callable[[Columns], Columns]  # from INPUTS to at least OUTPUTS

CO2 = 415e-6
NUDGING_SECONDS, CUMULUS_SECONDS = 2 * 86400, 3600
GUSTS = 2.0  # m/s
# Over land, then over the ocean.
SLAB_CAPACITY = 2e5, 4e7  # J/m²/K: the soil that a day's warmth reaches, and 10 m of water
DEEP_EXCHANGE = 5.0, 40.0  # W/m²/K
EMISSIVITY = 0.96, 0.985
ROUGHNESS = 3.0, 1.0  # scales the wind, since climt's exchange coefficient is the ocean's
_RADIATION_BOUNDS = {f"{band}_{flux}": (-3e3, 3e3) for band in BANDS for flux in FLUXES} | {
    f"{band}_heating_rate": (-1e4, 1e4) for band in BANDS
}


class Host:
    """Radiation is called every `steps_a_call` steps, and held between.

    After a step, `radiation` holds the outputs that it used, `surface` the turbulent fluxes in
    W/m², `rain` its rain in mm, and `insolation` its sunlight.
    """

    def __init__(self, forcing: Forcing, scheme: Radiation, steps_a_call: int = 1) -> None:
        self._forcing, self._scheme, self._steps_a_call = forcing, scheme, steps_a_call
        self.air = {
            "pressure": layer_pressures(forcing.surface_pressure),
            "interfaces": interface_pressures(forcing.surface_pressure),
            "temperature": forcing.temperature[:, 0].copy(),
            "humidity": forcing.humidity[:, 0].copy(),
            "skin_temperature": forcing.deep_temperature[:, 0].copy(),
        }
        self.mass = -100 * np.diff(self.air["interfaces"]) / GRAVITY  # kg/m²
        self.steps = 0
        self._cumulus, self._mass_flux = np.zeros_like(self.mass), np.zeros(len(self.mass))

    def step(self) -> None:
        """Raises Diverged, before any Fortran sees a state that is out of bounds."""
        air, weather = self.air, self._forcing.weather((self.steps + 0.5) * STEP_SECONDS)
        self._radiate(weather["ozone"])
        heating = sum(self.radiation[f"{band}_heating_rate"] for band in BANDS) / 86400
        self._force(weather, heating)
        wind = self._by_surface(ROUGHNESS) * np.hypot(weather["wind"], GUSTS)
        self.surface = physics.boundary_layer(air, self._forcing.wetness, wind)
        physics.dry_adjustment(air, self.mass)
        convective_heating, rain = physics.convection(air, self._mass_flux)
        cover = cumulus_cover(air, self._mass_flux, convective_heating)
        self._cumulus += (cover - self._cumulus) * STEP_SECONDS / CUMULUS_SECONDS
        self.rain = rain + physics.condensation(air, self.mass)
        self._warm_slab(weather["deep_temperature"])
        physics.check(air | {"rain": self.rain}, physics.BOUNDS | {"rain": (-1, 1e3)})
        self.steps += 1

    def _radiate(self, ozone: np.ndarray) -> None:
        held_for = self.steps % self._steps_a_call
        if not held_for:
            middles = self.steps + 0.5 + np.arange(self._steps_a_call)
            sky = self._forcing.sky(STEP_SECONDS * middles)
            self._sunlight = sky["insolation"]
            mean_sky = {name: values.mean(axis=0) for name, values in sky.items()}
            self._held = self._scheme(self._inputs(ozone) | mean_sky | {"month": sky["month"][0]})
            physics.check(self._held, _RADIATION_BOUNDS)
        self.insolation, self.radiation = self._sunlight[held_for], self._held
        if self._steps_a_call > 1:
            # As in weather models, held shortwave still follows the sun.
            scale = self.insolation / np.maximum(self._sunlight.mean(axis=0), 1e-9)
            self.radiation = {
                name: (values.T * scale).T if name.startswith("sw_") else values
                for name, values in self._held.items()
            }

    def _inputs(self, ozone: np.ndarray) -> Columns:
        forcing = self._forcing
        return {
            **{name: values for name, values in self.air.items() if name != "interfaces"},
            **clouds(self.air, self.mass, self._cumulus, forcing.land),
            "ozone": ozone,
            "surface_pressure": forcing.surface_pressure,
            "emissivity": self._by_surface(EMISSIVITY),
            "albedo": forcing.albedo,
            "co2": np.full(len(ozone), CO2),
            "land": forcing.land.astype(np.float64),
        }

    def _force(self, weather: Columns, heating: np.ndarray | float) -> None:
        """Radiative `heating` in K/s, advection and nudging."""
        air = self.air
        lifted = physics.vertical_advection(air, weather["omega"])
        rates = {"temperature": weather["warming"] + heating, "humidity": weather["moistening"]}
        for (name, rate), change in zip(rates.items(), lifted, strict=True):
            nudging = (weather[name] - air[name]) / NUDGING_SECONDS
            air[name] = air[name] + change + STEP_SECONDS * (rate + nudging)
        # Prescribed drying knows nothing of how much water is left.
        air["humidity"] = np.maximum(air["humidity"], 0.05 * weather["humidity"])

    def _warm_slab(self, deep_temperature: np.ndarray) -> None:
        skin, found = self.air["skin_temperature"], self.radiation
        gain = sum(found[f"{band}_down_surface"] - found[f"{band}_up_surface"] for band in BANDS)
        gain += self._by_surface(DEEP_EXCHANGE) * (deep_temperature - skin)
        gain -= self.surface["sensible"] + self.surface["latent"]
        self.air["skin_temperature"] = skin + STEP_SECONDS * gain / self._by_surface(SLAB_CAPACITY)

    def _by_surface(self, values: tuple[float, float]) -> np.ndarray:
        return np.asarray(np.where(self._forcing.land, *values))
