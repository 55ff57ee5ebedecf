"""The `zoo export` command."""

import argparse
from pathlib import Path

from zoo.cli.arguments import add_model, split_files_and_settings
from zoo.core.errors import UserError
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo export` to `parser`."""
    add_model(parser)
    parser.add_argument(
        "operands",
        nargs="*",
        metavar="FILE",
        help="files of typical inputs, which int8 needs; and precision=int8 or device=cuda",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace a file at --out")


def run_command(arguments: argparse.Namespace) -> None:
    """Export `arguments.model` again from its weights, to `arguments.out`."""
    from zoo.core.validation import validate_settings
    from zoo.export.rebuild import Export
    from zoo.systems.tasks import get_input_reader, get_task
    from zoo.workflows.export import export_model

    files, settings = split_files_and_settings(arguments.operands)
    export_settings = validate_settings(Export, settings)
    out = arguments.out
    model = load_with_settings(arguments.model, {})
    if out.suffix != ".onnx" or out.is_dir() or out.resolve() == model.path.resolve():
        raise UserError(f"--out {out} must name another file than the model's, ending in .onnx.")
    if out.exists() and not arguments.overwrite:
        raise UserError(f"{out} exists. Choose another --out, or add --overwrite.")
    error = export_model(
        model,
        get_task(model.signature.task),
        get_input_reader(model.signature.task),
        files,
        export_settings,
        out,
    )
    error_kind = "RMS" if export_settings.precision == "int8" else "largest"
    print(f"Wrote {out}. Its {error_kind} error is {error:.2g} of an output's spread.")
