"""A grid model's inputs and true outputs, as images."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.signature import (
    Variable,
    get_current_day_channels,
    get_gap_filled_targets,
    iter_column_slices,
)
from zoo.core.xarray_types import XarrayVariable
from zoo.data.grids.grid import Grid
from zoo.data.grids.lazy import lazy_maps
from zoo.data.samples import Rows
from zoo.runtime.images import ImageReader


class Pairs:
    """From prepared data. With `hide`, a gap filler is given a task whose answer is known.

    Each day then loses the pixels that another day lacks, and those are its only targets.
    """

    def __init__(
        self,
        dataset: xr.Dataset,
        inputs: Sequence[Variable],
        targets: Sequence[Variable],
        *,
        hide: bool,
    ) -> None:
        self.times, self.grid = (
            dataset["time"].values,
            Grid(dataset["lat"].values, dataset["lon"].values),
        )
        self.inputs, self.targets = tuple(inputs), tuple(targets)
        hidden = get_gap_filled_targets(inputs, targets) if hide else []
        self._x = ImageReader(
            dataset.assign({name: _thinned(dataset[name].variable) for name in hidden}), inputs
        )
        self._y = ImageReader(dataset, targets)
        self.channels = get_current_day_channels(inputs)
        # For each hidden target, the input channel that shows what is left of it.
        self.visible = {i: self.channels[v.name] for i, v in enumerate(targets) if v.name in hidden}
        self._required = [
            span for variable, span in iter_column_slices(inputs) if not variable.gappy
        ]

    def __len__(self) -> int:
        return len(self.times)

    def blocks(self) -> list[np.ndarray]:
        return self._x.split_steps()

    def truth(self, steps: np.ndarray) -> np.ndarray:
        """The targets alone, with nothing hidden."""
        return self._y.read(steps)

    def read(self, steps: np.ndarray) -> Rows:
        """float32 [steps, channels, lat, lon]. A target is NaN where it has no use."""
        x, y = self._x.read(steps), self._y.read(steps)
        for target, channel in self.visible.items():
            y[:, target][np.isfinite(x[:, channel])] = np.nan
        return Rows(x, y)

    def complete(self, x: np.ndarray) -> np.ndarray:
        """bool [steps, lat, lon]: where all required inputs exist."""
        known = np.ones((len(x), *x.shape[2:]), dtype=bool)
        for span in self._required:
            known &= np.isfinite(x[:, span]).all(axis=1)
        return known

    def pixels(self, steps: np.ndarray) -> Rows:
        """As rows [pixels, channels], where all targets and all required inputs exist."""
        x, y = self.read(steps)
        usable = self.complete(x) & np.isfinite(y).all(axis=1)
        return Rows(np.moveaxis(x, 1, -1)[usable], np.moveaxis(y, 1, -1)[usable])


def _thinned(observed: XarrayVariable) -> XarrayVariable:
    if observed.sizes.get("time", 0) < 2:
        raise UserError(
            "Gap filling is scored with other days' gaps, so it needs two days or more."
        )
    order = np.random.default_rng(0).permutation(len(observed))
    donors = np.roll(order, 1)[np.argsort(order)]

    def read(steps: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(observed[donors[steps]].values), np.nan, observed[steps].values)

    return lazy_maps(read, observed.shape, observed.dtype, observed.attrs)
