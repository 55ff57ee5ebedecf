"""Atomic writes, file locks, hashes, and the locations of the cache and the resources."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from zoo.core.errors import UserError

PARTIAL_PREFIX = ".partial-"  # of the directories that hold files while they are written


def get_cache_directory() -> Path:
    """Return ZOO_CACHE as an absolute path, or else the user's cache directory."""
    return Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_path("atmos-zoo")).absolute()


def get_resource_directory(name: str) -> Path:
    """Return `conf` or `exported`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which becomes `path` if the block succeeds.

    Writers of one path hold a lock, and each removes what a killed one left. If `path` exists once
    the lock is held, the block may write nothing.
    """
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]
    directory = path.with_name(f"{PARTIAL_PREFIX}{digest}")
    temporary_path = directory / path.name
    with hold_lock(directory.with_name(f"{directory.name}.lock")):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        try:
            yield temporary_path
            if temporary_path.exists() or not path.exists():
                temporary_path.replace(path)
        finally:
            shutil.rmtree(directory)


@contextmanager
def hold_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock file `path`, which the system releases if this process is killed.

    Raises TimeoutError if another process holds it and `wait` is false.
    """
    import filelock  # slow to import

    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file
                path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, creating its parent directories."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    """Write `content` to `path` atomically, as JSON. Its numbers must be finite."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_hash(path: Path, digest: str) -> bool:
    """Return whether `path` is a file whose hexadecimal SHA-256 is `digest`."""
    return path.is_file() and compute_sha256(path) == digest


def require_directory(path: Path, option: str = "--out ") -> None:
    """Raise UserError if `path`, the value of `option`, exists and is not a directory."""
    if path.exists() and not path.is_dir():
        raise UserError(f"{option}{path} is a file. Name a directory.")
