"""The `zoo gallery` command."""

import argparse
from pathlib import Path

from zoo.catalog.registry import get_default_registry
from zoo.cli.arguments import add_out
from zoo.workflows.destinations import get_default_directory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo gallery` to `parser`."""
    parser.add_argument(
        "--registry", type=Path, metavar="DIR", help="default: $ZOO_REGISTRY, or the built-in one"
    )
    add_out(parser, "DIR")
    parser.epilog = "--out may be the registry itself, which then only gains its pages."


def run_command(arguments: argparse.Namespace) -> None:
    """Write the registry `arguments.registry` and its web page to `arguments.out`."""
    from zoo.catalog.gallery import write_gallery
    from zoo.systems.tasks import get_task

    out = arguments.out or get_default_directory("gallery")
    registry = arguments.registry or get_default_registry()
    page = write_gallery(registry, out, get_task, overwrite=arguments.overwrite)
    print(f"Open {page}. Wherever {out} is served, zoo pull --registry reads that address.")
