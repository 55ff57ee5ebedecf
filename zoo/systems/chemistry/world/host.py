"""The chemistry-transport host: everything in a time step but the chemistry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from zoo.systems.chemistry.mechanism import TIME_STEP
from zoo.systems.chemistry.world.emissions import Emissions
from zoo.systems.chemistry.world.grid import Geometry, Grid
from zoo.systems.chemistry.world.removal import Removal
from zoo.systems.chemistry.world.transport import Transport
from zoo.systems.chemistry.world.weather import DAY, Weather

STEPS_PER_HOUR = round(3600 / TIME_STEP)
STEPS_PER_DAY = 24 * STEPS_PER_HOUR

# State [cells, STATE] → change over one step [cells, SPECIES], in mol/mol.
Chemistry = Callable[[np.ndarray], np.ndarray]


class Purpose(IntEnum):
    """The first number of a world's seed, so that no two purposes ever share a world."""

    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    SIMULATION = 4
    REVISIT = 5


@dataclass(frozen=True)
class World:
    """All that decides a run's weather, season and emissions."""

    seed: tuple[int, ...]
    grid: Grid
    emission_spread: float = 0.2
    start_day: int | None = None  # of the year; None draws it from the seed


class Host:
    """Runs a world. Weather moves on every step; winds, sources and sinks every hour."""

    def __init__(self, world: World) -> None:
        rng = np.random.default_rng(world.seed)
        geometry = Geometry(world.grid)
        drawn_day = rng.uniform(0, 365)
        self._start = DAY * (drawn_day if world.start_day is None else world.start_day)
        self._emissions = Emissions(world.grid, world.emission_spread, rng)
        self._weather = Weather(geometry, self._emissions.pollution, rng)
        self._removal = Removal(geometry, world.emission_spread, rng)
        self._transport = Transport(geometry, rng)

    def run(self, chemistry: Chemistry, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each step's state before chemistry, and the change that chemistry made."""
        mixing_ratios = self._removal.start
        for step in range(steps):
            time = self._start + step * TIME_STEP
            air = self._weather.at(time)
            if step % STEPS_PER_HOUR == 0:
                move = self._transport.at(time, air)
                added = (self._emissions.at(time, air) + self._removal.inflow) * TIME_STEP
                kept = 1 / (1 + self._removal.at(air) * TIME_STEP)
            mixing_ratios = move((mixing_ratios + added) * kept)
            state = np.hstack([mixing_ratios, air.drivers])
            change = chemistry(state)
            yield state, change
            # Forests can overshoot zero, as they did in the paper's host.
            mixing_ratios = np.maximum(mixing_ratios + change, 0.0)
