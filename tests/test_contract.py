"""What every experiment in conf/, and every kind of model, must do."""

import getpass
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import xarray as xr
import yaml

import zoo
from zoo.config.composition import compose_config, list_options
from zoo.core.signature import count_columns, get_column_statistics, iter_column_slices

SMALL_WORLDS = [
    "data.grid={lon:4,lat:2,levels:3}",
    *("data.train_worlds=2", "data.test_worlds=1", "data.days=0.5", "data.spin_up_days=0.1"),
    "data.revisits={worlds:2,days:1,every:20}",
]
FEW_COLUMNS = ["data.train_columns=300", "data.validation_columns=100", "data.test_columns=40"]
SMALL_TWIN = ["data.twin_degrees=30", "data.start=2018-01-01", "data.end=2021-12-31"]
SMALL_MODELS = {
    "Linear": [],
    "Forest": ["model.trees=2", "model.max_leaves=20"],
    "Boosting": ["model.trees=3"],
    "TwoStream": ["recipe.epochs=2"],
    "MLP": ["model.hidden=[16]", "recipe.epochs=2"],
}
MAP_EXPERIMENTS = [
    n for n in list_options("experiment") if n.startswith(("grid", "formaldehyde", "carbon"))
]
CASES = [
    [f"experiment={name}"]
    for name in list_options("experiment")
    if name not in ("table", *MAP_EXPERIMENTS)
]
CASES += [["experiment=table", f"model={name}"] for name in ("linear", "forest", "boosting", "mlp")]
CASES += [["experiment=chemistry/demo", "model=mlp"], ["experiment=radiation/best", "model=mlp"]]


@pytest.fixture(scope="module")
def geos_chem_files(tmp_path_factory, write_geos_chem):
    return write_geos_chem(tmp_path_factory.mktemp("geos_chem"))


@pytest.fixture(params=CASES, ids=" ".join)
def small(request, table, geos_chem_files):
    """A case's overrides, cut down to seconds."""
    data = {
        "experiment=table": table[2:],
        "experiment=chemistry/geos_chem": [f"data.path={geos_chem_files}", "data.time_step=1200"],
        "experiment=radiation/paper": FEW_COLUMNS,
        "experiment=radiation/best": FEW_COLUMNS,
    }.get(request.param[0], SMALL_WORLDS)
    if data is FEW_COLUMNS:
        request.getfixturevalue("rrtmg")
    resolved = compose_config([*request.param, *data])
    rounds = ["rounds=[{multistep:true}]"] if resolved["rounds"] else []
    model = SMALL_MODELS[resolved["model"]["_target_"].rpartition(".")[2]]
    return [*request.param, *data, *model, *rounds]


def check_run_folder(cli, content, signature, tmp_path):
    metrics = cli.metrics("run")
    assert all(isinstance(value, int | float) for value in metrics.values())
    assert metrics["test/rows"] > 0
    assert any(key.startswith("baseline/test/") for key in metrics)
    assert yaml.safe_load(Path("run/config.yaml").read_text())["format_version"] == 1
    assert Path("run/report.html").read_text().count("<img") > 0
    assert not list(Path("run").glob("*.data"))

    # A standard file that says what it is, and not who made it.
    graph = onnx.load_from_string(content)
    onnx.checker.check_model(graph, full_check=True)
    assert graph.ir_version == 10
    assert {(o.domain, o.version) for o in graph.opset_import} <= {("", 20), ("ai.onnx.ml", 5)}
    for private in (str(tmp_path.parent), str(Path(zoo.__file__).parent), "site-packages"):
        assert private.encode() not in content
    assert f"/{getpass.getuser()}/" not in json.dumps(signature.provenance)
    assert {"config", "seed", "data_sha256", "versions", "parity_error"} <= set(
        signature.provenance
    )


# The demos are the papers' experiments with files, and the sea temperatures have their own test.
@pytest.mark.parametrize(
    "name", [name for name in MAP_EXPERIMENTS if not name.endswith(("paper", "sst"))]
)
def test_contract_on_maps(name, cli, tmp_path, request):
    small = {
        "grid": [
            f"data.path={request.getfixturevalue('air_file')}",
            "data.inputs=[t,albedo]",
            "data.targets=[o3,pan]",
            "data.products.air={variables:[t,o3,pan],level:{lev:850}}",
        ],
        "carbon_monoxide/demo": SMALL_TWIN,
        "carbon_monoxide/best": SMALL_TWIN,
        "formaldehyde/demo": ["data.start=2014-09-01", "data.end=2016-04-01", "data.every=20"],
    }.get(name) or [
        f"data.root={request.getfixturevalue('shared_data')}",
        "data.start=2019-11-01",
        "data.end=2020-01-20",
        "data.split={validation_from:null,test_from:2020-01-01}",
        "data.region={south:18,north:22,west:75,east:80}",
    ]
    cli("train", f"experiment={name}", *small, "recipe.epochs=1", "out=run")
    content, model = Path("run/model.onnx").read_bytes(), zoo.load("run")
    check_run_folder(cli, content, model.signature, tmp_path)
    low, high = (
        np.array(get_column_statistics(model.signature.inputs, end))
        for end in ("minimum", "maximum")
    )
    x = np.random.default_rng(0).uniform(low, high, (3, 6, 37, len(low))).astype(np.float32)
    x = np.ascontiguousarray(np.moveaxis(x, -1, 1))
    bare = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    y, flags = bare.run(None, {"inputs": x})
    assert y.shape == (3, len(model.signature.outputs), 6, 37)
    assert np.isfinite(y).all()
    assert not flags.any()
    np.testing.assert_allclose(model.predict(x[1:2]), y[1:2], rtol=1e-4)
    assert model.predict(x[:0]).shape == (0, *y.shape[1:])
    x[1, :, 2, 3] = np.nan
    y, flags = model.run(x)
    assert np.argwhere(flags).tolist() == [[1, 2, 3]]
    assert np.argwhere(np.isnan(y[:, 0])).tolist() == [[1, 2, 3]]
    assert "lat, lon]" in cli("info", "run")


def test_contract(small, cli, tmp_path):
    cli("train", *small, "out=run")
    content = Path("run/model.onnx").read_bytes()
    model = zoo.load("run")
    signature = model.signature
    low, high = (
        np.array(get_column_statistics(signature.inputs, end)) for end in ("minimum", "maximum")
    )
    x = np.random.default_rng(0).uniform(low, high, (700, len(low))).astype(np.float32)

    check_run_folder(cli, content, signature, tmp_path)

    # Bare ONNX Runtime gives our answer, for any number and order of rows.
    bare = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    y, flags = bare.run(None, {bare.get_inputs()[0].name: x})
    assert bare.get_outputs()[0].shape[1] == y.shape[1] == count_columns(signature.outputs)
    assert y.dtype == np.float32
    assert np.isfinite(y).all()
    assert not flags.any()
    assert (y.std(axis=0, dtype=float) > 0).any()
    tolerance = 1e-4 * np.abs(y).max(axis=0)
    assert (np.abs(model.predict(x[::-1])[::-1] - y) <= tolerance).all()
    assert (np.abs(model.predict(x[5:6]) - y[5:6]) <= tolerance).all()
    assert model.predict(x[:0]).shape == (0, y.shape[1])

    # Names, not positions.
    named = {
        v.name: (("row", v.dimension), x[:, span]) if v.dimension else ("row", x[:, span.start])
        for v, span in iter_column_slices(signature.inputs)
    }
    last = model.predict(xr.Dataset(dict(reversed(named.items()))))[signature.outputs[-1].name]
    np.testing.assert_array_equal(last.values.reshape(len(x), -1)[:, -1], model.predict(x)[:, -1])

    # Guards.
    x[1, 0], x[2, -1], x[3, 0] = np.nan, np.inf, 2 * high[0]
    guarded, flags = model.run(x[:5])
    assert flags.tolist() == [False, True, True, True, False]
    assert np.isnan(guarded[1:3]).all()
    assert np.isfinite(guarded[[0, 3, 4]]).all()


@pytest.mark.parametrize("model", ["forest", "boosting", "mlp"])
def test_the_same_seed_gives_the_same_file(model, table, cli, monkeypatch, tmp_path):
    settings = {"forest": "model.trees=4", "boosting": "model.feature_fraction=0.5"}
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        monkeypatch.setenv("ZOO_CACHE", str(tmp_path / f"cache-{out}"))
        setting = settings.get(model, "recipe.epochs=2")
        cli(*table, f"model={model}", setting, f"seed={seed}", f"out={out}")
    assert Path("a/model.onnx").read_bytes() == Path("b/model.onnx").read_bytes()
    assert cli.metrics("a")["test/o3/rmse"] != cli.metrics("c")["test/o3/rmse"]


@pytest.mark.parametrize(
    ("model", "least"), [("linear", 0.8), ("forest", 0.97), ("boosting", 0.97), ("mlp", 0.97)]
)
def test_skill_does_not_depend_on_units(model, least, air, cli):
    plain = air.assign(no2=air.no2 * 1e12, o3=air.o3 / 1e16)
    extreme = air.assign(t=air.t * 1e14, o3=air.o3 * 1e-28)
    scores = []
    for name, dataset in {"real": air, "plain": plain, "extreme": extreme}.items():
        dataset.to_netcdf(f"{name}.nc")
        data = f"data.path={name}.nc", "data.inputs=[t,no2]", "data.targets=[o3]"
        cli("train", "experiment=table", *data, f"model={model}", "recipe.epochs=6", f"out={name}")
        scores.append(cli.metrics(name)["test/o3/r2"])
    assert min(scores) > least
    assert max(scores) - min(scores) < 2e-3
