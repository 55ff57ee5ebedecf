"""A search's history of trials. The file is replaced after each trial."""

import json
from pathlib import Path
from typing import Any, Literal

from zoo.core.errors import UserError
from zoo.core.files import write_json
from zoo.core.schemas.versioning import StoredFormat
from zoo.core.settings import Settings

FORMAT = StoredFormat()
HISTORY_FILE = "trials.json"


class Trial(Settings):
    """One evaluated point of a search space."""

    point: dict[str, int | float]  # as the sampler encodes it
    values: dict[str, Any]  # as config values, by dotted key
    outcome: Literal["finished", "pruned", "diverged", "invalid"]
    score: float | None = None
    losses: list[float] = []  # each epoch's validation loss
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of this process, without its workers
    reason: str = ""


class SearchHistory(Settings):
    """The trials so far, and what they were run with."""

    settings: dict[str, Any]  # by dotted key: all that must not change between trials
    data_sha256: str = ""
    trials: list[Trial] = []
    finished_for: int | None = None  # `search.trials`, once the best trial is in the run directory


def read_search_history(directory: Path) -> SearchHistory | None:
    """Return the history in the search `directory`, or None if it has none."""
    path = directory / HISTORY_FILE
    if not path.exists():
        return None
    try:
        return SearchHistory.model_validate(FORMAT.migrate(json.loads(path.read_bytes()), path))
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{path} is not a search history. Choose another out=.") from error


def write_search_history(directory: Path, history: SearchHistory) -> None:
    """Replace the history in the search `directory`."""
    write_json(directory / HISTORY_FILE, FORMAT.add_version(history.model_dump()))
