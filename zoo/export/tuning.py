"""The rewrites that every exported graph goes through. None changes what it computes."""

from collections.abc import Iterator

import onnx

from zoo.export import narrow
from zoo.export.editor import Editor
from zoo.export.folding import LARGEST_OFFSET, fold_scaling
from zoo.export.tree_tuning import retuned


def tuned(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """Graphs to try, the fastest first. The later ones round more as the original does."""
    if not is_plain_network(model):
        yield retuned(model)
        return
    for largest_offset in (LARGEST_OFFSET, 0):
        editor = Editor(model)
        fold_scaling(editor, largest_offset)
        yield narrowed(editor)


def narrowed(editor: Editor) -> onnx.ModelProto:
    narrow.split_narrow_convolutions(editor)
    narrow.squeeze_single_channels(editor)
    narrow.flip_single_outputs(editor)
    return editor.finish()


def is_plain_network(model: onnx.ModelProto) -> bool:
    """It has no trees, and no branches or loops."""
    return not any(
        node.domain or any(a.type == onnx.AttributeProto.GRAPH for a in node.attribute)
        for node in model.graph.node
    )
