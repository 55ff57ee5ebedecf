"""A model file as the host's chemistry."""

import numpy as np

from zoo.core.errors import UserError, format_names
from zoo.core.signature import Signature
from zoo.runtime.model import Model
from zoo.systems.chemistry.mechanism import RADICALS, SPECIES, STATE
from zoo.systems.chemistry.solver import Solver


def input_columns(signature: Signature) -> np.ndarray | slice:
    """Where a state [cells, STATE] holds the model's inputs."""
    names = tuple(variable.name for variable in signature.inputs)
    if names == STATE[: len(names)]:
        return slice(len(names))
    return np.array([STATE.index(name) for name in names])


class Emulator:
    """With a `fallback`, the cells that the model flags go to that solver instead."""

    def __init__(self, model: Model, fallback: Solver | None = None) -> None:
        outputs = [variable.name for variable in model.signature.outputs]
        if outputs != list(SPECIES):
            raise UserError(
                f"{model.path} predicts {format_names(outputs)}, and a host needs all "
                f"{len(SPECIES)} species. Train with data.targets=null, as chemistry/paper and "
                "chemistry/best do."
            )
        self._model, self._columns, self._fallback = model, input_columns(model.signature), fallback
        self._radicals = np.empty((0, len(RADICALS)))
        self._solved_last = np.empty(0, dtype=bool)
        self.cell_steps = self.flagged_cell_steps = 0

    def __call__(self, state: np.ndarray) -> np.ndarray:
        change, flagged = self._model.run(state[:, self._columns])
        change = change.astype(np.float64)
        self.cell_steps += len(state)
        self.flagged_cell_steps += int(np.count_nonzero(flagged))
        if self._fallback:
            self._solve(self._fallback, state, flagged, change)
        return change

    def _solve(
        self, solver: Solver, state: np.ndarray, flagged: np.ndarray, change: np.ndarray
    ) -> None:
        if len(self._solved_last) != len(state):
            self._radicals = np.zeros((len(state), len(RADICALS)))
            self._solved_last = np.zeros(len(state), dtype=bool)
        # A cell that was emulated last step has no radicals yet.
        fresh = flagged & ~self._solved_last
        self._radicals[fresh] = solver.settled_radicals(state[fresh])
        change[flagged], self._radicals[flagged] = solver.step(
            state[flagged], self._radicals[flagged]
        )
        self._solved_last = flagged
