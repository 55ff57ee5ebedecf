import numpy as np
import pytest

from zoo.systems.chemistry.mechanism import PHOTOLYSIS, RADICALS, STATE
from zoo.systems.chemistry.photolysis import clear_sky_rates
from zoo.systems.chemistry.recording import Schedule, as_rows
from zoo.systems.chemistry.solver import CoupledSolver, Solver
from zoo.systems.chemistry.world.geography import PAPER_CITIES
from zoo.systems.chemistry.world.grid import Geometry, Grid
from zoo.systems.chemistry.world.host import STEPS_PER_DAY, Host, World
from zoo.systems.chemistry.world.transport import Transport
from zoo.systems.chemistry.world.weather import DAY, Weather
from zoo.systems.chemistry.worlds import Worlds


def weather(grid, seed=0):
    return Weather(Geometry(grid), np.zeros(grid.shape[1:]), np.random.default_rng(seed))


def test_ozone_oh_and_nox_are_plausible():
    grid, chemistry = Grid(lon=8, lat=4, levels=5), CoupledSolver(Solver())
    states, hydroxyl = [], []
    for state, _ in Host(World((7,), grid, start_day=182)).run(chemistry, 4 * STEPS_PER_DAY):
        states.append(state)
        hydroxyl.append(chemistry.radicals[:, RADICALS.index("OH")])
    day = dict(zip(STATE, np.array(states[-STEPS_PER_DAY:]).transpose(2, 0, 1), strict=True))
    ozone, nox = (1e9 * v.reshape(-1, *grid.shape) for v in (day["O3"], day["NO"] + day["NO2"]))
    assert 20 < ozone[:, 0].mean() < 45 < ozone[:, -1].mean() < 120
    assert ozone.max() < 200
    assert 0.003 < np.median(nox[:, 0]) < 0.3
    for place in PAPER_CITIES.values():
        assert 1 < nox[:, 0][:, *grid.column_at(*place)].mean() < 40

    per_cm3 = np.array(hydroxyl[-STEPS_PER_DAY:]) * day["air_density"] * 6.022e17
    assert 0.6e6 < np.average(per_cm3.mean(axis=0), weights=Geometry(grid).mass) < 1.8e6
    assert per_cm3[day["cos_zenith"] > 0.5].mean() > 20 * per_cm3[day["cos_zenith"] < -0.2].mean()


@pytest.mark.parametrize("grid", [Grid(), Grid(lon=72, lat=46, levels=11)])
def test_transport_conserves_mass_and_keeps_uniform_air_uniform(grid):
    geometry, rng = Geometry(grid), np.random.default_rng(0)
    move = Transport(geometry, rng).at(5 * DAY, weather(grid).at(5 * DAY))
    tracers = np.column_stack([np.ones(grid.cells), rng.random(grid.cells) < 0.1])
    moved = move(tracers)
    np.testing.assert_allclose(geometry.mass @ moved, geometry.mass @ tracers, rtol=1e-12)
    np.testing.assert_allclose(moved[:, 0], 1, rtol=1e-12)
    assert moved.min() >= 0
    assert not np.allclose(moved[:, 1], tracers[:, 1])


def test_seasons_and_day_and_night():
    grid = Grid()
    london = grid.column_at(*PAPER_CITIES["London"])
    winter, summer, night = (weather(grid).at(day * DAY) for day in (15.5, 196.5, 196.0))
    assert summer.surface_temperature[4].mean() > winter.surface_temperature[4].mean() + 10
    assert summer.sunlight[london] > night.sunlight[london] == 0


def test_photolysis_rates():
    sun, pressure = np.array([1.0, 1.0, 0.4, -0.3]), np.full(4, 1e5)
    rates = clear_sky_rates(sun, pressure, np.array([300.0, 220, 300, 300]))
    no2, ozone = (rates[:, PHOTOLYSIS.index(name)] for name in ("jno2", "jo3_a"))
    assert 8e-3 < no2[0] < 1.2e-2
    assert ozone[1] > ozone[0] > 3 * ozone[2] > 0
    assert not rates[3].any()


def test_windows_are_consecutive_steps_of_one_cell():
    schedule = Schedule(steps=12, first=1, every=5, window=2)
    steps = [step for step in range(12) if schedule.records(step)]
    assert steps == [1, 2, 6, 7]
    pairs = [(np.array([[step], [100 + step]]),) * 2 for step in steps]
    assert as_rows(pairs, 2).x.ravel().tolist() == [1, 2, 101, 102, 6, 7, 106, 107]


def test_no_row_stands_in_two_splits():
    grid = Grid(lon=3, lat=2, levels=3)
    small = {"train_worlds": 2, "days": 0.25, "spin_up_days": 0, "withheld_rows": 0.2}
    samples = Worlds(grid=grid, **small).samples()
    rows = np.vstack([samples.draw(split, None).x for split in samples.counts])
    assert len(np.unique(rows, axis=0)) == len(rows) == 5 * 6 * grid.cells
    assert samples.counts["validation"] > 6 * grid.cells
