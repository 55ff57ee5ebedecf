"""Training rows from states that an emulator reached by itself, relabelled by the solver."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zoo.data.samples import Rows
from zoo.runtime.model import Model
from zoo.systems.chemistry.emulator import Emulator
from zoo.systems.chemistry.mechanism import (
    DIVERGED,
    PHOTOLYSIS,
    SPECIES,
    STATE,
    air_density,
    saturation_water_vapour,
)
from zoo.systems.chemistry.recording import Schedule, as_rows
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.host import Host, World

# Real air holds mixtures that no idealised world makes. Each group is scaled as one, by a factor
# between these two.
_GROUPS: list[tuple[tuple[str, ...], float, float]] = [
    (("NO", "NO2", "NO3", "N2O5", "HO2NO2"), 0.1, 40),
    (("O3",), 0.15, 2),
    (("ISOP", "TERP", "MVK", "MACR", "ISOPOOH", "HYDRALD", "ONITR", "ISOPNO3"), 0.3, 20),
    (("C2H4", "C2H6", "C3H6", "C3H8", "BIGALK", "C2H5OH", "CH2O", "CH3CHO", "CH3COCH3"), 0.4, 8),
    (("CO",), 0.4, 3),
    (("H2", "CH4"), 0.85, 1.2),
    (PHOTOLYSIS, 0.6, 1.6),
    (("aerosol_area",), 0.3, 4),
]
_PLENTIFUL = ("O3", "CO", "H2", "CH4")
# Mixing ratios that a scaling may not pass: a little above the most polluted air.
_CEILING = {"O3": 400e-9, "CO": 10e-6, "H2": 1e-6, "CH4": 4e-6}
_OTHER_CEILING = 150e-9


@dataclass(frozen=True)
class Revisit:
    world: World
    schedule: Schedule
    cell_share: float  # labelled in each window
    perturbed_share: float
    model_sha256: str
    model: Path = field(repr=False)


def revisit_world(job: Revisit) -> Rows:
    """[rows, STATE] and [rows, SPECIES], with the emulator as the host's chemistry.

    If it diverges, the rows end there.
    """
    rng = np.random.default_rng([*job.world.seed, 1])
    solver, window = Solver(), job.schedule.window
    cells = job.world.grid.cells
    kept: list[tuple[np.ndarray, np.ndarray]] = []
    emulator = Emulator(Model(job.model, threads=1))
    for step, (state, _) in enumerate(Host(job.world).run(emulator, job.schedule.steps)):
        if not state[:, : len(SPECIES)].max() < DIVERGED:
            break
        # The step before a window gives its radicals the history that they have in a host.
        if job.schedule.records(step + 1) and not job.schedule.records(step):
            chosen = rng.choice(cells, max(1, round(job.cell_share * cells)), replace=False)
            factors = _factors(state[chosen], job.perturbed_share, rng)
            coupled = CoupledSolver(solver)
            coupled(_perturbed(state[chosen], factors))
        elif job.schedule.records(step):
            shown = _perturbed(state[chosen], factors)
            kept.append((shown, coupled(shown)))
    if len(kept) < window:
        return Rows(*(np.empty((0, len(names)), dtype=np.float32) for names in (STATE, SPECIES)))
    return as_rows(kept[: len(kept) // window * window], window)


def _factors(state: np.ndarray, perturbed_share: float, rng: np.random.Generator) -> np.ndarray:
    """[cells, STATE]. Every cell leaves its fixed pressure level; a share also changes its air."""
    cells = len(state)
    factors = np.ones((cells, len(STATE)))
    scatter = rng.uniform(0, 1.3, (cells, 1)) * rng.normal(size=(cells, len(SPECIES)))
    # Other mechanisms lack some of these species, and hosts then pass zeros.
    absent = rng.random(scatter.shape) < 0.2 * rng.random((cells, 1))
    trace = ~np.isin(SPECIES, _PLENTIFUL)
    factors[:, : len(SPECIES)] = np.where(trace, np.exp(scatter) * ~absent, 1.0)
    for names, low, high in _GROUPS:
        exponent = rng.uniform(np.log(low), np.log(high), cells) * (rng.random(cells) < 0.7)
        factors[:, [STATE.index(name) for name in names]] *= np.exp(exponent)[:, None]
    factors[:, STATE.index("temperature")] = rng.uniform(0.96, 1.04, cells)
    factors[:, STATE.index("relative_humidity")] = 1.5 * np.exp(-rng.exponential(0.9, cells))
    ceiling = np.array([_CEILING.get(name, _OTHER_CEILING) for name in SPECIES])
    room = np.maximum(1, ceiling / np.maximum(state[:, : len(SPECIES)], 1e-30))
    factors[:, : len(SPECIES)] = np.minimum(factors[:, : len(SPECIES)], room)

    factors[rng.random(cells) >= perturbed_share] = 1.0
    factors[:, STATE.index("pressure")] = rng.uniform(0.85, 1.07, cells) ** (
        rng.random(cells) < 0.6
    )
    return factors


def _perturbed(state: np.ndarray, factors: np.ndarray) -> np.ndarray:
    state = state * factors
    temperature, pressure, humidity = (
        state[:, STATE.index(name)] for name in ("temperature", "pressure", "relative_humidity")
    )
    np.minimum(humidity, 1.0, out=humidity)
    state[:, STATE.index("water_vapour")] = humidity * saturation_water_vapour(
        temperature, pressure
    )
    state[:, STATE.index("air_density")] = air_density(temperature, pressure)
    return np.asarray(state)
