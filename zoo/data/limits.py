"""Sizes that are refused before they fill a disk."""

import shutil
from pathlib import Path

from zoo.core.errors import UserError

MOST_EXPANSION = 200  # of a compressed file's size; real data shrinks far less
LARGER_CACHE = "Free some space, or set ZOO_CACHE to a folder on a larger disk."


def free_bytes(path: Path) -> int:
    """On the disk where `path` is, or will be."""
    path = path.absolute()
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def require_room(path: Path, size: int, purpose: str, remedy: str) -> None:
    if size > (free := free_bytes(path)):
        raise UserError(
            f"{purpose} needs {size / 2**20:,.1f} MiB, and the disk of {path} is too full: it has "
            f"{free / 2**20:,.1f} MiB free. {remedy}"
        )
