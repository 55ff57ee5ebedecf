"""A search space, as Optuna distributions."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from zoo.core.dotted_keys import flatten_keys
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.workflows.search.settings import Dimension, SearchSettings


class SearchSpace:
    """The dimensions of `settings.space`, resolved against the base run's `config`.

    A point maps each key to a number. A choice is encoded as its index, since Optuna does not
    accept lists as values.
    """

    def __init__(self, settings: SearchSettings, config: Mapping[str, Any]) -> None:
        base_values = flatten_keys(config)
        self._dimensions = {
            key: dimension for key, dimension in sorted(settings.space.items()) if dimension
        }
        if not self._dimensions:
            raise UserError(
                "There is nothing to search. Add a key, as in "
                '"search.space.recipe.learning_rate={low:1e-4,high:1e-2,log:true}".'
            )
        for key in self._dimensions:
            if key not in base_values:
                raise make_unknown_name_error(
                    "setting", key, base_values, "this experiment, for search.space"
                )
        self.distributions = {
            key: _build_distribution(key, dimension, base_values[key])
            for key, dimension in self._dimensions.items()
        }

    def get_choices(self, key: str) -> list[Any] | None:
        """Return the choices of the dimension `key`, or None if it is a range."""
        return self._dimensions[key].choices

    def decode_point(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return the config values of `point`, by dotted key."""
        values = {}
        for key, number in point.items():
            choices = self.get_choices(key)
            values[key] = choices[number] if choices else number
        return values

    def iter_boundary_points(self) -> Iterator[dict[str, Any]]:
        """Yield points that together cover each choice and both bounds of each range."""
        boundaries = {
            key: _get_boundary_values(distribution)
            for key, distribution in self.distributions.items()
        }
        for index in range(max(map(len, boundaries.values()))):
            yield {key: values[index % len(values)] for key, values in boundaries.items()}


def _get_boundary_values(distribution: BaseDistribution) -> tuple[Any, ...]:
    if isinstance(distribution, CategoricalDistribution):
        return tuple(distribution.choices)
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    return distribution.low, distribution.high


def _build_distribution(key: str, dimension: Dimension, base_value: Any) -> BaseDistribution:
    if dimension.choices:
        return CategoricalDistribution(tuple(range(len(dimension.choices))))
    low, high = dimension.low, dimension.high
    factor = dimension.factor
    if low is None or high is None:
        if not (factor and isinstance(base_value, int | float) and base_value > 0):
            raise UserError(f"{key} is {base_value}, so a factor gives no range. Set low and high.")
        low = low or base_value / factor
        high = high or base_value * factor
    is_logarithmic = dimension.log or bool(factor)
    has_integer_bounds = low % 1 == 0 and high % 1 == 0
    is_integer = isinstance(base_value, int) or (base_value is None and has_integer_bounds)
    if is_integer:
        low, high = math.ceil(low), math.floor(high)
    if low > high:
        raise UserError(f"search.space has no {key} from {low:g} to {high:g}. Widen the range.")
    if is_integer:
        return IntDistribution(int(low), int(high), is_logarithmic)
    return FloatDistribution(low, high, is_logarithmic)
