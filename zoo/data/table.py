"""Samples from a user's own files."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr
from pydantic import model_validator

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.files import get_cache_directory
from zoo.core.signature import FLAG_NAME, Variable, get_column_names
from zoo.core.xarray_types import XarrayVariable
from zoo.data.files import open_files, pieces
from zoo.data.limits import LARGER_CACHE, require_room
from zoo.data.paths import OneOrMore, find_files, stamp
from zoo.data.samples import SPLITS, Rows, Samples, Source, Split
from zoo.data.splits import UNASSIGNED, Assignment, SplitRule, assign
from zoo.parallel.cache import StoredResult, map_cached
from zoo.runtime.rows import get_row_sizes, pack_rows

FEWEST_ROWS = 2  # in each split
LARGEST_STORED_CHUNK = 2**31  # bytes. A file's chunk is decompressed whole.


@dataclass(frozen=True)
class Selection:
    """What a model learns from a Dataset."""

    dataset: xr.Dataset
    inputs: Sequence[str]
    targets: Mapping[str, str]  # the model's name for each, and the Dataset's
    level_dim: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    valid_for: dict[str, Any] = field(default_factory=dict)

    def variable(self, name: str) -> Variable:
        array = self.dataset[name]
        units = self.units.get(name, str(array.attrs.get("units", "")))
        variable = Variable(name, units, str(array.attrs.get("long_name", "")))
        if self.level_dim not in array.dims:
            return variable
        levels = None
        if self.level_dim in self.dataset.coords:
            values = self.dataset[self.level_dim].values
            levels = (values if values.dtype.kind in "iuf" else values.astype(str)).tolist()
        size = array.sizes[self.level_dim]
        level_units = str(self.dataset[self.level_dim].attrs.get("units", ""))
        return replace(
            variable, size=size, dimension=self.level_dim, levels=levels, level_units=level_units
        )


class NamedFiles(Source):
    """Rows from files: every dimension is flattened into rows, but a level one into columns."""

    path: OneOrMore
    origin: str = "The user's own files."
    split: SplitRule = SplitRule()

    @cached_property
    @abstractmethod
    def selection(self) -> Selection:
        """Open the files, lazily."""

    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        named = zip(self._opened.targets, self.selection.targets, strict=True)
        return self._opened.inputs, tuple(replace(target, name=name) for target, name in named)

    def files(self) -> list[Path]:
        return find_files(self.path)

    def samples(self) -> Samples:
        opened = self._opened
        files = stamp(find_files(self.path))
        slices = list(pieces(opened.dataset, opened.inputs + opened.targets))
        jobs = [
            _Piece(self, files, number, piece, opened, len(slices) - number)
            for number, piece in enumerate(slices)
        ]
        # Only a cluster's workers read. Local ones would multiply the memory, to save little time.
        stored = map_cached(_read_piece, jobs, "Reading", parallel=False)
        samples = Samples(
            *self.variables(),
            tuple(map(_Chunk, stored)),
            origin=self.origin,
            split_rule=opened.assignment.description,
            valid_for=self.selection.valid_for,
            dropped_rows=sum(part.load().dropped for part in stored),
        )
        for split, count in samples.counts.items():
            if count < FEWEST_ROWS:
                gaps = sum((part.load().gaps for part in stored), np.zeros(1))
                names = np.array(get_column_names(opened.inputs + opened.targets))
                worst = (
                    f", most of all in {format_names(names[gaps == gaps.max()])}"
                    if gaps.any()
                    else ""
                )
                raise UserError(
                    f"Only {count} rows are left for the {split} split ({samples.split_rule}). "
                    f"{samples.dropped_rows:,} rows had gaps{worst}. Give more data, or change "
                    "data.inputs or data.split."
                )
        return samples

    @cached_property
    def _opened(self) -> "_Opened":
        selection, dataset = self.selection, self.selection.dataset
        inputs = tuple(map(selection.variable, selection.inputs))
        targets = tuple(map(selection.variable, selection.targets.values()))
        sizes = get_row_sizes(dataset, inputs + targets)
        for target in targets:
            # A repeated target would stand in several splits at once.
            extra = [
                dim for dim, n in sizes.items() if n > 1 and dim not in dataset[target.name].dims
            ]
            if extra:
                raise UserError(
                    f"The target {target.name!r} lacks the dimension {extra[0]!r} that other "
                    f"variables have. If that holds levels, set data.level_dim={extra[0]}."
                )
        for variable in inputs + targets:
            _check_storage(variable.name, dataset.variables[variable.name])
        corner = dataset.isel(dict.fromkeys(sizes, slice(0, 1)))
        pack_rows(
            corner, inputs + targets, get_row_sizes(corner, inputs + targets)
        )  # types and units
        assignment = assign(self.split, dataset, set(map(str, sizes)))
        return _Opened(dataset, inputs, targets, assignment)


class Table(NamedFiles):
    """Variables by name."""

    inputs: OneOrMore
    targets: OneOrMore
    level_dim: str | None = None
    units: dict[str, str] = {}  # for the model; a variable in other units is converted

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [*self.inputs, *self.targets]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name!r} appears more than once among the inputs and targets")
        if FLAG_NAME in self.targets:
            raise ValueError(
                f"{FLAG_NAME!r} is the name of the model's own flag: rename that target"
            )
        for name in set(self.units) - set(names):
            raise make_unknown_name_error("input or target", name, names, "data.units")
        return self

    @cached_property
    def selection(self) -> Selection:
        dataset = open_files(self.path, [*self.inputs, *self.targets])
        if self.level_dim and self.level_dim not in dataset.dims:
            raise make_unknown_name_error(
                "dimension", self.level_dim, map(str, dataset.dims), "the data"
            )
        targets = {name: name for name in self.targets}
        return Selection(dataset, self.inputs, targets, self.level_dim, self.units)


@dataclass(frozen=True)
class _Opened:
    dataset: xr.Dataset
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]
    assignment: Assignment


@dataclass(frozen=True)
class _Piece:
    source: NamedFiles
    files: str
    number: int
    slices: dict[Hashable, slice]
    opened: _Opened = field(repr=False)
    left: int = field(repr=False)  # this piece and the later ones


@dataclass(frozen=True)
class _Read:
    rows: dict[Split, Rows]
    dropped: int
    gaps: np.ndarray  # in each column


@dataclass(frozen=True)
class _Chunk:
    stored: StoredResult[_Read]

    def read(self, split: Split) -> Rows:
        return self.stored.load().rows[split]


def _check_storage(name: str, array: XarrayVariable) -> None:
    chunk = array.encoding.get("chunksizes") or array.encoding.get("chunks") or ()
    if (size := math.prod(chunk) * array.dtype.itemsize) > LARGEST_STORED_CHUNK:
        raise UserError(
            f"{name!r} is stored in chunks of {size / 2**30:.3g} GiB, which can only be read "
            "whole. Point data.path at a copy with smaller chunks, as from nccopy -c."
        )


def _read_piece(piece: _Piece) -> _Read:
    opened = piece.opened
    part = opened.dataset.isel(piece.slices)
    sizes = get_row_sizes(part, opened.inputs + opened.targets)
    assigned = opened.assignment.labels_in(piece.slices)
    x, y = pack_rows(part, opened.inputs, sizes), pack_rows(part, opened.targets, sizes)
    gaps = ~np.hstack([np.isfinite(x), np.isfinite(y)])
    complete = ~gaps.any(axis=1)
    labels = np.full(len(x), UNASSIGNED, np.int8)
    if assigned is None:
        labels[complete] = piece.source.split.at_random(int(complete.sum()), piece.number)
    else:
        labels[complete] = assigned.set_dims(sizes).values.ravel()[complete]
    dropped = int(np.count_nonzero(labels == UNASSIGNED))
    size = (len(x) - dropped) * (x[:1].nbytes + y[:1].nbytes) * piece.left
    require_room(get_cache_directory(), size, "Caching the rows", LARGER_CACHE)
    rows = {split: Rows(x[labels == i], y[labels == i]) for i, split in enumerate(SPLITS)}
    return _Read(rows, dropped, gaps.sum(axis=0))
