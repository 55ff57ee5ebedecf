"""Which rows train, which validate and which test."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Literal, Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field, model_validator

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.core.xarray_types import XarrayVariable
from zoo.data.files import slices_of
from zoo.data.times import as_times, is_dates, time_name
from zoo.runtime.rows import require_variables

FEWEST_TIMES = 10  # for `auto` to split by time
UNASSIGNED = -1  # the label of a row without a time or group; the others index SPLITS
MOST_DISTINCT = 2**18  # times or groups. Of more, a uniform sample decides where the splits part.
_EXAMPLES_OF_A_FORMAT = 1000


class SplitRule(Settings):
    by: Literal["auto", "time", "group", "random"] = "auto"
    variable: str | None = None
    validation: float = Field(0.15, gt=0, lt=1)
    test: float = Field(0.15, gt=0, lt=1)
    validation_from: date | datetime | None = None
    test_from: date | datetime | None = None
    validation_blocks: int | None = Field(None, ge=1)  # times in each, spread among training's
    time_format: str | None = None
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows to train on")
        if self.by == "group" and not self.variable:
            raise ValueError("a split by group needs data.split.variable, such as a station's name")
        if self.by in ("auto", "random") and self.variable:
            raise ValueError("variable needs data.split.by=group or data.split.by=time")
        if self.by in ("group", "random") and (self.validation_from or self.test_from):
            raise ValueError("validation_from and test_from need data.split.by=time")
        if self.validation_blocks and (self.by in ("group", "random") or self.validation_from):
            raise ValueError("validation_blocks needs data.split.by=time, and no validation_from")
        return self

    def in_order(self, count: int) -> np.ndarray:
        """Labels for `count` things in a row: training first, test last."""
        test, validation = (max(1, round(share * count)) for share in (self.test, self.validation))
        labels = np.zeros(count, np.int8)
        labels[-test - validation :], labels[-test:] = 1, 2
        return labels

    def at_random(self, count: int, piece: int = 0) -> np.ndarray:
        return np.random.default_rng([self.seed, piece]).permutation(self.in_order(count))


@dataclass(frozen=True)
class Assignment:
    description: str
    key: XarrayVariable | None = None  # the time or group, which may be lazy; None: at random
    label: Callable[[np.ndarray], np.ndarray] = np.zeros_like  # of the key's distinct values

    @property
    def labels(self) -> XarrayVariable | None:
        return self.labels_in({})

    def labels_in(self, slices: Mapping[Hashable, slice]) -> XarrayVariable | None:
        """On the dimensions of the time or group."""
        if self.key is None:
            return None
        key = self.key.isel(slices, missing_dims="ignore")
        # Times and names repeat, so each is read once.
        places, distinct = pd.factorize(key.values.ravel(), use_na_sentinel=False)
        labels = self.label(distinct).astype(np.int8)[places]
        return xr.Variable(key.dims, labels.reshape(key.shape))


def assign(rule: SplitRule, dataset: xr.Dataset, row_dims: set[str]) -> Assignment:
    """Whole times or whole groups go to one split, so that neighbouring rows do not leak."""
    name = rule.variable or (None if rule.by == "random" else time_name(dataset, row_dims))
    by_date = bool(rule.validation_from or rule.test_from)
    if name is None and (rule.by == "time" or by_date):
        raise UserError("The data has no variable named 'time'. Name one in data.split.variable.")
    if name is None:
        return Assignment("rows at random")
    if name in dataset.dims and name not in dataset.variables:
        key: XarrayVariable = xr.Variable(name, pd.RangeIndex(dataset.sizes[name]))
    else:
        require_variables(dataset.variables, [name])
        key = dataset.variables[name]
    if not row_dims.issuperset(key.dims):
        raise UserError(f"Rows cannot be split by {name!r}: it has the dimensions {key.dims}.")
    written, share = _distinct(key)
    values = _names(written) if rule.by == "group" else as_times(written, name, rule.time_format)
    if share < 1 and values.dtype.kind == "M":  # so that a date cuts exactly where it says
        cuts = [cut.isoformat()[:19] for cut in (rule.validation_from, rule.test_from) if cut]
        dates = np.array(cuts, values.dtype)
        values = np.r_[values, dates[dates <= np.nanmax(values)]]
    codes, distinct = pd.factorize(values, sort=True)
    if rule.by == "auto" and not by_date and len(distinct) < FEWEST_TIMES:
        return Assignment(f"rows at random, since there are only {len(distinct)} times")

    if rule.by == "group":
        labels, description = rule.at_random(len(distinct)), f"whole groups of {name!r}"
    else:
        labels = _by_date(rule, distinct, name) if by_date else rule.in_order(len(distinct))
        description = f"by {name!r}, the latest for testing"
        if rule.validation_blocks:
            earlier, period = np.flatnonzero(labels < 2), max(2, round(1 / rule.validation))
            block = max(1, round(rule.validation_blocks * share))
            labels[earlier] = earlier // block % period == period // 2
            description += f" and blocks of {rule.validation_blocks} before them for validation"
    if len(set(labels)) < 3:
        raise UserError(
            f"The {len(distinct)} values of {name!r} do not fill a training, a validation and a "
            "test split. Change data.split."
        )
    if share == 1:
        label = partial(_looked_up, written, np.append(labels, np.int8(UNASSIGNED))[codes])
    elif rule.by == "group":
        label = partial(_by_lot, rule)
    else:
        label = partial(_by_time, rule, name, written[:_EXAMPLES_OF_A_FORMAT], distinct, labels)
    return Assignment(description, key, label)


def _distinct(key: XarrayVariable) -> tuple[np.ndarray, float]:
    """Its distinct values, or those with the lowest lots; and the share of all that these are."""
    found, share = key.isel(dict.fromkeys(key.dims, slice(1))).values.ravel(), 1.0
    for piece in slices_of(key.sizes, [key]):
        values = key.isel(piece).values.ravel()
        values = values if share == 1 else values[_lots(values) < share]
        found = pd.factorize(np.r_[found, values], use_na_sentinel=False)[1]
        while len(found) > MOST_DISTINCT:
            share /= 2
            found = found[_lots(found) < share]
    # In the order of their lots, the first few are from all over the record.
    return (found if share == 1 else found[_lots(found).argsort()]), share


def _lots(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Uniform from 0 to 1, and the same for equal values."""
    hashes = pd.util.hash_array(values.astype(object) if values.dtype.kind in "SU" else values)
    return np.asarray(pd.util.hash_array(hashes + np.uint64(seed)) / 2.0**64)


def _names(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "OUS":
        return values
    text = np.char.strip(values.astype(str))
    return np.where(text == "", np.array(None), text)


def _looked_up(known: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    places = pd.factorize(np.r_[known, values], use_na_sentinel=False)[0]
    return np.asarray(labels[places[len(known) :]])


def _by_lot(rule: SplitRule, values: np.ndarray) -> np.ndarray:
    names = _names(values)
    labels = np.digitize(_lots(names, rule.seed), [1 - rule.test - rule.validation, 1 - rule.test])
    return np.where(pd.isna(names), UNASSIGNED, labels)


def _by_time(
    rule: SplitRule,
    name: str,
    examples: np.ndarray,
    sampled: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """That of the sampled time before each. `examples` tell whether days or months come first."""
    times = as_times(np.r_[examples, values], name, rule.time_format)[len(examples) :]
    found, known = np.full(len(times), UNASSIGNED), ~pd.isna(times)
    found[known] = labels[(np.searchsorted(sampled, times[known], "right") - 1).clip(min=0)]
    return found


def _by_date(rule: SplitRule, times: np.ndarray, name: str) -> np.ndarray:
    if not is_dates(times):
        raise UserError(f"{name!r} holds no dates: use the shares data.split.validation and test.")
    # As text, which orders the dates of any calendar.
    is_standard = times.dtype.kind == "M"
    stamps = np.datetime_as_string(times, "s") if is_standard else [t.isoformat() for t in times]
    test = int(np.count_nonzero(rule.in_order(len(times)) < 2))
    if rule.test_from:
        test = int(np.searchsorted(stamps, rule.test_from.isoformat()))
    validation = test - max(1, round(rule.validation * test))
    if rule.validation_from:
        validation = int(np.searchsorted(stamps, rule.validation_from.isoformat()))
    position = np.arange(len(times))
    return np.where(position >= test, 2, position >= validation)
