"""The chemistry data source: real chemistry in idealised worlds."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from zoo.core.errors import make_unknown_name_error
from zoo.core.files import compute_sha256
from zoo.core.settings import Settings
from zoo.core.signature import Variable
from zoo.data.samples import SPLITS, Rows, Samples, Source, Split
from zoo.data.task import Task
from zoo.parallel.cache import StoredResult, map_cached
from zoo.runtime.model import Model
from zoo.systems.chemistry.mechanism import (
    FAMILIES,
    SOLVER_INPUTS,
    SPECIES,
    STATE,
    TIME_STEP,
    UNITS,
    summed,
)
from zoo.systems.chemistry.recording import Recording, Schedule, record_world
from zoo.systems.chemistry.revisiting import Revisit, revisit_world
from zoo.systems.chemistry.task import ChemistryTask
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import STEPS_PER_DAY, Purpose, World

ORIGIN = "Real chemistry (MUSICA's TS4 mechanism, MICM solver and TUV-x) in idealised worlds."


class Revisits(Settings):
    """The worlds that the emulator itself runs before each further round of training."""

    worlds: int = Field(0, ge=0)
    days: int = Field(30, ge=1)
    every: int = Field(97, ge=2)  # time steps between labelled windows
    cell_share: float = Field(1.0, gt=0, le=1)
    perturbed_share: float = Field(0.4, ge=0, le=1)


class Worlds(Source):
    targets: list[str] | None = Field(None, min_length=1)  # species or NOx; None for all species
    diagnostics: bool = True  # the paper's extra meteorology, which the solver does not need
    grid: Grid = Grid()
    train_worlds: int = Field(8, ge=1)
    validation_worlds: int = Field(1, ge=0)
    test_worlds: int = Field(2, ge=1)
    withheld_rows: float = Field(0.0, ge=0, lt=1)  # of training worlds, at random, for validation
    days: float = Field(3, gt=0)
    spin_up_days: float = Field(0.5, ge=0)  # of `days`, not recorded
    every: int = Field(4, ge=1)  # time steps between recorded windows
    window: int = Field(1, ge=1)  # consecutive time steps
    emission_spread: float = Field(0.2, ge=0, le=100)
    start_day: int | None = Field(None, ge=0, lt=365)
    revisits: Revisits = Revisits()
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in set(self.targets or ()) - {*SPECIES, *FAMILIES}:
            raise make_unknown_name_error("species", name, [*SPECIES, *FAMILIES], "data.targets")
        if self.targets and len(set(self.targets)) < len(self.targets):
            raise ValueError("targets names a species twice")
        if not self.validation_worlds and not self.withheld_rows:
            raise ValueError("validation needs validation_worlds or withheld_rows above zero")
        if self.revisits.worlds == 1:
            raise ValueError("revisits.worlds must be 0, or at least 2: the first only validates")
        if self.window > self.every or self.window >= self.revisits.every:
            raise ValueError("window must be at most every, and below revisits.every")
        if not self._schedule.records(self._schedule.first):
            raise ValueError("days must be longer than spin_up_days and one window")
        return self

    def task(self) -> Task:
        return ChemistryTask()

    def variables(self) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
        inputs = (
            Variable(name, UNITS[name]) for name in (STATE if self.diagnostics else SOLVER_INPUTS)
        )
        targets = (
            Variable(name, "mol mol-1", f"change of {name} over {TIME_STEP:g} s")
            for name in self.targets or SPECIES
        )
        return tuple(inputs), tuple(targets)

    def samples(self) -> Samples:
        counts = self.train_worlds, self.validation_worlds, self.test_worlds
        splits = [
            (split, n) for split, count in zip(SPLITS, counts, strict=True) for n in range(count)
        ]
        jobs = [Recording(self._world(Purpose[s.upper()], n), self._schedule) for s, n in splits]
        stored = map_cached(record_world, jobs, "Worlds integrated by the solver")
        rule = "whole worlds, each with its own season, weather and emissions"
        return Samples(
            *self.variables(),
            tuple(_Chunk(rows, *split, self) for rows, split in zip(stored, splits, strict=True)),
            origin=ORIGIN,
            split_rule=rule
            + ("; validation on rows of the training worlds" * bool(self.withheld_rows)),
            valid_for={"mechanism": "TS4", "time_step_s": TIME_STEP},
            window=self.window,
        )

    def revisit(self, samples: Samples, model: Model, round_number: int) -> Samples:
        """The first of these worlds validates, and the others train."""
        plan = self.revisits
        schedule = Schedule(plan.days * STEPS_PER_DAY, 2, plan.every, self.window)
        digest = compute_sha256(model.path)
        jobs = [
            Revisit(
                self._world(Purpose.REVISIT, round_number, n),
                schedule,
                plan.cell_share,
                plan.perturbed_share,
                digest,
                model.path.absolute(),
            )
            for n in range(plan.worlds)
        ]
        stored = map_cached(revisit_world, jobs, "Worlds run by the emulator, and relabelled")
        sizes = [len(rows.load().x) for rows in stored]
        if short := sum(size < max(sizes) or not size for size in sizes):
            logging.getLogger(__name__).warning(
                "The emulator diverged in %d of these worlds.", short
            )
        added = (
            _Chunk(rows, "train" if n else "validation", n, self) for n, rows in enumerate(stored)
        )
        return replace(samples, chunks=(*samples.chunks, *added))

    @property
    def _schedule(self) -> Schedule:
        steps, first = (round(days * STEPS_PER_DAY) for days in (self.days, self.spin_up_days))
        return Schedule(steps, first, self.every, self.window)

    def _world(self, purpose: Purpose, *numbers: int) -> World:
        return World(
            (int(purpose), self.seed, *numbers), self.grid, self.emission_spread, self.start_day
        )


@dataclass(frozen=True)
class _Chunk:
    """One world's rows, as the columns that an experiment asks for."""

    stored: StoredResult[Rows]
    split: Split
    number: int
    source: Worlds

    def read(self, split: Split) -> Rows | None:
        source = self.source
        shared_out = self.split == "train" and source.withheld_rows > 0
        if split != self.split and not (shared_out and split == "validation"):
            return None
        x, y = self.stored.load()
        if shared_out:
            lots = np.random.default_rng([source.seed, self.number]).random(len(x) // source.window)
            kept = ((lots < source.withheld_rows) == (split == "validation")).repeat(source.window)
            x, y = x[kept], y[kept]
        x = x if source.diagnostics else x[:, : len(SOLVER_INPUTS)]
        return Rows(x, summed(y, source.targets) if source.targets else y)
