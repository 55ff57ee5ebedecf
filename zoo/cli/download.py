"""The `zoo download` command."""

import argparse
import json
import logging
from typing import TYPE_CHECKING

import yaml

from zoo.cli.arguments import add_config_directory
from zoo.config.components import build_component
from zoo.config.composition import GROUPS, compose_config
from zoo.config.overrides import expand_sweep
from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.files import get_resource_directory

if TYPE_CHECKING:
    from zoo.data.download.folder import Folder

log = logging.getLogger("zoo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo download` to `parser`."""
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="experiment=NAME, and as for zoo train"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="print the requests, and do not send them"
    )
    add_config_directory(parser)
    parser.epilog = (
        "Files go to data.root/PRODUCT/. The same command resumes. The CDS and ADS need a key in\n"
        "~/.cdsapirc or CDSAPI_KEY, and Earthdata a login in ~/.netrc or EARTHDATA_TOKEN.\n\n"
        "example:\n  zoo download experiment=formaldehyde/paper data.root=downloads --dry-run"
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Download the input files of the experiment in `arguments`, or print the requests."""
    from zoo.data.download.fetch import fetch
    from zoo.data.download.folder import Folder
    from zoo.data.download.order import orders
    from zoo.data.grids.source import Gridded
    from zoo.runtime.images import COORDINATES

    (overrides,) = expand_sweep(arguments.overrides, sweep=False)
    values = compose_config(overrides, arguments.config_dir)
    _check_keys(overrides)
    data = build_component(values, "data")
    names = [*data.inputs, *data.targets] if isinstance(data, Gridded) else []
    if not isinstance(data, Gridded) or not (download_orders := orders(data, names)):
        raise UserError(
            f"There is nothing to download for {values['name']}: none of its inputs and targets "
            "belongs to a product with a `download:` entry under data.products."
        )
    directories = [Folder(order) for order in download_orders]
    unavailable_names = [
        name for name in names if name not in COORDINATES and not data.product_of(name).download
    ]
    if unavailable_names:
        log.warning("No product says where to download %s.", format_names(unavailable_names))
    for directory in directories:
        if path := data.products[directory.order.name].path or data.path:
            log.warning(
                "Training reads %s, which need not include %s.", format_names(path), directory.path
            )
        if unmanaged_files := directory.strangers():
            log.warning(
                "%s holds files from elsewhere: %s. They are kept, and training reads them too.",
                directory.path,
                unmanaged_files,
            )
    if arguments.dry_run:
        for directory in directories:
            _print_requests(directory)
        for directory in directories:
            directory.check()
    else:
        new_file_count = fetch(directories)
        paths = format_names(str(directory.path) for directory in directories)
        print(f"Complete: {paths}. New files: {new_file_count}.")


def _check_keys(overrides: list[str]) -> None:
    """Reject unknown top-level keys in `overrides`, such as `dta`: only `data` is validated."""
    root_config = yaml.safe_load(
        (get_resource_directory("conf") / "config.yaml").read_text("utf-8")
    )
    valid_keys = {*GROUPS, *root_config} - {"defaults"}
    for override in overrides:
        key = override.lstrip("+~").partition("=")[0].partition(".")[0]
        if key not in valid_keys:
            raise make_unknown_name_error("setting", key, valid_keys)


def _print_requests(directory: "Folder") -> None:
    download = directory.order.download
    chunks = directory.parts()
    done_count = sum(chunk.done for chunk in chunks)
    print(
        f"{directory.path}: {download.service} {download.dataset}, {done_count} of {len(chunks)} "
        "done"
    )
    for chunk in chunks:
        request = json.dumps(chunk.request, sort_keys=True, default=str)
        print(f"  {'done' if chunk.done else 'todo'} {chunk.first}/{chunk.last} {request}")
