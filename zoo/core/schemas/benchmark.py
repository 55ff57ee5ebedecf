"""The file that `zoo bench` writes. Another machine's file is untrusted, so it is validated."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from zoo.core.errors import UserError
from zoo.core.files import write_json
from zoo.core.schemas.versioning import VERSION_KEY, StoredFormat

FORMAT = StoredFormat()
KIND = "zoo bench"


@dataclass(frozen=True)
class Hardware:
    """The machine that was measured."""

    processor: str
    cores: int  # that the process could use
    system: str
    gpu: str | None  # only if something ran on it


@dataclass(frozen=True)
class Case:
    """The latency of one call, on `batch` rows or maps."""

    threads: int
    batch: int
    median_ms: float
    p95_ms: float
    low_ms: float  # the medians of the fastest repetition and of the slowest
    high_ms: float
    calls: int
    throughput: float  # rows or maps a second

    def __post_init__(self) -> None:
        if min(vars(self).values()) <= 0:
            raise ValueError("a time or a count is not positive")


@dataclass(frozen=True)
class Training:
    """From the scores beside the model: not measured by the benchmark, nor on its machine."""

    test_nrmse: dict[str, float]  # by quantity
    solver_us_per_row: float | None
    speedup: float | None


@dataclass(frozen=True)
class Identity:
    """Which model was measured."""

    name: str
    version: int | None  # if it is published
    sha256: str
    precision: str
    task: str
    map_size: tuple[int, ...]  # empty for a model of rows
    reference: Literal["published", "computed"]
    training: Training

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name

    @property
    def unit(self) -> str:
        return "map" if self.map_size else "row"


@dataclass(frozen=True)
class Result:
    """One model on one device."""

    model: Identity
    device: str
    load_ms: float
    idle_memory_mb: float  # of a fresh process before loading; like the peak, 0 if unknown
    peak_memory_mb: float
    error: float | None  # divided by the tolerance; None if it is not finite
    cases: list[Case]

    def __post_init__(self) -> None:
        if not self.cases:
            raise ValueError(f"{self.model.name!r} has no times")

    @property
    def matches_reference(self) -> bool:
        return self.error is not None and self.error <= 1

    def group_by_threads(self) -> dict[int, list[Case]]:
        """Return the cases by thread count, both in ascending order."""
        groups: dict[int, list[Case]] = {}
        for case in sorted(self.cases, key=lambda case: (case.threads, case.batch)):
            groups.setdefault(case.threads, []).append(case)
        return groups


@dataclass(frozen=True)
class Skipped:
    """A case that was not measured."""

    model: str
    device: str
    batch: int | None  # None for all of them
    reason: str

    def __str__(self) -> str:
        batch = f" at a batch of {self.batch:,}" if self.batch else ""
        return f"Skipped {self.model} on {self.device}{batch}: {self.reason}"


@dataclass(frozen=True)
class BenchmarkResults:
    """The top-level object."""

    __pydantic_config__ = {"allow_inf_nan": False}

    date: str
    hardware: Hardware
    versions: dict[str, str]
    seconds_per_case: float
    results: list[Result]
    skipped: list[Skipped]

    def __post_init__(self) -> None:
        if not self.results:
            raise ValueError("it has no results")


def write_benchmark_results(path: Path, results: BenchmarkResults) -> None:
    """Write `results` to the JSON file `path`."""
    write_json(path, FORMAT.add_version({"kind": KIND, **asdict(results)}))


def read_benchmark_results(path: Path) -> BenchmarkResults | None:
    """Return the results in `path`, or None if it is another kind of the zoo's JSON files."""
    import pydantic  # slow to import, and measuring does not need it

    remedy = "Name a file that zoo bench --out wrote."
    try:
        content = json.loads(path.read_bytes())
        content[VERSION_KEY] = int(content[VERSION_KEY])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is not a file of times ({error}). {remedy}") from error
    if content.get("kind") != KIND:
        return None
    try:
        return pydantic.TypeAdapter(BenchmarkResults).validate_python(FORMAT.migrate(content, path))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise UserError(f"{path} is damaged at {key!r} ({problem['msg']}). {remedy}") from error
