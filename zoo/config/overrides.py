"""Overrides of a config: `key=value` text from the command line, or values from Python."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override as ParsedOverride
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic_core import PydanticSerializationError, to_jsonable_python

from zoo.core.dotted_keys import flatten_keys
from zoo.core.errors import UserError

_QUOTING_HINT = """Quote a value that holds unusual characters twice: "data.path='my (1).nc'"."""


@dataclass(frozen=True)
class LiteralOverride:
    """Sets the dotted `key` to `value`, which is neither parsed nor interpolated."""

    key: str
    value: Any


type Override = str | LiteralOverride  # text is in the grammar of Hydra's overrides


def make_literal_overrides(values: Mapping[str, Any]) -> list[Override]:
    """Convert `values`, by dotted key. Paths, dates, tuples and arrays become plain values."""
    overrides: list[Override] = []
    for key, value in values.items():
        try:
            plain_value = to_jsonable_python(value, fallback=lambda array: array.tolist())
        except (AttributeError, PydanticSerializationError) as error:
            raise UserError(
                f"{key}={value!r} is not valid. Use text, numbers, dates, lists or dicts."
            ) from error
        overrides.append(LiteralOverride(key, plain_value))
    return overrides


def get_key(override: Override) -> str:
    """Return the dotted key, or the config group, that `override` sets."""
    if isinstance(override, LiteralOverride):
        return override.key
    return _parse(override).key_or_group


def get_value(override: Override) -> Any:
    """Return the value of `override`, which must not be a sweep."""
    if isinstance(override, LiteralOverride):
        return override.value
    parsed = _parse(override)
    if parsed.is_sweep_override():
        raise UserError(f"{override} names several values. Write a list as [a,b].")
    return parsed.value()


def get_override_keys(overrides: Sequence[Override]) -> list[str]:
    """Return the keys of `overrides`, with those inside their dict values."""
    keys = []
    for override in overrides:
        keys.append(get_key(override))
        if isinstance(override, LiteralOverride) and isinstance(override.value, dict):
            keys += flatten_keys(override.value, f"{override.key}.")
    return keys


def split_overrides(
    overrides: Sequence[Override], group: str
) -> tuple[list[Override], list[Override]]:
    """Return the `overrides` of `group` and of the keys under it, and then the others."""
    selected: list[Override] = []
    others: list[Override] = []
    for override in overrides:
        is_selected = get_key(override).partition(".")[0] == group
        (selected if is_selected else others).append(override)
    return selected, others


def expand_sweep(overrides: Sequence[str], *, sweep: bool) -> list[list[str]]:
    """Return the overrides of each run. `key=a,b` is an error unless `sweep` is true."""
    parsed = [_parse(override) for override in overrides]
    if sweep:
        with convert_config_errors():
            return BasicSweeper.split_arguments(parsed, None)[0]
    for override in parsed:
        if override.is_sweep_override():
            raise UserError(
                f"{override.input_line} names several values. Add -m to sweep, or write a list as "
                "[a,b]."
            )
    return [list(overrides)]


def parse_settings(overrides: Sequence[Override]) -> dict[str, Any]:
    """Return `overrides` as nested plain values: `a.b=1` gives {"a": {"b": 1}}."""
    tree = OmegaConf.create()
    with convert_config_errors():
        for override in overrides:
            OmegaConf.update(tree, get_key(override), get_value(override))
    return cast(dict[str, Any], OmegaConf.to_container(tree))


@contextmanager
def convert_config_errors() -> Iterator[None]:
    """Raise the errors of Hydra, OmegaConf and YAML inside the block as UserError."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError) as error:
        cause = re.split(r"\n\s*(?:\n|full_key)", str(error).strip() or str(error.__cause__))[0]
        hint = _describe_invalid_whitespace(error)
        raise UserError(f"The config cannot be composed: {cause}{hint}") from error


def _parse(override: str) -> ParsedOverride:
    if "=" not in override and not override.startswith("~"):
        raise UserError(f"{override!r} is not of the form key=value.")
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException as error:
        raise UserError(f"Cannot read {override!r}. {_QUOTING_HINT}") from error


def _describe_invalid_whitespace(error: Exception) -> str:
    """Name the last line up to a YAML `error` with whitespace that YAML does not accept."""
    mark = getattr(error, "problem_mark", None)
    if not mark or not Path(mark.name).is_file():
        return ""
    lines = Path(mark.name).read_text("utf-8").split("\n")[: mark.line + 1]
    for number, line in reversed(list(enumerate(lines, start=1))):
        if re.search(r"[^\S ]", line.partition("#")[0]):
            return f"\nLine {number} has a tab or a no-break space: {line!r}. Use plain spaces."
    return ""
