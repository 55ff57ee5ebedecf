"""The `zoo search` command."""

import argparse

from zoo.cli import printing
from zoo.cli.arguments import add_config_directory, describe_options
from zoo.config.overrides import expand_sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo search` to `parser`."""
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for zoo train")
    add_config_directory(parser)
    parser.epilog = describe_options(["search"]) + (
        "\n\nalso: search.trials=N, search.sampler=random|genetic|tpe, search.pruning=false,\n"
        "search.objective=KEY, search.coupled.days=N, search.seed=N, search.space.KEY=...\n"
        "The same command resumes, and a higher search.trials continues.\n\nexample:\n"
        "  zoo search experiment=table data.path=my.nc data.inputs=[t,no2] data.targets=[o3] \\\n"
        '    model=mlp "search.space.recipe.learning_rate={low:1e-4,high:0.1,log:true}" out=run'
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Run the search that `arguments.overrides` describe, and print its trials and scores."""
    from zoo.core.schemas.search import read_search_history
    from zoo.workflows.search import summary
    from zoo.workflows.search.driver import run_search
    from zoo.workflows.search.planning import plan_search

    (overrides,) = expand_sweep(arguments.overrides, sweep=False)
    spec = plan_search(overrides, arguments.config_dir)
    metrics = run_search(spec)
    history = read_search_history(spec.directory)
    assert history
    table = summary.build_table(spec.settings, history.trials)
    print()
    printing.print_table([table.header, *table.rows])
    printing.print_results(
        metrics, spec.base_run.experiment.data.task().headline, spec.base_run.out
    )
