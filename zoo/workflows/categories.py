"""One model for each category, fitted as jobs of the task map."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np

from zoo.config.experiment import Experiment
from zoo.core.errors import UserError
from zoo.core.filenames import CONFIG_FILE, MODEL_FILE
from zoo.core.files import write_text
from zoo.core.signature import Variable, count_columns
from zoo.data.categories import Category, columns_of, expand
from zoo.data.samples import Rows, Samples, Split
from zoo.evaluation.report import Section, Table
from zoo.export.routing import Part
from zoo.models.architecture import Architecture
from zoo.models.transform import TransformSettings
from zoo.parallel.cache import StoredResult, map_cached, store_value
from zoo.training.recipe import Recipe
from zoo.workflows import run_directory
from zoo.workflows.fitting import Fit, fit_one, rows_to_fit

FEWEST_ROWS, MOST_VALIDATION_ROWS, MOST_DIAGNOSES = 2, 200_000, 8
VALUES_SORTED_AT_ONCE = 2**23


@dataclass(frozen=True)
class _Chunk:
    stored: StoredResult[Rows]
    split: Split
    count: int

    def read(self, split: Split) -> Rows | None:
        return self.stored.load() if split == self.split else None


@dataclass(frozen=True)
class _Job:
    model: Architecture
    transform: TransformSettings
    recipe: Recipe
    seed: int
    device: str
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]
    chunks: tuple[_Chunk, ...]
    diagnose: bool
    libraries: tuple[str, ...]  # their versions
    experiment: Experiment = field(repr=False)
    work: Path = field(repr=False)


def fit_categories(
    experiment: Experiment, samples: Samples, work: Path
) -> tuple[list[Part], list[Section]]:
    categories = expand(experiment.categories, samples.inputs, samples.targets)
    fitted, jobs, table = [c for c in categories if c.constant is None], [], []
    most = rows_to_fit(experiment, samples)
    _check_partition(categories, samples, samples.drawn_blocks("train", most, experiment.seed))
    _check_single_values(experiment, samples)
    training = _sorted_out(fitted, samples, "train", most, experiment.seed)
    validation = _sorted_out(fitted, samples, "validation", MOST_VALIDATION_ROWS, 0)
    folder, recipe = (
        run_directory.get_checkpoint_directory(work, 0, samples.described[2]),
        experiment.recipe,
    )
    for number, category in enumerate(fitted):
        epochs = math.ceil(recipe.epochs * category.epochs_times)
        jobs.append(
            _Job(
                experiment.model,
                experiment.transform,
                recipe.model_copy(update={"epochs": epochs}),
                experiment.seed + number,
                experiment.device,
                category.inputs,
                category.targets,
                (*training[number], *validation[number]),
                number < MOST_DIAGNOSES,
                tuple(map(metadata.version, ("torch", "pytorch-lightning", "onnx", "skl2onnx"))),
                experiment,
                folder / str(number),
            )
        )
        count = sum(chunk.count for chunk in training[number])
        sizes = count, count_columns(category.inputs), count_columns(category.targets)
        table.append([category.name, *(f"{size:,}" for size in sizes)])
    stored = map_cached(_fit_category, jobs, "Categories", threads=1)
    results = [each.load(memory_map=False) for each in stored]
    files = {category.name: content for category, (content, _) in zip(fitted, results, strict=True)}
    figures = {
        f"{category.name}: {caption}": figure
        for category, (_, diagnosis) in zip(fitted, results, strict=True)
        for section in diagnosis
        for caption, figure in list(section.figures.items())[:1]
    }
    section = Section(
        "Categories",
        "Each has a model of its own.",
        Table(["Category", "Training rows", "Inputs", "Outputs"], table),
        figures,
    )
    return [(category, files.get(category.name)) for category in categories], [section]


def _check_partition(categories: list[Category], samples: Samples, blocks: Iterable[Rows]) -> None:
    in_none, in_several = Counter[str](), Counter[str]()
    for x, _ in blocks:
        counts: dict[str, np.ndarray] = {}
        for category in categories:
            name = category.targets[0].name
            counts[name] = counts.get(name, 0) + category.holds(x, samples.inputs).astype(int)
        for name, count in counts.items():
            in_none[name] += int((count == 0).sum())
            in_several[name] += int((count > 1).sum())
    for name in in_none + in_several:
        raise UserError(
            f"For {name!r}, {in_none[name]:,} training rows are in no category and "
            f"{in_several[name]:,} in several. The choices on each axis must cover every row once."
        )


def _check_single_values(experiment: Experiment, samples: Samples) -> None:
    for axis, values in experiment.categories.items():
        if isinstance(values, list) and len(set(values)) == 1:
            found = next(variable for variable in samples.described[0] if variable.name == axis)
            if (np.array([found.minimum, found.maximum]) != np.float32(values[0])).any():
                raise UserError(
                    f"categories.{axis} lists only {values[0]:g}, and the rows hold other values "
                    "too. List them all, or set it to []."
                )


def _sorted_out(
    categories: list[Category], samples: Samples, split: Split, most: int, seed: int
) -> list[list[_Chunk]]:
    """Each category's own rows and columns, filed in one pass over the split."""
    filed: list[list[_Chunk]] = [[] for _ in categories]
    waiting: list[Rows] = []

    def file_waiting() -> None:
        x, y = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        for category, chunks in zip(categories, filed, strict=True):
            if len(members := np.flatnonzero(category.holds(x, samples.inputs))):
                own = Rows(
                    x[members].take(columns_of(category.inputs, samples.inputs), axis=1),
                    y[members].take(columns_of(category.targets, samples.targets), axis=1),
                )
                chunks.append(_Chunk(store_value(own), split, len(members)))

    for rows in samples.drawn_blocks(split, most, seed):
        waiting.append(Rows(*map(np.array, rows)))  # a view would keep its whole chunk
        if sum(x.size + y.size for x, y in waiting) >= VALUES_SORTED_AT_ONCE:
            file_waiting()
    if waiting:
        file_waiting()
    for category, chunks in zip(categories, filed, strict=True):
        if (count := sum(chunk.count for chunk in chunks)) < FEWEST_ROWS:
            raise UserError(
                f"The category {category.name} has {count} {split} rows. Give more data, "
                "change the split, or use fewer categories."
            )
    return filed


def _fit_category(job: _Job) -> tuple[bytes, list[Section]]:
    samples = Samples(job.inputs, job.targets, job.chunks, "", "")
    experiment = job.experiment.model_copy(update={"recipe": job.recipe, "seed": job.seed})
    write_text(job.work / CONFIG_FILE, repr(job))
    _, diagnosis = fit_one(Fit(experiment, {}, job.work, guards=False), samples)
    return (job.work / MODEL_FILE).read_bytes(), diagnosis if job.diagnose else []
