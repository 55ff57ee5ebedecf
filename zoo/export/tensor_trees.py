"""Trees as ordinary tensor operators: ONNX Runtime has no CUDA kernel for TreeEnsemble.

Every row steps down many trees at once, one level at a time. There is no control flow and no
arithmetic on shapes, which would run on the host, and no matrix product for TF32 to round.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto

from zoo.export.ensembles import declare_tree_opset, ensembles_by_input, read_ensemble
from zoo.export.forests import Forests
from zoo.export.fragment import Fragment, splice, width_of
from zoo.export.tree_tuning import without_batch_choices
from zoo.models.trees import Tree, joined

TREES_AT_ONCE = 256  # a row's working memory is a few arrays this long, whatever the forest


def as_tensor_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same predictions, up to the order of their sums, from plain or from tuned trees."""
    result = without_batch_choices(model)
    for rows, nodes in ensembles_by_input(result.graph).items():
        outputs = {node.output[0]: read_ensemble(node) for node in nodes}
        fragment = Fragment(f"{nodes[0].output[0]}.tensors")
        forests = Forests(list(itertools.chain(*outputs.values())), rows, width_of(result, rows))
        sums = iter(_add_sums(fragment, forests.mirrored(fragment)))
        for name, columns in outputs.items():
            own = [next(sums) for _ in columns]
            fragment.alias(fragment.add("Concat", *own, axis=1) if own[1:] else own[0], name)
        splice(result.graph, outputs, fragment.graph)
    declare_tree_opset(result)
    return result


def _add_sums(fragment: Fragment, forests: Forests) -> list[str]:
    """[N, 1] for each forest."""
    trees = forests.trees
    owner = np.repeat(np.arange(len(forests.members)), list(map(len, forests.members)))
    terms: list[list[str]] = [[] for _ in forests.members]
    for start in range(0, len(trees), TREES_AT_ONCE):
        part = slice(start, start + TREES_AT_ONCE)
        values = _add_walk(fragment, trees[part], forests.rows)
        members, counts = np.unique(owner[part], return_counts=True)
        shares = fragment.node("Split", values, counts, outputs=len(counts), axis=1).output
        for member, count, share in zip(members, counts, shares, strict=True):
            total = fragment.add("ReduceSum", share, np.array([1])) if count > 1 else share
            terms[member].append(total)
    return list(map(fragment.total, terms))


def _add_walk(fragment: Fragment, trees: Sequence[Tree], rows: str) -> str:
    """[N, trees]: each tree's value. NaN goes right."""
    forest, roots = joined(trees)
    # Each level from right to left, so that a left child comes straight after its sibling.
    order = np.concatenate(
        [
            root + level[::-1]
            for tree, root in zip(trees, roots, strict=True)
            for level in tree.levels
        ]
    )
    branch, place = forest.is_branch[order], np.argsort(order)
    # A leaf fails every test and is its own right child, so a row waits there.
    tables = (
        np.where(branch, forest.feature[order], 0).astype(np.int32),
        np.where(branch, forest.threshold[order], np.nan).astype(np.float32),
        place[np.where(branch, forest.right[order], order)].astype(np.int32),
    )

    def step(value: str, limit: str | np.ndarray, right: str | np.ndarray) -> str:
        goes_left = fragment.add("LessOrEqual", value, limit)
        return fragment.add("Add", right, fragment.add("Cast", goes_left, to=TensorProto.INT32))

    features, limits, rights = (table[roots] for table in tables)
    node = step(fragment.add("Gather", rows, features, axis=1), limits, rights)
    depth = max(tree.depth for tree in trees)
    names = [fragment.constant(table) for table in tables if depth > 1]
    for _ in range(1, depth):
        feature, limit, right = (fragment.add("Gather", name, node) for name in names)
        node = step(fragment.add("GatherElements", rows, feature, axis=1), limit, right)
    return fragment.add("Gather", forest.value[order, 0].astype(np.float32), node)
