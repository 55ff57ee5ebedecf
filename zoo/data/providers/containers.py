"""From a file to the Datasets inside it: ZIP members, GRIB's level types, netCDF groups."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory, write_atomically
from zoo.data.limits import LARGER_CACHE, MOST_EXPANSION, require_room
from zoo.data.netcdf import open_netcdf
from zoo.data.paths import stamp

SMALL_ENOUGH = 2**30  # bytes that may always be unpacked
_ZIP, _GRIB = b"PK\x03\x04", b"GRIB"
_DATA_SIGNATURES = (b"CDF", b"\x89HDF", _GRIB)


def is_container(path: Path) -> bool:
    """Whether a file is a ZIP or GRIB, whatever its name."""
    return _signature(path) in (_ZIP, _GRIB)


def datasets_in(path: Path) -> Iterator[tuple[str, xr.Dataset]]:
    """Each Dataset, lazily, with a name for messages."""
    if _signature(path) != _ZIP:
        yield from ((str(path), dataset) for dataset in _open(path))
        return
    found = False
    for member in sorted(_unpacked(path).iterdir()):
        if _signature(member).startswith(_DATA_SIGNATURES):
            found, name = True, f"{path} ({member.name.partition('-')[2]})"
            try:
                yield from ((name, dataset) for dataset in _open(member))
            except UserError as error:
                raise UserError(str(error).replace(str(member), name)) from error
    if not found:
        raise UserError(f"{path} is a ZIP archive with no netCDF or GRIB file in it.")


def _signature(path: Path) -> bytes:
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        return file.read(4)


def _open(path: Path) -> list[xr.Dataset]:
    return _open_grib(path) if _signature(path) == _GRIB else [open_netcdf(path, groups=True)]


def _open_grib(path: Path) -> list[xr.Dataset]:
    import cfgrib  # loads ecCodes, which netCDF's users need not wait for

    # ecCodes would skip a last message that is cut off. Padding may follow the end mark.
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 512))
        if not file.read().rstrip(b"\0").endswith(b"7777"):
            raise UserError(f"{path} is a GRIB file that is cut short. Download it again.")
    # By default its index would be written beside the user's file.
    index = _cached("grib_index", path)
    index.parent.mkdir(parents=True, exist_ok=True)
    pattern = str(index).replace("{", "{{").replace("}", "}}") + ".{short_hash}.idx"
    try:
        with xr.set_options(use_new_combine_kwarg_defaults=True):
            return list(
                cfgrib.open_datasets(str(path), {"indexpath": pattern}, decode_timedelta=True)
            )
    except Exception as error:  # ecCodes' errors share no base class with cfgrib's
        raise UserError(f"{path} cannot be read as GRIB: {error}") from error


def _unpacked(path: Path) -> Path:
    """A folder in the cache with the archive's files, numbered so that no name can leave it."""
    folder = _cached("unpacked", path)
    if folder.exists():
        return folder
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            size = sum(member.file_size for member in members)
            if size > max(SMALL_ENOUGH, MOST_EXPANSION * path.stat().st_size):
                raise UserError(
                    f"{path} would unpack to {size / 2**30:.3g} GiB, over {MOST_EXPANSION} times "
                    "its size. If you trust it, unpack it yourself."
                )
            require_room(get_cache_directory(), size, f"Unpacking {path}", LARGER_CACHE)
            with write_atomically(folder) as scratch:
                if not folder.exists():  # else another job unpacked it first
                    _extract(archive, members, scratch)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{path} is a ZIP archive that is cut short or damaged. Download it again."
        ) from error
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise UserError(f"{path} cannot be unpacked here: {error}. Unpack it yourself.") from error
    return folder


def _extract(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], folder: Path) -> None:
    """zipfile stops at a member's stated size, so one that understates it cannot fill the disk."""
    folder.mkdir()
    for number, member in enumerate(members):
        name = f"{number:04}-{member.filename.replace(chr(92), '/').rpartition('/')[2]}"
        with archive.open(member) as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)


def _cached(kind: str, path: Path) -> Path:
    return get_cache_directory() / kind / stamp([path])[:32]
