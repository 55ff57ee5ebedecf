"""Twenty kills at random moments, and files that cannot grow, as on a full disk.

ZOO_KILLS and ZOO_KILL_SEED give each command more kills, or others.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
KILLED, TERMINATED = -9, (-15, 143)


@pytest.fixture
def commands(table, forest_run):
    worlds = ["data.grid={lon:3,lat:2,levels:3}", "data.days=1", "data.spin_up_days=0"]
    worlds += ["data.train_worlds=2", "data.validation_worlds=1", "data.test_worlds=1"]
    return {
        "generation": ["train", "experiment=chemistry/demo", *worlds, "model.trees=3", "out=run"],
        "training": [*table, "model=mlp", "model.hidden=[16]", "recipe.epochs=25", "out=run"],
        "search": ["search", *table[1:], "model.trees=3", "search.trials=3", "out=run"],
        "publishing": ["publish", str(forest_run), "--name", "ozone", "--registry", "run"],
    }


def results(folder):
    """All that must repeat: a file's bytes, and the scores that are no timings."""
    found = {}
    for path in Path(folder, "run").rglob("*"):
        if path.name in ("model.onnx", "manifest.json", "card.md"):
            found[path.relative_to(folder)] = path.read_bytes()
        elif path.name == "metrics.json":
            scores = json.loads(path.read_text()).items()
            found[path.relative_to(folder)] = {k: v for k, v in scores if "test/" in k}
    return found


@pytest.mark.parametrize("job", ["generation", "training", "search", "publishing"])
def test_the_same_command_resumes_to_the_same_result(job, commands):
    seed, kills = os.environ.get("ZOO_KILL_SEED", "0"), os.environ.get("ZOO_KILLS", "5")
    command = [sys.executable, Path(__file__).with_name("killing.py"), seed, kills, *commands[job]]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # threads would not survive the fork
    statuses = json.loads(subprocess.check_output(command, env=environment))
    expected = results("whole")
    assert len(expected) >= 2
    assert statuses.pop("full") == [2, 2, 0]
    assert results("full") == expected
    for folder, (*stopped, last) in statuses.items():
        assert set(stopped) <= {KILLED, *TERMINATED, 0}, statuses
        assert last == 0, statuses
        assert results(folder) == expected
        assert not [path for path in Path(folder).rglob(".partial*") if path.is_dir()]


def test_two_commands_share_a_cache(table, tmp_path):
    words = [sys.executable, "-m", "zoo", *table, "model.trees=3"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "ZOO_CACHE": str(tmp_path / "cache")}
    both = [subprocess.Popen([*words, f"out={name}/run"], env=environment) for name in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    assert results("a") == results("b") != {}
