"""A coupled run's metrics as text and tables, for the report and the terminal."""

from collections.abc import Mapping

from zoo.evaluation.coupled import EMULATOR, divergence, key
from zoo.evaluation.report import Table, cell
from zoo.systems.radiation.coupled.comparison import FLOOR, RARE, SCORED
from zoo.systems.radiation.coupled.trajectory import TEMPERATURES

LABELS = {EMULATOR: "Emulator", FLOOR: "Noise floor", RARE: "RRTMG called rarely"}


def outcome(metrics: Mapping[str, float]) -> list[str]:
    notes = [
        f"{'The emulator' if run == EMULATOR else label} diverged on day {found[0]:.2f}, in "
        f"{found[1]}: its scores end there."
        for run, label in LABELS.items()
        if (found := divergence(metrics, run))
    ]
    share = metrics["out_of_range_fraction"]
    flagged = f"{share:.2%} of the column steps lay outside its training range."
    return [*notes, flagged] if notes else ["The emulator stayed within bounds.", flagged]


def errors(metrics: Mapping[str, float]) -> dict[str, dict[str, float]]:
    return {
        f"{title}, RMSE": {
            label: metrics[found]
            for run, label in LABELS.items()
            if (found := key(run, f"{quantity}/rmse")) in metrics
        }
        for quantity, title in SCORED.items()
    }


def error_table(metrics: Mapping[str, float]) -> Table:
    keys = {LABELS[run]: key(run, "{}/rmse") for run in _runs(metrics)}
    if f"{FLOOR}/diverged" in metrics:
        keys["Emulator over floor"] = "{}/ratio_to_floor"
    rows = [
        [title, *(cell(metrics, pattern.format(quantity)) for pattern in keys.values())]
        for quantity, title in SCORED.items()
    ]
    return Table(["RMSE", *keys], rows)


def bounds_table(metrics: Mapping[str, float]) -> Table:
    labels = {"reference": "RRTMG"} | {run: LABELS[run] for run in _runs(metrics)}
    rows = [
        [f"{name.replace('_', ' ').capitalize()}, {score}"]
        + [
            f"{metrics[found]:{style}}"
            if (found := key(run, f"{name}/{score}")) in metrics
            else "–"
            for run in labels
        ]
        for name in TEMPERATURES
        for score, style in {"lowest": ".1f", "highest": ".1f", "drift": "+.2f"}.items()
    ]
    return Table(["K", *labels.values()], rows)


def _runs(metrics: Mapping[str, float]) -> list[str]:
    return [run for run in LABELS if key(run, "diverged") in metrics]
