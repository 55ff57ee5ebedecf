"""Building the typed settings of one config group."""

from collections.abc import Mapping
from typing import Any

from hydra.utils import get_class

from zoo.core.errors import UserError
from zoo.core.schemas.class_names import get_import_path
from zoo.core.settings import Settings
from zoo.core.validation import validate_settings


def build_component(config: Mapping[str, Any], group: str) -> Settings:
    """Return `config[group]` as an instance of the class that its `_target_` names."""
    values = dict(config.get(group) or {})
    target = values.pop("_target_", "")
    try:
        settings_class = get_class(get_import_path(target))
    except (ImportError, ValueError) as error:
        raise UserError(f"{group}._target_={target!r} is not a class on PYTHONPATH.") from error
    if not issubclass(settings_class, Settings):
        raise UserError(f"{group}._target_={target} is not a subclass of the zoo's Settings.")
    return validate_settings(settings_class, values, group)
