"""The `search` group of a config."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from zoo.core.settings import Settings
from zoo.workflows.coupled import CoupledSettings

MEAN_NRMSE = "validation/mean_nrmse"
Goal = Literal["min", "max", "zero"]
_METRIC_SUFFIXES_BY_GOAL: dict[Goal, tuple[str, ...]] = {
    "min": ("rmse", "mae"),
    "max": ("r2", "r2_within_levels", "pixel_r", "regional_r", "r2_above_0.9", "speedup"),
    "zero": ("bias", "nmb"),
}
_SEARCHABLE_PREFIXES = ("model.", "recipe.", "transform.")
# These keys change the meaning of the validation loss or the epoch, so trials are not comparable.
_UNPRUNABLE_PREFIXES = ("transform.", "recipe.multistep", "recipe.epochs", "rounds")


class Dimension(Settings):
    """The values of one key: either `choices`, or a range from `low` to `high`."""

    choices: list[Any] | None = Field(None, min_length=1)
    low: float | None = None
    high: float | None = None
    log: bool = False
    factor: float | None = Field(None, gt=1)  # ratio between the base value and an unset bound

    @model_validator(mode="after")
    def _check_choices_or_range(self) -> Self:
        bounds = [bound for bound in (self.low, self.high) if bound is not None]
        if self.choices and (bounds or self.factor):
            raise ValueError("has both choices and a range. Set one of them to null")
        if not self.choices and not self.factor and len(bounds) < 2:
            raise ValueError("needs choices, or low and high, or a factor")
        if (self.log or self.factor) and min(bounds, default=1) <= 0:
            raise ValueError("a logarithmic range needs bounds above zero")
        return self


class CoupledObjective(CoupledSettings):
    """The coupled simulation that scores each trial."""

    seed: int = Field(1000, ge=0)  # differs from `zoo simulate`, which evaluates the result


class SearchSettings(Settings):
    """Settings of a search that runs `trials` trials in `space` to optimize `objective`."""

    trials: int = Field(20, ge=1)
    at_once: int = Field(1, ge=1)  # trials that are sampled together and run in parallel
    sampler: Literal["random", "genetic", "tpe"] = "tpe"
    pruning: bool | None = None  # None prunes unless the objective is coupled
    objective: str = MEAN_NRMSE
    goal: Goal | None = None  # None infers it from the objective's name
    coupled: CoupledObjective | None = None
    seed: int = Field(0, ge=0)
    space: dict[str, Dimension | None] = {}  # None excludes a key

    @field_validator("space", mode="before")
    @classmethod
    def _flatten_space(cls, tree: Any) -> Any:
        """Merge the dotted keys of YAML and the nested keys of overrides. The last one applies."""
        if not isinstance(tree, Mapping):
            return {} if tree is None else tree
        space: dict[str, Any] = {}
        for key, dimension in _iter_dimensions(tree):
            if _is_range(space.get(key)) and _is_range(dimension):
                space[key] = space[key] | dimension
            else:
                space[key] = dimension
        return space

    @model_validator(mode="after")
    def _check_space_and_objective(self) -> Self:
        for key in self.space:
            if not key.startswith(_SEARCHABLE_PREFIXES) and key != "rounds":
                raise ValueError(
                    f"{key} cannot be searched: all trials need the same data, split and seed. "
                    "Search keys under model, recipe and transform, and compare others in "
                    "a study"
                )
        parts = self.objective.split("/")
        if "test" in parts or not (self.coupled or parts[0] == "validation"):
            raise ValueError(
                f"the objective {self.objective} is not a validation score, and test data never "
                "chooses. Name a key under validation/, or set search.coupled.days for a score "
                "of the host"
            )
        if self.coupled and parts[0] == "validation":
            raise ValueError("coupled needs search.objective=KEY, a metric of zoo simulate")
        self.resolve_goal()  # raises if the goal is unknown
        return self

    def resolve_goal(self) -> Goal:
        """Return `goal`, or else the goal that the name of `objective` implies."""
        if self.goal:
            return self.goal
        for goal, suffixes in _METRIC_SUFFIXES_BY_GOAL.items():
            if self.objective.endswith(suffixes):
                return goal
        raise ValueError(
            f"the goal for {self.objective} is unknown. Set search.goal=min, max or zero"
        )

    @property
    def is_pruning_enabled(self) -> bool:
        """Whether pruning is requested, and the learning curves of the trials are comparable."""
        is_requested = not self.coupled if self.pruning is None else self.pruning
        searched_keys = (key for key, dimension in self.space.items() if dimension)
        return is_requested and not any(
            key.startswith(_UNPRUNABLE_PREFIXES) for key in searched_keys
        )

    def compute_loss(self, score: float) -> float:
        """Convert `score`, a value of the objective, so that lower is better."""
        return {"min": score, "max": -score, "zero": abs(score)}[self.resolve_goal()]


def _is_range(dimension: Any) -> bool:
    return isinstance(dimension, Mapping) and "choices" not in dimension


def _iter_dimensions(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and value and not value.keys() & Dimension.model_fields:
            yield from _iter_dimensions(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield f"{prefix}{key}", {"choices": value}
        else:
            yield f"{prefix}{key}", value
