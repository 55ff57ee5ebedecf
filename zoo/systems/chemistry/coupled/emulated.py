"""The host's runs with emulators, as jobs of the task map."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoo.core.files import compute_sha256
from zoo.parallel.cache import map_cached
from zoo.parallel.executor import has_cluster
from zoo.runtime.model import Model
from zoo.systems.chemistry.coupled.trajectory import Period, Trajectory, follow
from zoo.systems.chemistry.emulator import Emulator
from zoo.systems.chemistry.solver import Solver


@dataclass(frozen=True)
class Use:
    cell_steps: int
    flagged: int
    solver_seconds: float


@dataclass(frozen=True)
class _Emulated:
    period: Period
    hybrid: bool
    model_sha256: str
    model: Path = field(repr=False)
    device: str
    tf32: bool
    threads: int | None = field(repr=False)  # None for those of the worker


def emulated_runs(
    models: Sequence[Model], period: Period, *, hybrid: bool
) -> list[tuple[Trajectory, Use]]:
    """With `hybrid`, the cells that a model flags go to the solver."""
    # A cluster would take any job of the task map, and only this process is known to have a GPU.
    stays_here = has_cluster() and any(model.device != "cpu" for model in models)
    jobs = [
        _Emulated(
            period,
            hybrid,
            compute_sha256(model.path),
            model.path.absolute(),
            model.device,
            model.tf32,
            None if has_cluster() and not stays_here else model.threads,
        )
        for model in models
    ]
    if stays_here:
        return [_run_with_emulator(job) for job in jobs]
    stored = map_cached(_run_with_emulator, jobs, "Emulator runs", parallel=False)
    return [result.load() for result in stored]


def _run_with_emulator(job: _Emulated) -> tuple[Trajectory, Use]:
    solver = Solver() if job.hybrid else None
    emulator = Emulator(Model(job.model, job.device, job.threads, tf32=job.tf32), solver)
    trajectory = follow(job.period, emulator, "Days with the emulator")
    seconds = solver.seconds if solver else 0.0
    return trajectory, Use(emulator.cell_steps, emulator.flagged_cell_steps, seconds)
