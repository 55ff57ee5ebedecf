import numpy as np
import pytest
import xarray as xr

from zoo.core.errors import UserError
from zoo.systems.radiation.columns import (
    BANDS,
    INPUTS,
    KELVIN_A_DAY,
    interface_pressures,
    saturation_humidity,
)
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.rrtmg import LIMITS, RRTMG

CKDMIP = "radiation/ckdmip_evaluation1_{}_present_reduced.nc"


@pytest.fixture
def columns():
    return generate(np.random.default_rng(1), 24)


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def ckdmip_errors(rrtmg, shared_data, band, cos_zenith):
    """On the file's own levels: the three fluxes pooled, and heating below 50 hPa."""
    given = xr.load_dataset(shared_data / CKDMIP.format("concentrations"))
    truth = xr.load_dataset(shared_data / CKDMIP.format(f"{band}_fluxes"))
    truth = truth.sel(mu0=cos_zenith, method="nearest") if band == "sw" else truth
    edges, t = (given[name].values[:, ::-1] for name in ("pressure_hl", "temperature_hl"))
    gases = {
        gas: given[f"{gas}_mole_fraction_fl"].values[:, ::-1]
        for gas in ("h2o", "o3", "co2", "ch4", "n2o", "o2", "cfc11", "cfc12")
    }
    weighted = t * edges
    air = gases | {
        "interfaces": edges / 100,
        "temperature": (weighted[:, 1:] + weighted[:, :-1]) / (edges[:, 1:] + edges[:, :-1]),
        "skin_temperature": t[:, 0],
        "humidity": gases["h2o"] * 18.015 / 28.964,
        "ozone": gases["o3"],
        "cfc22": 0,  # CKDMIP's CFC-11 stands for these too
        "ccl4": 0,
        "emissivity": 1,
        "albedo": 0.15,
        "cos_zenith": cos_zenith,
        "insolation": 1361 * cos_zenith,
    }
    found = rrtmg.fluxes(air)
    up = found[f"{band}_up"] - truth[f"flux_up_{band}"].values[:, ::-1]
    down = found[f"{band}_down"] - truth[f"flux_dn_{band}"].values[:, ::-1]
    heating = KELVIN_A_DAY * np.diff(down - up) / -np.diff(edges / 100)
    return np.r_[up[:, -1], up[:, 0], down[:, 0]], heating[edges[:, 1:] >= 5000]


@pytest.mark.parametrize(
    ("band", "suns", "flux_limit", "heating_limit"),
    [("lw", [0], 1.3, 0.2), ("sw", [0.1, 0.3, 0.5, 0.7, 0.9], 2.6, 0.08)],
)
def test_it_matches_line_by_line_fluxes(rrtmg, shared_data, band, suns, flux_limit, heating_limit):
    errors = [ckdmip_errors(rrtmg, shared_data, band, sun) for sun in suns]
    flux, heating = (rmse(np.concatenate(parts)) for parts in zip(*errors, strict=True))
    print(f"{band}: {flux:.2f} W/m², {heating:.3f} K/day")
    assert flux < flux_limit
    assert heating < heating_limit


def plain_air():
    edges = np.tile(np.r_[np.linspace(1000, 100, 10), 30, 5, 0.01], (3, 1))
    return {
        "interfaces": edges,
        "temperature": np.tile(np.linspace(290, 215, 12), (3, 1)),
        "humidity": np.tile(np.geomspace(1e-2, 3e-6, 12), (3, 1)),
        "cloud_fraction": np.tile(0.5 * (np.arange(12) == 3), (3, 1)),
        "liquid_water_path": 50, "ice_water_path": 10, "ozone": 1e-7, "co2": 4e-4,
        "skin_temperature": 291, "emissivity": 1, "albedo": 0.1, "cos_zenith": 0.5,
        "insolation": 680,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"liquid_radius": 1e-5}, "liquid_radius"),
        ({"liquid_radius": 61}, "liquid_radius"),
        ({"ice_size": 4}, "ice_size"),
        ({"ice_size": 141}, "ice_size"),
        ({"temperature": np.array([250, np.nan, 250])}, "temperature is nan in column 1"),
        ({"humidity": -1e-6}, "humidity"),
        ({"humidity": np.zeros((3, 11))}, "shape"),
        ({"interfaces": plain_air()["interfaces"][:, ::-1]}, "must fall"),
        ({"interfaces": plain_air()["interfaces"] * 100}, "units"),
        ({"interfaces": np.tile(np.linspace(1000, 300, 13), (3, 1))}, "above 50 hPa"),
    ],
)
def test_what_would_end_the_process_is_refused(change, named):
    with pytest.raises(UserError, match=named):
        RRTMG().fluxes(plain_air() | change)


@pytest.mark.parametrize("end", [0, 1])
def test_the_ends_of_the_cloud_limits_run(rrtmg, end):
    names = "liquid_radius", "ice_size", "liquid_water_path", "ice_water_path"
    found = rrtmg.fluxes(plain_air() | {name: LIMITS[name][end] for name in names}, draws=2)
    assert all((values >= -1e-6).all() for values in found.values())


def test_a_seed_repeats_and_leaves_numpy_alone(rrtmg, columns):
    before = np.random.get_state()  # noqa: NPY002
    first, again, other = (RRTMG(seed)(columns) for seed in (3, 3, 4))
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    np.testing.assert_equal(first, again)
    clear = ~columns["cloud_fraction"].any(axis=1)
    for name in ("lw_down", "sw_up"):
        np.testing.assert_array_equal(first[name][clear], other[name][clear])
        assert not np.allclose(first[name], other[name])


def test_more_draws_are_less_noisy(rrtmg):
    # Seeds also come from the pressures, so equal columns of one call share their noise.
    one, many = (
        np.array([rrtmg.fluxes(plain_air(), draws)["sw_down"][0, 0] for _ in range(12)])
        for draws in (1, 16)
    )
    assert many.std() < 0.5 * one.std()
    assert many.mean() == pytest.approx(one.mean(), abs=one.std())


def test_night_has_no_shortwave(rrtmg, columns):
    columns["insolation"][::2] = columns["cos_zenith"][::2] = 0
    found = rrtmg(columns)
    assert not any(values[::2].any() for name, values in found.items() if name.startswith("sw"))
    assert (found["sw_down"][:, -1] > 0).tolist() == (columns["insolation"] > 0).tolist()
    assert (found["lw_up_top"] > 50).all()


def test_energy_closes(rrtmg, columns):
    found = rrtmg(columns, draws=2)
    thickness = -np.diff(interface_pressures(columns["surface_pressure"]))
    for band in BANDS:
        net = found[f"{band}_down"] - found[f"{band}_up"]
        absorbed = (found[f"{band}_heating_rate"] * thickness).sum(axis=1) / KELVIN_A_DAY
        np.testing.assert_allclose(absorbed, net[:, -1] - net[:, 0], atol=1e-9)
    reflected = columns["albedo"] * found["sw_down_surface"]
    np.testing.assert_allclose(found["sw_up_surface"], reflected, atol=1e-3)
    grey = columns["emissivity"]
    emitted = grey * 5.670374e-8 * columns["skin_temperature"] ** 4
    expected = emitted + (1 - grey) * found["lw_down_surface"]
    np.testing.assert_allclose(found["lw_up_surface"], expected, rtol=2e-3)


def test_the_generator_follows_its_seed(columns):
    assert set(columns) == {variable.name for variable in INPUTS}
    np.testing.assert_equal(columns, generate(np.random.default_rng(1), 24))
    other = generate(np.random.default_rng(2), 24)
    assert not np.allclose(columns["temperature"], other["temperature"])


def test_the_generator_spans_real_air():
    air = generate(np.random.default_rng(0), 4000)
    t, cloudy = air["temperature"], air["cloud_fraction"] > 0
    for name in air.keys() & LIMITS.keys():
        assert LIMITS[name][0] <= air[name].min() <= air[name].max() <= LIMITS[name][1], name
    assert set(air["month"]) == set(range(1, 13))
    assert (air["humidity"] < 1.5 * saturation_humidity(t, air["pressure"]) + 1e-4).all()
    kinds = {
        "polar": t[:, 0] < 240,
        "tropical": (t[:, 0] > 298) & (air["humidity"][:, 0] > 0.015),
        "mountain": air["surface_pressure"] < 700,
        "inversion": t[:, 4] > t[:, 0] + 3,
        "cold tropopause": t.min(axis=1) < 195,
        "warm stratosphere": t[:, -1] > t.min(axis=1) + 5,
        "ozone layer": air["ozone"][:, -1] > 2e-6,
        "clear": ~cloudy.any(axis=1),
        "fog": cloudy[:, 0],
        "liquid cloud": (cloudy * air["liquid_water_path"]).sum(axis=1) > 200,
        "ice cloud": (cloudy * air["ice_water_path"]).sum(axis=1) > 50,
        "snow": air["albedo"] > 0.7,
        "night": air["insolation"] == 0,
    }
    assert not [name for name, members in kinds.items() if members.mean() < 0.01]
