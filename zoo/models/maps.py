"""The transform of grid models: gaps, position and season, a background, and intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.core.signature import (
    FILLED_SUFFIX,
    UNCERTAINTY_SUFFIX,
    Z90,
    Variable,
    get_column_names,
    get_column_statistics,
    get_current_day_channels,
    get_gap_filled_targets,
    iter_column_slices,
)
from zoo.models.background import YEAR, Background, BackgroundSettings
from zoo.models.transform import Transform, TransformSettings
from zoo.runtime.images import COORDINATES

_CYCLES = {"lon": 360.0, "day_of_year": YEAR, "month": 12.0}
_COVERAGE = 0.9


class Maps(TransformSettings):
    scaling: Literal["standard", "min_max"] = "standard"
    background: BackgroundSettings | None = None
    intervals: bool = False
    cyclic: bool = True  # longitude and season enter as a sine and a cosine

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        if self.background:
            check_place(inputs, "transform.background")
        if self.intervals and not network:
            raise UserError("transform.intervals needs a network, such as model=srcnn.")

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return MapTransform(self, inputs, targets, x, y)


def check_place(inputs: Sequence[Variable], purpose: str) -> None:
    names = {variable.name for variable in inputs}
    if not {"lat", "lon"} <= names or not {"day_of_year", "month"} & names:
        raise UserError(f"{purpose} needs lat, lon, and day_of_year or month among data.inputs.")


def place_of(x: Tensor, channels: Mapping[str, int]) -> Tensor:
    """[..., (lat, lon, day of the year)]. A month stands for its middle."""
    lat, lon = (x[..., channels[name], None] for name in ("lat", "lon"))
    if "day_of_year" in channels:
        day = x[..., channels["day_of_year"], None]
    else:
        day = (x[..., channels["month"], None] - 0.5) * (YEAR / 12) + 0.5
    place = torch.cat([lat, lon, day], -1)
    return torch.where(_is_finite(place), place, 0.0)


class MapTransform(Transform):
    """Pixel by pixel, on [..., channels]. A gap enters the network as its variable's mean.

    With a background, the network also reads each input's departure from its own, and learns the
    targets' departures.
    """

    is_scaled = True

    def __init__(
        self,
        settings: Maps,
        inputs: Sequence[Variable],
        targets: Sequence[Variable],
        x: Tensor,
        y: Tensor,
    ) -> None:
        spreads = [v.name + UNCERTAINTY_SUFFIX for v in targets if settings.intervals]
        super().__init__([], get_column_names(targets) + spreads)
        self._inputs, self._count, self._intervals = (
            list(iter_column_slices(inputs)),
            len(targets),
            settings.intervals,
        )
        self._own_day = get_current_day_channels(v for v, _ in self._inputs)
        filled = get_gap_filled_targets(inputs, targets)
        self._filled = {i: v.name for i, v in enumerate(targets) if v.name in filled}
        self._cycles = _CYCLES if settings.cyclic else {}
        self._fields = [v.name for v in inputs if v.name not in COORDINATES]
        self.extra_outputs = _extra_outputs(targets if spreads else (), filled)

        self.input_scale = _Scale(settings.scaling, inputs, x)
        self.target_scale = _Scale(settings.scaling, targets, y)
        self.interval_factor = nn.Buffer(torch.ones(len(targets)))
        self.background = None
        if settings.background:
            scaled = self.input_scale(x)[:, [self._own_day[name] for name in self._fields]]
            values = torch.cat([scaled, self.target_scale(y)], -1)
            self.background = Background(settings.background, place_of(x, self._own_day), values)
            self.unseen_variance = nn.Buffer(self.target_scale(y).var(dim=0, correction=0))
        self.feature_names = [name for names, _ in self._features(x[:1]) for name in names]

    def features(self, x: Tensor) -> Tensor:
        parts = [values for _, values in self._features(x)]
        return torch.cat(parts, -1) if parts[1:] else parts[0]

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        """NaN where the target is a gap, or a required input is."""
        scaled: Tensor = self.target_scale(y)
        for variable, span in self._inputs:
            scaled = scaled if variable.gappy else scaled + 0 * x[..., span]
        return scaled - self._target_background(x) if self.background else scaled

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        mean, spread = self._estimates(x, estimate)
        values = list(self.target_scale.inverse(mean).split(1, -1))
        spreads = [] if spread is None else list((spread * self.target_scale.spread).split(1, -1))
        flags = []
        for target, name in self._filled.items():
            given = x[..., self._own_day[name], None]
            observed = _is_finite(given)
            values[target] = torch.where(observed, given, values[target])
            if spreads:
                spreads[target] = torch.where(observed, 0.0, spreads[target])
            flags.append(1 - observed.float())
        return torch.cat([*values, *spreads, *flags], -1)

    def loss(self, network: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
        """The mean squared error over known targets, and the quantile loss of the intervals."""
        estimate, known = network(features), torch.isfinite(targets)
        error = torch.where(known, estimate[..., : self._count] - targets, 0.0)
        losses = error.square()
        if self._intervals:
            miss = error.detach().abs() - Z90 * nn.functional.softplus(estimate[..., self._count :])
            losses = losses + known * torch.maximum(_COVERAGE * miss, (_COVERAGE - 1) * miss)
        return losses.sum() / known.sum().clamp(min=1)

    def augment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A gap filler learns the pixels that the batch's previous image lacks."""
        if not self._filled:
            return x, y
        if len(x) < 2:
            raise UserError("Gap filling needs a recipe.batch_size of 2 or more.")
        x, y, lacking = x.clone(), y.clone(), x.roll(1, 0).isnan()
        for target, name in self._filled.items():
            own, span = self._own_day[name], next(s for v, s in self._inputs if v.name == name)
            x[..., own].masked_fill_(lacking[..., own], torch.nan)
            # Half of the images lose pixels on the nearby days too, as in a cloudier season.
            x[::2, ..., span].masked_fill_(lacking[::2, ..., span], torch.nan)
            y[..., target].masked_fill_(~lacking[..., own], torch.nan)
        return x, y

    def calibrate(self, network: nn.Module, validation: Iterable[tuple[Tensor, ...]]) -> None:
        """Widen or narrow the intervals until they cover 90% of the validation values."""
        if not self._intervals:
            return
        ratios: list[list[Tensor]] = [[] for _ in range(self._count)]
        for x, y in validation:
            values, spread = self.outputs(x, network(self.features(x))).split(self._count, -1)[:2]
            usable = self.targets(x, y).isfinite()
            misses = torch.where(usable, (values - y).abs() / spread, torch.nan)
            for found, ratio in zip(ratios, misses.unbind(-1), strict=True):
                found.append(ratio[ratio.isfinite()])
        for target, found in enumerate(ratios):
            self.interval_factor[target] *= np.quantile(torch.cat(found).numpy(), _COVERAGE) / Z90

    def _features(self, x: Tensor) -> list[tuple[list[str], Tensor]]:
        known, scaled = _is_finite(x), self.input_scale(x)
        filled = torch.where(known, scaled, self.input_scale.mean)
        if not self.background and not any(
            v.gappy or v.name in self._cycles for v, _ in self._inputs
        ):
            return [(get_column_names(v for v, _ in self._inputs), filled)]
        backgrounds = self.background(place_of(x, self._own_day)) if self.background else None
        parts = []
        for variable, span in self._inputs:
            names, has_background = get_column_names([variable]), variable.name in self._fields
            if variable.name in self._cycles:
                angle = torch.where(known[..., span], x[..., span], 0.0) * (
                    math.tau / _CYCLES[variable.name]
                )
                parts += [([f"sin({names[0]})"], angle.sin()), ([f"cos({names[0]})"], angle.cos())]
            elif backgrounds is None or not variable.dimension:
                parts.append((names, filled[..., span]))
            if backgrounds is not None and has_background:
                usual = backgrounds[..., self._fields.index(variable.name), None]
                departure = torch.where(known[..., span], scaled[..., span] - usual, 0.0)
                parts.append(([f"{name} departure" for name in names], departure))
            if variable.gappy:
                parts.append(([f"{name} known" for name in names], known[..., span].float()))
        if backgrounds is not None:
            names = [f"{name} background" for name in self.target_names[: self._count]]
            parts.append((names, backgrounds[..., len(self._fields) : -1]))
        return parts

    def _estimates(self, x: Tensor, estimate: Tensor) -> tuple[Tensor, Tensor | None]:
        """The scaled targets, and their standard errors."""
        mean, spread = estimate[..., : self._count], None
        if self._intervals:
            spread = nn.functional.softplus(estimate[..., self._count :])
        if self.background:
            backgrounds = self.background(place_of(x, self._own_day))
            mean = mean + backgrounds[..., len(self._fields) : -1]
            if spread is not None:  # where training saw nothing, the background itself is a guess
                spread = (
                    spread.square() + (1 - backgrounds[..., -1:]) * self.unseen_variance
                ).sqrt()
        return mean, None if spread is None else spread * self.interval_factor

    def _target_background(self, x: Tensor) -> Tensor:
        assert self.background
        backgrounds: Tensor = self.background(place_of(x, self._own_day))
        return backgrounds[..., len(self._fields) : -1]


class _Scale(nn.Module):
    """To zero mean and unit spread, or to the range 0 to 1. Statistics skip NaN."""

    def __init__(self, kind: str, variables: Sequence[Variable], values: Tensor) -> None:
        """Nearby days are scaled as the day itself."""
        super().__init__()
        statistics = []
        for variable, span in iter_column_slices(variables):
            low, high, mean = (
                get_column_statistics([variable], s)[variable.current_day_index]
                for s in ("minimum", "maximum", "mean")
            )
            column = values[:, span.start + variable.current_day_index].double()
            deviation = float((column - mean).square().nanmean().sqrt())
            centre, spread = (low, high - low) if kind == "min_max" else (mean, deviation)
            spread = spread if high > low and spread > 0 else abs(mean) or 1.0
            statistics += [[centre, spread, (mean - centre) / spread]] * variable.size
        self.centre, self.spread, self.mean = (
            nn.Buffer(torch.tensor(s)) for s in zip(*statistics, strict=True)
        )

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.spread

    def inverse(self, scaled: Tensor) -> Tensor:
        return scaled * self.spread + self.centre


def _is_finite(values: Tensor) -> Tensor:
    """Two cheap operators in the file, where `isfinite` takes four."""
    return values.abs() < math.inf


def _extra_outputs(uncertain: Sequence[Variable], filled: Sequence[str]) -> tuple[Variable, ...]:
    meaning = f"standard error; ±{Z90:.3f} times it is the 90% interval"
    spreads = [Variable(v.name + UNCERTAINTY_SUFFIX, v.units, meaning) for v in uncertain]
    flags = [
        Variable(name + FILLED_SUFFIX, description="filled by the model (1) or observed (0)")
        for name in filled
    ]
    return (*spreads, *flags)
