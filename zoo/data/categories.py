"""Categories: kinds of rows and groups of targets, each of which gets a model of its own."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
from pydantic import Field

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.settings import Settings
from zoo.core.signature import Variable, iter_column_slices
from zoo.data.rules import Rule, RuleText

MOST_CATEGORIES = 1000


class Option(Settings):
    """One choice on an axis. A category is one choice from every axis."""

    where: list[RuleText] = []  # on inputs; one with levels counts by its largest value
    targets: list[str] = ["*"]
    without: list[str] = []  # inputs that its models do not read
    epochs_times: float = Field(1.0, gt=0)
    constant: float | None = None  # its targets' value: it needs no model, and no other axis


# A list is the values of the input that the axis is named after.
Axes = Mapping[str, Mapping[str, Option] | Sequence[float]]


@dataclass(frozen=True)
class Category:
    name: str
    rules: tuple[Rule, ...]
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]
    epochs_times: float
    constant: float | None

    def holds(self, x: np.ndarray, inputs: Sequence[Variable]) -> np.ndarray:
        """bool [rows], from rows of all the `inputs`."""
        places = {variable.name: span for variable, span in iter_column_slices(inputs)}
        found = np.ones(len(x), dtype=bool)
        for rule in self.rules:
            found &= rule.compare(x[:, places[rule.variable]].max(axis=1), np.float32(rule.limit))
        return found


def expand(axes: Axes, inputs: Sequence[Variable], targets: Sequence[Variable]) -> list[Category]:
    """Every target has categories, and two categories have the same targets or none in common."""
    named = [_options(axis, options, inputs, targets) for axis, options in axes.items() if options]
    if any(all(option.constant is not None for _, option in axis) for axis in named):
        raise UserError("An axis of categories needs a choice that is not a constant.")
    if math.prod(map(len, named)) > MOST_CATEGORIES:
        raise UserError(f"The categories number over {MOST_CATEGORIES}. Use fewer axes or choices.")
    crossed = itertools.product(*([o for o in axis if o[1].constant is None] for axis in named))
    constants = [(option,) for axis in named for option in axis if option[1].constant is not None]
    categories = [_category(choice, inputs, targets) for choice in (*crossed, *constants)]
    categories = [category for category in categories if category.targets]
    groups = {tuple(target.name for target in category.targets) for category in categories}
    for target in targets:
        if (count := sum(target.name in group for group in groups)) != 1:
            raise UserError(
                f"The categories put {target.name!r} in {count} groups of targets, and it needs "
                "one."
            )
    return categories


def columns_of(chosen: Sequence[Variable], variables: Sequence[Variable]) -> np.ndarray:
    """Where the chosen variables lie in rows of all."""
    places = {
        variable.name: np.arange(span.start, span.stop)
        for variable, span in iter_column_slices(variables)
    }
    return np.concatenate([places[variable.name] for variable in chosen])


def _options(
    axis: str,
    options: Mapping[str, Option] | Sequence[float],
    inputs: Sequence[Variable],
    targets: Sequence[Variable],
) -> list[tuple[str, Option]]:
    if not isinstance(options, Mapping):
        # A single value leaves nothing to choose between, so its models serve every row.
        rules = {value: [f"{axis} == {value!r}"] * (len(set(options)) > 1) for value in options}
        options = {
            f"{axis} {value:g}": Option(where=rule, without=[axis]) for value, rule in rules.items()
        }
    known = [variable.name for variable in inputs]
    for option in options.values():
        parsed = list(map(Rule.parse, option.where))
        for name in (*option.without, *(rule.variable for rule in parsed)):
            if name not in known:
                raise make_unknown_name_error("input", name, known, f"categories.{axis}")
        for rule in (rule for rule in parsed if isinstance(rule.limit, str)):
            raise UserError(f"categories.{axis} must compare {rule.variable!r} with a number.")
        for pattern in option.targets:
            if not any(_matches(target.name, pattern) for target in targets):
                raise UserError(
                    f"In categories.{axis}, {pattern!r} matches none of "
                    f"{format_names(t.name for t in targets)}."
                )
    return list(options.items())


def _category(
    choice: Sequence[tuple[str, Option]], inputs: Sequence[Variable], targets: Sequence[Variable]
) -> Category:
    names, options = zip(*choice or [("all", Option())], strict=True)
    kept = tuple(v for v in inputs if not any(v.name in option.without for option in options))
    if not kept and options[0].constant is None:
        raise UserError(f"The category {', '.join(names)} is left with no inputs.")
    return Category(
        ", ".join(names),
        tuple(Rule.parse(text) for option in options for text in option.where),
        kept,
        tuple(
            t for t in targets if all(any(_matches(t.name, p) for p in o.targets) for o in options)
        ),
        math.prod(option.epochs_times for option in options),
        options[0].constant,
    )


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
