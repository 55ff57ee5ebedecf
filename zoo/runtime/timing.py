"""Timing calls side by side."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np

TAIL_PERCENTILE = 95


@dataclass(frozen=True)
class Times:
    """Seconds per call."""

    median: float
    tail: float  # the 95th percentile
    low: float  # the medians of the fastest repetition and of the slowest
    high: float
    calls: int


def race[Key: Hashable](
    calls: Mapping[Key, Callable[[], object]],
    seconds: float = 1.0,
    turns: int = 7,
    pause: float = 0.0,
) -> dict[Key, Times]:
    """Time each of `calls` for about `seconds` in total, in `turns` repetitions after a warm-up.

    The repetitions are interleaved, so that a change in the machine's load affects all calls alike.
    `pause` is a sleep in seconds before each, for libraries whose idle threads spin after a call.
    """
    samples: dict[Key, list[list[float]]] = {name: [] for name in calls}
    for _ in range(1 + turns):
        for name, call in calls.items():
            time.sleep(pause)
            samples[name].append(_time_repetition(call, seconds / turns))
    return {name: _summarize_times(timed) for name, (_, *timed) in samples.items()}


def time_call(call: Callable[[], object]) -> float:
    """Return the seconds that one `call` takes."""
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def _time_repetition(call: Callable[[], object], seconds: float) -> list[float]:
    end = time.perf_counter() + seconds
    times = [time_call(call)]
    while time.perf_counter() < end:
        times.append(time_call(call))
    return times


def _summarize_times(repetitions: list[list[float]]) -> Times:
    times, medians = np.concatenate(repetitions), [float(np.median(each)) for each in repetitions]
    median, tail = np.percentile(times, [50, TAIL_PERCENTILE]).tolist()
    return Times(median, tail, min(medians), max(medians), len(times))
