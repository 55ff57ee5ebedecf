"""What release 0.1.0 stored opens unchanged. `write_fixtures.py` wrote `format_1/` with it."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.data.download_server import serve_downloads

FIXTURES = Path(__file__).with_name("format_1")
INDEX = json.loads((FIXTURES / "index.json").read_text())
COMMANDS, MODELS = INDEX["commands"], INDEX["models"]
INPUT_FILES = {
    "table_run": ["stations.csv"],
    "network_run": ["profiles.nc"],
    "grid_run": ["products/satellite.nc", "products/weather.nc"],
    "search": ["stations.csv"],
    "study": ["stations.csv"],
}


@pytest.fixture(autouse=True)
def _copy_fixtures(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("ZOO_REGISTRY", "stored/registry")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def update_input_fingerprint(name):
    """Write the fingerprint that 0.1.0 would have written here: it holds paths and ctimes."""
    paths = [Path("inputs", file).resolve() for file in INPUT_FILES[name]]
    statuses = [(str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in paths]
    line = f"# input files: {hashlib.sha256(repr(statuses).encode()).hexdigest()}"
    for config in Path("stored", name).rglob("config.yaml"):
        config.write_text(re.sub(r"# input files: \w+", line, config.read_text()))


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_datasets_match(actual_path, expected_path):
    actual, expected = xr.load_dataset(actual_path), xr.load_dataset(expected_path)
    xr.testing.assert_allclose(actual, expected, rtol=1e-5, atol=0)
    for name, variable in expected.variables.items():
        assert actual[name].attrs.get("units") == variable.attrs.get("units")


def assert_metrics_match(actual, expected, tolerance=1e-3):
    """A bias is a small difference of large values, so its tolerance follows the RMSE."""
    assert expected.keys() <= actual.keys()
    for key, value in expected.items():
        prefix, _, score = key.rpartition("/")
        scale = {"bias": f"{prefix}/rmse", "nmb": f"{prefix}/nrmse"}.get(score, key)
        assert actual[key] == pytest.approx(value, abs=tolerance * abs(expected[scale])), key


@pytest.mark.parametrize("name", MODELS)
def test_models_give_stored_predictions_and_scores(name, cli):
    cli("predict", *MODELS[name], "--out", "predictions.nc")
    assert_datasets_match("predictions.nc", f"expected/{name}.nc")
    cli("evaluate", *MODELS[name], "--out", "scores")
    assert_metrics_match(cli.metrics("scores"), read_json(f"expected/{name}.json"))
    assert all(target in cli("info", MODELS[name][0]) for target in get_targets(name))


def get_targets(name):
    return set(xr.load_dataset(f"expected/{name}.nc").data_vars) - {"out_of_range"}


@pytest.mark.parametrize("name", ["table_run", "network_run", "grid_run"])
def test_models_can_be_exported_again(name, cli):
    model, files = MODELS[name]
    cli("export", model, "--out", "exported.onnx")
    cli("predict", "exported.onnx", files, "--out", "predictions.nc")
    assert_datasets_match("predictions.nc", f"expected/{name}.nc")


@pytest.mark.parametrize("name", ["table_run", "network_run", "grid_run", "search"])
def test_repeating_a_finished_command_changes_nothing(name, cli):
    update_input_fingerprint(name)
    before = read_files("stored")
    cli(*COMMANDS[name])
    assert read_files("stored") == before


def test_repeating_a_study_keeps_its_runs(cli):
    update_input_fingerprint("study")
    runs = read_files("stored/study/linear") | read_files("stored/study/boosting")
    cli(*COMMANDS["study"])
    assert runs.items() <= read_files("stored/study").items()
    assert cli.metrics("stored/study") == cli.metrics(FIXTURES / "stored/study")


def test_search_continues_from_stored_trials(cli):
    update_input_fingerprint("search")
    path = "stored/search/search/trials.json"
    cli(*COMMANDS["search"], "search.trials=4")
    assert read_json(path)["trials"][:-1] == read_json(FIXTURES / path)["trials"]
    assert cli.metrics("stored/search")["search/trials"] == 4


def test_unfinished_run_resumes_from_its_checkpoint(cli):
    cli(*COMMANDS["unfinished_run"])
    expected = read_json("expected/unfinished_run.json")
    assert cli.metrics("stored/unfinished_run")["test/pan/rmse"] == pytest.approx(
        expected["test/pan/rmse"], rel=0.02, abs=0
    )
    # A restart would log the first epoch a second time.
    logs = sorted(Path("stored/unfinished_run/logs/csv").glob("*/metrics.csv"))
    assert np.genfromtxt(logs[-1], delimiter=",", names=True)["epoch"].min() > 0


def test_rolling_study_is_accepted_and_reproduced(cli):
    cli(*COMMANDS["rolling_study"])
    for path in ("stored/rolling_study/linear/record.nc", "stored/rolling_study/linear/scores.nc"):
        actual, expected = xr.load_dataset(path), xr.load_dataset(FIXTURES / path)
        assert actual.data_vars.keys() == expected.data_vars.keys()
        for name, values in expected.data_vars.items():
            tolerance = 1e-4 * float(abs(values.astype(float)).max())
            xr.testing.assert_allclose(actual[name], values, rtol=0, atol=tolerance)
    assert_metrics_match(
        *(cli.metrics(root / "stored/rolling_study") for root in (Path(), FIXTURES))
    )


def test_registry_is_listed_pulled_and_extended(cli):
    assert "ozone" in cli("list")
    cli("pull", "ozone@1", "--registry", "stored/registry", "--out", "pulled")
    for path, content in read_files("stored/pulled").items():
        assert Path("pulled", path.name).read_bytes() == content
    cli("gallery", "--registry", "stored/registry", "--out", "site")
    assert "ozone" in Path("site/index.html").read_text()

    versions, manifest = read_files("stored/registry/ozone"), "stored/registry/manifest.json"
    cli("publish", "stored/study/boosting", "--name", "ozone")
    assert versions.items() < read_files("stored/registry/ozone").items()
    entries = read_json(manifest)["models"]["ozone"]
    assert entries[:-1] == read_json(FIXTURES / manifest)["models"]["ozone"]
    assert entries[-1]["version"] == 3


def test_download_directory_needs_no_further_request(cli, monkeypatch):
    before = read_files("stored/downloads")
    with serve_downloads() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        assert cli(*COMMANDS["downloads"], "--dry-run") == Path("expected/download.txt").read_text()
        assert "New files: 0" in cli(*COMMANDS["downloads"])
    assert not server.calls
    assert read_files("stored/downloads") == before


def test_benchmark_results_give_stored_comparison(cli):
    printed = cli("bench", "--compare", "stored/bench.json", "--out", "comparison")
    expected_table = Path("expected/bench.txt").read_text().split("\n\n")[0]
    assert printed.split("\n\n")[0] == expected_table
    assert "ozone" in Path("comparison/report.html").read_text()
