"""Both radiation emulators on the same columns: their errors, their speed, and in the host.

    python benchmarks/radiation.py REAL_FILE... --out benchmarks/results/radiation-MACHINE.json

The generated columns are of July, which both models know, and from a seed that neither has met.
"""

import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from recording import parser_for, record

import zoo
from zoo.systems.radiation.climt.environment import CLIMT_VERSION
from zoo.systems.radiation.columns import INPUTS
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.task import RadiationTask
from zoo.workflows.evaluate import evaluate_files

MODELS, COLUMNS, SEEDS = ("radiation-mlp", "radiation-best"), 2000, (0, 2, 3)
ERRORS = [f"{band}/{kind}/rmse" for band in ("lw", "sw") for kind in ("heating_rate", "flux")]
COUPLED = [f"{name}/rmse" for name in ("lw/flux", "sw/flux", "skin_temperature", "rain")]
TASK = RadiationTask()


def offline(models, files, folder):
    columns = generate(np.random.default_rng([7, 7, 7, 7]), COLUMNS, [7])
    arrays = {
        v.name: (("column", v.dimension)[: 1 + bool(v.dimension)], columns[v.name]) for v in INPUTS
    }
    xr.Dataset(arrays).to_netcdf(folder / "generated.nc")
    results = {}
    for file in (folder / "generated.nc", *files):
        for name, model in models.items():
            found = evaluate_files(model, TASK, [str(file)], TASK.file_settings(), folder)
            results[f"{file.name}: {name}"] = {key: found[key] for key in ERRORS}
    return results


def coupled(models, folder):
    results = {}
    for seed in SEEDS:
        for name, model in models.items():
            found = TASK.simulate(model, 7, seed, TASK.host_settings(race=False), folder)
            for label, prefix in ((name, ""), ("floor", "noise_floor/"), ("hourly", "rare_calls/")):
                results[f"seed {seed}: {label}"] = {key: found[prefix + key] for key in COUPLED}
    long = TASK.host_settings(race=False, baselines=False)
    results["90 days"] = TASK.simulate(models[MODELS[-1]], 90, SEEDS[0], long, folder)
    return results


def main():
    parser = parser_for(__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    models = {name: zoo.load(name, threads=1) for name in MODELS}
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "offline": offline(models, arguments.files, Path(scratch)),
            "coupled": coupled(models, Path(scratch)),
        }
    results["speed"] = {
        f"{name}, race {n}": TASK.race(model).metrics()
        for n in range(3)
        for name, model in models.items()
    }
    for part in results.values():
        for label, found in part.items():
            print(label, {key: float(f"{value:.3g}") for key, value in found.items()})
    record(arguments.out, results | {"climt_version": CLIMT_VERSION})


if __name__ == "__main__":
    main()
