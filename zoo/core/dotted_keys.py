"""Nested config values, addressed by dotted keys such as `model.trees`."""

from collections.abc import Mapping
from typing import Any


def flatten_keys(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of `tree` by `prefix` and their dotted keys. A list is one leaf."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            leaves |= flatten_keys(value, f"{prefix}{key}.")
        else:
            leaves[f"{prefix}{key}"] = value
    return leaves


def replace_keys(tree: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `tree` with the values of `changes` at their dotted keys."""
    result = dict(tree)
    for dotted_key, value in changes.items():
        key, _, subkey = dotted_key.partition(".")
        result[key] = replace_keys(result.get(key) or {}, {subkey: value}) if subkey else value
    return result


def format_value(value: Any) -> str:
    """Format a config `value` for a table, with three significant digits."""
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "null" if value is None else str(value)
