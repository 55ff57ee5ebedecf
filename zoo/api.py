"""The Python API. Each function calls the same workflow as the command of its name.

The workflows are imported on use, so that `zoo.pull` and `zoo.evaluate` do not load torch.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.catalog.download import pull_model
from zoo.catalog.loading import load_model
from zoo.core.errors import UserError
from zoo.core.progress import show_progress
from zoo.runtime.model import Model
from zoo.workflows.outcomes import Evaluation, Run

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from zoo.config.overrides import Override

type PathLike = str | os.PathLike[str]
type InMemoryData = pd.DataFrame | xr.Dataset
type Data = InMemoryData | PathLike | Sequence[PathLike]


def train(
    experiment: str,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: Data | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    config_dir: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Fit, export and score `experiment`, as `zoo train` does, and return the finished run.

    `overrides` holds config values by dotted key, such as {"model": "mlp", "recipe.epochs": 10}.
    `data` replaces `data.path`: a DataFrame, a Dataset, or paths. `out` is the run directory, by
    default a new one in `runs/`; repeating a call resumes it, and `overwrite` replaces another run
    there. `config_dir` adds your own configs. `progress` prints to standard error.
    """
    from zoo.workflows.planning import plan_runs

    config_directory = _to_path(config_dir)
    values = _collect_run_values(experiment, overrides, data, out, overwrite)
    with _start_job(values, config_directory, progress) as run_overrides:
        (spec,) = plan_runs([run_overrides], config_directory)

        from zoo.workflows.sweep import train_runs

        list(train_runs([spec]))
    return Run(spec.out)


def search(
    experiment: str,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: Data | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    config_dir: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Tune the settings of `experiment`, as `zoo search` does, and return the best trial's run.

    The parameters are those of `train`. `overrides` also takes keys such as "search.trials".
    """
    from zoo.workflows.search.driver import run_search
    from zoo.workflows.search.planning import plan_search

    config_directory = _to_path(config_dir)
    values = _collect_run_values(experiment, overrides, data, out, overwrite)
    with _start_job(values, config_directory, progress) as run_overrides:
        spec = plan_search(run_overrides, config_directory)
        run_search(spec)
    return Run(spec.base_run.out)


def evaluate(
    model: Model | Run | PathLike,
    data: Data,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Evaluation:
    """Score `model` on `data`, as `zoo evaluate` does, and return the scores.

    `model` is a Model, a Run, or anything that `zoo.load` takes. `data` is a DataFrame, a Dataset,
    or paths. `overrides` holds the command's settings, such as {"threads": 1}. The metrics and the
    report go to `out`, by default a new directory in `runs/`; `overwrite` replaces earlier ones.
    """
    from zoo.config.overrides import parse_settings
    from zoo.core.validation import validate_settings
    from zoo.systems.tasks import get_task
    from zoo.workflows.destinations import select_results_directory
    from zoo.workflows.evaluate import evaluate_files
    from zoo.workflows.model_options import load_with_settings

    directory = select_results_directory(_to_path(out), "evaluate", overwrite=overwrite)
    with _start_job(_check_overrides(overrides), None, progress) as other_overrides:
        settings = parse_settings(other_overrides)
        model = model.model if isinstance(model, Run) else model
        if isinstance(model, Model):
            settings = {"device": model.device, "tf32": model.tf32} | settings
        loaded = load_with_settings(model, settings)
        task = get_task(loaded.signature.task)
        file_settings = validate_settings(task.file_settings, settings)
        evaluate_files(loaded, task, _to_patterns(data), file_settings, directory)
    return Evaluation(directory)


def pull(
    name: str,
    registry: PathLike | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Model:
    """Download `name`, NAME or NAME@VERSION, as `zoo pull` does, and return it loaded.

    `registry` is a directory or a URL; by default ZOO_REGISTRY, then the built-in models. The
    files go to `out`, by default ./NAME; `overwrite` replaces another model there.
    """
    with show_progress(enabled=progress):
        location = os.fspath(registry) if registry else None
        directory, _ = pull_model(name, location, _to_path(out), overwrite=overwrite)
    return load_model(directory)


def _collect_run_values(
    experiment: str,
    overrides: Mapping[str, Any] | None,
    data: Data | None,
    out: PathLike | None,
    overwrite: bool,
) -> dict[str, Any]:
    """Return `overrides` with the other arguments of `train`, by their config keys."""
    from zoo.core.dotted_keys import flatten_keys

    overrides = _check_overrides(overrides)
    arguments: dict[str, Any] = {"experiment": experiment}
    if data is not None:
        arguments["data.path"] = _to_patterns(data)
    if out is not None:
        arguments["out"] = os.fspath(out)
    if overwrite:
        arguments["overwrite"] = True
    if repeated_keys := arguments.keys() & flatten_keys(overrides).keys():
        raise UserError(f"{min(repeated_keys)} is set both by an argument and in overrides.")
    return {**overrides, **arguments}


def _check_overrides(overrides: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if overrides is not None and not isinstance(overrides, Mapping):
        raise UserError(
            f'overrides must be a dict such as {{"model": "mlp"}}, not {type(overrides).__name__}.'
        )
    return overrides or {}


@contextmanager
def _start_job(
    values: Mapping[str, Any], config_directory: Path | None, progress: bool
) -> Iterator[list["Override"]]:
    """Show progress and use the cluster in `values`, if any. Yields the other overrides."""
    from zoo.config.cluster import build_cluster
    from zoo.config.overrides import make_literal_overrides, split_overrides
    from zoo.parallel.executor import use_cluster

    cluster_overrides, other_overrides = split_overrides(make_literal_overrides(values), "cluster")
    with show_progress(enabled=progress), ExitStack() as stack:
        if cluster_overrides:
            stack.enter_context(use_cluster(build_cluster(cluster_overrides, config_directory)))
        yield other_overrides


def _to_patterns(data: Data) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, list | tuple) and all(isinstance(item, str | os.PathLike) for item in data):
        return [os.fspath(item) for item in data]

    from zoo.data.in_memory import store_in_cache

    return [str(store_in_cache(data))]


def _to_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
