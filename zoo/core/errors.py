"""Errors that a user can fix, and helpers for their messages."""

import difflib
from collections.abc import Iterable

MAX_LISTED_NAMES = 20


class UserError(ValueError):
    """Invalid input or settings. The message names the cause and the remedy."""


class UnsupportedModelError(UserError):
    """A model of this size or structure cannot be exported. A search continues with others."""


def make_unknown_name_error(
    kind: str, name: str, valid_names: Iterable[str], location: str = ""
) -> UserError:
    """Return an error that there is no `kind` called `name` in `location`.

    It suggests the closest of `valid_names`, or else lists them.
    """
    choices = sorted(map(str, valid_names))
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=3)
    if matches:
        hint = f"Did you mean {' or '.join(repr(by_lower_case[match]) for match in matches)}?"
    else:
        hint = f"Choices: {format_names(choices)}." if choices else "There are none."
    suffix = f" in {location}" if location else ""
    return UserError(f"No {kind} {name!r}{suffix}. {hint}")


def format_names(names: Iterable[str]) -> str:
    """Join `names` for a message, truncated to MAX_LISTED_NAMES."""
    names = list(names)
    text = ", ".join(names[:MAX_LISTED_NAMES])
    omitted_count = len(names) - MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
