"""At the carbon monoxide paper's size: a window beside scikit-learn, and a month of fires.

    python benchmarks/reanalysis.py --out benchmarks/results/reanalysis-MACHINE.json

The data is synthetic: the twin's fields on 256 × 512 cells, with 60 months to train on. Linux only.
"""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr
from recording import get_peak_memory_bytes, in_fresh_process, parser_for, record

from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.config.run_spec import build_run_spec
from zoo.data.providers.layouts import write_copernicus
from zoo.systems.carbon_monoxide import twin

DEGREES, MOST_EPOCHS = 180 / 256, 6
FIRES = ("fire_mean", "fire_std", "fire_max")


def write_files(root):
    """The fires' monthly statistics are written as they are; only January 2014 has daily ones."""
    axes = twin.cell_centres(DEGREES)
    for year in range(2014, 2021):
        rng = np.random.default_rng(year)
        fire = twin.fire_level(rng, *axes)
        fields = twin.monthly_fields(rng, year, fire, *axes)
        named = {
            "co_control": fields["tcco"],
            "formaldehyde": fields["tchcho"],
            "tcco": fields["truth"],
        }
        named |= {
            name: fire * (1 + n * rng.lognormal(size=fire.shape)) for n, name in enumerate(FIRES)
        }
        months = np.arange(f"{year}-01", f"{year + 1}-01", dtype="datetime64[M]").astype(
            "datetime64[s]"
        )
        arrays = {name: (("time", "lat", "lon"), a.astype(np.float32)) for name, a in named.items()}
        xr.Dataset(arrays, {"time": months, "lat": axes[0], "lon": axes[1]}).to_netcdf(
            root / f"{year}.nc"
        )
    (root / "gfas").mkdir()
    daily = np.zeros((31, 1800, 3600), np.float32)
    daily[:, 600:1200:3, ::7] = 1e-9 * rng.random((31, 200, 515))
    ends = np.arange("2014-01-02", "2014-02-02", dtype="datetime64[D]").astype("datetime64[s]")
    members = {"data.nc": {"cofire": (daily, "kg m**-2 s**-1")}}
    write_copernicus(root / "gfas" / "2014.nc", members, ends, *twin.cell_centres(0.1))


def settings(root):
    words = [f"data.root={root}", "data.split.test_from=2020-01-01", "data.maps=none"]
    values = compose_config(["experiment=carbon_monoxide/paper", *words])
    values["data"] |= {"path": "20*.nc", "products": {}}
    return values


def window(root):
    """The whole run. Its training is timed from the files to the last epoch."""
    from zoo.workflows.train import train_run

    run, ends = build_run_spec(settings(root), root / "run", ""), []
    started = time.perf_counter()
    metrics = train_run(replace(run, on_epoch=lambda *_: ends.append(time.perf_counter())))
    rmse, rows = metrics["validation/tcco/rmse_unweighted"], metrics["train/rows"]
    return {"rmse": rmse, "rows": rows, "training_seconds": ends[-1] - started}


def fires(root):
    values = compose_config(["experiment=carbon_monoxide/paper", f"data.root={root}"])
    values["data"] |= {
        "inputs": list(FIRES[1:]),
        "targets": FIRES[0],
        "control": None,
        "grid": DEGREES,
    }
    assert build_component(values, "data").prepared()[FIRES[0]].sizes["time"] == 1
    return {}


def scikit_learn(root):
    """Each epoch's seconds so far and validation error, on rows that are ready in memory."""
    from sklearn.neural_network import MLPRegressor

    samples = build_component(settings(root), "data").samples()
    (x, y), (unseen, truth) = (samples.draw(split, None) for split in ("train", "validation"))
    x, unseen = (
        (rows - x.mean(axis=0, dtype=float)) / x.std(axis=0, dtype=float) for rows in (x, unseen)
    )
    x, mean, spread = x.astype(np.float32), float(y.mean(dtype=float)), float(y.std(dtype=float))
    model, seconds, epochs = MLPRegressor(hidden_layer_sizes=(100, 50), random_state=0), 0.0, []
    for _ in range(MOST_EPOCHS):
        started = time.perf_counter()
        model.partial_fit(x, (y[:, 0] - mean) / spread)
        seconds += time.perf_counter() - started
        error = mean + spread * model.predict(unseen) - truth[:, 0]
        epochs.append({"seconds": seconds, "rmse": float(np.sqrt(np.mean(error**2)))})
    return {"epochs": epochs}


def measure(step, root):
    """It needs a fresh process."""
    started = time.perf_counter()
    found = step(root)
    return found | {
        "seconds": time.perf_counter() - started,
        "peak_mib": get_peak_memory_bytes() / 2**20,
    }


def main():
    out = parser_for(__doc__).parse_args().out
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = f"{scratch}/.cache"
        in_fresh_process(write_files, Path(scratch))
        for step in (window, fires, scikit_learn):
            results[step.__name__] = found = in_fresh_process(measure, step, Path(scratch))
            print(step.__name__, found, flush=True)
    record(out, results, "torch", "scikit-learn")


if __name__ == "__main__":
    main()
