"""Which of a network's layers go into int8."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from zoo.core.errors import UnsupportedModelError
from zoo.export import parity
from zoo.export.editor import Editor
from zoo.export.folding import fold_scaling
from zoo.export.quantising import quantise, worth_quantising
from zoo.export.tuning import is_plain_network, narrowed

LEAST_SHARE_IN_INT8 = 0.5  # of the weights: with less it would hardly be faster
ONLY_NETWORKS = (
    "int8 is for networks whose dense layers or convolutions have at least 8 outputs. A forest "
    "gets faster by pruning: see recipe.error_budget."
)
log = logging.getLogger(__name__)


def quantised(
    model: onnx.ModelProto, typical: np.ndarray, gate: parity.Gate
) -> Iterator[onnx.ModelProto]:
    """Graphs to try, the fastest first: later ones keep the most delicate layers in float32."""
    sizes: list[int] = []
    if is_plain_network(model):
        fold_scaling(editor := Editor(model))
        model, sizes = editor.finish(), [layer.weights.size for layer in worth_quantising(editor)]
    if not sizes:
        raise UnsupportedModelError(ONLY_NETWORKS)

    def graph(numbers: Sequence[int], *, finest: bool = True) -> onnx.ModelProto:
        quantise(editor := Editor(model), typical, numbers, finest=finest)
        return narrowed(Editor(editor.finish()))

    every = list(range(len(sizes)))
    yield graph(every, finest=False)
    yield graph(every)
    ranked = sorted(every, key=lambda number: gate.error(graph([number]).SerializeToString()))
    for count in range(len(ranked) - 1, 0, -1):
        kept = ranked[:count]
        if sum(sizes[n] for n in kept) < LEAST_SHARE_IN_INT8 * sum(sizes):
            return
        log.info("Trying %d of %d layers in int8", len(kept), len(sizes))
        yield graph(sorted(kept))
