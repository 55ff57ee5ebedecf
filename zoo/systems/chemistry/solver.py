"""The reference: TS4 integrated by MICM's Rosenbrock solver."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from musica.micm import MICM, RosenbrockSolverParameters, SolverState, SolverType
from musica.utils import find_config_path

from zoo.core.errors import UserError
from zoo.systems.chemistry.mechanism import (
    BACKGROUND,
    PHOTOLYSIS,
    RADICALS,
    SOLVER_INPUTS,
    SPECIES,
    TIME_STEP,
    air_density,
)

MECHANISM_FILE = find_config_path("v1", "ts4", "ts4.json")
# A call's cells share one step size, so small calls are faster, until our copying dominates.
CELLS_PER_CALL = 16
LANES = 4  # MICM interleaves this many cells
AEROSOL_RADIUS = 0.15e-6  # m


class SolverError(UserError):
    """The solver could not integrate the states that it was given."""


class Solver:
    """Integrates states over one time step.

    `seconds` adds up the time inside MICM alone, without our copying in and out.
    """

    def __init__(self, relative_tolerance: float = 1e-2, most_steps: int = 1000) -> None:
        self._micm = MICM(config_path=MECHANISM_FILE, solver_type=SolverType.rosenbrock)
        probe = self._micm.create_state(1)
        self._species: dict[str, int] = probe.get_species_ordering()
        self._rate_map, self._fixed_rates = _rate_map(
            probe.get_user_defined_rate_parameters_ordering()
        )
        self._carried = [self._species[name] for name in (*SPECIES, *RADICALS)]
        self._micm.set_solver_parameters(
            RosenbrockSolverParameters(
                relative_tolerance=relative_tolerance,
                absolute_tolerances=[1e-14] * len(self._species),
                h_start=10.0,
                max_number_of_steps=most_steps,
            )
        )
        self._workspaces: dict[int, tuple[Any, list[Any], list[int]]] = {}
        self.seconds = 0.0

    def step(self, state: np.ndarray, radicals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The change [cells, SPECIES] and the new radicals [cells, RADICALS], in mol/mol.

        `state` is [cells, SOLVER_INPUTS or more]; all is float64, since a step's change
        can be below float32's resolution of the concentration.
        """
        state = np.asarray(state[:, : len(SOLVER_INPUTS)], dtype=np.float64)
        _check(state)
        after = np.empty((len(state), len(self._carried)))
        for start in range(0, len(state), CELLS_PER_CALL):
            cells = slice(start, start + CELLS_PER_CALL)
            after[cells] = self._integrate(state[cells], radicals[cells])
        return after[:, : len(SPECIES)] - state[:, : len(SPECIES)], after[:, len(SPECIES) :]

    def settled_radicals(self, state: np.ndarray) -> np.ndarray:
        """Radicals for a state that has no history: those that one step from none builds up."""
        return self.step(state, np.zeros((len(state), len(RADICALS))))[1]

    def label(self, state: np.ndarray) -> np.ndarray:
        """The change [cells, SPECIES] of states that have no history."""
        return self.step(state, self.settled_radicals(state))[0]

    def _integrate(self, state: np.ndarray, radicals: np.ndarray) -> np.ndarray:
        cells = len(state)
        padded = np.minimum(np.arange(-(-cells // LANES) * LANES), cells - 1)
        state, radicals = state[padded], radicals[padded]
        temperature, pressure, water, _ = state[:, len(SPECIES) + len(PHOTOLYSIS) :].T
        density = air_density(temperature, pressure)

        mixing_ratios = np.zeros((len(state), len(self._species)))
        mixing_ratios[:, self._carried] = np.hstack([state[:, : len(SPECIES)], radicals])
        mixing_ratios[:, self._species["H2O"]] = water
        for name, value in BACKGROUND.items():
            mixing_ratios[:, self._species[name]] = value

        workspace, conditions, wanted = self._workspace(len(state))
        buffers = workspace.get_internal_state()
        _write(buffers.concentrations, mixing_ratios * density[:, None])
        rates = state[:, len(SPECIES) :] @ self._rate_map + self._fixed_rates
        _write(buffers.user_defined_rate_parameters, rates)
        air = np.stack([temperature, pressure, density], axis=1).tolist()
        for cell, values in zip(conditions, air, strict=True):
            cell.temperature, cell.pressure, cell.air_density = values

        started = time.perf_counter()
        result = self._micm.solve(workspace, TIME_STEP)
        self.seconds += time.perf_counter() - started
        # MICM raises nothing when it fails.
        if result.state != SolverState.Converged or result.stats.final_time < TIME_STEP - 1e-6:
            raise SolverError(
                f"The chemistry solver stopped at {result.stats.final_time:g} s of "
                f"{TIME_STEP:g} s ({result.state.name}). Check the states and their units."
            )
        # The solve swapped the buffer, so it is fetched anew.
        after = np.fromiter(map(buffers.concentrations.__getitem__, wanted), np.float64)
        return np.asarray(
            (np.maximum(after, 0.0).reshape(len(state), -1) / density[:, None])[:cells]
        )

    def _workspace(self, cells: int) -> tuple[Any, list[Any], list[int]]:
        """MICM's state for `cells`, its conditions, and where it keeps the carried species."""
        if cells not in self._workspaces:
            workspace = self._micm.create_state(cells)
            position = np.arange(cells * len(self._species)).reshape(-1, len(self._species), LANES)
            wanted = position[:, self._carried].transpose(0, 2, 1).ravel().tolist()
            conditions = list(workspace.get_internal_state().conditions)
            self._workspaces[cells] = workspace, conditions, wanted
        return self._workspaces[cells]


class CoupledSolver:
    """The solver as a host calls it: each cell's radicals carry over to its next step."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.radicals: np.ndarray | None = None

    def __call__(self, state: np.ndarray) -> np.ndarray:
        if self.radicals is None:
            self.radicals = self.solver.settled_radicals(state)
        change, self.radicals = self.solver.step(state, self.radicals)
        return change


def _check(state: np.ndarray) -> None:
    """MICM accepts negative values, and one NaN spoils its whole batch."""
    valid = (np.isfinite(state) & (state >= 0)).all(axis=0)
    for name in ("temperature", "pressure"):
        valid[SOLVER_INPUTS.index(name)] &= state[:, SOLVER_INPUTS.index(name)].all()
    if not valid.all():
        raise SolverError(
            f"The chemistry solver cannot take {SOLVER_INPUTS[valid.argmin()]!r}: "
            "it holds negative, missing or impossible values."
        )


def _write(buffer: Any, values: np.ndarray) -> None:
    """Copy [cells, n] into a MICM buffer, laid out as [cells / LANES, n, LANES]."""
    interleaved = values.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1).ravel()
    buffer[:] = type(buffer)(interleaved.data)


def _rate_map(parameters: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """MICM's rate parameters as a linear map of the photolysis rates and the air, and an offset."""
    drivers = SOLVER_INPUTS[len(SPECIES) :]
    tuvx = json.loads(Path(find_config_path("tuvx", "ts1_tsmlt.json")).read_bytes())
    aliases = {pair["to"]: pair for pair in tuvx["__CAM options"]["aliasing"]["pairs"]}
    matrix, fixed = np.zeros((len(drivers), len(parameters))), np.zeros(len(parameters))
    for parameter, column in parameters.items():
        kind, reaction, *quantity = parameter.split(".")
        if kind == "PHOTO":
            alias = aliases.get(reaction, {"from": reaction})
            if alias["from"] in PHOTOLYSIS:
                matrix[drivers.index(alias["from"]), column] = alias.get("scale by", 1.0)
        elif kind == "SURF" and "radius" in quantity[0]:
            fixed[column] = AEROSOL_RADIUS
        elif kind == "SURF" and reaction.startswith("usr_"):  # the others are stratospheric
            matrix[drivers.index("aerosol_area"), column] = 1 / (4 * np.pi * AEROSOL_RADIUS**2)
    return matrix, fixed
