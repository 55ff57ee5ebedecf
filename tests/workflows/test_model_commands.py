import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import zoo
from zoo.data import files


def test_predict_writes_cf_netcdf_piece_by_piece(forest_run, air, cli, monkeypatch):
    monkeypatch.setattr(files, "VALUES_PER_PIECE", 500)
    air.t[0, 0, 0, 0] = np.nan
    air.isel(time=slice(20)).to_netcdf("a.nc")
    air.isel(time=slice(20, None)).to_netcdf("b.nc")
    cli("predict", forest_run, "b.nc", "a.nc", "--out", "out.nc", "threads=1")
    written = xr.load_dataset("out.nc")
    xr.testing.assert_equal(written, zoo.load(forest_run, threads=1).predict(air))
    assert written.Conventions.startswith("CF-")
    assert written.o3.units == "molec/cm2"
    assert written.out_of_range[0, 0, 0, 0] == 1


def test_predict_keeps_a_tables_rows_and_other_columns(forest_run, cli):
    Path("sites.csv").write_text("site,no2,t\nLeeds,2e-12,280\nYork,,281\n,,\nHull,5e-12,275\n,,\n")
    cli("predict", forest_run, "sites.csv", "--out", "out.nc")
    written = xr.load_dataset("out.nc")
    assert written.site.values.tolist() == ["Leeds", "York", "", "Hull"]
    assert written.o3.isnull().values.tolist() == [False, True, True, False]


def test_nothing_is_overwritten_unasked(forest_run, air_file, cli):
    shutil.copy(air_file, "in.nc")
    assert "input" in cli.refuses("predict", forest_run, "in.nc", "--out", "in.nc", "--overwrite")
    assert "--overwrite" in cli.refuses("predict", forest_run, air_file, "--out", "in.nc")
    assert "run's own" in cli.refuses("evaluate", forest_run, "in.nc", "--out", forest_run)
    assert Path("in.nc").read_bytes() == air_file.read_bytes()


def test_evaluate_repeats_the_runs_test_scores(forest_run, air, cli):
    test = air.isel(time=slice(-6, None))
    test.assign(pan=(test.pan * 1e12).assign_attrs(units="pptv")).to_netcdf("test.nc")
    cli("evaluate", forest_run, "test.nc", "--out", "scores")
    for key in ("test/rows", "test/o3/r2", "test/pan/rmse", "baseline/test/o3/rmse"):
        assert cli.metrics("scores")[key] == pytest.approx(cli.metrics(forest_run)[key], 1e-5, 0)
    assert Path("scores/report.html").exists()


def test_info(forest_run, cli):
    printed = cli("info", forest_run)
    for fact in ("float32 [N, 2]", "mol mol-1", "molec/cm2", "Forest", "parity error"):
        assert fact in printed


def test_published_versions_load_by_name_and_never_change(forest_run, table, cli, monkeypatch):
    monkeypatch.setenv("ZOO_REGISTRY", "registry")
    cli(*table, "model=linear", "out=linear")
    for run, version in ((forest_run, 1), (forest_run, 1), ("linear", 2)):
        assert f"my-ozone@{version}" in cli("publish", run, "--name", "my-ozone")
    assert zoo.load("my-ozone@1").path.read_bytes() == (forest_run / "model.onnx").read_bytes()
    assert zoo.load("my-ozone").path.read_bytes() == Path("linear/model.onnx").read_bytes()
    assert "my-ozone" in cli("list")
    assert "Did you mean 'my-ozone'" in cli.refuses("info", "my-ozon")
    assert "cannot name" in cli.refuses("publish", forest_run, "--name", "../escape")
    shutil.copy(forest_run / "model.onnx", "registry/my-ozone/v2")
    assert "differs" in cli.refuses("info", "my-ozone")
