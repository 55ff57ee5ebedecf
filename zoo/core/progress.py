"""Progress messages and bars. Both follow the level of the `zoo` logger."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

_logger = logging.getLogger("zoo")


@contextmanager
def show_progress(*, enabled: bool = True) -> Iterator[None]:
    """Print warnings to standard error inside the block; and progress too, if `enabled`."""
    handlers, propagate, level = _logger.handlers, _logger.propagate, _logger.level
    _logger.handlers, _logger.propagate = [logging.StreamHandler()], False
    _logger.setLevel(logging.INFO if enabled else logging.WARNING)
    try:
        yield
    finally:
        _logger.handlers, _logger.propagate = handlers, propagate
        _logger.setLevel(level)


def create_progress_bar(description: str, total: int, initial: int = 0) -> "tqdm[Any]":
    """Return a bar labelled `description` over `total` steps, of which `initial` are done."""
    from tqdm import tqdm  # slow to import

    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        disable=not _logger.isEnabledFor(logging.INFO),
        mininterval=0.2 if is_interactive else 10.0,  # a log file keeps every update
        bar_format="{desc}: {n_fmt}/{total_fmt} |{bar:20}| {elapsed}<{remaining}{postfix}",
    )
