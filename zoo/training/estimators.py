"""Fitting scikit-learn's models: one job of the task map for each target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from zoo.data.samples import Rows
from zoo.models.architecture import Estimator
from zoo.models.pruning import prune_forest
from zoo.models.transform import Transform
from zoo.parallel.cache import StoredResult, map_cached, store_value

# Below this many values in all, fitting is quicker than starting workers.
_WORTH_WORKERS = 20_000_000


@dataclass(frozen=True)
class _Fit:
    architecture: Estimator
    features: StoredResult[np.ndarray]
    target: StoredResult[np.ndarray]
    hidden: list[int]
    seed: int


@dataclass(frozen=True)
class _Prune:
    forest: StoredResult[Any]
    features: StoredResult[np.ndarray]
    target: StoredResult[np.ndarray]
    budget: float


def fit_estimators(
    architecture: Estimator, transform: Transform, rows: Rows, seed: int
) -> list[StoredResult[Any]]:
    features, targets = _shared(transform, rows)
    jobs = [
        _Fit(architecture, features, target, transform.hidden_features(i), seed)
        for i, target in enumerate(targets)
    ]
    parallel = rows.x.size * len(jobs) > _WORTH_WORKERS
    return map_cached(_fit_estimator, jobs, "Fitting targets", parallel=parallel)


def prune_forests(
    forests: list[StoredResult[Any]], transform: Transform, validation: Rows, budget: float
) -> list[StoredResult[Any]]:
    features, targets = _shared(transform, validation)
    jobs = [_Prune(f, features, target, budget) for f, target in zip(forests, targets, strict=True)]
    parallel = validation.x.size * len(jobs) > _WORTH_WORKERS
    return map_cached(_prune_forest, jobs, "Pruning", parallel=parallel)


def _shared(
    transform: Transform, rows: Rows
) -> tuple[StoredResult[np.ndarray], list[StoredResult[np.ndarray]]]:
    features, targets = (t.numpy() for t in transform.prepare(*map(torch.from_numpy, rows)))
    return store_value(features), [store_value(target.astype(np.float64)) for target in targets.T]


def _fit_estimator(job: _Fit) -> Any:
    features = job.features.load()
    if job.hidden:
        features = features.copy()
        features[:, job.hidden] = 0.0  # no model can use a constant
    return job.architecture.fit(features, job.target.load(), job.seed)


def _prune_forest(job: _Prune) -> Any:
    return prune_forest(job.forest.load(), job.features.load(), job.target.load(), job.budget)
