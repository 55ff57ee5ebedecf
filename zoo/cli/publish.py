"""The `zoo publish` command."""

import argparse
from pathlib import Path

from zoo.catalog.registry import get_default_registry, is_url
from zoo.core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo publish` to `parser`."""
    parser.add_argument("run", type=Path, metavar="RUN", help="a finished run's directory")
    parser.add_argument("--name", required=True, help="the name to load it by")
    parser.add_argument(
        "--registry", metavar="DIR", help="default: $ZOO_REGISTRY, or else exported/"
    )
    parser.add_argument(
        "--terms",
        metavar="TEXT",
        help="the credit and licence of the training data; default: as before, for the same data",
    )
    parser.add_argument(
        "--simulate",
        action="store_true",
        help="run an emulator in its host first, so that its card has coupled scores",
    )
    parser.add_argument(
        "--variant-of",
        metavar="NAME",
        help="publish an int8 or pruned run only if its errors stay near those of this model",
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Publish the run `arguments.run` under `arguments.name`."""
    if is_url(arguments.registry or ""):
        raise UserError("zoo publish writes to a directory. Copy that to the server afterwards.")

    from zoo.systems.tasks import get_task
    from zoo.workflows.publish import Publication, publish_model

    registry = Path(arguments.registry or get_default_registry()).expanduser()
    publication = Publication(
        arguments.run, arguments.name, arguments.terms, arguments.simulate, arguments.variant_of
    )
    entry, is_new = publish_model(publication, registry, get_task)
    label = f"{arguments.name}@{entry.version}"
    if is_new:
        print(f"Published {label} in {registry}")
    else:
        print(f"This model is {label} in {registry} already, and a version never changes.")
    if is_new and not entry.terms:
        print("Its card says that the terms of its training data are not stated: see --terms.")
    if registry.resolve() != get_default_registry().resolve():
        print(f"To load it by name, set ZOO_REGISTRY={registry.absolute()}")
