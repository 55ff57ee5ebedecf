"""Writing an HTML report that compares the benchmark results of several machines."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from zoo.benchmarking import tables
from zoo.benchmarking.tables import LabelledResult
from zoo.core.errors import format_names
from zoo.core.schemas.benchmark import BenchmarkResults, Identity
from zoo.evaluation.plots import GREY, SERIES, literal, new_figure
from zoo.evaluation.report import Section, Table, write_page

_LINE_STYLES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP<>X"
_LEGEND_OPTIONS: dict[str, Any] = {"loc": "outside right upper", "frameon": False, "fontsize": 9}
_MAX_LABEL_LENGTH = 44


def write_comparison(
    path: Path,
    files: Sequence[tuple[str, BenchmarkResults]],
    get_headline_quantities: Callable[[str], Sequence[str]],
) -> None:
    """Write the report to `path`. `files` are pairs of a file name and its results.

    `get_headline_quantities` returns the quantities whose error is plotted, given a task's name.
    """
    benchmarks = [benchmark for _, benchmark in files]
    rows = tables.label_results(benchmarks)
    colours = dict(zip(sorted({row.machine for row in rows}), itertools.cycle(SERIES)))
    rows_by_model = {
        name: list(group) for name, group in itertools.groupby(rows, lambda row: row.model)
    }
    sections = [
        Section("Machines", table=_build_machine_table(files)),
        Section(
            "Summary",
            "The latency of the smallest batch, and the throughput of the best. Peak memory is "
            "a whole process's, at its largest batch. The error is the largest difference from the "
            "reference outputs as a share of its tolerance, so 1 is the limit.",
            _to_report_table(tables.build_summary_table(rows)),
        ),
        Section(
            "Skill against cost",
            "Lower and further left is better. Each error is from the model's own test data, so "
            "two models may have met different rows. The solver's cost was measured when each "
            "model was trained, on one thread of that machine: not on the machines compared here. "
            "The bar through its star spans those measurements.",
            figures=_plot_skill_by_task(rows, colours, get_headline_quantities),
        ),
        Section(
            "Latency and throughput",
            "Lines are medians. A band runs from the fastest turn's median to the slowest's.",
            figures={
                f"{name}, against batch size": _plot_batch_scaling(name, group, colours)
                for name, group in rows_by_model.items()
            },
        ),
        Section("Every case", table=_to_report_table(tables.build_case_table(rows))),
    ]
    if notes := tables.collect_notes(benchmarks):
        note_table = Table(["note"], [[note] for note in notes], text_columns=[0])
        sections.insert(2, Section("Notes", table=note_table))
    nonempty_sections = [section for section in sections if section.table or section.figures]
    summary = "Times from zoo bench: calls from Python, with arrays in and out of main memory."
    write_page(path, "Speed across machines", summary, nonempty_sections)


def _to_report_table(rows: Sequence[Sequence[str]]) -> Table:
    return Table(rows[0], rows[1:], text_columns=[0, 1])


def _build_machine_table(files: Sequence[tuple[str, BenchmarkResults]]) -> Table:
    rows = [
        [
            f"{number}: {benchmark.hardware.processor}",
            str(benchmark.hardware.cores),
            benchmark.hardware.gpu or "–",
            benchmark.hardware.system,
            benchmark.date,
            file_name,
            ", ".join(f"{library} {version}" for library, version in benchmark.versions.items()),
        ]
        for number, (file_name, benchmark) in enumerate(files, 1)
    ]
    header = ["machine", "cores", "GPU", "system", "date", "file", "versions"]
    return Table(header, rows, text_columns=[5, 6])


def _plot_batch_scaling(
    name: str, rows: Sequence[LabelledResult], colours: Mapping[str, str]
) -> Figure:
    """Plot the latency and throughput of the model `name` against the batch size."""
    line_count = sum(len(row.result.group_by_threads()) for row in rows)
    height = max(3.4, 0.4 + 0.22 * line_count)
    figure, (latency_axes, throughput_axes) = new_figure(12.5, height, columns=2)
    for _, machine, result in rows:
        colour = colours[machine]
        for (thread_count, cases), line_style in zip(
            result.group_by_threads().items(), itertools.cycle(_LINE_STYLES)
        ):
            batch_sizes = [case.batch for case in cases]
            style: dict[str, Any] = {"color": colour, "linestyle": line_style, "marker": "."}
            label = _format_series_label(machine, result.device, thread_count)
            latency_axes.plot(batch_sizes, [case.median_ms for case in cases], label=label, **style)
            throughput_axes.plot(batch_sizes, [case.throughput for case in cases], **style)
            low_ms = [case.low_ms for case in cases]
            high_ms = [case.high_ms for case in cases]
            latency_axes.fill_between(
                batch_sizes, low_ms, high_ms, color=colour, alpha=0.15, linewidth=0
            )
    unit = f"{rows[0].result.model.unit}s"
    ticks = sorted({case.batch for row in rows for case in row.result.cases})
    for axes, label in (
        (latency_axes, "Latency, ms"),
        (throughput_axes, f"Throughput, {unit} a second"),
    ):
        _set_log_scale(axes, "y")
        axes.set(xscale="log", xlabel=f"Batch, {unit}", ylabel=label)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set_xticks([], minor=True)
    latency_axes.set_title(_format_label(name), loc="left")
    figure.legend(**_LEGEND_OPTIONS)
    return figure


def _plot_skill_by_task(
    rows: Sequence[LabelledResult],
    colours: Mapping[str, str],
    get_headline_quantities: Callable[[str], Sequence[str]],
) -> dict[str, Figure]:
    """Return figures by caption: one per task and set of quantities, so errors are comparable."""
    groups: dict[tuple[str, tuple[str, ...]], list[LabelledResult]] = {}
    for row in rows:
        model = row.result.model
        if errors := model.training.test_nrmse:
            headline = [name for name in get_headline_quantities(model.task) if name in errors]
            groups.setdefault((model.task, tuple(headline or sorted(errors))), []).append(row)
    figures = {}
    for (task, quantities), group in groups.items():
        caption = f"Error and cost of the {task} models, on {format_names(quantities)}"
        figures[caption] = _plot_skill_against_cost(group, quantities, colours)
    return figures


def _plot_skill_against_cost(
    rows: Sequence[LabelledResult], quantities: Sequence[str], colours: Mapping[str, str]
) -> Figure:
    models = {row.model: row.result.model for row in rows}
    markers = dict(zip(models, itertools.cycle(_MARKERS)))
    legend_handles: dict[str, Line2D | Patch] = {
        _format_label(name): _create_legend_handle(marker, GREY) for name, marker in markers.items()
    }
    figure, (axes,) = new_figure(10, max(3.6, 0.7 + 0.22 * (len(models) + len(colours))))
    for name, machine, result in rows:
        thread_count, cases = next(iter(result.group_by_threads().items()))
        test_nrmse = result.model.training.test_nrmse
        error_percent = 100 * fmean(test_nrmse[quantity] for quantity in quantities)
        cost_us = 1e6 / tables.get_fastest_case(cases).throughput / math.prod(result.model.map_size)
        colour = colours[machine]
        axes.plot(cost_us, error_percent, markers[name], color=colour, markersize=8, alpha=0.8)
        label = _format_series_label(machine, result.device, thread_count)
        legend_handles[label] = Patch(color=colour)
    if costs := _collect_solver_costs(models.values()):
        axes.plot([min(costs), max(costs)], [0, 0], color="black", linewidth=2, clip_on=False)
        axes.plot(median(costs), 0, "*", color="black", markersize=14, clip_on=False)
        label = "reference solver, on the training machine"
        legend_handles[label] = _create_legend_handle("*", "black")
    _set_log_scale(axes, "x")
    axes.set_ylim(0, 1.1 * axes.dataLim.y1 or 1)
    model = rows[0].result.model
    unit = "pixel" if model.map_size else "row"
    error_label = "Mean test" if len(quantities) > 1 else "Test"
    axes.set(xlabel=f"µs a {unit}, at the best batch size", ylabel=f"{error_label} NRMSE, %")
    axes.set_title(_format_label(model.task), loc="left")
    figure.legend(list(legend_handles.values()), list(legend_handles), **_LEGEND_OPTIONS)
    return figure


def _collect_solver_costs(models: Iterable[Identity]) -> list[float]:
    """Return the positive solver costs recorded for `models`, in microseconds per row."""
    costs = [model.training.solver_us_per_row for model in models]
    return [cost for cost in costs if cost is not None and cost > 0]


def _format_series_label(machine: str, device: str, thread_count: int) -> str:
    label = _format_label(machine)
    if device != "cpu":
        return label
    noun = "threads" if thread_count > 1 else "thread"
    return f"{label}, {thread_count} {noun}"


def _create_legend_handle(marker: str, colour: str) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle="", markersize=8)


def _format_label(text: str) -> str:
    """Return `text` truncated to `_MAX_LABEL_LENGTH`, and escaped for Matplotlib."""
    if len(text) > _MAX_LABEL_LENGTH:
        text = f"{text[: _MAX_LABEL_LENGTH - 1]}…"
    return literal(text)


def _set_log_scale(axes: Axes, axis_name: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with decimal tick labels and extra ticks for a narrow range."""
    low, high = getattr(axes.dataLim, f"interval{axis_name}")
    axes.set(**{f"{axis_name}scale": "log", f"{axis_name}lim": (low / 1.6, high * 1.6)})
    axis = getattr(axes, f"{axis_name}axis")
    axis.set_major_locator(LogLocator(subs=(1,) if high > 50 * low else (1, 2, 5)))
    axis.set_major_formatter(lambda value, _: tables.format_number(value))
    axis.set_minor_formatter(NullFormatter())
    axes.grid(color="#e5e5e5", linewidth=0.6)
