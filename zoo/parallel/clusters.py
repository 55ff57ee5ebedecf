"""The `cluster` group of a config: Dask workers that share this process's file system."""

import logging
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory
from zoo.core.settings import Settings
from zoo.parallel import tls

_DASK_SETTINGS: dict[str, Any] = {
    "distributed.comm.timeouts.connect": "10s",
    "distributed.scheduler.worker-ttl": None,  # a solver call can hold the GIL for a long time
    "distributed.nanny.pre-spawn-environ": {},  # the default limits this process's threads
    "distributed.scheduler.allowed-failures": 5,
    "distributed.adaptive.target-duration": "100ms",  # one worker per pending job
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
log = logging.getLogger(__name__)


class Cluster(Settings, ABC):
    """The settings of a Dask cluster. `threads` is the thread count of each job."""

    threads: PositiveInt = 1

    def connect(self, stack: ExitStack) -> Any:
        """Return a Dask client. `stack` closes it, and any cluster that was started for it."""
        import dask
        import distributed  # slow to import

        tls.isolate_tls_errors()
        stack.enter_context(dask.config.set(_DASK_SETTINGS))
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        # A default client would also compute every lazy array.
        client = distributed.Client(self._open_scheduler(stack), set_as_default=False)
        return stack.enter_context(closing(client))

    def format_description(self) -> str:
        """Return the YAML comment that `--show` prints for this cluster."""
        return f"# cluster: {self!r}\n"

    @abstractmethod
    def _open_scheduler(self, stack: ExitStack) -> Any:
        """Return a Dask cluster that `stack` closes, or the address of a running scheduler."""


class Local(Cluster):
    """At most `workers` worker processes on this machine. None uses all available cores."""

    workers: PositiveInt | None = None

    def _open_scheduler(self, stack: ExitStack) -> Any:
        from distributed import LocalCluster

        core_count = count_available_cores()
        worker_count = min(self.workers or core_count, max(1, core_count // self.threads))
        if self.threads > core_count:
            raise UserError(
                f"cluster.threads={self.threads} exceeds the {core_count} available cores."
            )
        log.info("Dask workers on this machine's %d cores: %d", core_count, worker_count)
        # Any client of a scheduler can run code as its owner, so require a temporary TLS key.
        cluster = LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            preload=[tls.__name__],
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs=_NO_DASHBOARD,
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
        )
        return stack.enter_context(cluster)


class Slurm(Cluster):
    """At most `jobs` concurrent SLURM jobs, each with `workers_per_job` worker processes.

    `memory`, `walltime`, `queue` and `account` are the sbatch options of each SLURM job, and
    `directives` are additional #SBATCH options. `interface` is the network interface, such as ib0.
    `prologue` lists shell commands that run before the workers start, such as module loads.
    """

    jobs: PositiveInt = 4
    workers_per_job: PositiveInt = 8
    memory: str = Field("32GB", pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")
    walltime: str = Field("04:00:00", pattern=r"^[\d:-]+$")
    queue: str | None = Field(None, pattern=r"^[\w.,-]+$")
    account: str | None = Field(None, pattern=r"^[\w.@/-]+$")
    interface: str | None = Field(None, pattern=r"^[\w.-]+$")
    directives: list[str] = []
    prologue: list[str] = []

    def format_description(self) -> str:
        """Return the SLURM job script as a YAML comment, for `--show`."""
        from dask_jobqueue.slurm import SLURMJob

        job = SLURMJob("tls://SCHEDULER", name="zoo", **self._build_job_options(write_logs=False))
        return "".join(f"# {line}\n" for line in job.job_script().splitlines())

    def _build_job_options(self, *, write_logs: bool) -> dict[str, Any]:
        return {
            "job_name": "zoo-worker",
            # Dask's own threads would run several jobs in one process.
            "cores": self.workers_per_job,
            "processes": self.workers_per_job,
            "job_cpu": self.workers_per_job * self.threads,
            "memory": self.memory,
            "walltime": self.walltime,
            "queue": self.queue,
            "account": self.account,
            "python": shlex.quote(sys.executable),
            "job_extra_directives": self.directives,
            "job_script_prologue": [*self.prologue, f"export OMP_NUM_THREADS={self.threads}"],
            # SLURM enforces the memory limit. Dask would count memory-mapped files against it.
            "worker_extra_args": [
                "--memory-limit",
                "0",
                "--no-dashboard",
                "--preload",
                tls.__name__,
            ],
            "log_directory": str(self._get_log_directory()) if write_logs else None,
        }

    def _open_scheduler(self, stack: ExitStack) -> Any:
        from dask_jobqueue import SLURMCluster

        if not shutil.which("sbatch"):
            raise UserError("cluster=slurm needs SLURM's sbatch, which is not on PATH.")
        log_directory = self._get_log_directory()
        log_directory.mkdir(parents=True, exist_ok=True)
        cluster = SLURMCluster(
            **self._build_job_options(write_logs=True),
            interface=self.interface,
            security=True,
            shared_temp_directory=str(log_directory),
            scheduler_options=dict(_NO_DASHBOARD),
        )
        stack.enter_context(cluster)
        # Dask would wait indefinitely for jobs that SLURM has rejected.
        script = cluster.job_script()
        dry_run = subprocess.run(
            ["sbatch", "--test-only"], input=script, capture_output=True, text=True
        )
        if dry_run.returncode:
            raise UserError(
                f"sbatch rejected the job: {dry_run.stderr.strip()}. --show prints its script."
            )
        cluster.adapt(minimum_jobs=1, maximum_jobs=self.jobs, interval="2s", wait_count=30)
        log.info("Asking SLURM for up to %d jobs. Their logs go to %s", self.jobs, log_directory)
        return cluster

    @staticmethod
    def _get_log_directory() -> Path:
        return get_cache_directory() / "slurm"


class Address(Cluster):
    """A running Dask scheduler at `address`, such as tcp://head:8786."""

    address: str

    def connect(self, stack: ExitStack) -> Any:
        """Return a Dask client of the scheduler at `address`. `stack` closes it."""
        try:
            client = super().connect(stack)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot connect to a Dask scheduler at {self.address} ({error})."
            ) from error
        thread_counts = client.nthreads().values()
        if not thread_counts:
            log.warning("The scheduler has no workers yet. Waiting for one")
        elif max(thread_counts) > 1:
            log.warning("A worker runs one job at a time: start more of them, with --nthreads 1")
        return client

    def _open_scheduler(self, stack: ExitStack) -> Any:
        return self.address
