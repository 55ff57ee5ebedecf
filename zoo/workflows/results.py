"""The end of a run: its exported file scored, its report, and its maps."""

import logging
from collections.abc import Mapping
from pathlib import Path

import yaml

from zoo.config.experiment import Experiment
from zoo.core.filenames import MAPS_FILE, MODEL_FILE, SKILL_FILE
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.source import MapSamples
from zoo.data.samples import Samples, Split
from zoo.data.task import Task
from zoo.evaluation import sections
from zoo.evaluation.findings import Findings, findings
from zoo.evaluation.map_scoring import MapScores, score_maps
from zoo.evaluation.report import Section, Table, write_results
from zoo.evaluation.scoring import Scores, score
from zoo.runtime.model import Model
from zoo.workflows.maps import write_maps, write_skill

log = logging.getLogger(__name__)


def score_split(
    model: Model, task: Task, samples: Samples, climatology: Climatology | None, split: Split
) -> tuple[Findings, Scores | MapScores]:
    title = f"{split.capitalize()} scores"
    if isinstance(samples, MapSamples):
        maps = score_maps(model, samples.images[split], climatology)
        return findings(title, maps, split), maps
    rows = score(model, task, samples.blocks(split))
    return findings(title, rows, split, task.headline), rows


def score_run(
    experiment: Experiment,
    samples: Samples,
    climatology: Climatology | None,
    diagnosis: list[Section],
    more_metrics: Mapping[str, float],
    work: Path,
) -> dict[str, float]:
    log.info("Scoring the exported file")
    model, task = Model(work / MODEL_FILE), experiment.data.task()

    test, test_scores = score_split(model, task, samples, climatology, "test")
    if isinstance(test_scores, MapScores):
        write_skill(model, test_scores, work / SKILL_FILE)
    validation, _ = score_split(model, task, samples, climatology, "validation")
    timing = task.race(model)
    missing = samples.missing() if isinstance(samples, MapSamples) else {}
    metrics = {
        **test.metrics,
        **validation.metrics,
        **task.derived(test.metrics, "test"),
        **task.derived(validation.metrics, "validation"),
        "train/rows": experiment.count_training_rows(samples, experiment.recipes[-1]),
        "data/dropped_rows": samples.dropped_rows,
        **{f"data/{name}/missing_{unit}": count for (name, unit), count in missing.items()},
        "export/parity_error": model.signature.provenance["parity_error"],
        "export/bytes": model.path.stat().st_size,
        **(timing.metrics() if timing else {}),
    }
    metrics |= {key: value for key, value in more_metrics.items() if key not in metrics}
    facts = [
        [f"Training {test.pooled.unit}", f"{metrics['train/rows']:,}"],
        [f"{test.pooled.unit.capitalize()} dropped for gaps", f"{samples.dropped_rows:,}"],
        *([f"Missing {unit} of {name}", f"{count:,}"] for (name, unit), count in missing.items()),
        ["File size", f"{metrics['export/bytes'] / 1e6:.3g} MB"],
        ["Largest export error, of an output's spread", f"{metrics['export/parity_error']:.1e}"],
    ]
    config = yaml.safe_dump(
        model.signature.provenance["config"], sort_keys=False, allow_unicode=True
    )
    parts = [
        *test.summary,
        *([sections.speed(timing)] if timing else []),
        *test.details(),
        *diagnosis,
        *validation.summary,
        Section("Data and file", table=Table(["", "Value"], facts)),
        Section("Config", code=config),
    ]
    if isinstance(samples, MapSamples) and samples.mapped:
        log.info("Writing %s", MAPS_FILE)
        write_maps(model, samples.record, work / MAPS_FILE, samples.mapped)
    title = f"{experiment.name}: {type(experiment.model).__name__}"
    write_results(work, title, f"{samples.origin} Split: {samples.split_rule}.", parts, metrics)
    return metrics
