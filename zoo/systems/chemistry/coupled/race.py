"""An emulator's speed beside the solver's, on the same cells and one thread."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zoo.data.task import Timing
from zoo.parallel.cache import map_cached
from zoo.runtime.model import Model
from zoo.runtime.timing import time_call
from zoo.systems.chemistry.emulator import input_columns
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.host import Host, World

SPIN_UP_STEPS, TIMED_STEPS, TURNS = 24, 12, 3
_Steps = list[tuple[np.ndarray, np.ndarray]]  # each step's radicals after chemistry, and its change


@dataclass(frozen=True)
class _Start:
    world: World


def race(model: Model, world: World) -> Timing:
    """The solver's time leaves out our copying; the emulator's includes all of its own.

    Each is called once a step inside a replay of the solver's run, so that it finds the
    processor's caches as it would in a host.
    """
    model, solver = Model(model.path, model.device, threads=1, tf32=model.tf32), Solver()
    columns = input_columns(model.signature)

    def model_seconds(state: np.ndarray, _: np.ndarray) -> float:
        return time_call(lambda: model.run(state[:, columns])[0].astype(np.float64))

    def solver_seconds(state: np.ndarray, radicals: np.ndarray) -> float:
        before = solver.seconds
        solver.step(state, radicals)
        return solver.seconds - before

    theirs: list[float] = []
    ours: list[float] = []
    for _ in range(TURNS):
        for seconds, times in ((solver_seconds, theirs), (model_seconds, ours)):
            times += [seconds(*step) for step in replay(world)]
    cells = world.grid.cells
    return Timing(
        float(np.median(theirs)) / cells,
        float(np.median(ours)) / cells,
        f"Medians over {TURNS} turns each of {TIMED_STEPS} time steps of {cells:,} cells, in the "
        "host, on one thread. The reference is the time inside the solver, which advances every "
        f"species; the model's covers its {len(model.signature.outputs)} outputs, "
        "from and to float64.",
    )


def replay(world: World) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The state and the radicals of each timed step, as the host reaches it."""
    recorded = map_cached(_solver_steps, [_Start(world)], "States for timing")[0].load()
    changes = (change for _, change in recorded)
    for step, (state, _) in enumerate(Host(world).run(lambda _: next(changes), len(recorded))):
        if step >= SPIN_UP_STEPS:
            yield state, recorded[step - 1][0]


def _solver_steps(job: _Start) -> _Steps:
    coupled = CoupledSolver(Solver())
    steps = Host(job.world).run(coupled, SPIN_UP_STEPS + TIMED_STEPS)
    return [(np.asarray(coupled.radicals), change) for _, change in steps]
