"""The processes of data-parallel training.

Rank 0 is the run: it alone reads the data, writes, exports and scores. The others wait for it to
hand them a fit. It starts them itself on one node, and srun or torchrun does on several.
"""

import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import cloudpickle
import torch
import torch.distributed as dist

from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError

# Rank 0 may prepare data for days. A process that dies is noticed at once, by its connection.
_PATIENCE = timedelta(days=30)
_BROKEN_CONNECTION = re.compile("closed by peer|reset by peer|broken pipe", re.IGNORECASE)
_LOST = (
    "Another training process has ended: see its message, or else it lacked memory or was killed. "
    "The same command resumes."
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Team:
    device: str = "cpu"
    devices: int = 1  # on each node
    nodes: int = 1

    @property
    def size(self) -> int:
        return self.devices * self.nodes

    @property
    def rank(self) -> int:
        return dist.get_rank() if self.size > 1 else 0

    @property
    def is_launched(self) -> bool:
        """Whether srun or torchrun started this process, as one of the team."""
        return self.size > 1 and _launched()[1] > 1

    @property
    def threads(self) -> int:
        if self.is_launched:  # the launcher may have shared the cores out already
            return max(1, min(count_available_cores(), (os.cpu_count() or 1) // self.devices))
        return max(1, count_available_cores() // self.devices)

    def check(self) -> None:
        if (self.nodes > 1 or self.is_launched) and (found := _launched()[1]) != self.size:
            raise UserError(
                f"devices={self.devices} nodes={self.nodes} needs {self.size} processes, and has "
                f"{found}. Start the command with srun --nodes={self.nodes} "
                f"--ntasks-per-node={self.devices}, or with torchrun."
            )

    def run(self, work: Callable[[], None]) -> None:
        """Call `work` here, and a copy of it in every other rank."""
        if self.size == 1:
            work()
            return
        if self.is_launched and not dist.is_initialized():
            raise UserError("Under srun or torchrun, only zoo train can use devices and nodes.")
        with ExitStack() as stack:
            if not self.is_launched:
                self._start_here(stack)
            with _noticing_losses():
                _from_leader(cloudpickle.dumps(work))
                work()

    @contextmanager
    def joined(self) -> Iterator[bool]:
        """Yield whether this process leads. Any other has then done all its work."""
        if not self.is_launched:
            yield True
            return
        self.check()
        if "MASTER_ADDR" not in os.environ or "MASTER_PORT" not in os.environ:
            from lightning_fabric.plugins.environments.slurm import SLURMEnvironment

            slurm = SLURMEnvironment(auto_requeue=False)
            os.environ.update(MASTER_ADDR=slurm.main_address, MASTER_PORT=str(slurm.main_port))
        self._connect(_launched()[0], "env://")
        try:
            if self.rank:
                _follow()
                yield False
            else:
                yield True
                with _noticing_losses():
                    _from_leader(b"")
        finally:
            dist.destroy_process_group()

    def _start_here(self, stack: ExitStack) -> None:
        if self.devices > count_available_cores():
            log.warning("devices=%d is more than the cores, so they take turns.", self.devices)
        # They meet through a file and talk on loopback, so nothing listens to the network.
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()), "meeting")
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        stack.callback(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
        own = {"OMP_NUM_THREADS": str(self.threads), "PYTHONPATH": os.pathsep.join(sys.path)}
        followers = []
        for rank in range(1, self.devices):
            place = [self.device, str(self.devices), str(rank), meeting.as_uri()]
            follower = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as r; r.follow_parent()", *place],
                env=os.environ | own,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            followers.append(stack.enter_context(follower))
            stack.callback(follower.kill)
        if not all(follower.stdout and follower.stdout.readline() for follower in followers):
            raise UserError(_LOST)
        self._connect(0, meeting.as_uri())

    def _connect(self, rank: int, meeting: str) -> None:
        if self.device == "cuda":
            torch.cuda.set_device(rank % self.devices)
        backend = "cpu:gloo,cuda:nccl" if self.device == "cuda" else "gloo"
        dist.init_process_group(backend, meeting, _PATIENCE, world_size=self.size, rank=rank)


def follow_parent() -> None:
    """The life of a rank that rank 0 started. Rank 0 reports the user's mistakes."""
    device, devices, rank, meeting = sys.argv[1:]

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("ready", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe from now on
    team = Team(device, int(devices))
    team._connect(int(rank), meeting)
    with suppress(UserError):
        _follow()


def _launched() -> tuple[int, int]:
    """This process's rank and their number, as torchrun or srun tells them."""
    for rank, count in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in os.environ and count in os.environ:
            return int(os.environ[rank]), int(os.environ[count])
    return 0, 1


def _follow() -> None:
    with _noticing_losses():
        while work := _from_leader(b""):
            pickle.loads(work)()


def _from_leader(message: bytes) -> bytes:
    carried = [message]
    dist.broadcast_object_list(carried, src=0, device=torch.device("cpu"))
    return carried[0]


@contextmanager
def _noticing_losses() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if _BROKEN_CONNECTION.search(str(error)):
            raise UserError(_LOST) from error
        raise
