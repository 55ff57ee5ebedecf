"""The `zoo list` command."""

import argparse

from zoo.catalog.registry import list_published_models
from zoo.cli import printing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo list` to `parser`."""
    parser.add_argument("--registry", metavar="URL", help="list this directory or HTTP(S) URL")
    parser.epilog = "The environment variable ZOO_REGISTRY adds a registry to the built-in one."


def run_command(arguments: argparse.Namespace) -> None:
    """Print the latest version of each model in `arguments.registry` or the local registries."""
    if arguments.registry:
        from zoo.catalog.download import fetch_manifest

        models = fetch_manifest(arguments.registry)
    else:
        models = {name: versions for name, (_, versions) in list_published_models().items()}
    rows = [["name", "version", "size", "training data"]]
    for name, versions in sorted(models.items()):
        entry = versions[-1]
        rows.append([name, str(entry.version), f"{entry.bytes / 1e6:.2g} MB", str(entry.data)])
    printing.print_table(rows)
