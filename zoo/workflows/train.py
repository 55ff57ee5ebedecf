"""A run: fit, export, and score the exported file."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from zoo.catalog.loading import load_model
from zoo.catalog.registry import locate_model
from zoo.config.run_spec import RunSpec
from zoo.core.dotted_keys import flatten_keys
from zoo.core.errors import UserError
from zoo.core.filenames import MODEL_FILE
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.source import MapSamples
from zoo.data.samples import Samples
from zoo.evaluation.report import Section
from zoo.export.rebuild import MOST_TYPICAL_IMAGES, MOST_TYPICAL_ROWS, Export, rebuild
from zoo.export.routing import export_routed
from zoo.workflows.categories import fit_categories
from zoo.workflows.fitting import (
    Fit,
    fit_one,
    parity_rows,
    signature_of,
    some_maps,
    without_folders,
)
from zoo.workflows.results import score_run
from zoo.workflows.run_directory import RunDirectory

log = logging.getLogger(__name__)


def check_run(spec: RunSpec) -> None:
    """Raise UserError for any failure of `spec` that can be detected before training."""
    RunDirectory(spec).check_available()
    spec.experiment.check()


def train_run(
    run: RunSpec, appendix: Sequence[Section] = (), more_metrics: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Fill the directory of `run`, and return its metrics. A search adds the other arguments."""
    with RunDirectory(run).open() as work:
        samples = run.experiment.data.samples()
        counts = ", ".join(f"{count:,} {split}" for split, count in samples.counts.items())
        log.info(
            "%s: %s; split: %s; %s dropped for gaps",
            "Pixels" if isinstance(samples, MapSamples) else "Rows",
            counts,
            samples.split_rule,
            samples.dropped_rows,
        )
        samples, climatology, diagnosis = fit(run, samples, work)
        return score_run(
            run.experiment, samples, climatology, [*diagnosis, *appendix], more_metrics or {}, work
        )


def fit(
    run: RunSpec, samples: Samples, work: Path
) -> tuple[Samples, Climatology | None, list[Section]]:
    """Write the model file into `work`. Further rounds may have added to the samples returned."""
    climatology = (
        Climatology.of(samples.images["train"], samples.valid_for.get("control"))
        if isinstance(samples, MapSamples)
        else None
    )
    job = Fit(run.experiment, run.config, work, climatology, run.on_epoch)
    experiment, file = run.experiment, work / MODEL_FILE
    diagnosis: list[Section] = []
    if experiment.weights:
        _check_weights(experiment.weights, run, samples)
    elif experiment.categories:
        parts, diagnosis = fit_categories(experiment, samples, work)
        export_routed(parts, signature_of(job, samples), parity_rows(samples), file)
    else:
        samples, diagnosis = fit_one(job, samples)
    if experiment.weights or experiment.export != Export():
        log.info("Exporting in %s", experiment.export.precision)
        rebuild(
            locate_model(experiment.weights or file),
            file,
            experiment.export,
            *_typical_and_other(samples),
        )
    return samples, climatology, diagnosis


def _check_weights(weights: str, run: RunSpec, samples: Samples) -> None:
    """On other data or another split, the test rows might be ones that it trained on."""
    signature = load_model(weights).signature
    theirs = flatten_keys(signature.provenance.get("config", {}).get("data", {}))
    ours = flatten_keys(without_folders(dict(run.config["data"])))
    differing = [key for key, value in theirs.items() if ours.get(key) != value]
    # Generated data follows from its settings, and later rounds add to it.
    same_rows = (
        not run.experiment.data.files()
        or signature.provenance.get("data_sha256") == samples.described[2]
    )
    if differing or not theirs or not same_rows:
        cause = f"data.{differing[0]}={theirs[differing[0]]}" if differing else "other data"
        raise UserError(
            f"weights={weights} was trained with {cause}. Repeat the command that trained it, or "
            "use zoo export and zoo evaluate."
        )


def _typical_and_other(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(samples, MapSamples):
        training, validation = samples.images["train"], samples.images["validation"]
        return some_maps(training, MOST_TYPICAL_IMAGES).x, some_maps(validation).x
    return samples.draw("train", MOST_TYPICAL_ROWS).x, parity_rows(samples).x
