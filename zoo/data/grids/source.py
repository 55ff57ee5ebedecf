"""Samples from gridded files: maps through time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, model_validator

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.signature import (
    DAY_OFFSET,
    FILLED_SUFFIX,
    FLAG_NAME,
    UNCERTAINTY_SUFFIX,
    Variable,
    get_gap_filled_targets,
)
from zoo.core.units import get_unit_conversion
from zoo.data.grids.inventory import Holding, find_holdings
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.prepared import common_grid, prepare
from zoo.data.grids.product import Preparation
from zoo.data.grids.region import Region
from zoo.data.grids.task import GridTask, Provision
from zoo.data.paths import OneOrMore
from zoo.data.samples import SPLITS, Rows, Samples, Source, Split
from zoo.data.splits import SplitRule, assign
from zoo.data.task import Task
from zoo.runtime.images import COORDINATES

_COORDINATE_UNITS = {"lat": "degrees_north", "lon": "degrees_east"}
# From times to their places in SPLITS, or -1; and the rule in words.
Chooser = Callable[[np.ndarray], tuple[np.ndarray, str]]


@dataclass(frozen=True)
class MapSamples(Samples):
    """Its rows are pixels, whose gappy inputs may be NaN. `images` has them as whole maps."""

    images: Mapping[Split, Pairs] = field(default_factory=dict)
    record: xr.Dataset = field(default_factory=xr.Dataset)  # every prepared step
    mapped: slice | None = None  # the steps of `record` that a run writes maps for
    pixel_counts: dict[Split, int] = field(default_factory=dict)

    @cached_property
    def counts(self) -> dict[Split, int]:
        return self.pixel_counts

    def missing(self) -> dict[tuple[str, str], int]:
        """By variable and unit: the days, or months, that the record lacks."""
        return {
            (str(name), unit): array.attrs[f"missing_{unit}"]
            for name, array in self.record.data_vars.items()
            for unit in ("days", "months")
            if f"missing_{unit}" in array.attrs
        }


class Gridded(Preparation, Source):
    inputs: OneOrMore
    targets: OneOrMore
    gappy: list[str] = []  # inputs whose gaps the model fills itself
    nearby_days: int = Field(0, ge=0, le=31)  # on each side, of a target that is also an input
    units: dict[str, str] = {}  # for the model; a variable in other units is converted
    origin: str = "The user's own files."
    split: SplitRule = SplitRule()
    maps: Literal["all", "test", "none"] = "test"
    boxes: dict[str, Region] = {}  # scored each by itself
    compare_with: list[str] = []  # inputs that the output should not merely copy
    control: str | None = None  # an input that estimates the first target, and is a baseline
    area_weighted: bool = False  # the pooled scores

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for names in (self.inputs, self.targets):
            for name in (name for name in names if names.count(name) > 1):
                raise ValueError(f"{name!r} is listed twice")
        for name in set(self.inputs) & set(self.targets) - set(self.gappy):
            raise ValueError(
                f"{name!r} is an input and a target. To fill its gaps, list it in gappy"
            )
        own = {
            FLAG_NAME,
            *COORDINATES,
            *(t + end for t in self.targets for end in (FILLED_SUFFIX, UNCERTAINTY_SUFFIX)),
        }
        for name in own & set(self.targets):
            raise ValueError(f"a target cannot be named {name!r}: rename it in a product")
        for name in set(self.gappy) - set(self.inputs):
            raise make_unknown_name_error("input", name, self.inputs, "data.gappy")
        declared = [name for product in self.products.values() for name in product.variables]
        for name in set(self.compare_with) - {*self.inputs, *declared}:
            raise make_unknown_name_error("input", name, self.inputs, "data.compare_with")
        for name in set(self.units) - set(self.inputs + self.targets):
            raise make_unknown_name_error(
                "input or target", name, self.inputs + self.targets, "data.units"
            )
        if self.control and self.control in self.gappy:
            raise ValueError("the control cannot be gappy")
        if self.nearby_days and not set(self.inputs) & set(self.targets):
            raise ValueError("nearby_days needs a target that is also a gappy input")
        if self.split.by == "group":
            raise ValueError("maps are split by time or at random, not by group")
        return self

    def task(self) -> Task:
        return GridTask()

    def located(self) -> "Gridded":
        """With the `root` and the `origin` of the files that are really read."""
        return self

    @cached_property
    def holdings(self) -> dict[str, Holding]:
        names = [name for name in self.inputs + self.targets if name not in COORDINATES]
        return find_holdings(self.located(), list(dict.fromkeys(names)))

    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        inputs = []
        for variable in map(self._variable, self.inputs):
            if variable.name in self.targets and self.nearby_days:
                offsets = list(range(-self.nearby_days, self.nearby_days + 1))
                variable = replace(
                    variable, size=len(offsets), dimension=DAY_OFFSET, levels=offsets
                )
            inputs.append(replace(variable, gappy=variable.name in self.gappy))
        return tuple(inputs), tuple(map(self._variable, self.targets))

    def files(self) -> list[Path]:
        return sorted({part.path for held in self.holdings.values() for part in held.parts})

    def prepared(self) -> xr.Dataset:
        """The inputs and targets on one grid and time axis, read lazily from the cache."""
        grid = common_grid(self, self.holdings, self.targets[0])
        required = [name for name in self.inputs if name not in self.gappy]
        return prepare(self, self.holdings, grid, required=required, optional=self.gappy)

    def samples(self, choose: Chooser | None = None) -> MapSamples:
        """`choose` replaces the split."""
        (inputs, targets), record = self.variables(), self.prepared()
        if "time" not in record.dims:
            raise UserError(
                "None of the variables has a time axis. Give the files one, with dates."
            )
        # Nearby days cannot make a pixel usable, and take long to read.
        whole = Pairs(
            record, [v for v in inputs if not v.dimension] or targets, targets, hide=False
        )
        observed, usable = np.hstack([_count(whole, block) for block in whole.blocks()])
        steps = np.flatnonzero(usable)
        if len(steps) < len(SPLITS):
            raise UserError(
                f"Three maps are needed, and {len(steps)} have a pixel with all of "
                f"{format_names(self.holdings)}, of {observed.sum():,} pixels with a target. Give "
                "more data, check the region and the quality rules, or list inputs with many gaps "
                "in data.gappy."
            )
        labels, rule = (choose or self.split_times)(record["time"].values[steps])
        chosen = {split: steps[labels == number] for number, split in enumerate(SPLITS)}
        chosen = {split: own for split, own in chosen.items() if len(own)}
        images = {
            # Each split is a record of its own, so that no nearby day comes from another.
            split: Pairs(record.isel(time=own), inputs, targets, hide=split != "train")
            for split, own in chosen.items()
        }
        test = slice(chosen["test"][0], chosen["test"][-1] + 1) if "test" in chosen else None
        samples = MapSamples(
            inputs,
            targets,
            tuple(_Pixels(images[s], block, s) for s in images for block in images[s].blocks()),
            origin=self.located().origin,
            split_rule=rule,
            valid_for=Provision.of(
                self,
                self.holdings,
                whole.grid,
                boxes=self.boxes,
                compare_with=[name for name in self.compare_with if name in self.inputs],
                control=self.control if self.control in self.inputs else None,
                area_weighted=self.area_weighted,
            ).facts(),
            dropped_rows=int(observed.sum() - usable.sum()),
            images=images,
            record=record,
            mapped={"all": slice(None), "test": test, "none": None}[self.maps],
            pixel_counts={s: int(usable[own].sum()) for s, own in chosen.items()},
        )
        for split in list(images)[1:] if get_gap_filled_targets(inputs, targets) else ():
            samples.pixel_counts[split] = sum(len(rows.x) for rows in samples.read(split))
            if not samples.pixel_counts[split]:
                raise UserError(
                    f"The {split} split's days all have the same gaps, so none can be hidden to "
                    "score the filling. Give data whose gaps change from day to day."
                )
        return samples

    def split_times(self, times: np.ndarray) -> tuple[np.ndarray, str]:
        assignment = assign(self.split, xr.Dataset(coords={"time": times}), {"time"})
        at_random = assignment.labels is None
        labels = self.split.at_random(len(times)) if at_random else np.asarray(assignment.labels)
        return labels, assignment.description.replace("rows", "maps")

    def _variable(self, name: str) -> Variable:
        if name in COORDINATES:
            return Variable(name, _COORDINATE_UNITS.get(name, ""))
        variable = self.holdings[name].variable
        units = self.units.get(name, variable.units)
        if name == self.control:
            if (common := self._variable(self.targets[0]).units) and not units:
                raise UserError(
                    f"The control states no units, and its target is in {common}. Set "
                    f"data.units.{name}."
                )
            if not variable.units and get_unit_conversion(units, common, name) != (1, 0):
                raise UserError(f"The control's files state no units, so they must be in {common}.")
            units = common or units
        get_unit_conversion(variable.units, units, name)
        return replace(variable, units=units)


@dataclass(frozen=True)
class _Pixels:
    images: Pairs
    steps: np.ndarray
    split: Split

    def read(self, split: Split) -> Rows | None:
        return self.images.pixels(self.steps) if split == self.split else None


def _count(images: Pairs, steps: np.ndarray) -> np.ndarray:
    """For each step, the pixels with all targets, and those of them with all required inputs."""
    x, y = images.read(steps)
    observed = np.isfinite(y).all(axis=1)
    return np.array([observed, observed & images.complete(x)]).sum(axis=(2, 3))
