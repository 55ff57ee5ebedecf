"""Prepare full-size global OMI days for South Asia: time, peak memory and bytes read. Linux only.

    python benchmarks/preparation.py --out benchmarks/results/preparation-MACHINE.json

The days are synthetic, in OMHCHOd's layout, and rotate over 32 copies of one file: HDF5 would share
its cache among links to a single one. The peer is the script that one would write with xarray,
taking one day at a time.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np
import psutil
import xarray as xr
from recording import get_peak_memory_bytes, in_fresh_process, parser_for, record

from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.data.providers.layouts import omi_name, write_omi

DAYS, COPIES, FIRST = (32, 365), 32, np.datetime64("2005-01-01")


def write_days(folder):
    rng, shape = np.random.default_rng(0), (1800, 3600)
    amount = np.where(rng.random(shape) < 0.4, np.nan, rng.normal(1e16, 8e15, shape))
    axes = np.arange(1800) / 10 - 89.95, np.arange(3600) / 10 - 179.95
    flag = (rng.random(shape) < 0.1).astype(np.int8)
    file = write_omi(folder, FIRST, axes, amount, amount * 0 + rng.uniform(2e15, 9e15, shape), flag)
    with netCDF4.Dataset(file, "a") as opened:
        opened.delncattr("RangeBeginningDate")  # so that each link's name gives its day
    copies = [shutil.copy(file, folder / f"copy{number}") for number in range(COPIES)]
    for count in DAYS:
        (folder / str(count)).mkdir()
        for day in range(count):
            os.link(copies[day % COPIES], folder / str(count) / omi_name(FIRST + day))
    return file.stat().st_size


def with_zoo(folder):
    values = compose_config(["experiment=formaldehyde/paper", "data.inputs=[lat]"])
    values["data"]["root"] = str(folder)
    return build_component(values, "data").prepared()["hcho"]


def with_xarray(folder):
    """With interpolation in place of conservative regridding, which xarray lacks."""
    days = []
    for file in sorted(folder.iterdir()):
        with xr.open_datatree(file) as tree:
            box = tree.sel(latitude=slice(4.8, 40.2), longitude=slice(59.8, 100.2))
            data = box["key_science_data"].to_dataset().load()
            good = (data.column_amount >= 0) & (data.column_amount >= data.column_uncertainty)
            kept = data.column_amount.where(good & (box["qa_statistics/data_quality_flag"] == 0))
            days.append(
                kept.interp(latitude=np.linspace(5, 40, 141), longitude=np.linspace(60, 100, 161))
            )
    return xr.concat(days, "time")


def measure(name, folder):
    """It needs a fresh process, with an empty cache."""
    me, started = psutil.Process(), time.perf_counter()
    before = me.io_counters().read_chars
    maps = {"zoo": with_zoo, "xarray": with_xarray}[name](folder)
    seconds = time.perf_counter() - started
    assert maps.shape == (int(folder.name), 141, 161)
    family = [me, *me.children(recursive=True)]
    return {
        "seconds": seconds,
        "peak_mib": sum(get_peak_memory_bytes(process.pid) for process in family) / 2**20,
        "read_mb": (sum(process.io_counters().read_chars for process in family) - before) / 1e6,
    }


def main():
    out = parser_for(__doc__).parse_args().out
    timings = []
    with tempfile.TemporaryDirectory() as scratch:
        size = write_days(Path(scratch))
        for days in DAYS:
            for name in ("zoo", "xarray"):
                os.environ["ZOO_CACHE"] = f"{scratch}/cache{days}"
                found = in_fresh_process(measure, name, Path(scratch, str(days)))
                timings.append({"route": name, "days": days, **found})
                print(
                    f"{name:7}{days:4} days ", "  ".join(f"{k} {v:.4g}" for k, v in found.items())
                )
    record(out, {"file_mb": size / 1e6, "timings": timings}, "xarray", "netcdf4")


if __name__ == "__main__":
    main()
