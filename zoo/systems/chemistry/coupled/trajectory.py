"""What is kept of one run of the host."""

from dataclasses import dataclass, field

import numpy as np

from zoo.core.progress import create_progress_bar
from zoo.systems.chemistry.mechanism import DIVERGED, SPECIES, summed
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.host import STEPS_PER_DAY, STEPS_PER_HOUR, Chemistry, Host, World

SCORED_DAYS = (1, 5, 10, 30)  # and the last
MOST_SERIES_POINTS = 720
FOLLOWED = ("O3", "NOx")


@dataclass(frozen=True)
class Period:
    world: World
    days: int

    @property
    def scored_days(self) -> list[int]:
        return sorted({day for day in SCORED_DAYS if day < self.days} | {self.days})


@dataclass
class Trajectory:
    """Mixing ratios after chemistry, in mol/mol."""

    days: dict[int, np.ndarray] = field(default_factory=dict)  # [24, cells, SPECIES], hourly
    hours: list[int] = field(default_factory=list)  # since the start
    series: np.ndarray = field(default_factory=lambda: np.empty(0))  # [hours, cells, FOLLOWED]
    divergence: tuple[float, str] | None = None  # the day, and the species
    negative_values: int = 0  # that the host had to set to zero


def follow(period: Period, chemistry: Chemistry, description: str) -> Trajectory:
    """Run the host to the end of the period, or until it diverges."""
    trajectory = Trajectory()
    stride = -(-period.days * 24 // MOST_SERIES_POINTS)  # hours
    today, series = [], []
    steps = Host(period.world).run(chemistry, period.days * STEPS_PER_DAY)
    with create_progress_bar(description, period.days) as bar:
        for step, (state, change) in enumerate(steps, start=1):
            after = state[:, : len(SPECIES)] + change
            if not np.abs(after).max() < DIVERGED:
                worst = np.nan_to_num(np.abs(after), nan=np.inf).max(axis=0).argmax()
                trajectory.divergence = step / STEPS_PER_DAY, SPECIES[worst]
                break
            trajectory.negative_values += int(np.count_nonzero(after < 0))
            if step % STEPS_PER_HOUR:
                continue
            hour = step // STEPS_PER_HOUR
            today.append(np.maximum(after, 0).astype(np.float32))
            if hour % stride == 0:
                trajectory.hours.append(hour)
                series.append(summed(today[-1], FOLLOWED))
            if hour % 24 == 0:
                if hour // 24 in period.scored_days:
                    trajectory.days[hour // 24] = np.stack(today)
                today = []
                bar.update()
    trajectory.series = np.array(series).reshape(-1, period.world.grid.cells, len(FOLLOWED))
    return trajectory


def run_with_solver(period: Period) -> Trajectory:
    return follow(period, CoupledSolver(Solver()), "Days with the solver")


def run_without_chemistry(period: Period) -> Trajectory:
    return follow(
        period, lambda state: np.zeros((len(state), len(SPECIES))), "Days without chemistry"
    )
