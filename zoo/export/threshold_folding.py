"""Trees that split float32 inputs as a fitted model splits the user's own numbers.

Values recorded to a few decimals often lie exactly on a threshold. A scaler in the graph, or the
rounding to float32 alone, would send them down the other branch. So scalers move into the
thresholds, and each threshold is found anew by asking the scalers themselves.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from zoo.models.trees import TREE_MODELS, Tree, trees_of

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_COMMITTEES = (MultiOutputRegressor, VotingRegressor)  # whose members all read the same features
_LARGEST = int(np.finfo(np.float32).max.view(np.int32))


class Folding:
    """`model` is the fitted one without the scalers that `trees` has taken in.

    `precision` is that of the arrays which the user gives to scikit-learn.
    """

    def __init__(self, fitted: Any, precision: np.dtype[Any]) -> None:
        self._precision = precision
        self._scalers: dict[int, Sequence[Any]] = {}
        self._short_by_chance: list[float] = []  # found by `trees`
        self.model = self._without_scalers(fitted, [])

    def as_given(self, values: np.ndarray) -> np.ndarray:
        """float32 values as the numbers that they most likely came from.

        That is 0.1 for 0.1f. A value with no short decimal counts as the lowest number that rounds
        to it, so that a training value which became a threshold still goes left.
        """
        if self._precision == np.float32 or not self._scalers:
            return values.astype(self._precision)
        decimal = np.char.mod("%.6g", values.astype(np.float64)).astype(np.float64)
        is_short = (decimal.astype(np.float32) == values) & ~np.isin(values, self._short_by_chance)
        return np.where(is_short, decimal, _lowest_rounding_to(values))

    def trees(self, model: Any) -> list[Tree]:
        trees = trees_of(model)
        if id(model) not in self._scalers:
            return trees
        feature = np.concatenate([tree.feature[tree.is_branch] for tree in trees]).astype(np.int64)
        threshold = np.concatenate([tree.threshold[tree.is_branch] for tree in trees])
        raw = np.empty_like(threshold)
        for column in np.unique(feature):
            distinct, which = np.unique(threshold[feature == column], return_inverse=True)
            raw[feature == column] = self._last_going_left(model, int(column), distinct)[which]
        ends = np.cumsum([np.count_nonzero(tree.is_branch) for tree in trees])
        folded = []
        for tree, part in zip(trees, np.split(raw, ends[:-1]), strict=True):
            thresholds = tree.threshold.copy()
            thresholds[tree.is_branch] = part
            folded.append(replace(tree, threshold=thresholds))
        return folded

    def _without_scalers(self, model: Any, scalers: Sequence[Any]) -> Any:
        model = _unwrapped(model)
        if isinstance(model, Pipeline):
            *steps, (name, last) = [
                step for step in model.steps if step[1] not in (None, "passthrough")
            ]
            own: list[Any] = []
            while steps and type(steps[-1][1]) in _SCALERS and _only_trees(last):
                own.insert(0, steps.pop()[1])
            last = self._without_scalers(last, [*scalers, *own])
            return Pipeline([*steps, (name, last)]) if steps else last
        if type(model) in _COMMITTEES:
            model = copy.copy(model)
            model.estimators_ = [
                self._without_scalers(member, scalers) for member in model.estimators_
            ]
        elif scalers or _compares_float64(model):
            self._scalers[id(model)] = scalers
        return model

    def _last_going_left(self, model: Any, column: int, thresholds: np.ndarray) -> np.ndarray:
        """The largest float32 that the scalers take to at most each threshold, by bisection."""
        scalers = [_for_one_column(scaler, column) for scaler in self._scalers[id(model)]]
        compared = np.float64 if _compares_float64(model) else np.float32

        def goes_left(values: np.ndarray) -> np.ndarray:
            values = values[:, None]
            with np.errstate(over="ignore"):
                for scaler in scalers:
                    values = np.nan_to_num(scaler.transform(values))
                return np.asarray(values[:, 0].astype(compared) <= thresholds)

        low, high = np.full(len(thresholds), -_LARGEST), np.full(len(thresholds), _LARGEST)
        while (low < high).any():
            middle = (low + high + 1) // 2
            left = goes_left(_float_at(middle).astype(self._precision))
            low, high = np.where(left, middle, low), np.where(left, high, middle - 1)
        # The two floats round the boundary each stand for float64 values on both of its sides.
        low = np.clip(low, 2 - _LARGEST, _LARGEST - 1)
        if compared == self._precision == np.float64:
            for near in (_float_at(low), _float_at(low + 1)):
                # Thresholds between rounded values are exact ties, or else far from any decimal.
                given, ulp = self.as_given(near), np.abs(np.spacing(near)).astype(np.float64)
                by_chance = goes_left(_lowest_rounding_to(near)) & ~goes_left(given - 1e-4 * ulp)
                self._short_by_chance += near[by_chance].tolist()
        steps = [goes_left(self.as_given(_float_at(low + step))) for step in (0, 1)]
        return _float_at(low - 1 + np.sum(steps, axis=0))


def _unwrapped(model: Any) -> Any:
    """The winner, if `model` is a hyper-parameter search."""
    return getattr(model, "best_estimator_", model)


def _only_trees(model: Any) -> bool:
    model = _unwrapped(model)
    if type(model) in _COMMITTEES:
        return all(map(_only_trees, model.estimators_))
    return type(model) in TREE_MODELS


def _compares_float64(model: Any) -> bool:
    """The other tree models round their input to float32 first."""
    return type(model) is HistGradientBoostingRegressor


def _lowest_rounding_to(values: np.ndarray) -> np.ndarray:
    halfway = (np.nextafter(values, np.float32(-np.inf)).astype(np.float64) + values) / 2
    rounds_up = halfway.astype(np.float32) == values
    return np.asarray(np.where(rounds_up, halfway, np.nextafter(halfway, np.inf)))


def _float_at(rank: np.ndarray) -> np.ndarray:
    """float32 values by their rank among all float32 values, counted from zero."""
    size = np.abs(rank).astype(np.int32).view(np.float32)
    return np.asarray(np.where(rank < 0, -size, size))


def _for_one_column(scaler: Any, column: int) -> Any:
    single = type(scaler)(**scaler.get_params() | {"copy": True}).set_output(transform="default")
    for name, value in vars(scaler).items():
        if name.endswith("_") and name != "feature_names_in_":
            setattr(single, name, value[[column]] if np.ndim(value) == 1 else value)
    single.n_features_in_ = 1
    return single
