"""Race the papers' networks through the zoo, torch eager, plain ONNX export and OpenVINO.

    python benchmarks/networks.py --out benchmarks/results/networks-MACHINE.json

The networks have torch's initial weights, and the inputs are synthetic. Each MLP runs bare, and as
it would be deployed: between scalers, on physical magnitudes.
"""

import functools
import logging
import sys
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import xarray as xr
from recording import parser_for, record
from torch import nn

import zoo
from zoo.export.graph import Graph
from zoo.runtime.timing import race

sys.modules["openvino_telemetry"] = None  # so that OpenVINO reports no usage to its makers
import openvino  # noqa: E402

ROWS, THREADS = 65536, (1, 2)
PEAK_SHAPE = 384, 256
MLPS = {
    "193-90-42": ([193, 90, 42], nn.Tanh),
    "300-256-256-200": ([300, 256, 256, 200], nn.ReLU),
    "8-100-50-1": ([8, 100, 50, 1], nn.ReLU),
}


class Scaled(nn.Module):
    def __init__(self, network, inputs, outputs):
        super().__init__()
        self.network, self.spread = network, nn.Buffer(10 ** (12 * torch.rand(inputs) - 8))
        self.mean = nn.Buffer(20 * torch.rand(inputs) * self.spread)
        self.scale, self.offset = (nn.Buffer(torch.rand(outputs) + 0.5) for _ in range(2))

    def forward(self, x):
        return self.network((x - self.mean) / self.spread) * self.scale + self.offset


def cases():
    """Each name, module, its inputs, and the multiplications that they take."""
    torch.manual_seed(0)
    for name, (sizes, activation) in MLPS.items():
        layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), activation())]
        network, x = nn.Sequential(*layers[:-1]), torch.randn(ROWS, sizes[0])
        products = ROWS * sum(a * b for a, b in pairwise(sizes))
        scaled = Scaled(network, sizes[0], sizes[-1])
        yield name, network, x, products
        yield f"{name} scaled", scaled, scaled.mean + scaled.spread * x, products
    layers = nn.Conv2d(5, 64, 9, padding=4), nn.Conv2d(64, 32, 1), nn.Conv2d(32, 1, 5, padding=2)
    srcnn = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    for count in (1, 8):
        products = count * 141 * 161 * sum(layer.weight.numel() for layer in layers)
        yield f"SRCNN × {count}", srcnn, torch.randn(count, 5, 141, 161), products


def session_of(model, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def matrix_product():
    """A call that only multiplies, in the cache and on one thread: the fastest that a core gets."""
    rows, columns = PEAK_SHAPE
    a, b, graph = torch.randn(rows, columns), torch.randn(columns, columns), Graph(columns)
    model = graph.finish(graph.add("MatMul", "inputs", b.numpy()), columns)
    session = session_of(model.SerializeToString(), 1)
    return lambda: session.run(None, {"inputs": a.numpy()})


def runners(module, x, folder, threads):
    torch.set_num_threads(threads)
    plain, rows = session_of(folder / "plain.onnx", threads), x.numpy()
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(folder / "plain.onnx", "CPU", settings)
    calls = {
        "torch": lambda: module(x).numpy(),
        "plain": lambda: plain.run(None, {"x": rows})[0],
        "openvino": lambda: compiled(rows, share_inputs=True, share_outputs=True)[0],
    }
    if x.ndim == 4:
        last = x.contiguous(memory_format=torch.channels_last)
        calls["torch channels-last"] = lambda: module(last).numpy()
    for precision in ("float32", "int8"):
        model = zoo.load(folder / f"{precision}.onnx", threads=threads)
        calls[precision] = functools.partial(model.predict, rows)
    return calls


def race_case(name, module, x, products, folder):
    example = x[:8192] if x.ndim == 2 else torch.randn(4, *x.shape[1:])
    for precision in ("float32", "int8"):
        zoo.to_onnx(module.eval(), example, folder / f"{precision}.onnx", precision=precision)
    batch = ({0: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(
        module,
        (example[:2],),
        folder / "plain.onnx",
        input_names=["x"],
        dynamic_shapes=batch,
        verbose=False,
    )
    for threads in THREADS:
        calls = runners(module, x, folder, threads)
        expected, axes = calls["torch"]().astype(float), (0, *range(2, x.ndim))
        errors = {
            route: float(
                (np.sqrt(((call() - expected) ** 2).mean(axes)) / expected.std(axes)).max()
            )
            for route, call in calls.items()
        }
        # The peak takes its turns too, since a shared machine's speed drifts.
        times = race(calls | {"peak": matrix_product()}, seconds=0.5, pause=0.05 * (threads > 1))
        peak = 2 * PEAK_SHAPE[0] * PEAK_SHAPE[1] ** 2 / times.pop("peak").median
        median = {route: found.median for route, found in times.items()}
        share = 2 * products / median["float32"] / (peak * threads)
        shown = "  ".join(f"{route} {1e3 * value:.2f}" for route, value in median.items())
        facts = f"{share:.0%} of {peak / 1e9:.0f} GFLOP/s, int8 error {errors['int8']:.1%}"
        print(f"{name:23}{threads} threads, ms: {shown}  {facts}", flush=True)
        yield {
            "case": name,
            "threads": threads,
            "median_s": median,
            "range_s": {route: [found.low, found.high] for route, found in times.items()},
            "rms_error": errors,
            "peak_flops_per_core": peak,
            "float32_share_of_peak": share,
        }


def race_datasets():
    """Published models, on their own reference rows."""
    from zoo.catalog.reference import get_reference
    from zoo.core.signature import iter_column_slices

    for name in ("chemistry-mlp", "chemistry-forest", "radiation-mlp", "radiation-best"):
        for threads in THREADS:
            model = zoo.load(name, threads=threads)
            rows = np.random.default_rng(0).choice(get_reference(model).inputs, ROWS)
            dataset = xr.Dataset(
                {
                    v.name: (
                        ("cell", v.dimension) if v.dimension else "cell",
                        rows[:, span if v.dimension else span.start].copy(),
                        {"units": v.units},
                    )
                    for v, span in iter_column_slices(model.signature.inputs)
                }
            )
            given = {"array": rows, "dataset": dataset}
            times = race({k: functools.partial(model.predict, x) for k, x in given.items()})
            ratio = times["dataset"].median / times["array"].median
            print(f"{name:23}{threads} threads: a Dataset takes {ratio:.2f}× an array's time")
            yield {"model": name, "threads": threads, "dataset_over_array": ratio}


def main():
    parser = parser_for(__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of the cases' names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    races = []
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for case in cases():
            if arguments.only in case[0]:
                races += race_case(*case, Path(scratch))
    datasets = list(race_datasets()) if arguments.only in "datasets" else []
    results = {"races": races, "datasets": datasets}
    record(arguments.out, results, "torch", "openvino")


if __name__ == "__main__":
    main()
