"""Write one small example of every stored format, and the outputs expected from it.

    python -m tests.compatibility.write_fixtures RELEASE/.venv/bin/zoo tests/compatibility/format_N

The first argument is the `zoo` program of the release that defines the format. The inputs are
synthetic. A committed fixture directory is never written again.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tests.data.download_server import serve_downloads

TABLE = ["experiment=table", "data.path=inputs/stations.csv", "data.inputs=[t,no2]"]
TABLE += ["data.targets=[o3]", "data.units={t:K,no2:ppb,o3:ppb}"]
PROFILES = ["experiment=table", "data.path=inputs/profiles.nc", "data.inputs=[t,pressure]"]
PROFILES += ["data.targets=[pan]", "data.level_dim=lev", "model=mlp", "model.hidden=[8]"]
USER_CONFIGS = ["--config-dir", "inputs/conf"]
COMMANDS = {
    "table_run": ["train", *TABLE, "model.trees=4", "model.max_leaves=40"],
    "network_run": ["train", *PROFILES, "recipe.epochs=12"],
    "grid_run": ["train", *USER_CONFIGS, "experiment=products"],
    "search": ["search", *TABLE, "model=linear", "search.trials=3"],
    "study": ["study", "models", *USER_CONFIGS],
    "rolling_study": ["study", "rolling", *USER_CONFIGS],
    "unfinished_run": ["train", *PROFILES, "recipe.epochs=60", "recipe.patience=null"],
}
DOWNLOAD = ["download", "experiment=formaldehyde/paper", "data.root=stored/downloads"]
DOWNLOAD += ["data.start=2005-01-31", "data.end=2005-02-01"]
# For each name under expected/: a model, and the files that it is applied to.
MODELS = {
    "table_run": ["stored/table_run", "inputs/stations.csv"],
    "network_run": ["stored/network_run", "inputs/profiles.nc"],
    "grid_run": ["stored/grid_run", "inputs/products"],
    "search": ["stored/search", "inputs/stations.csv"],
    "study": ["stored/study/boosting", "inputs/stations.csv"],
    "rolling_study": ["stored/rolling_study/linear/models/2019.onnx", "inputs/monthly.nc"],
    "registry_version_1": ["ozone@1", "inputs/stations.csv"],
    "registry_version_2": ["ozone", "inputs/stations.csv"],
    "pulled": ["stored/pulled", "inputs/stations.csv"],
}
CONFIGS = {
    "experiment/products.yaml": """\
# @package _global_
defaults:
  - /experiment/grid
  - _self_

name: products
data:
  path: inputs/products
  inputs: [temperature, voc, lat]
  targets: [hcho]
  period: daily
  region: {south: 10, north: 14, west: 70, east: 76}
  boxes: {West: {south: 10, north: 14, west: 70, east: 72}}
  products:
    weather:
      variables: {temperature: t2m, voc: [ethane, propane]}
      hours: [6, 12]
    satellite:
      variables: {hcho: column_amount}
      keep: [quality == 0]
      shift_hours: -24
model: {hidden: [4, 4], kernels: [3, 1, 3]}
transform: {intervals: true}
recipe: {epochs: 4}
""",
    "study/models.yaml": f"""\
title: Two models
shared: {json.dumps(TABLE)}
runs:
  linear: [model=linear]
  boosting: [model=boosting, model.trees=10]
columns: {{Ozone R2: test/o3/r2, Trees: config/model.trees}}
""",
    "study/rolling.yaml": """\
title: A rolling correction
shared: [experiment=grid, data.path=inputs/monthly.nc, "data.inputs=[control,lat]",
  "data.targets=[co]", data.control=control, data.period=monthly]
runs:
  linear: [model=linear]
rolling: {years: 2}
""",
}


def write_inputs(directory):
    rng = np.random.default_rng(0)
    for name, text in CONFIGS.items():
        path = directory / "conf" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    t, no2 = rng.normal(285, 8, 200), rng.uniform(1, 40, 200)
    o3 = 40 + 0.8 * (t - 285) - 6 * np.log(no2) + rng.normal(size=200)
    table = pd.DataFrame({"t": t, "no2": no2, "o3": o3}).round(3)
    table.set_index(pd.date_range("2020-01-01", periods=200, name="time")).to_csv(
        directory / "stations.csv"
    )

    t, pressure = rng.normal(270, 10, (160, 3)), rng.normal(1e5, 900, 160)
    xr.Dataset(
        {
            "t": (("time", "lev"), t, {"units": "K"}),
            "pressure": ("time", pressure, {"units": "Pa"}),
            "pan": (("time", "lev"), 1e-12 * np.exp((270 - t) / 30), {"units": "mol mol-1"}),
        },
        {
            "time": pd.date_range("2020-01-01", periods=160),
            "lev": ("lev", [1000.0, 850.0, 500.0], {"units": "hPa"}),
        },
    ).to_netcdf(directory / "profiles.nc")

    (directory / "products").mkdir()
    times = pd.date_range("2021-01-01", periods=90 * 4, freq="6h")
    t2m = rng.normal(295, 4, (len(times), 3, 4))
    weather = {
        "t2m": (t2m, "K"),
        "ethane": (1e-6 * rng.random(t2m.shape), "kg m-2"),
        "propane": (1e-6 * rng.random(t2m.shape), "kg m-2"),
    }
    write_maps(directory / "products/weather.nc", weather, times, spacing=2)
    daily = t2m.reshape(90, 4, 3, 4)[:, 1:3].mean(axis=1).repeat(2, 1).repeat(2, 2)[:, :5, :7]
    satellite = {
        "column_amount": (1e16 * (daily - 270) / 25, "molec/cm2"),
        "quality": (rng.random(daily.shape) < 0.2, "1"),
    }
    days = pd.date_range("2021-01-02", periods=90)
    write_maps(directory / "products/satellite.nc", satellite, days, spacing=1)

    control = rng.uniform(5e-4, 1e-3, (36, 3, 4))
    co = 1.1 * control + 1e-5 * rng.normal(size=control.shape)
    months = pd.date_range("2017-01-01", periods=36, freq="MS")
    monthly = {"control": (control, "kg m-2"), "co": (co, "kg m-2")}
    write_maps(directory / "monthly.nc", monthly, months, spacing=2)


def write_maps(path, variables, times, spacing):
    """Write `variables`, which maps each name to ([time, lat, lon] values, units)."""
    dataset = xr.Dataset(
        {
            name: (("time", "lat", "lon"), values.astype(np.float32), {"units": units})
            for name, (values, units) in variables.items()
        }
    )
    latitudes = 10.0 + spacing * np.arange(dataset.sizes["lat"])
    longitudes = 70.0 + spacing * np.arange(dataset.sizes["lon"])
    dataset.assign_coords(time=times, lat=latitudes, lon=longitudes).to_netcdf(path)


def write_fixtures(program):
    """Fill the working directory, using the `zoo` executable at the path `program`."""

    def run_zoo(*arguments):
        return subprocess.check_output([program, *arguments], text=True)

    write_inputs(Path("inputs"))
    commands = {name: [*command, f"out=stored/{name}"] for name, command in COMMANDS.items()}
    for name, command in commands.items():
        if name != "unfinished_run":
            run_zoo(*command)

    with subprocess.Popen([program, *commands["unfinished_run"]]) as process:
        while not any(Path("stored/unfinished_run").glob("unfinished/checkpoints/*/last.ckpt")):
            time.sleep(0.01)
        process.kill()
    run_zoo(*COMMANDS["unfinished_run"], "out=uninterrupted")

    for run in ("table_run", "search"):
        run_zoo("publish", f"stored/{run}", "--name", "ozone", "--terms", "Synthetic data.")
    run_zoo("pull", "ozone@1", "--registry", "stored/registry", "--out", "stored/pulled")
    run_zoo(*DOWNLOAD)
    timing_options = ["--device", "cpu", "--batches", "1,64", "--seconds", "0.05"]
    run_zoo("bench", "ozone", "stored/network_run", *timing_options, "--out", "stored/bench.json")

    expected = Path("expected")
    for name, arguments in MODELS.items():
        run_zoo("predict", *arguments, "--out", expected / f"{name}.nc")
        run_zoo("evaluate", *arguments, "--out", f"scores/{name}")
        shutil.copy(f"scores/{name}/metrics.json", expected / f"{name}.json")
    shutil.copy("uninterrupted/metrics.json", expected / "unfinished_run.json")
    (expected / "download.txt").write_text(run_zoo(*DOWNLOAD, "--dry-run"))
    (expected / "bench.txt").write_text(
        run_zoo("bench", "--compare", "stored/bench.json", "--out", "comparison")
    )
    index = {"commands": commands | {"downloads": DOWNLOAD}, "models": MODELS}
    Path("index.json").write_text(json.dumps(index, indent=1) + "\n")


def main():
    program, output_directory = (Path(argument).absolute() for argument in sys.argv[1:])
    output_directory.mkdir()
    with tempfile.TemporaryDirectory() as work_directory, serve_downloads() as server:
        os.chdir(work_directory)
        os.environ |= server.environment | {"ZOO_CACHE": "cache", "ZOO_REGISTRY": "stored/registry"}
        write_fixtures(program)
        for name in ("inputs", "stored", "expected", "index.json"):
            shutil.move(name, output_directory)


if __name__ == "__main__":
    main()
