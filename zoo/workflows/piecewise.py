"""A model applied to the pieces of a Dataset: here, or on the cluster if there is one."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from zoo.core.progress import create_progress_bar
from zoo.parallel.executor import has_cluster, map_jobs
from zoo.runtime.model import Model

_JOBS_WORTH_A_BAR = 20


def piecewise[Job, Result](
    work: Callable[[Model, xr.Dataset, Job], Result],
    model: Model,
    dataset: xr.Dataset,
    jobs: Sequence[Job],
    description: str,
    opener: Callable[[], xr.Dataset] | None = None,
) -> Iterator[Result]:
    """In the jobs' order. Workers get the Dataset from `opener`, or else by pickle."""
    if has_cluster() and len(jobs) > 1:
        load = functools.partial(Model, model.path.absolute(), model.device, tf32=model.tf32)
        shared = _Shared(uuid.uuid4().hex, work, load, opener or dataset.copy)
        results = map_jobs(_on_worker, [(shared, job) for job in jobs], max_pending_per_worker=2)
    else:
        results = (work(model, dataset, job) for job in jobs)
    if len(jobs) < _JOBS_WORTH_A_BAR:
        yield from results
        return
    with create_progress_bar(description, len(jobs)) as bar:
        for result in results:
            yield result
            bar.update()


@dataclass(frozen=True)
class _Shared:
    key: str
    work: Callable[..., Any] = field(compare=False)
    load: Callable[[], Model] = field(compare=False)
    opener: Callable[[], xr.Dataset] = field(compare=False)


@functools.lru_cache(maxsize=1)
def _opened(shared: _Shared) -> tuple[Model, xr.Dataset]:
    return shared.load(), shared.opener()


def _on_worker(job: tuple[_Shared, Any]) -> Any:
    shared, own = job
    return shared.work(*_opened(shared), own)
