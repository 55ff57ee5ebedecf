"""Rolling retraining: each year of a record is made by a model of the years before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr
from pydantic import Field

from zoo.config.experiment import Experiment
from zoo.config.run_spec import RunSpec
from zoo.core.errors import UserError
from zoo.core.filenames import MODEL_FILE
from zoo.core.files import compute_sha256, write_atomically, write_bytes, write_text
from zoo.core.schemas.run import format_run_config, read_run_config
from zoo.core.settings import Settings
from zoo.core.signature import FLAG_NAME, UNCERTAINTY_SUFFIX
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.reading import holders
from zoo.data.grids.source import Gridded
from zoo.data.splits import UNASSIGNED
from zoo.evaluation.record import TARGET, RecordScores
from zoo.evaluation.record_sections import record_sections
from zoo.evaluation.report import Table, write_results
from zoo.parallel.cache import map_cached
from zoo.runtime.images import ImageReader
from zoo.runtime.model import Model
from zoo.workflows.maps import predicted_parts, write_parts
from zoo.workflows.run_directory import write_config
from zoo.workflows.study import RunName
from zoo.workflows.train import fit

RECORD_FILE, MODELS, CLAIM_FILE, FORMAT_VERSION = "record.nc", "models", "rolling.yaml", 1
SCORES_FILE = "scores.nc"
VALIDATE_EVERY = 7  # of a window's maps; it shares no factor with 12
_MARKS = {
    "model_year": "the model that made this step is models/YEAR.onnx",
    "trained_from": "the first year that its model learnt from",
    "trained_until": "the last year that its model saw, in training or validation",
    "chose_the_model": "1 if this year served to choose the model's settings",
}


class Windows(Settings):
    years: int = Field(5, ge=1)  # the most that a model learns from
    trusted_until: int | None = None  # later targets neither train nor score
    chose_the_model: list[int] | None = None  # by default, the years of the validation split

    def trusts(self, year: int) -> bool:
        return self.trusted_until is None or year <= self.trusted_until


class Rolling(Settings):
    """A study whose runs are each retrained for every year."""

    title: str
    shared: list[str] = []
    runs: dict[RunName, list[str]] = Field(min_length=1)
    rolling: Windows


@dataclass(frozen=True)
class _Window:
    experiment: Experiment
    years: tuple[int, ...]
    files: str
    config: Mapping[str, Any] = field(repr=False)


def run_rolling(study: Rolling, runs: Mapping[str, RunSpec], out: Path) -> dict[str, Table]:
    """Each run's folder gets its record and its models, and `out` the scores of all."""
    for run in runs.values():
        if not isinstance(run.experiment.data, Gridded) or run.experiment.data.period != "monthly":
            raise UserError("A rolling study needs gridded data with data.period=monthly.")
        if len(run.experiment.data.targets) > 1 or {*runs} & {TARGET, "control", "bias_table"}:
            raise UserError("A rolling study needs one target, and no run named like a baseline.")
        run.experiment.check()
        _check_free(run, study)
    scores = {name: _make_record(run, study) for name, run in runs.items()}
    parts, metrics = record_sections(scores)
    origins = dict.fromkeys(_source(run.experiment).located().origin for run in runs.values())
    last = study.rolling.trusted_until
    summary = " ".join(origins) + f" Targets after {last} neither train nor score." * bool(last)
    write_results(out, study.title, summary, parts, metrics)
    return {parts[0].title: parts[0].table} if parts[0].table else {}


def windows_of(
    years: np.ndarray, observed: np.ndarray, plan: Windows
) -> dict[int, tuple[int, ...]]:
    """For each of `years` that has any, the latest earlier years with a trusted target."""
    trusted = [int(y) for y in np.unique(observed) if plan.trusts(y)]
    earlier = {int(year): [y for y in trusted if y < year] for year in np.unique(years)}
    return {year: tuple(own[-plan.years :]) for year, own in earlier.items() if own}


def _check_free(run: RunSpec, study: Rolling) -> None:
    if run.overwrite or not any(run.out.glob("[!.]*")):
        return
    stored_config = read_run_config(run.out / CLAIM_FILE) or {}
    stored_windows = stored_config.pop("rolling", None)
    if stored_windows != study.rolling.model_dump() or not run.matches_config(stored_config):
        raise UserError(
            f"{run.out} holds other results. Choose another out=, or add overwrite=true."
        )


def _make_record(run: RunSpec, study: Rolling) -> RecordScores:
    source, plan = _source(run.experiment), study.rolling
    samples = source.samples(lambda times: (np.zeros(len(times)), ""))
    record, target, observed = samples.record, samples.targets[0], samples.images["train"].times
    years = _years(record["time"].values)
    windows = windows_of(years, _years(observed), plan)
    if not windows:
        raise UserError("A rolling study needs a year with a trusted target, and a later year.")
    chose = (
        _validation_years(source, observed)
        if plan.chose_the_model is None
        else plan.chose_the_model
    )
    jobs = [
        _Window(run.experiment, own, _files_of(source, own), run.config) for own in windows.values()
    ]
    fitted = dict(
        zip(
            windows,
            map_cached(_fit_window, jobs, f"Windows of {run.out.name}", threads=1),
            strict=True,
        )
    )
    paths = {year: run.out / MODELS / f"{year}.onnx" for year in windows}
    for old in (run.out / RECORD_FILE, *run.out.glob(f"{MODELS}/[0-9][0-9][0-9][0-9].onnx")):
        old.unlink(missing_ok=True)
    claim = {**run.config, "rolling": plan.model_dump()}
    write_text(run.out / CLAIM_FILE, format_run_config(claim))
    for year, path in paths.items():
        write_bytes(path, fitted[year].load()[0])

    grid = samples.images["train"].grid
    scores = RecordScores(grid, target.name, target.units, chose)
    controls = [v for v in samples.inputs if v.name == source.control]
    truth = ImageReader(record, [target, *controls])
    attrs = {
        "model_sha256": " ".join(f"{year}:{compute_sha256(path)}" for year, path in paths.items())
    }

    def parts() -> Iterator[xr.Dataset]:
        for year, own in windows.items():
            steps = np.flatnonzero(years == year)
            made = predicted_parts(Model(paths[year]), record, slice(steps[0], steps[-1] + 1), {})
            part, known = xr.concat(list(made), "time"), truth.read(steps)
            series = {"model": part[target.name].values}
            if controls:
                bias = fitted[year].load()[1].at(part["time"].values, grid)[:, -1]
                series |= {"control": known[:, 1], "bias_table": known[:, 1] + bias}
            spread = (
                part[name].values if (name := target.name + UNCERTAINTY_SUFFIX) in part else None
            )
            trusted = plan.trusts(year)
            scores.add(
                part["time"].values,
                known[:, 0],
                series,
                part[FLAG_NAME].values,
                spread,
                trusted=trusted,
            )
            marks = zip(_MARKS.items(), (year, own[0], own[-1], year in chose), strict=True)
            yield part.assign(
                {
                    key: ("time", np.full(len(steps), v, np.int16), {"long_name": text})
                    for (key, text), v in marks
                }
            ).assign_attrs(attrs, format_version=FORMAT_VERSION)

    write_parts(parts(), Model(next(iter(paths.values()))), run.out / RECORD_FILE)
    with write_atomically(run.out / SCORES_FILE) as scratch:
        scores.dataset().to_netcdf(scratch, engine="netcdf4")
    return scores


def _validation_years(source: Gridded, times: np.ndarray) -> list[int]:
    first, after = source.split.validation_from, source.split.test_from
    if first and after:
        times = times[(times >= np.datetime64(first)) & (times < np.datetime64(after))]
    else:
        times = times[source.split_times(times)[0] == 1]
    return list(map(int, np.unique(_years(times))))


def _files_of(source: Gridded, years: tuple[int, ...]) -> str:
    """Those that a window reads, so that a new month leaves the earlier windows in the cache."""
    span = np.array([f"{years[0] - 1}-12-31", f"{years[-1] + 1}-01-02"], "datetime64[s]")
    return repr([holders(holding.parts, span) for holding in source.holdings.values()])


def _fit_window(job: _Window) -> tuple[bytes, Climatology]:
    def choose(times: np.ndarray) -> tuple[np.ndarray, str]:
        labels, inside = np.full(len(times), UNASSIGNED), np.isin(_years(times), job.years)
        if (count := inside.sum()) < 2:
            raise UserError(f"{job.years[0]} has one map to learn from. Start with a whole year.")
        labels[inside] = np.arange(count) % VALIDATE_EVERY == min(3, count - 1)
        # Months among the training ones resemble them, and would make intervals too narrow.
        if getattr(job.experiment.transform, "intervals", False) and len(job.years) > 2:
            labels[inside] = _years(times[inside]) == job.years[-1]
        return labels, f"{job.years[0]} to {job.years[-1]}"

    samples = _source(job.experiment).samples(choose)
    samples.valid_for["training_years"] = list(job.years)
    with TemporaryDirectory() as scratch:
        run = RunSpec(job.experiment, job.config, Path(scratch))
        write_config(run.out, run)
        fit(run, samples, run.out)
        # The baseline gets the validation months too.
        window = samples.record.isel(time=np.isin(_years(samples.record["time"].values), job.years))
        whole = Pairs(window, samples.inputs, samples.targets, hide=False)
        return (run.out / MODEL_FILE).read_bytes(), Climatology.of(
            whole, samples.valid_for.get("control")
        )


def _source(experiment: Experiment) -> Gridded:
    assert isinstance(experiment.data, Gridded)
    return experiment.data


def _years(times: np.ndarray) -> np.ndarray:
    return np.asarray(times.astype("datetime64[Y]").astype(int) + 1970)
