"""A network, its loss and its optimiser, as Lightning sees them."""

import math
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from zoo.models.transform import Physical
from zoo.training.precision import InBfloat16, has_bfloat16, is_wide_and_dense
from zoo.training.ranks import Team
from zoo.training.recipe import DivergedError, Recipe
from zoo.training.soap import Soap

MONITORED = "validation_loss"
WARM_UP = 0.03  # share of the steps
MOST_ROUNDING, STEPS_PER_CHECK = 0.01, 50  # the share by which bfloat16 may change a batch's loss
_OPTIMIZERS: dict[str, Any] = {
    "soap": Soap,
    "adam": partial(torch.optim.AdamW, fused=True),
    "sgd": torch.optim.SGD,
}


class Learner(pl.LightningModule):
    """Batches of `images` come unprepared: a whole record of features would not fit in memory."""

    def __init__(
        self,
        model: Physical,
        recipe: Recipe,
        steps: int = 1,
        *,
        images: bool = False,
        team: Team | None = None,
    ) -> None:
        super().__init__()
        self._images, self._team = images, team or Team()
        self.model, self._recipe, self._steps = model, recipe, steps
        self.history: list[list[float]] = []  # each epoch's training and validation loss
        self._training_losses: list[float] = []
        self._tries_bfloat16 = (
            recipe.precision == "auto" and recipe.optimizer == "adam" and not images
        )

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        if self._images:
            batch = self.model.transform.augment(*batch)
        if self._tries_bfloat16 and self.global_step % STEPS_PER_CHECK == 0:
            self._tries_bfloat16 = self._gains_from_bfloat16(*batch)
        own, whole = self._shared_loss(*batch, halved=self._tries_bfloat16 or self._always_bfloat16)
        self._training_losses.append(whole.item())
        if not math.isfinite(self._training_losses[-1]):
            raise DivergedError(
                f"Training diverged in epoch {self.current_epoch + 1}. Lower recipe.learning_rate."
            )
        return own

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        weight = int(batch[1].isfinite().sum()) if self._images else len(batch[0])
        _, whole = self._shared_loss(*batch, halved=self._always_bfloat16)
        self.log(MONITORED, whole, batch_size=weight)

    def on_validation_epoch_end(self) -> None:
        training = sum(self._training_losses) / max(1, len(self._training_losses))
        self._training_losses.clear()
        self.log("training_loss", training)
        self.history.append([training, self.trainer.callback_metrics[MONITORED].item()])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history
        checkpoint["tries_bfloat16"] = self._tries_bfloat16

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]
        self._tries_bfloat16 = checkpoint.get("tries_bfloat16", False)

    @property
    def _always_bfloat16(self) -> bool:
        precision = self._recipe.precision
        return precision == "bfloat16" or (
            precision == "auto" and self._images and has_bfloat16(self.device)
        )

    @torch.no_grad()
    def _gains_from_bfloat16(self, x: Tensor, y: Tensor) -> bool:
        """On rows a loss can fall until the rounding shows in it. From then on it needs float32."""
        rows = x.shape[:-1].numel()
        if not has_bfloat16(self.device) or not is_wide_and_dense(self.model.network, rows):
            return False
        rounded, exact = (self._loss(x, y, halved=halved).item() for halved in (True, False))
        return math.isclose(rounded, exact, rel_tol=MOST_ROUNDING)

    def _shared_loss(self, x: Tensor, y: Tensor, *, halved: bool) -> tuple[Tensor, Tensor]:
        """This rank's part of a batch's loss, and the whole, which is the mean of the parts."""
        ranks, rank = self._team.size, self._team.rank
        is_idle = rank >= len(x)  # it still needs gradients to contribute, which are zero
        if ranks > 1:
            x, y = (t[:1] if is_idle else t.tensor_split(ranks)[rank] for t in (x, y))
        features, targets = self.model.transform.prepare(x, y) if self._images else (x, y)
        loss = self._loss(features, targets, halved=halved)
        if ranks == 1:
            return loss, loss
        weight = 0 if is_idle else int(targets.isfinite().sum()) if self._images else len(x)
        sums = torch.tensor([loss.item() * weight, weight], dtype=torch.float64)
        torch.distributed.all_reduce(sums)
        total = max(1.0, sums[1].item())
        return loss * (weight * ranks / total), (sums[0] / total).float()

    def _loss(self, features: Tensor, targets: Tensor, *, halved: bool) -> Tensor:
        network = InBfloat16(self.model.network) if halved else self.model.network
        return self.model.transform.loss(network, features, targets)

    def configure_optimizers(self) -> Any:
        recipe = self._recipe
        optimizer = _OPTIMIZERS[recipe.optimizer](
            self.model.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay
        )
        steps = self._steps

        def rate(step: int) -> float:
            if recipe.schedule == "constant":
                return 1.0
            return min(1.0, (step + 1) / (WARM_UP * steps)) * (1 - step / steps)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }
