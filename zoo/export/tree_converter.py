"""A fitted model's trees as ONNX nodes, exact for float32 inputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from zoo.export.ensembles import add_ensemble
from zoo.export.forests import Forests
from zoo.export.fragment import Fragment
from zoo.export.tree_tuning import TUNED, add_forests
from zoo.models.trees import Tree


def convert_trees(
    trees: Sequence[Tree], rows: str, width: int | None, output: str
) -> onnx.GraphProto:
    """Nodes that give the trees' sum.

    For one target that is a plain TreeEnsemble, which `retuned` later tunes together with all
    others on the same rows. No plain node holds several targets, so those are tuned at once.
    """
    trees = [_with_a_branch(tree) for tree in trees]
    # Centred leaves keep the float32 sum accurate when the target is far from zero.
    centres = [tree.value[~tree.is_branch].mean(axis=0) for tree in trees]
    trees = [
        replace(tree, threshold=rounded_down(tree.threshold), value=tree.value - centre)
        for tree, centre in zip(trees, centres, strict=True)
    ]
    if len(centres[0]) == 1:
        fragment = Fragment(output)
        total = add_ensemble(fragment, trees, rows)
    else:
        fragment = Fragment(f"{output}.{TUNED}")
        (total,) = add_forests(fragment, Forests([trees], rows, width))
    fragment.alias(fragment.add("Add", total, np.sum(centres, axis=0).astype(np.float32)), output)
    return fragment.graph


def rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that split float32 values exactly as these float64 ones do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _with_a_branch(tree: Tree) -> Tree:
    """A TreeEnsemble cannot hold a lone leaf."""
    if len(tree.left) > 1:
        return tree
    zeros = np.zeros(3, dtype=np.int64)
    left, right = np.array([1, -1, -1]), np.array([2, -1, -1])
    return Tree(left, right, zeros, np.zeros(3), zeros, tree.value.repeat(3, axis=0))
