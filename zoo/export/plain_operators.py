"""skl2onnx's scalers and linear models as ordinary operators, which fold and run on CUDA."""

import numpy as np
import onnx

from zoo.export.editor import attributes
from zoo.export.fragment import Fragment, splice


def use_plain_operators(graph: onnx.GraphProto) -> None:
    for node in [n for n in graph.node if n.op_type in ("Scaler", "LinearRegressor")]:
        given, part = attributes(node), Fragment(f"{node.output[0]}.plain")
        if node.op_type == "Scaler":
            offset, scale = (np.array(given[key], np.float32) for key in ("offset", "scale"))
            result = part.add("Mul", part.add("Sub", node.input[0], offset), scale)
        else:
            bias = np.array(given["intercepts"], np.float32)
            weights = np.array(given["coefficients"], np.float32).reshape(
                given.get("targets", 1), -1
            )
            result = part.add(
                "Gemm", node.input[0], weights, np.resize(bias, len(weights)), transB=1
            )
        part.alias(result, node.output[0])
        splice(graph, list(node.output), part.graph)
