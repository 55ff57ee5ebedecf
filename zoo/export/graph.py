"""Building one ONNX graph out of others."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from zoo.core.signature import FLAG_NAME, INPUT_NAME, OUTPUT_NAME

# Pinned, so that ONNX Runtime 1.24 loads the file whatever version of onnx wrote it.
OPSET, ML_OPSET, IR_VERSION = 20, 5, 10
ML_DOMAIN = "ai.onnx.ml"


class Graph:
    """A graph under construction. Its one input is INPUT, float32 [N, `features`].

    With `grid`, it is [N, `features`, lat, lon].
    """

    def __init__(self, features: int, *, grid: bool = False) -> None:
        self._map = ["lat", "lon"] if grid else []
        self._model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="atmos-zoo")
        self._graph = self._model.graph
        self._graph.name = "model"
        self._graph.input.append(
            helper.make_tensor_value_info(
                INPUT_NAME, TensorProto.FLOAT, ["N", features, *self._map]
            )
        )
        self._opsets = {"": OPSET}
        self._names = 0

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append a node, with arrays as constants. Returns the name of its output."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = self._new_name()
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def inline(self, part: onnx.ModelProto, *inputs: str) -> str:
        """Take in another model's graph, fed with `inputs`. Returns its first output's name."""
        graph = compose.add_prefix_graph(part.graph, f"{self._new_name()}.", inplace=True)
        for source, declared in zip(inputs, graph.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [source], [declared.name]))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        if any(node.domain == ML_DOMAIN for node in graph.node):
            self._opsets[ML_DOMAIN] = ML_OPSET
        return str(graph.output[0].name)

    def on_pixels(self, build: Callable[[str], str], features: int, *, rows: bool) -> str:
        """Run `build` on the input's pixels: as `rows`, or as images with the channels last."""
        pixels = self.add("Transpose", INPUT_NAME, perm=[0, 2, 3, 1])
        if rows:
            shape = self.add("Concat", self.add("Shape", pixels, end=3), np.array([-1]), axis=0)
            output = self.add(
                "Reshape", build(self.add("Reshape", pixels, np.array([-1, features]))), shape
            )
        else:
            output = build(pixels)
        return self.add("Transpose", output, perm=[0, 3, 1, 2])

    def finish(self, output: str, targets: int, flag: str | None = None) -> onnx.ModelProto:
        declared: list[tuple[str, str, int, Sequence[str | int]]] = [
            (output, OUTPUT_NAME, TensorProto.FLOAT, ["N", targets, *self._map])
        ]
        declared += [(flag, FLAG_NAME, TensorProto.BOOL, ["N", *self._map])] if flag else []
        for source, name, kind, shape in declared:
            self._graph.node.append(helper.make_node("Identity", [source], [name]))
            self._graph.output.append(helper.make_tensor_value_info(name, kind, shape))
        self._model.opset_import.extend(helper.make_opsetid(*item) for item in self._opsets.items())
        return self._model

    def _constant(self, value: np.ndarray) -> str:
        name = self._new_name()
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def _new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"


def rows_per_call(model: onnx.ModelProto) -> int:
    """Trees gain from large batches; a network's layers should stay in the cache."""
    operators = {node.op_type for node in model.graph.node}
    if operators & {"TreeEnsemble", "If"}:  # tuned trees lie inside a branch
        return 65536
    ends = model.graph.input[0], model.graph.output[0]
    columns = sum(value.type.tensor_type.shape.dim[1].dim_value for value in ends)
    return (
        8192 if "Conv" in operators else 512 if columns > 400 else 1024 if columns > 100 else 2048
    )
