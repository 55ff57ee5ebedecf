import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory
from zoo.core.signature import Signature, Variable
from zoo.systems.radiation.columns import (
    HEAT_CAPACITY,
    INPUTS,
    OUTPUTS,
    as_rows,
    from_rows,
    layer_pressures,
)
from zoo.systems.radiation.coupled import physics
from zoo.systems.radiation.coupled.arm import read_arm
from zoo.systems.radiation.coupled.host import DEEP_EXCHANGE, SLAB_CAPACITY, Host
from zoo.systems.radiation.coupled.physics import LATENT_HEAT, STEP_SECONDS, Diverged
from zoo.systems.radiation.coupled.sites import built_in
from zoo.systems.radiation.coupled.trajectory import follow
from zoo.systems.radiation.rrtmg import RRTMG
from zoo.systems.radiation.task import RadiationTask

pytestmark = pytest.mark.filterwarnings("ignore:variable .* has multiple fill values")
SMALL = {"columns": 3, "race": False}
SCORED = ("lw/flux", "sw/flux", "skin_temperature", "rain")


@pytest.fixture(autouse=True)
def _one_process(compiled_climt, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # workers start slowly


class StandIn:
    """RRTMG as a model, with an error added to one output after some steps."""

    path = Path("stand-in")

    def __init__(self, output="lw_up_top", error=0.0, after=0, inputs=INPUTS, outputs=OUTPUTS):
        self.signature = Signature(inputs, outputs, task="radiation")
        self.scheme, self.fault, self.steps = RRTMG(99), (output, error, after), 0

    def run(self, x):
        found, (output, error, after) = self.scheme(from_rows(x, INPUTS)), self.fault
        self.steps += 1
        found[output] = found[output] + (error if self.steps > after else 0)
        return [as_rows(found, OUTPUTS), np.arange(len(x)) == 0]


def simulate(model, out="out", **settings):
    task = RadiationTask()
    return task.simulate(model, 1, 0, task.host_settings(**SMALL | settings), Path(out))


def spun_up(steps=30):
    host = Host(built_in(8, 7, 1, 0), RRTMG(), steps_a_call=6)
    for _ in range(steps):
        host.step()
    return host


def test_a_seed_repeats_and_more_days_or_columns_change_nothing():
    short, long, other = built_in(3, 7, 1, 4), built_in(11, 7, 2, 4), built_in(3, 7, 1, 5)
    for name in ("omega", "warming", "moistening", "humidity", "wind"):
        assert np.array_equal(getattr(short, name), getattr(long, name)[:3, :9])
        assert not np.array_equal(getattr(short, name), getattr(other, name))
    assert len(set(long.name)) == 11
    first, again = (follow(short, RRTMG(1), "", steps_a_call=6) for _ in range(2))
    assert all(
        np.array_equal(values, again.samples[name]) for name, values in first.samples.items()
    )


def test_the_column_and_the_slab_keep_their_budgets(monkeypatch):
    host = spun_up()
    monkeypatch.setattr(host, "_force", lambda *_: None)
    capacity, exchange = (host._by_surface(pair) for pair in (SLAB_CAPACITY, DEEP_EXCHANGE))
    rain = 0
    for _ in range(6):
        before = dict(host.air)
        deep = host._forcing.weather((host.steps + 0.5) * STEP_SECONDS)["deep_temperature"]
        host.step()
        rate = {name: (host.air[name] - values) / STEP_SECONDS for name, values in before.items()}
        heat = HEAT_CAPACITY * (host.mass * rate["temperature"]).sum(axis=1)
        water = LATENT_HEAT * (host.mass * rate["humidity"]).sum(axis=1)
        released, turbulent = LATENT_HEAT * host.rain / STEP_SECONDS, host.surface
        np.testing.assert_allclose(water, turbulent["latent"] - released, atol=1)
        # Emanuel's latent heat and heat capacity vary with the air, by a few percent.
        assert (abs(heat - turbulent["sensible"] - released) < 1 + 0.04 * released).all()
        absorbed = sum(
            host.radiation[f"{band}_down_surface"] - host.radiation[f"{band}_up_surface"]
            for band in ("lw", "sw")
        )
        gain = absorbed - sum(turbulent.values()) + exchange * (deep - before["skin_temperature"])
        np.testing.assert_allclose(capacity * rate["skin_temperature"], gain, atol=1e-5)
        rain += host.rain
    assert rain.max() > 0.1


def test_sinking_warms_and_dries():
    air = spun_up(0).air
    warming, moistening = physics.vertical_advection(air, np.full((8, 39), 1e-3))
    assert (warming[:, :25] > 0).all()
    assert (moistening[:, :10] < 0).all()


def test_rare_calls_keep_the_sun_s_daily_cycle():
    forcing = built_in(3, 7, 1, 0)
    run = follow(forcing, RRTMG(), "", steps_a_call=18)
    assert np.array_equal(run.samples["sw/flux"].all(axis=2), run.samples["insolation"][..., 0] > 0)


def test_no_state_within_bounds_crashes_the_fortran():
    dark = from_rows(np.zeros((8, 84)), OUTPUTS)
    rng, host = np.random.default_rng(0), Host(built_in(8, 7, 1, 0), lambda _: dark)
    start = dict(host.air)
    for _ in range(100):
        noise = rng.uniform(0, 80) * rng.normal(size=host.mass.shape)
        host.air["temperature"] = (start["temperature"] + noise).clip(151, 339)
        host.air["humidity"] = 0.05 * rng.random(host.mass.shape) ** rng.uniform(1, 30)
        host.air["skin_temperature"] = rng.uniform(171, 359, 8)
        host._mass_flux[:] = rng.random(8)
        with suppress(Diverged), np.errstate(all="ignore"):
            host.step()
    assert 0 < host.steps < 100


def test_a_perfect_emulator_scores_near_the_floor(cli):
    metrics = simulate(StandIn())
    assert cli.metrics("out") == {"format_version": 1, **metrics}
    assert 0.5 < metrics["lw/flux/ratio_to_floor"] < 2
    assert 0.3 < metrics["sw/flux/ratio_to_floor"] < 3
    assert all(
        metrics[f"{run}/{q}/rmse"] > 0 for run in ("noise_floor", "rare_calls") for q in SCORED
    )
    assert (metrics["diverged"], metrics["last_scored_day"]) == (0, 1)
    assert metrics["out_of_range_fraction"] == pytest.approx(1 / 3)
    assert 180 < metrics["air_temperature/lowest"] < metrics["skin_temperature/highest"] < 330
    assert abs(metrics["skin_temperature/drift"]) < 0.5
    assert Path("out/report.html").read_text().count("<img") == 3


@pytest.mark.parametrize(
    ("output", "error", "after", "variable"),
    [
        ("lw_heating_rate", 900, 40, "temperature"),
        ("lw_down_surface", np.nan, 0, "lw_down_surface"),
        ("sw_heating_rate", np.inf, 20, "sw_heating_rate"),
    ],
)
def test_a_broken_emulator_is_scored_until_it_diverges(output, error, after, variable):
    metrics = simulate(StandIn(output, error, after), baselines=False)
    assert metrics["diverged"] == 1
    assert after / 144 < metrics[f"diverged/{variable}"] < 0.5
    assert 0 <= metrics[f"diverged/{variable}"] - metrics["last_scored_day"] <= 1 / 8
    assert ("lw/flux/rmse" in metrics) == (after > 0)
    assert not any("floor" in key for key in metrics)
    assert f"in {variable}: its scores end there" in Path("out/report.html").read_text()


def test_models_share_the_rrtmg_runs_and_are_drawn_together():
    simulate(StandIn(error=np.nan, after=40), "broken")
    cached = set(get_cache_directory().glob("run_with_rrtmg/*"))
    metrics = simulate(StandIn(error=60), "biased")
    assert set(get_cache_directory().glob("run_with_rrtmg/*")) == cached
    assert metrics["lw/flux/rmse"] == pytest.approx(60 / 3**0.5, rel=0.1)  # one flux of three
    figures = RadiationTask().compare_coupled({name: Path(name) for name in ("broken", "biased")})
    assert len(figures) == 2
    for figure in figures.values():
        labels = [text.get_text() for text in figure.legends[0].get_texts()]
        assert labels == ["broken", "biased", "Noise floor", "RRTMG called rarely"]


def test_a_model_must_fit_the_host():
    with pytest.raises(UserError, match="host lacks: aerosol"):
        simulate(StandIn(inputs=(*INPUTS, Variable("aerosol"))))
    with pytest.raises(UserError, match="host needs: sw_down_surface"):
        simulate(StandIn(outputs=OUTPUTS[:-1]))


def test_the_command(cli):
    sizes = [f"data.{split}_columns=64" for split in ("train", "validation", "test")]
    cli(
        "train",
        "experiment=table",
        "data=columns",
        "model=linear",
        *sizes,
        "data.test_draws=1",
        "out=run",
    )
    printed = cli("simulate", "run", "--days", 1, "--out", "out", "columns=3", "race=false")
    assert "Noise floor" in printed
    assert ("diverged on day" in printed) == cli.metrics("out")["diverged"]
    assert "multiple of 10" in cli.refuses("simulate", "run", "rare_minutes=45")
    assert "own columns" in cli.refuses("simulate", "run", "forcing=a.cdf", "month=1")
    assert "a.cdf" in cli.refuses("simulate", "run", "forcing=[a.cdf]")


@pytest.fixture
def arm(shared_data):
    return {site: next(shared_data.glob(f"radiation/{site}*")) for site in ("twp", "sgp")}


def test_arm_files_are_cut_into_periods_on_the_model_s_layers(arm):
    forcing = read_arm([str(path) for path in arm.values()], 7)
    assert forcing.days == 7
    assert list(forcing.name[[0, 2, 3, 6]]) == [
        "TWP 2006-01-17", "TWP 2006-01-31", "SGP 1997-06-18", "SGP 1997-07-09",
    ]  # fmt: skip
    np.testing.assert_allclose(forcing.lat, [-12.43] * 3 + [36.61] * 4, atol=0.01)
    middle = abs(layer_pressures(forcing.surface_pressure) - 500).argmin(axis=1)
    np.testing.assert_allclose(forcing.temperature[range(7), 0, middle], 267, atol=6)
    assert 0.008 < forcing.humidity[..., 0].min() < forcing.humidity.max() < 0.022
    assert (forcing.humidity[..., -1] < 4e-6).all()
    assert (forcing.temperature[..., -1] > forcing.temperature.min(axis=2)).all()
    assert -55.2 < 3600 * forcing.omega.min() < -50
    assert forcing.land.all()
    assert not read_arm([str(arm["twp"])], 26, land=False).land.any()


@pytest.mark.parametrize(("site", "observed"), [("twp", "sw_dn_toa"), ("sgp", "TOA_Ins")])
def test_the_sun_is_where_arm_saw_it(arm, site, observed):
    forcing = read_arm([str(arm[site])], 20)
    around = 3600 * (3 * np.arange(160)[:, None] + np.linspace(-1.45, 1.45, 30))
    ours = forcing.sky(around.ravel())["insolation"].reshape(160, 30).mean(axis=1)
    theirs = xr.load_dataset(arm[site], decode_times=False)[observed].values.ravel()[:160]
    assert np.sqrt(np.mean((ours - theirs) ** 2)) < 80  # an hour off would add about 130


def test_arm_s_monsoon_rains_as_observed(arm):
    forcing = read_arm([str(arm["twp"])], 1)
    wettest = replace(forcing, **{name: values[6:7] for name, values in vars(forcing).items()})
    rain = follow(wettest, RRTMG(), "", steps_a_call=6).samples["rain"].sum()
    observed = 3 * np.trapezoid(xr.load_dataset(arm["twp"], decode_times=False)["prec_srf"][48:57])
    assert rain == pytest.approx(observed, rel=0.25)


def blank(name, where):
    def change(file):
        file[name][where] = -9999
        return file

    return change


def changed_file(path, change):
    change(xr.load_dataset(path, decode_times=False, mask_and_scale=False)).to_netcdf("twp.nc")
    return ["twp.nc"]


def test_short_gaps_and_buried_levels_are_bridged(arm):
    def change(file):
        return blank("T", np.s_[:, 0])(blank("q", np.s_[5:7])(file))

    whole, gappy = read_arm([str(arm["twp"])], 9), read_arm(changed_file(arm["twp"], change), 9)
    np.testing.assert_allclose(gappy.temperature, whole.temperature, atol=2)
    np.testing.assert_allclose(gappy.humidity, whole.humidity, atol=2e-3)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda file: file.drop_vars("omega"), "no variable omega"),
        (lambda file: file.isel(time=slice(40)), "covers 4 whole days, and the run has 7"),
        (lambda file: file.isel(time=slice(None, None, -1)), "dates that increase"),
        (lambda file: file.isel(lev=slice(20)), "reach up to 200 hPa"),
        (lambda file: file.assign(q=file["q"].assign_attrs(units="kg/kg")), "Check its units"),
        (lambda file: file.assign(T=file["T"].assign_attrs(units="m")), "does not convert"),
        (blank("T", np.s_[10:20, 3]), "gap of more than 12 hours"),
        (blank("lat", ...), "lat is nan"),
    ],
)
def test_a_bad_forcing_file_is_refused(arm, change, complaint):
    with pytest.raises(UserError, match=complaint):
        read_arm(changed_file(arm["twp"], change), 7)


def test_other_files_are_refused(shared_data):
    shutil.copy(shared_data / "radiation" / "ecrad_meridian.nc", "ifs.nc")
    with pytest.raises(UserError, match="ARM's variational analysis"):
        read_arm(["ifs.nc"], 1)
    Path("text.cdf").write_text("not netCDF")
    with pytest.raises(UserError, match="cannot be read"):
        read_arm(["text.cdf"], 1)
