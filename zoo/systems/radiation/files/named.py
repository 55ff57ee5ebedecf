"""Files that hold the model's own variables, on its layers."""

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.systems.radiation.columns import (
    CLOUD_LAYERS,
    INPUTS,
    LAYERS,
    SIGMA,
    TOP_HPA,
    TRACE_GASES,
    Columns,
    layer_pressures,
)
from zoo.systems.radiation.files.fields import Fields
from zoo.systems.radiation.rrtmg import CLOUD_FIELDS, LIMITS

_SIZES = ("liquid_radius", "ice_size")
_PRESSURE_TOLERANCE = 1.0  # hPa


def prepared(dataset: xr.Dataset) -> tuple[xr.Dataset, str, str]:
    """The file, a profile's name, and its level dimension."""
    sizes = dataset["temperature"].sizes
    fitting = [str(dim) for dim, size in sizes.items() if size == LAYERS]
    if not fitting or sizes.get("layer", LAYERS) != LAYERS:
        raise UserError(
            f"'temperature' has the dimensions {dict(sizes)}, and the model has {LAYERS} layers. "
            "Write other levels in ecRad's input format, which is remapped."
        )
    return dataset, "temperature", "layer" if "layer" in fitting else fitting[-1]


def read(fields: Fields) -> Columns:
    columns = {gas: fields.profile(gas, gas, LAYERS) for gas in TRACE_GASES if gas in fields}
    for variable in (variable for variable in INPUTS if variable.name in fields):
        name = variable.name
        if name in _SIZES:
            given = fields.profile(name, "radius", CLOUD_LAYERS)
            columns[name] = np.where(given > 0, given.clip(*LIMITS[name]), CLOUD_FIELDS[name])
        elif variable.dimension:
            columns[name] = fields.profile(name, name, variable.size)
        else:
            columns[name] = fields.surface(name, name)
    if "surface_pressure" not in columns:
        lowest = fields.profile("pressure", "pressure", LAYERS)[:, 0]
        columns["surface_pressure"] = TOP_HPA + (lowest - TOP_HPA) / SIGMA[:2].mean()
    ours = layer_pressures(columns["surface_pressure"])
    misplaced = abs(columns.setdefault("pressure", ours) - ours) > _PRESSURE_TOLERANCE
    if misplaced.any() or (columns["surface_pressure"] < 300).any():
        raise UserError(
            "'pressure' is not that of the model's layers, in hPa and surface first. Write other "
            "levels in ecRad's input format, which is remapped."
        )
    rise = columns["temperature"][:, -1] - columns["temperature"][:, 0]
    if (rise > 25).mean() > 0.5:
        raise UserError(
            "Most columns are far warmer at the top. The layers must run surface first."
        )
    paths = [columns[name] for name in ("liquid_water_path", "ice_water_path") if name in columns]
    if paths and "cloud_fraction" not in columns:
        columns["cloud_fraction"] = np.any(paths, axis=0).astype(np.float64)
    return columns
