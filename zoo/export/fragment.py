"""New nodes, with their branches, to put in the place of some of a graph's own."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Fragment:
    """Nodes under construction. Every name that it makes begins with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.graph = onnx.GraphProto(name=prefix)
        self._numbers = itertools.count()

    def name(self) -> str:
        return f"{self.graph.name}.{next(self._numbers)}"

    def node(
        self, operator: str, *inputs: str | np.ndarray, outputs: int = 1, **attributes: Any
    ) -> onnx.NodeProto:
        """Append a node, with arrays as constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [self.name() for _ in range(outputs)]
        self.graph.node.append(helper.make_node(operator, names, results, **attributes))
        node: onnx.NodeProto = self.graph.node[-1]  # the graph holds a copy
        return node

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """The output's name, of a new node that has only one."""
        return str(self.node(operator, *inputs, **attributes).output[0])

    def total(self, terms: Sequence[str]) -> str:
        """One by one: a Sum would hold all the terms in memory at once."""
        return functools.reduce(functools.partial(self.add, "Add"), terms)

    def alias(self, source: str, name: str) -> None:
        self.graph.node.append(helper.make_node("Identity", [source], [name]))

    def branch(self) -> "Fragment":
        """For the body of an If or a Scan. It may read this fragment's names."""
        return Fragment(self.name())

    def body(self, outputs: Iterable[str], inputs: Iterable[str] = ()) -> onnx.GraphProto:
        self.graph.input.extend(map(helper.make_empty_tensor_value_info, inputs))
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        return self.graph

    def constant(self, value: np.ndarray) -> str:
        name = self.name()
        self.graph.initializer.append(numpy_helper.from_array(value, name))
        return name


def splice(graph: onnx.GraphProto, replaced: Iterable[str], part: onnx.GraphProto) -> None:
    """Put `part` where the first of the nodes that give the `replaced` names was, and drop them."""
    names = set(replaced)
    places = [i for i, node in enumerate(graph.node) if names.intersection(node.output)]
    for place in reversed(places):
        del graph.node[place]
    for place, node in enumerate(part.node, places[0]):
        graph.node.insert(place, node)
    graph.initializer.extend(part.initializer)


def drop_unread(graph: onnx.GraphProto) -> None:
    """Remove the nodes and constants that no output depends on."""
    needed = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.isdisjoint((node := graph.node[place]).output):
            del graph.node[place]
        else:
            needed.update(*(inner.input for inner in nodes_within([node])))
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in needed:
            del graph.initializer[place]


def width_of(model: onnx.ModelProto, name: str) -> int | None:
    """The columns of one of its main graph's matrices, if they can be inferred."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = (v.type.tensor_type.shape for v in (*graph.input, *graph.value_info) if v.name == name)
    return next((shape.dim[1].dim_value or None for shape in shapes if len(shape.dim) == 2), None)


def nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their bodies at any depth."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_within(attribute.g.node)
