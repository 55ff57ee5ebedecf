"""One file from the models of several categories: each row goes to its own."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from zoo.core.signature import (
    INPUT_NAME,
    OUTPUT_NAME,
    Signature,
    Variable,
    count_columns,
    iter_column_slices,
)
from zoo.data.categories import Category, columns_of
from zoo.data.rules import Rule
from zoo.data.samples import Rows
from zoo.export.graph import Graph, rows_per_call
from zoo.export.guards import add_guards
from zoo.export.parity import NETWORK_TOLERANCE, Gate, write_checked
from zoo.export.tuning import tuned
from zoo.runtime.session import open_session

_OPERATORS = {"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"}
Part = tuple[Category, bytes | None]  # a model file without guards, or none for a constant


def export_routed(parts: Sequence[Part], signature: Signature, sample: Rows, path: Path) -> None:
    """A row that no category holds gives NaN, and is flagged."""
    graph = Graph(count_columns(signature.inputs))
    router, groups = _Router(graph, signature.inputs), dict[tuple[str, ...], list[Part]]()
    for part in parts:
        groups.setdefault(tuple(target.name for target in part[0].targets), []).append(part)
    outputs = [router.route(group) for group in groups.values()]
    output = graph.add("Concat", *outputs, axis=1)
    order = columns_of(
        signature.outputs, [t for group in groups.values() for t in group[0][0].targets]
    )
    if (np.diff(order) != 1).any():
        output = graph.add("Gather", output, order, axis=1)
    output, flag = add_guards(graph, output, signature.inputs)
    for values in outputs:
        first = graph.add("Gather", values, np.array(0), axis=1)
        flag = graph.add("Or", flag, graph.add("IsNaN", first))
    model = graph.finish(output, count_columns(signature.outputs), flag)
    # Each model gets only a share of a call's rows.
    signature = replace(
        signature, rows_per_call=rows_per_call(model) * min(8, len(parts) // 8 or 1)
    )
    spread = sample.y.std(axis=0, dtype=float)
    gate = Gate(sample.x, _one_by_one(parts, signature, sample.x), spread, NETWORK_TOLERANCE)
    write_checked(tuned(model), signature, path, gate)


class _Router:
    def __init__(self, graph: Graph, inputs: Sequence[Variable]) -> None:
        self._graph, self._inputs = graph, inputs
        self._holds, self._largest = functools.cache(self._compare), functools.cache(self._reduce)

    def route(self, parts: Sequence[Part]) -> str:
        """The outputs of categories that have the same targets."""
        graph, places, results = self._graph, [], []
        columns = np.array([count_columns(parts[0][0].targets)])
        shape = graph.add("Concat", graph.add("Shape", INPUT_NAME, end=1), columns, axis=0)
        output = graph.add("Expand", np.array(np.nan, np.float32), shape)
        for category, content in parts:
            every = graph.add("Expand", np.array(True), graph.add("Shape", INPUT_NAME, end=1))
            mask = functools.reduce(
                functools.partial(graph.add, "And"), map(self._holds, category.rules), every
            )
            places.append(graph.add("Squeeze", graph.add("NonZero", mask), np.array([0])))
            if content is None:
                size = graph.add("Concat", graph.add("Shape", places[-1]), columns, axis=0)
                results.append(graph.add("Expand", np.array(category.constant, np.float32), size))
            else:
                rows = graph.add("Gather", INPUT_NAME, places[-1], axis=0)
                rows = graph.add("Gather", rows, columns_of(category.inputs, self._inputs), axis=1)
                results.append(graph.inline(onnx.load_from_string(content), rows))
        indices = graph.add("Unsqueeze", graph.add("Concat", *places, axis=0), np.array([1]))
        return graph.add("ScatterND", output, indices, graph.add("Concat", *results, axis=0))

    def _compare(self, rule: Rule) -> str:
        sides = self._largest(rule.variable), np.array(rule.limit, np.float32)
        found = self._graph.add(_OPERATORS.get(rule.sign, "Equal"), *sides)
        return self._graph.add("Not", found) if rule.sign == "!=" else found

    def _reduce(self, name: str) -> str:
        span = next(
            span for variable, span in iter_column_slices(self._inputs) if variable.name == name
        )
        levels = self._graph.add("Slice", INPUT_NAME, *np.array([[span.start], [span.stop], [1]]))
        return self._graph.add("ReduceMax", levels, np.array([1]), keepdims=0)


def _one_by_one(parts: Sequence[Part], signature: Signature, x: np.ndarray) -> np.ndarray:
    """What the categories' own files give, each of which has passed the parity gate."""
    expected = np.full((len(x), count_columns(signature.outputs)), np.nan, np.float32)
    for category, content in parts:
        rows = np.flatnonzero(category.holds(x, signature.inputs))
        own = (
            np.ascontiguousarray(x[np.ix_(rows, columns_of(category.inputs, signature.inputs))])
            if content
            else x
        )
        if len(rows):
            values = (
                open_session(content).run([OUTPUT_NAME], {INPUT_NAME: own})[0]
                if content
                else category.constant
            )
            expected[np.ix_(rows, columns_of(category.targets, signature.outputs))] = values
    return expected
