"""A user's own YAML, as editors save it."""

from pathlib import Path

import pytest

from zoo import UserError
from zoo.config.composition import compose_config

MINE = """\
# @package _global_
defaults:
  - override /model: linear
name: Köln
data:
  path: a.csv
  inputs: [t]
  targets: [o3]
"""


def resolved(text, name="mine.yaml"):
    Path("own/experiment").mkdir(parents=True, exist_ok=True)
    Path("own/experiment", name).write_bytes(text.encode())
    return compose_config(["experiment=mine"], Path("own"))


@pytest.mark.parametrize(
    "text", ["\ufeff" + MINE, MINE.replace("\n", "\r\n"), "# Mine.\n" + MINE, "---\n" + MINE]
)
def test_it_reads_as_the_clean_file(text):
    assert resolved(text) == resolved(MINE)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (MINE.replace("name: ", "name:\xa0"), "mine.yaml", "Line 4 has a tab or a no-break space"),
        (MINE.replace("  path", "\tpath"), "mine.yaml", "Line 6 has a tab"),
        (MINE, "mine.yml", "Rename .*mine.yml to mine.yaml"),
    ],
)
def test_or_the_message_names_the_cause(text, name, message):
    with pytest.raises(UserError, match=message):
        resolved(text, name)
