"""Rewrites for tensors with few channels, on which ONNX Runtime's kernels do mostly idle work."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from zoo.export.editor import Editor
from zoo.export.layers import layers

LANES = 16  # channels that a vector instruction computes together, however few are needed
BROADCASTING = {
    *("Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max"),
    *("Min", "Mul", "Or", "Pow", "Sub", "Where"),
}


def split_narrow_convolutions(editor: Editor) -> None:
    """Many channels into one: a kernel for each channel, and then their sum."""
    for layer in layers(editor):
        outputs, inputs, *kernel = layer.weights.shape
        if outputs == 1 and inputs % LANES == 0 and np.prod(kernel) >= 9:
            with editor.replacing(layer.node):
                kernels = layer.weights.swapaxes(0, 1).astype(np.float32)
                each = editor.add("Conv", layer.source, kernels, group=inputs, **layer.window)
                ones = np.ones((1, inputs, 1, 1), np.float32)
                editor.add("Conv", each, ones, layer.bias.astype(np.float32))


def flip_single_outputs(editor: Editor) -> None:
    """A dense layer with one output, as one long row of outputs."""
    for layer in layers(editor):
        if not layer.is_convolution and len(layer.weights) == 1:
            with editor.replacing(layer.node):
                bias = [layer.bias.astype(np.float32)] if layer.bias.any() else []
                weights = layer.weights.astype(np.float32)
                row = editor.add("Gemm", weights, layer.source, *bias, transB=1)
                editor.add("Reshape", row, np.array([-1, 1]))


def squeeze_single_channels(editor: Editor) -> None:
    """Arithmetic runs along the last axis, so one of length one takes a call for each value."""
    last, squeezed = np.array([-1]), dict[str, str]()
    for node in list(editor.nodes):
        shape = editor.shape(node.output[0])
        if node.op_type not in BROADCASTING or not shape or len(shape) < 2 or shape[-1] != 1:
            continue
        if any(editor.shape(name) is None for name in node.input):
            continue
        with editor.replacing(node):
            for name in node.input:
                if name not in squeezed:
                    squeezed[name] = (
                        editor.add("Squeeze", name, last) if editor.shape(name) else name
                    )
            result = editor.add(node.op_type, *(squeezed[name] for name in node.input))
            squeezed[node.output[0]] = result
            editor.add("Unsqueeze", result, last)


def on_long_rows(editor: Editor, rows: str, steps: Mapping[str, np.ndarray]) -> str:
    """Apply constants [columns] by their operators, to LANES rows a loop where the count allows."""
    columns, lanes = len(next(iter(steps.values()))), np.array([LANES])
    left_over = editor.add("Mod", editor.add("Shape", rows, end=1), lanes)
    length = editor.add(
        "Where",
        editor.add("Cast", left_over, to=TensorProto.BOOL),
        np.array([columns]),
        lanes * columns,
    )
    rows = editor.add("Reshape", rows, editor.add("Concat", np.array([-1]), length, axis=0))
    for operator, constant in steps.items():
        repeated = editor.add("Slice", np.tile(constant, LANES), np.array([0]), length)
        rows = editor.add(operator, rows, repeated)
    return editor.add("Reshape", rows, np.array([-1, columns]))
