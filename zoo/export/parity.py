"""The parity gate: a file is written only if it predicts what the trained model does."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx

from zoo.core.errors import UserError
from zoo.core.files import write_bytes
from zoo.core.schemas.model_metadata import encode_signature
from zoo.core.signature import INPUT_NAME, OUTPUT_NAME, Signature
from zoo.runtime.model import ROUNDING_ERROR
from zoo.runtime.session import open_session

TOLERANCE = 1e-4
# A network's float32 result depends on the order of its sums. Where an output is a small
# difference of large terms, torch's own is 4e-4 from the exact one.
NETWORK_TOLERANCE = 1e-3
INT8_TOLERANCE = 0.03
MOST_ROWS, MOST_IMAGES = 4096, 4
FEWEST_ROWS_FOR_A_SPREAD = 32
_LIBRARIES = (
    "atmos-zoo", "numpy", "onnx", "pytorch-lightning", "scikit-learn", "skl2onnx", "torch",
)  # fmt: skip


class ParityError(UserError):
    """The exported graph does not predict what the trained model does."""


def parity_error(
    expected: np.ndarray, found: np.ndarray, spread: np.ndarray, operands: np.ndarray | None = None
) -> float:
    """The largest difference beyond float32's rounding, as a share of its column's spread.

    A value far out in a tail is measured against its own distance from the mean instead.
    `operands`, [rows, columns], are the sizes that round, if not those of the values themselves.
    """
    if found.shape != expected.shape or (np.isfinite(found) != np.isfinite(expected)).any():
        return np.inf
    expected, found = _as_rows(expected), _as_rows(found)
    expected = np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0)
    found = np.nan_to_num(found, posinf=0, neginf=0)
    excess = np.maximum(
        np.abs(found - expected)
        - ROUNDING_ERROR * np.abs(expected if operands is None else operands),
        0,
    )
    scale = np.maximum(spread, np.abs(expected - expected.mean(axis=0)))
    with np.errstate(divide="ignore"):
        return float(np.divide(excess, scale, where=excess > 0, out=np.zeros_like(excess)).max())


def spread_of(outputs: np.ndarray) -> np.ndarray:
    """Each column's standard deviation; or its size, if the rows are too few or all alike."""
    rows = np.ma.masked_invalid(_as_rows(outputs).astype(float))
    spread = rows.std(axis=0).filled(0) * (len(rows) >= FEWEST_ROWS_FOR_A_SPREAD)
    size = np.abs(rows).max(axis=0).filled(0)
    return np.asarray(np.where(spread > ROUNDING_ERROR * size, spread, size))


def _as_rows(values: np.ndarray) -> np.ndarray:
    return np.moveaxis(values, 1, -1).reshape(-1, values.shape[1])


@dataclass(frozen=True)
class Gate:
    """A file must give `expected` for `x`. See `parity_error`."""

    x: np.ndarray
    expected: np.ndarray
    spread: np.ndarray
    tolerance: float
    operands: np.ndarray | None = None
    rms: bool = False  # of each column, in place of its largest error

    def error(self, content: bytes) -> float:
        found = open_session(content).run([OUTPUT_NAME], {INPUT_NAME: self.x})[0]
        if not self.rms or found.shape != self.expected.shape:
            return parity_error(self.expected, found, self.spread, self.operands)
        expected, found = _as_rows(self.expected), _as_rows(found)
        known = np.isfinite(expected)
        excess = np.abs(found.astype(float) - expected) - ROUNDING_ERROR * np.abs(expected)
        rms = np.sqrt(
            (excess.clip(min=0) ** 2).sum(axis=0, where=known) / known.sum(axis=0).clip(1)
        )
        with np.errstate(divide="ignore"):
            return float(np.divide(rms, self.spread, where=rms != 0, out=rms).max())


def write_checked(
    graphs: Iterable[onnx.ModelProto], signature: Signature, path: Path, gate: Gate
) -> None:
    """Write the first of the graphs that passes the gate with room to spare, or else the best."""
    error, content = np.inf, b""
    for graph in graphs:
        if (found := gate.error(tried := graph.SerializeToString())) < error:
            error, content = found, tried
        if error <= gate.tolerance * (0.95 if gate.rms else 0.1):
            break
    if gate.rms and error > gate.tolerance:
        raise ParityError(
            f"In int8, an output's RMS error is {error:.1%} of its spread, and the limit is "
            f"{gate.tolerance:.0%}. Nothing was written. Keep this model in float32."
        )
    if error > gate.tolerance:
        raise ParityError(
            f"The exported graph differs from the trained model by {error:.1e} of an output's "
            f"spread, and the limit is {gate.tolerance:.0e}. Nothing was written. The model's "
            "arithmetic probably needs more than float32: scale its inputs, or regularise it."
        )
    provenance = {
        **signature.provenance,
        "parity_error": error,
        "versions": {library: metadata.version(library) for library in _LIBRARIES},
    }
    labels = onnx.ModelProto()
    onnx.helper.set_model_props(labels, encode_signature(replace(signature, provenance=provenance)))
    # Protobuf messages merge when joined, which saves serialising a large graph twice.
    write_bytes(path, content + labels.SerializeToString())
