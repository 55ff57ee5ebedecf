"""The sample source: named inputs and targets with a split, read in chunks."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from zoo.core.settings import Settings
from zoo.core.signature import Variable, count_columns, iter_column_slices
from zoo.data.task import Task
from zoo.runtime.model import Model

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
VALUES_PER_BLOCK = 2**19  # few enough for the processor's cache
WINDOWS_PER_STRATUM = 2**21  # a draw takes its share of each, so it never lists all rows


class Rows(NamedTuple):
    """float32 in physical units, with no gaps."""

    x: np.ndarray  # [rows, input columns]
    y: np.ndarray  # [rows, target columns]


class Chunk(Protocol):
    def read(self, split: Split) -> Rows | None:
        """This chunk's rows of a split, if it has any."""


@dataclass(frozen=True)
class Samples:
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]
    chunks: tuple[Chunk, ...]
    origin: str  # says whether the data is real, idealised or synthetic
    split_rule: str
    valid_for: dict[str, Any] = field(default_factory=dict)
    dropped_rows: int = 0
    window: int = 1  # rows come in runs of this many consecutive time steps

    def read(self, split: Split) -> Iterator[Rows]:
        for chunk in self.chunks:
            rows = chunk.read(split)
            if rows is not None and len(rows.x):
                yield rows

    @cached_property
    def counts(self) -> dict[Split, int]:
        return {split: sum(len(rows.x) for rows in self.read(split)) for split in SPLITS}

    def blocks(self, split: Split) -> Iterator[Rows]:
        """A split's rows in order, in parts so small that copies of them cost no memory."""
        step = max(1, VALUES_PER_BLOCK // count_columns(self.inputs + self.targets))
        for x, y in self.read(split):
            for start in range(0, len(x), step):
                yield Rows(x[start : start + step], y[start : start + step])

    def drawn_count(self, split: Split, most: int | None) -> int:
        windows = self.counts[split] // self.window
        return self.window * (windows if most is None else min(windows, most // self.window or 1))

    def drawn_blocks(self, split: Split, most: int | None, seed: int = 0) -> Iterator[Rows]:
        """A split's rows, or a uniform draw of about `most`, in whole windows and in order."""
        count = self.drawn_count(split, most)
        if count == self.counts[split]:
            yield from self.blocks(split)
            return
        strata = _chosen(self.counts[split] // self.window, count // self.window, seed)
        chosen = np.empty(0, bool)
        for x, y in self.blocks(split):
            while len(chosen) < len(x):
                chosen = np.r_[chosen, next(strata, np.zeros(1, bool)).repeat(self.window)]
            taken, chosen = np.flatnonzero(chosen[: len(x)]), chosen[len(x) :]
            if len(taken):
                yield Rows(x[taken], y[taken])

    def draw(self, split: Split, most: int | None, seed: int = 0) -> Rows:
        """`drawn_blocks` in memory."""
        count, widths = (
            self.drawn_count(split, most),
            (count_columns(self.inputs), count_columns(self.targets)),
        )
        drawn, start = Rows(*(np.empty((count, n), dtype=np.float32) for n in widths)), 0
        for x, y in self.drawn_blocks(split, most, seed):
            here = slice(start, start := start + len(x))
            drawn.x[here], drawn.y[here] = x, y
        return drawn

    @cached_property
    def described(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...], str]:
        """Inputs and targets with their training statistics, and the training rows' digest."""
        digest, columns = hashlib.sha256(), count_columns(self.inputs + self.targets)
        (low, high), (total, count) = np.full((2, columns), np.nan), np.zeros((2, columns))
        for rows in self.blocks("train"):
            values = np.ascontiguousarray(np.hstack(rows))
            digest.update(values.data)
            known = np.isfinite(values)  # a gappy input has NaN
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            total += values.sum(0, np.float64, where=known)
            count += known.sum(axis=0)
        (low, high), mean = np.nan_to_num([low, high]), total / count.clip(min=1)
        variables = tuple(
            replace(
                variable,
                minimum=low[span].tolist(),
                maximum=high[span].tolist(),
                mean=mean[span].tolist(),
            )
            for variable, span in iter_column_slices((*self.inputs, *self.targets))
        )
        return variables[: len(self.inputs)], variables[len(self.inputs) :], digest.hexdigest()


def _chosen(count: int, kept: int, seed: int) -> Iterator[np.ndarray]:
    """Masks that together choose `kept` of `count` things."""
    lots = np.random.default_rng(seed)
    for start in range(0, count, WINDOWS_PER_STRATUM):
        stop = min(count, start + WINDOWS_PER_STRATUM)
        mask, share = np.zeros(stop - start, bool), kept * stop // count - kept * start // count
        mask[lots.choice(len(mask), share, replace=False)] = True
        yield mask


class Source(Settings, ABC):
    """The `data` group of a config."""

    def task(self) -> Task:
        return Task()

    @abstractmethod
    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        """The inputs and the targets. It is quick, and raises if the settings cannot work."""

    @abstractmethod
    def samples(self) -> Samples:
        """Read or generate the data, through the task map."""

    def files(self) -> list[Path]:
        """Those that the data is read from."""
        return []

    def revisit(self, samples: Samples, model: Model, round_number: int) -> Samples:
        """`samples` and the states that `model` reaches by itself, where a source can add them."""
        return samples
