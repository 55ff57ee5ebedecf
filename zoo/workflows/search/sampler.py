"""Sampling the next point of a search.

The Optuna study is rebuilt from the search history for each trial, and its sampler is seeded with
the trial index. A resumed search therefore samples the same points as an uninterrupted one.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.samplers.nsgaii import PolynomialMutation
from optuna.trial import FrozenTrial, TrialState

from zoo.core.schemas.search import Trial
from zoo.workflows.search.settings import SearchSettings
from zoo.workflows.search.space import SearchSpace

STARTUP_TRIAL_COUNTS = {"random": math.inf, "genetic": 2, "tpe": 5}  # sampled at random
# Attempts to find a new point: first with the configured sampler, then at random.
MAX_SAMPLER_ATTEMPTS = 10
MAX_RANDOM_ATTEMPTS = 200


class PointSampler:
    """Samples points of `space` with the algorithm in `settings`, given the completed `trials`."""

    def __init__(
        self, settings: SearchSettings, space: SearchSpace, trials: Sequence[Trial]
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._settings = settings
        self._space = space
        self._trials = trials
        self._study = optuna.create_study()
        self._study.add_trials(map(self._convert_trial, trials))

    def sample_point(self, batch_points: Sequence[dict[str, Any]] = ()) -> dict[str, Any] | None:
        """Return a point that is in no trial and not in `batch_points`, or None if none is found.

        Training is deterministic, so a duplicate point would add no information.
        """
        used_points = [trial.point for trial in self._trials] + list(batch_points)
        for attempt in range(MAX_SAMPLER_ATTEMPTS + MAX_RANDOM_ATTEMPTS):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
                self._study.sampler = self._create_sampler(len(used_points), attempt)
                trial = self._study.ask(self._space.distributions)
            if trial.params not in used_points:
                return trial.params
            self._study.tell(trial, state=TrialState.FAIL)
        return None

    def _create_sampler(self, trial_index: int, attempt: int) -> BaseSampler:
        settings = self._settings
        trial_count = len(self._trials)
        seed = int(np.random.default_rng([settings.seed, trial_index, attempt]).integers(2**31))
        if trial_count < STARTUP_TRIAL_COUNTS[settings.sampler] or attempt >= MAX_SAMPLER_ATTEMPTS:
            return RandomSampler(seed)
        if settings.sampler == "tpe":
            return TPESampler(n_startup_trials=0, seed=seed)
        scored_trials = [
            trial
            for trial in self._study.trials
            if trial.value is not None and trial.value < math.inf
        ]
        parents = sorted(scored_trials, key=lambda trial: trial.values)[: trial_count // 2]
        return _SteadyStateSampler(parents, len(self._space.distributions), seed)

    def _convert_trial(self, trial: Trial) -> FrozenTrial:
        state = TrialState.COMPLETE
        value = None
        if trial.score is not None:
            value = self._settings.compute_loss(trial.score)
        elif trial.outcome == "pruned":
            state = TrialState.PRUNED
        else:
            # Optuna ignores failed trials, and would sample the same region again.
            value = math.inf
        return optuna.trial.create_trial(
            state=state,
            value=value,
            params=trial.point,
            distributions=self._space.distributions,
            intermediate_values=dict(enumerate(trial.losses, start=1)),
        )


class _SteadyStateSampler(NSGAIISampler):
    """A genetic sampler with fixed `parents`, because full generations need dozens of trials."""

    def __init__(self, parents: list[FrozenTrial], dimension_count: int, seed: int) -> None:
        super().__init__(
            crossover_prob=0.9 if len(parents) > 1 else 0.0,
            mutation=PolynomialMutation(eta=3),  # a typical step is a sixth of the range
            mutation_prob=max(0.5, 1 / dimension_count),
            seed=seed,
        )
        self._parents = parents

    def get_parent_population(self, study: optuna.Study, generation: int) -> list[FrozenTrial]:
        """Return the fixed parents, for any `study` and `generation`."""
        return self._parents
