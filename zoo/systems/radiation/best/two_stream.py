"""A recurrent network whose recurrences are those of radiative transfer."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.models.architecture import Network
from zoo.models.transform import TransformSettings
from zoo.systems.radiation.best.fluxes import Fluxes
from zoo.systems.radiation.best.layers import Air
from zoo.systems.radiation.best.longwave import Longwave
from zoo.systems.radiation.best.shortwave import Shortwave


class TwoStream(Network):
    lw_channels: int = Field(6, ge=2, multiple_of=2)
    gas_width: PositiveInt = 12
    cloud_width: PositiveInt = 8
    sw_channels: PositiveInt = 3
    sw_width: PositiveInt = 20

    def check(self, transform: TransformSettings) -> None:
        if not isinstance(transform, Fluxes):  # which checks the variables
            raise UserError(
                "model=two_stream needs the data and transform of experiment=radiation/best."
            )

    def scaling(self, features: Tensor) -> nn.Module:
        return nn.Identity()

    def build(self, features: int, targets: int) -> nn.Module:
        return _BothBands(
            Longwave(self.lw_channels, self.gas_width, self.cloud_width),
            Shortwave(self.sw_channels, self.sw_width),
        )


class _BothBands(nn.Module):
    def __init__(self, longwave: Longwave, shortwave: Shortwave) -> None:
        super().__init__()
        self.longwave, self.shortwave = longwave, shortwave

    def forward(self, x: Tensor) -> Tensor:
        air = Air.of(x.flatten(0, -2))
        profiles = torch.cat([*self.longwave(air), *self.shortwave(air)], 1)[0].T
        return profiles if x.ndim == 2 else profiles.unflatten(0, x.shape[:-1])
