"""Shallow trees without a branch to mispredict.

Each tree is padded until all its leaves are equally deep. A block of rows then steps down many
trees together, by table look-ups, and the children of place `i` are `2i` and `2i + 1`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from zoo.export.forests import Forests, even_groups
from zoo.export.fragment import Fragment
from zoo.models.trees import Tree, joined

TREES_AT_ONCE = 32
STEPS_AT_ONCE = 32_768  # rows × trees: every array of one level stays in the L2 cache


def add_shallow_forests(fragment: Fragment, forests: Forests) -> list[str]:
    """[N, targets] for each forest, of at least one row."""
    most = STEPS_AT_ONCE // min(TREES_AT_ONCE, max(map(len, forests.members)))
    count = fragment.add("Shape", forests.rows, end=1)
    blocks = _divided_up(fragment, count, np.array([most]))
    size = _divided_up(fragment, count, blocks)
    spare = fragment.add("Sub", fragment.add("Mul", blocks, size), count)
    padding = fragment.add("Concat", np.array([0, 0]), spare, np.array([0]), axis=0)
    shape = fragment.add("Concat", blocks, size, np.array([-1]), axis=0)
    stacked = fragment.add("Reshape", fragment.add("Pad", forests.rows, padding), shape)

    body = fragment.branch()
    block = body.name()
    turned = replace(forests, rows=body.add("Transpose", block)).mirrored(body, axis=0)
    sums = [
        body.total([_add_sum(body, trees, turned.rows) for trees in _groups(forest)])
        for forest in turned.members
    ]
    graph = body.body(sums, [block])
    for end in (*graph.input, *graph.output):  # Scan needs ranks, even where none can be inferred
        end.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, [None, None]))
    scan = fragment.node("Scan", stacked, outputs=len(sums), num_scan_inputs=1, body=graph)
    results = []
    for forest, output in zip(forests.members, scan.output, strict=True):
        padded = fragment.add("Reshape", output, np.array([-1, forest[0].value.shape[1]]))
        results.append(fragment.add("Slice", padded, np.array([0]), count))
    return results


def padded_depths(trees: Sequence[Tree]) -> list[int]:
    return [group[-1].depth for group in _groups(trees) for _ in group]


def _add_sum(body: Fragment, trees: Sequence[Tree], columns: str) -> str:
    """[1, rows × targets] from [features, rows]."""
    forest, roots = joined(trees)
    nodes, place = roots[:, None], ""  # [trees, places in this level], and [trees, rows]
    for _ in range(max(tree.depth for tree in trees)):
        branch = forest.is_branch[nodes]
        features = np.where(branch, forest.feature[nodes], 0).astype(np.int32)
        if place:
            feature = body.add("GatherElements", features, place, axis=1)
            value = body.add("GatherElements", columns, feature, axis=0)
            limit = body.add("GatherElements", forest.threshold[nodes], place, axis=1)
            first = body.add("Add", place, place)
            place = body.add("Add", first, _goes_left(body, value, limit))
        else:
            value = body.add("Gather", columns, features[:, 0])
            place = _goes_left(body, value, forest.threshold[nodes])
        children = [np.where(branch, side[nodes], nodes) for side in (forest.right, forest.left)]
        nodes = np.stack(children, axis=-1).reshape(len(trees), -1)
    values = forest.value[nodes].astype(np.float32)
    if values.shape[2] == 1:
        found = body.add("GatherElements", values[..., 0], place, axis=1)
    else:
        starts = np.arange(0, nodes.size, nodes.shape[1], dtype=np.int32)[:, None]
        found = body.add("Gather", values.reshape(nodes.size, -1), body.add("Add", place, starts))
        found = body.add("Flatten", found)
    return body.add("MatMul", np.ones((1, len(trees)), np.float32), found)  # beats ReduceSum


def _goes_left(body: Fragment, value: str, limit: str | np.ndarray) -> str:
    """Two casts, because ONNX Runtime does not vectorise the direct one."""
    byte = body.add("Cast", body.add("LessOrEqual", value, limit), to=TensorProto.UINT8)
    return body.add("Cast", byte, to=TensorProto.INT32)


def _groups(trees: Sequence[Tree]) -> list[Sequence[Tree]]:
    return even_groups(sorted(trees, key=lambda tree: tree.depth), TREES_AT_ONCE)


def _divided_up(fragment: Fragment, count: str, divisor: str | np.ndarray) -> str:
    one = np.array([1])
    return fragment.add("Add", fragment.add("Div", fragment.add("Sub", count, one), divisor), one)
