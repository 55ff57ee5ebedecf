import numpy as np
import pytest
import xarray as xr

from zoo import UserError
from zoo.systems.chemistry import geos_cf
from zoo.systems.chemistry.geos_chem import GeosChem
from zoo.systems.chemistry.mechanism import STATE, UNITS
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import Host, World


def test_states_by_name_are_labelled_by_the_solver(cli):
    *_, (state, _) = Host(World((5,), Grid(lon=6, lat=4))).run(CoupledSolver(Solver()), 20)
    state[0, 3], state[1, 1] = np.nan, -1e-20
    states = xr.Dataset(
        {n: ("cell", state[:, i], {"units": UNITS[n]}) for i, n in enumerate(STATE)}
    )
    states["O3"] = (states.O3 * 1e9).assign_attrs(units="ppb")
    states.to_netcdf("states.nc")
    cli("evaluate", "chemistry-mlp", "states.nc", "--out", "out")
    metrics = cli.metrics("out")
    assert (metrics["test/rows"], metrics["data/dropped_rows"]) == (len(state) - 2, 2)
    assert metrics["test/O3/r2"] > 0.98


def test_geos_cf_states_are_mapped(shared_data):
    states = xr.open_dataset(shared_data / "geos_cf/states.nc")
    mapped = geos_cf.as_inputs(states, ["Beijing"])
    raw = states.isel(sample=((states.site == "Beijing") & (states.pressure >= 500)).values)
    np.testing.assert_allclose(mapped.pressure, 100 * raw.pressure, rtol=1e-6)
    np.testing.assert_allclose(
        mapped.CH3OH, raw.conc.sel(species="MOH") / raw.air_density, rtol=1e-6
    )
    assert ((mapped.jno2 > 1e-3).values >= (raw.cos_sza > 0.3).values).all()
    assert not mapped.jno2[(raw.cos_sza < -0.2).values].any()
    with pytest.raises(UserError, match="Did you mean 'Beijing'"):
        geos_cf.as_inputs(states, ["Bejing"])


def test_the_published_network_on_real_air(shared_data, cli):
    sites = "sites=final"
    cli("evaluate", "chemistry-mlp", shared_data / "geos_cf/states.nc", sites, "--out", "out")
    assert cli.metrics("out")["test/O3/r2"] >= 0.95


def test_geos_chem_collections_become_tropospheric_mixing_ratios(write_geos_chem, tmp_path):
    samples = GeosChem(path=str(write_geos_chem(tmp_path)), time_step=1200).samples()
    inputs = [variable.name for variable in samples.inputs]
    assert [variable.name for variable in samples.targets] == inputs[:3] == ["O3", "NO", "NO2"]
    assert inputs[3:6] == ["Jval_NO2", "JvalO3O1D", "Met_T"]
    assert (sum(samples.counts.values()), samples.dropped_rows) == (12 * 90, 12 * 30)
    x, y = samples.draw("train", None)
    assert 0.999e-9 < x[:, :3].min() < 1.1e-9 < 39e-9 < x[:, :3].max() < 40.01e-9
    np.testing.assert_allclose(y[:, 0], 0.01 * x[:, 2], rtol=1e-3)


def test_a_geos_chem_model_recovers_the_planted_chemistry(write_geos_chem, tmp_path, cli):
    data = f"data.path={write_geos_chem(tmp_path)}", "data.time_step=1200"
    cli("train", "experiment=chemistry/geos_chem", *data, "model.feature_fraction=1", "out=run")
    assert cli.metrics("run")["test/O3/r2"] > 0.99
    cli("evaluate", "run", "GEOSChem.*_1100z.nc4", "--out", "scores")
    assert cli.metrics("scores")["test/O3/r2"] > 0.99


def test_time_averaged_output_is_refused_with_the_reason(write_geos_chem, tmp_path):
    source = GeosChem(path=str(write_geos_chem(tmp_path, "time-averaged")), time_step=1200)
    with pytest.raises(UserError, match=r"is time-averaged.*single time steps.*HISTORY\.rc"):
        source.variables()


def test_other_real_collections_name_what_is_missing(shared_data):
    with pytest.raises(UserError, match="No file holds ConcBeforeChem_X"):
        GeosChem(path=str(shared_data / "geoschem/hourly"), time_step=1200).variables()
