import numpy as np
import onnx
import pandas as pd
import pytest

import zoo

SIGN = "categories.sign={low:{where:['a < 0']},high:{where:['a >= 0']}}"


@pytest.fixture
def kinds():
    """Synthetic. Each kind of row is linear, and the whole is not."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=1500), "b": 1e-12 * rng.random(1500)})
    rows["month"] = rng.choice([1, 7], 1500)
    rows["y"] = 1e16 * (abs(rows.a) + np.where(rows.month == 1, 1e12, -1e12) * rows.b)
    rows["z"] = 2 * rows.a.clip(lower=0)
    rows.to_csv("rows.csv", index=False)
    return [
        "train",
        "experiment=table",
        "data.path=rows.csv",
        "data.inputs=[a,b,month]",
        "data.targets=[y,z]",
    ]


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (["model=linear"], 0.9999),
        (["model.trees=3"], 0.95),
        (["model=mlp", "model.hidden=[8]", "recipe.epochs=14", "recipe.learning_rate=0.02"], 0.99),
    ],
)
def test_each_row_goes_to_its_own_model(kinds, model, least, cli):
    cli(*kinds, *model, SIGN, "categories.month=[1,7]", "out=run")
    assert cli.metrics("run")["test/y/r2"] > least
    onnx.checker.check_model("run/model.onnx", full_check=True)
    routed = zoo.load("run")
    x = np.array([[-1, 5e-13, 1], [1, 5e-13, 7], [1, 5e-13, 3], [np.nan, 5e-13, 1]])
    y, flags = routed.run(x)
    np.testing.assert_allclose(y[:2, 0], [1.5e16, 0.5e16], atol=0.15e16)
    assert np.isnan(y[2:]).all()
    assert flags.tolist() == [False, False, True, True]
    np.testing.assert_allclose(routed.predict(x[1:2]), y[1:2], rtol=1e-5)  # the others get no rows


def test_targets_can_have_their_own_inputs_and_constants(kinds, cli):
    parts = (
        "categories.part={z:{targets:[z],without:[b],where:['a > 0']},y:{targets:[y]},"
        "off:{targets:[z],where:['a <= 0'],constant:0}}"
    )
    cli(*kinds, "model=linear", parts, "out=run")
    y = zoo.load("run").predict(np.array([[-1, 0, 1], [2, 0, 1], [2, 9e-13, 1]]))
    np.testing.assert_allclose(y[:, 1], [0, 4, 4], rtol=1e-4)
    assert y[1, 0] != y[2, 0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("categories.s={low:{where:['a < 0']},high:{where:['a > 1']}}", "are in no category"),
        ("categories.s={low:{where:['a < 1']},high:{where:['a > 0']}}", "in several"),
        ("categories.month=[1,7,8]", "month 8 has 0 train rows"),
        ("categories.month=7", "other values too"),
        ("categories.s={off:{constant:0}}", "not a constant"),
        ("categories.moon=[1,2]", "No input 'moon'"),
        ("categories.s={only:{targets:[y]}}", "'z' in 0 groups"),
        ("categories.s={all:{where:['a > b']}}", "with a number"),
    ],
)
def test_mistakes_are_named(kinds, setting, message, cli):
    assert message in cli.refuses(*kinds, "model=linear", setting, "out=run")
