from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import zoo
from zoo.export.tree_converter import rounded_down


def problem(rows=600, targets=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 7)).astype(np.float32)
    y = np.sin(x @ rng.normal(size=(7, targets))) + x[:, :1]
    return x, y.squeeze()


def largest_error(fitted, example, x=None):
    x = example if x is None else x
    found = zoo.load(zoo.to_onnx(fitted, example, "model.onnx")).predict(x)
    onnx.checker.check_model("model.onnx", full_check=True)
    expected = fitted.predict(x).reshape(len(x), -1)
    assert found.shape == expected.shape
    return np.abs(found - expected).max() / expected.std()


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("estimator", "targets"),
    [
        (DecisionTreeRegressor(), 1),
        (RandomForestRegressor(5), 1),
        (RandomForestRegressor(5), 10),
        (ExtraTreesRegressor(5), 3),
        (GradientBoostingRegressor(n_estimators=20), 1),
        (HistGradientBoostingRegressor(max_iter=200), 1),
        (MultiOutputRegressor(RandomForestRegressor(3)), 2),
        (Ridge(), 3),
        (make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(8,), max_iter=5)), 3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn_models(estimator, targets):
    x, y = problem(targets=targets)
    assert largest_error(estimator.fit(x, y), x[:100], problem(seed=1)[0]) < 1e-5
    assert (
        onnx.load("model.onnx").graph.output[0].type.tensor_type.shape.dim[1].dim_value == targets
    )


@pytest.mark.parametrize("targets", [1, 3])
def test_a_large_forest_sorts_its_rows_and_returns_them_in_order(targets):
    x, y = problem(6000, targets)
    forest = RandomForestRegressor(10, max_features=2, random_state=0).fit(x, y)
    assert largest_error(forest, x, problem(3000, seed=1)[0]) < 1e-5
    assert "TopK" in onnx.printer.to_text(onnx.load("model.onnx"))
    assert largest_error(forest, x, x[:2]) < 1e-4


def test_a_forest_is_at_most_half_the_size_of_skl2onnxs():
    x, y = problem(4000)
    forest = RandomForestRegressor(10, max_features=2, random_state=0).fit(x, y)
    ours = zoo.to_onnx(forest, x, "model.onnx").stat().st_size
    assert ours < skl2onnx.to_onnx(forest, x[:1]).ByteSize() / 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize(
    "trees", [RandomForestRegressor(8), HistGradientBoostingRegressor(max_iter=9)]
)
def test_rounded_values_behind_a_scaler_take_the_same_branches(dtype, scaler, trees):
    (x, y), (unseen, _) = problem(), problem(4000, seed=1)
    x, unseen = (
        np.round(280 + 3 * values.astype(float), 1).astype(dtype) for values in (x, unseen)
    )
    assert largest_error(make_pipeline(scaler(), trees).fit(x, y), x[:50], unseen) < 1e-5


def test_nan_follows_scikit_learn_unless_guarded():
    x, y = problem()
    forest = RandomForestRegressor(5).fit(x, y)
    gappy = x[:50].copy()
    gappy[::2, 0] = np.nan
    assert largest_error(forest, x, gappy) < 1e-5
    found, flags = zoo.load(zoo.to_onnx(forest, x, "guarded.onnx", guards=True)).run(gappy)
    assert np.isnan(found[:, 0]).tolist() == flags.tolist() == [True, False] * 25


def test_a_constant_target():
    x, _ = problem()
    path = zoo.to_onnx(RandomForestRegressor(3).fit(x, np.full(len(x), 2.5)), x, "model.onnx")
    assert (zoo.load(path).predict(x) == 2.5).all()


def test_a_torch_module_from_one_row_keeps_tiny_constants_and_its_mode():
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(7, 3), torch.nn.Dropout(0.5))

        def forward(self, x):
            return self.layers(x) * 1e-9 + 2e-9

    network, x = Network(), problem()[0]
    found = zoo.load(zoo.to_onnx(network, x[:1], "model.onnx")).predict(x)
    assert network.training
    np.testing.assert_allclose(found, network.eval()(torch.from_numpy(x)).detach(), atol=1e-14)
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]


def test_names_and_units():
    x, y = problem()
    frame = pd.DataFrame(x, columns=list("abcdefg"))
    fitted = Ridge().fit(frame, y)
    model = zoo.load(zoo.to_onnx(fitted, frame, "model.onnx", outputs={"o3": "ppb"}))
    result = model.predict(frame[list("gfedcba")].to_xarray())
    assert result.o3.units == "ppb"
    np.testing.assert_allclose(result.o3, fitted.predict(frame), atol=1e-5)
    with pytest.raises(zoo.UserError, match="in that order"):
        zoo.to_onnx(fitted, frame[list("gfedcba")], "model.onnx")


def test_the_gate_stops_a_model_that_float32_cannot_hold():
    x, y = problem()
    fitted = LinearRegression().fit(x.astype(float), y)
    fitted.coef_[:2] = 1e7 + 0.3, -1e7
    x[:, 1] = x[:, 0]
    with pytest.raises(zoo.UserError, match="differs from the trained model"):
        zoo.to_onnx(fitted, x, "model.onnx")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestRegressor(), "not fitted"),
        (RandomForestClassifier(), "regressor"),
        (1, "neither"),
    ],
)
def test_what_cannot_be_exported(model, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.to_onnx(model, problem()[0], "model.onnx")


@given(st.floats(-1e30, 1e30))
def test_thresholds_round_down_to_the_nearest_float32(threshold):
    (rounded,) = rounded_down(np.array([threshold]))
    assert float(rounded) <= threshold < float(np.nextafter(rounded, np.float32(np.inf)))


@pytest.mark.parametrize("decimals", [1, 17])
@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingRegressor(max_iter=30),
        MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=9)),
        make_pipeline(StandardScaler(), MultiOutputRegressor(DecisionTreeRegressor(max_depth=7))),
        make_pipeline(SimpleImputer(), StandardScaler(), DecisionTreeRegressor(max_depth=7)),
        make_pipeline("passthrough", DecisionTreeRegressor()),
        GridSearchCV(make_pipeline(MinMaxScaler(), DecisionTreeRegressor(max_depth=7)), {}, cv=2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_float64_data_in_wrapped_trees(estimator, decimals):
    x, y = problem(targets=2 if "MultiOutput" in repr(estimator) else 1)
    x = np.round(3.1 * x.astype(float), decimals)
    assert largest_error(estimator.fit(x, y), x) < 1e-5


def test_nan_in_wrapped_trees_follows_scikit_learn():
    x, y = problem(targets=2)
    fitted = MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=9)).fit(x, y)
    assert largest_error(fitted, x, np.where(x > 1, np.nan, x)) < 1e-5


def test_units_given_in_another_order_do_not_relabel_columns():
    x, y = problem()
    frame = pd.DataFrame({"t": x[:, 0], "land": x[:, 1] > 0})
    fitted = Ridge().fit(frame, y)
    path = zoo.to_onnx(fitted, frame, "model.onnx", inputs={"land": "1", "t": "K"}, outputs="o3")
    np.testing.assert_allclose(zoo.load(path).predict(frame).o3, fitted.predict(frame), atol=1e-5)
    with pytest.raises(zoo.UserError, match="'land' cannot rename 't'"):
        zoo.to_onnx(fitted, frame, "model.onnx", inputs=["land", "other"])


def test_a_module_that_returns_several_tensors_is_refused():
    with pytest.raises(zoo.UserError, match="one tensor"):
        zoo.to_onnx(torch.nn.LSTM(7, 3), problem()[0], "model.onnx")
