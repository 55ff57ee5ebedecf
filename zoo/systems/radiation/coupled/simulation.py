"""An emulator coupled into the host, beside RRTMG, its noise floor, and RRTMG called rarely."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from zoo.core.errors import UserError
from zoo.core.files import write_atomically
from zoo.core.settings import Settings
from zoo.evaluation.coupled import EMULATOR
from zoo.evaluation.report import Section, write_results
from zoo.parallel.cache import map_cached, store_value
from zoo.runtime.model import Model
from zoo.systems.radiation.columns import FLUXES
from zoo.systems.radiation.coupled import comparison, figures, sections
from zoo.systems.radiation.coupled.arm import read_arm
from zoo.systems.radiation.coupled.comparison import FLOOR, RARE
from zoo.systems.radiation.coupled.emulator import Emulator
from zoo.systems.radiation.coupled.forcing import Forcing
from zoo.systems.radiation.coupled.physics import STEP_SECONDS
from zoo.systems.radiation.coupled.sites import SITES, built_in
from zoo.systems.radiation.coupled.trajectory import (
    ReferenceRun,
    Trajectory,
    follow,
    run_with_rrtmg,
)
from zoo.systems.radiation.race import race

ERRORS_FILE = "errors.nc"


class HostSettings(Settings):
    columns: int = Field(len(SITES), ge=1, le=1024)
    month: int = Field(7, ge=1, le=12)  # the run starts on its first day
    forcing: str | list[str] = []  # ARM files, in the place of the built-in weather
    surface: Literal["land", "ocean"] | None = None  # under them; None goes by the site's height
    baselines: bool = True  # the noise floor, and RRTMG called rarely
    rare_minutes: int = Field(60, ge=20, le=360, multiple_of=STEP_SECONDS // 60)
    race: bool = True  # measure the speed-up

    @model_validator(mode="after")
    def _one_kind_of_forcing(self) -> Self:
        if self.forcing and (self.columns, self.month) != (len(SITES), 7):
            raise ValueError("forcing files bring their own columns and month: leave those out")
        if self.surface and not self.forcing:
            raise ValueError("surface is for forcing files: give forcing=FILE, or leave it out")
        return self


def simulate(
    model: Model, days: int, seed: int, settings: HostSettings, out: Path
) -> dict[str, float]:
    emulator, forcing = Emulator(model), _forcing(settings, days, seed)
    reference, baselines = _rrtmg_runs(forcing, seed, settings)
    runs = {EMULATOR: follow(forcing, emulator, "Days with the emulator"), **baselines}
    timing = race(model) if settings.race else None

    metrics = comparison.metrics(reference, runs) | (timing.metrics() if timing else {})
    metrics["out_of_range_fraction"] = emulator.flagged_column_steps / emulator.column_steps
    columns = forcing.name.tolist()
    errors = comparison.squared_errors(reference, runs, columns)
    with write_atomically(out / ERRORS_FILE) as scratch:
        errors.to_netcdf(scratch, engine="netcdf4")

    top = [
        run.samples["lw/flux"][..., FLUXES.index("up_top")] for run in (reference, runs[EMULATOR])
    ]
    scoring = (
        "Against the run with RRTMG at every step, sampled every three hours. A flux pools the "
        "upward flux at the top and both at the surface; shortwave counts by day only."
    ) + settings.baselines * (
        " The noise floor is RRTMG with other random numbers for its clouds, and the rare calls "
        f"are {settings.rare_minutes} minutes apart."
    )
    parts = [
        Section(
            "Errors", scoring, sections.error_table(metrics), _error_figures({"Emulator": errors})
        ),
        Section(
            "Outgoing longwave",
            "Low values are high cloud."
            + " Grey is after the divergence." * int(metrics["diverged"]),
            figures={"Upward flux at 50 hPa": figures.outgoing_longwave(top[0], top[1], columns)},
        ),
        Section(
            "Bounds",
            "Extremes are over all steps. Drift is the mean difference from RRTMG over the last "
            "quarter of the run, in the column and layer where it is largest.",
            sections.bounds_table(metrics),
        ),
    ]
    if timing:
        parts.append(Section("Speed", f"{metrics['speedup']:.3g}× as fast as RRTMG. {timing.note}"))
    weather = "ARM's observed weather" if settings.forcing else "idealised weather"
    summary = (
        f"{len(columns)} columns in {weather} (seed {seed}), to the end of day {days}. They are "
        "nudged and exchange no air, so errors grow less than in a weather model."
    )
    write_results(
        out, "Coupled run", " ".join([summary, *sections.outcome(metrics)]), parts, metrics
    )
    return metrics


def compare(folders: Mapping[str, Path]) -> dict[str, Figure]:
    """Several emulators' results from one world, by their labels."""
    return _error_figures(
        {
            name: xr.load_dataarray(at / ERRORS_FILE, engine="netcdf4")
            for name, at in folders.items()
        }
    )


def _error_figures(errors: Mapping[str, xr.DataArray]) -> dict[str, Figure]:
    first = next(iter(errors.values()))
    return figures.error_figures(
        {name: found.sel(run=EMULATOR) for name, found in errors.items()},
        {sections.LABELS[run]: first.sel(run=run) for run in (FLOOR, RARE) if run in first["run"]},
    )


def _forcing(settings: HostSettings, days: int, seed: int) -> Forcing:
    if not settings.forcing:
        return built_in(settings.columns, settings.month, days, seed)
    files = [settings.forcing] if isinstance(settings.forcing, str) else settings.forcing
    return read_arm(files, days, settings.surface == "land" if settings.surface else None)


def _rrtmg_runs(
    forcing: Forcing, seed: int, settings: HostSettings
) -> tuple[Trajectory, dict[str, Trajectory]]:
    """The reference, and the baselines. No model is in their cache keys."""
    stored = store_value(forcing)
    jobs = {
        FLOOR: ReferenceRun(stored, (seed, 1)),
        RARE: ReferenceRun(stored, (seed, 2), 60 * settings.rare_minutes // STEP_SECONDS),
    }
    wanted = [ReferenceRun(stored, (seed, 0)), *(jobs.values() if settings.baselines else ())]
    reference, *baselines = (
        result.load(memory_map=False) for result in map_cached(run_with_rrtmg, wanted, "RRTMG runs")
    )
    if reference.divergence:
        day, variable = reference.divergence
        raise UserError(
            f"With RRTMG itself, the host's {variable} left its bounds on day {day:.2f}, so there "
            "is nothing to compare with. Check the forcing's advection, or lower --days."
        )
    return reference, dict(zip(jobs, baselines, strict=False))
