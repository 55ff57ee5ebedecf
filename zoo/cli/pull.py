"""The `zoo pull` command."""

import argparse
from pathlib import Path

from zoo.catalog.download import pull_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo pull` to `parser`."""
    parser.add_argument("model", metavar="NAME[@VERSION]", help="default: its newest version")
    parser.add_argument(
        "--registry",
        metavar="URL",
        help="a directory or an HTTP(S) URL; default: $ZOO_REGISTRY, then the built-in models",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a directory called NAME")
    parser.add_argument("--overwrite", action="store_true", help="replace another model at --out")


def run_command(arguments: argparse.Namespace) -> None:
    """Download `arguments.model` from `arguments.registry`."""
    out, entry = pull_model(
        arguments.model, arguments.registry, arguments.out, overwrite=arguments.overwrite
    )
    name = arguments.model.partition("@")[0]
    print(f"{name}@{entry.version} is in {out}, and has passed its hash check.")
    print(f"Terms of its training data: {entry.terms or 'not stated.'}")
