"""Transforms that learn the target relative to the control, or to each cell's own climate."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.signature import Variable, get_current_day_channels
from zoo.models.background import Background, BackgroundSettings
from zoo.models.maps import Maps, MapTransform, check_place, place_of
from zoo.models.transform import Transform

_EACH_CELL = BackgroundSettings(cells=0, days=0, knots=1, prior=1e-3)


class _OfControl(Maps):
    control: str

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        super().check(inputs, targets, network=network)
        names = [variable.name for variable in inputs]
        if self.control not in names:
            raise make_unknown_name_error("input", self.control, names, "transform.control")
        if len(targets) > 1 or targets[0].name in names:
            raise UserError("A control is corrected towards one target, which is not an input.")


class Residual(_OfControl):
    """The target less the control. With a background, that is the residual over a bias table."""

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return _Relative(
            self, inputs, targets, x, y, _Control(get_current_day_channels(inputs)[self.control])
        )


class CellAnomalies(_OfControl):
    """The paper's variant: control and target standardised by the target's own, in each cell."""

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        super().check(inputs, targets, network=network)
        check_place(inputs, "transform=cell_anomalies")

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return _Relative(
            self,
            inputs,
            targets,
            x,
            y,
            _Cells(get_current_day_channels(inputs), self.control, x, y),
        )


class _Control(nn.Module):
    def __init__(self, channel: int) -> None:
        super().__init__()
        self._channel = channel

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        """The inputs as the network gets them, and the target's offset and scale."""
        return x, x[..., self._channel, None], 1.0


class _Cells(nn.Module):
    def __init__(self, channels: dict[str, int], control: str, x: Tensor, y: Tensor) -> None:
        super().__init__()
        self._channels, self._control = channels, channels[control]
        self._mean, self._spread = float(y.double().mean()), float(y.double().std()) or 1.0
        place, scaled = place_of(x, channels), (y - self._mean) / self._spread
        self.means = Background(_EACH_CELL, place, scaled)
        self.variances = Background(
            _EACH_CELL, place, (scaled - self.means(place)[..., :1]).square()
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        place, at = place_of(x, self._channels), self._control
        mean = self._mean + self._spread * self.means(place)[..., :1]
        spread = self._spread * self.variances(place)[..., :1].clamp(min=1e-4).sqrt()
        control = (x[..., at, None] - mean) / spread
        return torch.cat([x[..., :at], control, x[..., at + 1 :]], -1), mean, spread


class _Relative(MapTransform):
    def __init__(
        self,
        settings: Maps,
        inputs: Sequence[Variable],
        targets: Sequence[Variable],
        x: Tensor,
        y: Tensor,
        frame: _Control | _Cells,
    ) -> None:
        x, offset, scale = frame(x)
        y = (y - offset) / scale
        super().__init__(settings, _described(inputs, x), _described(targets, y), x, y)
        self.frame = frame

    def features(self, x: Tensor) -> Tensor:
        return super().features(self.frame(x)[0])

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        x, offset, scale = self.frame(x)
        return super().targets(x, (y - offset) / scale)

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        x, offset, scale = self.frame(x)
        scaled = super().outputs(x, estimate) * scale
        value = scaled[..., :1] + offset
        return torch.cat([value, scaled[..., 1:]], -1) if self.extra_outputs else value


def _described(variables: Sequence[Variable], values: Tensor) -> list[Variable]:
    """With the statistics of these values, a column for each."""
    known = (column[column.isfinite()].double() for column in values.T)
    return [
        replace(v, minimum=[c.min().item()], maximum=[c.max().item()], mean=[c.mean().item()])
        for v, c in zip(variables, known, strict=True)
    ]
