"""Running independent jobs in parallel, and caching their results on disk."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import joblib

from zoo.core.files import get_cache_directory, write_atomically
from zoo.core.progress import create_progress_bar
from zoo.core.settings import Settings
from zoo.parallel.code_version import compute_code_version
from zoo.parallel.executor import map_jobs


@dataclass(frozen=True, repr=False)
class StoredResult[Result]:
    """A reference to the result in the file `path`. It is cheap to pass to another job."""

    path: Path

    def load(self, *, memory_map: bool = True) -> Result:
        """Return the result. With `memory_map`, arrays are read-only maps of the open file."""
        return cast(Result, joblib.load(self.path, mmap_mode="r" if memory_map else None))

    def __repr__(self) -> str:
        return f"StoredResult({self.path.stem})"


def map_cached[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    description: str,
    *,
    parallel: bool = True,
    threads: int | None = None,
    cache: Path | None = None,
) -> list[StoredResult[Result]]:
    """Return the stored result of `function` for each of `jobs`, computing only cache misses.

    A job is a dataclass. Its cache key consists of its `repr`, which must include everything that
    the result depends on, and the version of the code that `function` and its settings import.
    `description` labels the progress bar. `parallel` and `threads` are those of `map_jobs`; use
    `parallel=False` for jobs that take less time than starting the workers. `cache` replaces the
    default cache directory, for temporary results.
    """
    cache_directory = cache or get_cache_directory()
    results: list[StoredResult[Result]] = [
        _locate_result(function, job, cache_directory) for job in jobs
    ]
    pending_jobs = {
        result.path: job
        for job, result in zip(jobs, results, strict=True)
        if not result.path.exists()
    }
    # `map_jobs` reads the name and module of the wrapped function.
    compute_and_store = functools.wraps(function)(functools.partial(_compute_and_store, function))
    jobs_with_paths = [(job, path.absolute()) for path, job in pending_jobs.items()]
    with create_progress_bar(description, len(jobs), len(jobs) - len(pending_jobs)) as bar:
        for _ in map_jobs(compute_and_store, jobs_with_paths, parallel=parallel, threads=threads):
            bar.update()
    return results


def store_value[Value](value: Value) -> StoredResult[Value]:
    """Store `value` under its content hash, so that many jobs can read it without copies."""
    stored: StoredResult[Value] = get_stored_value(f"{joblib.hash(value)}.joblib")
    if not stored.path.exists():
        _compute_and_store(lambda job: job, (value, stored.path))
    return stored


def get_stored_value(name: str) -> StoredResult[Any]:
    """Return a value of `store_value` by its file `name`, which stays valid if the cache moves."""
    return StoredResult(get_cache_directory() / "shared" / name)


def _locate_result(
    function: Callable[[Any], Any], job: Any, cache_directory: Path
) -> StoredResult[Any]:
    modules = (function.__module__, *_iter_settings_modules(vars(job).values()))
    code_version = compute_code_version(modules)
    key = hashlib.sha256(f"{code_version}{job!r}".encode()).hexdigest()[:32]
    return StoredResult(cache_directory / function.__name__.strip("_") / f"{key}.joblib")


def _iter_settings_modules(values: Iterable[Any]) -> Iterator[str]:
    """Yield the module name of each `Settings` instance in `values`, recursively."""
    for value in values:
        if isinstance(value, Settings):
            yield type(value).__module__
            field_values = (getattr(value, name) for name in type(value).model_fields)
            yield from _iter_settings_modules(field_values)


def _compute_and_store(function: Callable[[Any], Any], job_with_path: tuple[Any, Path]) -> None:
    job, path = job_with_path
    with write_atomically(path) as temporary_path:
        if not path.exists():  # a concurrent process that shares the cache may have written it
            joblib.dump(function(job), temporary_path)
