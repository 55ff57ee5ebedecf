"""Telling Lightning's Trainer of a team whose processes are already running."""

from typing import Any

from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from zoo.training.ranks import Team


class Place(LightningEnvironment):
    """From the team alone: Lightning would read any batch job's variables as a cluster."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        self._node, self._local = divmod(team.rank, team.devices)

    def node_rank(self) -> int:
        return self._node

    def local_rank(self) -> int:
        return self._local

    def teardown(self) -> None:
        """Keeps the launcher's variables, for later rounds."""


class _Running(DDPStrategy):
    def _configure_launcher(self) -> None:
        """Lightning would start the whole command again for each rank."""


def trainer_settings(team: Team) -> dict[str, Any]:
    # A static graph may leave some weights unused.
    strategy = _Running(broadcast_buffers=False, static_graph=True) if team.size > 1 else "auto"
    return {
        "accelerator": team.device,
        "devices": team.devices,
        "num_nodes": team.nodes,
        "strategy": strategy,
        "use_distributed_sampler": False,
    }
