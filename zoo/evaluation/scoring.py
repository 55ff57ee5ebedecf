"""Scoring a model file on rows, beside the trivial baseline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from zoo.core.signature import get_column_statistics
from zoo.data.task import Task
from zoo.evaluation.metrics import Moments
from zoo.runtime.model import Model

MOST_POINTS = 20_000  # kept for each scatter plot
MEAN_NOTE = "The baseline always predicts the training mean."
CLIMATOLOGY_NOTE = "The baseline is climatology: each pixel's training mean in that calendar month."


@dataclass
class Scores:
    """By quantity."""

    baseline_note: str = MEAN_NOTE
    unit: str = "rows"
    model: dict[str, Moments] = field(default_factory=lambda: defaultdict(Moments))
    baseline: dict[str, Moments] = field(default_factory=lambda: defaultdict(Moments))
    units: dict[str, str] = field(default_factory=dict)
    points: dict[str, np.ndarray] = field(default_factory=dict)  # [n, (reference, predicted, lot)]
    summary: dict[str, float] = field(default_factory=dict)
    rows: int = 0
    dropped_rows: int = 0
    flagged_rows: int = 0
    _lots: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(
        self,
        name: str,
        units: str,
        truth: np.ndarray,
        ours: np.ndarray,
        baseline: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        """Values [rows, levels] without gaps."""
        self.units[name] = units
        self.model[name].add(truth, ours, levels=True, weights=weights)
        if baseline is not None:
            self.baseline[name].add(truth, baseline.reshape(truth.shape), weights=weights)
        lots = self._lots.random(truth.size)
        self._keep(name, np.column_stack([truth.ravel(), ours.ravel(), lots]))

    def merge(self, other: "Scores") -> None:
        """Take in the scores of further rows."""
        self.rows += other.rows
        self.dropped_rows += other.dropped_rows
        self.flagged_rows += other.flagged_rows
        self.units |= other.units
        for ours, theirs in ((self.model, other.model), (self.baseline, other.baseline)):
            for name, moments in theirs.items():
                ours[name].merge(moments)
        for name, points in other.points.items():
            self._keep(name, points)

    def _keep(self, name: str, points: np.ndarray) -> None:
        """The points with the lowest random lots are a uniform draw from all chunks."""
        kept = self.points.get(name, points[:0])
        if len(kept) == MOST_POINTS:
            points = points[points[:, 2] < kept[:, 2].max()]
        points = np.vstack([kept, points])
        if len(points) > MOST_POINTS:
            points = points[points[:, 2].argpartition(MOST_POINTS)[:MOST_POINTS]]
        self.points[name] = points

    def metrics(self, split: str) -> dict[str, float]:
        flat: dict[str, float] = {f"{split}/rows": self.rows}
        flat[f"{split}/out_of_range_fraction"] = self.flagged_rows / max(1, self.rows)
        flat |= {f"{split}/{name}": value for name, value in self.summary.items()}
        for prefix, by_quantity in ((split, self.model), (f"baseline/{split}", self.baseline)):
            for quantity, moments in by_quantity.items():
                flat |= {f"{prefix}/{quantity}/{k}": v for k, v in moments.scores().items()}
        return flat


def score(model: Model, task: Task, chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Scores:
    """Chunks are inputs and true outputs, [rows, columns]. Rows with gaps are only counted."""
    parts = (score_chunk(model, task, x, y, number) for number, (x, y) in enumerate(chunks))
    return combined(model, task, parts)


def score_chunk(model: Model, task: Task, x: np.ndarray, y: np.ndarray, number: int) -> Scores:
    signature = model.signature
    complete = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    x, y = x[complete], y[complete]
    predicted, *flags = model.run(x)
    scores = Scores(
        rows=len(x),
        dropped_rows=len(complete) - len(x),
        flagged_rows=int(np.count_nonzero(flags)),
        _lots=np.random.default_rng(number),
    )
    truth = task.quantities(signature, x, y)
    has_mean = all(variable.mean for variable in signature.outputs)
    means = get_column_statistics(signature.outputs, "mean") if has_mean else None
    trivial = task.quantities(signature, x, np.broadcast_to(means, y.shape)) if means else {}
    for name, ours in task.quantities(signature, x, predicted).items():
        baseline = trivial[name].values if trivial else None
        scores.add(name, ours.units, truth[name].values, ours.values, baseline)
    return scores


def combined(model: Model, task: Task, parts: Iterable[Scores]) -> Scores:
    scores = Scores()
    for part in parts:
        scores.merge(part)
    r2 = {name: moments.scores().get("r2", 0.0) for name, moments in scores.model.items()}
    scores.summary = task.summary(model.signature, r2)
    return scores
