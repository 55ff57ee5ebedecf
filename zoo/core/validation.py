"""Validating plain values as settings, with errors that name the user's own keys."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.settings import Settings


def validate_settings[T: Settings](
    settings_class: type[T], values: Mapping[str, Any], *prefix: str
) -> T:
    """Return `values` as `settings_class`. In errors, keys begin with the parts of `prefix`."""
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join([*prefix, *map(str, problem["loc"])])
        if problem["type"] == "extra_forbidden":
            valid_keys = _list_keys(settings_class, prefix)
            raise make_unknown_name_error("setting", key, valid_keys) from error
        if problem["type"] == "value_error":
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            raise UserError(f"{key or 'Settings'}: {reason}.") from error
        if problem["type"] == "missing":
            raise UserError(f"{key} needs a value.") from error
        raise UserError(f"{key}={problem['input']!r} is not valid. {problem['msg']}.") from error


def _list_keys(settings_class: type[Settings], prefix: tuple[str, ...]) -> list[str]:
    keys = []
    for name, field in settings_class.model_fields.items():
        keys.append(".".join([*prefix, name]))
        if isinstance(field.default, Settings):
            keys += _list_keys(type(field.default), (*prefix, name))
    return keys
