"""Format versions, and migration on reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from zoo.core.errors import UserError

VERSION_KEY = "format_version"

type Migration = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class StoredFormat:
    """The version history of one kind of file. `migrations[i]` converts version i + 1 to i + 2."""

    migrations: tuple[Migration, ...] = ()

    @property
    def version(self) -> int:
        """The version that this release writes."""
        return len(self.migrations) + 1

    def add_version(self, content: Mapping[str, Any]) -> dict[str, Any]:
        """Return `content` with the current version as its first key."""
        return {VERSION_KEY: self.version, **content}

    def migrate(self, content: Any, source: object) -> dict[str, Any]:
        """Return the parsed file `content` in the current version, without its version key.

        Raises UserError, naming `source`, if the version is missing or newer than this release.
        """
        version = content.get(VERSION_KEY) if isinstance(content, Mapping) else None
        if not isinstance(version, int) or version < 1:
            raise UserError(f"{source} has no valid {VERSION_KEY}: it is damaged or not from zoo.")
        if version > self.version:
            raise UserError(
                f"{source} has format version {version}, and this release reads up to "
                f"{self.version}. Upgrade atmos-zoo."
            )
        migrated = {key: value for key, value in content.items() if key != VERSION_KEY}
        for migration in self.migrations[version - 1 :]:
            migrated = migration(migrated)
        return migrated
