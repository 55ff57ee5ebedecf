"""Trees as ONNX's TreeEnsemble nodes, and back."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

from zoo.export.fragment import Fragment, nodes_within
from zoo.export.graph import ML_DOMAIN, ML_OPSET
from zoo.models.trees import Tree, joined

OPERATOR = "TreeEnsemble"
_TRACKS_MISSING = "nodes_missing_value_tracks_true"


def add_ensemble(
    fragment: Fragment, trees: Sequence[Tree], rows: str, *, apart: bool = False
) -> str:
    """[N, 1]: the sum of single-target trees. With `apart`, [N, trees]: each tree's value."""
    forest, roots = joined(trees)
    branch = forest.is_branch
    number = np.where(branch, np.cumsum(branch), np.cumsum(~branch)) - 1  # among its own kind
    left, right = forest.left[branch], forest.right[branch]
    lists = {
        "tree_roots": number[roots],
        "nodes_featureids": forest.feature[branch],
        "nodes_truenodeids": number[left],
        "nodes_trueleafs": ~branch[left],
        "nodes_falsenodeids": number[right],
        "nodes_falseleafs": ~branch[right],
        "leaf_targetids": np.repeat(np.arange(len(trees)) * apart, [t.leaves for t in trees]),
    }
    if forest.missing_goes_left[branch].any():
        lists[_TRACKS_MISSING] = forest.missing_goes_left[branch]
    node = fragment.node(
        OPERATOR,
        rows,
        domain=ML_DOMAIN,
        n_targets=len(trees) if apart else 1,
        nodes_modes=numpy_helper.from_array(np.zeros(len(left), dtype=np.uint8)),  # <=
        nodes_splits=numpy_helper.from_array(forest.threshold[branch]),
        leaf_weights=numpy_helper.from_array(forest.value[~branch, 0].astype(np.float32)),
    )
    # Directly, since onnx's helper would check the type of every element.
    for name, values in lists.items():
        attribute = node.attribute.add(name=name, type=AttributeProto.INTS)
        attribute.ints.extend(values.astype(np.int64).tolist())
    return str(node.output[0])


def read_ensemble(node: onnx.NodeProto) -> list[list[Tree]]:
    """The trees that add up to each column of a node from `add_ensemble`."""
    found = {
        a.name: numpy_helper.to_array(a.t) if a.HasField("t") else np.array(a.ints, np.int64)
        for a in node.attribute
    }
    found.setdefault(_TRACKS_MISSING, np.zeros_like(found["nodes_modes"]))
    starts = [*found["tree_roots"], len(found["nodes_modes"])]
    columns: dict[int, list[Tree]] = {}
    for index in range(len(starts) - 1):
        branches = slice(starts[index], starts[index + 1])
        leaves = slice(branches.start + index, branches.stop + index + 1)
        column = found["leaf_targetids"][leaves.start]
        columns.setdefault(column, []).append(_read_tree(found, branches, leaves))
    return list(columns.values())


def ensembles_by_input(graph: onnx.GraphProto) -> dict[str, list[onnx.NodeProto]]:
    """The graph's TreeEnsemble nodes, under the first name of the tensor that they read."""
    origin: dict[str, str] = {}
    readers: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        if node.op_type == "Identity":
            origin[node.output[0]] = origin.get(node.input[0], node.input[0])
        elif node.op_type == OPERATOR:
            readers.setdefault(origin.get(node.input[0], node.input[0]), []).append(node)
    return readers


def declare_tree_opset(model: onnx.ModelProto) -> None:
    """Import it if a node needs it, even inside a branch; and only then."""
    declared = [opset for opset in model.opset_import if opset.domain == ML_DOMAIN]
    if not any(node.domain == ML_DOMAIN for node in nodes_within(model.graph.node)):
        for opset in declared:
            model.opset_import.remove(opset)
    elif not declared:
        model.opset_import.add(domain=ML_DOMAIN, version=ML_OPSET)


def _read_tree(found: dict[str, np.ndarray], branches: slice, leaves: slice) -> Tree:
    """With its branches first, then its leaves."""
    count = branches.stop - branches.start

    def padded(values: np.ndarray, at_leaves: int = 0) -> np.ndarray:
        return np.concatenate([values, np.full(count + 1, at_leaves, values.dtype)])

    def children(side: str) -> np.ndarray:
        first = np.where(
            found[f"nodes_{side}leafs"][branches], leaves.start - count, branches.start
        )
        return padded(found[f"nodes_{side}nodeids"][branches] - first, -1)

    return Tree(
        children("true"),
        children("false"),
        padded(found["nodes_featureids"][branches]),
        padded(found["nodes_splits"][branches]),
        padded(found[_TRACKS_MISSING][branches]),
        np.concatenate([np.zeros(count, np.float32), found["leaf_weights"][leaves]])[:, None],
    )
