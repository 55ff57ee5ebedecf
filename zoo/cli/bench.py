"""The `zoo bench` command."""

import argparse
import math
import sys
from pathlib import Path

from zoo.benchmarking import tables
from zoo.cli import printing
from zoo.cli.arguments import add_out
from zoo.core.errors import UserError, format_names
from zoo.core.filenames import REPORT_FILE
from zoo.core.schemas.benchmark import read_benchmark_results, write_benchmark_results
from zoo.workflows.destinations import get_default_directory, select_results_directory

DEFAULT_SECONDS = 1.0
DEFAULT_MAP_SIZE = (128, 160)
_TIMING_OPTIONS = ("device", "batches", "threads", "seconds", "map_size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo bench` to `parser`."""
    parser.add_argument(
        "names",
        nargs="*",
        metavar="MODEL",
        help="published names, run directories or ONNX files; default: the whole catalogue",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], help="default: every one that works here"
    )
    parser.add_argument(
        "--batches", type=_parse_counts, metavar="N,…", help="rows or maps a call; default: a range"
    )
    parser.add_argument(
        "--threads", type=_parse_counts, metavar="N,…", help="default: one, and all the cores"
    )
    parser.add_argument(
        "--seconds", type=float, metavar="S", help=f"for each case; default: {DEFAULT_SECONDS:g}"
    )
    parser.add_argument(
        "--map-size",
        type=_parse_counts,
        metavar="LAT,LON",
        help="default: {},{}".format(*DEFAULT_MAP_SIZE),
    )
    parser.add_argument(
        "--compare",
        nargs="+",
        type=Path,
        metavar="FILE.json",
        help="time nothing: tabulate these results, and plot them in the directory --out",
    )
    add_out(parser, "FILE.json")


def run_command(arguments: argparse.Namespace) -> None:
    """Time models, or compare earlier results, as `arguments` specify."""
    if arguments.compare:
        _compare_results(arguments)
    else:
        _time_models(arguments)


def _time_models(arguments: argparse.Namespace) -> None:
    from zoo.benchmarking.measure import BenchmarkPlan, run_benchmark

    seconds = DEFAULT_SECONDS if arguments.seconds is None else arguments.seconds
    if not 0 < seconds < math.inf:
        raise UserError(f"--seconds must be above 0 and finite, not {seconds:g}.")
    map_size = arguments.map_size or DEFAULT_MAP_SIZE
    if len(map_size) != len(DEFAULT_MAP_SIZE):
        raise UserError("--map-size takes two numbers, such as 141,161.")
    if files := [name for name in arguments.names if name.endswith(".json")]:
        raise UserError(f"{files[0]} is not a model. To compare results, use --compare.")
    out = arguments.out or get_default_directory("bench") / "bench.json"
    if out.suffix != ".json" or out.is_dir():
        raise UserError(f"--out {out} must name a file that ends in .json.")
    if out.exists() and not arguments.overwrite:
        raise UserError(f"{out} exists. Choose another --out, or add --overwrite.")
    plan = BenchmarkPlan(
        seconds, map_size, arguments.device, arguments.batches or (), arguments.threads or ()
    )
    results = run_benchmark(arguments.names, plan)
    rows = tables.label_results([results])
    for table in (tables.build_case_table(rows), tables.build_summary_table(rows)):
        printing.print_table([[model, *cells] for model, _machine, *cells in table])
        print()
    write_benchmark_results(out, results)
    print(*tables.collect_notes([results]), f"Wrote {out}", sep="\n")


def _compare_results(arguments: argparse.Namespace) -> None:
    if arguments.names or any(getattr(arguments, name) is not None for name in _TIMING_OPTIONS):
        raise UserError("--compare times nothing, so it takes only its files, and --out.")
    files = []
    skipped_paths = []
    for path in arguments.compare:
        if results := read_benchmark_results(path):
            files.append((path.name, results))
        else:
            skipped_paths.append(str(path))
    skipped_names = format_names(skipped_paths)
    if not files:
        raise UserError(
            f"zoo bench did not write {skipped_names}. Name files from zoo bench --out."
        )
    out = select_results_directory(arguments.out, "compare", overwrite=arguments.overwrite)
    if skipped_names:
        print(f"Left out, since zoo bench did not write them: {skipped_names}", file=sys.stderr)
    all_results = [results for _, results in files]
    table = tables.build_summary_table(tables.label_results(all_results))
    printing.print_table([list(map(_sanitize_text, row)) for row in table])

    from zoo.benchmarking.comparison import write_comparison

    write_comparison(out / REPORT_FILE, files, _get_headline)
    legend = [f"{number} is {name}" for number, (name, _) in enumerate(files, 1)]
    lines = (
        f"Machine {', '.join(legend)}.",
        *tables.collect_notes(all_results),
        f"Open {out / REPORT_FILE}",
    )
    print("", *map(_sanitize_text, lines), sep="\n")


def _get_headline(task: str) -> tuple[str, ...]:
    from zoo.systems.tasks import get_task

    try:
        return get_task(task).headline
    except UserError:  # a later release's task
        return ()


def _sanitize_text(text: str) -> str:
    """Replace the control characters in the untrusted `text`, which a terminal would execute."""
    return "".join(char if char.isprintable() else "?" for char in text)


def _parse_counts(text: str) -> tuple[int, ...]:
    items = text.split(",")
    if not all(item.strip().isdecimal() and int(item) > 0 for item in items):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of integers above 0, such as 1,64"
        )
    return tuple(map(int, items))
