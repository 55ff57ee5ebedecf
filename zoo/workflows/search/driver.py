"""Running a search: first its trials, then the best trial as a run in the same directory."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.config.run_spec import RunSpec
from zoo.core.dotted_keys import flatten_keys, format_value
from zoo.core.errors import UserError, format_names
from zoo.core.filenames import CONFIG_FILE, METRICS_FILE, MODEL_FILE
from zoo.core.schemas.metrics import read_metrics
from zoo.core.schemas.search import SearchHistory, Trial, read_search_history, write_search_history
from zoo.core.settings import Settings
from zoo.data.samples import Samples
from zoo.parallel.cache import map_cached
from zoo.parallel.executor import has_cluster
from zoo.training.recipe import DivergedError
from zoo.workflows import run_directory
from zoo.workflows.coupled import COUPLED_DIRECTORY
from zoo.workflows.run_directory import RunDirectory
from zoo.workflows.search import summary
from zoo.workflows.search.sampler import PointSampler
from zoo.workflows.search.settings import SearchSettings
from zoo.workflows.search.space import SearchSpace
from zoo.workflows.search.trial import TrialJob, make_invalid_result
from zoo.workflows.train import train_run

SEARCH_DIRECTORY = "search"
RESULT_CACHE_DIRECTORY = ".results"  # for the completed trials of an incomplete batch
_REMEDY = "Choose another out=, or add overwrite=true."
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchSpec:
    """A search with `settings` over variants of the run `base_run`."""

    settings: SearchSettings
    base_run: RunSpec
    build_variant: Callable[[Mapping[str, Any]], RunSpec]  # replaces values at dotted keys
    host_settings: Settings | None = None  # for a coupled objective

    @cached_property
    def space(self) -> SearchSpace:
        """The search space, resolved against the config of `base_run`."""
        return SearchSpace(self.settings, self.base_run.config)

    @property
    def directory(self) -> Path:
        """The directory for the search history and the files of the trials."""
        return self.base_run.out / SEARCH_DIRECTORY

    def is_finished(self) -> bool:
        """Return whether the run directory already holds the best trial of this search."""
        history = None if self.base_run.overwrite else read_search_history(self.directory)
        if not history or history.settings != self._flatten_settings():
            return False
        if history.finished_for != self.settings.trials or not self._has_search_metrics():
            return False
        return RunDirectory(self.build_best_run(history.trials)).is_finished()

    def check(self) -> None:
        """Raise UserError for any problem that can be detected before the first trial."""
        task = self.base_run.experiment.data.task()
        if self.settings.coupled and not task.has_host:
            raise UserError(f"A {task.name} model has no host to run in. Remove search.coupled.")
        if self.base_run.experiment.process_group.size > 1:
            raise UserError(
                "A search runs its trials in parallel, each on one device. Drop devices and "
                "nodes, and use cluster=."
            )
        has_trials = bool(self.load_history().trials)
        has_model = (self.base_run.out / MODEL_FILE).exists()
        owns_directory = has_trials and (not has_model or self._has_search_metrics())
        RunDirectory(self.base_run).check_available(replaceable=owns_directory, resumable=False)
        for point in self.space.iter_boundary_points():
            self.build_variant(self.space.decode_point(point)).experiment.check()

    def load_history(self) -> SearchHistory:
        """Return the history to resume from, which is empty for a new or overwritten search.

        Raises UserError if `directory` holds unmanaged files or an incompatible search.
        """
        history = read_search_history(self.directory)
        settings = self._flatten_settings()
        if not history and (self.directory.is_file() or any(self.directory.glob("[!.]*"))):
            raise UserError(
                f"{self.directory} exists and does not belong to a search. Choose another out=."
            )
        if not history or not history.trials:
            return SearchHistory(settings=settings)
        keys = sorted(settings.keys() | history.settings.keys())
        changed_keys = [key for key in keys if settings.get(key) != history.settings.get(key)]
        has_excess_trials = len(history.trials) > self.settings.trials
        if self.base_run.overwrite and (changed_keys or has_excess_trials or history.finished_for):
            return SearchHistory(settings=settings)
        if changed_keys:
            raise UserError(
                f"{self.base_run.out} holds a search with other {format_names(changed_keys)}. "
                f"{_REMEDY}"
            )
        if has_excess_trials:
            raise UserError(
                f"{self.base_run.out} already holds {len(history.trials)} trials, which is more "
                f"than search.trials. {_REMEDY}"
            )
        return history

    def build_best_run(self, trials: Sequence[Trial]) -> RunSpec:
        """Return the run of the best of `trials`. Raises DivergedError if none has a score."""
        best_index = summary.find_best_index(self.settings, trials)
        if best_index is None:
            raise DivergedError(
                f"None of the {len(trials)} trials finished. The last: {trials[-1].reason}. "
                "Narrow search.space, or raise search.trials."
            )
        return self.build_variant(trials[best_index].values)

    def _has_search_metrics(self) -> bool:
        out = self.base_run.out
        return (out / METRICS_FILE).exists() and summary.TRIAL_COUNT_METRIC in read_metrics(out)

    def _flatten_settings(self) -> dict[str, Any]:
        search_values = self.settings.model_dump(mode="json", exclude={"trials"})
        return flatten_keys({**self.base_run.config, "search": search_values})


def run_search(spec: SearchSpec) -> dict[str, float]:
    """Run the remaining trials of `spec`, store the best one as a run, and return its metrics."""
    if spec.is_finished():
        return read_metrics(spec.base_run.out)
    spec.check()
    with run_directory.lock_directory(spec.directory):
        history = run_trials(spec)
        metrics = _finalize_best_trial(spec, history.trials)
        write_search_history(
            spec.directory, history.model_copy(update={"finished_for": spec.settings.trials})
        )
    return metrics


def run_trials(spec: SearchSpec) -> SearchHistory:
    """Run the remaining trials of `spec` in batches of `at_once`, and return the full history."""
    settings = spec.settings
    samples = spec.base_run.experiment.data.samples()
    history = spec.load_history()
    _, _, data_sha256 = samples.described
    if history.trials and history.data_sha256 != data_sha256 and not spec.base_run.overwrite:
        raise UserError(f"{spec.base_run.out} holds a search on other data. {_REMEDY}")
    trials = list(history.trials) if history.data_sha256 == data_sha256 else []
    if has_cluster() and settings.at_once == 1:
        log.info("Trials run sequentially. search.at_once=N runs N of them in parallel")
    while True:
        history = SearchHistory(settings=history.settings, data_sha256=data_sha256, trials=trials)
        write_search_history(spec.directory, history)
        batch_start = len(trials) // settings.at_once * settings.at_once
        batch_end = min(batch_start + settings.at_once, settings.trials)
        _remove_unused_trial_directories(spec, trials, batch_end)
        if len(trials) == settings.trials:
            shutil.rmtree(spec.directory / RESULT_CACHE_DIRECTORY, ignore_errors=True)
            return history
        new_points = _sample_new_points(spec, trials, batch_start, batch_end)
        if not new_points:
            log.info("The search space is exhausted after %d trials", len(trials))
            return history
        baseline_losses = [
            trial.losses for trial in trials[:batch_start] if trial.outcome == "finished"
        ]
        points_by_index = dict(enumerate(new_points, start=len(trials)))
        trials += _run_batch(spec, points_by_index, baseline_losses, samples)


def _remove_unused_trial_directories(
    spec: SearchSpec, trials: Sequence[Trial], batch_end: int
) -> None:
    """Keep only the directories of the best of `trials` and of pending ones before `batch_end`."""
    used_indices = list(range(len(trials), batch_end))
    best_index = summary.find_best_index(spec.settings, trials)
    if best_index is not None:
        used_indices.append(best_index)
    used_directories = {_get_trial_directory(spec, index) for index in used_indices}
    for directory in set(spec.directory.glob("trial-[0-9][0-9][0-9]*")) - used_directories:
        shutil.rmtree(directory)


def _sample_new_points(
    spec: SearchSpec, trials: Sequence[Trial], batch_start: int, batch_end: int
) -> list[dict[str, Any]]:
    """Return the points that complete the batch. Only earlier batches inform the sampler."""
    sampler = PointSampler(spec.settings, spec.space, trials[:batch_start])
    batch_points = [trial.point for trial in trials[batch_start:]]
    while batch_start + len(batch_points) < batch_end:
        point = sampler.sample_point(batch_points)
        if point is None:
            break
        batch_points.append(point)
    return batch_points[len(trials) - batch_start :]


def _run_batch(
    spec: SearchSpec,
    points: Mapping[int, dict[str, Any]],
    baseline_losses: list[list[float]],
    samples: Samples,
) -> list[Trial]:
    """Return a trial for each of `points`, whose keys are trial indices."""
    settings = spec.settings
    max_epochs = sum(recipe.epochs for recipe in spec.base_run.experiment.recipes)
    values = {index: spec.space.decode_point(point) for index, point in points.items()}
    jobs = {}
    results = {}
    for index, changes in values.items():
        overrides = " ".join(f"{key}={format_value(value)}" for key, value in changes.items())
        log.info("Trial %d of %d: %s", index + 1, settings.trials, overrides)
        try:
            jobs[index] = TrialJob(
                spec=spec.build_variant(changes),
                settings=settings,
                host_settings=spec.host_settings,
                baseline_losses=baseline_losses,
                max_epochs=max_epochs,
                work_directory=_get_trial_directory(spec, index),
                samples=samples,
            )
        except UserError as error:
            results[index] = make_invalid_result(error)
    if settings.at_once == 1:  # in this process, so that the trial's own jobs can use the workers
        results |= {index: job.run_trial() for index, job in jobs.items()}
    else:
        _, _, data_sha256 = samples.described
        cache = spec.directory / RESULT_CACHE_DIRECTORY / data_sha256[:12]
        stored_results = map_cached(
            TrialJob.run_trial, list(jobs.values()), "Trials", threads=1, cache=cache
        )
        for index, stored_result in zip(jobs, stored_results, strict=True):
            results[index] = stored_result.load(memory_map=False)
    trials = {
        index: Trial.model_validate({"point": point, "values": values[index], **results[index]})
        for index, point in points.items()
    }
    for index, trial in trials.items():
        log.info("Trial %d: %s", index + 1, summary.format_result(settings, trial))
    return list(trials.values())


def _finalize_best_trial(spec: SearchSpec, trials: Sequence[Trial]) -> dict[str, float]:
    """Store the best of `trials` as a run, reusing its checkpoints or cached fits."""
    run = spec.build_best_run(trials)
    best_index = summary.find_best_index(spec.settings, trials)
    assert best_index is not None
    work_directory = run.out / run_directory.UNFINISHED
    trial_directory = _get_trial_directory(spec, best_index)
    RunDirectory(run).prepare_work_directory()
    if trial_directory.exists():
        # An interrupted attempt may have left its logs.
        shutil.rmtree(work_directory / run_directory.LOGS, ignore_errors=True)
        ignore = shutil.ignore_patterns(COUPLED_DIRECTORY, CONFIG_FILE)
        shutil.copytree(trial_directory, work_directory, ignore=ignore, dirs_exist_ok=True)
    log.info("Trial %d has the best score", best_index + 1)
    return train_run(
        replace(run, overwrite=True),
        summary.build_sections(spec.settings, spec.space, trials),
        summary.compute_metrics(spec.settings, trials),
    )


def _get_trial_directory(spec: SearchSpec, index: int) -> Path:
    return spec.directory / f"trial-{index + 1:03}"
