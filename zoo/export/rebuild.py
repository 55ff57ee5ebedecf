"""A finished model file, written again from its own weights: tuned, in int8, or for CUDA."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import onnx
from pydantic import model_validator

from zoo.core.errors import UserError, format_names
from zoo.core.files import compute_sha256
from zoo.core.settings import Settings
from zoo.export import parity
from zoo.export.fragment import nodes_within
from zoo.export.graph import rows_per_call
from zoo.export.int8 import quantised
from zoo.export.tensor_trees import as_tensor_operators
from zoo.export.tuning import is_plain_network, tuned
from zoo.runtime.model import Model

MOST_TYPICAL_ROWS, MOST_TYPICAL_IMAGES = 16384, 8


class Export(Settings):
    """The form of a model file. The default is exact, and the fastest such on a CPU."""

    precision: Literal["float32", "int8"] = "float32"
    device: Literal["cpu", "cuda"] = "cpu"  # for cuda, trees become tensor operators

    @model_validator(mode="after")
    def _int8_is_for_the_cpu(self) -> Self:
        if (self.precision, self.device) == ("int8", "cuda"):
            raise ValueError("int8 has no CUDA kernels. Choose one of the two")
        return self


def typical_and_other(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inputs in two parts, so that the gate meets rows that gave no range. One image is both."""
    is_grid, shuffled = x.ndim == 4, np.random.default_rng(0).permutation(len(x))
    held = max(1, min(len(x) // 4, parity.MOST_IMAGES if is_grid else parity.MOST_ROWS))
    typical = shuffled[held:][: MOST_TYPICAL_IMAGES if is_grid else MOST_TYPICAL_ROWS]
    parts = typical if len(typical) else shuffled, shuffled[:held]
    first, second = (np.ascontiguousarray(x[part], np.float32) for part in parts)
    return first, second


def rebuild(source: Path, path: Path, form: Export, typical: np.ndarray, other: np.ndarray) -> None:
    """int8 takes its ranges from the `typical` inputs. The gate runs on the `other` ones."""
    original = Model(source)
    signature, model = original.signature, onnx.load(source, load_external_data=False)
    if signature.precision != "float32":
        raise UserError(f"{source} is in int8 already. Start from its float32 original.")
    if signature.provenance.get("trees_as_tensors"):
        raise UserError(f"{source} has its trees as tensor operators. Start from its original.")
    model.ClearField("metadata_props")
    expected = original.run(other)[0]
    gate = parity.Gate(other, expected, parity.spread_of(expected), parity.NETWORK_TOLERANCE)
    signature = replace(
        signature,
        provenance=_provenance(original, form),
        precision=form.precision,
        rows_per_call=max(signature.rows_per_call, rows_per_call(model)),
    )
    if form.precision == "int8":
        gate = replace(gate, tolerance=parity.INT8_TOLERANCE, rms=True)
        signature = replace(signature, rows_per_call=2 * signature.rows_per_call)  # codes are small
        graphs = quantised(model, typical, gate)
    elif form.device == "cuda" and not is_plain_network(model):
        graphs = iter([_for_cuda(model)])
        signature.provenance["trees_as_tensors"] = True
    else:
        graphs = tuned(model)
    parity.write_checked(graphs, signature, path, gate)


def _for_cuda(model: onnx.ModelProto) -> onnx.ModelProto:
    model = as_tensor_operators(model)
    if left := {node.op_type for node in nodes_within(model.graph.node) if node.domain}:
        raise UserError(f"This model needs {format_names(sorted(left))}, which has no CUDA kernel.")
    return model


def _provenance(original: Model, form: Export) -> dict[str, Any]:
    """The config stays the one that trained the weights."""
    old = original.signature.provenance
    config = {"config": old["config"] | {"export": form.model_dump()}} if "config" in old else {}
    return (
        old
        | config
        | {
            "rebuilt_from_sha256": compute_sha256(original.path),
            "trained_with": old.get("trained_with", old.get("versions")),
        }
    )
