"""Time the commands end to end, each in a new process with an empty cache, as a user runs them.

    python benchmarks/commands.py --out benchmarks/results/commands-MACHINE.json

The tables and maps are synthetic. Each command runs once, so the times include all its imports.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import xarray as xr
from recording import parser_for, record

ROWS = {"small": 1_000, "large": 5_000_000}
DAYS = {"small": 30, "large": 365}
FORMATS, STATIONS = ("nc", "csv", "parquet"), 100
TABLE = "experiment=table data.inputs=[t,no2,wind,sun] data.targets=[o3]"
GRID = "experiment=grid data.inputs=[t,no2] data.targets=[o3]"


def fields(shape):
    rng = np.random.default_rng(0)
    t, no2 = rng.normal(290, 10, shape), rng.lognormal(2, 0.7, shape)
    wind, sun = rng.gamma(2, 2, shape), rng.uniform(0, 900, shape)
    o3 = 30 + 0.8 * (t - 290) + 0.02 * sun - 4 * np.log(no2) + rng.normal(size=shape)
    values = {"t": t, "no2": no2, "wind": wind, "sun": sun, "o3": o3}
    return {name: array.round(3).astype(np.float32) for name, array in values.items()}


def write_tables(folder, size):
    shape = ROWS[size] // STATIONS, STATIONS
    coords = {
        "time": pd.date_range("2015-01-01", periods=shape[0], freq="h"),
        "station": [f"S{number:03}" for number in range(STATIONS)],
    }
    table = xr.Dataset({name: (list(coords), a) for name, a in fields(shape).items()}, coords)
    table.to_netcdf(folder / f"{size}.nc")
    frame = table.to_dataframe().reset_index()
    frame.to_parquet(folder / f"{size}.parquet")
    pyarrow.csv.write_csv(pyarrow.table(frame), folder / f"{size}.csv")


def write_maps(folder, size):
    coords = {
        "time": pd.date_range("2015-01-01", periods=DAYS[size]),
        "lat": np.arange(0, 45, 0.5),
        "lon": np.arange(50, 110, 0.5),
    }
    values = fields([len(axis) for axis in coords.values()])
    maps = xr.Dataset({name: (list(coords), values[name]) for name in ("t", "no2", "o3")}, coords)
    maps.to_netcdf(folder / f"{size}-maps.nc")


def commands():
    """Each with its exit status. The first runs give the models that the rest use."""
    for model in ("linear", "forest", "mlp"):
        yield f"train {TABLE} data.path=small.nc model={model} out={model}", 0
    yield f"train {GRID} data.path=small-maps.nc model=srcnn recipe.epochs=2 out=srcnn", 0
    yield f"train {TABLE} data.path=small.nc data.targets=[misspelt] out=refused", 2
    for size in ROWS:
        for model, file in [
            *(("mlp", f"{size}.{f}") for f in FORMATS),
            ("srcnn", f"{size}-maps.nc"),
        ]:
            yield f"predict {model} {file} --out predicted-{file}.nc", 0
            yield f"evaluate {model} {file} --out scored-{file}", 0
    yield from ((words, 0) for words in ("--help", "list", "info chemistry-mlp", "train --help"))
    yield "simulate chemistry-mlp --days 1 --out simulated", 0


def measure(arguments, status, folder):
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"ZOO_CACHE": cache},
            stdout=output,
            stderr=output,
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = (
            time.perf_counter() - started,
            os.waitstatus_to_exitcode(ending),
        )
        if process.returncode != status:
            output.seek(0)
            sys.exit(f"{' '.join(arguments)} ended with {process.returncode}:\n{output.read()}")
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime}


def main():
    out = parser_for(__doc__).parse_args().out
    calls = {
        f"zoo {words}": (["-m", "zoo", *words.split()], status) for words, status in commands()
    }
    for size in DAYS:
        code = f"import zoo; zoo.open_dataset('{size}-maps.nc').load()"
        calls[code] = ["-c", code], 0
    timings = []
    with tempfile.TemporaryDirectory() as scratch:
        for size in ROWS:
            write_tables(Path(scratch), size)
            write_maps(Path(scratch), size)
        for name, (arguments, status) in calls.items():
            timings.append({"command": name, **measure(arguments, status, scratch)})
            print("{seconds:6.2f} s {cpu_seconds:6.2f} s of CPU  {command}".format(**timings[-1]))
    results = {"rows": ROWS, "days": DAYS, "timings": timings}
    record(out, results, "xarray", "pandas", "torch", "pytorch-lightning", "scikit-learn")


if __name__ == "__main__":
    main()
