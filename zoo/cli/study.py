"""The `zoo study` command."""

import argparse
from pathlib import Path

from zoo.cli import printing
from zoo.cli.arguments import add_config_directory
from zoo.config.composition import compose_config, list_options, load_option
from zoo.config.overrides import expand_sweep, get_override_keys
from zoo.core.errors import UserError
from zoo.core.filenames import MODEL_FILE
from zoo.core.validation import validate_settings
from zoo.workflows.destinations import get_default_directory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo study` to `parser`."""
    parser.add_argument("name", metavar="NAME", help=", ".join(list_options("study")))
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="out=DIR, overrides for every run, and the study's own coupled.KEY= or rolling.KEY=",
    )
    add_config_directory(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Run the study `arguments.name`, and print its tables."""
    from zoo.config.run_spec import RunSpec, build_run_spec
    from zoo.data.grids.source import Gridded
    from zoo.workflows.rolling import Rolling, run_rolling
    from zoo.workflows.search.driver import SearchSpec
    from zoo.workflows.search.planning import plan_search
    from zoo.workflows.study import Study, get_base_run, run_study

    study_overrides = [
        override
        for override in arguments.overrides
        if override.startswith(("out=", "coupled=", "coupled.", "rolling."))
    ]
    values = load_option("study", arguments.name, study_overrides, arguments.config_dir)
    out = Path(str(values.pop("out", None) or get_default_directory(arguments.name))).expanduser()
    if (out / MODEL_FILE).exists():
        raise UserError(f"{out} is a run's own directory. Choose another out=.")
    study: Rolling | Study
    if "rolling" in values:
        study = validate_settings(Rolling, values)
    else:
        study = validate_settings(Study, values)
    other_overrides = [
        override for override in arguments.overrides if override not in study_overrides
    ]
    (user_overrides,) = expand_sweep(other_overrides, sweep=False)
    experiments = {
        override
        for run_overrides in study.runs.values()
        for override in run_overrides
        if override.startswith("experiment=")
    }
    if len(experiments) > 1 and "experiment" in get_override_keys(user_overrides):
        raise UserError(
            "This study compares experiments, and experiment= would make them one. Override "
            "data= instead."
        )
    jobs: dict[str, RunSpec | SearchSpec] = {}
    for name, run_overrides in study.runs.items():
        overrides = [*study.shared, *run_overrides, *user_overrides]
        if "search" in get_override_keys(overrides):
            jobs[name] = plan_search(overrides, arguments.config_dir, out, name)
        else:
            jobs[name] = build_run_spec(compose_config(overrides, arguments.config_dir), out, name)
    if isinstance(study, Rolling):
        if any(isinstance(job, SearchSpec) for job in jobs.values()):
            raise UserError(
                "A rolling study does not search. Run `zoo search`, and give its settings."
            )
        tables = run_rolling(study, {name: get_base_run(job) for name, job in jobs.items()}, out)
    else:
        host_settings = None
        if study.coupled:
            task = get_base_run(next(iter(jobs.values()))).experiment.data.task()
            host_settings = validate_settings(
                task.host_settings, study.coupled.host, "coupled", "host"
            )
        tables = run_study(study, jobs, host_settings, out)
    for title, table in tables.items():
        print(f"\n{title}")
        printing.print_table([table.header, *table.rows])
    sources = (get_base_run(job).experiment.data for job in jobs.values())
    origins = (source.located().origin for source in sources if isinstance(source, Gridded))
    for origin in dict.fromkeys(origins):
        print(f"\n{origin}")
    print(f"\nResults are in {out}. Open {out / 'report.html'}")
