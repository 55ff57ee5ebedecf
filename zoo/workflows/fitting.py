"""One model, from its samples to its file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch

from zoo.config.experiment import Experiment
from zoo.core.filenames import MODEL_FILE
from zoo.core.signature import Signature, count_columns
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.source import MapSamples
from zoo.data.samples import Rows, Samples
from zoo.evaluation import sections
from zoo.evaluation.report import Section
from zoo.export import parity
from zoo.export.pipeline import export_estimators, export_network
from zoo.models.architecture import Estimator, Network, OnMaps
from zoo.models.scaling import Scaled
from zoo.models.transform import Physical, Transform
from zoo.runtime.model import Model
from zoo.training.recipe import Watcher
from zoo.workflows import run_directory

VALUES_FOR_STATISTICS, ROWS_FOR_PRUNING = 2**26, 20_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    experiment: Experiment
    config: Mapping[str, Any]  # for the file's provenance
    work: Path  # gets the model file, checkpoints and logs
    climatology: Climatology | None = None
    on_epoch: Watcher | None = None
    guards: bool = True


def fit_one(fit: Fit, samples: Samples) -> tuple[Samples, list[Section]]:
    """Further rounds may have added to the samples returned."""
    architecture = fit.experiment.model
    if isinstance(architecture, Network):
        return _train_network(fit, architecture, samples)
    assert isinstance(architecture, Estimator)
    return samples, _train_estimators(fit, architecture, samples)


def _train_network(
    fit: Fit, architecture: Network, samples: Samples
) -> tuple[Samples, list[Section]]:
    from zoo.training.networks import Training, train_network  # Lightning takes seconds to import

    experiment, work = fit.experiment, fit.work
    transform = _transform(experiment, samples)
    torch.manual_seed(experiment.seed)
    network = architecture.build(len(transform.feature_names), len(transform.target_names))
    maps = experiment.get_map_pairs(samples)
    if maps and maps["train"].grid.is_global and isinstance(network, OnMaps):
        network.wrap()
        transform.facts["wraps_round_the_globe"] = True
    model, histories = Physical(transform, network), []
    for number, recipe in enumerate(experiment.recipes):
        if number:
            samples = experiment.data.revisit(samples, Model(work / MODEL_FILE), number)
        signature = signature_of(fit, samples, transform)
        checkpoints = run_directory.get_checkpoint_directory(
            work, number, signature.provenance["data_sha256"]
        )
        logs = work / run_directory.LOGS
        job = Training(
            samples,
            recipe,
            experiment.seed + number,
            checkpoints,
            logs,
            maps,
            experiment.process_group,
            fit.on_epoch,
        )
        histories.append(train_network(model, job))
        log.info("Exporting")
        sample = some_maps(maps["validation"]) if maps else parity_rows(samples)
        export_network(model, signature, sample, work / MODEL_FILE, guards=fit.guards)
    return samples, [sections.learning(histories)]


def _train_estimators(fit: Fit, architecture: Estimator, samples: Samples) -> list[Section]:
    from zoo.training.estimators import fit_estimators, prune_forests  # slow to import

    experiment, work = fit.experiment, fit.work
    most = rows_to_fit(experiment, samples)
    architecture.check_size(most, count_columns(samples.targets))
    transform = _transform(experiment, samples)
    rows = samples.draw("train", most, experiment.seed)
    estimators = fit_estimators(architecture, transform, rows, experiment.seed)
    if (budget := experiment.recipe.error_budget) is not None:
        validation = samples.draw("validation", ROWS_FOR_PRUNING)
        estimators = prune_forests(estimators, transform, validation, budget)
    log.info("Exporting")
    signature = signature_of(fit, samples, transform)
    export_estimators(
        transform, estimators, signature, parity_rows(samples), work / MODEL_FILE, guards=fit.guards
    )

    headline = experiment.data.task().headline
    by_name = dict(zip(transform.target_names, estimators, strict=True))
    shown = sections.headline_first(by_name, headline)[: sections.MOST_PLOTS]
    shares = {name: architecture.importances(by_name[name].load()) for name in shown}
    known = {name: share for name, share in shares.items() if share is not None}
    return [sections.importance(known, transform.feature_names, headline)] if known else []


def rows_to_fit(experiment: Experiment, samples: Samples) -> int:
    """It says so, if they are fewer than the user would expect."""
    rows = experiment.count_training_rows(samples)
    if rows < samples.drawn_count("train", experiment.recipe.max_rows):
        log.info(
            "Fitting on a uniform draw of %s of the %s training rows, since scikit-learn holds "
            "them in memory. recipe.memory_gib allows more, and a network streams them all.",
            f"{rows:,}",
            f"{samples.counts['train']:,}",
        )
    return rows


def _transform(experiment: Experiment, samples: Samples) -> Transform:
    columns = count_columns(samples.inputs + samples.targets)
    most = VALUES_FOR_STATISTICS // columns
    # A cap on the rows must not thin the statistics of single cells.
    if not isinstance(samples, MapSamples):
        most = min(most, experiment.count_training_rows(samples))
        if isinstance(experiment.model, Network):  # statistics take copies, in float64
            most = min(most, experiment.recipe.rows_in_memory(columns, network=True) // 3)
    x, y = map(torch.from_numpy, samples.draw("train", most, experiment.seed))
    inputs, targets, _ = samples.described
    transform = experiment.transform.build(inputs, targets, x, y)
    if transform.is_scaled:
        return transform
    return Scaled(transform, experiment.model.scaling(transform.features(x)), x, y)


def parity_rows(samples: Samples) -> Rows:
    return samples.draw("validation", parity.MOST_ROWS)


def some_maps(pairs: Pairs, most: int = parity.MOST_IMAGES) -> Rows:
    """Spread over the whole period."""
    return pairs.read(np.linspace(0, len(pairs) - 1, min(len(pairs), most)).astype(int))


def signature_of(fit: Fit, samples: Samples, transform: Transform | None = None) -> Signature:
    inputs, outputs, fingerprint = samples.described
    return Signature(
        inputs,
        outputs + (transform.extra_outputs if transform else ()),
        layout="grid" if fit.climatology else "rows",
        climatology=fit.climatology.stored() if fit.climatology else {},
        task=fit.experiment.data.task().name,
        data=samples.origin,
        valid_for=samples.valid_for | (transform.facts if transform else {}),
        provenance={
            "config": without_folders(dict(fit.config)),
            "seed": fit.experiment.seed,
            "data_sha256": fingerprint,
        },
    )


def without_folders(value: Any, *, is_path: bool = False) -> Any:
    """Model files and reports get shared, and a folder's name can give away a user's."""
    if isinstance(value, dict):
        return {k: without_folders(v, is_path=k in ("path", "root")) for k, v in value.items()}
    if isinstance(value, list):
        return [without_folders(item, is_path=is_path) for item in value]
    if isinstance(value, str) and (is_path or PurePosixPath(value).is_absolute()):
        return PureWindowsPath(value).name  # which splits at both kinds of slash
    return value
