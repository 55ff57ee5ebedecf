"""Fitted scikit-learn regressors as ONNX graphs, through skl2onnx."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from zoo.export.fragment import splice
from zoo.export.graph import ML_DOMAIN, OPSET
from zoo.export.plain_operators import use_plain_operators
from zoo.export.tree_converter import convert_trees
from zoo.models.trees import TREE_MODELS, PrunedForest, Tree, check_leaves, trees_of

# skl2onnx 1.21 imports a module that scikit-learn 1.10 has deprecated, and users would see that.
with warnings.catch_warnings(action="ignore", category=UserWarning):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType
    from skl2onnx.common.shape_calculator import calculate_linear_regressor_output_shapes

_SKL2ONNX_ML_OPSET = 3
# skl2onnx refuses version 5 of ai.onnx.ml, so it is given only a placeholder for the trees.
_PLACEHOLDER_DOMAIN = "zoo.placeholder"


def convert_estimator(
    fitted: Any,
    features: int,
    *,
    track_missing: bool = False,
    read_trees: Callable[[Any], list[Tree]] = trees_of,
) -> onnx.ModelProto:
    """A graph from float32 [N, features]. With `track_missing`, trees route NaN as fitted."""
    forests: dict[str, tuple[list[Tree], int | None]] = {}

    def hold_place(scope: Any, operator: Any, container: Any) -> None:
        trees = read_trees(operator.raw_operator)
        check_leaves(sum(len(tree.left) for tree in trees) // 2, "Fit fewer or smaller trees.")
        if not track_missing:
            trees = [replace(t, missing_goes_left=np.zeros_like(t.left)) for t in trees]
        rows, output = operator.inputs[0].full_name, operator.outputs[0].full_name
        name = scope.get_unique_operator_name("trees")
        forests[name] = trees, operator.inputs[0].type.shape[1]
        container.add_node(
            "Trees", rows, output, op_domain=_PLACEHOLDER_DOMAIN, op_version=1, name=name
        )

    with warnings.catch_warnings(action="ignore"):
        model: onnx.ModelProto = convert_sklearn(
            fitted,
            name="estimator",
            initial_types=[("features", FloatTensorType([None, features]))],
            target_opset={"": OPSET, ML_DOMAIN: _SKL2ONNX_ML_OPSET, _PLACEHOLDER_DOMAIN: 1},
            custom_conversion_functions=dict.fromkeys(TREE_MODELS, hold_place),
            custom_shape_calculators={PrunedForest: calculate_linear_regressor_output_shapes},
            model_optim=False,
        )
    for node in [node for node in model.graph.node if node.domain == _PLACEHOLDER_DOMAIN]:
        trees, width = forests[node.name]
        splice(model.graph, node.output, convert_trees(trees, node.input[0], width, node.output[0]))
    use_plain_operators(model.graph)
    return model
