import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from zoo.parallel import cache
from zoo.parallel.code_version import compute_code_version
from zoo.systems.chemistry.recording import Recording, Schedule, record_world
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import World


@dataclass(frozen=True)
class Job:
    number: int
    directory: Path


def compute_square(job):
    if (job.directory / f"fail{job.number}").exists():
        raise RuntimeError("failed")
    with (job.directory / "calls").open("a") as log:
        log.write(str(job.number))
    return job.number**2


@pytest.fixture
def run_cached_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "compute_code_version", lambda _: "1")

    def run_jobs(numbers):
        jobs = [Job(number, tmp_path) for number in numbers]
        return [
            stored.load() for stored in cache.map_cached(compute_square, jobs, "", parallel=False)
        ]

    return run_jobs


def test_finished_jobs_stay_cached_after_failure(run_cached_jobs):
    Path("fail3").touch()
    with pytest.raises(RuntimeError, match="failed"):
        run_cached_jobs([1, 2, 3])
    assert not list(Path(os.environ["ZOO_CACHE"]).rglob(".partial*"))
    Path("fail3").unlink()
    assert run_cached_jobs([3, 2, 1, 2]) == [9, 4, 1, 4]
    assert Path("calls").read_text() == "123"


def test_code_version_depends_on_code_but_not_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def hash_source(source):
        Path("user_module.py").write_text(source)
        return compute_code_version.__wrapped__(("user_module",))

    assert (
        hash_source("RATE = 1") == hash_source("RATE = 1  # a comment") != hash_source("RATE = 2")
    )


def test_parallel_results_equal_sequential_results(tmp_path, monkeypatch):
    grid = Grid(lon=3, lat=2, levels=3)
    jobs = [Recording(World((seed,), grid), Schedule(4, 0, 1, 1)) for seed in (1, 2)]
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for job, stored in zip(jobs, cache.map_cached(record_world, jobs, ""), strict=True):
        np.testing.assert_array_equal(stored.load().y, record_world(job).y)
