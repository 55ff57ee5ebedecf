"""Running jobs in this process, on this machine's cores, or on a cluster."""

import itertools
import os
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import threadpoolctl
from joblib.externals import loky

from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory
from zoo.parallel.clusters import Cluster
from zoo.parallel.code_version import compute_code_version

_IDLE_TIMEOUT_SECONDS = 300
_PARENT_POLL_SECONDS = 0.2
_MIN_ASSUMED_WORKER_COUNT = 8  # an adaptive cluster only scales up if jobs are pending
_WORKER_DIED_MESSAGE = (
    "A worker process died, most likely because it ran out of memory. Rerun the command to resume. "
    "To run fewer jobs concurrently, lower OMP_NUM_THREADS or the cluster's worker count."
)


@dataclass
class _Connection:
    """Connects on first use, so that a fully cached command does not wait in a batch queue."""

    cluster: Cluster
    stack: ExitStack

    @cached_property
    def client(self) -> Any:
        return self.cluster.connect(self.stack)


_connection: ContextVar[_Connection | None] = ContextVar("connection", default=None)
_is_worker = ContextVar("is_worker", default=False)
_pools: dict[int, Any] = {}  # by worker count; at most one, reused to avoid repeated imports
_job_lock = threading.Lock()  # jobs seed global generators, and HDF5 is not thread-safe


@contextmanager
def use_cluster(cluster: Cluster) -> Iterator[None]:
    """Make `map_jobs` run its jobs on `cluster` within this context."""
    with ExitStack() as stack:
        token = _connection.set(_Connection(cluster, stack))
        stack.callback(_connection.reset, token)
        yield


def has_cluster() -> bool:
    """Return whether the caller is inside `use_cluster`."""
    return _connection.get() is not None


def map_jobs[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    parallel: bool = True,
    threads: int | None = None,
    max_pending_per_worker: int | None = None,
) -> Iterator[Result]:
    """Yield the result of `function` for each of `jobs`, in order.

    Inside `use_cluster`, all jobs run on the cluster. Otherwise they run in a process pool, or
    sequentially in this process with `parallel=False`. `threads` fixes the thread count of each
    job, for results whose rounding depends on it. `max_pending_per_worker` limits the pending
    results, which bounds memory use; None is unlimited.
    """
    core_count = count_available_cores()
    connection = _connection.get()
    worker_count = 1
    if parallel and not _is_worker.get():
        worker_count = min(core_count // (threads or 1), len(jobs))
    if connection and jobs:
        context = _JobContext.capture(threads or connection.cluster.threads, function.__module__)
        yield from _map_on_cluster(
            connection.client, context, function, jobs, max_pending_per_worker
        )
    elif worker_count > 1:
        context = _JobContext.capture(threads or core_count // worker_count)
        yield from _map_on_process_pool(
            worker_count, context, function, jobs, max_pending_per_worker
        )
    else:
        for job in jobs:
            with ExitStack() as stack:
                if threads:
                    stack.enter_context(_limit_threads(threads))
                result = function(job)
            yield result


@dataclass(frozen=True)
class _JobContext:
    """The state of the submitting process, which a worker reproduces before it runs a job."""

    working_directory: Path
    cache_directory: Path
    thread_count: int
    module: str  # empty to skip the comparison of code versions
    code_version: str

    @classmethod
    def capture(cls, thread_count: int, module: str = "") -> "_JobContext":
        cache_directory = get_cache_directory()
        cache_directory.mkdir(parents=True, exist_ok=True)
        code_version = compute_code_version((module,)) if module else ""
        return cls(Path.cwd(), cache_directory, thread_count, module, code_version)

    def run_job[Job, Result](self, function: Callable[[Job], Result], job: Job) -> Result:
        for directory in (self.working_directory, self.cache_directory):
            if not directory.is_dir():
                raise UserError(
                    f"A worker cannot access {directory}. The working directory and ZOO_CACHE "
                    "must be on a shared file system."
                )
        with _job_lock, _limit_threads(self.thread_count):
            if self.module and compute_code_version((self.module,)) != self.code_version:
                raise UserError(
                    f"A worker has other code or library versions for {self.module}. Start it "
                    "from this installation."
                )
            os.chdir(self.working_directory)
            os.environ["ZOO_CACHE"] = str(self.cache_directory)
            _is_worker.set(True)
            return function(job)


@contextmanager
def _limit_threads(thread_count: int) -> Iterator[None]:
    """Limit loaded libraries to `thread_count`, and later imports through OMP_NUM_THREADS."""
    with ExitStack() as stack:
        previous_value = os.environ.get("OMP_NUM_THREADS")
        os.environ["OMP_NUM_THREADS"] = str(thread_count)
        if previous_value:
            stack.callback(os.environ.update, OMP_NUM_THREADS=previous_value)
        else:
            stack.callback(os.environ.pop, "OMP_NUM_THREADS")
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count)
        stack.enter_context(threadpoolctl.threadpool_limits(thread_count))
        yield


def _map_on_process_pool[Job, Result](
    worker_count: int,
    context: _JobContext,
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    max_pending_per_worker: int | None,
) -> Iterator[Result]:
    if worker_count not in _pools:
        close_pools()
        _pools[worker_count] = loky.ProcessPoolExecutor(
            worker_count,
            timeout=_IDLE_TIMEOUT_SECONDS,
            initializer=_exit_with_parent,
            initargs=[os.getpid()],
        )

    def submit_job(job: Job) -> Any:
        return _pools[worker_count].submit(context.run_job, function, job)

    max_pending = None
    if max_pending_per_worker is not None:
        max_pending = max_pending_per_worker * worker_count
    try:
        yield from _iter_results(submit_job, jobs, max_pending)
    except BaseException as error:
        close_pools()
        if isinstance(error, loky.process_executor.TerminatedWorkerError):
            raise UserError(_WORKER_DIED_MESSAGE) from error
        raise


def _map_on_cluster[Job, Result](
    client: Any,
    context: _JobContext,
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    max_pending_per_worker: int | None,
) -> Iterator[Result]:
    """Yield the results of `jobs` from Dask, which reschedules the jobs of a dead worker."""
    from distributed import KilledWorker

    def submit_job(job: Job) -> Any:
        # A closure, since Dask would traverse a dataclass argument to find its own objects.
        return client.submit(
            lambda: context.run_job(function, job),
            key=f"{function.__name__.strip('_')}-{uuid.uuid4().hex}",
        )

    max_pending = None
    if max_pending_per_worker is not None:
        worker_count = max(len(client.nthreads()), _MIN_ASSUMED_WORKER_COUNT)
        max_pending = max_pending_per_worker * worker_count
    try:
        yield from _iter_results(submit_job, jobs, max_pending)
    except KilledWorker as error:
        raise UserError(_WORKER_DIED_MESSAGE) from error


def _iter_results[Job](
    submit_job: Callable[[Job], Any], jobs: Sequence[Job], max_pending: int | None
) -> Iterator[Any]:
    """Yield the results of `jobs` in order, with at most `max_pending` futures outstanding."""
    futures = map(submit_job, jobs)  # lazy: advancing it submits a job
    pending_futures = deque(itertools.islice(futures, max_pending))
    while pending_futures:
        result = pending_futures.popleft().result()
        pending_futures.extend(itertools.islice(futures, 1))
        yield result


def close_pools() -> None:
    """Shut down the process pool, and kill its workers."""
    while _pools:
        _, pool = _pools.popitem()
        pool.shutdown(kill_workers=True)


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when `parent_pid` does, or an orphaned worker would race with the resumed command."""

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
