"""The `zoo predict` command."""

import argparse

from zoo.cli.arguments import add_files, add_model, add_out, split_files_and_settings
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.signature import FLAG_NAME
from zoo.workflows.destinations import get_default_directory
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo predict` to `parser`."""
    add_model(parser)
    add_files(parser)
    add_out(parser, "FILE.nc")


def run_command(arguments: argparse.Namespace) -> None:
    """Apply `arguments.model` to the files in `arguments.operands`, and write a netCDF file."""
    from zoo.core.settings import Settings
    from zoo.core.validation import validate_settings
    from zoo.data.grids.task import FileSettings, input_files
    from zoo.systems.tasks import get_input_reader
    from zoo.workflows.predict import predict_files

    files, settings = split_files_and_settings(arguments.operands)
    model = load_with_settings(arguments.model, settings)
    settings_class = FileSettings if model.signature.layout == "grid" else Settings
    if unknown_keys := set(settings) - set(settings_class.model_fields):
        valid_keys = ["device", "threads", *settings_class.model_fields]
        raise make_unknown_name_error("setting", next(iter(unknown_keys)), valid_keys)
    options = validate_settings(settings_class, settings)
    out = arguments.out or get_default_directory("predict") / "prediction.nc"
    if out.resolve() in input_files(files):
        raise UserError(f"--out {out} is one of the input files. Choose another name.")
    if out.suffix not in (".nc", ".nc4") or out.is_dir():
        raise UserError(f"--out {out} must name a netCDF file, ending in .nc.")
    if out.exists() and not arguments.overwrite:
        raise UserError(f"{out} exists. Choose another --out, or add --overwrite.")
    counts = predict_files(model, get_input_reader(model.signature.task), files, options, out)
    print(f"Wrote {out}")
    if counts.flagged:
        print(
            f"{counts.flagged:,} of {counts.total:,} {counts.unit} have gaps or lie outside the "
            f"training range: see {FLAG_NAME}."
        )
