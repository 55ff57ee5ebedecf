"""The coupled run's report: the paper's table, maps, error growth and city series."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from zoo.data.task import Timing
from zoo.evaluation import sections as shared
from zoo.evaluation.coupled import EMULATOR, key
from zoo.evaluation.plots import BLUE, ORANGE, literal, new_figure
from zoo.evaluation.report import Section, Table, cell
from zoo.systems.chemistry.coupled.comparison import NO_CHEMISTRY, SCORED, error_growth
from zoo.systems.chemistry.coupled.trajectory import FOLLOWED, Trajectory
from zoo.systems.chemistry.mechanism import summed
from zoo.systems.chemistry.world.geography import PAPER_CITIES, land_fraction
from zoo.systems.chemistry.world.grid import Geometry, Grid

_SCORES = {"pearson_r2": "r²", "nrmse": "NRMSE", "nmb": "NMB"}
_COLOURS = {EMULATOR: ORANGE, NO_CHEMISTRY: BLUE}
PPB = 1e9


@dataclass(frozen=True)
class Report:
    grid: Grid
    reference: Trajectory
    runs: Mapping[str, Trajectory]
    labels: Mapping[str, str]
    metrics: Mapping[str, float]

    def outcome(self) -> str:
        sentences = [
            f"{self.labels[name]} diverged on day {run.divergence[0]:.2f}, in {run.divergence[1]}."
            for name, run in self.runs.items()
            if run.divergence
        ]
        sentences.append(
            f"The emulator flagged {self.metrics['out_of_range_fraction']:.3%} of the cell steps "
            f"as outside its training range, and {self.metrics['solver_cell_steps']:,} went to the "
            f"solver. The host set {self.metrics['negative_values']:,} negative values to zero."
        )
        return " ".join(sentences)

    def sections(self, timing: Timing) -> list[Section]:
        headline = [
            [f"{species}, {self.labels[run]}", *self._cells(run, species)]
            for species in FOLLOWED
            for run in self.runs
        ]
        header = ["", *(f"Day {day} {s}" for day in self._table_days for s in _SCORES.values())]
        every = [[species, *self._cells(EMULATOR, species)] for species in SCORED]
        method = (
            "Concentrations in all cells, over each day's hourly states, against the solver's run."
        )
        followed = list(enumerate(FOLLOWED))
        maps = followed if self.runs[EMULATOR].days else []
        return [
            Section("Ozone and NOx", method, Table(header, headline)),
            shared.speed(timing),
            Section(
                "Error growth", figures={f"{n} in all cells": self._growth(i) for i, n in followed}
            ),
            Section(
                "Maps",
                figures={f"Surface {n} at the end of each day": self._maps(n) for _, n in maps},
            ),
            Section("Cities", figures={f"Surface {n}": self._cities(i, n) for i, n in followed}),
            Section("Every species", method, Table(header, every)),
        ]

    @property
    def _table_days(self) -> list[int]:
        last = max(self.reference.days)
        return [day for day in self.reference.days if day != 10 or day == last]

    def _cells(self, run: str, species: str) -> list[str]:
        days = self._table_days
        return [
            cell(self.metrics, key(run, f"day{d}/{species}/{s}")) for d in days for s in _SCORES
        ]

    def _style(self, run: str) -> dict[str, Any]:
        colour = _COLOURS.get(run, f"C{1 + list(self.runs).index(run)}")
        return {"color": colour, "label": literal(self.labels[run]), "linewidth": 1}

    def _growth(self, followed: int) -> Figure:
        figure, panels = new_figure(13, 3.2, columns=3)
        for name, run in self.runs.items():
            growth = error_growth(self.reference, run, followed)
            for axes, score in zip(panels, _SCORES, strict=True):
                scale, unit = (1, "") if score == "pearson_r2" else (100, " (%)")
                axes.plot(np.array(run.hours) / 24, scale * growth[score], **self._style(name))
                axes.set(xlabel="Day", ylabel=_SCORES[score] + unit)
        panels[1].set_yscale("log")
        panels[2].set_yscale("symlog", linthresh=1)
        panels[0].legend(frameon=False)
        return figure

    def _maps(self, species: str) -> Figure:
        days = list(self.runs[EMULATOR].days)
        figure, panels = new_figure(3 * min(len(days), 4) + 1.2, 5.2, 3, len(days))
        truth, ours = (
            np.array(
                [summed(run.days[day][-1], [species]).reshape(self.grid.shape)[0] for day in days]
            )
            for run in (self.reference, self.runs[EMULATOR])
        )
        norm = (LogNorm if species == "NOx" else Normalize)(PPB * truth.min(), PPB * truth.max())
        difference = 100 * (ours / truth - 1)
        limit = min(100, max(1, np.abs(difference).max()))
        rows = (
            ("Solver, ppb", PPB * truth, norm, "viridis"),
            ("Emulator, ppb", PPB * np.maximum(ours, truth.min()), norm, "viridis"),
            ("Difference, %", difference, Normalize(-limit, limit), "RdBu_r"),
        )
        globe, coast = (-180, 180, -90, 90), land_fraction(Geometry(Grid(lon=72, lat=46)))
        for number, (label, fields, scale, colours) in enumerate(rows):
            row = panels[number * len(days) : (number + 1) * len(days)]
            for axes, values, day in zip(row, fields, days, strict=True):
                image = axes.imshow(values, colours, scale, origin="lower", extent=globe)
                axes.contour(
                    coast, [0.5], colors="black", linewidths=0.4, extent=globe, origin="lower"
                )
                axes.set(xticks=[], yticks=[], title="" if number else f"Day {day}")
            figure.colorbar(image, ax=row, label=label)
        return figure

    def _cities(self, followed: int, species: str) -> Figure:
        figure, panels = new_figure(13, 5.2, 2, 2)
        for axes, (city, place) in zip(panels, PAPER_CITIES.items(), strict=True):
            where = np.ravel_multi_index((0, *self.grid.column_at(*place)), self.grid.shape)
            solver: dict[str, Any] = {"color": "black", "label": "Solver", "linewidth": 2}
            styled = [
                (self.reference, solver),
                *((r, self._style(n)) for n, r in self.runs.items()),
            ]
            for run, style in styled:
                axes.plot(np.array(run.hours) / 24, PPB * run.series[:, where, followed], **style)
            axes.set(title=city, xlabel="Day", ylabel=f"{species}, ppb")
            axes.set_yscale("log" if species == "NOx" else "linear")
        figure.legend(
            *panels[0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=5,
            frameon=False,
        )
        return figure
