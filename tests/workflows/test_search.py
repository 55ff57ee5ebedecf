import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

import zoo
from zoo.core.schemas.search import Trial
from zoo.data.task import Task
from zoo.training import networks
from zoo.workflows import results
from zoo.workflows.search.sampler import PointSampler
from zoo.workflows.search.settings import SearchSettings
from zoo.workflows.search.space import SearchSpace
from zoo.workflows.search.trial import TrialJob

TINY_NETWORK = "model=mlp", "recipe=adam", "model.hidden=[8]", "recipe.batch_size=512"


@pytest.fixture
def search(table):
    """The arguments of `zoo search` on the `table` data."""
    return ["search", *table[1:]]


def read_trials(out):
    """Return the trials of the search in `out`, without their timings."""
    trials = json.loads(Path(out, "search/trials.json").read_text())["trials"]
    return [
        {key: value for key, value in trial.items() if "seconds" not in key} for trial in trials
    ]


def sample_values(settings, count, objective):
    """Return up to `count` values of `model.x` that `settings` sample to minimize `objective`."""
    search_settings = SearchSettings(**settings)
    space = SearchSpace(search_settings, {"model": {"x": 0.5}})
    trials = []
    while len(trials) < count and (
        point := PointSampler(search_settings, space, trials).sample_point()
    ):
        values = space.decode_point(point)
        score = objective(values["model.x"])
        trials.append(Trial(point=point, values=values, outcome="finished", score=score))
    return [trial.values["model.x"] for trial in trials]


def test_only_best_trial_is_stored_as_run_and_scored_on_test_split(
    search, forest_run, air, cli, monkeypatch
):
    splits = []
    original_findings = results.findings

    def record_split(*arguments):
        splits.append(arguments[2])
        return original_findings(*arguments)

    monkeypatch.setattr(results, "findings", record_split)
    output = cli(*search, "model=linear", "search.trials=3", "out=run")
    assert "winner" in output
    assert splits == [*["validation"] * 3, "test", "validation"]

    metrics = cli.metrics("run")
    best_trial = min(read_trials("run"), key=lambda trial: trial["score"])
    errors = [metrics[f"validation/{name}/nrmse"] for name in ("o3", "pan")]
    assert metrics["search/objective"] == best_trial["score"] == pytest.approx(np.mean(errors))
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert config["model"]["penalty"] == best_trial["values"]["model.penalty"]
    assert "search" not in config
    assert "against model.penalty" in Path("run/report.html").read_text()
    assert zoo.load("run").predict(air)["o3"].shape == air["o3"].shape

    # A repeated search is cached, changed settings are rejected, and more trials resume it.
    previous_trials = read_trials("run")
    assert cli(*search, "model=linear", "search.trials=3", "out=run") == output
    for override in ("search.seed=1", "seed=1", "search.trials=2"):
        message = cli.refuses(*search, "model=linear", "search.trials=3", override, "out=run")
        assert override.partition("=")[0] in message
    cli(*search, "model=linear", "search.trials=4", "out=run")
    assert read_trials("run")[:3] == previous_trials
    assert cli.metrics("run")["search/trials"] == 4
    assert "already holds a run" in cli.refuses(*search, "model=linear", f"out={forest_run}")


def test_pruned_and_diverged_trials_are_recorded_and_best_trial_trains_once(
    search, cli, monkeypatch
):
    fit_calls = []
    original_fit = networks._fit

    def record_fit(*arguments):
        fit_calls.append(arguments)
        return original_fit(*arguments)

    monkeypatch.setattr(networks, "_fit", record_fit)
    monkeypatch.setattr(
        PointSampler,
        "sample_point",
        _make_sequential(PointSampler.sample_point, "recipe.learning_rate"),
    )
    space = "search.space.recipe.learning_rate={choices:[0.1,1e-6,1e12]}"
    cli(
        *search, *TINY_NETWORK, "recipe=sgd", "recipe.epochs=8", space, "search.trials=5", "out=run"
    )
    assert [trial["outcome"] for trial in read_trials("run")] == ["finished", "pruned", "diverged"]
    assert 8 < cli.metrics("run")["search/epochs"] < 16
    assert len(fit_calls) == 3


def _make_sequential(sample_point, key):
    """Wrap `sample_point` so that it returns the choices of `key` in order."""

    def sample_next_choice(sampler, batch_points):
        if not sample_point(sampler, batch_points):
            return None
        return {key: len(sampler._trials)}

    return sample_next_choice


def test_resumed_search_matches_uninterrupted_search(search, cli):
    arguments = [*search, *TINY_NETWORK, "recipe.epochs=12", "search=paper_rate"]
    command = [sys.executable, "-m", "zoo", *arguments, "out=killed"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(Path("killed/search").glob("trial-002/checkpoints/*/last.ckpt")):
            assert process.poll() is None
            time.sleep(0.005)
        os.kill(process.pid, signal.SIGKILL)
    first_trial = json.loads(Path("killed/search/trials.json").read_text())["trials"][0]
    assert not Path("killed/model.onnx").exists()
    cli(*arguments, "out=killed")
    cli(*arguments, "out=uninterrupted")
    assert json.loads(Path("killed/search/trials.json").read_text())["trials"][0] == first_trial
    assert read_trials("killed") == read_trials("uninterrupted")
    assert Path("killed/model.onnx").read_bytes() == Path("uninterrupted/model.onnx").read_bytes()


def test_coupled_objective_requires_host_and_excludes_diverged_trials(search, cli, monkeypatch):
    arguments = *search, "model=linear", "search.objective=day2/o3/bias", "search.coupled.days=2"
    assert "no host" in cli.refuses(*arguments)

    def simulate(_, model, days, seed, settings, out):
        penalty = model.signature.provenance["config"]["model"]["penalty"]
        return {f"day{days}/o3/bias": 2.2 - penalty, "diverged": int(penalty == 2.2)}

    # A task has a host if its class overrides `simulate`.
    monkeypatch.setattr(
        "zoo.data.table.Table.task", lambda _: type("T", (Task,), {"simulate": simulate})()
    )
    cli(*arguments, "search.space.model.penalty=[1,2,2.2,9]", "out=run")
    assert cli.metrics("run")["search/objective"] == pytest.approx(0.2)
    assert cli.metrics("run")["search/diverged"] == 1


def test_search_settings_in_experiment_config_apply_only_to_search(table, cli):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults: [{override /model: linear}]\n"
        "search: {trials: 1, space: {model.penalty: {low: 1, high: 90}}}\n"
    )
    arguments = "--config-dir", "own", "experiment=mine", *table[2:]
    assert "search" not in yaml.safe_load(cli("train", *arguments, "--show"))
    assert "zoo search" in cli.refuses("train", *arguments, "search.trials=2")
    cli("search", *arguments, "search.space.model.penalty.low=89", "out=run")
    assert [89 < trial["values"]["model.penalty"] < 90 for trial in read_trials("run")] == [True]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("search.objective=test/o3/r2", "test data never chooses"),
        ("search.objective=lw/flux/rmse", "test data never chooses"),
        ("search.objective=validation/rows", "search.goal"),
        ("search.objective=validation/03/rmse", "'validation/o3/rmse'"),
        ("search.space.data.split.test={low:0.1,high:0.5}", "same data"),
        ("search.space.seed=[1,2]", "same data"),
        ("search.space.model.penalti=[1,2]", "'model.penalty'"),
        ("search.space.model.penalty=[1,-2]", "model.penalty=-2"),
        ("search.space.model.penalty={low:3,high:2}", "Widen"),
        ("search.space.model.penalty={low:0,high:2,log:true}", "above zero"),
        ("search.space.model.penalty.low=3", "low and high"),
        ("model.penalty=1", "nothing to search"),
        ("search=paper_rates", "'paper_rate'"),
    ],
)
def test_invalid_search_settings_are_rejected(override, message, search, cli):
    assert message in cli.refuses(*search, "model=linear", override, "out=run")


def test_unmanaged_files_and_newer_history_format_are_not_overwritten(search, cli):
    Path("other").mkdir()
    Path("other/metrics.json").write_text("mine")
    assert "does not belong to a" in cli.refuses(*search, "out=other")
    Path("run/search/trial-001").mkdir(parents=True)
    assert "does not belong to a" in cli.refuses(*search, "out=run", "overwrite=true")
    Path("run/search/trials.json").write_text('{"format_version": 99}')
    assert "Upgrade" in cli.refuses(*search, "out=run")
    assert Path("run/search/trial-001").exists()


@pytest.mark.parametrize(
    ("name", "better", "worse"),
    [("nrmse", 0.1, 0.2), ("r2", 0.9, -3), ("monthly_pixel_r", 0.9, 0.1), ("nmb", 0.1, -0.5)],
)
def test_goal_is_inferred_from_objective_name(name, better, worse):
    search = SearchSettings(objective=f"validation/o3/{name}")
    assert search.compute_loss(better) < search.compute_loss(worse)


def test_third_genetic_trial_is_closer_to_better_parent():
    settings = {"sampler": "genetic", "space": {"model.x": {"low": 0, "high": 1}}}
    distances = []
    for seed in range(40):
        *parents, child = sample_values(settings | {"seed": seed}, 3, lambda x: abs(x - 0.6))
        distances.append([abs(child - x) for x in sorted(parents, key=lambda x: abs(x - 0.6))])
    distance_to_better, distance_to_worse = np.mean(distances, axis=0)
    assert 0 < distance_to_better < 0.6 * distance_to_worse


@pytest.mark.parametrize("sampler", ["genetic", "tpe"])
def test_samplers_converge_to_optimum(sampler):
    settings = {"sampler": sampler, "space": {"model.x": {"factor": 1000}}}
    values = sample_values(settings, 30, lambda x: abs(np.log10(x / 20)))
    assert np.median(np.abs(np.log10(np.array(values[15:]) / 20))) < 1  # at random: 1.6


def test_trial_is_not_pruned_if_it_converges_at_a_third_of_baseline_rate():
    def should_prune(losses, **settings):
        search = SearchSettings(**{"space": {"model.x": [1, 2]}} | settings)
        job = TrialJob(
            spec=None,
            settings=search,
            host_settings=None,
            baseline_losses=[[8, 4, 2, 1, 1]],
            max_epochs=5,
            work_directory=None,
            samples=None,
        )
        return job.should_prune(losses)

    assert not should_prune([99])
    assert not should_prune([9, 8, 5])
    assert not should_prune([9, 8, 4, 5])
    assert should_prune([9, 8, 5, 5])
    assert not should_prune([9] * 5)  # the last epoch has already run
    assert not should_prune([9, 9], pruning=False)
    assert not should_prune([9, 9], space={"transform.x": [1, 2]})
