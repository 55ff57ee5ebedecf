from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import xarray as xr

import zoo
from zoo.cli.main import main
from zoo.config.components import build_component
from zoo.config.composition import compose_config

DIMS = ("time", "lat", "lon")


def make_maps(days=150, shape=(11, 14), seed=0):
    """Synthetic. `no2` follows `t` and the place; `hcho` is a slow wave, noisy and half cloudy."""
    rng, time = np.random.default_rng(seed), np.arange(days)[:, None, None]
    lat, lon = 10 + np.arange(shape[0]), 70.0 + np.arange(shape[1])
    t = 290 + 5 * rng.normal(size=(days, *shape))
    hcho = 10 + 4 * np.sin(time / 3 + lon / 3) + 0.5 * rng.normal(size=t.shape)
    hcho[np.sin(lat[:, None] / 2 + lon / 3 + 7 * rng.random(time.shape)) > 0.2] = np.nan
    fields = {
        "t": (DIMS, t, {"units": "K"}),
        "no2": (DIMS, 1e-9 * (t - 270) * np.where(np.isnan(hcho), np.nan, 1), {"units": "mol/mol"}),
        "hcho": (DIMS, 1e15 * hcho, {"units": "molec/cm2"}),
    }
    return xr.Dataset(
        fields, {"time": pd.date_range("2021-01-01", periods=days), "lat": lat, "lon": lon}
    )


@pytest.fixture(scope="module")
def maps_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "maps.nc"
    make_maps().to_netcdf(path)
    return path


def trained(folder, maps_file, *overrides):
    assert (
        main(["train", "experiment=grid", f"data.path={maps_file}", *overrides, f"out={folder}"])
        == 0
    )
    return folder


@pytest.fixture(scope="module")
def srcnn(tmp_path_factory, maps_file, _private_cache):
    settings = "data.inputs=[t]", "data.targets=[no2]", "recipe.epochs=16", "model.hidden=[8,8]"
    return trained(tmp_path_factory.mktemp("srcnn"), maps_file, *settings, "model.kernels=[3,1,3]")


FILLING = [
    *("data.inputs=[hcho,lat,lon,day_of_year]", "data.targets=[hcho]", "data.gappy=[hcho]"),
    *("data.nearby_days=1", "model=dilated", "model.width=16", "model.dilations=[1,2]"),
    *("transform.intervals=true", "transform.background={days:100}", "recipe.epochs=10"),
]


@pytest.fixture(scope="module")
def filler(tmp_path_factory, maps_file, _private_cache):
    return trained(tmp_path_factory.mktemp("filler"), maps_file, *FILLING)


def test_gaps_in_the_target_stay_out_of_the_loss(srcnn, cli):
    assert cli.metrics(srcnn)["test/no2/r2"] > 0.97
    maps = xr.load_dataset(srcnn / "maps.nc")
    assert maps.no2.notnull().all()
    np.testing.assert_allclose(
        maps.no2, 1e-9 * (make_maps().t.sel(time=maps.time) - 270), atol=4e-9
    )


def test_one_file_serves_any_grid_and_a_gap_stays_one_pixel(srcnn):
    session = onnxruntime.InferenceSession(srcnn / "model.onnx", providers=["CPUExecutionProvider"])
    for shape in ((1, 1, 1, 1), (2, 1, 5, 31)):
        assert np.isfinite(session.run(None, {"inputs": np.full(shape, 290, np.float32)})[0]).all()
    x = np.full((2, 1, 6, 9), 290, np.float32)
    x[0, 0, 2, 3], x[1, 0, 5, 1], x[1, 0, 0, 0] = np.nan, np.inf, 400
    y, flags = session.run(None, {"inputs": x})
    np.testing.assert_array_equal(np.isnan(y), ~np.isfinite(x))
    np.testing.assert_array_equal(flags, x[:, 0] != 290)


def test_a_dataset_s_order_names_and_units_change_nothing(srcnn, cli):
    model, maps = zoo.load(srcnn), make_maps(3, (7, 9), seed=1)
    expected = model.predict(maps).no2
    np.testing.assert_array_equal(expected, model.predict(maps.t.values[:, None])[:, 0])
    other = maps.assign(t=(maps.t - 273.15).assign_attrs(units="C")).isel(lat=slice(None, None, -1))
    other = other.assign_coords(lon=(other.lon + 286) % 360).sortby("lon")  # across 0°
    other = other.rename(lat="latitude", lon="longitude").transpose("longitude", ...)
    other.to_netcdf("other.nc")
    cli("predict", srcnn, "other.nc", "--out", "out.nc")
    written = xr.load_dataset("out.nc").rename(lat="latitude", lon="longitude")
    for found in (model.predict(other), written):
        xr.testing.assert_equal(found.latitude.variable, other.latitude.variable)
        np.testing.assert_allclose(np.roll(found.no2[:, ::-1], 4, 2), expected, rtol=1e-4)
    np.testing.assert_array_equal(model.predict(maps.isel(time=1)).no2, expected[1])


def test_scores_match_a_plain_calculation(srcnn, maps_file, cli):
    cli("evaluate", srcnn, maps_file, "--out", "scores")
    metrics, maps = cli.metrics("scores"), make_maps()
    ours = zoo.load(srcnn).predict(maps).no2.where(maps.no2.notnull())
    monthly = [field.resample(time="MS").mean() for field in (ours, maps.no2)]
    assert metrics["test/no2/monthly_pixel_r"] == pytest.approx(
        xr.corr(*monthly, "time").mean().item(), 1e-5
    )
    assert metrics["test/no2/rmse"] == pytest.approx(
        ((ours - maps.no2) ** 2).mean().item() ** 0.5, 1e-4
    )
    training = maps.no2[:106]
    usual = training.groupby("time.month").mean().reindex(month=range(1, 6))
    error = maps.no2.groupby("time.month") - usual.fillna(training.mean("time"))
    assert metrics["baseline/test/no2/rmse"] == pytest.approx((error**2).mean().item() ** 0.5, 1e-3)


def test_gap_filling_beats_its_baselines_with_honest_intervals(filler, cli):
    metrics = cli.metrics(filler)
    assert metrics["test/hcho/rmse"] < 0.6 * metrics["interpolation/test/hcho/rmse"]
    assert metrics["interpolation/test/hcho/rmse"] < metrics["baseline/test/hcho/rmse"]
    assert metrics["test/hcho/rmse"] > 0.5e15  # the noise, which only a leak could beat
    assert metrics["validation/hcho/coverage_90"] == pytest.approx(0.9, abs=0.005)


def test_filling_keeps_observed_values_in_their_own_units(filler, cli):
    maps = make_maps(9, seed=2)[["hcho"]].drop_isel(time=4)
    maps["hcho"] = (maps.hcho / 6.02214076e19).assign_attrs(units="mol m-2")
    maps.to_netcdf("in.nc")
    cli("predict", filler, "in.nc", "--out", "out.nc")
    found, gaps = xr.load_dataset("out.nc"), maps.hcho.isnull()
    xr.testing.assert_equal(found.hcho.where(~gaps), maps.hcho)
    np.testing.assert_array_equal(found.hcho_filled, gaps)
    np.testing.assert_array_equal(found.hcho_uncertainty > 0, gaps)
    assert found.hcho.units == found.hcho_uncertainty.units == "mol m-2"
    truth = (
        10 + 4 * np.sin(np.delete(np.arange(9), 4)[:, None, None] / 3 + maps.lon.values / 3)
    ) / 6.02214076e4
    assert np.abs(found.hcho - truth).mean() < 0.1 * truth.mean()
    assert found.hcho_uncertainty.max() < truth.mean()


def test_nearby_days_are_found_by_date(filler):
    model, maps = zoo.load(filler), make_maps(5, seed=3)
    cloudy = maps.where(maps.time != maps.time[2])
    xr.testing.assert_allclose(
        model.predict(maps.isel(time=[4, 0, 3, 1])), model.predict(cloudy).isel(time=[4, 0, 3, 1])
    )


def test_the_test_period_changes_no_weight(filler, maps_file, cli):
    maps = make_maps()
    maps.hcho[-22:] *= 3
    maps.to_netcdf("changed.nc")
    changed, probe = trained(Path("run"), "changed.nc", *FILLING), make_maps(3, seed=4)
    xr.testing.assert_equal(zoo.load(changed).predict(probe), zoo.load(filler).predict(probe))
    assert cli.metrics(changed)["test/hcho/rmse"] > 2 * cli.metrics(filler)["test/hcho/rmse"]


@pytest.mark.parametrize("model", ["linear", "forest", "mlp"])
def test_models_of_rows_work_pixel_by_pixel(model, maps_file, cli):
    small = {"linear": [], "forest": ["model.trees=2"], "mlp": ["recipe.epochs=6"]}[model]
    settings = "data.inputs=[hcho,t,lon]", "data.gappy=[hcho]", "data.targets=[no2]"
    run = trained(Path("run"), maps_file, *settings, f"model={model}", *small)
    assert cli.metrics(run)["test/no2/r2"] > 0.99
    maps = make_maps(2, (3, 5), seed=5)
    maps.t[0, 1, 2] = np.nan
    found = zoo.load(run).predict(maps)
    np.testing.assert_array_equal(found.no2.isnull(), maps.t.isnull())
    assert found.out_of_range.values[maps.hcho.isnull()].all()


def test_validation_blocks_lie_before_the_test_period(maps_file):
    split = "data.split={test_from:2021-05-01,validation_blocks:5}"
    values = compose_config(["experiment=grid", f"data.path={maps_file}", split, *FILLING[:3]])
    images = build_component(values, "data").samples().images
    days = {
        name: (pairs.times - images["train"].times[0]).astype("m8[D]").astype(int).tolist()
        for name, pairs in images.items()
    }
    assert days["validation"] == [d for start in (15, 50, 85) for d in range(start, start + 5)]
    assert days["test"] == list(range(120, 150))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.inputs=[temp]"], "'temp'"),
        (["data.inputs=[no2]"], "list it in gappy"),
        (["data.inputs=[no2]", "data.gappy=[no2]", "model=forest"], "reads maps"),
        (["data.region={south:50,north:60,west:0,east:9}"], "region"),
        (["data.start=2030-01-01"], "share no times"),
        (["data.units={t:m}"], "does not convert"),
        (["data.products.p={variables:[t],keep:['t is 3']}"], "not a rule"),
        (["data.grid=0.0001"], "limit"),
        (["transform.background={cells:1}"], "day_of_year"),
    ],
)
def test_mistakes_are_named(overrides, message, maps_file, cli):
    data = f"data.path={maps_file}", "data.inputs=[t]", "data.targets=[no2]"
    assert message in cli.refuses("train", "experiment=grid", *data, *overrides, "out=run")


def test_a_table_has_no_maps(table, cli):
    assert "experiment=grid" in cli.refuses(*table, "model=srcnn")


@pytest.mark.parametrize("guards", [False, True])
def test_a_user_s_own_convolutions_export(guards):
    torch.manual_seed(0)
    network = torch.nn.Conv2d(3, 2, 3, padding=1)
    zoo.to_onnx(network, torch.rand(1, 3, 5, 7), "own.onnx", guards=guards)
    model, x = zoo.load("own.onnx"), torch.rand(4, 3, 9, 6)
    np.testing.assert_allclose(model.predict(x.numpy()), network(x).detach(), atol=1e-6)
    x[0, 1, 4, 4] = torch.nan
    assert np.isnan(model.predict(x.numpy())).sum() == (2 if guards else 18)
    with pytest.raises(zoo.UserError, match=r"\[N, 3, lat, lon\]"):
        model.predict(np.zeros((4, 3)))


def test_a_monthly_model_predicts_a_single_month(cli):
    maps = make_maps(24).assign_coords(time=pd.date_range("2020-01-01", periods=24, freq="MS"))
    maps.to_netcdf("months.nc")
    maps.isel(time=[5]).to_netcdf("one.nc")
    settings = "data.inputs=[t]", "data.targets=[no2]", "data.period=monthly", "model=linear"
    cli("predict", trained("run", "months.nc", *settings), "one.nc", "--out", "out.nc")
    np.testing.assert_allclose(xr.load_dataset("out.nc").no2, 1e-9 * (maps.t[[5]] - 270), 1e-3)


def test_maps_that_a_run_did_not_write_are_kept(maps_file, cli):
    settings = "data.inputs=[t]", "data.targets=[no2]", "model=linear", "overwrite=true"
    trained("run", maps_file, *settings, "data.maps=none")
    Path("run/maps.nc").write_text("mine")
    trained("run", maps_file, *settings, "data.maps=none")
    arguments = "train", "experiment=grid", f"data.path={maps_file}", *settings, "out=run"
    assert "maps.nc exists and does not belong to a run" in cli.refuses(*arguments)
    assert Path("run/maps.nc").read_text() == "mine"


def test_a_map_without_a_time_is_predicted(srcnn, cli):
    make_maps(1).isel(time=0, drop=True).to_netcdf("one.nc")
    cli("predict", srcnn, "one.nc", "--out", "out.nc")
    np.testing.assert_array_equal(
        xr.load_dataset("out.nc").no2, zoo.load(srcnn).predict(make_maps(1)).no2[0]
    )


def test_a_daily_mean_needs_training_s_hours_and_a_prediction_is_no_observation(cli):
    Path("files").mkdir()
    maps = make_maps(60).assign_coords(time=pd.date_range("2020-01-01", periods=60, freq="6h"))
    maps.to_netcdf("files/all.nc")
    maps.isel(time=[2]).to_netcdf("noon.nc")
    trained(
        "run", "files", "data.inputs=[t]", "data.targets=[no2]", "data.period=daily", "model=linear"
    )
    assert "at 00, 06, 18 UTC" in cli.refuses("predict", "run", "noon.nc", "--out", "out.nc")
    cli("predict", "run", "files", "--out", "files/predicted.nc")
    cli("evaluate", "run", "files", "--out", "scores")
    assert cli.metrics("scores")["test/no2/r2"] < 0.99
