"""The `cluster` overrides. They say where a job runs, and are not part of its config."""

from collections.abc import Sequence
from pathlib import Path

from zoo.config.components import build_component
from zoo.config.composition import load_option
from zoo.config.overrides import LiteralOverride, Override, get_key, get_value
from zoo.core.errors import UserError
from zoo.parallel.clusters import Cluster


def build_cluster(overrides: Sequence[Override], config_directory: Path | None) -> Cluster:
    """Build the cluster that `overrides`, all `cluster=` or `cluster.KEY=`, describe."""
    name, settings = None, []
    for override in overrides:
        if isinstance(override, str) and override.startswith("cluster="):
            name = override.removeprefix("cluster=")  # Hydra's grammar rejects IPv6 addresses
        elif get_key(override) == "cluster" and isinstance(get_value(override), dict):
            raise UserError(
                'Give the cluster by its keys: {"cluster": "local", "cluster.workers": 2}.'
            )
        elif (key := get_key(override)) == "cluster":
            name = str(get_value(override))
        else:
            settings.append(LiteralOverride(key.removeprefix("cluster."), get_value(override)))
    if name is None:
        raise UserError(
            f"{get_key(overrides[0])} needs cluster=local, cluster=slurm or cluster=address."
        )
    if "://" in name:
        name, settings = "address", [LiteralOverride("address", name), *settings]
    values = load_option("cluster", name, settings, config_directory)
    cluster = build_component({"cluster": values}, "cluster")
    if not isinstance(cluster, Cluster):
        raise UserError(f"cluster={name} does not name a subclass of {Cluster.__module__}.Cluster.")
    return cluster
