"""The description of a model: its variables, its layout and what it is valid for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

INPUT_NAME, OUTPUT_NAME, FLAG_NAME = "inputs", "outputs", "out_of_range"  # of the graph's tensors
DAY_OFFSET = "day_offset"  # the dimension of an input whose channels are nearby days
UNCERTAINTY_SUFFIX, FILLED_SUFFIX = "_uncertainty", "_filled"  # of outputs that describe a target
VARIABLE_HEADER = ("columns", "name", "units", "training range", "description")
Z90 = 1.6449  # standard errors on each side of a 90% interval


@dataclass(frozen=True)
class Variable:
    """A named input or output: one column, or `size` columns along a level `dimension`."""

    name: str
    units: str = ""  # empty if unknown
    description: str = ""
    size: int = 1
    dimension: str | None = None
    levels: list[Any] | None = None  # the dimension's coordinate, in the order of the columns
    level_units: str = ""
    gappy: bool = False  # a grid model fills this input's gaps itself
    # For each column, over the training rows.
    minimum: list[float] | None = None
    maximum: list[float] | None = None
    mean: list[float] | None = None

    @property
    def current_day_index(self) -> int:
        """The index, among this variable's channels, of the one with a day offset of zero."""
        return (self.levels or [0]).index(0) if self.dimension == DAY_OFFSET else 0


@dataclass(frozen=True)
class Signature:
    """A model file's metadata. `schemas.model_metadata` defines how it is stored."""

    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    layout: Literal["rows", "grid"] = "rows"  # [N, columns], or [N, channels, lat, lon]
    task: str = "table"
    data: str = ""  # what the training data was: real, idealised or synthetic
    valid_for: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    rows_per_call: int = 65536  # for each thread: the fastest batch size, in rows or pixels
    climatology: dict[str, Any] = field(default_factory=dict)  # a grid model's baseline
    precision: Literal["float32", "int8"] = "float32"  # of the arithmetic inside the graph

    @property
    def targets(self) -> tuple[Variable, ...]:
        """The outputs, without a grid model's uncertainties and `_filled` flags."""
        if self.layout == "rows":
            return self.outputs
        suffixes = UNCERTAINTY_SUFFIX, FILLED_SUFFIX
        auxiliary_names = {output.name + suffix for output in self.outputs for suffix in suffixes}
        return tuple(output for output in self.outputs if output.name not in auxiliary_names)


def count_columns(variables: Iterable[Variable]) -> int:
    """Return the total number of columns, or channels, of `variables`."""
    return sum(variable.size for variable in variables)


def iter_column_slices(variables: Iterable[Variable]) -> Iterator[tuple[Variable, slice]]:
    """Yield each of `variables` with the slice of its columns."""
    start = 0
    for variable in variables:
        yield variable, slice(start, start + variable.size)
        start += variable.size


def get_column_names(variables: Iterable[Variable]) -> list[str]:
    """Return a name for each column of `variables`; `t[2]` is the third level of `t`."""
    return [
        f"{variable.name}[{level}]" if variable.dimension else variable.name
        for variable in variables
        for level in range(variable.size)
    ]


def get_column_statistics(variables: Iterable[Variable], statistic: str) -> list[float]:
    """Return `statistic`, "minimum", "maximum" or "mean", for each column of `variables`."""
    return [value for variable in variables for value in getattr(variable, statistic)]


def format_variable_rows(variables: Iterable[Variable]) -> list[list[str]]:
    """Return a table row for each of `variables`, with the columns of VARIABLE_HEADER."""
    rows = []
    for variable, columns in iter_column_slices(variables):
        indices, training_range, description = str(columns.start), "-", variable.description
        if variable.dimension:
            indices += f"-{columns.stop - 1} ({variable.dimension})"
        if variable.minimum and variable.maximum:
            training_range = f"{min(variable.minimum):.3g} to {max(variable.maximum):.3g}"
        if variable.gappy:
            description = f"{description} (may have gaps)".strip()
        rows.append([indices, variable.name, variable.units or "-", training_range, description])
    return rows


def get_current_day_channels(inputs: Iterable[Variable]) -> dict[str, int]:
    """Return the channel index of each of `inputs` by name, ignoring its nearby days."""
    return {
        variable.name: columns.start + variable.current_day_index
        for variable, columns in iter_column_slices(inputs)
    }


def get_gap_filled_targets(inputs: Iterable[Variable], targets: Iterable[Variable]) -> list[str]:
    """Return the names of the `targets` that are also gappy `inputs`."""
    gappy_names = {variable.name for variable in inputs if variable.gappy}
    return [target.name for target in targets if target.name in gappy_names]
