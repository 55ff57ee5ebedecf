import itertools
import os
import sys

import pytest

from zoo.benchmarking.hardware import redact_message
from zoo.benchmarking.memory import call_in_new_process, get_peak_memory_bytes
from zoo.runtime import timing


class FakeClock:
    """Replaces the `time` module. Only `sleep` and the calls from `create_call` advance it."""

    def __init__(self):
        self.now = 0.0
        self.call_order = []

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def create_call(self, name, durations):
        """Return a function that logs `name`, and takes the next of `durations`, in seconds."""
        durations = iter(durations)

        def call():
            self.call_order.append(name)
            self.now += next(durations)

        return call


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(timing, "time", FakeClock())
    return timing.time


def test_calls_are_interleaved_and_fast_calls_repeat(clock):
    calls = {
        "a": clock.create_call("a", itertools.repeat(8)),
        "b": clock.create_call("b", itertools.repeat(0.5)),
    }
    times = timing.race(calls, seconds=3, turns=3, pause=16)
    assert "".join(clock.call_order) == "abb" * 4
    assert times == {"a": timing.Times(8, 8, 8, 8, 3), "b": timing.Times(0.5, 0.5, 0.5, 0.5, 6)}


def test_times_exclude_warm_up_and_include_outlier_in_tail_and_range(clock):
    times = timing.race({"a": clock.create_call("a", [500, 3, 1, 24, 2, 4])}, seconds=1, turns=5)[
        "a"
    ]
    assert (times.median, times.low, times.high, times.calls) == (3, 1, 24, 5)
    assert times.tail == pytest.approx(20)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a child may inherit the peak")
def test_new_process_does_not_inherit_peak_memory():
    byte_count = 200_000_000
    assert (
        len(b"x" * byte_count)
        == byte_count
        < get_peak_memory_bytes()
        == get_peak_memory_bytes(os.getpid())
    )
    assert 1e6 < call_in_new_process(get_peak_memory_bytes) < byte_count


def test_redact_message_removes_hostname_and_paths():
    message = "CUDA failure 35 ; hostname=ada-box ; file=/home/ada/x.cc\nC:\\Users\\ada CPU/GPU"
    assert redact_message(message) == "CUDA failure 35 ; … ; file=… … CPU/GPU"
