import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import xarray as xr

import zoo
from zoo.catalog.reference import get_reference
from zoo.runtime.rows import NETCDF_FILL_VALUE


@pytest.fixture
def model(forest_run):
    return zoo.load(forest_run)


def test_predict_preserves_dataset_dimensions_and_sets_units(model, air):
    result = model.predict(air)
    assert result.o3.dims == air.o3.dims
    assert result.o3.units == "molec/cm2"
    xr.testing.assert_equal(result.coords.to_dataset(), air.coords.to_dataset())
    assert float(abs(result.o3 - air.o3).mean() / air.o3.std()) < 0.1


def test_units_and_dimension_order_are_converted(model, air):
    converted = air.assign(
        t=(air.t - 273.15).assign_attrs(units="C"),
        no2=(air.no2 * 1e9).assign_attrs(units="ppb").transpose("lon", "time", "lat", "lev"),
    )
    assert (model.predict(converted).o3 == model.predict(air).o3).mean() > 0.999


def test_dataframe_columns_are_matched_by_name(model, air):
    frame = air.to_dataframe()
    result = model.predict(frame[["no2", "albedo", "t"]])
    assert result.index.equals(frame.index)
    np.testing.assert_array_equal(result.o3, model.predict(frame[["t", "no2"]].to_numpy())[:, 0])


def test_masked_and_fill_values_give_nan(model, air):
    x = np.ma.masked_array([[280, 2e-12], [280, 2e-12]], mask=[[0, 0], [0, 1]])
    assert np.isnan(model.predict(x)[:, 0]).tolist() == [False, True]
    air.t[0, 0, 0, 0] = NETCDF_FILL_VALUE
    assert int(model.predict(air).o3.isnull().sum()) == 1


def test_errors_name_invalid_inputs(model, air):
    with pytest.raises(zoo.UserError, match=r"'no2'.*Did you mean 'NO2'"):
        model.predict(air.rename(no2="NO2"))
    with pytest.raises(zoo.UserError, match=r"\[rows, 2\], not \[2, 3\].*t, no2"):
        model.predict(np.ones((2, 3)))
    with pytest.raises(zoo.UserError, match="'t' is in 'Pa'"):
        model.predict(air.assign(t=air.t.assign_attrs(units="Pa")))


def test_levels_are_matched_by_their_coordinate(table, air, cli):
    cli(*table, "data.inputs=[t,no2,albedo]", "data.level_dim=lev", "model=linear", "out=run")
    model = zoo.load("run")
    assert [(variable.name, variable.size) for variable in model.signature.inputs] == [
        ("t", 3),
        ("no2", 3),
        ("albedo", 1),
    ]
    expected = model.predict(air)
    assert float(abs(expected.pan - air.pan).mean() / air.pan.std()) < 0.2
    shuffled = model.predict(air.isel(lev=[2, 0, 1]))
    xr.testing.assert_equal(shuffled, expected.isel(lev=[2, 0, 1]))
    in_pascals = air.assign_coords(lev=("lev", [1e5, 85e3, 5e4], {"units": "Pa"}))
    np.testing.assert_array_equal(model.predict(in_pascals).pan, expected.pan)
    with pytest.raises(zoo.UserError, match=r"trained on lev = 1000\.0, 850\.0, 500\.0"):
        model.predict(air.assign_coords(lev=[1000, 700, 500]))
    with pytest.raises(zoo.UserError, match="needs 3 levels"):
        model.predict(air.isel(lev=[0, 1]))


def test_cuda_device_never_falls_back_to_cpu(forest_run):
    try:
        model = zoo.load(forest_run, device="cuda")
    except zoo.UserError as error:
        outcome = str(error)
    else:
        outcome = model._runner.session.get_providers()[0]
    assert outcome == "CUDAExecutionProvider" or "device=cuda was requested, but" in outcome


def test_truncated_foreign_and_newer_format_files_are_rejected(forest_run):
    Path("truncated.onnx").write_bytes((forest_run / "model.onnx").read_bytes()[:1000])
    with pytest.raises(zoo.UserError, match=r"cannot load truncated\.onnx"):
        zoo.load("truncated.onnx")
    graph = onnx.load(forest_run / "model.onnx")
    entry = graph.metadata_props[0]
    entry.value = json.dumps(json.loads(entry.value) | {"format_version": 2})
    onnx.save(graph, "future.onnx")
    with pytest.raises(zoo.UserError, match="Upgrade"):
        zoo.load("future.onnx")
    del graph.metadata_props[:]
    onnx.save(graph, "foreign.onnx")
    with pytest.raises(zoo.UserError, match="not one of the zoo's"):
        zoo.load("foreign.onnx")


@pytest.mark.parametrize("row_count", [0, 1, 4095, 4097, 20_001])
def test_outputs_are_independent_of_block_size_and_thread_count(row_count):
    single_threaded = zoo.load("chemistry-mlp", threads=1)
    multithreaded = zoo.load("chemistry-mlp", threads=3)
    reference = get_reference(single_threaded)
    indices = np.random.default_rng(0).integers(len(reference.inputs), size=row_count)
    x = reference.inputs[indices]
    x[::7, 2] = np.nan
    expected = np.where(np.isnan(x[:, 2:3]), np.nan, reference.outputs[indices])
    buffers = np.empty_like(expected), np.empty(row_count, bool)
    single_threaded.run_into(x, *buffers)
    for outputs, flags in (single_threaded.run(x), multithreaded.run(x), buffers):
        np.testing.assert_array_equal(np.isnan(outputs), np.isnan(expected))
        assert not (np.abs(outputs - expected) > reference.tolerance).any()
        np.testing.assert_array_equal(flags, reference.out_of_range[indices] | np.isnan(x[:, 2]))


def test_run_into_rejects_wrong_shape_dtype_or_layout():
    model = zoo.load("chemistry-mlp")
    x = np.ones((5, 79), np.float32)
    valid_outputs = np.empty((5, 52), np.float32)
    for outputs in (
        valid_outputs[:4],
        valid_outputs.astype(float),
        np.asfortranarray(valid_outputs),
        valid_outputs.tolist(),
    ):
        with pytest.raises(zoo.UserError, match=r"float32 array \[5, 52\]"):
            model.run_into(x, outputs)
    with pytest.raises(zoo.UserError, match="x must be"):
        model.run_into(x.astype(float), valid_outputs)
    with pytest.raises(zoo.UserError, match="tf32"):
        zoo.load("chemistry-mlp", tf32=True)
