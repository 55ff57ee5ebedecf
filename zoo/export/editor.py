"""A finished graph, opened up for rewriting."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = tuple[int | None, ...]  # None for a size that depends on the input's


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


class Editor:
    """Works on a copy. Whatever the outputs no longer need is dropped at the end."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        graph = model.graph
        self.input = graph.input[0].name
        self.outputs = [output.name for output in graph.output]
        self.constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        self.shapes: dict[str, Shape] = {
            value.name: tuple(d.dim_value if d.HasField("dim_value") else None for d in shape.dim)
            for value in (*graph.input, *graph.value_info, *graph.output)
            if value.type.tensor_type.HasField("shape") and (shape := value.type.tensor_type.shape)
        }
        self._types = {
            v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info)
        }
        self.nodes: list[onnx.NodeProto] = []
        self._taken = {*self.constants, *(name for node in graph.node for name in node.output)}
        aliases: dict[str, str] = {}
        for node in graph.node:
            node.input[:] = [aliases.get(name, name) for name in node.input]
            if node.op_type == "Constant" and node.output[0] not in self.outputs:
                ((kind, value),) = attributes(node).items()
                self.constants[node.output[0]] = (
                    numpy_helper.to_array(value)
                    if kind == "value"
                    else np.array(value, np.float32 if "float" in kind else None)
                )
            elif self._repeats_its_input(node) and node.output[0] not in self.outputs:
                aliases[node.output[0]] = node.input[0]
            else:
                self.nodes.append(node)
        self.prune()

    def shape(self, name: str) -> Shape | None:
        return self.constants[name].shape if name in self.constants else self.shapes.get(name)

    def maker(self, name: str) -> onnx.NodeProto | None:
        return next((node for node in self.nodes if name in node.output), None)

    def only_reader(self, name: str) -> onnx.NodeProto | None:
        readers = [node for node in self.nodes if name in node.input]
        return readers[0] if len(readers) == 1 and name not in self.outputs else None

    def add(self, operator: str, *inputs: str | np.ndarray, **settings: Any) -> str:
        """Append a node, with arrays as constants. Returns the name of its output."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [self.new_name()], **settings))
        return str(self.nodes[-1].output[0])

    def constant(self, value: np.ndarray) -> str:
        self.constants[name := self.new_name()] = value
        return name

    def new_name(self) -> str:
        while (name := f"t{len(self._taken)}") in self._taken:
            self._taken.add(f"{name}'{len(self._taken)}")
        self._taken.add(name)
        return name

    @contextmanager
    def replacing(self, node: onnx.NodeProto) -> Iterator[None]:
        """The nodes added inside take its place, and the last of them gives its output."""
        place = next(i for i, other in enumerate(self.nodes) if other is node)
        self.nodes, later = self.nodes[:place], self.nodes[place + 1 :]
        yield
        self.nodes[-1].output[0] = node.output[0]
        self.nodes += later

    def prune(self) -> None:
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                kept.append(node)
        self.nodes = kept[::-1]
        self.constants = {name: value for name, value in self.constants.items() if name in needed}

    def finish(self, showing: Sequence[str] = ()) -> onnx.ModelProto:
        """The model; with the float32 values in `showing` as further outputs."""
        self.prune()
        old = self._model
        shown = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in showing]
        constants = [numpy_helper.from_array(value, name) for name, value in self.constants.items()]
        graph = helper.make_graph(
            self.nodes, old.graph.name, old.graph.input, [*old.graph.output, *shown], constants
        )
        return helper.make_model(
            graph,
            ir_version=old.ir_version,
            opset_imports=old.opset_import,
            producer_name=old.producer_name,
        )

    def _repeats_its_input(self, node: onnx.NodeProto) -> bool:
        if node.op_type == "Reshape":
            before, after = self.shape(node.input[0]), self.shape(node.output[0])
            return before is not None and before == after and before.count(None) <= 1
        if node.op_type == "Cast":
            return bool(self._types.get(node.input[0]) == attributes(node)["to"])
        return bool(node.op_type == "Identity")
