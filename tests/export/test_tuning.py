from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import zoo
from zoo.core.signature import INPUT_NAME
from zoo.export.editor import Editor
from zoo.export.folding import fold_scaling
from zoo.export.graph import Graph
from zoo.export.rounding import rounded
from zoo.export.tuning import tuned
from zoo.runtime.session import open_session


@pytest.mark.parametrize(("mean", "left"), [(280.0, ["Gather"]), (1e6, ["Gather", "Sub"])])
def test_scalings_fold_unless_digits_would_be_lost(mean, left):
    rng, graph = np.random.default_rng(0), Graph(5)
    centre, spread = np.float32([1e-12, mean, 0]), np.float32([1e-13, 10, 1e16])
    chosen = graph.add("Gather", INPUT_NAME, np.array([4, 0, 2]), axis=1)
    scaled = graph.add("Div", graph.add("Sub", chosen, centre), spread)
    weights, bias = rng.normal(size=(2, 3)).astype(np.float32), np.float32([1, 2])
    dense = graph.add("Identity", graph.add("Gemm", scaled, weights, bias, transB=1))
    model = graph.finish(graph.add("Add", graph.add("Mul", dense, np.float32([3, 1e-9])), bias), 2)
    x = np.ones((7, 5), np.float32)
    x[:, [4, 0, 2]] = centre + spread * rng.normal(size=(7, 3))
    expected = open_session(model.SerializeToString()).run(None, {INPUT_NAME: x})[0]
    fold_scaling(editor := Editor(model))
    model = editor.finish()
    assert [node.op_type for node in model.graph.node] == [*left, "Gemm", "Identity"]
    found = open_session(model.SerializeToString()).run(None, {INPUT_NAME: x})[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@given(st.data())
def test_tuning_changes_no_result(data):
    """Random chains of scalings and layers, on rows and on images."""
    is_grid, rng = data.draw(st.booleans()), np.random.default_rng(data.draw(st.integers(0, 99)))
    widths = data.draw(st.lists(st.sampled_from([1, 3, 16]), min_size=2, max_size=4))
    graph, value, plane = Graph(widths[0], grid=is_grid), INPUT_NAME, (1, 1) * is_grid

    def constant(*shape):
        return (rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)).astype(np.float32)

    def scaled(value, width):
        for operator in data.draw(
            st.lists(st.sampled_from(["Add", "Sub", "Mul", "Div"]), max_size=3)
        ):
            operands = value, constant(*data.draw(st.sampled_from([(), (width, *plane)])))
            flipped = operator != "Div" and data.draw(st.booleans())
            value = graph.add(operator, *operands[:: -1 if flipped else 1])
        return value

    for before, after in pairwise(widths):
        value = scaled(value, before)
        if is_grid:
            pads = [data.draw(st.integers(0, 1))] * 4
            value = graph.add("Conv", value, constant(after, before, 3, 3) / 9, pads=pads)
        else:
            value = graph.add("MatMul", value, constant(before, after))
        value = scaled(value, after)
        value = graph.add("Tanh", value) if data.draw(st.booleans()) else value
    model = graph.finish(value, widths[-1])
    x = {INPUT_NAME: constant(5, widths[0], *(9, 11) * is_grid)}
    (expected,) = open_session(model.SerializeToString()).run(None, x)
    for once in tuned(model):
        for form in (once, next(tuned(once))):
            (found,) = open_session(form.SerializeToString()).run(None, x)
            np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max())


class Physical(nn.Module):
    """A network behind scalers of real magnitudes."""

    def __init__(self, network, centre, spread):
        super().__init__()
        self.network, self.centre, self.spread = network, nn.Buffer(centre), nn.Buffer(spread)

    def forward(self, x):
        return self.network((x - self.centre) / self.spread) * 1e15 + 3e15


def physical(network, shape):
    size = shape[1]
    spread = (
        torch.tensor([1e-12, 10.0, 1e16]).repeat(size)[:size].reshape(-1, *[1] * len(shape[2:]))
    )
    return Physical(network, 20 * spread, spread), ((20 + torch.randn(shape)) * spread).numpy()


def dense(sizes, activation):
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def srcnn():
    first, last = nn.Conv2d(5, 64, 9, padding=4), nn.Conv2d(32, 1, 5, padding=2)
    return nn.Sequential(first, nn.ReLU(), nn.Conv2d(64, 32, 1), nn.ReLU(), last)


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (lambda: dense([193, 90, 42], nn.Tanh), (6000, 193)),
        (lambda: dense([8, 100, 50, 1], nn.ReLU), (6000, 8)),
        (srcnn, (5, 5, 23, 31)),
    ],
)
def test_int8_is_within_its_gate_on_unseen_inputs(network, shape, cli):
    torch.manual_seed(0)
    module, x = physical(network(), shape)
    example, unseen = x[: len(x) * 2 // 3], x[len(x) * 2 // 3 :].copy()
    model = zoo.load(zoo.to_onnx(module, example, "int8.onnx", precision="int8"))
    expected, found = (
        module(torch.from_numpy(unseen)).detach().double().numpy(),
        model.predict(unseen),
    )
    axes = (0, *range(2, x.ndim))
    errors = np.sqrt(((found - expected) ** 2).mean(axes)) / expected.std(axes)
    assert 1e-3 < errors.max() < 0.03
    assert model.signature.precision == "int8"
    assert "QuantizeLinear" in operators("int8.onnx")
    np.testing.assert_array_equal(model.predict(unseen[1:2]), found[1:2])  # whatever its batch
    unseen[1, 2] = np.nan
    gaps = np.isnan(model.predict(unseen)).reshape(len(unseen), -1)
    assert gaps[1].all()
    assert not np.delete(gaps, 1, axis=0).any()
    assert "already" in cli.refuses("export", "int8.onnx", "--out", "again.onnx")


def test_int8_that_would_mislead_is_refused():
    torch.manual_seed(0)
    network, x = dense([8, 64, 64, 2], nn.ReLU), np.random.default_rng(0).normal(size=(2000, 8))
    with pytest.raises(zoo.UserError, match="only 30 rows"):
        zoo.to_onnx(network, x[:40], "int8.onnx", precision="int8")
    with torch.no_grad():  # the outputs become a small difference of large terms
        network[2].weight[32:], network[2].bias[32:] = (
            network[2].weight[:32] * 1.001,
            network[2].bias[:32],
        )
        network[2].weight[32:] += 1e-3 * torch.randn(32, 64)
        network[4].weight[:, 32:] = -network[4].weight[:, :32]
    with pytest.raises(zoo.UserError, match="the limit is 3%"):
        zoo.to_onnx(network, x, "int8.onnx", precision="int8")
    with pytest.raises(zoo.UserError, match="precision"):
        zoo.to_onnx(network, x, "int8.onnx", precision="int4")
    assert not Path("int8.onnx").exists()


@given(st.integers(1, 40), st.integers(0, 99))
def test_no_pair_of_weights_can_overflow_16_bits(count, seed):
    rng = np.random.default_rng(seed)
    weights, inputs = rng.normal(1, size=(9, count)), rng.normal(size=(200, count)).cumsum(axis=1)
    whole, step = rounded(weights, inputs)
    pairs = np.pad(whole.astype(int), ((0, 0), (0, count % 2))).reshape(9, -1, 2)
    assert (
        255 * max(pairs.clip(min=0).sum(axis=2).max(), -pairs.clip(max=0).sum(axis=2).min()) < 2**15
    )
    exact = inputs @ weights.T
    assert (inputs @ (whole.T * step) - exact).std() < 0.02 * exact.std()


def test_a_run_is_exported_again_without_training(table, air, air_file, cli):
    training = [*table, "model=mlp", "model.activation=relu", "recipe.epochs=4"]
    cli(*training, "out=exact")
    cli(*training, "weights=exact", "export.precision=int8", "out=int8")
    exact, int8 = (cli.metrics(run)["test/o3/rmse"] for run in ("exact", "int8"))
    assert int8 != exact
    assert int8 == pytest.approx(exact, rel=0.3)
    assert not Path("int8/checkpoints").exists()
    assert "data.split" in cli.refuses(
        *training, "weights=exact", "data.split.test=0.4", "out=leak"
    )

    air.assign(t=air.t + 1).to_netcdf(air_file.name)
    other = f"data.path={air_file.name}", "weights=exact", "out=leak2"
    assert "other data" in cli.refuses(*training, *other)

    assert "Name files" in cli.refuses("export", "exact", "precision=int8", "--out", "own.onnx")
    cli("export", "exact", air_file, "precision=int8", "--out", "own.onnx")
    assert zoo.load("own.onnx").signature.precision == "int8"
    assert zoo.load("own.onnx").signature.inputs == zoo.load("exact").signature.inputs


def test_forests_have_no_int8(forest_run, air_file, cli):
    assert "pruning" in cli.refuses(
        "export", forest_run, air_file, "precision=int8", "--out", "a.onnx"
    )


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.inner, self.last = (
            nn.Linear(8, 100),
            nn.Linear(100, 100),
            nn.Linear(100, 9),
        )

    def forward(self, x):
        hidden = self.first(x).relu()
        return self.last(hidden + self.inner(hidden).relu())


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_int8_of_a_residual_network_and_of_scikit_learn_s():
    torch.manual_seed(0)
    x = np.random.default_rng(0).normal(size=(3000, 8)).astype(np.float32)
    network = MLPRegressor(hidden_layer_sizes=(40,), max_iter=10, random_state=0)
    pipeline = make_pipeline(StandardScaler(), network).fit(x, x[:, 0] + np.abs(x[:, 1]))
    for fitted in (Residual(), pipeline):
        exact, int8 = (
            zoo.load(zoo.to_onnx(fitted, x, f"{form}.onnx", precision=form)).predict(x)
            for form in ("float32", "int8")
        )
        assert 0 < (int8 - exact).std() < 0.03 * exact.std()
    assert not {"Scaler", "Sub", "Mul", "MatMul"} & set(operators("float32.onnx"))


def test_a_grid_size_that_the_module_cannot_keep_is_an_error():
    module = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ConvTranspose2d(4, 1, 2, 2))
    model = zoo.load(zoo.to_onnx(module, np.random.default_rng(0).random((2, 3, 8, 12)), "u.onnx"))
    assert model.predict(np.ones((1, 3, 10, 6))).shape == (1, 1, 10, 6)
    with pytest.raises(zoo.UserError, match="strides"):
        model.predict(np.ones((1, 3, 9, 7)))
