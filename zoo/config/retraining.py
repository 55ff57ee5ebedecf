"""From a model's stored config back to the command that trains it.

A stored config is only compared with the built-in ones: no class that it names is imported.
"""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from zoo.config.composition import (
    COMPONENT_GROUPS,
    compose_config,
    compose_unresolved,
    list_options,
)
from zoo.config.overrides import parse_settings
from zoo.config.run_spec import build_run_spec
from zoo.core.errors import UserError
from zoo.core.schemas.class_names import get_stored_name


def build_retraining_command(stored: Mapping[str, Any]) -> str:
    """Return the command that gives the `stored` config; empty if built-in configs cannot."""
    try:
        overrides = _derive_overrides(stored)
        matches = not any(_iter_differences(stored, *_compose_both(overrides)))
    except (UserError, KeyError, ValueError):
        return ""
    return shlex.join(["zoo", "train", *overrides]) if matches else ""


def _derive_overrides(stored: Mapping[str, Any]) -> list[str]:
    overrides = [f"experiment={stored['name']}"]
    for group in COMPONENT_GROUPS:
        if _get_target(compose_unresolved(overrides), group) != stored[group]["_target_"]:
            options = {}
            for name in list_options(group):
                config = compose_unresolved([*overrides, f"{group}={name}"])
                if _get_target(config, group) == stored[group]["_target_"]:
                    options[name] = config[group]
            nearest = min(
                options, key=lambda n: sum(stored[group].get(k) != v for k, v in options[n].items())
            )
            overrides.append(f"{group}={nearest}")
    overrides += _fill_required_keys(stored, compose_unresolved(overrides))
    return overrides + list(_iter_differences(stored, *_compose_both(overrides)))


def _get_target(config: Mapping[str, Any], group: str) -> str:
    return get_stored_name(config[group]["_target_"])


def _compose_both(overrides: list[str]) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Return the config with every default filled in, and as the YAML has it."""
    values = compose_config(overrides)
    return build_run_spec(values, Path(), "").config, values


def _fill_required_keys(
    stored: Mapping[str, Any], composed: Mapping[str, Any], prefix: str = ""
) -> list[str]:
    overrides = []
    for key, value in composed.items():
        if value == "???":
            overrides.append(f"{prefix}{key}={_format_override_value(stored[key])}")
        elif isinstance(value, dict) and isinstance(stored.get(key), dict):
            overrides += _fill_required_keys(stored[key], value, f"{prefix}{key}.")
    return overrides


def _iter_differences(
    stored: Mapping[str, Any], complete: Mapping[str, Any], composed: Any, prefix: str = ""
) -> Iterator[str]:
    """A setting that is newer than the model keeps its default."""
    for key, value in stored.items():
        current = complete.get(key)
        if isinstance(value, dict) and isinstance(current, dict):
            inner = composed.get(key) if isinstance(composed, dict) else None
            yield from _iter_differences(value, current, inner, f"{prefix}{key}.")
        elif value != current:
            if key == "_target_":
                raise ValueError("only a group chooses a class")
            yield f"{prefix}{key}={_format_override_value(value)}"
    if (
        prefix and isinstance(composed, dict) and "_target_" not in composed
    ):  # a mapping of the user's
        yield from (f"~{prefix}{key}" for key in composed if key not in stored)


def _format_override_value(value: Any) -> str:
    """Format `value` in the grammar of Hydra's overrides."""
    if isinstance(value, dict):
        return (
            "{"
            + ",".join(f"{key}:{_format_override_value(inner)}" for key, inner in value.items())
            + "}"
        )
    if isinstance(value, list):
        return f"[{','.join(map(_format_override_value, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if "${" in value:
        raise ValueError("Hydra would take this text for an interpolation")
    is_word = value.isascii() and value.replace(".", "_").isidentifier()
    if is_word and parse_settings([f"key={value}"])["key"] == value:
        return value
    return str(QuotedString(value, Quote.double).with_quotes())
