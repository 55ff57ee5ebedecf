"""A study: several runs, then their tables and plots."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field, StringConstraints, model_validator

from zoo.catalog.loading import load_model
from zoo.config.run_spec import RunSpec
from zoo.core.dotted_keys import flatten_keys, format_value
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.filenames import CONFIG_FILE, SKILL_FILE
from zoo.core.schemas.metrics import read_metrics
from zoo.core.schemas.run import read_run_config
from zoo.core.settings import Settings
from zoo.data.grids.grid import Grid
from zoo.evaluation import plots
from zoo.evaluation.map_sections import correlation_maps
from zoo.evaluation.report import Section, Table, cell, write_results
from zoo.export.parity import ParityError
from zoo.training.recipe import DivergedError
from zoo.workflows.coupled import COUPLED_DIRECTORY, CoupledSettings, has_diverged_in_host
from zoo.workflows.run_directory import RunDirectory
from zoo.workflows.search.driver import SearchSpec, run_search
from zoo.workflows.sweep import map_runs
from zoo.workflows.train import check_run, train_run

RunName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w-]*$")]  # a directory name
Columns = dict[str, str]  # heading to metric key, or to config key with CONFIG_PREFIX
CONFIG_PREFIX = "config/"
log = logging.getLogger(__name__)


class Factors(Settings):
    """The labels of both parts of run names such as `b500-fast`: `groups`, then `colours`."""

    groups: str
    colours: str


class Study(Settings):
    """A comparison of `runs`, reported as the tables that `columns` and `tables` define."""

    title: str
    shared: list[str] = []  # overrides of every run
    runs: dict[RunName, list[str]] = Field(min_length=1)  # each run's overrides
    coupled: CoupledSettings | None = None  # each run also runs in its host
    columns: Columns = {}  # of the table "Results"
    tables: dict[str, Columns] = {}  # additional tables, by title
    factors: Factors | None = None

    @property
    def all_tables(self) -> dict[str, Columns]:
        """The columns of every table, by title."""
        tables = {"Results": self.columns} if self.columns else {}
        return tables | self.tables

    @model_validator(mode="after")
    def _check_tables_and_factors(self) -> Self:
        if not self.all_tables:
            raise ValueError("a study needs columns or tables")
        for name in self.runs:
            if self.factors and "-" not in name:
                raise ValueError(f"factors needs runs named GROUP-COLOUR, and {name} has no hyphen")
        return self


@dataclass
class _Row:
    config: dict[str, Any]  # by dotted key, with CONFIG_PREFIX
    metrics: dict[str, float] = field(default_factory=dict)
    failure: str = ""  # the reason why the run has no model

    def format_cell(self, key: str) -> str:
        """Return the table cell for the metric or config `key`."""
        if key.startswith(CONFIG_PREFIX):
            return format_value(self.config[key]) if key in self.config else "–"
        has_diverged = self.failure or has_diverged_in_host(self.metrics)
        return "diverged" if has_diverged and key not in self.metrics else cell(self.metrics, key)

    def get_bar_value(self, key: str) -> float | str:
        """Return the number at `key`, or else the text to show instead of a bar."""
        value = (self.config | self.metrics).get(key)
        return value if isinstance(value, int | float) else self.format_cell(key)


def get_base_run(job: RunSpec | SearchSpec) -> RunSpec:
    """Return the base run of `job` if it is a search, or else `job` itself."""
    return job.base_run if isinstance(job, SearchSpec) else job


def run_study(
    study: Study,
    jobs: Mapping[str, RunSpec | SearchSpec],
    host_settings: Settings | None,
    out: Path,
) -> dict[str, Table]:
    """Run the `jobs` of `study`, write its report into `out`, and return its tables by title.

    Jobs that have already finished or diverged are not repeated. `host_settings` configure the
    simulations of `study.coupled`.
    """
    runs = {name: get_base_run(job) for name, job in jobs.items()}
    _check_study(study, jobs, runs)
    failures = {name: _read_divergence(job) for name, job in jobs.items()}
    pending_jobs = {
        name: job for name, job in jobs.items() if not failures[name] and not _is_finished(job)
    }
    for job in pending_jobs.values():
        if isinstance(job, SearchSpec):
            job.check()
        else:
            check_run(job)
    pending_runs = {name: job for name, job in pending_jobs.items() if isinstance(job, RunSpec)}
    failures |= zip(pending_runs, map_runs(_run_job, list(pending_runs.values())), strict=True)
    for name, job in pending_jobs.items():
        if isinstance(job, SearchSpec):
            failures[name] = _run_job(job)
    rows = {name: _build_row(job, failures[name]) for name, job in jobs.items()}
    trained_runs = {name: run for name, run in runs.items() if not failures[name]}
    coupled_sections = []
    if study.coupled and host_settings:
        coupled_sections = _simulate_runs(study.coupled, trained_runs, host_settings, rows)

    coupled_note = f", and its coupled one in {COUPLED_DIRECTORY}/" if host_settings else ""
    notes = [
        f"Each run's folder has its own report{coupled_note}. A dash is a score that a run lacks."
    ]
    notes += [f"{name}: {failure}" for name, failure in failures.items() if failure]
    tables: dict[str, Table] = {}
    sections = []
    for index, (title, columns) in enumerate(study.all_tables.items()):
        cells = [[name, *map(row.format_cell, columns.values())] for name, row in rows.items()]
        tables[title] = Table(["Run", *columns], cells)
        note = " ".join(notes) if index == 0 else ""
        sections.append(Section(title, note, tables[title], _plot_columns(study, columns, rows)))
    metrics = {
        f"{name}/{key}": value
        for name, row in rows.items()
        for key, value in (row.metrics | {"diverged_in_training": int(bool(row.failure))}).items()
    }
    descriptions = [load_model(run.out).signature.data for run in trained_runs.values()]
    sections += [*coupled_sections, *_build_skill_sections(trained_runs)]
    write_results(out, study.title, " ".join(dict.fromkeys(descriptions)), sections, metrics)
    return tables


def _check_study(
    study: Study, jobs: Mapping[str, RunSpec | SearchSpec], runs: Mapping[str, RunSpec]
) -> None:
    config_keys = {key for run in runs.values() for key in flatten_keys(run.config, CONFIG_PREFIX)}
    for columns in study.all_tables.values():
        for key in columns.values():
            if key.startswith(CONFIG_PREFIX) and key not in config_keys:
                raise make_unknown_name_error("setting", key, config_keys, "any run of the study")
    for name, job in jobs.items():
        objective = job.settings.coupled if isinstance(job, SearchSpec) else None
        if objective and study.coupled and objective.seed == study.coupled.seed:
            raise UserError(
                f"{name} would be chosen by the coupled run that judges it. Change "
                "search.coupled.seed or coupled.seed."
            )


def _run_job(job: RunSpec | SearchSpec) -> str:
    """Run `job`, and return the reason why it diverged, or an empty string."""
    log.info("Training %s", get_base_run(job).out)
    try:
        if isinstance(job, SearchSpec):
            run_search(job)
        else:
            train_run(job)
    except (DivergedError, ParityError) as error:
        log.warning("%s", error)
        if isinstance(job, RunSpec):  # a search stores divergence in its history
            RunDirectory(job).record_divergence(str(error))
        return str(error)
    return ""


def _read_divergence(job: RunSpec | SearchSpec) -> str:
    return "" if isinstance(job, SearchSpec) else RunDirectory(job).read_divergence()


def _is_finished(job: RunSpec | SearchSpec) -> bool:
    return job.is_finished() if isinstance(job, SearchSpec) else RunDirectory(job).is_finished()


def _build_row(job: RunSpec | SearchSpec, failure: str) -> _Row:
    run = get_base_run(job)
    if not failure:
        config = read_run_config(run.out / CONFIG_FILE) or {}
        return _Row(flatten_keys(config, CONFIG_PREFIX), read_metrics(run.out))
    config = flatten_keys(run.config, CONFIG_PREFIX)
    if isinstance(job, SearchSpec):
        for key in job.space.distributions:
            del config[CONFIG_PREFIX + key]  # the search selected no value
    return _Row(config, failure=failure)


def _simulate_runs(
    coupled: CoupledSettings,
    runs: Mapping[str, RunSpec],
    host_settings: Settings,
    rows: Mapping[str, _Row],
) -> list[Section]:
    """Simulate `runs` in the host, add their metrics to `rows`, and return the comparison."""
    tasks = {name: run.experiment.data.task() for name, run in runs.items()}
    directories = {name: run.out / COUPLED_DIRECTORY for name, run in runs.items()}
    # Only a pair of runs shares plots, because the cost is quadratic in the number of runs.
    is_pair = len(runs) == 2 and "beside" in type(host_settings).model_fields
    for name, run in runs.items():
        log.info("Coupling %s", run.out)
        other_runs = [str(other.out) for other in runs.values() if other is not run]
        settings = (
            host_settings.model_copy(update={"beside": other_runs}) if is_pair else host_settings
        )
        rows[name].metrics |= tasks[name].simulate(
            load_model(run.out), coupled.days, coupled.seed, settings, directories[name]
        )
    figures = next(iter(tasks.values())).compare_coupled(directories) if tasks else {}
    return [Section("The coupled runs side by side", figures=figures)] if figures else []


def _plot_columns(study: Study, columns: Columns, rows: Mapping[str, _Row]) -> dict[str, Figure]:
    figures = {}
    for heading, key in columns.items():
        values = {name: row.get_bar_value(key) for name, row in rows.items()}
        if all(isinstance(value, str) for value in values.values()):
            continue
        if factors := study.factors:
            grouped_values = {}
            for name, value in values.items():
                group, _, color = name.rpartition("-")
                grouped_values[group, color] = value
            figures[heading] = plots.grouped_bars(
                grouped_values, heading, factors.groups, factors.colours
            )
        else:
            figures[heading] = plots.bars(values, heading)
    return figures


def _build_skill_sections(runs: Mapping[str, RunSpec]) -> list[Section]:
    """Return sections that compare the skill maps of `runs`, one for each target and grid."""
    maps_by_target_and_grid: dict[tuple[str, Grid], dict[str, np.ndarray]] = {}
    for name, run in runs.items():
        if (run.out / SKILL_FILE).exists():
            skill = xr.load_dataset(run.out / SKILL_FILE, engine="netcdf4")
            grid = Grid(skill["lat"].values, skill["lon"].values)
            for target, correlation in skill.data_vars.items():
                maps_by_target_and_grid.setdefault((str(target), grid), {})[name] = (
                    correlation.values
                )
    return [
        Section(
            f"Correlation of {target} in each pixel",
            figures={"Model against observations, in the test split": correlation_maps(grid, maps)},
        )
        for (target, grid), maps in maps_by_target_and_grid.items()
    ]
