"""A piece of a file, read as checked arrays with one row a column."""

import math
from collections.abc import Hashable

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.signature import Variable
from zoo.data.netcdf import within_valid_range
from zoo.data.times import is_dates
from zoo.runtime.rows import convert_to_model_units, require_variables
from zoo.systems.radiation.columns import TRACE_GASES, VARIABLES
from zoo.systems.radiation.rrtmg import LIMITS

ROUNDING = 1e-3  # of a range: values that pass its ends by less are clipped, and others refused
# Units and range of each kind of field.
KINDS: dict[str, tuple[str, float, float]] = {
    **{name: (VARIABLES[name].units, *LIMITS[name]) for name in LIMITS if name in VARIABLES},
    **{name: ("mol mol-1", *LIMITS[name]) for name in TRACE_GASES},
    "pressure": ("hPa", 0, 1200),
    "pressure_departure": ("hPa", -300, 300),
    "surface_pressure": ("hPa", 300, 1200),
    "temperature_departure": ("K", -150, 20_000),
    "water": ("kg kg-1", 0, 0.05),
    "radius": ("um", 0, 5000),
    "cos_zenith": ("1", -1, 1),
    "land": ("1", 0, 1),
    "month": ("1", 1, 12),
    "angle": ("degree", -360, 360),
}


class Fields:
    """`gaps` marks the columns in which something that was read is NaN."""

    def __init__(self, dataset: xr.Dataset, sizes: dict[Hashable, int]) -> None:
        self.dataset, self.sizes = dataset, sizes
        self.count = math.prod(sizes.values())
        self.gaps = np.zeros(self.count, dtype=bool)

    def __contains__(self, name: str) -> bool:
        return name in self.dataset.variables

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self), None)

    def profile(
        self, name: str, kind: str, levels: int | None = None, units: str = "", scale: float = 1
    ) -> np.ndarray:
        """float64 [columns, levels] in the units of its kind, in the file's level order.

        `units` are those that the format prescribes, which the variable's own are converted to,
        and `scale` leads from them to the kind's. With `levels`, a single value fills them all.
        """
        require_variables(self.dataset.variables, [name], "the file")
        array = within_valid_range(self.dataset[[name]], [name]).variables[name]
        inner = [dim for dim in array.dims if dim not in self.sizes]
        found = math.prod(array.sizes[dim] for dim in inner)
        if len(inner) > 1 or (levels and found not in (1, levels)):
            raise UserError(
                f"{name!r} has the dimensions {dict(array.sizes)}. It needs those of the columns, "
                f"{list(self.sizes)}, and at most one more{f' of size {levels}' if levels else ''}."
            )
        ours, low, high = KINDS[kind]
        values = convert_to_model_units(array, Variable(name, units or ours), [*self.sizes, *inner])
        values = values.reshape(*values.shape[: len(self.sizes)], found).astype(np.float64) * scale
        values = np.broadcast_to(values, (*self.sizes.values(), levels or found))
        values = values.reshape(self.count, -1)
        slack = ROUNDING * (high - low)
        if (bad := (values < low - slack) | (values > high + slack)).any():
            raise UserError(
                f"{name!r} holds {values[bad][0] / scale:g} {units or ours}, outside "
                f"{low / scale:g} to {high / scale:g}. Correct its 'units' attribute, or declare "
                "that value as its _FillValue."
            )
        if kind != "radius":  # which files often leave out where there is no cloud
            self.gaps |= np.isnan(values).any(axis=1)
        return np.asarray(values.clip(low, high))

    def surface(self, name: str, kind: str, units: str = "", scale: float = 1) -> np.ndarray:
        """[columns]."""
        return self.profile(name, kind, 1, units, scale)[:, 0]

    def times(self) -> np.ndarray | None:
        """Each column's date, if the file has any."""
        for name in filter(self.__contains__, ("time", "valid_time", "Time")):
            array = self.dataset.variables[name]
            if set(array.dims) <= set(self.sizes) and is_dates(array.values):
                return np.asarray(array.to_base_variable().set_dims(self.sizes).values.ravel())
        return None
