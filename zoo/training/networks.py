"""Training a network with Lightning: resumable, and ending on its best weights."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint, WeightAveraging
from pytorch_lightning.loggers import CSVLogger, TensorBoardLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import Tensor

from zoo.core.files import write_atomically
from zoo.core.progress import create_progress_bar
from zoo.core.signature import count_columns
from zoo.data.grids.pairs import Pairs
from zoo.data.samples import Samples, Split
from zoo.models.transform import Physical
from zoo.training.batches import Batches, PreparedRows, images
from zoo.training.learner import MONITORED, Learner
from zoo.training.ranks import Team
from zoo.training.recipe import Recipe, Watcher
from zoo.training.strategy import Place, trainer_settings

MOST_VALIDATION_ROWS = 200_000


@dataclass(frozen=True)
class Training:
    samples: Samples
    recipe: Recipe
    seed: int
    checkpoints: Path
    logs: Path
    maps: Mapping[Split, Pairs] | None = None  # for a network that reads whole maps
    team: Team = field(default_factory=Team)
    on_epoch: Watcher | None = None


@dataclass(frozen=True)
class _Fit:
    """All that a rank needs."""

    model: Physical
    training: Batches
    validation: Batches
    recipe: Recipe
    seed: int
    checkpoints: Path
    logs: Path
    images: bool
    team: Team
    on_epoch: Watcher | None


def train_network(model: Physical, job: Training) -> list[list[float]]:
    """Train `model` in place. Returns each epoch's training and validation loss."""
    best, last = job.checkpoints / "best.ckpt", job.checkpoints / "last.ckpt"
    finished = job.checkpoints / "finished"
    if not finished.exists():
        streamed = job.checkpoints.absolute() / "streamed-rows"
        streamed.unlink(missing_ok=True)  # a killed run's would count against the disk
        try:
            fit = _Fit(
                model,
                *_batches(model, job, streamed),
                job.recipe,
                job.seed,
                job.checkpoints.absolute(),
                job.logs.absolute(),
                bool(job.maps),
                job.team,
                job.on_epoch,
            )
            job.team.run(partial(_fit, fit))
        finally:
            streamed.unlink(missing_ok=True)
            torch.set_num_threads(Team().threads)
        finished.touch()
    # With weight averaging, a checkpoint's weights are the averages that were validated.
    Learner(model, job.recipe).load_state_dict(
        torch.load(best, "cpu", weights_only=True)["state_dict"]
    )
    model.cpu().eval()
    with torch.no_grad():
        model.transform.calibrate(model.network, _physical_validation(job))
    return list(torch.load(last, "cpu", weights_only=True)["history"])


def epoch_seed(seed: int, epoch: int) -> int:
    """Of an epoch's shuffling."""
    return seed * 1_000_003 + epoch


def _physical_validation(job: Training) -> Iterator[tuple[Tensor, ...]]:
    if job.maps:
        yield from Batches(images(job.maps["validation"]), 4)
    else:
        rows = job.samples.draw("validation", min(MOST_VALIDATION_ROWS, _room(job)))
        yield tuple(map(torch.from_numpy, rows))


def _room(job: Training) -> int:
    return job.recipe.rows_in_memory(
        count_columns(job.samples.inputs + job.samples.targets), network=True
    )


def _batches(model: Physical, job: Training, streamed: Path) -> tuple[Batches, Batches]:
    recipe, samples = job.recipe, job.samples
    if job.maps:
        maps = images(job.maps["train"])
        size = recipe.images_per_batch(maps.count)
        return Batches(maps, size), Batches(images(job.maps["validation"]), size)
    window, room = samples.window if recipe.multistep else 1, _room(job)
    rows = PreparedRows(model.transform, samples, "train", recipe.max_rows, window, job.seed)
    training = rows.within(room, streamed)
    validation = replace(rows, split="validation", most=min(MOST_VALIDATION_ROWS, room)).in_memory()
    size = max(1, recipe.rows_per_batch(training.count * window) // window)
    return Batches(training, size), Batches(validation, max(1, 4096 // window))


def _fit(job: _Fit) -> None:
    recipe, checkpoints, logs, team = job.recipe, job.checkpoints, job.logs, job.team
    torch.set_num_threads(team.threads)
    if team.rank:
        torch.manual_seed(job.seed + team.rank)  # for dropout; rank 0 was seeded with the model
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    batches = replace(job.training, epoch_seed=lambda: epoch_seed(job.seed, trainer.current_epoch))
    epochs = min(recipe.epochs, max(1, (recipe.max_steps or 2**62) // len(batches)))
    steps = len(batches) * epochs

    saving: dict[str, Any] = {"dirpath": checkpoints, "enable_version_counter": False}
    callbacks: list[pl.Callback] = [
        _OwnTermination(),
        *([] if team.rank else [_Progress(epochs, job.on_epoch)]),
        ModelCheckpoint(filename="best", monitor=MONITORED, **saving),
        ModelCheckpoint(filename="last", **saving),
    ]
    if recipe.patience:
        callbacks.append(EarlyStopping(MONITORED, patience=recipe.patience))
    if recipe.average_last:
        callbacks.append(_average_from(round(steps * (1 - recipe.average_last))))
    trainer: pl.Trainer = pl.Trainer(
        **trainer_settings(team),
        max_epochs=epochs,
        callbacks=callbacks,
        logger=[
            CSVLogger(logs, "csv"),
            TensorBoardLogger(logs, "tensorboard", default_hp_metric=False),
        ],
        plugins=[_AtomicCheckpoints(), Place(team)],
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    last = checkpoints / "last.ckpt"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer.fit(
            Learner(job.model.train(), recipe, steps, images=job.images, team=team),
            batches,
            job.validation,
            ckpt_path=last if last.exists() else None,
            weights_only=True,
        )


def _average_from(first_step: int) -> WeightAveraging:
    """An equal-weight average from that step on. Until then it follows the weights themselves."""

    def update(averages: Any, weights: Any, steps_seen: Any) -> None:
        share = 1 / max(1, int(steps_seen) - first_step + 1)
        for average, current in zip(averages, weights, strict=True):
            average.lerp_(current, share)

    return WeightAveraging(use_buffers=False, multi_avg_fn=update)


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with write_atomically(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


class _OwnTermination(pl.Callback):
    """Undoes Lightning's handler of SIGTERM, which exits with 0 and can leave ranks waiting."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: object) -> None:
        if self._handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)


class _Progress(pl.Callback):
    def __init__(self, epochs: int, on_epoch: Watcher | None) -> None:
        self._epochs, self._on_epoch = epochs, on_epoch

    def on_train_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        self._bar = create_progress_bar("Epochs", self._epochs, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        loss = trainer.callback_metrics[MONITORED].item()
        self._bar.set_postfix_str(f"validation loss {loss:.3g}", refresh=False)
        self._bar.update()
        if self._on_epoch:
            self._on_epoch(trainer.current_epoch, loss)

    def on_exception(self, *_: object) -> None:
        if hasattr(self, "_bar"):  # or the next line of the log would run on from it
            self._bar.close()

    def on_train_end(self, *_: object) -> None:
        self._bar.close()
