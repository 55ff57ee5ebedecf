"""How a run directory recognises its run, with and without a state file."""

import json
from pathlib import Path

import pytest
import yaml

from zoo.core.errors import UserError
from zoo.core.schemas.run import format_run_config
from zoo.workflows.planning import plan_runs
from zoo.workflows.run_directory import RunDirectory


@pytest.fixture
def plan(table):
    def plan_run(*overrides):
        return plan_runs([[*table[1:], "out=run", *overrides]], None)[0]

    return plan_run


def finish_run(spec):
    with RunDirectory(spec).open() as work_directory:
        (work_directory / "model.onnx").touch()


def test_config_is_compared_by_value_with_defaults(plan):
    finish_run(plan("model.trees=5"))
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    del config["model"]["sampling"], config["rounds"]  # as if a later release had added them
    Path("run/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False) + "# my note\n")
    assert RunDirectory(plan("model.trees=5")).is_finished()
    for overrides in (["model.trees=6"], ["model.trees=5", "model.sampling=deciles"]):
        assert not RunDirectory(plan(*overrides)).is_finished()


def test_order_of_categories_distinguishes_runs(plan):
    finish_run(plan("categories={t:[1],no2:[2]}"))
    assert RunDirectory(plan("categories={t:[1],no2:[2]}")).is_finished()
    assert not RunDirectory(plan("categories={no2:[2],t:[1]}")).is_finished()


def test_state_file_cannot_claim_other_files(plan):
    finish_run(plan())
    Path("run/notes.txt").touch()
    state = {"format_version": 1, "map_files": ["notes.txt"]}
    Path("run/run_state.json").write_text(json.dumps(state))
    with pytest.raises(UserError, match="is not a run's state file"):
        finish_run(plan("overwrite=true"))
    assert Path("run/notes.txt").exists()


def test_divergence_of_release_0_1_0_is_read_for_its_own_run_only(plan):
    spec, work_directory = plan(), Path("run/unfinished")
    text = format_run_config(spec.config)
    work_directory.mkdir(parents=True)
    (work_directory / "config.yaml").write_text(text)
    stored = {"config": f"{text}# input files: {spec.compute_input_fingerprint()}\n"}
    (work_directory / "diverged.json").write_text(json.dumps(stored | {"reason": "NaN loss"}))
    assert RunDirectory(spec).read_divergence() == "NaN loss"
    assert not RunDirectory(plan("seed=1")).read_divergence()
    assert not RunDirectory(plan("overwrite=true")).read_divergence()
