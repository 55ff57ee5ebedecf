import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zoo.export.from_torch import Method, convert_torch
from zoo.runtime.session import open_session
from zoo.systems.chemistry.kinetics import Kinetics
from zoo.systems.chemistry.mechanism import NITROGEN_ATOMS, SPECIES, by_species
from zoo.systems.chemistry.predictors import PaperPredictors
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.worlds import Worlds


@pytest.fixture(scope="module")
def data():
    grid = Grid(lon=6, lat=3, levels=3)
    samples = Worlds(grid=grid, train_worlds=1, test_worlds=1, days=1).samples()
    return samples.inputs, samples.targets, *map(torch.from_numpy, samples.draw("train", None))


@pytest.mark.parametrize("family", [True, False])
def test_the_papers_targets_turn_back_into_changes(data, family):
    *_, x, y = data
    transform = PaperPredictors(nox_family=family).build(*data)
    error = (transform.outputs(x, transform.targets(x, y)) - y).abs()
    assert (error <= 1e-6 * (x[:, : len(SPECIES)] + y.abs()).amax(dim=0)).all()
    assert ({"NOx", "NO/NOx"} <= set(transform.target_names)) == family


def test_the_variability_rule_and_the_hidden_own_input(data):
    transform = PaperPredictors().build(*data)
    names = transform.target_names
    assert {"O3", "CO", "CH4", "HNO3", "NO3_after", "N2O5_after"} <= set(names)
    assert transform.hidden_features(names.index("NO3_after")) == [SPECIES.index("NO3")]
    assert transform.hidden_features(names.index("O3")) == []


def test_principal_components_replace_the_photolysis_rates(data):
    inputs, _, x, _ = data
    transform = PaperPredictors(photolysis_components=2).build(*data)
    features = transform.features(x)
    assert features.shape[1] == len(transform.feature_names) == len(inputs) - 23 + 2
    jno2 = x[:, [variable.name for variable in inputs].index("jno2")]
    assert abs(np.corrcoef(features[:, -2], jno2)[0, 1]) > 0.95


@pytest.fixture(scope="module")
def bookkeeping(data):
    """The exported graph from a state and any network's estimate to the change."""
    x, transform = data[2], Kinetics().build(*data)
    estimate = torch.zeros(len(x), 2 * len(SPECIES))
    graph = convert_torch(Method(transform, "outputs").eval(), x, estimate)
    session = open_session(graph.SerializeToString())
    names = [declared.name for declared in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


@given(st.integers(0, 999), st.sampled_from([0.1, 3, 50]), st.sampled_from([0, 2, 40]))
def test_whatever_the_network_says_nothing_goes_negative_and_nitrogen_stays(
    data, bookkeeping, seed, wildness, depletion
):
    rng = np.random.default_rng(seed)
    state = data[2].numpy()[:300].astype(np.float64)
    before = state[:, : len(SPECIES)]
    before *= 10 ** rng.uniform(-depletion, 1, before.shape) * (rng.random(before.shape) > 0.1)
    before[:, SPECIES.index("HNO3")] += 1e-18
    estimate = rng.normal(0, wildness, (len(state), 2 * len(SPECIES))).astype(np.float32)
    change = bookkeeping(state.astype(np.float32), estimate).astype(np.float64)
    nitrogen = by_species(NITROGEN_ATOMS)
    assert (before + change >= 0).all()
    assert (np.abs(change @ nitrogen) <= 1e-6 * before @ nitrogen).all()
    assert (np.abs(change) @ nitrogen > 1e-3 * before @ nitrogen).any()
