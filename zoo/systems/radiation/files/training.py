"""Samples from a user's own columns, labelled by RRTMG."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from pydantic import model_validator

from zoo.core.errors import UserError
from zoo.core.signature import Variable
from zoo.data.paths import OneOrMore, find_files, stamp
from zoo.data.samples import SPLITS, Rows, Samples, Split
from zoo.data.splits import SplitRule, assign
from zoo.data.table import FEWEST_ROWS
from zoo.parallel.cache import StoredResult, map_cached
from zoo.systems.radiation.columns import VALID_FOR, Columns, as_rows
from zoo.systems.radiation.files.defaults import Defaults
from zoo.systems.radiation.files.job import Labelling, label_piece
from zoo.systems.radiation.files.reading import ColumnFile, column_files, describe_defaults
from zoo.systems.radiation.source import GeneratedColumns, LabelledColumns


class OwnColumns(LabelledColumns):
    path: OneOrMore
    origin: str = "The user's own columns, labelled by real RRTMG (climt) with McICA clouds."
    split: SplitRule = SplitRule()
    if_missing: Defaults = Defaults()

    @model_validator(mode="before")
    @classmethod
    def _without_the_generator(cls, values: dict[str, Any]) -> dict[str, Any]:
        """An experiment's YAML sets its keys, whichever data the user then picks."""
        unused = GeneratedColumns.model_fields.keys() - cls.model_fields.keys()
        return {key: value for key, value in values.items() if key not in unused}

    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        find_files(self.path, tables=False)
        return super().variables()

    def files(self) -> list[Path]:
        return find_files(self.path, tables=False)

    def samples(self) -> Samples:
        files = column_files(self.path, self.if_missing)
        for file in files:  # most mistakes show here, before RRTMG's time is spent
            file.read(next(file.pieces()))
        labels, rule = self._splits(files)
        jobs: list[Labelling] = []
        start = 0
        for file in files:
            for piece in file.pieces():
                splits = labels[start : (start := start + file.fields(piece).count)]
                draws = np.where(splits == SPLITS.index("test"), self.test_draws, self.draws)
                jobs.append(
                    Labelling(
                        file.path,
                        stamp([file.path]),
                        piece,
                        self.if_missing,
                        tuple(splits.tolist()),
                        tuple(draws.tolist()),
                        (self.seed, len(jobs)),
                    )
                )
        stored = map_cached(label_piece, jobs, "Columns through RRTMG", parallel=len(jobs) > 4)
        kept = sum(np.bincount(p.load()["split"] + 1, minlength=4)[1:] for p in stored)
        dropped = len(labels) - int(np.sum(kept))
        if np.min(kept) < FEWEST_ROWS:
            raise UserError(
                f"Only {np.min(kept)} columns are left for the {SPLITS[np.argmin(kept)]} split "
                f"({rule}), and {dropped:,} had gaps. Give more data, or change data.split."
            )
        inputs, targets = self.variables()
        chunks = tuple(_Chunk(part, inputs, targets) for part in stored)
        origin = f"{self.origin} {describe_defaults(files)}".strip()
        return Samples(inputs, targets, chunks, origin, rule, VALID_FOR, dropped)

    def _splits(self, files: list[ColumnFile]) -> tuple[np.ndarray, str]:
        """Each column's index into SPLITS, and the rule in words."""
        times = [file.fields({}).times() for file in files]
        dated = xr.Dataset()
        if all(part is not None for part in times):
            dated["time"] = "column", np.concatenate(times)  # type: ignore[arg-type]
        found = assign(self.split, dated, {"column"})
        if found.labels is not None:
            return found.labels.values, found.description
        count = sum(math.prod(file.sizes.values()) for file in files)
        return self.split.at_random(count), found.description


@dataclass(frozen=True)
class _Chunk:
    stored: StoredResult[Columns]
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]

    def read(self, split: Split) -> Rows:
        columns = self.stored.load(memory_map=False)
        rows = columns["split"] == SPLITS.index(split)
        return Rows(as_rows(columns, self.inputs)[rows], as_rows(columns, self.targets)[rows])
