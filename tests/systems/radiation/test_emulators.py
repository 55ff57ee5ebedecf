import numpy as np
import pytest

import zoo
from zoo.config.composition import compose_config
from zoo.config.run_spec import build_run_spec
from zoo.core.signature import count_columns
from zoo.data.categories import expand
from zoo.systems.radiation.columns import (
    BANDS,
    KELVIN_A_DAY,
    as_rows,
    from_rows,
    interface_pressures,
)
from zoo.systems.radiation.generator import generate

SCORES = [f"{band}/{kind}/rmse" for band in BANDS for kind in ("heating_rate", "flux")]


def predicted(name, columns):
    model = zoo.load(name)
    return from_rows(
        model.predict(as_rows(columns, model.signature.inputs)), model.signature.outputs
    )


@pytest.mark.parametrize(("months", "count"), [([7], 8), (list(range(1, 13)), 96)])
def test_the_paper_s_categories_and_sizes(months, count, tmp_path):
    values = compose_config(
        ["experiment=radiation/paper", f"data.months={months}".replace(" ", "")]
    )
    experiment = build_run_spec(values, tmp_path, "").experiment
    categories = expand(experiment.categories, *experiment.data.variables())
    sizes = [
        ("clear" in c.name, count_columns(c.inputs), count_columns(c.targets))
        for c in categories
        if c.constant is None
    ]
    assert len(sizes) == count
    assert set(sizes) == {(True, 158, 42), (False, 193, 42)}


@pytest.mark.parametrize("name", ["radiation-mlp", "radiation-best"])
def test_shortwave_is_zero_at_night(name):
    columns = generate(np.random.default_rng(1), 200)
    found, night = predicted(name, columns), columns["insolation"] == 0
    assert night.any()
    for key in (key for key in found if key.startswith("sw")):
        assert not found[key][night].any()
        assert found[key][~night].any()


def test_the_best_model_closes_each_column_s_energy():
    columns = generate(np.random.default_rng(2), 200)
    found, thickness = (
        predicted("radiation-best", columns),
        -np.diff(interface_pressures(columns["surface_pressure"])),
    )
    for band in BANDS:
        absorbed = (found[f"{band}_heating_rate"] * thickness).sum(axis=1) / KELVIN_A_DAY
        top = found[f"{band}_down"][:, -1] - found[f"{band}_up_top"]
        surface = found[f"{band}_down_surface"] - found[f"{band}_up_surface"]
        np.testing.assert_allclose(absorbed, top - surface, atol=0.01)
    assert (found["sw_heating_rate"] > -1e-3).all()


def test_doubling_co2_has_rrtmg_s_forcing(rrtmg):
    present = generate(np.random.default_rng(3), 100, cloudy_share=0) | {"co2": np.full(100, 4e-4)}
    doubled = present | {"co2": np.full(100, 8e-4)}
    ours, theirs = (
        (run(present)["lw_up_top"] - run(doubled)["lw_up_top"]).mean()
        for run in (lambda columns: predicted("radiation-best", columns), rrtmg)
    )
    assert theirs > 2
    assert ours == pytest.approx(theirs, rel=0.15)


def test_the_best_model_stays_finite_on_extreme_columns():
    columns = generate(np.random.default_rng(4), 50, cloudy_share=1)
    for changes in (
        {"albedo": np.ones(50), "humidity": 0 * columns["humidity"], "ozone": 0 * columns["ozone"]},
        {
            "albedo": np.zeros(50),
            "liquid_water_path": np.full((50, 35), 1e4),
            "cloud_fraction": np.ones((50, 35)),
        },
        {"liquid_radius": np.zeros((50, 35)), "ice_size": np.zeros((50, 35))},
    ):
        found = predicted("radiation-best", columns | changes)
        assert all(np.abs(values).max() < 1e4 for values in found.values())


@pytest.mark.usefixtures("rrtmg")
@pytest.mark.parametrize(
    "file", ["ckdmip_evaluation1_concentrations_present_reduced.nc", "ecrad_meridian.nc"]
)
def test_the_best_model_halves_the_paper_s_errors_on_real_columns(file, shared_data, cli):
    for name in ("mlp", "best"):
        cli("evaluate", f"radiation-{name}", shared_data / "radiation" / file, "--out", name)
    paper, best = (np.array([cli.metrics(name)[key] for key in SCORES]) for name in ("mlp", "best"))
    assert (best <= paper / 2).all()
    assert "ckdmip" not in file or (best <= [0.2, 2, 0.2, 2]).all()


@pytest.mark.usefixtures("rrtmg")
def test_coupled_the_best_model_stays_within_twice_the_noise_floor(cli):
    cli("simulate", "radiation-best", "--days", 2, "--seed", 5, "race=false", "--out", "run")
    metrics = cli.metrics("run")
    for band in BANDS:
        assert metrics[f"{band}/flux/rmse"] < 2 * metrics[f"noise_floor/{band}/flux/rmse"]


def test_two_stream_is_refused_elsewhere_before_any_column_is_labelled(cli, monkeypatch):
    monkeypatch.delattr("zoo.systems.radiation.source.map_cached")
    complaint = cli.refuses("train", "experiment=radiation/paper", "model=two_stream", "out=run")
    assert "experiment=radiation/best" in complaint
