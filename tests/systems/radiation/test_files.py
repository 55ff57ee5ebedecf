from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from zoo.cli.main import main
from zoo.core.errors import UserError
from zoo.systems.radiation.columns import GRAVITY, INPUTS, interface_pressures
from zoo.systems.radiation.files import Defaults, read_columns, reading
from zoo.systems.radiation.files.training import OwnColumns
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.rrtmg import RRTMG

FULL, HALF = ("column", "level"), ("column", "half_level")
SCORES = [f"{band}/{kind}/rmse" for band in ("lw", "sw") for kind in ("heating_rate", "flux")]
CLOUDS = ["cloud_fraction", "q_liquid", "q_ice", "re_liquid", "re_ice"]


@pytest.fixture(scope="module")
def run(compiled_climt, tmp_path_factory):
    """A linear model, trained on a user's file."""
    folder = tmp_path_factory.mktemp("radiation")
    ecrad(columns=60).to_netcdf(folder / "own.nc")
    data = ["data=own_columns", f"data.path={folder}/own.nc", "data.test_draws=1"]
    assert main(["train", "experiment=table", *data, "model=linear", f"out={folder}/run"]) == 0
    return folder / "run"


def ecrad(layers=60, columns=7, top=5000.0):
    """Top first. Temperature is linear in pressure, and clouds lie anywhere."""
    rng = np.random.default_rng(0)
    surface = rng.uniform(6e4, 1.04e5, (columns, 1))
    edges = top + (surface - top) * np.linspace(0, 1, layers + 1) ** 1.5
    noise = rng.uniform(0.2, 1, (8, columns, layers))
    return xr.Dataset(
        {
            "pressure_hl": (HALF, edges, {"units": "Pa"}),
            "temperature_hl": (HALF, 210 + 8e-4 * edges, {"units": "K"}),
            "q": (FULL, 0.02 * noise[0] * (edges[:, 1:] / 1e5) ** 3, {"units": "1"}),
            "o3_vmr": (FULL, 1e-7 * noise[1]),
            "co2_vmr": ((), 5e-4),
            "cloud_fraction": (FULL, noise[2] * (noise[3] > 0.7)),
            "q_liquid": (FULL, 1e-4 * noise[4] * (noise[3] > 0.7)),
            "q_ice": (FULL, 2e-5 * noise[5] * (noise[3] > 0.7)),
            "re_liquid": (FULL, 2e-5 * noise[6], {"units": "m"}),
            "re_ice": (FULL, 6e-5 * noise[7], {"units": "m"}),
            "cos_solar_zenith_angle": ("column", np.linspace(-0.2, 0.9, columns)),
            "lat": ("column", np.linspace(-60, 60, columns)),
        }
    )


def wrfout(start="2021-03-20 00:00", layers=9):
    """Potential temperature is 300 K plus 5 K a layer, up to 500 hPa, on the equator."""
    times = pd.date_range(start, periods=2, freq="12h").strftime("%Y-%m-%d_%H:%M:%S")
    dims, shape = ("Time", "bottom_top", "south_north", "west_east"), (2, layers, 3, 4)
    flat, level = (dims[0], *dims[2:]), np.arange(layers)[:, None, None] + np.zeros(shape)
    return xr.Dataset(
        {
            "Times": ("Time", np.array(times, dtype="S19")),
            "XLAT": (flat, np.zeros((2, 3, 4))),
            "XLONG": (flat, np.zeros((2, 3, 4)) + np.array([0, 60, 90, 180])),
            "PSFC": (flat, np.full((2, 3, 4), 1e5)),
            "PB": (dims, 1e5 - 5e4 * (level + 0.5) / layers - 200),
            "P": (dims, np.full(shape, 200.0)),
            "T": (dims, 5 * level),
            "QVAPOR": (dims, np.full(shape, 1e-3)),
            "QCLOUD": (dims, np.where(level == 2, 2e-4, -1e-14)),
        }
    )


def named(count=5):
    columns = generate(np.random.default_rng(0), count, cloudy_share=1)
    dims = {v.name: ["site", v.dimension] if v.dimension else ["site"] for v in INPUTS}
    return xr.Dataset({v.name: (dims[v.name], columns[v.name], {"units": v.units}) for v in INPUTS})


def read(source, **defaults):
    if isinstance(source, xr.Dataset):
        path = Path(f"columns{len(list(Path().iterdir()))}.nc")
        source.to_netcdf(path)
        source = path
    parts = list(read_columns([source], Defaults(**defaults)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def assert_same(first, second, rtol=2e-3):
    assert first.keys() == second.keys()
    for name, values in first.items():
        np.testing.assert_allclose(values, second[name], rtol=rtol, err_msg=name)


def cover(fraction):
    """With maximum-random overlap."""
    before = np.pad(fraction, ((0, 0), (1, 0)))[:, :-1]
    return 1 - ((1 - np.maximum(fraction, before)) / (1 - before).clip(min=1e-9)).prod(axis=1)


@pytest.mark.parametrize("layers", [8, 60, 137])
def test_the_remap_conserves(layers):
    given = ecrad(layers)
    found, theirs = read(given), np.diff(given["pressure_hl"]) / 100
    ours = -np.diff(interface_pressures(found["surface_pressure"]))
    for name, source in (("humidity", "q"), ("ozone", "o3_vmr")):
        total = (given[source] * theirs).sum("level")
        np.testing.assert_allclose((found[name] * ours).sum(axis=1), total, rtol=1e-5)
        assert found[name].min() >= 0
    np.testing.assert_allclose(found["temperature"], 210 + 0.08 * found["pressure"], rtol=1e-6)
    for phase, size, per_radius in (("liquid", "liquid_radius", 1), ("ice", "ice_size", 1.5396)):
        source = given[f"q_{phase}"] * theirs * 1e5 / GRAVITY
        path = found["cloud_fraction"] * found[f"{phase}_water_path"]
        np.testing.assert_allclose(path.sum(axis=1), source.sum("level"), rtol=1e-4)
        depth = (source / (1e6 * per_radius * given[f"re_{phase}"])).sum("level")
        np.testing.assert_allclose((path / found[size]).sum(axis=1), depth, rtol=1e-4)


@pytest.mark.parametrize(("layers", "cloudy"), [(8, 4), (137, 100), (137, 0)])
def test_one_cloud_keeps_its_cover_at_any_height(layers, cloudy):
    given = ecrad(layers, top=0.0)
    given["cloud_fraction"][:] = 0.6 * (np.arange(layers) == cloudy + 1)
    given["q_ice"][:] = 1e-5
    found = read(given)["cloud_fraction"]
    np.testing.assert_allclose(cover(found), 0.6, rtol=1e-6)
    assert cloudy or not found[:, :-1].any()


def test_spellings_units_and_level_order_change_nothing():
    given = ecrad()
    other = given.drop_vars(["q", "o3_vmr", "co2_vmr", "q_liquid", "q_ice"]).assign(
        pressure_hl=(given["pressure_hl"] / 100).assign_attrs(units="hPa"),
        temperature_hl=(given["temperature_hl"] - 273.15).assign_attrs(units="degC"),
        h2o_mole_fraction_fl=given["q"] * 28.964 / 18.015,
        o3_mmr=given["o3_vmr"] * 47.998 / 28.964,
        co2_vmr=xr.full_like(given["q"], 500).assign_attrs(units="ppmv"),
        re_ice=(given["re_ice"] * 1e6).assign_attrs(units="um"),
        q_hydrometeor=xr.concat([given["q_liquid"], given["q_ice"]], "type").transpose(
            "column", ...
        ),
    )
    backwards = slice(None, None, -1)
    assert_same(read(given), read(other.isel(level=backwards, half_level=backwards)))
    assert_same(read(given), read(given.transpose()))


def test_pieces_join_up(monkeypatch):
    whole = read(wrfout())
    monkeypatch.setattr(reading, "VALUES_A_COLUMN", 2**18)
    assert len(list(read_columns(["columns0.nc"]))) == 4
    assert_same(whole, read("columns0.nc"), rtol=1e-12)


def test_defaults_fill_only_what_is_missing():
    bare = read(ecrad()[["pressure_hl", "temperature_hl"]])
    assert set(bare) == {variable.name for variable in INPUTS}
    expected = {"cos_zenith": 0.5, "insolation": 680.5, "albedo": 0.15, "month": 7, "land": 0}
    for name, value in (expected | {"cloud_fraction": 0, "co2": 4.15e-4}).items():
        np.testing.assert_allclose(bare[name], value, err_msg=name)
    np.testing.assert_allclose(bare["skin_temperature"], 210 + 0.08 * bare["surface_pressure"])
    given = ecrad().assign(
        lw_emissivity=(("column", "band"), np.tile([1.0, 0.9], (7, 1))),
        solar_irradiance=1400.0,
        hcfc22_vmr=1e-10,
        time=("column", pd.date_range("2020-01-15", periods=7, freq="30D")),
    )
    found = read(given, albedo=0.4, cos_zenith=1, emissivity=0.5)
    sun = given["cos_solar_zenith_angle"].clip(min=0)
    expected = {"albedo": 0.4, "emissivity": 0.93, "insolation": 1400 * sun, "cfc22": 1e-10}
    for name, value in (expected | {"month": np.arange(1, 8), "co2": 5e-4}).items():
        np.testing.assert_allclose(found[name], value, rtol=1e-6, err_msg=name)


def test_rounding_is_clipped_and_gaps_spoil_only_their_column():
    given = ecrad()
    given["q"][0, 3], given["re_liquid"][1], given["re_ice"][1] = -1e-9, 1e-6, 3e-4
    given["re_ice"][2] = given["re_ice"][2].where(given["q_ice"][2] > 0)
    given["pressure_hl"][4, 9] = given["cloud_fraction"][5, 0] = np.nan
    found = read(given)
    for values in found.values():
        assert np.isnan(values[4:6]).all()
        assert (np.delete(values, [4, 5], axis=0) >= 0).all()
    assert (found["liquid_radius"][1].min(), found["ice_size"][1].max()) == pytest.approx(
        (2.5, 140)
    )


@pytest.mark.parametrize(
    ("make", "change", "message"),
    [
        (ecrad, lambda d: d.assign(q=d["q"] * 1000), "'q' holds .* outside 0 to 0.2"),
        (ecrad, lambda d: d.assign(o3_vmr=-999.0), "'o3_vmr' holds -999.*_FillValue"),
        (ecrad, lambda d: d.assign(re_ice=(FULL, d["re_ice"].values * 1e6)), "'re_ice' holds"),
        (ecrad, lambda d: d.assign(cloud_fraction=d["cloud_fraction"] * 100), "'cloud_fraction'"),
        (ecrad, lambda d: d.assign(pressure_hl=d["pressure_hl"] / 100), "'pressure_hl' must fall"),
        (ecrad, lambda d: d.roll(half_level=5), "'pressure_hl' must fall"),
        (ecrad, lambda d: d.assign(q=d["temperature_hl"].drop_attrs() * 0), "'q' has the dim"),
        (ecrad, lambda d: d.assign(q=d["q"].assign_attrs(units="K")), "'q' is in 'K'"),
        (ecrad, lambda d: d.drop_vars(CLOUDS[1:]), "no cloud water"),
        (ecrad, lambda d: d.drop_vars("temperature_hl"), "not its output"),
        (ecrad, lambda d: d.drop_vars("pressure_hl"), "No variable 'pressure_hl'"),
        (ecrad, lambda d: d.isel(column=[]), "no columns"),
        (ecrad, lambda d: d[["q"]], "known format"),
        (wrfout, lambda d: d.assign(T=d["T"] + 300), "less 300 K"),
        (wrfout, lambda d: d.drop_vars("PB"), "No variable 'PB'"),
        (named, lambda d: d.isel(layer=slice(None, None, -1)), "surface first"),
        (named, lambda d: d.isel(layer=slice(30)), "39 layers"),
    ],
)
def test_nonsense_is_refused_by_file_and_variable(make, change, message):
    with pytest.raises(UserError, match=f"columns0.nc.*{message}"):
        read(change(make()))


def test_the_models_own_variables_pass_through():
    given = named()
    expected = {name: array.values for name, array in given.items()}
    assert_same(read(given.astype(np.float32)), {n: np.float32(v) for n, v in expected.items()})
    assert_same(read(given.drop_vars("pressure")), read(given.drop_vars("surface_pressure")))


def test_wrf_has_its_sun_its_clouds_and_air_above_its_top():
    found = read(wrfout())
    sun = found["cos_zenith"].reshape(2, 3, 4)[:, 0]
    # At this equinox the sun is 7.5 minutes late.
    np.testing.assert_allclose(sun, [[0, 0, 0, 1], [1, 0.528, 0.033, 0]], atol=0.003)
    assert found["insolation"].max() == pytest.approx(1372, abs=2)
    assert (found["month"] == 3).all()
    assert set(found["cloud_fraction"].max(axis=1)) == {1}
    path = (found["cloud_fraction"] * found["liquid_water_path"]).sum(axis=1)
    np.testing.assert_allclose(path, 2e-4 / 1.001 * 5e7 / 9 / GRAVITY, rtol=1e-4)
    t, p = found["temperature"][0], found["pressure"][0]
    smooth = (297.5 + 0.09 * (1000 - p)) * (p / 1000) ** (2 / 7)
    np.testing.assert_allclose(t[p > 520], smooth[p > 520], atol=0.15)
    assert t[-1] == pytest.approx(217)
    assert abs(np.diff(t)).max() < 12
    assert found["humidity"][0, -1] == pytest.approx(3e-6)


def test_wrf_uses_its_optional_fields():
    given = wrfout()
    flat, cloud = xr.ones_like(given["PSFC"]), given["QCLOUD"].clip(min=0)
    given = given.assign(TSK=305 * flat, ALBEDO=0.3 * flat, EMISS=0.9 * flat, LANDMASK=flat)
    given = given.assign(CLDFRA=0.4 * (cloud > 0), QICE=cloud / 2, QSNOW=cloud / 2)
    found = read(given.assign(RE_CLOUD=0 * cloud + 7e-6))
    expected = {"skin_temperature": 305, "albedo": 0.3, "emissivity": 0.9, "land": 1}
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)
    cloudy = found["cloud_fraction"] > 0
    assert found["cloud_fraction"].max() == pytest.approx(0.4)
    np.testing.assert_allclose(found["ice_water_path"], found["liquid_water_path"])
    np.testing.assert_allclose(found["liquid_radius"][cloudy], 7, rtol=1e-6)
    np.testing.assert_allclose(found["ice_size"][cloudy], 2 / (1 / 50 + 1 / 140))
    assert_same(read(given.isel(Time=1)), read(given.isel(Time=[1])))


@pytest.mark.usefixtures("compiled_climt")
def test_a_real_wrf_file_gives_tropical_fluxes(shared_data):
    columns = read(shared_data / "wrf/wrfout_katrina_subset.nc")
    assert columns["temperature"].shape == (4 * 48 * 48, 39)
    found = RRTMG()({name: values[::300] for name, values in columns.items()})
    assert 400 < found["lw_down_surface"].min() < found["lw_down_surface"].max() < 480
    assert 200 < found["lw_up_top"].min() < found["lw_up_top"].max() < 300


def test_ckdmips_flux_files_hold_the_same_air(shared_data):
    given, fluxes = (
        read(shared_data / f"radiation/ckdmip_evaluation1_{kind}_present_reduced.nc")
        for kind in ("concentrations", "sw_fluxes")
    )
    assert_same(given | {"month": 7}, fluxes)


@pytest.mark.usefixtures("compiled_climt")
def test_ifs_columns_give_fluxes_near_ecrads(shared_data):
    """ecRad overlaps its clouds more randomly, and varies the water within them."""
    columns = read(shared_data / "radiation/ecrad_meridian.nc")
    theirs = xr.load_dataset(shared_data / "radiation/ecrad_meridian_noaer_out_REFERENCE.nc")
    clear = columns | {"cloud_fraction": 0 * columns["cloud_fraction"]}
    skies = {"": RRTMG()(columns, draws=16), "_clear": RRTMG()(clear)}
    limits = {"lw": 5, "sw": 30, "lw_clear": 3.5, "sw_clear": 5}
    for name, limit in limits.items():
        band, found, errors = name[:2], skies[name[2:]], []
        up, down = (theirs[f"flux_{way}_{name}"].values for way in ("up", "dn"))
        top = [
            np.interp(5000, *pair) for pair in zip(theirs["pressure_hl"].values, up, strict=True)
        ]
        for ours, values in (
            ("up_top", top),
            ("up_surface", up[:, -1]),
            ("down_surface", down[:, -1]),
        ):
            errors.append((found[f"{band}_{ours}"] - values)[up[:, 0] > 0])
        print(f"{name}: {np.sqrt(np.mean(np.square(errors))):.1f} W/m²")
        assert np.sqrt(np.mean(np.square(errors))) < limit


def test_evaluate_scores_counts_gaps_and_names_defaults(run, cli):
    given = ecrad()
    given["q"][3, 5] = np.nan
    given.to_netcdf("mine.nc")
    cli("evaluate", run, "mine.nc", "draws=2", "albedo=0.3", "cos_zenith=1", "--out", "scores")
    metrics, report = cli.metrics("scores"), Path("scores/report.html").read_text()
    assert all(0 <= metrics[key] < np.inf for key in SCORES)
    assert (metrics["test/rows"], metrics["data/dropped_rows"]) == (6, 1)
    for words in ("2 McICA draws", "albedo (0.3)", "own values were used for cos_zenith"):
        assert words in report
    assert "albedo=2" in cli.refuses("evaluate", run, "mine.nc", "albedo=2")
    (given * np.nan).to_netcdf("empty.nc")
    assert "nothing to score" in cli.refuses("evaluate", run, "empty.nc")


def test_predict_keeps_the_files_coordinates(run, cli):
    given = ecrad()
    given["q"][3, 5] = np.nan
    given.to_netcdf("mine.nc")
    cli("predict", run, "mine.nc", "--out", "columns.nc")
    found = xr.load_dataset("columns.nc")
    assert found["lw_heating_rate"].sizes == found["pressure"].sizes == {"column": 7, "layer": 39}
    np.testing.assert_array_equal(found.coords["lat"], given["lat"])
    assert np.flatnonzero(found["sw_up_top"].isnull()).tolist() == [3]

    for day in (21, 20):
        wrfout(f"2021-03-{day}").to_netcdf(f"wrfout_{day}")
    cli("predict", run, "wrfout_21", "wrfout_20", "--out", "wrf.nc")
    found = xr.load_dataset("wrf.nc")
    assert found["lw_up_top"].sizes == {"time": 4, "south_north": 3, "west_east": 4}
    assert list(found["time"].values) == list(pd.date_range("2021-03-20", periods=4, freq="12h"))
    assert {"lat", "lon"} <= set(found.coords)


@pytest.mark.usefixtures("compiled_climt")
def test_training_columns_split_by_time_and_leave_out_gaps():
    given = ecrad(columns=20).assign(time=("column", pd.date_range("2020", periods=20)[::-1]))
    given["q"][10, 0] = np.nan
    given.to_netcdf("mine.nc")
    keys = {"path": "mine.nc", "inputs": ["insolation"], "profiles": True, "test_draws": 2}
    samples = OwnColumns(**keys, train_columns=100, months=[7]).samples()
    assert (samples.counts, samples.dropped_rows) == ({"train": 13, "validation": 3, "test": 3}, 1)
    latest = samples.draw("test", None)
    assert latest.y.shape == (3, 2 * 42 + 4 * 40)
    assert not latest.x.any()  # the latest columns come first, and are at night
    given.isel(column=slice(4)).to_netcdf("few.nc")
    with pytest.raises(UserError, match="Give more data"):
        OwnColumns(path="few.nc").samples()
    with pytest.raises(ValueError, match="train_colums"):
        OwnColumns(path="mine.nc", train_colums=100)
