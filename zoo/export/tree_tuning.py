"""Plain TreeEnsemble nodes rewritten to run faster on a CPU.

A forest's time goes to mispredicted branches and to cache misses. Shallow trees can do without
branches. For deep ones a large batch is first sorted, so that neighbouring rows take nearly the
same paths. It then passes through a few trees at a time, which the processor comes to know.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper

from zoo.export.ensembles import add_ensemble, declare_tree_opset, ensembles_by_input, read_ensemble
from zoo.export.forests import Forests, even_groups
from zoo.export.fragment import Fragment, drop_unread, splice, width_of
from zoo.export.shallow_trees import add_shallow_forests, padded_depths
from zoo.models.trees import Tree

TUNED = "tuned_trees"  # in the name of everything that this module writes
# More nodes suit a large batch, and fewer a small one. A node fills up to the larger of these.
TREES_PER_NODE, LEAVES_PER_NODE = 6, 8000
VALUES_PER_NODE = 256  # trees × targets, which a row holds at once
LEAVES_TO_STAND_ALONE = 1000  # with several targets, whose shared nodes are slower
FEWEST_ROWS_TO_SORT, FEWEST_ROWS_WITHOUT_BRANCHES = 1024, 256
# Padded trees come beside the plain ones: limits on their leaves, for each real one and in all.
MOST_PADDING, MOST_PADDED_LEAVES = 8, 2**19
# Nanoseconds for a row, as measured. Only their ratios matter.
_STEP, _SORTED_STEP, _BRANCHLESS_STEP, _SORT = 6.0, 3.3, 2.8, 200.0
_EXACT_INTEGERS = 2**24  # in float32


def retuned(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same predictions, up to the order of their sums. Tuned trees are left as they are."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    declare_tree_opset(result)
    graph = result.graph
    for rows, nodes in ensembles_by_input(graph).items():
        plain = {n.output[0]: read_ensemble(n)[0] for n in nodes if TUNED not in n.output[0]}
        if not plain:
            continue
        replaced = list(plain)
        for node in graph.node:
            if node.op_type == "Sum" and plain.keys() >= set(node.input):
                plain[node.output[0]] = [tree for name in node.input for tree in plain.pop(name)]
                replaced.append(node.output[0])
        fragment = Fragment(f"{replaced[0]}.{TUNED}")
        outputs = add_forests(fragment, Forests(list(plain.values()), rows, width_of(model, rows)))
        for output, name in zip(outputs, plain, strict=True):
            fragment.alias(output, name)
        splice(graph, replaced, fragment.graph)
    return result


def without_batch_choices(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that treats every batch as a small one, and so has no control flow for its trees."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    declare_tree_opset(result)
    graph = result.graph
    for choice in [node for node in graph.node if node.op_type == "If" and TUNED in node.output[0]]:
        few = next(a.g for a in choice.attribute if a.name == "then_branch")
        for source, name in zip(few.output, choice.output, strict=True):
            few.node.append(helper.make_node("Identity", [source.name], [name]))
        splice(graph, choice.output, few)
    drop_unread(graph)
    return result


def add_forests(fragment: Fragment, forests: Forests) -> list[str]:
    """[N, targets] for each forest, in the form that should be fastest on a large batch."""
    forests = forests.narrowed(fragment)
    trees = forests.trees
    steps, leaves = sum(map(_mean_depth, trees)), sum(tree.leaves for tree in trees)
    costs = {_add_unsorted: _STEP * steps, _add_sorted: _SORTED_STEP * steps + _SORT}
    depths = [depth for member in forests.members for depth in padded_depths(member)]
    if sum(2**depth for depth in depths) <= min(MOST_PADDING * leaves, MOST_PADDED_LEAVES):
        costs[_add_branchless] = _BRANCHLESS_STEP * sum(depths)
    return min(costs, key=costs.__getitem__)(fragment, forests)


def _add_unsorted(fragment: Fragment, forests: Forests) -> list[str]:
    forests = forests.mirrored(fragment)
    return [
        fragment.total([_add_group(fragment, part, forests.rows) for part in _groups(trees)])
        for trees in forests.members
    ]


def _add_sorted(fragment: Fragment, forests: Forests) -> list[str]:
    """The trees stand between two choices, not inside one, so that the file holds them once."""
    is_few = _has_fewer_rows(fragment, forests.rows, FEWEST_ROWS_TO_SORT)
    few, many = fragment.branch(), fragment.branch()
    key = many.add("Reshape", add_ensemble(many, _key_trees(forests), forests.rows), np.array([-1]))
    order = many.node("TopK", key, many.add("Shape", key), outputs=2).output[1]
    # A small batch has no order, but both branches must give the same number of outputs.
    rows, order = _add_choice(
        fragment,
        is_few,
        few.body([few.add("Identity", forests.rows), few.add("Constant", value_ints=[0])]),
        many.body([many.add("Gather", forests.rows, order), order]),
    )
    sums = _add_unsorted(fragment, replace(forests, rows=rows))

    few, many = fragment.branch(), fragment.branch()
    places = many.add("Range", np.array(0), many.add("Size", order), np.array(1))
    back = many.add("ScatterElements", order, order, places)
    return _add_choice(
        fragment,
        is_few,
        few.body([few.add("Identity", total) for total in sums]),
        many.body([many.add("Gather", total, back) for total in sums]),
    )


def _add_branchless(fragment: Fragment, forests: Forests) -> list[str]:
    many, few = fragment.branch(), fragment.branch()
    return _add_choice(
        fragment,
        _has_fewer_rows(fragment, forests.rows, FEWEST_ROWS_WITHOUT_BRANCHES),
        few.body(_add_unsorted(few, forests)),
        many.body(add_shallow_forests(many, forests)),
    )


def _has_fewer_rows(fragment: Fragment, rows: str, limit: int) -> str:
    return fragment.add("Less", fragment.add("Shape", rows, end=1), np.array([limit]))


def _add_choice(
    fragment: Fragment, is_few: str, few: onnx.GraphProto, many: onnx.GraphProto
) -> list[str]:
    choice = fragment.node("If", is_few, outputs=len(few.output), then_branch=few, else_branch=many)
    return list(choice.output)


def _add_group(fragment: Fragment, trees: Sequence[Tree], rows: str) -> str:
    if trees[0].value.shape[1] == 1:
        return add_ensemble(fragment, trees, rows)
    # A leaf of a TreeEnsemble holds one number, so here it holds an index into a table.
    starts = np.cumsum([0, *(tree.leaves for tree in trees[:-1])])
    numbered = [
        replace(tree, value=start + np.cumsum(~tree.is_branch)[:, None] - 1)
        for tree, start in zip(trees, starts, strict=True)
    ]
    leaves = add_ensemble(fragment, numbered, rows, apart=True)
    leaves = fragment.add("Cast", leaves, to=TensorProto.INT32)
    table = np.concatenate([tree.value[~tree.is_branch] for tree in trees]).astype(np.float32)
    if len(trees) == 1:
        return fragment.add("Flatten", fragment.add("Gather", table, leaves))
    values = fragment.add("Gather", table, fragment.add("Transpose", leaves))
    return fragment.add("ReduceSum", values, np.array([0]), keepdims=0)


def _groups(trees: Sequence[Tree]) -> list[Sequence[Tree]]:
    leaves, targets = max(tree.leaves for tree in trees), trees[0].value.shape[1]
    most = max(TREES_PER_NODE, LEAVES_PER_NODE // leaves)
    if targets > 1:
        most = min(most, VALUES_PER_NODE // targets) if leaves < LEAVES_TO_STAND_ALONE else 1
    return even_groups(trees, max(most, 1))


def _key_trees(forests: Forests) -> list[Tree]:
    """Trees whose sum orders rows by their leaf in the first, then in the second, and so on."""
    by_turns = itertools.chain.from_iterable(itertools.zip_longest(*forests.members))
    keys: list[Tree] = []
    cells = _EXACT_INTEGERS
    for tree in filter(None, by_turns):
        if (cells := cells // tree.leaves) or not keys:
            rank = _leaves_to_the_left(tree)[:, None] * max(cells, 1)
            keys.append(replace(tree, value=rank, missing_goes_left=np.zeros_like(tree.left)))
    return keys


def _leaves_to_the_left(tree: Tree) -> np.ndarray:
    branches = [level[tree.left[level] >= 0] for level in tree.levels]
    below, before = np.ones_like(tree.left), np.zeros_like(tree.left)
    for nodes in reversed(branches):
        below[nodes] = below[tree.left[nodes]] + below[tree.right[nodes]]
    for nodes in branches:
        before[tree.left[nodes]] = before[nodes]
        before[tree.right[nodes]] = before[nodes] + below[tree.left[nodes]]
    return before


def _mean_depth(tree: Tree) -> float:
    """Of its leaves."""
    leaves = [np.count_nonzero(tree.left[level] < 0) for level in tree.levels]
    return float(np.average(np.arange(len(leaves)), weights=leaves))
