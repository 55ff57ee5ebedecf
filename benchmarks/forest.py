"""Race fitted forests through the zoo, scikit-learn and plain skl2onnx.

    python benchmarks/forest.py --out benchmarks/results/forest-MACHINE.json

The ozone forest learns a tendency in the demo's worlds, and is timed on rows from other worlds.
The rest learn random functions of independent inputs, whose rows share no order or structure.
"""

import itertools
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import psutil
from recording import get_peak_memory_bytes, in_fresh_process, parser_for, record
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

import zoo
from zoo.runtime.timing import race, time_call

MOST_ROWS, THREADS = 65536, (1, 2)
FILES = {"zoo": "zoo.onnx", "skl2onnx": "plain.onnx", "scikit-learn": "forest.joblib"}
PAUSE = 0.04  # lets idle threads stop spinning before the next runner


def ozone():
    """The forest, some of its training rows, and unseen rows in a host's order."""
    from zoo.systems.chemistry.world.grid import Grid
    from zoo.systems.chemistry.worlds import Worlds

    grid = Grid(lon=8, lat=4, levels=5)
    samples = Worlds(targets=["O3"], grid=grid, days=2.5, train_worlds=9, test_worlds=9).samples()
    x, y = samples.draw("train", 50_000)
    # scikit-learn cannot split values as small as mixing ratios.
    scale = (1e6 / np.abs(x).max(axis=0)).astype(np.float32)
    forest = RandomForestRegressor(30, max_leaf_nodes=10_000, max_features=0.25, random_state=0)
    forest.set_params(n_jobs=-1).fit(x * scale, 1e12 * y.ravel())
    return forest, x[:1000] * scale, samples.draw("test", None).x[:MOST_ROWS] * scale


def on_random_rows(forest, rows, features, targets=1):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (rows + MOST_ROWS, features)).astype(np.float32)
    weights = random.normal(size=(features, 8)), random.normal(size=(8, targets))
    y = np.tanh(x[:rows] @ weights[0]) @ weights[1] + random.normal(0, 0.1, (rows, targets))
    forest.set_params(n_jobs=-1, random_state=0).fit(x[:rows], y.squeeze())
    return forest, x[:1000], x[rows:]


# For each: how to fit it, and the batch sizes to time.
FORESTS = {
    "ozone": (ozone, (1, 64, 8192, MOST_ROWS)),
    "deep": (partial(on_random_rows, ExtraTreesRegressor(40), 6000, 16), (64, MOST_ROWS)),
    "shallow": (
        partial(on_random_rows, RandomForestRegressor(60, max_depth=8), 4000, 10),
        (64, MOST_ROWS),
    ),
    "three_targets": (
        partial(on_random_rows, RandomForestRegressor(30), 4000, 9, 3),
        (64, MOST_ROWS),
    ),
}


def export(name, forest, example, path):
    if name == "zoo":
        zoo.to_onnx(forest, example, path)
    elif name == "skl2onnx":
        import skl2onnx

        path.write_bytes(skl2onnx.to_onnx(forest, example[:1]).SerializeToString())
    else:
        joblib.dump(forest, path)


def load(name, path, threads):
    """A function from rows to predictions."""
    if name == "zoo":
        return zoo.load(path, threads=threads).predict
    if name == "scikit-learn":
        return joblib.load(path).set_params(n_jobs=threads).predict
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # skl2onnx declares one target, and every call would warn
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda rows: session.run(None, {"X": rows})[0]


def openvino_verdict(path):
    sys.modules["openvino_telemetry"] = None  # so that it reports no usage to its makers
    import openvino

    try:
        openvino.Core().compile_model(path, "CPU")
    except RuntimeError as error:
        reasons = [line for line in str(error).splitlines() if "TreeEnsemble" in line]
        return f"cannot run it: {(reasons or [str(error)])[-1].strip(' -')}"
    return "loads it, and should join this race"


def footprint(name, path):
    """Load time and added memory, once the libraries are imported. It needs a fresh process."""
    import zoo.runtime.model  # noqa: F401

    before, runners = psutil.Process().memory_info().rss, []
    load_s = time_call(lambda: runners.append(load(name, path, 1)))
    loaded = psutil.Process().memory_info().rss - before
    runners[0](np.load(path.with_name("rows.npy")))
    return {
        "load_s": load_s,
        "loaded_mb": loaded / 1e6,
        "peak_mb": (get_peak_memory_bytes() - before) / 1e6,
    }


def on_fresh_rows(predict, unseen, rows):
    """A call that takes the next rows each time: a processor learns the branches of repeats."""
    batches = itertools.cycle(unseen.reshape(-1, rows, unseen.shape[1]))
    return lambda: predict(next(batches))


def timings(folder, unseen, sizes):
    for threads in THREADS:
        runners = {name: load(name, folder / file, threads) for name, file in FILES.items()}
        for rows in sizes:
            calls = {name: on_fresh_rows(run, unseen, rows) for name, run in runners.items()}
            times = race(calls, seconds=0.2, turns=5, pause=PAUSE)
            ratio = min(times[peer].median for peer in FILES if peer != "zoo") / times["zoo"].median
            shown = "  ".join(f"{name} {1e3 * t.median:8.3f} ms" for name, t in times.items())
            print(f"  {threads} threads {rows:6} rows  {shown}  {ratio:.2f}× the faster peer")
            seconds = {name: asdict(found) for name, found in times.items()}
            yield {"threads": threads, "rows": rows, "seconds": seconds, "speedup": ratio}


def measure(fit, sizes, folder, *, with_footprint):
    forest, example, unseen = fit()
    np.save(folder / "rows.npy", unseen)
    expected, files = forest.predict(unseen).ravel(), {}
    for name, file in FILES.items():
        path = folder / file
        export(name, ExtraTreesRegressor(1).fit(example, example[:, 0]), example, path)  # warm-up
        files[name] = {
            "export_s": time_call(partial(export, name, forest, example, path)),
            "file_mb": path.stat().st_size / 1e6,
        }
        error = np.abs(load(name, path, max(THREADS))(unseen).ravel() - expected).max()
        files[name]["largest_error"] = float(error / expected.std())
        files[name] |= in_fresh_process(footprint, name, path) if with_footprint else {}
        print(f"  {name:13}", "  ".join(f"{key} {value:.3g}" for key, value in files[name].items()))
    return {
        "inputs": forest.n_features_in_,
        "targets": forest.n_outputs_,
        "leaves": [int(tree.get_n_leaves()) for tree in forest.estimators_],
        "files": files,
        "timings": list(timings(folder, unseen, sizes)),
    }


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--forests", nargs="+", choices=FORESTS, default=list(FORESTS))
    arguments = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in arguments.forests:
            print(name)
            results[name] = measure(*FORESTS[name], folder, with_footprint=name == "ozone")
        verdicts = {name: openvino_verdict(folder / FILES[name]) for name in ("zoo", "skl2onnx")}
    for name, verdict in verdicts.items():
        print(f"Given the file from {name}, OpenVINO {verdict}")
    results = {"forests": results, "openvino": verdicts}
    record(arguments.out, results, "scikit-learn", "skl2onnx", "openvino")


if __name__ == "__main__":
    main()
