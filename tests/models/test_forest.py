import numpy as np
from sklearn.tree import DecisionTreeRegressor

from zoo.models.forest import Forest
from zoo.models.pruning import prune_forest
from zoo.models.trees import PrunedForest, decision_shares, trees_of


def problem(seed):
    x = np.random.default_rng(seed).normal(size=(2000, 3)).astype(np.float32)
    return x, np.exp(x[:, 0]) + x[:, 1]


def test_each_tree_draws_a_tenth_of_every_decile():
    order = np.random.default_rng(0).permutation(2000)
    forest = Forest(sampling="deciles", row_fraction=0.1)
    draws = [forest.draw_rows(order, np.random.default_rng(seed)) for seed in (1, 2)]
    for rows in draws:
        assert np.bincount(order.argsort()[np.unique(rows)] // 200).tolist() == [20] * 10
    assert set(draws[0]) != set(draws[1])


def test_importance_is_the_share_of_decisions():
    shares = decision_shares(Forest(trees=4, max_leaves=30).fit(*problem(0), seed=0))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares * 29, np.round(shares * 29))
    assert shares[:, 2].mean() < 0.1 < shares[:, 1].mean()


def test_a_cut_tree_is_the_tree_grown_to_that_size():
    x, y = problem(0)
    large, small = (
        DecisionTreeRegressor(max_leaf_nodes=n, random_state=0).fit(x, y) for n in (300, 17)
    )
    pruned = PrunedForest([large], 17)
    np.testing.assert_allclose(pruned.predict(x), small.predict(x))
    (actual,), (expected,) = trees_of(pruned), trees_of(small)
    for name in ("left", "right", "value"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name))


def test_pruning_keeps_to_its_budget():
    forest, (x, y) = Forest(trees=10).fit(*problem(0), seed=0), problem(1)

    def nrmse(model):
        return np.sqrt(np.mean((model.predict(x) - y) ** 2)) / y.std()

    def leaves(model):
        return sum(tree.leaves for tree in trees_of(model))

    tight, loose = (prune_forest(forest, x, y, budget) for budget in (0.01, 0.1))
    assert nrmse(tight) <= nrmse(forest) + 0.01 < nrmse(loose) <= nrmse(forest) + 0.1
    assert leaves(loose) < leaves(tight) < leaves(forest) / 2
