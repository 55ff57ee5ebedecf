"""Training rows from one world: states before chemistry, and the solver's change."""

from dataclasses import dataclass

import numpy as np

from zoo.data.samples import Rows
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.host import Host, World

NEGLIGIBLE = 1e-30  # stored as zero: float32 arithmetic is slow near its smallest values


@dataclass(frozen=True)
class Schedule:
    """In time steps: windows of consecutive steps, one `every` so often, from `first` on."""

    steps: int
    first: int
    every: int
    window: int

    def records(self, step: int) -> bool:
        start = step - (step - self.first) % self.every
        return step >= self.first and step < start + self.window <= self.steps


@dataclass(frozen=True)
class Recording:
    world: World
    schedule: Schedule


def record_world(job: Recording) -> Rows:
    """[rows, STATE] and [rows, SPECIES], with the solver as the host's chemistry."""
    steps = Host(job.world).run(CoupledSolver(Solver()), job.schedule.steps)
    kept = [pair for step, pair in enumerate(steps) if job.schedule.records(step)]
    return as_rows(kept, job.schedule.window)


def as_rows(steps: list[tuple[np.ndarray, np.ndarray]], window: int) -> Rows:
    """States and changes by step, reordered so that each cell's window is consecutive rows."""

    def stacked(side: int) -> np.ndarray:
        values = np.array([pair[side] for pair in steps], dtype=np.float32)
        values[np.abs(values) < NEGLIGIBLE] = 0
        by_cell = values.reshape(-1, window, *values.shape[1:]).swapaxes(1, 2)
        return by_cell.reshape(-1, values.shape[-1])

    return Rows(stacked(0), stacked(1))
