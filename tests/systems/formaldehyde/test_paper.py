"""The paper's path, on synthetic files in the providers' layouts."""

import numpy as np
import pytest
import xarray as xr

import zoo
from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.data.grids.region import Region
from zoo.systems.formaldehyde.synthetic import Air, write_downloads

DAYS = np.r_[
    np.arange("2014-01-01", "2015-01-01", 4, "datetime64[D]"),
    np.arange("2015-01-01", "2017-01-01", 24, "datetime64[D]"),
]
REGION = {"south": 22, "north": 25, "west": 80, "east": 84}
SMALL = ["data.region={south:22,north:25,west:80,east:84}", "recipe.batch_size=4"]
VOCS = ["tc_ch3coch3", "tc_c2h6", "tc_c2h5oh", "tc_c2h4", "tc_ch3oh", "tc_c3h8"]
VOCS += ["tc_par", "tc_ole", "tc_ald2"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    root = tmp_path_factory.mktemp("downloads")
    write_downloads(root, Region(**REGION), DAYS, 7, VOCS)
    return root


def test_the_files_are_prepared_as_in_the_paper(downloads):
    values = compose_config(["experiment=formaldehyde/paper", f"data.root={downloads}"])
    samples = build_component(values, "data").samples()
    assert samples.record.hcho.shape == (len(DAYS), 141, 161)
    years = [set(pairs.times.astype("M8[Y]").astype(str)) for pairs in samples.images.values()]
    assert years == [{"2014"}, {"2015"}, {"2016"}]
    found, air = samples.record.sel(lat=slice(23, 25), lon=slice(81, 84)).load(), Air(DAYS, 7)
    place = found.lat.values, found.lon.values
    np.testing.assert_allclose(found.t2m, 300 + 4 * air.driver("t2m", *place), atol=0.05)
    np.testing.assert_allclose(found.ssrd, 2.4e6 * (1 + 0.15 * air.driver("sun", *place)), 0.01)
    np.testing.assert_allclose(found.voc, 45e-6 * (3 + air.driver("voc", *place)), atol=2e-6)
    error = found.hcho - air.formaldehyde(*place)
    assert 0.5 < error.notnull().mean() < 0.9
    assert abs(error).max() < 5e15


def test_the_planted_relationship_is_recovered_and_applies_to_raw_files(downloads, cli):
    paper = "experiment=formaldehyde/paper", f"data.root={downloads}", *SMALL
    cli("train", *paper, "data.inputs=[t2m,ssrd,tc_c5h8]", "recipe.epochs=15", "out=run")
    metrics = cli.metrics("run")
    assert metrics["test/hcho/monthly_pixel_r"] > 0.9
    assert metrics["baseline/test/hcho/monthly_pixel_r"] < 0.7
    assert "test/hcho/box/C, Odisha and Chhattisgarh/monthly_pixel_r" in metrics
    maps = xr.load_dataset("run/maps.nc")
    error = maps.hcho - Air(DAYS, 7).formaldehyde(maps.lat.values, maps.lon.values)
    assert (error**2).mean() ** 0.5 < 0.3 * maps.hcho.astype(float).std()
    cli("predict", "run", downloads / "era5", downloads / "cams", "--out", "again.nc")
    xr.testing.assert_equal(xr.load_dataset("again.nc"), maps)


def test_the_nine_input_sets_end_in_one_table(downloads, cli):
    tiny = "recipe.epochs=1", "model=linear", "data.start=2014-07-01"
    table = cli("study", "formaldehyde/paper", f"data.root={downloads}", *SMALL, *tiny, "out=study")
    metrics = cli.metrics("study")
    r2 = {
        key.split("/")[0]: value
        for key, value in metrics.items()
        if key.endswith("/test/hcho/r2") and "baseline" not in key
    }
    assert len(r2) == 9
    assert all(name in table for name in r2)
    assert r2["met-c5h8"] > 0.9 > 0.6 > max(r2["meteorology"], r2["met-lai"], r2["met-voc"])


def test_the_published_filler_beats_interpolation_on_real_gaps(shared_data, cli):
    hcho = zoo.open_dataset(shared_data / "tropomi_hcho").hcho
    hcho.sel(time="2025").isel(time=slice(120, 210)).drop_encoding().to_netcdf("2025.nc")
    cli("evaluate", "formaldehyde-gapfill", "2025.nc", "--out", "scores")
    metrics = cli.metrics("scores")
    assert metrics["test/hcho/rmse"] < metrics["interpolation/test/hcho/rmse"]
    assert 0.87 < metrics["test/hcho/coverage_90"] < 0.93


def test_the_published_srcnn_scores_on_raw_real_files(shared_data, cli):
    hcho = zoo.open_dataset(shared_data / "tropomi_hcho").hcho
    hcho.sel(time="2020").drop_encoding().to_netcdf("2020.nc")
    cli("evaluate", "formaldehyde-srcnn", "2020.nc", shared_data / "imd", "--out", "scores")
    metrics = cli.metrics("scores")
    assert metrics["test/hcho/monthly_pixel_r"] >= 0.56
    assert metrics["data/dropped_rows"] == 0
