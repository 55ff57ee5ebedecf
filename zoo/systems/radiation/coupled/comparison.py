"""Runs scored against the reference run."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from zoo.evaluation.coupled import EMULATOR, key
from zoo.systems.radiation.coupled.trajectory import SAMPLE_HOURS, TEMPERATURES, Trajectory

FLOOR, RARE = "noise_floor", "rare_calls"
SCORED = {
    "lw/flux": "Longwave flux (W/m²)",
    "sw/flux": "Shortwave flux (W/m²)",
    "skin_temperature": "Skin temperature (K)",
    "rain": "Rain (mm in 3 h)",
}


def squared_errors(
    reference: Trajectory, runs: Mapping[str, Trajectory], columns: Sequence[str]
) -> xr.DataArray:
    """[run, quantity, day, column]: NaN after a divergence, and for shortwave at night."""
    values = np.array(
        [[(_error(reference, run, q) ** 2).mean(axis=2) for q in SCORED] for run in runs.values()]
    )
    days = np.arange(1, values.shape[2] + 1) * SAMPLE_HOURS / 24
    coords = {"run": list(runs), "quantity": list(SCORED), "day": days, "column": list(columns)}
    return xr.DataArray(values, coords, list(coords), name="squared_error")


def metrics(reference: Trajectory, runs: Mapping[str, Trajectory]) -> dict[str, float]:
    """A score without samples is left out."""
    found = _bounds("reference", reference)
    for name, run in runs.items():
        for quantity in SCORED:
            error = _error(reference, run, quantity)
            if (error := error[np.isfinite(error)]).size:
                found[key(name, f"{quantity}/rmse")] = float(np.sqrt(np.mean(error**2)))
                found[key(name, f"{quantity}/bias")] = float(error.mean())
        scored = int(np.isfinite(run.samples["rain"][:, 0, 0]).sum())
        for quantity in TEMPERATURES if scored else ():
            late = _error(reference, run, quantity)[3 * scored // 4 : scored].mean(axis=0)
            found[key(name, f"{quantity}/drift")] = float(late.flat[np.abs(late).argmax()])
        found |= _bounds(name, run)
        found[key(name, "last_scored_day")] = scored * SAMPLE_HOURS / 24
        found[key(name, "diverged")] = int(run.divergence is not None)
        if run.divergence:
            found[key(name, f"diverged/{run.divergence[1]}")] = run.divergence[0]
    for quantity in SCORED:
        floor = found.get(f"{FLOOR}/{quantity}/rmse")
        for name in (EMULATOR, RARE):
            if floor and (rmse := found.get(key(name, f"{quantity}/rmse"))) is not None:
                found[key(name, f"{quantity}/ratio_to_floor")] = rmse / floor
    return found


def _error(reference: Trajectory, run: Trajectory, quantity: str) -> np.ndarray:
    error = run.samples[quantity] - reference.samples[quantity]
    counts = reference.samples["insolation"] > 0 if quantity == "sw/flux" else True
    return np.where(counts, error, np.nan)


def _bounds(name: str, run: Trajectory) -> dict[str, float]:
    return {
        key(name, f"{quantity}/{end}"): value
        for quantity, values in run.extremes.items()
        for end, value in zip(("lowest", "highest"), values, strict=True)
    }
