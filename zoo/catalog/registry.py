"""Finding a model by its path or published name."""

import os
from pathlib import Path

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.filenames import MODEL_FILE
from zoo.core.files import get_resource_directory, has_hash
from zoo.core.schemas.manifest import (
    Manifest,
    ManifestEntry,
    get_version_directory,
    read_manifest,
)


def get_default_registry() -> Path:
    """Return the directory ZOO_REGISTRY, or else the built-in registry."""
    user_registry = os.environ.get("ZOO_REGISTRY", "")
    if is_url(user_registry):
        raise UserError("ZOO_REGISTRY must be a directory. For a URL, use zoo pull --registry.")
    return Path(user_registry or get_resource_directory("exported")).expanduser()


def is_url(registry: str) -> bool:
    """Return whether `registry` is an HTTP(S) URL, not a directory."""
    return registry.lower().startswith(("http://", "https://"))


def list_published_models() -> dict[str, tuple[Path, list[ManifestEntry]]]:
    """Return each name's registry and versions. ZOO_REGISTRY takes precedence over built-ins."""
    registries = dict.fromkeys((get_resource_directory("exported"), get_default_registry()))
    return {
        name: (registry, entries)
        for registry in registries
        for name, entries in read_manifest(registry).items()
    }


def select_version(manifest: Manifest, model: str, source: object) -> tuple[str, ManifestEntry]:
    """Return the name and entry of `model`, which is NAME@VERSION, or NAME for the newest.

    Errors name `source`, the registry of `manifest`.
    """
    name, _, version = model.partition("@")
    if name not in manifest:
        raise make_unknown_name_error("published model", name, manifest, str(source))
    if not version:
        return name, manifest[name][-1]
    entries = {str(entry.version): entry for entry in manifest[name]}
    if version not in entries:
        raise make_unknown_name_error("version", version, entries, name)
    return name, entries[version]


def locate_model(model: str | os.PathLike[str]) -> Path:
    """Return the ONNX file of `model`: a file, a run directory, NAME or NAME@VERSION."""
    path = Path(model).expanduser()
    for candidate in (path, path / MODEL_FILE):
        if candidate.is_file():
            return candidate
    published = list_published_models()
    name = os.fspath(model).partition("@")[0]
    if name not in published:
        if path.is_dir():
            raise UserError(f"{path} holds no {MODEL_FILE}: it is not a finished run.")
        if path.suffix == ".onnx" or len(path.parts) > 1:
            raise UserError(f"There is no file or directory {path}.")
        raise make_unknown_name_error("file, run directory or published model", name, published)
    registry, entries = published[name]
    _, entry = select_version({name: entries}, os.fspath(model), registry)
    file = registry / get_version_directory(name, entry.version) / MODEL_FILE
    if not has_hash(file, entry.sha256):
        raise UserError(f"{file} is missing or differs from what was published. Restore it.")
    return file
