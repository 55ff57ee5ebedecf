"""The `zoo simulate` command."""

import argparse

from zoo.cli import printing
from zoo.cli.arguments import add_model, add_out, split_files_and_settings
from zoo.core.errors import UserError
from zoo.workflows.destinations import select_results_directory
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo simulate` to `parser`."""
    add_model(parser)
    parser.add_argument(
        "operands",
        nargs="*",
        metavar="key=value",
        help="settings, such as threads=1; for chemistry hybrid=true, grid.lon=24 or "
        "beside=[OTHER_MODEL]; for radiation forcing=ARM_FILE, columns=16 or baselines=false",
    )
    parser.add_argument("--days", type=int, help="default: 30 for chemistry, 7 for radiation")
    parser.add_argument(
        "--seed", type=int, default=0, help="of the weather and emissions; default: 0"
    )
    add_out(parser, "DIR")


def run_command(arguments: argparse.Namespace) -> None:
    """Run `arguments.model` in its host model, and print the scores."""
    from zoo.core.validation import validate_settings
    from zoo.systems.tasks import get_task

    invalid_operands, settings = split_files_and_settings(arguments.operands)
    if invalid_operands:
        raise UserError(f"{invalid_operands[0]!r} is not of the form key=value.")
    if (arguments.days is not None and arguments.days < 1) or arguments.seed < 0:
        raise UserError("--days must be at least 1, and --seed at least 0.")
    out = select_results_directory(arguments.out, "simulate", overwrite=arguments.overwrite)
    model = load_with_settings(arguments.model, settings)
    task = get_task(model.signature.task)
    host_settings = validate_settings(task.host_settings, settings)
    days = arguments.days or task.coupled_days
    metrics = task.simulate(model, days, arguments.seed, host_settings, out)
    printing.print_coupled_results(metrics, task.outcome(metrics), task.headline, out)
