"""The trials of a search as metrics, a table and plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.core.dotted_keys import format_value
from zoo.core.schemas.search import Trial
from zoo.evaluation import plots
from zoo.evaluation.report import Section, Table
from zoo.workflows.search.settings import SearchSettings
from zoo.workflows.search.space import SearchSpace

TRIAL_COUNT_METRIC = "search/trials"
_GOAL_DESCRIPTIONS = {"min": "the lowest", "max": "the highest", "zero": "the smallest absolute"}
# The marker and color of each outcome that has no score.
_UNSCORED_STYLES = {
    "pruned": ("v", plots.GREY),
    "diverged": ("x", "#b2182b"),
    "invalid": ("s", "black"),
}


def find_best_index(settings: SearchSettings, trials: Sequence[Trial]) -> int | None:
    """Return the index of the best of `trials` under `settings`, or None if none has a score."""
    losses_with_indices = [
        (settings.compute_loss(trial.score), index)
        for index, trial in enumerate(trials)
        if trial.score is not None
    ]
    return min(losses_with_indices)[1] if losses_with_indices else None


def format_result(settings: SearchSettings, trial: Trial) -> str:
    """Return the score of `trial` on `settings.objective`, or the reason why it has none."""
    if trial.score is not None:
        return f"{settings.objective} {trial.score:.4g}"
    return trial.reason or f"pruned after {len(trial.losses)} epochs"


def compute_metrics(settings: SearchSettings, trials: Sequence[Trial]) -> dict[str, float]:
    """Return the outcome counts and total cost of `trials`, and the best score under `settings`."""
    best_index = find_best_index(settings, trials) or 0
    score = trials[best_index].score or 0.0
    metrics: dict[str, float] = {TRIAL_COUNT_METRIC: len(trials)}
    for outcome in _UNSCORED_STYLES:
        metrics[f"search/{outcome}"] = sum(trial.outcome == outcome for trial in trials)
    metrics["search/best_trial"] = best_index + 1
    metrics["search/objective"] = score
    if not settings.coupled:
        metrics[settings.objective] = score
    metrics["search/epochs"] = sum(len(trial.losses) for trial in trials)
    metrics["search/seconds"] = sum(trial.seconds for trial in trials)
    metrics["search/cpu_seconds"] = sum(trial.cpu_seconds for trial in trials)
    return metrics


def build_table(settings: SearchSettings, trials: Sequence[Trial]) -> Table:
    """Return a table with a row for each of `trials`, which marks the best under `settings`."""
    best_index = find_best_index(settings, trials)
    rows = [
        [
            str(index + 1),
            *map(format_value, trial.values.values()),
            "–" if trial.score is None else f"{trial.score:.4g}",
            "winner" if index == best_index else trial.outcome,
            str(len(trial.losses) or "–"),
            f"{trial.seconds:.1f}",
        ]
        for index, trial in enumerate(trials)
    ]
    return Table(["Trial", *trials[0].values, "Objective", "Outcome", "Epochs", "Seconds"], rows)


def build_sections(
    settings: SearchSettings, space: SearchSpace, trials: Sequence[Trial]
) -> list[Section]:
    """Return the report sections for `trials` under `settings`, with a plot per key of `space`."""
    metrics = compute_metrics(settings, trials)
    best_index = int(metrics["search/best_trial"]) - 1
    coupled = settings.coupled
    coupling = f", coupled for {coupled.days} days with seed {coupled.seed}" if coupled else ""
    epochs = f"{metrics['search/epochs']:,} epochs and " if metrics["search/epochs"] else ""
    text = (
        f"Trial {best_index + 1} of {len(trials)} has "
        f"{_GOAL_DESCRIPTIONS[settings.resolve_goal()]} {settings.objective}{coupling}, and is the "
        f"model of this report. The {settings.sampler} sampler's trials took "
        f"{epochs}{metrics['search/seconds']:,.0f} seconds. No other trial was scored on the test "
        "split."
    )
    for number, trial in enumerate(trials, start=1):
        if trial.reason:
            text += f" Trial {number}: {trial.reason}."
    figures = {"Each trial, and the best so far": _plot_progress(settings, trials, best_index)}
    if trials[best_index].losses:
        figures["Each trial's learning curve"] = _plot_learning_curves(trials, best_index)
    for key in space.distributions:
        figures[f"The objective against {key}"] = _plot_slice(
            settings, space, key, trials, best_index
        )
    return [Section("Search", text, build_table(settings, trials), figures)]


def _plot_progress(settings: SearchSettings, trials: Sequence[Trial], best_index: int) -> Figure:
    figure, (axes,) = plots.new_figure(4.2, 3.4)
    numbers = range(1, len(trials) + 1)
    best_indices = (find_best_index(settings, trials[:number]) for number in numbers)
    best_scores = [None if index is None else trials[index].score for index in best_indices]
    axes.step(
        numbers, np.array(best_scores, dtype=float), where="post", color=plots.ORANGE, linewidth=1
    )
    _plot_scores(axes, settings, trials, list(numbers), best_index)
    axes.set(xlabel="Trial")
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8, columnspacing=0.5)
    return figure


def _plot_slice(
    settings: SearchSettings, space: SearchSpace, key: str, trials: Sequence[Trial], best_index: int
) -> Figure:
    figure, (axes,) = plots.new_figure(4.2, 3.4)
    if getattr(space.distributions[key], "log", False):
        plots.log_axis(axes, "x")
    _plot_scores(axes, settings, trials, [trial.point[key] for trial in trials], best_index)
    if choices := space.get_choices(key):
        labels = [plots.literal(format_value(choice)[:24]) for choice in choices]
        axes.set_xticks(range(len(labels)), labels, rotation=20, ha="right", fontsize=8)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.set(xlabel=plots.literal(key))
    return figure


def _plot_scores(
    axes: Axes, settings: SearchSettings, trials: Sequence[Trial], x: list[Any], best_index: int
) -> None:
    """Plot the scores of `trials` against `x`. Trials without a score go on the upper edge."""
    scores = np.array([trial.score for trial in trials], dtype=float)
    if plots.spans_decades(scores):
        plots.log_axis(axes, "y")
    axes.plot(x, scores, "o", color=plots.BLUE, markersize=4, label="Finished")
    axes.plot(
        x[best_index], scores[best_index], "*", color=plots.ORANGE, markersize=13, label="Winner"
    )
    edge_style: dict[str, Any] = {
        "transform": axes.get_xaxis_transform(),
        "clip_on": False,
        "ms": 5,
    }
    for outcome, (marker, color) in _UNSCORED_STYLES.items():
        edge_x = [value for value, trial in zip(x, trials, strict=True) if trial.outcome == outcome]
        if edge_x:
            edge_y = [1] * len(edge_x)
            axes.plot(edge_x, edge_y, marker, color=color, label=outcome.capitalize(), **edge_style)
    axes.set(ylabel=plots.literal(settings.objective))
    axes.margins(y=0.12)


def _plot_learning_curves(trials: Sequence[Trial], best_index: int) -> Figure:
    figure, (axes,) = plots.new_figure(4.2, 3.4)
    for trial in trials:
        _, color = _UNSCORED_STYLES.get(trial.outcome, ("", plots.BLUE))
        axes.plot(range(1, len(trial.losses) + 1), trial.losses, color=color, linewidth=0.7)
    best_losses = trials[best_index].losses
    axes.plot(range(1, len(best_losses) + 1), best_losses, color=plots.ORANGE, linewidth=2)
    if min(loss for trial in trials for loss in trial.losses) > 0:  # a likelihood can be negative
        plots.log_axis(axes, "y")
        # The losses of a diverging trial would flatten the other curves.
        axes.set_ylim(top=min(axes.get_ylim()[1], 100 * max(best_losses)))
    axes.set(xlabel="Epoch", ylabel="Validation loss")
    axes.locator_params(axis="x", integer=True)
    return figure
