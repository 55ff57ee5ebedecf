"""Models of flux profiles: heating follows from them, so each column's energy closes."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.core.signature import Variable, get_column_names, iter_column_slices
from zoo.models.transform import Transform, TransformSettings
from zoo.systems.radiation.columns import (
    BANDS,
    KELVIN_A_DAY,
    LAYERS,
    OUTPUTS,
    PROFILES,
    SIGMA,
    TOP_HPA,
    VARIABLES,
)

INPUTS = tuple(
    VARIABLES[name]
    for name in (
        "temperature", "humidity", "ozone", "cloud_fraction", "liquid_water_path", "ice_water_path",
        "liquid_radius", "ice_size", "surface_pressure", "skin_temperature", "emissivity", "albedo",
        "insolation", "cos_zenith", "co2",
    )
)  # fmt: skip
SPANS = {variable.name: span for variable, span in iter_column_slices(INPUTS)}
LONGWAVE_UNIT = 400.0  # W/m²; shortwave is estimated as a share of the insolation
LEVELS = LAYERS + 1


class Fluxes(TransformSettings):
    # Errors that count alike: of heating in K/day, and of fluxes in W/m².
    lw_errors: tuple[float, float] = (0.15, 1.5)
    sw_errors: tuple[float, float] = (0.06, 5.0)
    clear_weight: float = Field(6.0, gt=0)  # clear labels have no McICA noise

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        if not network:
            raise UserError(
                "transform=fluxes needs a network. For other models, set transform=none."
            )
        if tuple(inputs) != INPUTS or tuple(targets) != OUTPUTS + PROFILES:
            raise UserError(
                f"transform=fluxes needs data.profiles=true and data.inputs=[{','.join(SPANS)}]."
            )

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return _Fluxes(self)


class _Fluxes(Transform):
    scales_targets = False

    def __init__(self, settings: Fluxes) -> None:
        super().__init__(get_column_names(INPUTS), get_column_names(PROFILES))
        self._settings = settings
        self.facts = {"conserves": "energy"}
        self.warming = nn.Buffer(torch.tensor(KELVIN_A_DAY / (SIGMA[:-1] - SIGMA[1:])).float())
        # The top and the surface are what hosts and their users look at.
        self.level_weights = nn.Buffer(
            torch.tensor([12.0, *[1.0] * (LEVELS - 2), 12.0]) / (LEVELS + 22)
        )

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        """The true profiles, and then what the loss needs of the inputs."""
        clear = x[..., SPANS["cloud_fraction"]].amax(-1, keepdim=True) == 0
        weight = torch.where(clear, self._settings.clear_weight, 1.0)
        known = x[..., SPANS["insolation"]], x[..., SPANS["surface_pressure"]], weight
        return torch.cat([y[..., -4 * LEVELS :], *known], -1)

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        sun = torch.where(x[..., SPANS["cos_zenith"]] > 0, x[..., SPANS["insolation"]], 0.0)
        bands, parts = self._bands(estimate, sun), []
        for up, down in bands:
            heating = self._heating(down - up, x[..., SPANS["surface_pressure"]])
            parts += [heating, up[..., -1:], up[..., :1], down[..., :1]]
        return torch.cat([*parts, *(flux for band in bands for flux in band)], -1)

    def operands(self, x: Tensor, outputs: Tensor) -> Tensor:
        sizes, places = (
            outputs.abs(),
            {v.name: span for v, span in iter_column_slices(OUTPUTS + PROFILES)},
        )
        per_flux = self.warming / (x[..., SPANS["surface_pressure"]] - TOP_HPA)
        for band in BANDS:
            flux = torch.maximum(*(sizes[..., places[f"{band}_{way}"]] for way in ("up", "down")))
            sizes[..., places[f"{band}_heating_rate"]] = flux[..., 1:] * per_flux
        return sizes

    def loss(self, network: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
        *truth, insolation, surface_pressure, weight = targets.split([LEVELS] * 4 + [1] * 3, -1)
        total, scales = torch.zeros(()), (self._settings.lw_errors, self._settings.sw_errors)
        for band, (up, down) in enumerate(self._bands(network(features), insolation)):
            up, down = up - truth[2 * band], down - truth[2 * band + 1]
            heating = self._heating(down - up, surface_pressure).square().mean(-1)
            flux = (up.square() + down.square()) @ self.level_weights / 2
            error = heating / scales[band][0] ** 2 + flux / scales[band][1] ** 2
            total = total + (weight[..., 0] * error).mean()
        return total

    def _bands(self, estimate: Tensor, insolation: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each band's upward and downward fluxes in W/m²."""
        lw_up, lw_down, sw_up, sw_down = estimate.split(LEVELS, -1)
        sun = insolation.relu()
        return [(LONGWAVE_UNIT * lw_up, LONGWAVE_UNIT * lw_down), (sun * sw_up, sun * sw_down)]

    def _heating(self, net: Tensor, surface_pressure: Tensor) -> Tensor:
        return (net[..., 1:] - net[..., :-1]) * self.warming / (surface_pressure - TOP_HPA)
