"""Formatting benchmark results as tables: lists of text rows, with the header first."""

from collections.abc import Sequence
from typing import NamedTuple

from zoo.core.schemas.benchmark import BenchmarkResults, Case, Result

COMPUTED_NOTE = (
    "* No reference outputs came with the model, so they were computed on the spot, on the CPU: "
    "that shows agreement between threads and devices, but not with another machine."
)
_KEY_COLUMNS = ("model", "machine", "device", "threads")


class LabelledResult(NamedTuple):
    """A `result` with `model` and `machine` labels that distinguish it across several files."""

    model: str
    machine: str
    result: Result


def label_results(benchmarks: Sequence[BenchmarkResults]) -> list[LabelledResult]:
    """Return the results of all `benchmarks`, sorted by model label.

    Machines are numbered from 1. Different models with the same name are labelled with their hash.
    """
    hashes_by_label: dict[str, set[str]] = {}
    for benchmark in benchmarks:
        for result in benchmark.results:
            hashes_by_label.setdefault(result.model.label, set()).add(result.model.sha256)

    rows = []
    for number, benchmark in enumerate(benchmarks, 1):
        for result in benchmark.results:
            model = result.model
            label = model.label
            if len(hashes_by_label[model.label]) > 1:
                label += f" ({model.sha256[:8]})"
            if model.map_size:
                label += f", {'×'.join(map(str, model.map_size))}"
            if result.device == "cpu":
                device_name = benchmark.hardware.processor
            else:
                device_name = benchmark.hardware.gpu or result.device
            rows.append(LabelledResult(label, f"{number}: {device_name}", result))
    return sorted(rows, key=lambda row: row.model)


def get_fastest_case(cases: Sequence[Case]) -> Case:
    """Return the one of `cases` with the highest throughput."""
    return max(cases, key=lambda case: case.throughput)


def build_case_table(rows: Sequence[LabelledResult]) -> list[list[str]]:
    """Return a table with one row per case in `rows`. Latencies are in milliseconds."""
    table = [[*_KEY_COLUMNS, "batch", "median, ms", "spread, ms", "p95, ms", "calls", "throughput"]]
    for model, machine, result in rows:
        for case in result.cases:
            table.append(
                [
                    model,
                    machine,
                    result.device,
                    str(case.threads),
                    f"{case.batch:,}",
                    format_number(case.median_ms),
                    f"{format_number(case.low_ms)}–{format_number(case.high_ms)}",
                    format_number(case.p95_ms),
                    f"{case.calls:,}",
                    _format_throughput(result, case),
                ]
            )
    return table


def build_summary_table(rows: Sequence[LabelledResult]) -> list[list[str]]:
    """Return a table with one row per result in `rows` and thread count.

    Each has the latency of the smallest batch, in milliseconds, and the highest throughput.
    """
    value_columns = (
        "latency, ms (batch)",
        "best throughput (batch)",
        "load, ms",
        "peak, MB",
        "error",
    )
    table = [[*_KEY_COLUMNS, *value_columns]]
    for model, machine, result in rows:
        for thread_count, cases in result.group_by_threads().items():
            fastest_case = get_fastest_case(cases)
            table.append(
                [
                    model,
                    machine,
                    result.device,
                    str(thread_count),
                    f"{format_number(cases[0].median_ms)} ({cases[0].batch:,})",
                    f"{_format_throughput(result, fastest_case)} ({fastest_case.batch:,})",
                    format_number(result.load_ms),
                    format_number(result.peak_memory_mb) if result.peak_memory_mb else "–",
                    _format_error(result),
                ]
            )
    return table


def collect_notes(benchmarks: Sequence[BenchmarkResults]) -> list[str]:
    """Return the footnotes for `benchmarks`: on computed references, and on skipped cases."""
    notes = []
    models = [result.model for benchmark in benchmarks for result in benchmark.results]
    if any(model.reference == "computed" for model in models):
        notes.append(COMPUTED_NOTE)
    for number, benchmark in enumerate(benchmarks, 1):
        prefix = f"{number}: " if len(benchmarks) > 1 else ""
        notes.extend(f"{prefix}{skipped}" for skipped in benchmark.skipped)
    return notes


def format_number(value: float) -> str:
    """Return `value` to three significant digits. Large values have no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 1000 else f"{rounded:g}"


def _format_throughput(result: Result, case: Case) -> str:
    return f"{format_number(case.throughput)} {result.model.unit}s/s"


def _format_error(result: Result) -> str:
    text = "not finite" if result.error is None else f"{result.error:.2g}"
    if result.model.reference == "computed":
        text += "*"
    if not result.matches_reference:
        text += " WRONG"
    return text
