"""Composing the YAML files of `conf/`, and of a user's config directory, into plain values."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf

from zoo.config.overrides import (
    LiteralOverride,
    Override,
    convert_config_errors,
    get_key,
    get_value,
    parse_settings,
    split_overrides,
)
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.files import get_resource_directory

COMPONENT_GROUPS = ("data", "transform", "model", "recipe")  # each names its class in `_target_`
GROUPS = ("experiment", *COMPONENT_GROUPS, "search")


def list_options(group: str, config_directory: Path | None = None) -> dict[str, Path]:
    """Return the YAML file of each option of `group`, built in or in `config_directory`."""
    roots = [root / group for root in (config_directory, get_resource_directory("conf")) if root]
    return {
        file.relative_to(root).with_suffix("").as_posix(): file
        for root in roots
        for file in sorted(root.rglob("*.yaml"))
    }


def compose_config(
    overrides: Sequence[Override], config_directory: Path | None = None
) -> dict[str, Any]:
    """Return one run's config. Its `search` ignores `overrides`: see `compose_search`."""
    config = _compose(overrides, config_directory)
    with convert_config_errors():
        if missing := sorted(OmegaConf.missing_keys(config)):
            raise UserError(f"This experiment needs {' '.join(f'{key}=...' for key in missing)}")
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def compose_unresolved(overrides: Sequence[Override]) -> dict[str, Any]:
    """Return the built-in config for `overrides`, with interpolations and ??? left as they are."""
    return cast(dict[str, Any], OmegaConf.to_container(_compose(overrides, None)))


def compose_search(
    experiment_search: dict[str, Any] | None,
    overrides: Sequence[Override],
    config_directory: Path | None,
) -> dict[str, Any]:
    """Apply the `search` overrides to `experiment_search`, the experiment's own settings.

    `search=NAME` replaces those settings, where Hydra would merge the two spaces.
    """
    base, settings = experiment_search, []
    for override in split_overrides(overrides, "search")[0]:
        if _selects_option(override):
            base = load_option("search", str(get_value(override)), [], config_directory)
        else:
            settings.append(override)
    with convert_config_errors():
        merged = OmegaConf.merge(
            {} if base is None else base, parse_settings(settings).get("search", {})
        )
        return cast(dict[str, Any], OmegaConf.to_container(merged))


def load_option(
    group: str, name: str, overrides: Sequence[Override], config_directory: Path | None
) -> dict[str, Any]:
    """Return the option `name` of `group` alone. The keys of `overrides` are relative to it."""
    file = _find_option(group, name, config_directory)
    with convert_config_errors():
        merged = OmegaConf.merge(OmegaConf.load(file), parse_settings(overrides))
        return cast(dict[str, Any], OmegaConf.to_container(merged))


def _compose(overrides: Sequence[Override], config_directory: Path | None) -> DictConfig:
    _, overrides = split_overrides(overrides, "search")
    if config_directory:
        _check_config_directory(config_directory)
    if any(get_key(override).startswith(("hydra.", "hydra/")) for override in overrides):
        raise UserError(
            "Hydra's own settings do not apply here. Name the run directory with out=DIR."
        )
    options, lines, literals = {}, [], []
    for override in overrides:
        if _selects_option(override):
            group, name = get_key(override), str(get_value(override))
            _find_option(group, name, config_directory)
            options[group] = name
        elif isinstance(override, LiteralOverride):
            literals.append(override)
        else:
            # ++ admits keys that the YAML omits. The typed settings reject unknown ones.
            lines.append(override if override.startswith(("+", "~")) else f"++{override}")
    if "experiment" not in options:
        names = ", ".join(list_options("experiment", config_directory))
        raise UserError(f"Name an experiment=: {names}.")

    # An experiment's own `# @package` line is lost behind a byte-order mark, a comment or `---`.
    options["experiment@_global_"] = options.pop("experiment")
    selections = [f"{group}={name}" for group, name in options.items()]
    if config_directory:
        selections.append(f"hydra.searchpath=['file://{config_directory.absolute()}']")
    with convert_config_errors(), initialize_config_dir(str(get_resource_directory("conf"))):
        config = compose("config", selections + lines)
        for literal in literals:
            value = _escape_interpolations(literal.value)
            OmegaConf.update(config, literal.key, value, force_add=True)
        return config


def _selects_option(override: Override) -> bool:
    if isinstance(override, LiteralOverride) and isinstance(override.value, dict):
        return False
    return get_key(override) in GROUPS


def _escape_interpolations(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escape_interpolations(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escape_interpolations(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _check_config_directory(directory: Path) -> None:
    if not directory.is_dir():
        raise UserError(f"There is no directory {directory} for --config-dir.")
    for group in GROUPS:
        for file in directory.glob(f"{group}/**/*.yaml"):
            if (get_resource_directory("conf") / file.relative_to(directory)).exists():
                raise UserError(f"{file} has the name of a built-in config. Rename it.")


def _find_option(group: str, name: str, config_directory: Path | None) -> Path:
    options = list_options(group, config_directory)
    if name in options:
        return options[name]
    if config_directory:
        for file in config_directory.glob(f"{group}/**/*"):
            if file.with_suffix("").as_posix().endswith(f"{group}/{name}") and file.is_file():
                raise UserError(f"Rename {file} to {file.stem}.yaml: only that suffix is read.")
    raise make_unknown_name_error(group, name, options)
