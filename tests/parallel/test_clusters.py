"""Tests with a real Dask scheduler and worker processes, on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import dask
import psutil
import pytest

from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError
from zoo.parallel import executor
from zoo.parallel.cache import map_cached
from zoo.parallel.clusters import Address, Local, Slurm

JOB_MODULE_SOURCE = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

@dataclass(frozen=True)
class Job:
    number: int

def get_worker_metadata(job):
    import numpy, threadpoolctl
    from zoo.core.cpu import count_available_cores
    if Path(f"die{job.number}").exists():
        Path(f"die{job.number}").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    Path(f"worker{os.getpid()}").touch()
    if Path("block").exists():
        time.sleep(60)
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return job.number, os.getpid(), max(count_available_cores(), *threads)
"""


@pytest.fixture(scope="module")
def jobs_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("jobs")
    (directory / "cluster_jobs.py").write_text(JOB_MODULE_SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        patch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
        yield directory


@pytest.fixture
def run_jobs(jobs_directory, tmp_path, monkeypatch):
    """Return a function that runs `job_count` jobs: each gives its number, PID and thread count."""
    import cluster_jobs

    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def run(job_count):
        jobs = list(map(cluster_jobs.Job, range(job_count)))
        return [stored.load() for stored in map_cached(cluster_jobs.get_worker_metadata, jobs, "")]

    return run


@pytest.fixture(scope="module")
def scheduler(jobs_directory):
    """An external cluster, with another working directory and without the test's ZOO_CACHE."""
    from distributed import LocalCluster

    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": {}}),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options) as cluster,
    ):
        yield cluster


def test_local_cluster_listens_on_loopback_and_recovers_from_killed_worker(run_jobs):
    def list_listening_sockets():
        process_tree = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {
            connection.laddr
            for process in process_tree
            for connection in process.net_connections()
            if connection.status == "LISTEN"
        }

    existing_sockets = list_listening_sockets()  # other tests may have started a browser
    Path("die1").touch()
    with executor.use_cluster(Local(workers=64)):
        numbers, pids, thread_counts = zip(*run_jobs(6), strict=True)
        sockets = list_listening_sockets() - existing_sockets
        workers = executor._connection.get().client.cluster.workers
        assert len(workers) == count_available_cores()
    assert numbers == tuple(range(6))
    assert not Path("die1").exists()
    assert os.getpid() not in pids
    assert set(thread_counts) == {1}
    assert {socket.ip for socket in sockets} == {"127.0.0.1"}
    assert not any(map(psutil.pid_exists, pids))


def test_killed_pool_worker_raises_and_rerun_resumes(run_jobs, monkeypatch):
    monkeypatch.setattr(executor, "count_available_cores", lambda: 2)
    executor.close_pools()  # existing workers do not have cluster_jobs on their path
    Path("die3").touch()
    with pytest.raises(UserError, match="worker process died"):
        run_jobs(4)
    assert [number for number, _, _ in run_jobs(4)] == [0, 1, 2, 3]


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_workers_exit_when_parent_is_killed(jobs_directory):
    Path("block").touch()
    program = (
        "from cluster_jobs import *; from zoo.parallel.cache import map_cached;"
        "map_cached(get_worker_metadata, [Job(0), Job(1)], '')"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "2", "ZOO_CACHE": "cache"}
    with subprocess.Popen([sys.executable, "-c", program], env=environment) as command:
        while not (pid_files := list(Path().glob("worker*"))) and command.poll() is None:
            time.sleep(0.05)
        worker = psutil.Process(int(pid_files[0].name.removeprefix("worker")))
        command.kill()
    deadline = time.monotonic() + 20
    while worker.is_running() and worker.status() != "zombie":
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_sweep_and_search_on_cluster_equal_local_results(scheduler, table, air, cli, monkeypatch):
    air.to_netcdf("here.nc")
    common_arguments = [*table[1:], "data.path=here.nc", "model.trees=3"]
    sweep = ["train", "-m", *common_arguments, "seed=0,1"]
    search = ["search", *common_arguments, "search.trials=2", "search.at_once=2"]
    on_cluster = [f"cluster={scheduler.scheduler_address}"]
    for out, cluster_arguments in (("local", []), ("cluster", on_cluster)):
        monkeypatch.setenv("ZOO_CACHE", f"cache-{out}")
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        cli(*sweep, *cluster_arguments, f"out={out}/sweep")
        cli(*search, *cluster_arguments, f"out={out}/search")
    for run in ("sweep/0", "sweep/1", "search"):
        assert (
            Path("local", run, "model.onnx").read_bytes()
            == Path("cluster", run, "model.onnx").read_bytes()
        )

    def read_scores(directory):
        history = json.loads(Path(directory, "search/search/trials.json").read_text())
        return [trial["score"] for trial in history["trials"]]

    assert read_scores("local") == read_scores("cluster")
    assert {"train_run", "run_trial", "read_piece"} <= set(scheduler.scheduler.task_prefixes)


def test_worker_with_different_code_version_is_rejected(scheduler, run_jobs, monkeypatch):
    monkeypatch.setattr(executor, "compute_code_version", lambda _: "another")
    with (
        executor.use_cluster(Address(address=scheduler.scheduler_address)),
        pytest.raises(UserError, match="other code"),
    ):
        run_jobs(1)


def test_slurm_script_starts_workers_that_run_jobs(run_jobs, tmp_path, monkeypatch):
    """A mock sbatch runs the job script on this machine."""
    commands = {
        "sbatch": "[ $1 = --test-only ] && exit\n"
        'cp "$1" job.sh; setsid bash job.sh >job.log 2>&1 & echo $!',
        "scancel": 'touch cancelled; kill -- -"$1"',
    }
    for name, line in commands.items():
        Path(name).write_text(f"#!/bin/bash\n{line}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    settings = {"queue": "short", "account": "atm123", "walltime": "00:30:00", "memory": "8GiB"}
    cluster = Slurm(jobs=1, workers_per_job=1, threads=2, interface="lo", **settings)
    with executor.use_cluster(cluster):
        assert [(number, threads) for number, _, threads in run_jobs(2)] == [(0, 2), (1, 2)]
    script = Path("job.sh").read_text()
    for directive in ("-p short", "-A atm123", "-t 00:30:00", "--mem=8G", "--cpus-per-task=2"):
        assert f"#SBATCH {directive}" in script
    assert "--nthreads 1" in script
    assert "--tls-key" in script
    assert Path("cancelled").exists()

    Path("sbatch").write_text("#!/bin/bash\necho 'invalid partition' >&2; exit 1\n")
    with executor.use_cluster(cluster), pytest.raises(UserError, match="invalid partition"):
        run_jobs(3)


def test_cluster_arguments_are_parsed_and_validated(table, cli, monkeypatch):
    output = cli(
        *table, "cluster=slurm", "cluster.queue=long", "cluster.workers_per_job=30", "--show"
    )
    assert "#SBATCH -p long" in output
    assert "--nworkers 30" in output
    assert "Did you mean 'slurm'" in cli.refuses(*table, "cluster=slrum")
    assert "cluster.workers" in cli.refuses(*table, "cluster=local", "cluster.worker=2")
    assert "needs cluster=" in cli.refuses(*table, "cluster.workers=2")
    assert "cluster.address needs a value" in cli.refuses(*table, "cluster=address")
    assert "cluster.queue" in cli.refuses(*table, "cluster=slurm", "cluster.queue='a; b'")
    monkeypatch.setenv("ZOO_CACHE", "empty")
    monkeypatch.setenv("PATH", "")
    assert "sbatch" in cli.refuses(*table, "cluster=slurm")
