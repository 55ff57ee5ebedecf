"""What radiation adds to the pipeline: labels from RRTMG, its scores, and its host."""

import calendar
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from zoo.core.signature import Signature, get_column_statistics
from zoo.data.task import Errors, Outcome, Quantity, Task, Timing
from zoo.runtime.model import Model
from zoo.systems.radiation.columns import BANDS, FLUXES, as_rows, from_rows
from zoo.systems.radiation.coupled import sections, simulation
from zoo.systems.radiation.files import labelling
from zoo.systems.radiation.files.reading import ColumnFile, column_files
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.race import race

LAND_SHARE = 0.453  # of the paper's domain
_SCORED = tuple(f"{band}/{kind}" for band in BANDS for kind in ("heating_rate", "flux"))
_SKIES = ("clear", "cloudy")


class RadiationTask(Task):
    name = "radiation"
    headline = _SCORED
    host_settings = simulation.HostSettings
    coupled_days = 7
    terms = (
        "The labels come from RRTMG (Atmospheric and Environmental Research), through climt (BSD)."
    )
    file_settings = labelling.FileSettings
    _labelled: Sequence[ColumnFile] = ()  # they know which defaults they took

    def label(
        self, signature: Signature, files: Sequence[str], settings: labelling.FileSettings
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        self._labelled = column_files(files, settings)
        return labelling.label_files(signature, self._labelled, settings)

    def describe_labels(self, settings: labelling.FileSettings) -> str:
        return labelling.describe(self._labelled, settings)

    def quantities(self, signature: Signature, x: np.ndarray, y: np.ndarray) -> dict[str, Quantity]:
        """Shortwave by day only. Each also stands for each sky, and for each surface if known."""
        given, found = from_rows(x, signature.inputs), from_rows(y, signature.outputs)
        groups: dict[str, np.ndarray] = {"": np.ones(len(x), dtype=bool)}
        if "cloud_fraction" in given:
            cloudy = given["cloud_fraction"].max(axis=1) > 0
            groups |= {"clear/": ~cloudy, "cloudy/": cloudy}
        if "land" in given:
            land = given["land"] >= 0.5
            for sky in [group for group in groups if group]:
                groups |= {f"{sky}land/": groups[sky] & land, f"{sky}ocean/": groups[sky] & ~land}
        quantities = {}
        for group, members in groups.items():
            for band in BANDS:
                rows = members & (given["insolation"] > 0) if band == "sw" else members
                fluxes = np.column_stack([found[f"{band}_{name}"][rows] for name in FLUXES])
                quantities[f"{group}{band}/heating_rate"] = Quantity(
                    found[f"{band}_heating_rate"][rows], "K/day"
                )
                quantities[f"{group}{band}/flux"] = Quantity(fluxes, "W/m²")
        return quantities

    def derived(self, metrics: Mapping[str, float], split: str) -> dict[str, float]:
        """The paper's weighted errors; and the test scores without their prefix."""
        found = {}
        for name in _SCORED:
            keys = [
                f"{split}/{sky}/{ground}/{name}/rmse"
                for sky in _SKIES
                for ground in ("land", "ocean")
            ]
            if all(key in metrics for key in keys):
                clear, cloudy = np.reshape([metrics[key] for key in keys], (2, 2)) @ [
                    LAND_SHARE,
                    1 - LAND_SHARE,
                ]
                found[f"{split}/weighted/clear/{name}/rmse"] = float(clear)
                found[f"{split}/weighted/{name}/rmse"] = float(clear + cloudy) / 2
        errors = [f"{split}/{name}/nrmse" for name in _SCORED]
        if all(key in metrics for key in errors):
            found[f"{split}/mean_nrmse"] = float(np.mean([metrics[key] for key in errors]))
        own = tuple(f"test/{name}/" for name in _SCORED)
        return found | {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith(own)}

    def purpose(self, signature: Signature) -> str:
        text = (
            "These weights emulate RRTMG's longwave and shortwave, without aerosol, on 39 "
            "terrain-following layers up to 50 hPa, surface first. Other layers need retraining."
        )
        if signature.valid_for.get("conserves") == "energy":
            text += " Heating follows from the flux profiles, so each column's energy closes."
        else:
            text += (
                " Its heating and fluxes are separate outputs: a column's energy does not close, "
                "and sunlight can come out negative."
            )
        if len(months := _months(signature)) < 12:
            ends = dict.fromkeys(calendar.month_name[n] for n in (months[0], months[-1]))
            text += f" It has learnt only from {' to '.join(ends)}, and flags any other month."
        unread = {"liquid_water_path", "ice_water_path", "co2"} - {v.name for v in signature.inputs}
        return text + f" It does not read {', '.join(sorted(unread))}." * bool(unread)

    def examples(self, signature: Signature, rows: int) -> np.ndarray:
        return as_rows(
            generate(np.random.default_rng(0), rows, _months(signature)), signature.inputs
        )

    def race(self, model: Model) -> Timing:
        return race(model)

    def simulate(
        self, model: Model, days: int, seed: int, settings: Any, out: Path
    ) -> dict[str, float]:
        return simulation.simulate(model, days, seed, settings, out)

    def outcome(self, metrics: Mapping[str, float]) -> Outcome:
        table = sections.error_table(metrics)
        return Outcome(sections.outcome(metrics), [table.header, *table.rows])

    def coupled_errors(self, metrics: Mapping[str, float]) -> Errors:
        return sections.errors(metrics)

    def compare_coupled(self, folders: Mapping[str, Path]) -> Mapping[str, Figure]:
        return simulation.compare(folders)


def _months(signature: Signature) -> range:
    """Those that it trained on, if it reads the month."""
    month = [v for v in signature.inputs if v.name == "month"]
    first, last = (get_column_statistics(month, end) for end in ("minimum", "maximum"))
    return range(int(first[0]), int(last[0]) + 1) if month else range(1, 13)
