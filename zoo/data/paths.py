"""Finding the files that a user names."""

import glob
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.data import tabular

GRIDDED_SUFFIXES = (
    ".nc", ".nc4", ".nc3", ".cdf", ".netcdf", ".h5", ".he5", ".zip",
    ".grib", ".grb", ".grib2", ".grb2",
)  # fmt: skip

OneOrMore = Annotated[
    list[str], Field(min_length=1), BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]


def find_files(patterns: Sequence[str], *, tables: bool = True) -> list[Path]:
    """The files that paths, folders and globs name, each once."""
    if not patterns:
        raise UserError("Name at least one file.")
    found: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        if path.is_dir() and not is_zarr(path) and not tabular.reads(path):
            matches = [file for file in sorted(path.iterdir()) if _holds_data(file, tables=tables)]
            if not matches:
                raise UserError(
                    f"The folder {path} holds no netCDF, GRIB, ZIP, Zarr or table file."
                )
        elif path.exists():
            matches = [path]
        else:
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches and not path.parent.is_dir():
            raise UserError(f"No file matches {pattern}: there is no folder {path.parent}.")
        if not matches:
            neighbours = [file.name for file in path.parent.iterdir()]
            raise make_unknown_name_error(
                "file", path.name, neighbours, str(path.parent.absolute())
            )
        found += matches
    return list(dict.fromkeys(path.resolve() for path in found))


def files_below(root: Path) -> list[Path]:
    """The gridded files in a folder and in its subfolders, but for hidden ones."""
    found: list[Path] = []
    for path in sorted(root.iterdir()):
        if _holds_data(path, tables=False):
            found.append(path.resolve())
        elif path.is_dir() and not path.name.startswith("."):
            found += files_below(path)
    return found


def contents(paths: Sequence[Path]) -> list[Path]:
    """The files themselves, and those inside a Zarr or Parquet folder."""
    return [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]


def stamp(paths: Sequence[Path]) -> str:
    """Changes whenever one of the files does."""
    facts = [(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in contents(paths)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).exists() for name in ("zarr.json", ".zgroup"))


def _holds_data(path: Path, *, tables: bool) -> bool:
    if path.name.startswith("."):
        return False
    gridded = path.suffix.lower() in GRIDDED_SUFFIXES or path.name.startswith("wrfout_")
    return gridded or is_zarr(path) or (tables and tabular.reads(path))
