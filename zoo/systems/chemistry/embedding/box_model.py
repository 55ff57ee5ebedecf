"""A day in three boxes of air, for box_model.f90 to repeat."""

from pathlib import Path

import numpy as np

from zoo.catalog.reference import RELATIVE_TOLERANCES
from zoo.embed.example import Example, as_text
from zoo.runtime.model import Model
from zoo.systems.chemistry.mechanism import (
    PHOTOLYSIS,
    SPECIES,
    STATE,
    TIME_STEP,
    UNITS,
    air_density,
    saturation_water_vapour,
)

_NO2 = (2e-11, 5e-10, 1e-8)  # mol/mol at midnight: remote, rural and urban air
_TEMPERATURE, _PRESSURE, _RELATIVE_HUMIDITY = np.array(290.0), np.array(95000.0), 0.6
_NOON_COS_ZENITH, _GLOBAL_MEAN_COS_ZENITH = 0.8, 0.25
_NEGLIGIBLE = 1e-18  # mol/mol


def examples(model: Model) -> list[Example]:
    """None for a model that cannot step all the species."""
    signature = model.signature
    means = {variable.name: variable.mean[0] for variable in signature.inputs if variable.mean}
    outputs = tuple(variable.name for variable in signature.outputs)
    if outputs != SPECIES or not set(means) <= set(STATE):
        return []
    columns = [STATE.index(variable.name) for variable in signature.inputs]
    start = np.tile([means.get(name, 0.0) for name in SPECIES], (len(_NO2), 1))
    start[:, SPECIES.index("NO2")] = _NO2
    forcing = _forcing(means)
    day = [start]
    for air in forcing:
        state = np.hstack([day[-1], np.tile(air, (len(_NO2), 1))])
        day.append(np.maximum(day[-1] + model.predict(state[:, columns]), 0))
    tolerance = RELATIVE_TOLERANCES[signature.precision] * np.max(day, axis=0) + _NEGLIGIBLE
    data = (
        as_text([len(SPECIES), len(STATE), len(_NO2), len(forcing), TIME_STEP])
        + "".join(f'"{name}" "{UNITS[name]}"\n' for name in STATE)
        + as_text(start, forcing, np.array(day[1:]), tolerance)
    )
    return [Example(Path(__file__).with_suffix(".f90"), data)]


def _forcing(means: dict[str, float]) -> np.ndarray:
    """[steps, the rest of STATE]. Idealised: photolysis is the training mean, scaled by the sun."""
    seconds = np.arange(TIME_STEP / 2, 86400, TIME_STEP)
    cos_zenith = -_NOON_COS_ZENITH * np.cos(2 * np.pi * seconds / 86400)
    sun = np.maximum(cos_zenith, 0) / _GLOBAL_MEAN_COS_ZENITH
    values: dict[str, float | np.ndarray] = {
        **{name: means.get(name, 0.0) * sun for name in PHOTOLYSIS},
        "temperature": _TEMPERATURE,
        "pressure": _PRESSURE,
        "water_vapour": _RELATIVE_HUMIDITY * saturation_water_vapour(_TEMPERATURE, _PRESSURE),
        "aerosol_area": means.get("aerosol_area", 0.0),
        "relative_humidity": _RELATIVE_HUMIDITY,
        "air_density": air_density(_TEMPERATURE, _PRESSURE),
        "cos_zenith": cos_zenith,
        "cloud_fraction": 0.0,
    }
    return np.column_stack(np.broadcast_arrays(*(values[name] for name in STATE[len(SPECIES) :])))
