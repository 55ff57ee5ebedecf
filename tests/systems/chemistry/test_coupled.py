from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver.common.by import By

import zoo
from zoo.evaluation.coupled import divergence
from zoo.parallel import executor
from zoo.parallel.clusters import Local
from zoo.systems.chemistry.coupled import comparison, emulated, sections
from zoo.systems.chemistry.coupled.trajectory import Period, follow, run_without_chemistry
from zoo.systems.chemistry.emulator import Emulator
from zoo.systems.chemistry.mechanism import SPECIES, STATE, by_species
from zoo.systems.chemistry.solver import Solver
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import Host, World

GRID = Grid(lon=6, lat=3, levels=4)
SMALL_GRID = "grid={lon:6,lat:3,levels:4}"
SMALL_DATA = f"data.{SMALL_GRID}", "data.train_worlds=1", "data.days=0.5", "data.spin_up_days=0"


def test_the_published_network_follows_the_solver_and_its_report_shows_it(cli, browser):
    cli("simulate", "chemistry-mlp", "--days", 5, "--seed", 11, SMALL_GRID, "--out", "out")
    metrics = cli.metrics("out")
    assert metrics["day5/O3/nrmse"] < 0.03 < 0.1 < metrics["no_chemistry/day5/O3/nrmse"]
    assert metrics["day5/share_of_species_within_10_percent"] >= 0.9
    assert metrics["diverged"] == metrics["negative_values"] == metrics["solver_cell_steps"] == 0
    assert all(f"day{day}/{name}/nmb" in metrics for day in (1, 5) for name in SPECIES)
    browser.get(Path("out/report.html").absolute().as_uri())
    assert len(browser.find_elements(By.TAG_NAME, "img")) == 6
    assert f"{metrics['day5/O3/nrmse']:.1%}" in browser.find_element(By.TAG_NAME, "table").text


def test_flagged_cells_go_to_the_solver():
    model = zoo.load("chemistry-mlp")
    *_, (state, _) = Host(World((3,), GRID)).run(Emulator(model), 12)
    state[:5, STATE.index("CO")] = 5e-5
    plain, hybrid = Emulator(model)(state), Emulator(model, Solver())
    flagged = model.run(state[:, : len(model.signature.inputs)])[1]
    change = hybrid(state)
    assert flagged[:5].all()
    assert hybrid.flagged_cell_steps == flagged.sum() < len(state)
    np.testing.assert_array_equal(change[flagged], Solver().label(state[flagged]))
    np.testing.assert_array_equal(change[~flagged], plain[~flagged])


def test_hybrid_runs_count_the_solvers_cells(cli):
    extreme = "emission_spread=100", "hybrid=true", SMALL_GRID
    cli("simulate", "chemistry-forest", "--days", 1, *extreme, "--out", "out")
    metrics = cli.metrics("out")
    assert "includes the solver" in Path("out/report.html").read_text()
    assert 0 < metrics["solver_cell_steps"] == round(metrics["solver_fraction"] * 96 * GRID.cells)


def test_a_cluster_changes_no_score(cli, monkeypatch):
    scores = []
    for out, where in (("here", []), ("there", ["cluster=local", "cluster.workers=1"])):
        monkeypatch.setenv("ZOO_CACHE", str(Path(out, "cache").absolute()))
        cli("simulate", "chemistry-mlp", "--days", 1, SMALL_GRID, *where, "--out", f"{out}/run")
        scores.append({k: v for k, v in cli.metrics(f"{out}/run").items() if "speed" not in k})
    assert scores[0] == scores[1]


def test_a_run_on_cuda_is_not_sent_to_a_cluster(monkeypatch):
    model = zoo.load("chemistry-mlp")
    model.device = "cuda"
    monkeypatch.setattr(emulated, "Model", lambda *_, **__: model)
    monkeypatch.delattr(emulated, "map_cached")
    with executor.use_cluster(Local()):
        ((run, _),) = emulated.emulated_runs([model], Period(World((3,), GRID), 1), hybrid=False)
    assert list(run.days) == [1]


def test_fed_its_own_output_from_an_extreme_state_the_network_stays_bounded():
    emulator = Emulator(zoo.load("chemistry-mlp"))
    *_, (state, _) = Host(World((3,), GRID)).run(emulator, 12)
    reactive = ~np.isin(SPECIES, ["CH4", "H2"])
    state[:, : len(SPECIES)][:, reactive] = 10 ** np.random.default_rng(0).uniform(
        -12, -6, (len(state), reactive.sum())
    )
    for _ in range(500):
        state[:, : len(SPECIES)] += emulator(state)
    assert 0 <= state[:, : len(SPECIES)].min() <= state[:, : len(SPECIES)].max() < 1e-3
    assert emulator.flagged_cell_steps > len(state)


def test_a_run_that_diverges_is_a_result():
    period = Period(World((3,), GRID), 3)
    run = follow(period, lambda state: 0.12 * state[:, : len(SPECIES)] * by_species({"PAN": 1}), "")
    day, species = run.divergence
    assert species == "PAN"
    assert 1 < day < 2
    reference = run_without_chemistry(period)
    metrics = comparison.metrics(reference, {"emulator": run})
    assert (metrics["diverged"], metrics["diverged/PAN/day"]) == (1, day)
    assert divergence(metrics) == run.divergence
    assert "day1/O3/nrmse" in metrics
    assert "day3/O3/nrmse" not in metrics
    metrics |= {"out_of_range_fraction": 0, "solver_cell_steps": 0}
    report = sections.Report(GRID, reference, {"emulator": run}, {"emulator": "Emulator"}, metrics)
    assert f"diverged on day {day:.2f}, in PAN" in report.outcome()


def test_a_collapse_is_a_divergence_too():
    run = follow(
        Period(World((3,), GRID), 1), lambda state: 0 * state[:, :1] - by_species({"O3": 1}), ""
    )
    assert run.divergence == (1 / 96, "O3")


def test_models_without_a_host_are_refused(forest_run, cli):
    assert "no host" in cli.refuses("simulate", forest_run)
    assert "'grid.lon'" in cli.refuses("simulate", "chemistry-mlp", "grid.long=9")
    cli("train", "experiment=chemistry/demo", *SMALL_DATA, "model=linear", "out=demo")
    assert "needs all 52 species" in cli.refuses("simulate", "demo")


def test_the_papers_study(cli):
    small = *SMALL_DATA, "model.trees=2", "coupled.days=1", f"coupled.host.{SMALL_GRID}"
    printed = cli("study", "chemistry/paper", *small, "out=study")
    assert "separate-no-no2" in printed
    metrics = cli.metrics("study")
    separate = metrics["separate-no-no2/day1/NOx/nrmse"]
    assert metrics["nox-family/day1/NOx/nrmse"] != separate
    assert metrics["nox-family/beside1/day1/NOx/nrmse"] == separate


@pytest.mark.parametrize("name", ["chemistry-mlp", "chemistry-forest"])
def test_cards_say_what_the_weights_are_for(name, cli):
    card = cli("info", name)
    assert "emulate the TS4 mechanism at a 15-minute step" in card
    assert "needs retraining" in card
    assert "idealised" in card
    assert zoo.load(name).path.stat().st_size <= 10e6
