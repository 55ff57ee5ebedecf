"""Scalings and column choices folded into the weights of the layer beside them."""

from dataclasses import replace

import numpy as np
import onnx

from zoo.export.editor import Editor, attributes
from zoo.export.layers import Layer, layers

# An input this many spreads from zero would lose too many of float32's digits in a folded sum.
LARGEST_OFFSET = 300.0
_SMALLEST_WEIGHT, _LARGEST_WEIGHT = 1e-30, 1e30  # for the largest of a row: well within float32
_Step = tuple[str, np.ndarray, np.ndarray]  # a value, and the scale and offset applied to it


def fold_scaling(editor: Editor, largest_offset: float = LARGEST_OFFSET) -> None:
    for layer in layers(editor):
        layer = _with_columns(editor, _with_steps_before(editor, layer, largest_offset))
        layer = _with_steps_after(editor, layer)
        with editor.replacing(layer.node):
            layer.add_to(editor)
        editor.prune()


def _with_steps_before(editor: Editor, layer: Layer, largest_offset: float) -> Layer:
    inputs = layer.weights.shape[1]
    total = np.ones(inputs)
    while step := _step(editor, editor.maker(layer.source), layer, inputs):
        source, scale, offset = step
        # The zeros that pad an image would not be offset.
        limit = 0 if any(layer.window.get("pads", ())) else largest_offset
        weights = layer.weights * layer.per_channel(scale)
        if np.abs(total * offset).max() > limit or not _fits_float32(weights):
            break
        shift = (layer.weights * layer.per_channel(offset)).reshape(len(weights), -1).sum(axis=1)
        layer = replace(layer, source=source, weights=weights, bias=layer.bias + shift)
        total = total * scale
    return layer


def _with_steps_after(editor: Editor, layer: Layer) -> Layer:
    """The layer moves to the place of the last step that it takes in."""
    while reader := editor.only_reader(layer.node.output[0]):
        if not (step := _step(editor, reader, layer, len(layer.weights))):
            break
        _, scale, offset = step
        weights = layer.weights * layer.per_channel(scale)[:, None]
        if not _fits_float32(weights):
            break
        layer = replace(layer, node=reader, weights=weights, bias=layer.bias * scale + offset)
    return layer


def _with_columns(editor: Editor, layer: Layer) -> Layer:
    """Zero weights for the unused columns are cheaper than picking the used ones."""
    maker = editor.maker(layer.source)
    if layer.is_convolution or not maker or maker.op_type != "Gather":
        return layer
    chosen, shape = editor.constants.get(maker.input[1]), editor.shape(maker.input[0])
    if attributes(maker).get("axis") != 1 or chosen is None or not shape or len(shape) != 2:
        return layer
    # Zero times NaN is NaN, so this is only for rows that guards would turn to NaN anyway.
    rows = editor.maker(maker.input[0])
    is_rows = rows and rows.op_type == "Gather" and not attributes(rows).get("axis")
    source = rows.input[0] if rows and is_rows else maker.input[0]
    if source != editor.input or len(editor.outputs) < 2 or (shape[1] or 0) > 2 * len(chosen):
        return layer
    weights = np.zeros((shape[1] or 0, len(layer.weights)))
    np.add.at(weights, chosen, layer.weights.T)
    return replace(layer, source=maker.input[0], weights=weights.T)


def _step(editor: Editor, node: onnx.NodeProto | None, layer: Layer, size: int) -> _Step | None:
    """Of a node that applies constants to `size` channels."""
    if node is None or node.op_type not in ("Add", "Sub", "Mul", "Div"):
        return None
    source, other = node.input
    if source in editor.constants and node.op_type in ("Add", "Mul"):
        source, other = other, source
    shape = editor.shape(source)
    if other not in editor.constants or not shape or len(shape) != layer.weights.ndim:
        return None
    try:
        wanted = (1, *layer.per_channel(np.empty(size)).shape)
        value = np.broadcast_to(editor.constants[other], wanted).ravel().astype(np.float64)
    except ValueError:
        return None
    if shape[1] != size or not np.isfinite(value).all():
        return None
    if node.op_type in ("Add", "Sub"):
        return source, np.ones(size), value if node.op_type == "Add" else -value
    if node.op_type == "Div" and not value.all():
        return None
    return source, value if node.op_type == "Mul" else 1 / value, np.zeros(size)


def _fits_float32(weights: np.ndarray) -> bool:
    """For every input and every output."""
    sizes = np.abs(weights).reshape(*weights.shape[:2], -1).max(axis=2)
    largest = np.concatenate([sizes.max(axis=0), sizes.max(axis=1)])
    return bool(((largest == 0) | (largest > _SMALLEST_WEIGHT) & (largest < _LARGEST_WEIGHT)).all())
