"""On the synthetic twin, and on the real pair of sea temperatures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import zoo
from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.data.grids.grid import Grid
from zoo.evaluation.record import RecordScores
from zoo.systems.carbon_monoxide.twin import write_twin
from zoo.workflows.rolling import Windows, windows_of

PAPER = "experiment=carbon_monoxide/paper"


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    root = tmp_path_factory.mktemp("twin")
    write_twin(root, 3, 20, range(2017, 2022))
    return root


def test_a_day_of_fire_belongs_to_the_month_before_its_stamp(twin):
    record = build_component(compose_config([PAPER, f"data.root={twin}"]), "data").prepared()
    days = zoo.open_dataset(twin / "gfas").cofire.sel(time=slice("2018-02-02", "2018-03-01"))
    days = days.astype(float).coarsen(lat=2, lon=2).mean()
    for statistic in ("mean", "std", "max"):
        found = record[f"fire_{statistic}"].sel(time="2018-02-01")
        np.testing.assert_allclose(found, getattr(days, statistic)("time"), rtol=1e-4, atol=1e-20)


def test_the_paper_s_network_halves_the_error_and_its_baselines_are_right(twin, cli):
    cli("train", PAPER, f"data.root={twin}", "recipe.epochs=20", "out=run")
    cli("evaluate", "run", twin, "--out", "scores")
    metrics, truth, control = (
        cli.metrics("run"),
        *(zoo.open_dataset(twin / name).tcco.astype(float) for name in ("eac4", "control")),
    )
    assert metrics["test/tcco/rmse"] < metrics["control/test/tcco/rmse"] / 2
    error, weights = (control - truth).load(), np.cos(np.radians(truth.lat))
    table = error.sel(time=slice("2017", "2018")).groupby("time.month").mean()
    for name, left in (("control", error), ("bias_table", error.groupby("time.month") - table)):
        squares = left.sel(time="2021") ** 2
        assert metrics[f"{name}/test/tcco/rmse"] == pytest.approx(
            squares.weighted(weights).mean().item() ** 0.5, 1e-4
        )
        assert metrics[f"{name}/test/tcco/rmse_unweighted"] == pytest.approx(
            squares.mean().item() ** 0.5, 1e-4
        )
        everywhere = (left**2).mean().item() ** 0.5
        assert cli.metrics("scores")[f"{name}/test/tcco/rmse_unweighted"] == pytest.approx(
            everywhere, 1e-3
        )
    assert "same values" in cli.refuses(
        "evaluate", "run", twin / "control", twin / "gfas", "--out", "x"
    )


def test_the_twin_says_that_it_is_synthetic_and_a_network_goes_round_the_globe(cli):
    small = (
        "data.twin_degrees=30",
        "data.start=2018-01-01",
        "data.end=2021-12-31",
        "recipe.epochs=1",
    )
    cli(
        "train",
        "experiment=carbon_monoxide/best",
        "model=srcnn",
        "data.inputs=[co_control,lat,lon,month]",
        *small,
        "out=run",
    )
    model = zoo.load("run")
    assert "Synthetic" in model.signature.data
    assert "Synthetic" in Path("run/report.html").read_text()
    low, high = (
        np.array([getattr(v, end)[0] for v in model.signature.inputs])
        for end in ("minimum", "maximum")
    )
    x = np.moveaxis(np.random.default_rng(0).uniform(low, high, (2, 6, 12, 4)), -1, 1)
    np.testing.assert_allclose(
        model.predict(np.roll(x, 5, 3)), np.roll(model.predict(x), 5, 3), 1e-4
    )


def test_windows_hold_only_trusted_earlier_years():
    years = np.arange(2003, 2013)
    found = windows_of(years, years[:-1], Windows(years=3, trusted_until=2009))
    assert found[2004] == (2003,)
    assert found[2008] == (2005, 2006, 2007)
    assert found[2010] == found[2012] == (2007, 2008, 2009)
    assert 2003 not in found


def test_no_year_is_made_by_a_model_that_saw_it(twin, cli, monkeypatch):
    """A wild target from 2020 on changes nothing up to 2020, and a wild control is flagged."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # workers start slowly
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/roll.yaml").write_text(
        "title: Rolling\nrolling: {years: 2, chose_the_model: [2019]}\n"
        f"runs: {{cells: [{PAPER}, transform=cell_anomalies, model=linear]}}"
    )
    shutil.copytree(twin, "wild")
    for folder, year in (("eac4", 2020), ("eac4", 2021), ("control", 2021)):
        file = Path(f"wild/{folder}/{year}.zip")
        (zoo.open_dataset(file) * 3).load().to_netcdf(file.with_suffix(".nc"))
        file.unlink()
    for root, out in ((twin, "plain"), ("wild", "changed")):
        cli("study", "roll", "--config-dir", "conf", f"data.root={root}", f"out={out}")
    plain, changed = (xr.load_dataset(f"{out}/cells/record.nc") for out in ("plain", "changed"))
    xr.testing.assert_equal(plain.sel(time=slice("2020")), changed.sel(time=slice("2020")))
    assert abs(plain.tcco - changed.tcco).sel(time="2021").min() > 0
    januaries = plain.isel(time=slice(0, None, 12))
    assert januaries.model_year.values.tolist() == [2018, 2019, 2020, 2021]
    assert januaries.trained_from.values.tolist() == [2017, 2017, 2018, 2019]
    assert januaries.trained_until.values.tolist() == [2017, 2018, 2019, 2020]
    assert januaries.chose_the_model.values.tolist() == [0, 1, 0, 0]
    assert cli.metrics("changed")["cells/2021/out_of_range_fraction"] > 0.9
    assert cli.metrics("plain")["cells/2021/out_of_range_fraction"] < 0.05

    truth, metrics = (
        zoo.open_dataset(twin / "eac4").tcco.sel(time=plain.time).load(),
        cli.metrics("plain"),
    )
    ours, theirs = (
        a - a.mean("year")
        for a in (b.astype(float).groupby("time.year").mean() for b in (plain.tcco, truth))
    )
    weights = np.cos(np.radians(truth.lat))
    assert metrics["cells/tcco/sign_agreement"] == pytest.approx(
        (ours * theirs > 0).weighted(weights).mean().item(), 1e-3
    )
    errors = ((ours - theirs) ** 2).mean(["lat", "lon"]) ** 0.5
    assert metrics["cells/tcco/anomaly_rmse_unweighted"] == pytest.approx(
        errors.mean().item(), 1e-3
    )
    assert "other results" in cli.refuses(
        "study", "roll", "--config-dir", "conf", "data.root=wild", "out=plain"
    )


def test_the_real_pair_beats_both_baselines(shared_data, cli):
    cli("train", "experiment=carbon_monoxide/sst", f"data.root={shared_data}", "out=run")
    metrics = cli.metrics("run")
    ours, table, control = (
        metrics[f"{p}test/sst/rmse_unweighted"] for p in ("", "bias_table/", "control/")
    )
    assert ours <= 0.25 < table < control
    cli("predict", "run", shared_data / "sst_pair", "--out", "again.nc")
    again, maps = xr.load_dataset("again.nc"), xr.load_dataset("run/maps.nc")
    np.testing.assert_allclose(
        again.sst.sel(time=maps.time, lat=maps.lat, lon=maps.lon % 360), maps.sst, 1e-5
    )


def test_the_downloads_leave_out_the_control(cli):
    requests = cli("download", PAPER, "data.end=2014-01-31", "--dry-run")
    assert "total_column_carbon_monoxide" in requests
    assert "wildfire_flux_of_carbon_monoxide" in requests
    assert "isoprene" not in requests


def test_a_reanalysis_that_ends_early_keeps_its_anomaly_scores():
    scores = RecordScores(Grid.of([0.0, 10], [0.0, 10, 20]), "co", "", [])
    for year, level in ((2020, 1.0), (2021, 3.0), (2022, 7.0)):
        truth, times = (
            np.full((12, 2, 3), level),
            np.arange(f"{year}", f"{year + 1}", dtype="M8[M]"),
        )
        series, truth[2:] = {"model": truth + 1}, np.nan if year == 2022 else level
        scores.add(times.astype("M8[s]"), truth, series, np.zeros(truth.shape), None, trusted=True)
    assert scores.metrics("model")["sign_agreement"] == 1
    np.testing.assert_allclose(scores.dataset().model_anomaly[:, 0, 0], [-1, 1, 5])


def test_own_files_are_never_paired_with_the_twin(cli, twin):
    assert "data.root" in cli.refuses("train", PAPER, f"data.products.control.path={twin}/control")
