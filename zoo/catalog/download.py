"""Downloading a published model from a registry's directory or URL, through the cache."""

import hashlib
import shutil
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from zoo.catalog.registry import is_url, list_published_models, select_version
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.filenames import MANIFEST_FILE, MODEL_FILE
from zoo.core.files import get_cache_directory, has_hash, require_directory, write_atomically
from zoo.core.progress import create_progress_bar
from zoo.core.schemas.manifest import (
    SIDE_FILES,
    Manifest,
    ManifestEntry,
    get_version_directory,
    parse_manifest,
)

MAX_MANIFEST_BYTES = 2**26
MAX_FILE_BYTES = 2**31  # protobuf's limit
_CHUNK_BYTES = 2**18
_TIMEOUT_SECONDS = 60


def fetch_manifest(registry: str) -> Manifest:
    """Return the manifest of `registry`, a directory or a URL."""
    content = b"".join(_iter_chunks(registry, MANIFEST_FILE, MAX_MANIFEST_BYTES))
    return parse_manifest(content, _format_location(registry, MANIFEST_FILE))


def pull_model(
    model: str,
    registry: str | None = None,
    output_directory: Path | None = None,
    *,
    overwrite: bool = False,
) -> tuple[Path, ManifestEntry]:
    """Copy the files of `model`, NAME or NAME@VERSION, once all have passed their hash check.

    `registry` defaults to the local one that lists NAME, and `output_directory` to ./NAME.
    Another model there is replaced only with `overwrite`. Returns the directory and the entry.
    """
    registry = registry or _find_local_registry(model.partition("@")[0])
    name, entry = select_version(fetch_manifest(registry), model, _format_location(registry, ""))
    output_directory = output_directory or Path(name)
    require_directory(output_directory)
    conflicts = [
        output_directory / file
        for file in (MODEL_FILE, *SIDE_FILES)
        if (output_directory / file).exists() and not _matches_entry(output_directory, entry, file)
    ]
    if conflicts and not overwrite:
        raise UserError(
            f"{conflicts[0]} exists, and is not that of {name}@{entry.version}. Choose another "
            "--out, or add --overwrite."
        )
    cached_directory = _download_to_cache(registry, name, entry)
    for path in conflicts:  # the model first, so that it is never paired with another's card
        path.unlink(missing_ok=True)
    for file in entry.files:
        with write_atomically(output_directory / file) as temporary_path:
            shutil.copyfile(cached_directory / file, temporary_path)
    return output_directory, entry


def _find_local_registry(name: str) -> str:
    published = list_published_models()
    if name not in published:
        raise make_unknown_name_error("published model", name, published)
    registry, _ = published[name]
    return str(registry)


def _download_to_cache(registry: str, name: str, entry: ManifestEntry) -> Path:
    """Return the cached directory. Of concurrent callers, one downloads and the others wait."""
    key = hashlib.sha256(repr(sorted(entry.files.items())).encode()).hexdigest()[:32]
    directory = get_cache_directory() / "pulled" / key
    with write_atomically(directory) as temporary_directory:
        if all(_matches_entry(directory, entry, file) for file in entry.files):
            return directory
        shutil.rmtree(directory, ignore_errors=True)
        total_bytes = sum(size for _, size in entry.files.values())
        with create_progress_bar(f"Bytes of {name}", total_bytes) as bar:
            temporary_directory.mkdir()
            for file, (_, size) in entry.files.items():
                source = f"{get_version_directory(name, entry.version)}/{file}"
                with (temporary_directory / file).open("wb") as target:
                    for chunk in _iter_chunks(registry, source, min(size, MAX_FILE_BYTES)):
                        bar.update(target.write(chunk))
                if not _matches_entry(temporary_directory, entry, file):
                    raise UserError(
                        f"{_format_location(registry, source)} is cut off or corrupt: its SHA-256 "
                        "hash is not the manifest's. Nothing was kept. Try again, or tell its "
                        "publisher."
                    )
    return directory


def _matches_entry(directory: Path, entry: ManifestEntry, file: str) -> bool:
    return file in entry.files and has_hash(directory / file, entry.files[file][0])


def _iter_chunks(registry: str, file: str, max_bytes: int) -> Iterator[bytes]:
    read_chunks = _read_url if is_url(registry) else _read_file
    byte_count = 0
    with closing(read_chunks(registry, file)) as chunks:
        for chunk in chunks:
            byte_count += len(chunk)
            if byte_count > max_bytes:
                raise UserError(
                    f"{_format_location(registry, file)} is corrupt: it is larger than it should "
                    "be, so it cannot pass the hash check. Nothing was kept."
                )
            yield chunk


def _read_file(registry: str, file: str) -> Generator[bytes, None, None]:
    path = Path(registry).expanduser() / file
    if not path.is_file():
        raise UserError(
            f"There is no file {path}. A registry is a directory, or begins with https://."
        )
    with path.open("rb") as source:
        while chunk := source.read(_CHUNK_BYTES):
            yield chunk


def _read_url(registry: str, file: str) -> Generator[bytes, None, None]:
    import requests  # slow to import

    location = _format_location(registry, file)
    url = f"{registry.rstrip('/')}/{file}"
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.ok:
                raise UserError(
                    f"{location} answered {response.status_code} {response.reason}. A registry's "
                    f"URL is that of the directory that holds {MANIFEST_FILE}."
                )
            yield from response.iter_content(_CHUNK_BYTES)
    except requests.RequestException as error:
        raise UserError(
            f"The download of {location} failed or was cut off ({type(error).__name__}). Nothing "
            "was kept. Check the URL, and try again."
        ) from error


def _format_location(registry: str, file: str) -> str:
    """Return the path or URL of `file` for a message, without the URL's credentials."""
    location = f"{registry.rstrip('/')}/{file}"
    if not is_url(registry):
        return location
    scheme, _, rest = location.partition("://")
    authority, _, path = rest.partition("/")
    return f"{scheme}://{authority.rpartition('@')[2]}/{path}"
