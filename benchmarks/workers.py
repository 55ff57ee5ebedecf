"""Fit the paper's forests, one for each species, on one single-threaded Dask worker and on two.

    python benchmarks/workers.py --out benchmarks/results/workers-MACHINE.json

The cluster's start is timed apart. The rows are real chemistry, from small idealised worlds.
"""

import os
import tempfile
import time

import numpy as np
import torch
from recording import parser_for, record

from zoo.config.components import build_component
from zoo.config.composition import compose_config
from zoo.models.scaling import Scaled
from zoo.parallel.clusters import Local
from zoo.parallel.executor import use_cluster
from zoo.training.estimators import fit_estimators

WORLDS = ["data.grid={lon:6,lat:4,levels:4}", "data.days=1", "data.spin_up_days=0.25"]
ROWS = 20_000


def main():
    out = parser_for(__doc__).parse_args().out
    values = compose_config(["experiment=chemistry/paper", *WORLDS, "data.every=1"])
    data, settings, forest = (build_component(values, g) for g in ("data", "transform", "model"))
    samples = data.samples()
    rows = samples.draw("train", ROWS)
    few = samples.draw("train", 200)
    x, y = map(torch.from_numpy, rows)
    transform = settings.build(*samples.described[:2], x, y)
    transform = Scaled(transform, forest.scaling(transform.features(x)), x, y)
    unseen = transform.features(torch.from_numpy(samples.draw("test", 1000).x)).numpy()
    start_s, seconds, predictions = {}, {}, {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as cache, use_cluster(Local(workers=workers)):
            os.environ["ZOO_CACHE"] = cache
            started = time.perf_counter()
            # A few rows, so that every worker has started and made its imports.
            fit_estimators(forest.model_copy(update={"trees": 1}), transform, few, seed=0)
            start_s[workers], started = time.perf_counter() - started, time.perf_counter()
            fitted = fit_estimators(forest, transform, rows, seed=0)
            seconds[workers] = time.perf_counter() - started
            predictions[workers] = [stored.load().predict(unseen) for stored in fitted]
        print(f"{workers} workers: {len(fitted)} forests in {seconds[workers]:.1f} s")
    results = {
        "forests": len(fitted),
        "rows": len(rows.x),
        "start_s": start_s,
        "seconds": seconds,
        "speedup": seconds[1] / seconds[2],
        "identical": bool(np.array_equal(predictions[1], predictions[2])),
    }
    print(results)
    record(out, results, "scikit-learn", "distributed")


if __name__ == "__main__":
    main()
