"""`zoo.to_onnx`: a user's own fitted model through the zoo's export."""

import copy
import os
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator, is_regressor

from zoo.core.errors import UserError
from zoo.core.signature import INPUT_NAME, Signature, Variable
from zoo.export import parity
from zoo.export.from_sklearn import convert_estimator
from zoo.export.graph import Graph, rows_per_call
from zoo.export.guards import add_guards, add_map_guards
from zoo.export.rebuild import Export, rebuild, typical_and_other
from zoo.export.threshold_folding import Folding
from zoo.export.tuning import tuned

Names = str | Sequence[str] | Mapping[str, str]


def to_onnx(
    fitted: Any,
    example: Any,
    path: str | os.PathLike[str],
    *,
    inputs: Names | None = None,
    outputs: Names | None = None,
    guards: bool = False,
    precision: str = "float32",
    device: str = "cpu",
) -> Path:
    """Export a scikit-learn regressor or pipeline, or a torch module, as a model file.

    `example` is typical input: [rows, features], or [N, channels, lat, lon] for a torch module,
    whose file takes any grid size that it does. The file is written only if it reproduces the
    model on those rows. `inputs` and `outputs` are names, or a mapping from names to units.
    With `guards`, rows that hold NaN give NaN, and rows outside the example's range are flagged.
    `precision="int8"` is for networks, and takes its ranges from the example. `device="cuda"`
    writes trees as tensor operators.
    """
    try:
        form = Export.model_validate({"precision": precision, "device": device})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(": ".join([*map(str, problem["loc"]), problem["msg"]])) from error
    given, path = _as_array(example), Path(path).expanduser()
    write = _images_to_onnx if given.ndim == 4 else _rows_to_onnx
    if form == Export():
        write(fitted, given, _column_names(fitted, example), path, inputs, outputs, guards=guards)
        return path
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch, "exact.onnx")
        write(fitted, given, _column_names(fitted, example), exact, inputs, outputs, guards=guards)
        rebuild(exact, path, form, *typical_and_other(given))
    return path


def _rows_to_onnx(
    fitted: Any,
    given: np.ndarray,
    columns: list[str] | None,
    path: Path,
    inputs: Names | None,
    outputs: Names | None,
    *,
    guards: bool,
) -> None:
    if guards and not len(given := given[np.isfinite(given).all(axis=1)]):
        raise UserError("Every row of the example has gaps, so it gives the guards no range.")
    variables = _variables(columns if inputs is None else inputs, "x", given.shape[1], columns)
    x = np.ascontiguousarray(given[:: -(-len(given) // parity.MOST_ROWS)], dtype=np.float32)
    if isinstance(fitted, BaseEstimator):
        part, expected = _from_sklearn(fitted, x, given.dtype, track_missing=not guards)
        tolerance = parity.TOLERANCE
    elif _is_torch(fitted):
        part, expected = _from_torch(fitted, x)
        tolerance = parity.NETWORK_TOLERANCE
    else:
        raise UserError(f"{type(fitted).__name__} is neither a scikit-learn nor a torch model.")
    expected = expected.reshape(len(x), -1)

    graph, flag = Graph(x.shape[1]), None
    output = graph.add("Reshape", graph.inline(part, INPUT_NAME), np.array([-1, expected.shape[1]]))
    variables = _with_ranges(variables, given)
    if guards:
        output, flag = add_guards(graph, output, variables)
    model = graph.finish(output, expected.shape[1], flag)
    signature = Signature(
        variables,
        _variables(outputs, "y", expected.shape[1], None),
        data=f"A user's own {type(fitted).__name__}.",
        rows_per_call=rows_per_call(model),
    )
    gate = parity.Gate(x, expected, parity.spread_of(expected), tolerance)
    parity.write_checked(tuned(model), signature, path, gate)


def _images_to_onnx(
    module: Any,
    given: np.ndarray,
    columns: list[str] | None,
    path: Path,
    inputs: Names | None,
    outputs: Names | None,
    *,
    guards: bool,
) -> None:
    if not _is_torch(module):
        raise UserError(f"Only a torch module reads images, and this is a {type(module).__name__}.")
    x = np.ascontiguousarray(given[: parity.MOST_IMAGES], dtype=np.float32)
    variables = _variables(inputs, "x", x.shape[1], columns)
    graph, flag, source, known = Graph(x.shape[1], grid=True), None, INPUT_NAME, np.isfinite(x)
    pixels = np.moveaxis(given, 1, -1)[np.isfinite(given).all(axis=1)]
    variables = _with_ranges(variables, pixels)
    if guards:
        if not len(pixels):
            raise UserError("Every pixel of the example has gaps, so it gives the guards no range.")
        # A gap enters as its channel's mean, so that it does not spread to its neighbours.
        means = pixels.mean(axis=0, dtype=float).astype(np.float32)[:, None, None]
        is_finite = graph.add("Less", graph.add("Abs", INPUT_NAME), np.array(np.inf, np.float32))
        source = graph.add("Where", is_finite, INPUT_NAME, means)
    part, expected = _from_torch(module, np.where(known, x, means) if guards else x)
    if expected.ndim != 4 or expected.shape[2:] != x.shape[2:]:
        raise UserError("The module must return [N, channels, lat, lon] on its input's own grid.")
    output, spread = graph.inline(part, source), parity.spread_of(expected)
    if guards:
        output, flag = add_map_guards(graph, output, variables)
        expected = np.where(known.all(axis=1, keepdims=True), expected, np.nan)
    model = graph.finish(output, expected.shape[1], flag)
    signature = Signature(
        variables,
        _variables(outputs, "y", expected.shape[1], None),
        layout="grid",
        task="grid",
        data=f"A user's own {type(module).__name__}.",
        rows_per_call=rows_per_call(model),
    )
    gate = parity.Gate(x, expected, spread, parity.NETWORK_TOLERANCE)
    parity.write_checked(tuned(model), signature, path, gate)


def _is_torch(fitted: Any) -> bool:
    return "torch" in sys.modules and isinstance(fitted, sys.modules["torch"].nn.Module)


def _with_ranges(variables: tuple[Variable, ...], rows: np.ndarray) -> tuple[Variable, ...]:
    if not len(rows := rows[np.isfinite(rows).all(axis=1)]):
        return variables
    found = np.array(
        [rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0, dtype=float)], np.float32
    )
    return tuple(
        replace(variable, minimum=[low], maximum=[high], mean=[mean])
        for variable, (low, high, mean) in zip(variables, found.T.tolist(), strict=True)
    )


def _as_array(example: Any) -> np.ndarray:
    """float32 if the example is, else float64: scikit-learn's own rule."""
    if isinstance(example, pd.DataFrame) and all(
        map(pd.api.types.is_numeric_dtype, example.dtypes)
    ):
        single = all(dtype == np.float32 for dtype in example.dtypes)
        example = example.astype("float32" if single else "float64")
    given = np.asarray(example.detach().cpu() if hasattr(example, "detach") else example)
    if given.ndim not in (2, 4) or not given.size or given.dtype.kind not in "biuf":
        raise UserError(
            f"The example must be numbers [rows, features] or [N, channels, lat, lon], not "
            f"{given.dtype} {list(given.shape)}."
        )
    return given if given.dtype == np.float32 else given.astype(np.float64, copy=False)


def _column_names(fitted: Any, example: Any) -> list[str] | None:
    sources = getattr(fitted, "feature_names_in_", None), getattr(example, "columns", None)
    known = [list(map(str, names)) for names in sources if names is not None]
    if known and known[0] != known[-1]:
        raise UserError(f"The example needs the columns {known[0]}, in that order.")
    return known[0] if known else None


def _from_sklearn(
    fitted: Any, x: np.ndarray, precision: np.dtype[Any], *, track_missing: bool
) -> tuple[onnx.ModelProto, np.ndarray]:
    if not is_regressor(fitted):
        raise UserError(f"{type(fitted).__name__} is not a regressor, and only those are exported.")
    names = getattr(fitted, "feature_names_in_", None)

    def predict(rows: np.ndarray) -> np.ndarray:
        try:
            with warnings.catch_warnings(action="ignore"):
                named = rows if names is None else pd.DataFrame(rows, columns=names)
                return np.asarray(fitted.predict(named))
        except ValueError as error:
            raise UserError(f"The model cannot predict the example: {error}") from error

    predict(x[:1])  # an unfitted model, or a wrong example, is named before skl2onnx meets it
    folding = Folding(fitted, precision)
    try:
        part = convert_estimator(
            folding.model, x.shape[1], track_missing=track_missing, read_trees=folding.trees
        )
    except (RuntimeError, NotImplementedError, TypeError, KeyError) as error:
        raise UserError(
            "skl2onnx cannot convert this model. Its steps must be ones that skl2onnx knows, and "
            f"must choose columns by position, not by name. ({error})"
        ) from error
    return part, predict(folding.as_given(x))


def _from_torch(module: Any, x: np.ndarray) -> tuple[onnx.ModelProto, np.ndarray]:
    import torch  # scikit-learn's users need not wait for it

    from zoo.export.from_torch import convert_torch

    module = copy.deepcopy(module).cpu().eval()
    precision = next((weights.dtype for weights in module.parameters()), torch.float32)
    try:
        with torch.no_grad():
            expected = module(torch.from_numpy(x).to(precision))
    except RuntimeError as error:
        raise UserError(f"The model cannot predict the example: {error}") from error
    if not isinstance(expected, torch.Tensor) or expected.shape[:1] != x.shape[:1]:
        raise UserError("The module must return one tensor, with a row for each row of its input.")
    part = convert_torch(module.float(), torch.from_numpy(x), map_axes=tuple(range(2, x.ndim)))
    return part, expected.double().numpy()


def _variables(
    names: Names | None, prefix: str, count: int, columns: list[str] | None
) -> tuple[Variable, ...]:
    """Names that are the model's own `columns` keep the model's order."""
    if names is None:
        names = [f"{prefix}{i}" for i in range(count)]
    names = [names] if isinstance(names, str) else names
    units = names if isinstance(names, Mapping) else dict.fromkeys(map(str, names), "")
    if len(units) != count:
        raise UserError(f"{count} different names are needed, not {list(names)}.")
    order = columns if columns and set(columns) == set(units) else list(units)
    for name, column in zip(order, columns or order, strict=True):
        if name != column and name in (columns or ()):
            raise UserError(
                f"The model's columns are {columns}: {name!r} cannot rename {column!r}."
            )
    return tuple(Variable(name, units[name]) for name in order)
