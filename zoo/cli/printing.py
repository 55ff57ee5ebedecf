"""Printing results as text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.core.filenames import REPORT_FILE

if TYPE_CHECKING:
    from zoo.data.task import Outcome

MAX_ROWS = 12
_SCORES = (
    "r2",
    "r2_within_levels",
    "pearson_r2",
    "nrmse",
    "nmb",
    "rmse",
    "rmse_unweighted",
    "monthly_pixel_r",
    "coverage_90",
)
_BASELINE_SCORES = (
    ("baseline", "rmse"),
    ("interpolation", "rmse"),
    ("control", "rmse"),
    ("bias_table", "rmse"),
    ("baseline", "monthly_pixel_r"),
)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` in left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
        )


def print_scores(metrics: Mapping[str, float], prefix: str, headline: Sequence[str] = ()) -> None:
    """Print the `metrics` under `prefix/` for the quantities in `headline`.

    If none of them has scores, print the first `MAX_ROWS` quantities.
    """
    keys = [key for key in metrics if key.startswith(f"{prefix}/") and key.endswith("/rmse")]
    names = [key[len(prefix) + 1 : -len("/rmse")] for key in keys]
    selected_names = [name for name in headline if name in names] or names[:MAX_ROWS]
    rows = [[prefix, *_SCORES, *map(" ".join, _BASELINE_SCORES)]]
    for name in selected_names:
        keys = [f"{prefix}/{name}/{score}" for score in _SCORES]
        keys += [f"{baseline}/{prefix}/{name}/{score}" for baseline, score in _BASELINE_SCORES]
        rows.append([name, *(f"{metrics[key]:.4g}" if key in metrics else "-" for key in keys)])
    nonempty_columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"-"}]
    print_table(list(zip(*nonempty_columns, strict=True)))
    if len(names) > len(selected_names):
        print(f"and {len(names) - len(selected_names)} more in the report")


def print_results(metrics: Mapping[str, float], headline: Sequence[str], out: Path) -> None:
    """Print the test scores of `headline` in `metrics`, and the output directory `out`."""
    print()
    print_scores(metrics, "test", headline)
    _print_footer(metrics, out)


def print_coupled_results(
    metrics: Mapping[str, float], outcome: "Outcome", headline: Sequence[str], out: Path
) -> None:
    """Print the `outcome` of a coupled simulation, and its output directory `out`.

    If `outcome` has no table, print the scores of `headline` in `metrics`.
    """
    print(*outcome.notes, "", sep="\n")
    if outcome.table:
        print_table(outcome.table)
    else:
        print_scores(metrics, outcome.prefix, headline)
    _print_footer(metrics, out)


def _print_footer(metrics: Mapping[str, float], out: Path) -> None:
    if "speedup" in metrics:
        print(
            f"\nreference {metrics['speed/reference_us_per_row']:.3g} µs a row, "
            f"model {metrics['speed/model_us_per_row']:.3g} µs: {metrics['speedup']:.3g}× as fast"
        )
    print(f"\nResults are in {out}. Open {out / REPORT_FILE}")
