"""Arguments that several commands share."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_SETTING_PATTERN = re.compile(r"[A-Za-z_][\w.]*=")
_CLUSTER_PATTERN = re.compile(r"\+*cluster(=|\.[\w.]+=)")


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add the positional argument `model` to `parser`."""
    parser.add_argument(
        "model", metavar="MODEL", help="a published name, a run directory or an ONNX file"
    )


def add_files(parser: argparse.ArgumentParser) -> None:
    """Add the positional arguments `operands` to `parser`: see `split_files_and_settings`."""
    parser.add_argument(
        "operands",
        nargs="+",
        metavar="FILE",
        help="netCDF, Zarr, Parquet or CSV files, and settings such as device=cpu or threads=2",
    )


def add_out(parser: argparse.ArgumentParser, metavar: str) -> None:
    """Add `--out`, shown as `metavar`, and `--overwrite` to `parser`."""
    parser.add_argument(
        "--out", type=Path, metavar=metavar, help="default: a new directory in runs/"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results at --out")


def add_config_directory(parser: argparse.ArgumentParser) -> None:
    """Add `--config-dir` to `parser`."""
    parser.add_argument(
        "--config-dir", type=Path, metavar="DIR", help="your own configs, laid out like conf/"
    )


def describe_options(groups: Sequence[str]) -> str:
    """Return help text with each option of `groups`, and the first comment of its YAML file."""
    from zoo.config.composition import list_options  # Hydra is slow to import

    lines = []
    for group in groups:
        lines.append(f"{group}=")
        for name, file in list_options(group).items():
            purpose = next(
                line.removeprefix("# ")
                for line in file.read_text("utf-8").splitlines()
                if line.startswith("# ") and "@package" not in line
            )
            lines.append(f"  {name:22}{purpose}")
    return "\n".join(lines)


def split_files_and_settings(operands: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Return the file patterns among `operands`, and their `key=value` settings as a dict."""
    settings = [
        text for text in operands if _SETTING_PATTERN.match(text) and not Path(text).exists()
    ]
    files = [text for text in operands if text not in settings]
    if not settings:
        return files, {}
    from zoo.config.overrides import parse_settings  # Hydra is slow to import

    return files, parse_settings(settings)


def split_cluster_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the `cluster=` and `cluster.KEY=` overrides among `arguments`, and then the others."""
    overrides = [text.lstrip("+") for text in arguments if _CLUSTER_PATTERN.match(text)]
    return overrides, [text for text in arguments if not _CLUSTER_PATTERN.match(text)]
