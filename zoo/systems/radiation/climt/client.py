"""Calling the functions of `worker` in its process."""

import atexit
import functools
import os
import pickle
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from zoo.core.errors import UserError
from zoo.systems.radiation.climt import worker
from zoo.systems.radiation.climt.environment import prepare_interpreter

REPORTED_LINE_COUNT = 5
EXIT_TIMEOUT_SECONDS = 5


def call_climt[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Return `function(*arguments)`, where `function` is defined in the module `worker`.

    The worker process starts on the first call. If it ends, as it does on a Fortran STOP, this
    raises UserError with its last output, and the next call starts another.
    """
    return cast(Result, _get_client(os.getpid()).call(function.__name__, arguments))


class _WorkerProcess:
    def __init__(self) -> None:
        # -I keeps this interpreter's PYTHONPATH and user packages out of the other version.
        command = [str(prepare_interpreter()), "-I", worker.__file__]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._results = self._process.stdin, self._process.stdout

    def call(self, name: str, arguments: tuple[object, ...]) -> object:
        try:
            pickle.dump((name, arguments), self._requests, worker.PICKLE_PROTOCOL)
            self._requests.flush()
            return pickle.load(self._results)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            raise UserError(f"climt stopped in {name}. {self._describe_exit()}") from error

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):  # closing flushes the rest of an interrupted request
            self._requests.close()
        self._results.close()
        self._log.close()

    def _describe_exit(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_SECONDS)
        status = self._process.returncode
        if status is None:
            cause = "Its process sent an unreadable result."
        elif status < 0:
            cause = f"Its process ended on signal {-status} ({signal.strsignal(-status)})."
        else:
            cause = f"Its process exited with status {status}."
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return "\n".join([cause, *lines[-REPORTED_LINE_COUNT:]])


class _Client:
    """Serializes the calls of all threads to one worker process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: _WorkerProcess | None = None
        atexit.register(self.stop_worker)

    def call(self, name: str, arguments: tuple[object, ...]) -> object:
        with self._lock:
            self._worker = self._worker or _WorkerProcess()
            try:
                return self._worker.call(name, arguments)
            except BaseException:
                # After an interrupt, the pending result would answer the next request.
                self.stop_worker()
                raise

    def stop_worker(self) -> None:
        if self._worker:
            process, self._worker = self._worker, None
            process.stop()


@functools.cache
def _get_client(process_id: int) -> _Client:
    """Return the client of `process_id`: a forked child must not use its parent's pipes."""
    return _Client()
