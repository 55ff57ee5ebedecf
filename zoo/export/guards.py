"""The checks that a model file makes on its own inputs."""

from collections.abc import Sequence

import numpy as np

from zoo.core.signature import (
    INPUT_NAME,
    Variable,
    get_column_statistics,
    get_current_day_channels,
    iter_column_slices,
)
from zoo.export.graph import Graph


def add_guards(graph: Graph, output: str, inputs: Sequence[Variable]) -> tuple[str, str]:
    """The output with NaN for rows that hold NaN or infinity, and the flag for each row.

    Both follow from one number a row, its distance outside the training range: zero inside,
    and not finite if an input is not.
    """
    low, high = (
        np.array(get_column_statistics(inputs, bound), np.float32)
        for bound in ("minimum", "maximum")
    )
    inside = graph.add("Min", graph.add("Max", INPUT_NAME, low), high)
    excess = graph.add("Abs", graph.add("Sub", INPUT_NAME, inside))
    # A matrix product is ONNX Runtime's fastest sum along a row.
    distance = graph.add("MatMul", excess, np.ones((np.size(low), 1), dtype=np.float32))
    zero_or_nan = graph.add("Sub", distance, distance)
    flag = graph.add("Not", graph.add("LessOrEqual", distance, np.zeros(1, dtype=np.float32)))
    return graph.add("Add", output, zero_or_nan), graph.add("Squeeze", flag, np.array([1]))


def add_map_guards(graph: Graph, output: str, inputs: Sequence[Variable]) -> tuple[str, str]:
    """The same for each pixel. A gappy input's gap only flags it; nearby days are not checked."""
    low, high = (
        np.array(get_column_statistics(inputs, bound), np.float32)[:, None, None]
        for bound in ("minimum", "maximum")
    )
    excess = graph.add(
        "Abs",
        graph.add("Sub", INPUT_NAME, graph.add("Min", graph.add("Max", INPUT_NAME, low), high)),
    )

    def total(channels: list[int]) -> str:
        every = len(channels) == len(low)
        chosen = excess if every else graph.add("Gather", excess, np.array(channels), axis=1)
        return graph.add("ReduceSum", chosen, np.array([1]))

    own_days = list(get_current_day_channels(inputs).values())
    required = [span.start for variable, span in iter_column_slices(inputs) if not variable.gappy]
    distance = total(own_days)
    flag = graph.add("Not", graph.add("LessOrEqual", distance, np.zeros(1, dtype=np.float32)))
    if required:
        distance = distance if required == own_days else total(required)
        output = graph.add("Add", output, graph.add("Sub", distance, distance))
    return output, graph.add("Squeeze", flag, np.array([1]))
