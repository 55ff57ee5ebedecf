import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from zoo.evaluation.metrics import Moments


@given(st.integers(1, 30), st.sampled_from([1e-12, 1.0, 1e16]), st.sampled_from([3.0, 1e6]))
def test_chunks_give_the_textbook_values(chunks, scale, offset):
    rng = np.random.default_rng(chunks)
    truth = scale * (offset + np.sort(rng.normal(size=200)))
    predicted = truth + scale * rng.normal(0.2, 0.5, 200)
    moments = Moments()
    for pair in zip(np.array_split(truth, chunks), np.array_split(predicted, chunks), strict=True):
        moments.add(*pair)
    rmse = np.sqrt(np.mean((predicted - truth) ** 2))
    expected = {
        "rmse": rmse,
        "bias": np.mean(predicted - truth),
        "r2": r2_score(truth, predicted),
        "nrmse": rmse / truth.std(),
        "pearson_r2": np.corrcoef(truth, predicted)[0, 1] ** 2,
        "nmb": np.sum(predicted - truth) / truth.sum(),
    }
    assert moments.scores() == pytest.approx(expected, rel=1e-7, abs=0)


def test_undefined_scores_are_left_out():
    assert Moments().add(np.zeros(3), np.ones(3)).scores() == {"rmse": 1.0, "bias": 1.0}


def test_a_profiles_fixed_shape_earns_nothing_within_levels():
    shape = np.array([10.0, 50, 300])
    truth = shape + np.random.default_rng(0).normal(size=(200, 3))
    predicted, moments = np.broadcast_to(shape, truth.shape), Moments()
    for rows in (slice(70), slice(70, None)):
        moments.add(truth[rows], predicted[rows], levels=True)
    expected = r2_score(truth, predicted, multioutput="variance_weighted")
    assert moments.scores()["r2_within_levels"] == pytest.approx(expected, abs=1e-9)
    assert expected < 0.01 < 0.999 < moments.scores()["r2"]
