from pathlib import Path

import pytest
import yaml

from zoo.core.settings import Settings
from zoo.data.task import Task
from zoo.evaluation import plots
from zoo.workflows import study as study_module
from zoo.workflows.search import trial

NETWORK = ["model=mlp", "recipe=sgd", "model.hidden=[4]", "recipe.epochs=1"]


class FakeHostSettings(Settings):
    """Host settings that accept other models to compare with, in `beside`."""

    beside: list[str] = []


class FakeCoupledTask(Task):
    """A task whose coupled simulation returns fixed metrics."""

    host_settings = FakeHostSettings

    def simulate(self, model, days, seed, settings, out):
        return {"day1/o3/rmse": 1.5, "beside": len(settings.beside)}

    def compare_coupled(self, directories):
        return {f"Compared: {' '.join(directories)}": plots.bars({"a": 1.0}, "")}


@pytest.fixture
def study(table):
    """A function that writes a study on the `table` data, and returns its command arguments."""

    def write_study(**content):
        Path("own/study").mkdir(parents=True, exist_ok=True)
        content = {"title": "Mine", "shared": [*table[1:], "model=linear"], **content}
        Path("own/study/mine.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        return "study", "--config-dir", "own", "mine", "out=study"

    return write_study


def test_tables_include_searched_and_diverged_runs(study, cli, monkeypatch):
    monkeypatch.setattr("zoo.data.table.Table.task", lambda _: FakeCoupledTask())
    diverging_space = "search.space.recipe.learning_rate={low:1e11,high:1e12}"
    arguments = study(
        runs={
            "linear-low": [],
            "linear-high": ["model.penalty=100"],
            "linear-searched": ["search=linear", "search.space.model.penalty=[0.25,50]"],
            "net-high": [*NETWORK, "recipe.learning_rate=1e12"],
            "net-searched": [*NETWORK, "search=paper_rate", diverging_space],
        },
        coupled={"days": 1},
        factors={"groups": "Model", "colours": "Setting"},
        tables={
            "Offline": {"Penalty": "config/model.penalty", "NRMSE": "test/o3/nrmse"},
            "Coupled": {"Rate": "config/recipe.learning_rate", "RMSE": "day1/o3/rmse"},
        },
    )
    output = cli(*arguments)
    rows = [line.split() for line in output.splitlines()]
    assert ["linear-searched", "0.25"] in [row[:2] for row in rows]
    assert ["linear-low", "0.003", "1.5"] in rows
    assert ["net-high", "1e+12", "diverged"] in rows
    assert ["net-searched", "–", "diverged"] in rows
    metrics = cli.metrics("study")
    assert metrics["net-high/diverged_in_training"] == 1
    assert metrics["linear-low/beside"] == 0
    report = Path("study/report.html").read_text()
    assert "Compared: linear-low linear-high linear-searched<" in report

    monkeypatch.setattr(study_module, "train_run", None)
    monkeypatch.setattr(trial, "fit", None)
    assert cli(*arguments) == output


def test_invalid_study_is_rejected_before_training(study, cli, monkeypatch):
    columns = {"R²": "test/o3/r2"}
    assert "columns or tables" in cli.refuses(*study(runs={"a": []}))
    arguments = study(runs={"a": []}, columns={"P": "config/model.penalti"})
    assert "'config/model.penalty'" in cli.refuses(*arguments)
    arguments = study(runs={"a": []}, columns=columns, factors={"groups": "A", "colours": "B"})
    assert "hyphen" in cli.refuses(*arguments)
    search_overrides = ["search=linear", "search.objective=day1/o3/rmse", "search.coupled.seed=3"]
    arguments = study(runs={"a": search_overrides}, columns=columns, coupled={"seed": 3})
    assert "chosen by the coupled run that judges it" in cli.refuses(*arguments)
    assert not Path("study").exists()


def test_bars_are_logarithmic_when_values_span_decades():
    for high, scale in ((3.0, "linear"), (3e3, "log")):
        values = {("a", "x"): 1.0, ("a", "y"): high, ("b", "x"): "diverged"}
        assert plots.grouped_bars(values, "Error", "A", "B").axes[0].get_xscale() == scale
