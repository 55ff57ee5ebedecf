"""The `zoo info` command."""

import argparse
import json
from collections.abc import Iterator, Mapping
from typing import Any

from zoo.cli import printing
from zoo.cli.arguments import add_model
from zoo.core.filenames import CARD_FILE, METRICS_FILE, MODEL_FILE
from zoo.core.schemas.metrics import read_metrics
from zoo.core.signature import FLAG_NAME, VARIABLE_HEADER, count_columns, format_variable_rows
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo info` to `parser`."""
    add_model(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Print the metadata, inputs and outputs of `arguments.model`."""
    model = load_with_settings(arguments.model, {})
    signature = model.signature
    config = signature.provenance.get("config", {})
    form = (
        "trees as tensor operators"
        if signature.provenance.get("trees_as_tensors")
        else signature.precision
    )
    error_label = "RMS error" if signature.precision == "int8" else "parity error"
    metadata = {
        "file": f"{model.path} ({model.path.stat().st_size / 1e6:.3g} MB)",
        "task": signature.task,
        "data": signature.data,
        **dict(_flatten_metadata(signature.valid_for)),
        "experiment": config.get("name"),
        "model": config.get("model", {}).get("_target_"),
        "seed": signature.provenance.get("seed"),
        "form": form,
        error_label: f"{signature.provenance.get('parity_error', float('nan')):.1e}",
    }
    printing.print_table(
        [[key, str(value)] for key, value in metadata.items() if value is not None]
    )
    directory = model.path.parent
    if model.path.name == MODEL_FILE and (directory / CARD_FILE).exists():
        print(f"\n{(directory / CARD_FILE).read_text('utf-8')}", end="")
        return
    axes = ", lat, lon" if signature.layout == "grid" else ""
    for label, variables in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        print(f"\n{label}: float32 [N, {count_columns(variables)}{axes}]")
        printing.print_table([VARIABLE_HEADER, *format_variable_rows(variables)])
    if model.has_flags:
        print(
            f"\n{FLAG_NAME}: bool [N{axes}], true for inputs with NaN or outside the training range"
        )
    if model.path.name == MODEL_FILE and (directory / METRICS_FILE).exists():
        print()
        printing.print_scores(read_metrics(directory), "test")


def _flatten_metadata(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in metadata.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif all(isinstance(inner, dict) for inner in value.values()):
            yield from _flatten_metadata(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False).replace('"', "")[1:-1]
