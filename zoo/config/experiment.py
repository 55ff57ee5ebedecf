"""The validated config of a run."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from pydantic import Field, field_validator, model_validator

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.core.signature import count_columns, get_gap_filled_targets
from zoo.data.categories import Option, expand
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.source import Gridded, MapSamples
from zoo.data.samples import Samples, Source, Split
from zoo.export.int8 import ONLY_NETWORKS
from zoo.export.rebuild import Export
from zoo.models.architecture import Architecture, ImageNetwork, Network
from zoo.models.maps import Maps
from zoo.models.transform import TransformSettings
from zoo.training.ranks import Team
from zoo.training.recipe import Recipe


class Experiment(Settings):
    """The settings of a run: its `data`, `transform`, `model`, `recipe` and `export`."""

    name: str
    seed: int = Field(ge=0, lt=2**32)
    device: Literal["cpu", "cuda"] = "cpu"  # on which a network trains
    devices: int = Field(1, ge=1)  # on each node: GPUs, or processes that share the cores
    nodes: int = Field(1, ge=1)
    weights: str | None = None  # a model of this experiment, to export and score without fitting
    export: Export = Export()
    data: Source
    transform: TransformSettings
    model: Architecture
    recipe: Recipe
    # Further rounds for a network, each as changes to the recipe. See `Source.revisit`.
    rounds: list[dict[str, Any]] = []
    categories: dict[str, dict[str, Option] | list[float]] = {}

    @field_validator("categories", mode="before")
    @classmethod
    def _wrap_scalars_in_lists(cls, axes: Any) -> Any:
        if not isinstance(axes, dict):
            return axes
        return {
            name: [value] if isinstance(value, int | float) else value
            for name, value in axes.items()
        }

    @property
    def recipes(self) -> list[Recipe]:
        """The recipe of each training round."""
        later_recipes = [Recipe(**self.recipe.model_dump() | changes) for changes in self.rounds]
        return [self.recipe, *later_recipes]

    @property
    def process_group(self) -> Team:
        """The processes that train a network together."""
        return Team(self.device, self.devices, self.nodes)

    @model_validator(mode="after")
    def _check_rounds(self) -> Self:
        _ = self.recipes  # raises if a round is not a valid recipe
        return self

    def get_map_pairs(self, samples: Samples) -> Mapping[Split, Pairs] | None:
        """Return `samples` as complete maps by split, or None unless the model reads maps."""
        reads_maps = isinstance(self.model, ImageNetwork)
        return samples.images if reads_maps and isinstance(samples, MapSamples) else None

    def count_training_rows(self, samples: Samples, recipe: Recipe | None = None) -> int:
        """Return how many rows of `samples` are used by `recipe`, by default the first round's."""
        return (recipe or self.recipe).training_rows(
            samples, network=isinstance(self.model, Network)
        )

    def check(self) -> None:
        """Raise UserError for any problem that can be detected before training."""
        if self.recipe.error_budget is not None:
            from zoo.models.forest import Forest  # scikit-learn is slow to import

            if not isinstance(self.model, Forest):
                raise UserError(
                    "recipe.error_budget prunes forests only. Set it to null, or use a forest."
                )
        if self.export.precision == "int8" and not isinstance(self.model, Network):
            raise UserError(ONLY_NETWORKS)
        if self.device == "cuda" and not isinstance(self.model, Network):
            raise UserError(
                "scikit-learn's models are fitted on the CPU. Use device=cpu; with "
                "export.device=cuda the file can then run on CUDA."
            )
        if self.device == "cuda" and not torch.cuda.is_available():
            raise UserError("device=cuda is set, but torch finds no CUDA device. Use device=cpu.")
        self._check_process_group()
        is_gridded = isinstance(self.data, Gridded)
        reads_maps = isinstance(self.model, ImageNetwork)
        if reads_maps and not is_gridded:
            raise UserError(
                f"{type(self.model).__name__} reads maps, and this data has rows. Use "
                "experiment=grid."
            )
        if is_gridded != isinstance(self.transform, Maps):
            raise UserError(
                "transform=maps is for gridded data, which needs it. Change transform=."
            )
        if reads_maps and self.recipe.max_rows:
            raise UserError(
                "recipe.max_rows samples single pixels. For fewer maps, set data.start."
            )
        self.model.check(self.transform)
        inputs, targets = self.data.variables()
        for recipe in self.recipes:
            recipe.rows_in_memory(
                count_columns(inputs + targets), network=isinstance(self.model, Network)
            )
        if get_gap_filled_targets(inputs, targets) and not reads_maps:
            raise UserError("Gap filling needs a model that reads maps, such as model=dilated.")
        if self.categories and (is_gridded or self.rounds or self.recipe.multistep):
            raise UserError(
                "categories classify single rows, so they exclude maps, rounds and multistep."
            )
        categories = expand(self.categories, inputs, targets) if self.categories else []
        fitted_categories = [category for category in categories if category.constant is None]
        is_network = isinstance(self.model, Network)
        for category in fitted_categories:
            self.transform.check(category.inputs, category.targets, network=is_network)
        if not fitted_categories:
            self.transform.check(inputs, targets, network=is_network)

    def _check_process_group(self) -> None:
        if self.process_group.size > 1 and (self.categories or not isinstance(self.model, Network)):
            raise UserError(
                "devices and nodes distribute one network's batches. scikit-learn's models and "
                "categories are fitted in parallel instead: remove both, and use cluster=."
            )
        if self.device == "cuda" and self.devices > (gpu_count := torch.cuda.device_count()):
            raise UserError(f"devices={self.devices}, but torch finds {gpu_count}. Reduce devices.")
        self.process_group.check()
