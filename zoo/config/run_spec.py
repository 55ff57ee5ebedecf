"""The specification of one run: its typed experiment, its stored config and its directory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.catalog.registry import locate_model
from zoo.config.components import build_component
from zoo.config.composition import COMPONENT_GROUPS
from zoo.config.experiment import Experiment
from zoo.core.dotted_keys import flatten_keys
from zoo.core.errors import UserError
from zoo.core.schemas.class_names import get_stored_name
from zoo.core.settings import Settings
from zoo.core.validation import validate_settings
from zoo.data.in_memory import get_in_memory_directory
from zoo.data.paths import stamp
from zoo.training.recipe import Watcher


@dataclass(frozen=True)
class RunSpec:
    """What to train, and where to put it."""

    experiment: Experiment
    config: Mapping[str, Any]  # `experiment` as plain values, with every default filled in
    out: Path
    overwrite: bool = False
    on_epoch: Watcher | None = None

    def compute_input_fingerprint(self) -> str:
        """Return a digest that changes when an input file is modified, added or removed."""
        weights = [locate_model(self.experiment.weights)] if self.experiment.weights else []
        # The path of in-memory data, which is in the config, already identifies its content.
        in_memory = get_in_memory_directory().resolve()
        files = [path for path in self.experiment.data.files() if in_memory not in path.parents]
        files += weights
        return stamp(files) if files else ""

    def matches_config(self, stored_config: Mapping[str, Any] | None) -> bool:
        """Return whether `stored_config` is this run's. Missing keys take their defaults."""
        if stored_config is None:
            return False
        # By repr, because the order of a mapping such as `categories` matters.
        if repr(stored_config) == repr(self.config):
            return True
        stored_values = flatten_keys(stored_config)
        for group in COMPONENT_GROUPS:  # first, so that no other class is ever imported
            if stored_values.get(f"{group}._target_") != self.config[group]["_target_"]:
                return False
        try:
            return repr(build_run_spec(stored_config, self.out).config) == repr(self.config)
        except UserError:
            return False


class _Destination(Settings):
    out: str | None = None
    overwrite: bool = False


def build_run_spec(config: Mapping[str, Any], default_out: Path, subdirectory: str = "") -> RunSpec:
    """Validate `config`. The run goes to `subdirectory` of its `out`, or of `default_out`."""
    values = {key: value for key, value in config.items() if key != "search"}
    destination = validate_settings(
        _Destination, {key: values.pop(key) for key in _Destination.model_fields if key in values}
    )
    components = {group: build_component(values, group) for group in COMPONENT_GROUPS}
    experiment = validate_settings(Experiment, values | components)
    complete_config = experiment.model_dump(mode="json", serialize_as_any=True)
    for group in COMPONENT_GROUPS:
        target = get_stored_name(values[group]["_target_"])
        complete_config[group] = {"_target_": target, **complete_config[group]}
    out = Path(destination.out).expanduser() if destination.out else default_out
    return RunSpec(experiment, complete_config, out / subdirectory, destination.overwrite)
