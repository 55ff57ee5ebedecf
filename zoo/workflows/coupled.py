"""Settings of the coupled simulations in a study or a search."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from zoo.core.settings import Settings

COUPLED_DIRECTORY = "coupled"  # relative to the run directory


class CoupledSettings(Settings):
    """A simulation of `days` days in the host model, with the random seed `seed`."""

    days: int = Field(30, ge=1)
    seed: int = Field(0, ge=0)
    host: dict[str, Any] = {}  # the settings of `zoo simulate`


def has_diverged_in_host(metrics: Mapping[str, float]) -> bool:
    """Return whether the `metrics` of a coupled simulation report divergence."""
    return bool(metrics.get("diverged")) or any(key.startswith("diverged/") for key in metrics)
