from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.multioutput import MultiOutputRegressor

import zoo
from zoo.core.signature import INPUT_NAME
from zoo.export import tensor_trees, tree_tuning
from zoo.export.forests import Forests
from zoo.export.fragment import Fragment
from zoo.export.from_sklearn import convert_estimator
from zoo.export.graph import Graph
from zoo.export.tensor_trees import as_tensor_operators
from zoo.export.tree_tuning import retuned
from zoo.models.trees import Tree
from zoo.runtime.session import open_session
from zoo.runtime.synthetic_inputs import generate_synthetic_inputs

PUBLISHED = Path(__file__).parents[2] / "exported/chemistry-forest/v1/model.onnx"
FORMS = tree_tuning._add_unsorted, tree_tuning._add_sorted, tree_tuning._add_branchless
LARGEST = np.finfo(np.float32).max
AWKWARD = np.float32([-np.inf, -LARGEST, -1e16, -1, -0.0, 0, 1e-12, 1, 1 + 2e-7, LARGEST, np.inf])
TENSOR_OPERATORS = {
    *("Add", "Cast", "Concat", "Flatten", "Gather", "GatherElements", "Identity", "LessOrEqual"),
    *("Mul", "ReduceSum", "Reshape", "Split", "Sum", "Transpose", "Unsqueeze"),
}


def predictor(model):
    session = open_session(model.SerializeToString(), threads=1)
    return lambda x: session.run(None, {INPUT_NAME: x})[0]


def operators(model):
    def within(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from within(attribute.g)

    return list(within(model.graph))


def random_tree(rng, leaves, columns, targets):
    size = 2 * leaves - 1
    left, right, tips = np.full(size, -1), np.full(size, -1), [0]
    for child in range(1, size, 2):
        parent = tips.pop(rng.integers(len(tips)))
        left[parent], right[parent] = rng.permutation([child, child + 1])
        tips += [child, child + 1]
    value = rng.integers(-99, 99, (size, targets)).astype(float)  # so that sums are exact
    tests = rng.choice(columns, size), rng.choice(AWKWARD, size), rng.integers(2, size=size)
    return Tree(left, right, *tests, value)


def by_definition(tree, x):
    node = np.zeros(len(x), int)
    while (moving := tree.is_branch[node]).any():
        value = x[np.arange(len(x)), tree.feature[node]]
        left = np.where(
            np.isnan(value), tree.missing_goes_left[node], value <= tree.threshold[node]
        )
        node = np.where(moving, np.where(left, tree.left[node], tree.right[node]), node)
    return tree.value[node]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    form=st.sampled_from(FORMS),
    sizes=st.lists(st.sampled_from([1, 2, 35]), min_size=1, max_size=3),
    targets=st.sampled_from([1, 3]),
    width=st.sampled_from([1, 5, 13]),
    knows_width=st.booleans(),
)
def test_every_form_takes_the_same_branches(seed, form, sizes, targets, width, knows_width):
    rng = np.random.default_rng(seed)
    columns = rng.integers(width, size=4)
    members = [
        [random_tree(rng, rng.integers(2, 12), columns, targets) for _ in range(size)]
        for size in sizes
    ]
    part = Fragment(tree_tuning.TUNED)
    forests = Forests(members, "rows", width if knows_width else None).narrowed(part)
    part.body([part.add("Concat", *form(part, forests), axis=1)], ["rows"])
    graph = Graph(width)
    model = graph.finish(
        graph.inline(onnx.ModelProto(graph=part.graph), INPUT_NAME), len(sizes) * targets
    )

    x = rng.choice(np.append(AWKWARD, np.float32(np.nan)), (2051, width))
    expected = np.hstack([sum(by_definition(tree, x) for tree in trees) for trees in members])
    for predict in map(predictor, (retuned(model), as_tensor_operators(model))):
        for rows in (0, 1, 256, len(x)):
            np.testing.assert_array_equal(predict(x[:rows]), expected[:rows])


@pytest.mark.parametrize(
    ("estimator", "targets", "mark"),
    [
        (RandomForestRegressor(40, max_depth=4, random_state=0), 1, "Scan"),
        (RandomForestRegressor(5, max_depth=3, random_state=0), 3, "Scan"),
        (ExtraTreesRegressor(20, random_state=0), 1, "TopK"),
        (ExtraTreesRegressor(20, random_state=0), 3, "TopK"),
        (MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=20)), 2, "TopK"),
        (ExtraTreesRegressor(1, random_state=0), 1, "TreeEnsemble"),
    ],
)
def test_fitted_models_with_gaps_in_both_forms(estimator, targets, mark):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 7)).astype(np.float32)
    y = np.sin(x[:500] @ rng.normal(size=(7, targets))).squeeze()
    x[rng.random(x.shape) < 0.05] = np.nan
    expected = estimator.fit(x[:500], y).predict(x).reshape(len(x), -1)
    model = onnx.load(zoo.to_onnx(estimator, x[:50], "model.onnx"))
    tensors = as_tensor_operators(model)
    assert operators(model).count(mark) == 1
    assert set(operators(tensors)) <= TENSOR_OPERATORS
    assert retuned(model) == model
    for graph in (model, tensors):
        onnx.checker.check_model(graph, full_check=True)
        np.testing.assert_allclose(predictor(graph)(x), expected, atol=1e-5)


def test_forests_on_their_own_rows_are_rewritten_apart(monkeypatch):
    monkeypatch.setattr(tensor_trees, "TREES_AT_ONCE", 7)
    x = np.random.default_rng(0).normal(size=(1500, 5)).astype(np.float32)
    forest = ExtraTreesRegressor(20, random_state=0).fit(x[:200], x[:200].prod(axis=1))
    graph = Graph(5)
    sources = INPUT_NAME, graph.add("Neg", INPUT_NAME), INPUT_NAME
    parts = [graph.inline(convert_estimator(forest, 5), rows) for rows in sources]
    plain = graph.finish(graph.add("Concat", *parts, axis=1), 3)
    expected = np.column_stack([forest.predict(rows) for rows in (x, -x, x)])
    assert operators(retuned(plain)).count("TopK") == 2
    for model in (retuned(plain), as_tensor_operators(plain), as_tensor_operators(retuned(plain))):
        np.testing.assert_allclose(predictor(model)(x), expected, atol=1e-5)


def test_the_published_forests_are_rewritten_from_their_own_weights():
    model = onnx.load(PUBLISHED)
    x = generate_synthetic_inputs(zoo.load(PUBLISHED).signature, 1100)
    x[0, 0] = np.nan
    expected, faster = predictor(model)(x), retuned(model)
    assert operators(faster).count("TopK") == 1
    assert faster.metadata_props == model.metadata_props
    for graph in (faster, as_tensor_operators(faster)):
        assert graph.ByteSize() < 10e6
        spread = np.nanstd(expected, axis=0, dtype=float)
        np.testing.assert_allclose(predictor(graph)(x) / spread, expected / spread, 1e-6, 1e-4)


@pytest.mark.parametrize("depth", [3, None])
def test_a_tuned_file_still_works_inside_another_graph(depth):
    x = np.random.default_rng(0).normal(size=(1500, 5)).astype(np.float32)
    forest = ExtraTreesRegressor(20, max_depth=depth, random_state=0).fit(x[:200], x[:200, 0] ** 2)
    path, graph = zoo.to_onnx(forest, x, "model.onnx"), Graph(5)
    parts = [
        graph.inline(onnx.load(path), rows) for rows in (INPUT_NAME, graph.add("Neg", INPUT_NAME))
    ]
    both = graph.finish(graph.add("Sub", *parts), 1)
    for model in (retuned(both), as_tensor_operators(both)):
        expected = forest.predict(x) - forest.predict(-x)
        np.testing.assert_allclose(predictor(model)(x)[:, 0], expected, atol=1e-5)
