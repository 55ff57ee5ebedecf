import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import settings

from zoo.cli.main import main
from zoo.core.errors import UserError
from zoo.systems.radiation.climt.environment import INTERPRETER_VARIABLE, prepare_interpreter
from zoo.systems.radiation.rrtmg import RRTMG

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def need(available, reason):
    """Skip on a machine that lacks something. CI must lack nothing."""
    if not available:
        (pytest.fail if os.environ.get("CI") and SHARED_DATA.is_dir() else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("ZOO_REGISTRY", raising=False)
        yield


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared_data():
    need(SHARED_DATA.is_dir(), "needs the real data files in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def compiled_climt(_private_cache):
    """The interpreter that has climt. Tests with a cache of their own use it too."""
    try:
        interpreter = prepare_interpreter()
    except UserError as error:
        need(False, str(error))
    probe = [interpreter, "-I", "-c", "import climt; print(climt.has_fortran_extensions())"]
    need("True" in subprocess.check_output(probe, text=True), "needs climt's compiled wheels")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(INTERPRETER_VARIABLE, str(interpreter))
        yield interpreter


@pytest.fixture
def rrtmg(compiled_climt):
    return RRTMG()


def make_air(seed=0, times=40):
    """Synthetic fields with real magnitudes, and a different length on every axis."""
    rng = np.random.default_rng(seed)
    dims, shape = ("time", "lev", "lat", "lon"), (times, 3, 4, 5)
    t = 280 + 10 * rng.normal(size=shape)
    no2 = 1e-12 * rng.uniform(1, 9, shape)
    return xr.Dataset(
        {
            "t": (dims, t, {"units": "K"}),
            "no2": (dims, no2, {"units": "mol mol-1"}),
            "o3": (dims, 1e16 * (t / 20 + np.sin(no2 / 3e-12)), {"units": "molec/cm2"}),
            "pan": (dims, no2 * (1 + (t - 280) / 100), {"units": "mol mol-1"}),
            "albedo": (dims[2:], rng.random(shape[2:]), {"units": "1"}),
        },
        coords={
            "time": pd.date_range("2020-01-01", periods=times),
            "lev": ("lev", [1000.0, 850.0, 500.0], {"units": "hPa"}),
            "lat": np.linspace(-30, 30, 4),
            "lon": np.linspace(0, 40, 5),
        },
    )


@pytest.fixture
def air():
    return make_air()


@pytest.fixture(scope="session")
def air_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "air.nc"
    make_air().to_netcdf(path)
    return path


@pytest.fixture(scope="session")
def table(air_file):
    """The arguments that train on `air_file`."""
    data = [f"data.path={air_file}", "data.inputs=[t,no2]", "data.targets=[o3,pan]"]
    return ["train", "experiment=table", *data]


@pytest.fixture(scope="session")
def forest_run(table, tmp_path_factory, _private_cache):
    out = tmp_path_factory.mktemp("runs") / "forest"
    assert main([*table, "model=forest", "model.trees=8", f"out={out}"]) == 0
    return out


@dataclass
class Command:
    capsys: pytest.CaptureFixture

    def __call__(self, *arguments):
        """Run `zoo`, and return what it printed."""
        status = main(list(map(str, arguments)))
        printed = self.capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    def refuses(self, *arguments):
        """Run `zoo`, and return its complaint."""
        assert main(list(map(str, arguments))) == 2
        return self.capsys.readouterr().err.rpartition("zoo: ")[2]

    @staticmethod
    def metrics(folder):
        return json.loads(Path(folder, "metrics.json").read_text())


@pytest.fixture
def cli(capsys):
    return Command(capsys)


@pytest.fixture(scope="session")
def browser():
    from selenium import webdriver

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    need(chromium and driver, "needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("headless", "disable-gpu", "disable-background-networking", "no-first-run"):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="session")
def write_geos_chem():
    """Synthetic collections in GEOS-Chem's layout, one file an hour. Ozone gains 1% of the NO2."""

    def write(folder, method="instantaneous"):
        rng, dims, shape = np.random.default_rng(0), ("time", "lev", "lat", "lon"), (1, 4, 5, 6)
        for hour in range(12):
            density = rng.uniform(0.6, 1.2, shape)
            per_ppb = 1e-9 * density / 28.9644e-3 * 6.02214076e17
            before = {name: rng.uniform(1, 40, shape) * per_ppb for name in ("O3", "NO", "NO2")}
            after = {"O3": before["O3"] + 0.01 * before["NO2"], "NO": 1.02 * before["NO"]}
            after["NO2"] = 0.99 * before["NO2"]
            collections = {
                "ConcBeforeChem": {
                    f"ConcBeforeChem_{n}": (v, "molec cm-3") for n, v in before.items()
                },
                "ConcAfterChem": {
                    f"ConcAfterChem_{n}": (v, "molec cm-3") for n, v in after.items()
                },
                "JValues": {
                    n: (1e-2 * rng.random(shape), "s-1") for n in ("Jval_NO2", "JvalO3O1D")
                },
                "StateMet": {
                    "Met_T": (rng.uniform(230, 300, shape), "K"),
                    "Met_PMID": (rng.uniform(300, 1000, shape), "hPa"),
                    "Met_AIRDEN": (density, "kg m-3"),
                    "Met_AVGW": (0.01 * rng.random(shape), "vol vol-1"),
                    "Met_SUNCOSmid": (rng.random((1, 5, 6)), "1"),
                    "Met_TropLev": (np.full((1, 5, 6), 3.0), "1"),
                },
            }
            time = "time", [0.0], {"units": f"minutes since 2019-07-01 {hour:02}:00:00"}
            coords = {
                "time": time,
                "lev": [0.9925, 0.9, 0.7, 0.2],
                "lat": range(5),
                "lon": range(6),
            }
            for collection, fields in collections.items():
                variables = {
                    name: (
                        dims if values.ndim == 4 else ("time", "lat", "lon"),
                        values.astype(np.float32),
                        {"units": units, "averaging_method": method},
                    )
                    for name, (values, units) in fields.items()
                }
                dataset = xr.Dataset(variables | {"AREA": (dims[2:], np.ones((5, 6)))}, coords)
                dataset.to_netcdf(folder / f"GEOSChem.{collection}.20190701_{hour:02}00z.nc4")
        return folder

    return write
