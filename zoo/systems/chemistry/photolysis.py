"""Clear-sky photolysis rates from TUV-x. A column takes 14 ms, so they are tabulated."""

import functools

import numpy as np
from musica.tuvx import vTS1

from zoo.systems.chemistry.mechanism import PHOTOLYSIS

COS_ZENITH = np.linspace(-0.1, 1.0, 23)  # down to twilight, below which all rates are zero
OZONE_COLUMNS = np.linspace(200.0, 450.0, 3)  # Dobson units
HEIGHTS = np.arange(17.0)  # km: TUV-x's own levels
SCALE_HEIGHT = 7.6  # km
STANDARD_COLUMN = 300.0  # Dobson units in TUV-x's profile


@functools.cache
def _table() -> np.ndarray:
    """s⁻¹, [OZONE_COLUMNS, COS_ZENITH, HEIGHTS, PHOTOLYSIS]."""
    calculator = vTS1.get_tuvx_calculator()
    ozone = calculator.get_profile_map()["O3", "molecule cm-3"]
    standard = np.array(ozone.layer_densities)
    table = np.zeros((len(OZONE_COLUMNS), len(COS_ZENITH), len(HEIGHTS), len(PHOTOLYSIS)))
    for i, column in enumerate(OZONE_COLUMNS):
        ozone.layer_densities = standard * column / STANDARD_COLUMN
        for j, cos_zenith in enumerate(COS_ZENITH[1:], start=1):
            rates = calculator.run(float(np.arccos(cos_zenith)), 1.0).photolysis_rate_constants
            table[i, j] = rates.sel(reaction=list(PHOTOLYSIS), vertical_edge=HEIGHTS).values.T
    return np.maximum(table, 0.0)


def clear_sky_rates(
    cos_zenith: np.ndarray, pressure: np.ndarray, ozone_column: np.ndarray | float
) -> np.ndarray:
    """s⁻¹, [cells, PHOTOLYSIS], at pressures in Pa under ozone columns in Dobson units."""
    height = SCALE_HEIGHT * np.log(101325.0 / pressure)
    table = _table()
    corner = np.zeros(len(height), dtype=np.intp)
    offsets, weights = np.zeros(1, dtype=np.intp), np.ones((len(height), 1))
    for axis, values in (
        (OZONE_COLUMNS, ozone_column),
        (COS_ZENITH, cos_zenith),
        (HEIGHTS, height),
    ):
        position = np.interp(values, axis, np.arange(len(axis))) + np.zeros(len(height))
        below = np.minimum(position.astype(np.intp), len(axis) - 2)
        above_weight = (position - below)[:, None]
        corner = corner * len(axis) + below
        offsets = np.concatenate([offsets * len(axis), offsets * len(axis) + 1])
        weights = np.hstack([weights * (1 - above_weight), weights * above_weight])
    corners = table.reshape(-1, len(PHOTOLYSIS))[corner[:, None] + offsets]
    return np.asarray((weights[:, None, :] @ corners)[:, 0])
