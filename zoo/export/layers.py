"""The dense layers and convolutions of a graph, in one form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from zoo.export.editor import Editor, attributes


@dataclass
class Layer:
    node: onnx.NodeProto
    source: str
    weights: np.ndarray  # float64 [outputs, inputs], or [outputs, inputs, height, width]
    bias: np.ndarray  # float64 [outputs]
    window: dict[str, Any] = field(default_factory=dict)  # a convolution's pads, strides, dilations

    @property
    def is_convolution(self) -> bool:
        return self.weights.ndim == 4

    def per_channel(self, values: np.ndarray) -> np.ndarray:
        """[channels], shaped to meet this layer's input or output."""
        return values.reshape(-1, *[1] * (self.weights.ndim - 2))

    def add_to(self, editor: Editor) -> str:
        weights, bias = self.weights.astype(np.float32), self.bias.astype(np.float32)
        constants = (weights, bias) if bias.any() else (weights,)
        if self.is_convolution:
            return editor.add("Conv", self.source, *constants, **self.window)
        return editor.add("Gemm", self.source, *constants, transB=1)


def layers(editor: Editor) -> list[Layer]:
    return [layer for node in editor.nodes if (layer := layer_of(editor, node))]


def layer_of(editor: Editor, node: onnx.NodeProto | None) -> Layer | None:
    if node is not None and node.op_type == "Reshape":
        return _flipped_layer(editor, node)
    if node is None or node.op_type not in ("Conv", "Gemm", "MatMul"):
        return None
    found = [editor.constants.get(name) for name in node.input[1:] if name]
    given = [c.astype(np.float64) for c in found if c is not None and c.dtype == np.float32]
    if len(given) < len(found):
        return None
    settings, weights, window = attributes(node), given[0], {}
    if node.op_type == "Conv":
        usual = {"pads": [0] * 4, "strides": [1, 1], "dilations": [1, 1]}
        window = {key: settings.get(key, value) for key, value in usual.items()}
        plain = settings.get("group", 1) == 1 and settings.get("auto_pad", b"NOTSET") == b"NOTSET"
        if not plain or weights.ndim != 4:
            return None
    else:
        on_rows = node.op_type == "Gemm" or len(editor.shape(node.input[0]) or ()) == 2
        scaled = settings.get("alpha", 1) != 1 or settings.get("beta", 1) != 1
        if not on_rows or scaled or settings.get("transA") or weights.ndim != 2:
            return None
        weights = weights if settings.get("transB") else weights.T
    bias = given[1] if given[1:] else np.zeros(len(weights))
    if bias.shape not in ((len(weights),), (1, len(weights))):
        return None
    return Layer(node, node.input[0], weights, bias.ravel(), window)


def _flipped_layer(editor: Editor, reshape: onnx.NodeProto) -> Layer | None:
    """A single output, as `flip_single_outputs` writes it."""
    gemm, shape = editor.maker(reshape.input[0]), editor.constants.get(reshape.input[1])
    if not gemm or gemm.op_type != "Gemm" or attributes(gemm) != {"transB": 1}:
        return None
    weights, _, *bias = map(editor.constants.get, gemm.input)
    if weights is None or len(weights) != 1 or np.asarray(shape).tolist() != [-1, 1]:
        return None
    if bias and (bias[0] is None or bias[0].size != 1):
        return None
    return Layer(reshape, gemm.input[1], weights.astype(float), np.array(bias or 0, float).ravel())
