"""A model scored on a user's files."""

import functools
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from zoo.core.errors import UserError, format_names
from zoo.core.settings import Settings
from zoo.core.signature import get_gap_filled_targets
from zoo.data.files import Piece, open_files, pieces
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.task import FileSettings, prepared_files
from zoo.data.task import Task, pair_in
from zoo.evaluation.findings import findings
from zoo.evaluation.map_scoring import score_maps
from zoo.evaluation.report import write_results
from zoo.evaluation.scoring import Scores, combined, score, score_chunk
from zoo.runtime.model import Model
from zoo.workflows.piecewise import piecewise


def evaluate_files(
    model: Model, task: Task, files: Sequence[str], settings: Settings, out: Path
) -> dict[str, float]:
    """Write metrics and a report into `out`, and return the metrics."""
    signature = model.signature
    if isinstance(settings, FileSettings):
        climatology = Climatology.restored(signature.climatology) if signature.climatology else None
        with prepared_files(signature, files, settings, targets=True) as (dataset, _):
            pairs = Pairs(dataset, signature.inputs, signature.targets, hide=True)
            climatology = climatology if climatology and climatology.covers(pairs.grid) else None
            found = findings("Scores", score_maps(model, pairs, climatology), "test")
    else:
        found = findings("Scores", _score_rows(model, task, files, settings), "test", task.headline)
    scores = found.pooled
    names = format_names(Path(file).name for file in files)
    if not scores.rows and get_gap_filled_targets(signature.inputs, signature.targets):
        raise UserError(
            f"Filling is scored with other days' gaps, and those of {names} never vary."
        )
    if not scores.rows:
        raise UserError(
            f"There is nothing to score in {names}: {scores.dropped_rows:,} {scores.unit} have "
            "gaps."
        )
    metrics = {
        **found.metrics,
        **task.derived(found.metrics, "test"),
        "data/dropped_rows": scores.dropped_rows,
    }
    summary = (
        f"Scored on {names}; {scores.dropped_rows:,} {scores.unit} with gaps were dropped. "
        f"{task.describe_labels(settings)} The model's training data: {model.signature.data}"
    )
    parts = [*found.summary, *found.details()]
    write_results(out, f"Evaluation on {names}", summary, parts, metrics)
    return metrics


def _score_rows(model: Model, task: Task, files: Sequence[str], settings: Settings) -> Scores:
    if type(task).label is not Task.label:
        return score(model, task, task.label(model.signature, files, settings))
    variables = (*model.signature.inputs, *model.signature.outputs)
    opener = functools.partial(open_files, files, [variable.name for variable in variables])
    jobs = list(enumerate(pieces(dataset := opener(), variables)))
    work = functools.partial(_score_piece, task)
    return combined(model, task, piecewise(work, model, dataset, jobs, "Scoring", opener))


def _score_piece(task: Task, model: Model, dataset: xr.Dataset, job: tuple[int, Piece]) -> Scores:
    number, piece = job
    return score_chunk(model, task, *pair_in(dataset.isel(piece), model.signature), number)
