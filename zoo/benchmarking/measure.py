"""Timing models across devices, thread counts and batch sizes, with interleaved measurements."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from zoo.benchmarking import hardware
from zoo.benchmarking.identity import identify_model
from zoo.benchmarking.inputs import resample_inputs
from zoo.benchmarking.memory import call_in_new_process, get_peak_memory_bytes
from zoo.catalog.reference import get_reference
from zoo.catalog.registry import list_published_models, locate_model
from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError
from zoo.core.schemas.benchmark import BenchmarkResults, Case, Hardware, Result, Skipped
from zoo.core.signature import count_columns
from zoo.runtime.model import Model
from zoo.runtime.timing import Times, race, time_call

logger = logging.getLogger(__name__)

REPETITION_COUNT = 5
DEFAULT_BATCH_SIZES = {"rows": (1, 64, 4096, 65536), "grid": (1, 4, 16)}
MAX_BATCH_BYTES = 512e6
MAX_CALL_SECONDS = 10.0
_MIN_POOL_ROWS = 8192  # small batches cycle through this many rows, to avoid CPU cache hits


@dataclass(frozen=True)
class BenchmarkPlan:
    """The cases to measure, each for about `seconds_per_case`.

    `map_size` is the (lat, lon) size in pixels of a grid model's inputs. By default, `device` is
    every available one, `batch_sizes` is `DEFAULT_BATCH_SIZES`, and `thread_counts` is 1 and the
    number of available cores.
    """

    seconds_per_case: float
    map_size: tuple[int, ...]
    device: str | None = None
    batch_sizes: Sequence[int] = ()
    thread_counts: Sequence[int] = ()


class _ModelBenchmark:
    """One model on one device, loaded once per thread count, with its feasible batch sizes."""

    def __init__(self, cpu_model: Model, device: str, plan: BenchmarkPlan) -> None:
        self.path = cpu_model.path
        self.device = device
        self.identity = identify_model(cpu_model, plan.map_size)
        self.reference = get_reference(cpu_model)
        thread_counts = sorted(set(plan.thread_counts or (1, count_available_cores())))
        if device != "cpu":
            thread_counts = thread_counts[:1]
        self.models_by_threads = {count: Model(self.path, device, count) for count in thread_counts}
        self.batch_sizes: list[int] = []
        self.skipped: list[Skipped] = []
        self._select_batch_sizes(self.models_by_threads[thread_counts[0]], plan)

    def _select_batch_sizes(self, model: Model, plan: BenchmarkPlan) -> None:
        """Try the batch sizes in ascending order, so that each predicts the next one's duration."""
        inputs = self.reference.inputs
        signature = model.signature
        pixel_count = math.prod(self.identity.map_size)
        bytes_per_sample = 4 * pixel_count * count_columns((*signature.inputs, *signature.outputs))
        max_seconds = max(MAX_CALL_SECONDS, plan.seconds_per_case)
        model.run(inputs)  # warm-up
        seconds_per_value = time_call(partial(model.run, inputs)) / inputs.size
        for batch_size in sorted(set(plan.batch_sizes or DEFAULT_BATCH_SIZES[signature.layout])):
            seconds = seconds_per_value * batch_size * inputs.shape[1] * pixel_count
            if batch_size * bytes_per_sample > MAX_BATCH_BYTES:
                reason = f"Its arrays would exceed {MAX_BATCH_BYTES / 1e6:.0f} MB."
                self._skip_batch_size(batch_size, reason)
                continue
            if seconds > max_seconds:
                reason = f"A call would take about {seconds:.0f} s. --seconds raises the limit."
                self._skip_batch_size(batch_size, reason)
                continue
            x = resample_inputs(inputs, batch_size, self.identity.map_size)
            try:
                seconds_per_value = min(
                    seconds_per_value, time_call(partial(model.run, x)) / x.size
                )
            except Exception as error:  # ONNX Runtime's errors share no base class
                self._skip_batch_size(batch_size, hardware.redact_message(str(error)))
            else:
                self.batch_sizes.append(batch_size)

    def _skip_batch_size(self, batch_size: int, reason: str) -> None:
        self.skipped.append(Skipped(self.identity.label, self.device, batch_size, reason))

    def create_calls(self) -> dict[tuple[int, int], Callable[[], object]]:
        """Return the functions to time, by thread count and batch size."""
        map_size = self.identity.map_size
        pool_size = max(*self.batch_sizes, _MIN_POOL_ROWS // math.prod(map_size))
        input_pool = resample_inputs(self.reference.inputs, pool_size, map_size)
        return {
            (thread_count, batch_size): _create_call(model, input_pool, batch_size)
            for thread_count, model in self.models_by_threads.items()
            for batch_size in self.batch_sizes
        }

    def build_result(self, cases: list[Case]) -> Result:
        """Return the timed `cases` with the model's error, load time and memory use."""
        inputs = self.reference.inputs
        error = max(
            self.reference.compute_error(model.run(inputs)[0])
            for model in self.models_by_threads.values()
        )
        load_ms, idle_memory_mb, peak_memory_mb = call_in_new_process(
            _measure_load_time_and_memory,
            self.path,
            self.device,
            max(self.models_by_threads),
            inputs,
            max(self.batch_sizes),
            self.identity.map_size,
        )
        return Result(
            model=self.identity,
            device=self.device,
            load_ms=load_ms,
            idle_memory_mb=idle_memory_mb,
            peak_memory_mb=peak_memory_mb,
            error=error if math.isfinite(error) else None,
            cases=cases,
        )


def run_benchmark(names: Sequence[str], plan: BenchmarkPlan) -> BenchmarkResults:
    """Measure the cases of `plan` for the models `names`: published names or paths.

    If `names` is empty, the latest version of every published model is measured.
    """
    benchmarks, skipped = _prepare_benchmarks(names, plan)
    calls = {
        (benchmark, thread_count, batch_size): call
        for benchmark in benchmarks
        for (thread_count, batch_size), call in benchmark.create_calls().items()
    }
    logger.info("Timing %d cases, for at least %.3g s each.", len(calls), plan.seconds_per_case)
    times_by_case = race(calls, plan.seconds_per_case, REPETITION_COUNT)
    cases: dict[_ModelBenchmark, list[Case]] = {benchmark: [] for benchmark in benchmarks}
    for (benchmark, thread_count, batch_size), times in times_by_case.items():
        cases[benchmark].append(_build_case(thread_count, batch_size, times))
    results = [benchmark.build_result(cases[benchmark]) for benchmark in benchmarks]
    gpu = hardware.get_gpu_name() if any(result.device == "cuda" for result in results) else None
    machine = Hardware(
        hardware.get_processor_name(), count_available_cores(), hardware.get_system_name(), gpu
    )
    date = datetime.now(UTC).date().isoformat()
    return BenchmarkResults(
        date, machine, hardware.get_library_versions(), plan.seconds_per_case, results, skipped
    )


def _prepare_benchmarks(
    names: Sequence[str], plan: BenchmarkPlan
) -> tuple[list[_ModelBenchmark], list[Skipped]]:
    latest_models = [
        f"{name}@{versions[-1].version}"
        for name, (_, versions) in sorted(list_published_models().items())
    ]
    paths = dict.fromkeys(locate_model(name).absolute() for name in names or latest_models)
    devices = _select_devices(plan)
    benchmarks = []
    skipped = []
    for path in paths:
        cpu_model = Model(path, threads=1)
        for device in devices:
            try:
                benchmark = _ModelBenchmark(cpu_model, device, plan)
            except UserError as error:
                is_explicit_request = bool(names and plan.device)
                if device == "cpu" or is_explicit_request or not hardware.get_gpu_name():
                    raise
                label = identify_model(cpu_model, plan.map_size).label
                reason = hardware.redact_message(str(error).replace(str(path), label))
                skipped.append(Skipped(label, device, None, reason))
            else:
                if benchmark.batch_sizes:
                    benchmarks.append(benchmark)
                skipped.extend(benchmark.skipped)
    if not benchmarks:
        reason = skipped[0].reason if skipped else "There are no published models."
        raise UserError(f"Nothing can be timed. {reason}")
    return benchmarks, skipped


def _select_devices(plan: BenchmarkPlan) -> list[str]:
    if plan.device:
        return [plan.device]
    return ["cpu", "cuda"] if hardware.get_gpu_name() else ["cpu"]


def _create_call(model: Model, input_pool: np.ndarray, batch_size: int) -> Callable[[], object]:
    """Return a function that runs `model` on the next batch of `input_pool`, cyclically."""
    starts = range(0, len(input_pool) - batch_size + 1, batch_size)
    batches = itertools.cycle([input_pool[start : start + batch_size] for start in starts])
    return lambda: model.run(next(batches))


def _build_case(thread_count: int, batch_size: int, times: Times) -> Case:
    return Case(
        threads=thread_count,
        batch=batch_size,
        median_ms=1e3 * times.median,
        p95_ms=1e3 * times.tail,
        low_ms=1e3 * times.low,
        high_ms=1e3 * times.high,
        calls=times.calls,
        throughput=batch_size / times.median,
    )


def _measure_load_time_and_memory(
    path: Path,
    device: str,
    thread_count: int,
    reference_inputs: np.ndarray,
    batch_size: int,
    map_size: tuple[int, ...],
) -> tuple[float, float, float]:
    """Return the load time in ms, and the peak memory in MB before loading and after one call."""
    idle_bytes = get_peak_memory_bytes()
    start_time = time.perf_counter()
    model = Model(path, device, thread_count)
    load_seconds = time.perf_counter() - start_time
    model.run(resample_inputs(reference_inputs, batch_size, map_size))
    return 1e3 * load_seconds, idle_bytes / 1e6, get_peak_memory_bytes() / 1e6
