"""The `zoo evaluate` command."""

import argparse

from zoo.cli import printing
from zoo.cli.arguments import add_files, add_model, add_out, split_files_and_settings
from zoo.workflows.destinations import select_results_directory
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo evaluate` to `parser`."""
    add_model(parser)
    add_files(parser)
    add_out(parser, "DIR")


def run_command(arguments: argparse.Namespace) -> None:
    """Score `arguments.model` on the files in `arguments.operands`, and print the scores."""
    from zoo.core.validation import validate_settings
    from zoo.systems.tasks import get_task
    from zoo.workflows.evaluate import evaluate_files

    files, settings = split_files_and_settings(arguments.operands)
    out = select_results_directory(arguments.out, "evaluate", overwrite=arguments.overwrite)
    model = load_with_settings(arguments.model, settings)
    task = get_task(model.signature.task)
    metrics = evaluate_files(
        model, task, files, validate_settings(task.file_settings, settings), out
    )
    if dropped_row_count := int(metrics["data/dropped_rows"]):
        print(f"{dropped_row_count:,} rows or pixels have gaps, and were not scored.")
    if out_of_range_fraction := metrics["test/out_of_range_fraction"]:
        print(
            f"{out_of_range_fraction:.1%} of those scored have an input outside its training "
            "range, or filled."
        )
    printing.print_results(metrics, task.headline, out)
