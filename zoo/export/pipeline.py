"""A run's transform and estimator as one model file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.signature import INPUT_NAME, Signature, count_columns, iter_column_slices
from zoo.data.samples import Rows
from zoo.export.from_torch import Method, convert_torch
from zoo.export.graph import Graph, rows_per_call
from zoo.export.guards import add_guards, add_map_guards
from zoo.export.parity import NETWORK_TOLERANCE, TOLERANCE, Gate, write_checked
from zoo.export.tuning import tuned
from zoo.models.transform import Physical, Transform
from zoo.parallel.cache import StoredResult


@torch.no_grad()
def export_network(
    model: Physical, signature: Signature, sample: Rows, path: Path, *, guards: bool
) -> None:
    """`sample` is for the parity gate: rows, or images if the network reads maps."""
    x = torch.from_numpy(sample.x).movedim(1, -1)
    part = convert_torch(model, x, map_axes=(1, 2) if x.ndim == 4 else ())
    outputs = model(x)
    expected, operands = (
        outputs.movedim(-1, 1).numpy(),
        model.transform.operands(x, outputs).flatten(0, -2).nan_to_num().numpy(),
    )
    _write(
        lambda graph, rows: graph.inline(part, rows),
        signature,
        sample,
        expected,
        path,
        NETWORK_TOLERANCE,
        operands,
        guards=guards,
    )


@torch.no_grad()
def export_estimators(
    transform: Transform,
    estimators: Sequence[StoredResult[Any]],
    signature: Signature,
    sample: Rows,
    path: Path,
    *,
    guards: bool,
) -> None:
    """The transform's two halves round one estimator for each target."""
    from zoo.export.from_sklearn import convert_estimator  # networks need not wait for skl2onnx

    x = torch.from_numpy(sample.x)
    features = transform.features(x)
    estimates, parts = [], []
    for stored in estimators:  # one at a time, since forests are large
        fitted = stored.load()
        estimates.append(fitted.predict(features.numpy()))
        parts.append(convert_estimator(fitted, features.shape[1]))
    estimate = torch.from_numpy(np.column_stack(estimates)).float()

    def build(graph: Graph, rows: str) -> str:
        before = graph.inline(convert_torch(Method(transform, "features").eval(), x), rows)
        columns = [graph.inline(parts.pop(0), before) for _ in estimators]
        after = convert_torch(Method(transform, "outputs").eval(), x, estimate)
        return graph.inline(after, rows, graph.add("Concat", *columns, axis=1))

    _write(
        build,
        signature,
        sample,
        transform.outputs(x, estimate).numpy(),
        path,
        TOLERANCE,
        guards=guards,
    )


def _write(
    build: Callable[[Graph, str], str],
    signature: Signature,
    sample: Rows,
    expected: np.ndarray,
    path: Path,
    tolerance: float,
    operands: np.ndarray | None = None,
    *,
    guards: bool,
) -> None:
    x, is_grid = sample.x, signature.layout == "grid"
    graph, flag = Graph(x.shape[1], grid=is_grid), None
    pixels = np.moveaxis(sample.y, 1, -1).reshape(-1, sample.y.shape[1])
    # An output that describes a target is measured against its own values.
    spread = np.nanstd(np.moveaxis(expected, 1, -1).reshape(len(pixels), -1), axis=0, dtype=float)
    spread[: pixels.shape[1]] = np.ma.masked_invalid(pixels).std(axis=0, dtype=float).filled(0)
    if is_grid:
        output = graph.on_pixels(lambda rows: build(graph, rows), x.shape[1], rows=x.ndim == 2)
        output, flag = add_map_guards(graph, output, signature.inputs)
        x, expected = (
            a if a.ndim == 4 else np.ascontiguousarray(a.T)[None, :, None] for a in (x, expected)
        )
        for variable, span in iter_column_slices(signature.inputs):
            expected = expected if variable.gappy else expected + 0 * x[:, span]
    elif guards:
        output, flag = add_guards(graph, build(graph, INPUT_NAME), signature.inputs)
    else:
        output = build(graph, INPUT_NAME)
    model = graph.finish(output, count_columns(signature.outputs), flag)
    signature = replace(signature, rows_per_call=rows_per_call(model))
    write_checked(tuned(model), signature, path, Gate(x, expected, spread, tolerance, operands))
