"""Each pixel's mean in each calendar month of the training data: the baseline to beat."""

import base64
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.core.errors import UserError
from zoo.data.grids.grid import Grid
from zoo.data.grids.pairs import Pairs

MOST_STORED = 2**20  # values in a model file


@dataclass(frozen=True)
class Climatology:
    grid: Grid
    means: np.ndarray  # [12, channels, lat, lon], without gaps

    @classmethod
    def of(cls, training: Pairs, control: str | None = None) -> "Climatology":
        """A month that a pixel lacks takes the pixel's mean; an unseen pixel takes the month's.

        With a `control`, a last channel holds the first target's excess over it: the bias table.
        """
        sums, counts = np.zeros(
            (2, 12, len(training.targets) + bool(control), *training.grid.shape)
        )
        for steps in training.blocks():
            truth = training.truth(steps)
            if control:
                estimate = training.read(steps).x[:, [training.channels[control]]]
                truth = np.hstack([truth, truth[:, :1] - estimate])
            for month, y in zip(_months(training.times[steps]), truth, strict=True):
                sums[month] += np.nan_to_num(y)
                counts[month] += np.isfinite(y)
        means = np.full(sums.shape, np.nan)
        for axes in ((), (0,), (2, 3), (0, 2, 3)):
            total, count = (a.sum(axis=axes, keepdims=True) for a in (sums, counts))
            means = np.where(np.isnan(means) & (count > 0), total / count.clip(min=1), means)
        return cls(training.grid, means.astype(np.float32))

    def covers(self, grid: Grid) -> bool:
        own = self.grid.extent(self.grid.steps)
        return bool(own.holds_lat(grid.lat).all() and own.holds_lon(grid.lon).all())

    def at(self, times: np.ndarray, grid: Grid) -> np.ndarray:
        """[times, channels, lat, lon], from the nearest cells."""
        means = self.means[_months(times)]
        if grid == self.grid:
            return np.asarray(means)
        rows = np.abs(grid.lat[:, None] - self.grid.lat).argmin(axis=1)
        columns = np.abs((grid.lon[:, None] - self.grid.lon + 180) % 360 - 180).argmin(axis=1)
        return np.asarray(means[:, :, rows][..., columns])

    def stored(self) -> dict[str, Any]:
        """For a model file: in 16 bits, and on every n-th cell of a large grid."""
        stride = math.ceil(math.sqrt(self.means.size / MOST_STORED))
        means = self.means[..., ::stride, ::stride].astype(np.float64)
        low, high = (end(means, axis=(0, 2, 3), keepdims=True) for end in (np.min, np.max))
        packed = np.round(65535 * (means - low) / np.where(high > low, high - low, 1)).astype("<u2")
        return {
            "lat": self.grid.lat[::stride].tolist(),
            "lon": self.grid.lon[::stride].tolist(),
            "minimum": low.ravel().tolist(),
            "maximum": high.ravel().tolist(),
            "means": base64.b64encode(packed.tobytes()).decode(),
        }

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Climatology":
        try:
            grid = Grid(np.array(stored["lat"]), np.array(stored["lon"]))
            low, high = (np.reshape(stored[end], (-1, 1, 1)) for end in ("minimum", "maximum"))
            packed = np.frombuffer(base64.b64decode(stored["means"]), "<u2")
            means = low + (high - low) * packed.reshape(12, len(low), *grid.shape) / 65535
        except (KeyError, ValueError, TypeError) as error:
            raise UserError(f"The model's climatology is damaged ({error}).") from error
        return cls(grid, means.astype(np.float32))


def _months(times: np.ndarray) -> np.ndarray:
    return np.asarray(times.astype("datetime64[M]").astype(int) % 12)
