"""A run's directory, which owns locking, resuming and overwriting.

A run works in `unfinished/`. Once it has succeeded, its files replace those of the earlier run,
with the model file last: that file marks a run as finished. All other files are the user's.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from zoo.config.run_spec import RunSpec
from zoo.core.errors import UserError
from zoo.core.filenames import CONFIG_FILE, METRICS_FILE, MODEL_FILE, REPORT_FILE, STATE_FILE
from zoo.core.files import PARTIAL_PREFIX, hold_lock, require_directory, write_text
from zoo.core.schemas.run import (
    RunState,
    format_run_config,
    list_map_files,
    read_run_config,
    read_run_state,
    write_run_state,
)

LOGS, CHECKPOINTS, UNFINISHED = "logs", "checkpoints", "unfinished"
_DIRECTORY_PATTERNS = (
    f"{LOGS}/csv",
    f"{LOGS}/tensorboard",
    f"{CHECKPOINTS}/round[0-9]*-????????????",
)
_FILES = (CONFIG_FILE, STATE_FILE, REPORT_FILE, METRICS_FILE, MODEL_FILE)
_REMEDY = "Choose another out=, or add overwrite=true."


class RunDirectory:
    """The directory `spec.out`, as the run `spec` sees it."""

    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self.path, self.work_directory = spec.out, spec.out / UNFINISHED

    def is_finished(self) -> bool:
        """Return whether it holds the model of this config and these inputs, and may keep it."""
        return self._holds_model_of_config() and self._has_same_inputs(self.path)

    def check_available(self, *, replaceable: bool = False, resumable: bool = True) -> None:
        """Raise UserError if the run would replace the user's files, or another run unasked.

        `replaceable` permits replacing a run, as `overwrite` does. Unless `resumable`, checkpoints
        of the same config count as another run's.
        """
        require_directory(self.path, "out=")
        if unmanaged_files := self._find_unmanaged_files():
            raise UserError(
                f"{unmanaged_files[-1]} exists and does not belong to a run. Choose another out=."
            )
        if replaceable or self._spec.overwrite:
            return
        if self._holds_model_of_config() and not self._has_same_inputs(self.path):
            raise UserError(
                f"{self.path} already holds this run, but its input files have changed. {_REMEDY}"
            )
        is_being_moved = self._has_model(self.work_directory) and not self._has_model(self.path)
        if _list_run_files(self.path) and not is_being_moved:
            raise UserError(f"{self.path} already holds a run. {_REMEDY}")
        has_checkpoints = any(self.work_directory.glob(f"{CHECKPOINTS}/*/*.ckpt"))
        can_resume = resumable and self._has_same_config(self.work_directory)
        if has_checkpoints and read_run_state(self.work_directory) and not can_resume:
            raise UserError(
                f"{self.path} holds an unfinished run with other settings "
                f"({self.work_directory / CONFIG_FILE}). Repeat its command to resume it. {_REMEDY}"
            )

    @contextmanager
    def open(self) -> Iterator[Path]:
        """Lock the directory, and yield `work_directory`. Success moves its files into place."""
        with lock_directory(self.path):
            self.check_available()
            self.prepare_work_directory()
            yield self.work_directory
            for path in reversed(_list_run_files(self.path)):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            for path in _list_run_files(self.work_directory):
                destination = self.path / path.relative_to(self.work_directory)
                destination.parent.mkdir(exist_ok=True)
                path.replace(destination)
            shutil.rmtree(self.work_directory)

    def prepare_work_directory(self) -> None:
        """Write this run's config and state into `work_directory`."""
        # The state first, so that this config is never paired with another's divergence.
        write_run_state(self.work_directory, self._state)
        # The text of an equivalent config stays, because it names the checkpoint directories.
        if not self._has_same_config(self.work_directory):
            write_config(self.work_directory, self._spec)

    def record_divergence(self, reason: str) -> None:
        """Store `reason`, so that a study does not train this run again."""
        state = self._state.model_copy(update={"divergence_reason": reason})
        write_run_state(self.work_directory, state)

    def read_divergence(self) -> str:
        """Return the recorded reason why this very run diverged, or an empty string."""
        state = None if self._spec.overwrite else read_run_state(self.work_directory)
        if not state or not state.divergence_reason:
            return ""
        is_same_run = self._has_same_config(self.work_directory)
        is_same_run = is_same_run and self._has_same_inputs(self.work_directory)
        return state.divergence_reason if is_same_run else ""

    @cached_property
    def _state(self) -> RunState:
        return RunState(
            input_fingerprint=self._spec.compute_input_fingerprint(),
            map_files=list_map_files(self._spec.config),
        )

    def _holds_model_of_config(self) -> bool:
        if self._spec.overwrite:
            return False
        return self._has_model(self.path) and self._has_same_config(self.path)

    def _has_same_config(self, directory: Path) -> bool:
        return self._spec.matches_config(read_run_config(directory / CONFIG_FILE))

    def _has_same_inputs(self, directory: Path) -> bool:
        state = read_run_state(directory)
        return state is not None and state.input_fingerprint == self._state.input_fingerprint

    @staticmethod
    def _has_model(directory: Path) -> bool:
        return (directory / MODEL_FILE).exists()

    def _find_unmanaged_files(self) -> list[Path]:
        """Return the files that this run would replace or delete, and that no run wrote."""
        if self._has_model(self.work_directory):  # killed while it was moving its files
            return []
        run_files = _list_run_files(self.path)
        unmanaged_files = [] if read_run_state(self.path) else list(run_files)
        if not read_run_state(self.work_directory):
            unmanaged_files += [
                path
                for path in self.work_directory.rglob("*")
                if path.is_file()
                and PARTIAL_PREFIX not in str(path.relative_to(self.work_directory))
            ]
        map_paths = [self.path / name for name in list_map_files(self._spec.config)]
        return unmanaged_files + [p for p in map_paths if p.exists() and p not in run_files]


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the lock of `directory`. Raises UserError at once if another process holds it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(hold_lock(directory / ".zoo.lock", wait=False))
        except TimeoutError as error:
            raise UserError(
                f"Another job is training into {directory}. Choose another out=."
            ) from error
        yield


def write_config(directory: Path, spec: RunSpec) -> None:
    """Write the config file of `spec` into `directory`."""
    write_text(directory / CONFIG_FILE, format_run_config(spec.config))


def get_checkpoint_directory(work_directory: Path, round_index: int, data_sha256: str) -> Path:
    """Return the directory for a round. Its name changes with the config and with `data_sha256`."""
    digest = hashlib.sha256((work_directory / CONFIG_FILE).read_bytes() + data_sha256.encode())
    return work_directory / CHECKPOINTS / f"round{round_index + 1}-{digest.hexdigest()[:12]}"


def _list_run_files(directory: Path) -> list[Path]:
    """Return the existing paths that a run in `directory` owns, in the order of their moving."""
    state = read_run_state(directory)
    patterns = (*_DIRECTORY_PATTERNS, *(state.map_files if state else ()), *_FILES)
    return [path for pattern in patterns for path in directory.glob(pattern)]
