"""A smooth climatology inside the model, looked up by position and day of the year."""

import numpy as np
import torch
from pydantic import Field
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.runtime.images import unwrap_longitudes

YEAR = 365.25
MOST_VALUES = 2**27
_WIDER = 5.0


class BackgroundSettings(Settings):
    cells: float = Field(1.0, ge=0)  # the Gaussian smoothing's standard deviation
    days: float = Field(10.0, ge=0)
    knots: int = Field(24, ge=1, le=366)  # in a year; it is linear between them
    prior: float = Field(3.0, gt=0)  # the weight of a wider area's mean, in observations


class Background(nn.Module):
    """For each column of `values`, and then one more: how well the last is observed, 0 to 1."""

    def __init__(self, settings: BackgroundSettings, place: Tensor, values: Tensor) -> None:
        """`place` is [rows, (lat, lon, day of year)]; `values` [rows, columns] may hold NaN."""
        super().__init__()
        self.knots = settings.knots
        self.south, self.lat_step, self.rows = _lattice(place[:, 0].unique().numpy())
        self.west, self.lon_step, self.columns = _lattice(
            unwrap_longitudes(place[:, 1].unique().numpy())
        )
        shape = self.knots, self.rows, self.columns
        if np.prod(shape) * values.shape[1] > MOST_VALUES:
            raise UserError(
                f"A background on {self.rows} × {self.columns} cells is too large for a model "
                "file. Lower transform.background.knots, or use a coarser data.grid."
            )
        before, after, share = (a.numpy() for a in self._entries(place))
        sigma = np.array([settings.days * self.knots / YEAR, settings.cells, settings.cells])
        table = []
        for column in values.numpy().T:
            known = np.isfinite(column)
            entries, weights = (
                np.r_[before[known], after[known]],
                np.r_[1 - share[known], share[known]],
            )
            sums, counts = (
                np.bincount(entries, w, np.prod(shape)).reshape(shape)
                for w in (weights * np.tile(column[known], 2), weights)
            )
            mean, support = _smoothed(sums, counts, sigma, settings.prior)
            table.append(mean)
        self.table = nn.Buffer(torch.tensor(np.stack([*table, support], -1)).flatten(0, 2).half())

    def forward(self, place: Tensor) -> Tensor:
        before, after, share = self._entries(place)
        early, late = (nn.functional.embedding(i, self.table).float() for i in (before, after))
        values = early + share.unsqueeze(-1) * (late - early)
        row, column = self._cell(place)
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        return torch.cat([values[..., :-1], values[..., -1:] * inside.unsqueeze(-1).float()], -1)

    def _cell(self, place: Tensor) -> tuple[Tensor, Tensor]:
        half = self.lon_step * (self.columns - 1) / 2
        east = place[..., 1] - (self.west + half)
        east = east - 360 * (east / 360).round() + half
        return ((place[..., 0] - self.south) / self.lat_step).round(), (
            east / self.lon_step
        ).round()

    def _entries(self, place: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nearest cell's entries at the knots before and after, and the later one's share."""
        (row, column), day = self._cell(place), place[..., 2]
        row, column = row.clamp(0, self.rows - 1).long(), column.clamp(0, self.columns - 1).long()
        phase = (day.clamp(1, 366) - 0.5) * (self.knots / YEAR) + (self.knots - 0.5)
        knot, cell = phase.floor(), row * self.columns + column
        before, after = (
            (knot.long() + i) % self.knots * (self.rows * self.columns) for i in (0, 1)
        )
        return before + cell, after + cell, phase - knot


def _lattice(degrees: np.ndarray) -> tuple[float, float, int]:
    """The first value, the step and the count of an even axis that holds these."""
    degrees = np.sort(degrees).astype(np.float64)
    if len(degrees) < 2:
        return float(degrees[0]), 1.0, 1
    steps = round((degrees[-1] - degrees[0]) / np.median(np.diff(degrees)))
    return float(degrees[0]), float(degrees[-1] - degrees[0]) / steps, steps + 1


def _smoothed(
    sums: np.ndarray, counts: np.ndarray, sigma: np.ndarray, prior: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where observations are few, a wider area's mean takes over, and then the season's."""
    mean = sums.sum(axis=(1, 2), keepdims=True) / (counts.sum(axis=(1, 2), keepdims=True) + prior)
    for widths in (np.r_[sigma[0], _WIDER * np.maximum(sigma[1:], 1)], sigma):
        volume = np.prod(np.maximum(1, np.sqrt(2 * np.pi) * widths))
        total, count = (
            volume * gaussian_filter(a, widths, mode=("wrap", "constant", "constant"))
            for a in (sums, counts)
        )
        mean = (total + prior * mean) / (count + prior)
    return mean, count / (count + prior)
