"""How a model is trained."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.core.signature import count_columns
from zoo.data.samples import Samples

# Unless the recipe says otherwise. A network's is small beside what its libraries take.
NETWORK_GIB, ESTIMATOR_GIB, ESTIMATOR_ROWS = 1 / 32, 0.5, 2_000_000
FEWEST_ROWS = 10

# Told each epoch's number and validation loss. It may raise, to stop the training.
Watcher = Callable[[int, float], None]


class DivergedError(UserError):
    """The loss is no longer finite."""


class Recipe(Settings):
    """The `recipe` group of a config. All but the first three are for networks."""

    max_rows: int | None = Field(None, ge=FEWEST_ROWS)  # a uniform draw from the training split
    # For rows in memory. Past it a network streams them, and scikit-learn gets a uniform draw.
    memory_gib: float | None = Field(None, gt=0)
    error_budget: float | None = Field(None, ge=0)  # prune a forest, by this much validation NRMSE
    optimizer: Literal["soap", "adam", "sgd"] = "soap"
    learning_rate: float = Field(3e-3, gt=0)
    schedule: Literal["decay", "constant"] = "decay"
    weight_decay: float = Field(0.0, ge=0)
    batch_size: int | None = Field(None, ge=1)  # rows or maps; None suits it to the data
    epochs: int = Field(40, ge=1)
    max_steps: int | None = Field(None, ge=1)  # fewer epochs on large data, but at least one
    patience: int | None = Field(15, ge=1)  # epochs without a better validation loss
    average_last: float = Field(
        0.0, ge=0, le=1
    )  # the share of the steps whose weights are averaged
    # On hardware that has bfloat16, `auto` takes it for convolutions, and with Adam for wide dense
    # layers until its rounding shows in the loss. The file is always float32.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    multistep: bool = False  # train on whole windows of time steps, where the data has them

    def rows_in_memory(self, columns: int, *, network: bool) -> int:
        gib = self.memory_gib or (NETWORK_GIB if network else ESTIMATOR_GIB)
        if (room := int(gib * 2**28 / columns)) < FEWEST_ROWS:
            raise UserError(
                f"{gib:.3g} GiB hold only {room} rows of {columns:,} columns. Raise "
                "recipe.memory_gib, or use fewer inputs or levels."
            )
        return room

    def training_rows(self, samples: Samples, *, network: bool) -> int:
        most = self.max_rows
        if not network:
            room = self.rows_in_memory(
                count_columns(samples.inputs + samples.targets), network=False
            )
            most = min(room, most or (room if self.memory_gib else ESTIMATOR_ROWS))
        return samples.drawn_count("train", most)

    def rows_per_batch(self, rows: int) -> int:
        return self.batch_size or max(min(max(rows // 40, 16), 512), min(rows // 2000, 2048))

    def images_per_batch(self, images: int) -> int:
        return self.batch_size or min(max(images // 40, 2), 8)
