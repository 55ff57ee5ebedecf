"""Scores of coupled runs against the solver's run."""

from collections.abc import Mapping

import numpy as np

from zoo.evaluation.coupled import EMULATOR, key
from zoo.evaluation.metrics import Moments
from zoo.systems.chemistry.coupled.trajectory import Trajectory
from zoo.systems.chemistry.mechanism import FAMILIES, SPECIES, summed

NO_CHEMISTRY = "no_chemistry"
SCORED = (*SPECIES, *FAMILIES)


def metrics(reference: Trajectory, runs: Mapping[str, Trajectory]) -> dict[str, float]:
    """`dayN/X/*` pools X's concentration in all cells over that day's hourly states."""
    flat: dict[str, float] = {"last_scored_day": max(runs[EMULATOR].days, default=0)}
    for name, run in runs.items():
        flat[key(name, "diverged")] = int(run.divergence is not None)
        flat[key(name, "negative_values")] = run.negative_values
        if run.divergence:
            flat[key(name, f"diverged/{run.divergence[1]}/day")] = run.divergence[0]
        for day, states in run.days.items():
            truth, ours = summed(reference.days[day], SCORED), summed(states, SCORED)
            when = key(name, f"day{day}")
            for i, species in enumerate(SCORED):
                scores = Moments().add(truth[..., i], ours[..., i]).scores()
                flat |= {f"{when}/{species}/{score}": value for score, value in scores.items()}
            close = [abs(flat.get(f"{when}/{species}/nmb", np.inf)) <= 0.1 for species in SPECIES]
            flat[f"{when}/share_of_species_within_10_percent"] = float(np.mean(close))
    return flat


def error_growth(reference: Trajectory, run: Trajectory, followed: int) -> dict[str, np.ndarray]:
    """Each score at each of the run's `hours`, for one of the FOLLOWED species."""
    by_hour = [
        Moments().add(truth[:, followed], ours[:, followed]).scores()
        for truth, ours in zip(reference.series, run.series, strict=False)  # a run may end early
    ]
    names = "pearson_r2", "nrmse", "nmb"
    return {name: np.array([scores.get(name, np.nan) for scores in by_hour]) for name in names}
