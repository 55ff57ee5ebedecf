"""The `zoo train` command."""

import argparse
import logging

from zoo.cli import printing
from zoo.cli.arguments import add_config_directory, describe_options
from zoo.config.composition import COMPONENT_GROUPS
from zoo.config.overrides import expand_sweep
from zoo.core.errors import UserError
from zoo.core.schemas.run import format_run_config
from zoo.workflows.planning import plan_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo train` to `parser`."""
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over key=a,b into OUT/0, OUT/1, ..."
    )
    add_config_directory(parser)
    parser.add_argument("--show", action="store_true", help="print every setting, and do not train")
    parser.epilog = describe_options(["experiment", *COMPONENT_GROUPS, "cluster"]) + (
        "\n\nalso: out=DIR (default: a new directory in runs/), seed=N, "
        "overwrite=true\n\nexample:\n  zoo train experiment=table data.path=my.nc "
        "data.inputs=[t,no2] data.targets=[o3] out=run"
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Train the runs that `arguments.overrides` describe, and print their scores."""
    sweep = expand_sweep(arguments.overrides, sweep=arguments.multirun)
    specs = plan_runs(
        sweep, arguments.config_dir, is_sweep=arguments.multirun, check_data=not arguments.show
    )
    if arguments.show:
        print("---\n".join(format_run_config(spec.config) for spec in specs), end="")
        if "cluster" in arguments:
            print(arguments.cluster.format_description(), end="")
        return
    process_group = specs[0].experiment.process_group
    groups = (spec.experiment.process_group for spec in specs)
    if any(group.is_launched and group != process_group for group in groups):
        raise UserError("Under srun or torchrun, a sweep cannot vary device, devices or nodes.")

    from zoo.workflows.sweep import train_runs  # imports torch

    with process_group.joined() as is_leader:
        if not is_leader:
            return
        results = train_runs(specs)
        for spec, overrides in zip(specs, sweep, strict=True):
            if arguments.multirun:
                logging.getLogger("zoo").info("%s: %s", spec.out, " ".join(overrides))
            printing.print_results(next(results), spec.experiment.data.task().headline, spec.out)
