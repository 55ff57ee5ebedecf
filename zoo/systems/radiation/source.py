"""Samples for radiation emulators: generated columns, labelled by RRTMG."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from zoo.core.errors import make_unknown_name_error
from zoo.core.signature import Variable
from zoo.data.samples import SPLITS, Rows, Samples, Source, Split
from zoo.data.task import Task
from zoo.parallel.cache import StoredResult, map_cached
from zoo.systems.radiation.batch import Batch, label_columns
from zoo.systems.radiation.columns import (
    INPUTS,
    OUTPUTS,
    PROFILES,
    VALID_FOR,
    VARIABLES,
    Columns,
    as_rows,
)
from zoo.systems.radiation.task import RadiationTask

COLUMNS_A_JOB = 2000
ORIGIN = "Idealised: generated columns, labelled by real RRTMG (climt) with McICA clouds."


class LabelledColumns(Source):
    """What all sources of columns share."""

    inputs: list[str] = [variable.name for variable in INPUTS]
    profiles: bool = False  # fluxes at every interface are targets too
    draws: int = Field(1, ge=1)  # of McICA, averaged into a training or validation label
    test_draws: int = Field(16, ge=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _known_inputs(self) -> Self:
        known = [variable.name for variable in INPUTS]
        for name in (name for name in self.inputs if name not in known):
            raise make_unknown_name_error("input", name, known)
        if "insolation" not in self.inputs:
            raise ValueError("inputs needs insolation, which tells day from night")
        return self

    def task(self) -> Task:
        return RadiationTask()

    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        return tuple(VARIABLES[name] for name in self.inputs), OUTPUTS + PROFILES * self.profiles


class GeneratedColumns(LabelledColumns):
    train_columns: int = Field(100_000, ge=10)
    validation_columns: int = Field(6000, ge=10)
    test_columns: int = Field(4000, ge=10)
    months: list[Annotated[int, Field(ge=1, le=12)]] = Field(list(range(1, 13)), min_length=1)
    cloudy_share: float = Field(0.5, ge=0, le=1)

    def samples(self) -> Samples:
        counts = self.train_columns, self.validation_columns, self.test_columns
        jobs = [
            Batch(
                (self.seed, SPLITS.index(split), start),
                min(COLUMNS_A_JOB, count - start),
                tuple(self.months),
                self.cloudy_share,
                self.test_draws if split == "test" else self.draws,
            )
            for split, count in zip(SPLITS, counts, strict=True)
            for start in range(0, count, COLUMNS_A_JOB)
        ]
        stored = map_cached(
            label_columns,
            jobs,
            "Batches of columns through RRTMG",
            parallel=sum(counts) > 2 * COLUMNS_A_JOB,
        )
        inputs, targets = self.variables()
        chunks = (
            _Chunk(part, SPLITS[job.seed[1]], inputs, targets)
            for part, job in zip(stored, jobs, strict=True)
        )
        rule = "columns drawn independently for each split"
        return Samples(inputs, targets, tuple(chunks), ORIGIN, rule, VALID_FOR)


@dataclass(frozen=True)
class _Chunk:
    stored: StoredResult[Columns]
    split: Split
    inputs: tuple[Variable, ...]
    targets: tuple[Variable, ...]

    def read(self, split: Split) -> Rows | None:
        if split != self.split:
            return None
        columns = self.stored.load(memory_map=False)
        return Rows(as_rows(columns, self.inputs), as_rows(columns, self.targets))
