"""What chemistry adds to the pipeline: labels from the solver, and its host."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.signature import Signature
from zoo.data.task import Errors, Outcome, Timing
from zoo.evaluation.coupled import EMULATOR, divergence, key
from zoo.runtime.model import Model
from zoo.systems.chemistry import labelling
from zoo.systems.chemistry.changes import ChangeTask
from zoo.systems.chemistry.coupled.comparison import NO_CHEMISTRY
from zoo.systems.chemistry.coupled.race import race, replay
from zoo.systems.chemistry.coupled.simulation import HostSettings, simulate
from zoo.systems.chemistry.emulator import input_columns
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import Purpose, World

_EXAMPLE_WORLD = World((int(Purpose.SIMULATION), 0), Grid())


class ChemistryTask(ChangeTask):
    """An emulator of TS4."""

    name = "chemistry"
    file_settings = labelling.FileSettings
    host_settings = HostSettings
    terms = "The zoo generates it with MUSICA (NSF NCAR, Apache-2.0); no observations went into it."

    def label(
        self, signature: Signature, files: Sequence[str], settings: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return labelling.label_files(signature, files, settings)

    def describe_labels(self, settings: Any) -> str:
        return labelling.describe(settings)

    def examples(self, signature: Signature, rows: int) -> np.ndarray:
        states = np.concatenate([state for state, _ in replay(_EXAMPLE_WORLD)])
        chosen = np.random.default_rng(0).choice(len(states), rows, replace=rows > len(states))
        return states[chosen][:, input_columns(signature)].astype(np.float32, order="C")

    def race(self, model: Model) -> Timing:
        return race(model, _EXAMPLE_WORLD)

    def simulate(
        self, model: Model, days: int, seed: int, settings: Any, out: Path
    ) -> dict[str, float]:
        return simulate(model, days, seed, settings, out)

    def coupled_errors(self, metrics: Mapping[str, float]) -> Errors:
        runs = {"emulator": EMULATOR, "no chemistry": NO_CHEMISTRY}
        scored = key(NO_CHEMISTRY, r"day\d+/O3/nrmse")
        days = [name.split("/")[1] for name in metrics if re.match(scored, name)]
        return {
            f"{species} on day {day.removeprefix('day')}, NRMSE in %": {
                label: 100 * metrics[name]
                for label, run in runs.items()
                if (name := key(run, f"{day}/{species}/nrmse")) in metrics
            }
            for species in self.headline
            for day in days
        }

    def outcome(self, metrics: Mapping[str, float]) -> Outcome:
        notes = []
        if found := divergence(metrics):
            notes.append(f"The emulator diverged on day {found[0]:.2f}, in {found[1]}.")
        if negative := metrics["negative_values"]:
            notes.append(f"The host set {negative:,} negative concentrations to zero.")
        if metrics["solver_cell_steps"]:
            notes.append(f"{metrics['solver_fraction']:.3%} of the cell steps went to the solver.")
        return Outcome(notes, prefix=f"day{int(metrics['last_scored_day'])}")
