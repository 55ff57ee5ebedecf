"""Predicting works where no training or physics library is installed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import zoo
from zoo.catalog.reference import get_reference
from zoo.core.signature import iter_column_slices

FIXTURES = Path(__file__).parents[1] / "compatibility" / "format_1"
ABSENT = """
    torch torchmetrics pytorch_lightning lightning_fabric tensorboard sklearn scikit_learn skl2onnx
    onnx onnx_ir onnxscript optuna musica uv hydra omegaconf
"""


@pytest.fixture(scope="module")
def run_minimal_zoo(tmp_path_factory):
    """Run `zoo` with a copy of site-packages that has neither those modules nor their metadata."""
    site_packages = tmp_path_factory.mktemp("site-packages")
    for path in Path(np.__file__).parents[1].iterdir():
        if path.name.partition("-")[0].lower() not in ABSENT.split():
            (site_packages / path.name).symlink_to(path)
    paths = [str(Path(zoo.__file__).parents[1]), str(site_packages)]
    program = (
        f"import importlib.util, sys; sys.path += {paths!r};"
        "assert not importlib.util.find_spec('torch');"
        "from zoo.cli.main import main; sys.exit(main())"
    )
    return lambda *arguments: subprocess.run(
        [sys.executable, "-I", "-S", "-c", program, *arguments], check=True
    )


@pytest.mark.parametrize(
    ("name", "files"), [("table_run", "stations.csv"), ("grid_run", "products")]
)
def test_tables_and_raw_grids_are_predicted(run_minimal_zoo, name, files):
    run_minimal_zoo(
        "predict", FIXTURES / "stored" / name, FIXTURES / "inputs" / files, "--out", "y.nc"
    )
    expected = xr.load_dataset(FIXTURES / "expected" / f"{name}.nc")
    xr.testing.assert_allclose(xr.load_dataset("y.nc"), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("name", ["chemistry-mlp", "radiation-best"])
def test_emulators_are_predicted(run_minimal_zoo, name, cli):
    model = zoo.load(name)
    inputs, dataset = get_reference(model).inputs, xr.Dataset()
    for variable, columns in iter_column_slices(model.signature.inputs):
        dims = ("row", variable.dimension) if variable.dimension else ("row",)
        dataset[variable.name] = dims, inputs[:, columns].squeeze(), {"units": variable.units}
    dataset.to_netcdf("x.nc")
    run_minimal_zoo("predict", name, "x.nc", "--out", "actual.nc")
    cli("predict", name, "x.nc", "--out", "expected.nc")
    xr.testing.assert_equal(xr.load_dataset("actual.nc"), xr.load_dataset("expected.nc"))
