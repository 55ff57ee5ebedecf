"""A registry's manifest. It is untrusted input, so no path is ever taken from it."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from zoo.core.errors import UserError
from zoo.core.filenames import (
    CARD_FILE,
    COUPLED_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    MODEL_FILE,
    REFERENCE_FILE,
)
from zoo.core.files import write_json
from zoo.core.schemas.versioning import StoredFormat

FORMAT = StoredFormat()
SIDE_FILES = (CARD_FILE, REFERENCE_FILE, METRICS_FILE, COUPLED_FILE)
MODEL_NAME_PATTERN = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")


@dataclass(frozen=True)
class ManifestEntry:
    """One published version of a model."""

    version: int
    sha256: str  # of the model file
    bytes: int
    data: str = ""
    terms: str = ""  # of the training data
    command: str = ""  # that trains it again
    variant_of: str = ""  # NAME@VERSION of the model whose error budget it passed
    signature: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    side_files: dict[str, dict[str, Any]] = field(default_factory=dict)  # sha256 and bytes

    def __post_init__(self) -> None:
        if unknown_files := set(self.side_files) - set(SIDE_FILES):
            raise ValueError(f"{min(unknown_files)!r} is not a file of a published model")
        for digest, size in self.files.values():
            if not re.fullmatch("[0-9a-f]{64}", digest) or not isinstance(size, int):
                raise ValueError(f"{digest!r} and {size!r} are not a SHA-256 and a size")
        if not isinstance(self.version, int) or self.version < 1:
            raise ValueError(f"{self.version!r} is not a version number")

    @property
    def files(self) -> dict[str, tuple[str, int]]:
        """Each file's SHA-256 and size in bytes, with the model last."""
        files = {name: (file["sha256"], file["bytes"]) for name, file in self.side_files.items()}
        return files | {MODEL_FILE: (self.sha256, self.bytes)}


type Manifest = dict[str, list[ManifestEntry]]  # each name's versions, oldest first


def get_version_directory(name: str, version: int) -> str:
    """Return the directory of the model `name` at `version`, relative to its registry."""
    return f"{name}/v{version}"


def read_manifest(registry: Path) -> Manifest:
    """Return the manifest of the directory `registry`, which is empty if it has none."""
    path = registry / MANIFEST_FILE
    return parse_manifest(path.read_bytes(), path) if path.exists() else {}


def parse_manifest(content: bytes, source: object) -> Manifest:
    """Validate the JSON `content` of a manifest. Errors name the file or URL `source`."""
    try:
        manifest = {}
        for name, entries in FORMAT.migrate(json.loads(content), source)["models"].items():
            if not MODEL_NAME_PATTERN.fullmatch(name) or not entries:
                raise ValueError(f"{name!r} is not a model's name with versions")
            manifest[name] = [ManifestEntry(**entry) for entry in entries]
        return manifest
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{source} is not a registry's manifest ({error}).") from error


def write_manifest(registry: Path, manifest: Manifest) -> None:
    """Replace the manifest of the directory `registry`."""
    models = {name: list(map(asdict, entries)) for name, entries in manifest.items()}
    write_json(registry / MANIFEST_FILE, FORMAT.add_version({"models": models}))
