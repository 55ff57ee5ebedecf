"""Building the search that `zoo search`, `zoo.search` or a study runs, from overrides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.config.composition import compose_config, compose_search, list_options, load_option
from zoo.config.overrides import Override, get_override_keys
from zoo.config.run_spec import RunSpec, build_run_spec
from zoo.core.dotted_keys import replace_keys
from zoo.core.validation import validate_settings
from zoo.workflows.destinations import get_default_directory
from zoo.workflows.search.driver import SearchSpec
from zoo.workflows.search.settings import SearchSettings


def plan_search(
    overrides: Sequence[Override],
    config_directory: Path | None,
    default_out: Path | None = None,
    subdirectory: str = "",
) -> SearchSpec:
    """Return the search that `overrides` describe, with user configs from `config_directory`.

    `default_out` and `subdirectory` determine its directory, as in `build_run_spec`.
    """
    config = compose_config(overrides, config_directory)
    out = default_out or get_default_directory(str(config["name"]))

    def build_variant(changes: Mapping[str, Any]) -> RunSpec:
        return build_run_spec(replace_keys(config, changes), out, subdirectory)

    base_run = build_variant({})
    values = compose_search(config.get("search"), overrides, config_directory)
    settings = validate_settings(SearchSettings, values, "search")
    if not any(settings.space.values()):
        fixed_keys = {*get_override_keys(overrides), *settings.space}
        default_space = _load_default_search(base_run, config_directory).space
        space = {key: value for key, value in default_space.items() if key not in fixed_keys}
        settings = settings.model_copy(update={"space": space})
    host_settings = None
    if settings.coupled:
        settings_class = base_run.experiment.data.task().host_settings
        host_settings = validate_settings(
            settings_class, settings.coupled.host, "search", "coupled", "host"
        )
    return SearchSpec(settings, base_run, build_variant, host_settings)


def _load_default_search(spec: RunSpec, config_directory: Path | None) -> SearchSettings:
    """Return the option of `search` that is named after the model's class, or its nearest base."""
    options = list_options("search", config_directory)
    for model_class in type(spec.experiment.model).__mro__:
        if (name := model_class.__name__.lower()) in options:
            values = load_option("search", name, [], config_directory)
            return validate_settings(SearchSettings, values, "search")
    return SearchSettings()
