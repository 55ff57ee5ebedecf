"""An emulator coupled into the host, beside the solver and a run without chemistry."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from zoo.catalog.loading import load_model
from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.evaluation.coupled import EMULATOR
from zoo.evaluation.report import write_results
from zoo.parallel.cache import map_cached
from zoo.runtime.model import Model
from zoo.systems.chemistry.coupled import comparison, sections
from zoo.systems.chemistry.coupled.comparison import NO_CHEMISTRY
from zoo.systems.chemistry.coupled.emulated import emulated_runs
from zoo.systems.chemistry.coupled.race import race
from zoo.systems.chemistry.coupled.trajectory import Period, run_with_solver, run_without_chemistry
from zoo.systems.chemistry.emulator import Emulator
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import Purpose, World


class HostSettings(Settings):
    grid: Grid = Grid()
    emission_spread: float = Field(0.2, ge=0, le=100)
    start_day: int | None = Field(None, ge=0, lt=365)  # None draws it from the seed
    hybrid: bool = False  # flagged cells go to the solver
    beside: list[str] = []  # other models to run in the same world


def simulate(
    model: Model, days: int, seed: int, settings: HostSettings, out: Path
) -> dict[str, float]:
    world = World(
        (int(Purpose.SIMULATION), seed), settings.grid, settings.emission_spread, settings.start_day
    )
    period = Period(world, days)
    models = {EMULATOR: model} | {
        f"beside{number}": load_model(name, model.device, model.threads, tf32=model.tf32)
        for number, name in enumerate(settings.beside, start=1)
    }
    for each in models.values():
        if each.signature.task != model.signature.task:
            raise UserError(
                f"{each.path} is a {each.signature.task} model, not an emulator of TS4."
            )
        Emulator(each)  # refuses a model of only some species

    reference = map_cached(run_with_solver, [period], "Solver run")[0].load()
    inert = map_cached(run_without_chemistry, [period], "Run without chemistry")[0].load()
    results = emulated_runs(list(models.values()), period, hybrid=settings.hybrid)
    runs = {name: run for name, (run, _) in zip(models, results, strict=True)}
    runs[NO_CHEMISTRY] = inert
    use, timing = results[0][1], race(model, world)
    if settings.hybrid:
        fallback = use.solver_seconds / use.cell_steps
        note = " The model's time includes the solver's for the flagged cells of the whole run."
        timing = replace(timing, model=timing.model + fallback, note=timing.note + note)

    metrics = comparison.metrics(reference, runs) | timing.metrics()
    metrics["out_of_range_fraction"] = use.flagged / use.cell_steps
    metrics["solver_cell_steps"] = use.flagged if settings.hybrid else 0
    metrics["solver_fraction"] = metrics["solver_cell_steps"] / use.cell_steps
    labels = {EMULATOR: "Emulator", NO_CHEMISTRY: "No chemistry"}
    labels |= {f"beside{n}": Path(name).name for n, name in enumerate(settings.beside, start=1)}
    report = sections.Report(world.grid, reference, runs, labels, metrics)
    summary = (
        f"{days} days of real chemistry in an idealised world of {world.grid.cells:,} cells (seed "
        f"{seed}), whose weather and emissions no training world shares. {report.outcome()}"
    )
    write_results(out, "Coupled run", summary, report.sections(timing), metrics)
    return metrics
