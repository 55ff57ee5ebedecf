"""zoo.train, zoo.search, zoo.evaluate and zoo.pull, beside the commands of the same names."""

import logging
import pickle
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import zoo
from zoo.data.in_memory import get_in_memory_directory, store_in_cache
from zoo.data.table import Table

LINEAR = {"data.inputs": ["t", "no2"], "data.targets": ["o3"], "model": "linear"}


@pytest.fixture
def frame():
    """Synthetic daily rows, with the time as an unnamed index."""
    rng = np.random.default_rng(0)
    t, no2 = rng.normal(285, 8, 300), 1e-12 * rng.uniform(1, 9, 300)
    o3 = 1e16 * (t / 20 - no2 / 9e-12 + 0.01 * rng.normal(size=300))
    return pd.DataFrame({"t": t, "no2": no2, "o3": o3}, pd.date_range("2020-01-01", periods=300))


def select_scores(metrics):
    return {
        key: value
        for key, value in metrics.items()
        if not key.startswith(("export/", "format_version"))
    }


def test_frame_gives_result_of_its_file_through_command(frame, cli, capsys):
    original = frame.copy()
    run = zoo.train("table", LINEAR, data=frame, out="api")
    assert "by 'time'" in capsys.readouterr().err
    pd.testing.assert_frame_equal(frame, original)

    frame.rename_axis("time").reset_index().to_parquet("rows.parquet")
    data = "data.path=rows.parquet", "data.inputs=[t,no2]", "data.targets=[o3]"
    cli("train", "experiment=table", *data, "model=linear", "out=command")
    assert select_scores(run.metrics) == select_scores(cli.metrics("command"))
    pd.testing.assert_frame_equal(run.model.predict(frame), zoo.load("command").predict(frame))
    assert run.report.is_file()
    assert run.config["data"]["inputs"] == ["t", "no2"]
    assert f"test/o3: r2 {run.metrics['test/o3/r2']:.4g}" in repr(run)
    assert zoo.Run("api").metrics == run.metrics


def test_repeated_call_keeps_run_unless_data_differs(frame):
    modification_time = zoo.train("table", LINEAR, data=frame, out="run").model.path.stat().st_mtime
    shutil.rmtree(get_in_memory_directory())
    run = zoo.train("table", LINEAR, data=frame.copy(), out="run")
    assert run.model.path.stat().st_mtime == modification_time

    doubled = frame.assign(o3=2 * frame.o3)
    with pytest.raises(zoo.UserError, match="already holds a run"):
        zoo.train("table", LINEAR, data=doubled, out="run")
    replaced = zoo.train("table", LINEAR, data=doubled, out="run", overwrite=True)
    assert zoo.evaluate(run, frame, {"threads": 1})["test/o3/r2"] > 0.99
    earlier_model = pickle.loads(pickle.dumps(run.model))
    np.testing.assert_allclose(
        replaced.model.predict(frame).o3, 2 * earlier_model.predict(frame).o3, 1e-4
    )


def test_python_values_are_not_parsed_or_interpolated(frame):
    names = {"t": "T, µ ${seed} (K)", "no2": "null"}
    frame = frame.rename(columns=names).assign(notes=[1, "text", None] * 100)
    overrides = {
        "data": {"inputs": frame.columns[:2], "targets": ("o3",), "units": {names["t"]: "K"}},
        "data.split.validation_from": date(2020, 6, 1),
        "data.split.test_from": pd.Timestamp("2020-10-01"),
        "model": "linear",
        "seed": np.int64(3),
    }
    run = zoo.train("table", overrides, data=frame, out=Path("my run, (1)"))
    assert [(v.name, v.units) for v in run.model.signature.inputs] == [
        (names["t"], "K"),
        ("null", ""),
    ]
    assert run.metrics["test/rows"] == 26
    assert run.config["data"]["split"]["seed"] == 3


def test_dataset_is_read_as_it_is_in_memory(air, air_file):
    expected = zoo.train("table", LINEAR, data=air_file, out="file")
    # As if it had been opened from a packed file, and modified since.
    air["t"].encoding = {"dtype": "int8", "scale_factor": 0.01, "_FillValue": -1}
    air.attrs = {"options": {"nested": None}, "checked": True}
    actual = zoo.train("table", LINEAR, data=air, out="memory")
    assert select_scores(actual.metrics) == select_scores(expected.metrics)
    assert actual.model.signature.inputs == expected.model.signature.inputs
    assert air["t"].encoding["dtype"] == "int8"
    assert air.attrs["checked"]


def test_valid_range_masks_file_values_and_is_questioned_after_arithmetic(forest_run, air):
    air["t"].attrs["valid_range"] = np.array([270.0, 400.0])
    air.to_netcdf("air.nc")
    dataset = xr.load_dataset("air.nc")
    assert zoo.evaluate(forest_run, dataset)["data/dropped_rows"] == (air["t"] < 270).sum() > 0
    dataset["t"] = (dataset["t"] - 273.15).assign_attrs(dataset["t"].attrs, units="degC")
    with pytest.raises(zoo.UserError, match="2,400 values of 't' lie outside its valid_range"):
        zoo.evaluate(forest_run, dataset)


def test_chunked_dataset_is_recognised_by_content(air):
    air = air.assign_coords(site="Leeds", label=("lat", list("abcd")))
    assert len({store_in_cache(air.chunk(time=size)) for size in (3, 3, 7)}) == 1
    changed = air.copy(deep=True)
    changed["o3"][-1, -1, -1, -1] *= 2
    assert store_in_cache(changed.chunk(time=3)) != store_in_cache(air.chunk(time=3))


@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame.set_axis(frame.index.date),
        lambda frame: frame.set_axis(frame.index.strftime("%Y-%m-%d")),
        lambda frame: frame.to_period("D"),
        lambda frame: frame.rename_axis("time").assign(time=12),
        lambda frame: frame.assign(date=frame.index).set_index("date", drop=False),
    ],
    ids=["dates", "text", "periods", "name_collision", "also_a_column"],
)
def test_time_index_gives_split_by_time(frame, transform):
    source = Table(path=str(store_in_cache(transform(frame))), inputs="t", targets="o3")
    np.testing.assert_array_equal(
        source.samples().draw("test", None).x[:, 0], np.float32(frame.t[-45:])
    )


def test_grid_experiment_takes_dataset(air):
    maps = air.isel(lev=0, drop=True)
    run = zoo.train("grid", LINEAR | {"data.targets": ["pan"]}, data=maps)
    assert run.directory.parent == Path("runs").absolute()
    assert run.metrics["test/pan/r2"] > 0.9
    assert isinstance(run.model.predict(maps), xr.Dataset)
    assert zoo.evaluate(run.model, maps)["test/pan/r2"] > 0.9


def test_search_continues_and_leaves_overridden_keys_fixed(frame):
    overrides = LINEAR | {"model": "forest", "model.max_leaves": 20, "search.trials": 2}
    assert zoo.search("table", overrides, data=frame, out="run").metrics["search/trials"] == 2
    run = zoo.search("table", overrides | {"search": {"trials": 3}}, data=frame, out="run")
    assert run.metrics["search/trials"] == 3
    assert run.config["model"]["max_leaves"] == 20


def test_evaluate_gives_scores_of_command(forest_run, air, air_file, cli):
    cli("evaluate", forest_run, air_file, "--out", "command")
    expected = cli.metrics("command")
    del expected["format_version"]
    assert dict(zoo.evaluate(forest_run, [air_file], out="files")) == expected
    scores = zoo.evaluate(zoo.load(forest_run), air, {"threads": 1}, out="memory")
    assert scores.metrics == expected
    assert "test/pan: r2" in repr(scores)
    assert scores.report.is_file()
    with pytest.raises(zoo.UserError, match="already holds results"):
        zoo.evaluate(forest_run, air, out="memory")


def test_pull_returns_model(forest_run, air, cli):
    cli("publish", forest_run, "--name", "ozone", "--registry", "registry")
    model = zoo.pull("ozone@1", registry=Path("registry"))
    assert Path("ozone/card.md").is_file()
    xr.testing.assert_identical(model.predict(air), zoo.load(forest_run).predict(air))


@pytest.mark.parametrize(
    ("key", "value"),
    [("model", "forrest"), ("model.tres", 3), ("seed", -1), ("data.inputs", ["no3"])],
)
def test_errors_are_those_of_command(key, value, table, air_file, cli):
    overrides = {"data.inputs": ["t", "no2"], "data.targets": ["o3", "pan"], key: value}
    with pytest.raises(zoo.UserError) as caught:
        zoo.train("table", overrides, data=air_file)
    assert f"{caught.value}\n" == cli.refuses(*table, f"{key}={value}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.zeros((9, 3))}, "DataFrame or an xarray Dataset, not ndarray"),
        ({"data": pd.DataFrame([[1, 2]], columns=["t", "t"])}, "several columns named t"),
        ({"overrides": ["model=mlp"]}, "must be a dict"),
        ({"overrides": {"data.path": "a.nc"}, "data": "b.nc"}, "data.path is set both"),
        ({"overrides": {"model.trees": object()}}, "model.trees=.* is not valid"),
        ({"overrides": {"cluster.workers": 2}}, "needs cluster=local"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.train("table", **arguments)


def test_progress_can_be_disabled_and_logging_is_restored(frame, capsys):
    logger = logging.getLogger("zoo")
    before = list(logger.handlers), logger.level, logger.propagate
    zoo.train("table", LINEAR, data=frame, progress=False)
    assert capsys.readouterr() == ("", "")
    assert (logger.handlers, logger.level, logger.propagate) == before


def test_model_pickle_is_self_contained_and_repr_names_variables(forest_run, air):
    shutil.copy(forest_run / "model.onnx", "model.onnx")
    model = zoo.load("model.onnx", threads=1)
    Path("model.onnx").unlink()
    restored = pickle.loads(pickle.dumps(model))
    xr.testing.assert_identical(restored.predict(air), model.predict(air))
    assert restored.threads == 1
    assert "inputs: t (K), no2 (mol mol-1)" in repr(model)
