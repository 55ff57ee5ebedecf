"""A run directory's config file and state file."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml

from zoo.core.errors import UserError
from zoo.core.filenames import CONFIG_FILE, STATE_FILE
from zoo.core.files import write_json
from zoo.core.schemas.versioning import VERSION_KEY, StoredFormat
from zoo.core.settings import Settings

CONFIG_FORMAT = StoredFormat()
STATE_FORMAT = StoredFormat()

type MapFile = Literal["monthly_pixel_r.nc", "maps.nc"]


class RunState(Settings):
    """What a run directory records besides its config."""

    input_fingerprint: str = ""  # of the input files, when the run started
    map_files: list[MapFile] = []  # that the run writes; beside another run they are the user's
    divergence_reason: str = ""  # set once a study has given up on the run


def list_map_files(config: Mapping[str, Any]) -> list[MapFile]:
    """Return the map files that a run with `config` writes."""
    match config.get("data"):
        case {"maps": "all" | "test"}:
            return ["monthly_pixel_r.nc", "maps.nc"]
        case {"maps": "none"}:
            return ["monthly_pixel_r.nc"]
        case _:
            return []


def format_run_config(config: Mapping[str, Any]) -> str:
    """Return the text of the config file for `config`."""
    content = CONFIG_FORMAT.add_version(config)
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)


def read_run_config(path: Path) -> dict[str, Any] | None:
    """Return the config in `path`; None if the file is missing or is not a run's config."""
    if not path.is_file() or not path.read_bytes().startswith(f"{VERSION_KEY}:".encode()):
        return None
    try:
        return CONFIG_FORMAT.migrate(yaml.safe_load(path.read_bytes()), path)
    except yaml.YAMLError:
        return None


def write_run_state(directory: Path, state: RunState) -> None:
    """Replace the state file in `directory`."""
    write_json(directory / STATE_FILE, STATE_FORMAT.add_version(state.model_dump()))


def read_run_state(directory: Path) -> RunState | None:
    """Return the state of the run in `directory`, or None if it holds no run."""
    path = directory / STATE_FILE
    if not path.is_file():
        return _migrate_stateless_run(directory)
    try:
        return RunState.model_validate(STATE_FORMAT.migrate(json.loads(path.read_bytes()), path))
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{path} is not a run's state file. Choose another out=.") from error


def _migrate_stateless_run(directory: Path) -> RunState | None:
    """Release 0.1.0 kept the fingerprint in a comment of the config, and divergence in a file."""
    config = read_run_config(directory / CONFIG_FILE)
    if config is None:
        return None
    text, reason = (directory / CONFIG_FILE).read_text("utf-8"), ""
    if (path := directory / "diverged.json").is_file():
        divergence = json.loads(path.read_bytes())
        if divergence["config"].startswith(text):
            text, reason = divergence["config"], divergence["reason"]
    match = re.search(r"^# input files: (\w+)$", text, re.MULTILINE)
    return RunState(
        input_fingerprint=match[1] if match else "",
        map_files=list_map_files(config),
        divergence_reason=reason,
    )
