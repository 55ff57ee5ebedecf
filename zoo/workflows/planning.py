"""From overrides to the runs that `zoo train` and `zoo.train` carry out."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.config.overrides import Override, split_overrides
from zoo.core.errors import UserError
from zoo.workflows.destinations import get_default_directory

if TYPE_CHECKING:
    from zoo.config.run_spec import RunSpec
    from zoo.data.samples import Source


def plan_runs(
    override_lists: Sequence[Sequence[Override]],
    config_directory: Path | None,
    *,
    is_sweep: bool = False,
    check_data: bool = True,
) -> list["RunSpec"]:
    """Return a run for each of `override_lists`. A sweep's runs get numbered subdirectories.

    `check_data` opens the first run's files, so that a wrong name is reported before torch loads.
    """
    if any(split_overrides(overrides, "search")[0] for overrides in override_lists):
        raise UserError("zoo train does not search. Use zoo search, or drop the search settings.")
    configs = [compose_config(overrides, config_directory) for overrides in override_lists]
    if check_data:
        cast("Source", build_component(configs[0], "data")).variables()

    from zoo.config.run_spec import build_run_spec

    default_out = get_default_directory(str(configs[0]["name"]))
    return [
        build_run_spec(config, default_out, str(index) if is_sweep else "")
        for index, config in enumerate(configs)
    ]
