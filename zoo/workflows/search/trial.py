"""Running one trial: fitting, exporting, and scoring without the test split."""

import itertools
import math
import shutil
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zoo.config.run_spec import RunSpec
from zoo.core.errors import UnsupportedModelError, UserError, make_unknown_name_error
from zoo.core.filenames import MODEL_FILE
from zoo.core.settings import Settings
from zoo.data.grids.climatology import Climatology
from zoo.data.samples import Samples
from zoo.export.parity import ParityError
from zoo.runtime.model import Model
from zoo.training.recipe import DivergedError
from zoo.workflows.coupled import COUPLED_DIRECTORY, has_diverged_in_host
from zoo.workflows.results import score_split
from zoo.workflows.run_directory import write_config
from zoo.workflows.search.settings import MEAN_NRMSE, SearchSettings
from zoo.workflows.train import fit

GRACE_FRACTION = 0.1  # of the epochs, before which no trial is pruned


class _TrialPruned(Exception):
    """Stops the training of a pruned trial."""


@dataclass(frozen=True)
class TrialJob:
    """A trial that trains `spec` in `work_directory`, and scores it on `settings.objective`.

    All trials are scored on the same `samples`, even if further rounds add training data.
    """

    spec: RunSpec
    settings: SearchSettings
    host_settings: Settings | None
    baseline_losses: list[list[float]]  # validation losses by epoch, for each finished trial
    max_epochs: int
    work_directory: Path
    samples: Samples = field(repr=False)

    def should_prune(self, losses: Sequence[float]) -> bool:
        """Return whether `losses` are worse than a baseline's after a third as many epochs.

        Optuna's pruners compare equal epochs. At the same cost they prune the best trial more
        often, because a high learning rate lags until it has decayed.
        """
        epoch = len(losses)
        min_epoch = max(2, GRACE_FRACTION * self.max_epochs)
        if not self.settings.is_pruning_enabled or not min_epoch <= epoch < self.max_epochs:
            return False
        early_losses = (baseline[: math.ceil(epoch / 3)] for baseline in self.baseline_losses)
        return min(losses) > min(itertools.chain(*early_losses), default=math.inf)

    def run_trial(self) -> dict[str, Any]:
        """Run the trial, and return the fields of its `Trial` other than `point` and `values`."""
        try:
            self.spec.experiment.check()
        except UserError as error:  # individually valid values can be incompatible
            return make_invalid_result(error)
        losses: list[float] = []

        def record_loss(_: int, loss: float) -> None:  # the epoch argument restarts in each round
            if not math.isfinite(loss):
                raise DivergedError(f"Training diverged in epoch {len(losses) + 1}.")
            losses.append(loss)
            if self.should_prune(losses):
                raise _TrialPruned

        start_time = time.perf_counter()
        cpu_start_time = time.process_time()
        # Resuming an interrupted trial would omit the losses of its first epochs.
        shutil.rmtree(self.work_directory, ignore_errors=True)
        write_config(self.work_directory, self.spec)
        result: dict[str, Any]
        try:
            spec = replace(self.spec, on_epoch=record_loss)
            _, climatology, _ = fit(spec, self.samples, self.work_directory)
            result = {"outcome": "finished", "score": self._compute_score(climatology)}
        except _TrialPruned:
            result = {"outcome": "pruned"}
        except UnsupportedModelError as error:
            result = make_invalid_result(error)
        except (DivergedError, ParityError) as error:
            result = {"outcome": "diverged", "reason": str(error).partition(". ")[0].rstrip(".")}
        (self.work_directory / MODEL_FILE).unlink(missing_ok=True)
        seconds = time.perf_counter() - start_time
        cpu_seconds = time.process_time() - cpu_start_time
        return result | {"losses": losses, "seconds": seconds, "cpu_seconds": cpu_seconds}

    def _compute_score(self, climatology: Climatology | None) -> float:
        model = Model(self.work_directory / MODEL_FILE)
        task = self.spec.experiment.data.task()
        objective = self.settings.objective
        coupled = self.settings.coupled
        if coupled:
            metrics = task.simulate(
                model,
                coupled.days,
                coupled.seed,
                self.host_settings,
                self.work_directory / COUPLED_DIRECTORY,
            )
            if has_diverged_in_host(metrics):
                raise DivergedError("The coupled run diverged.")
        else:
            evaluation, _ = score_split(model, task, self.samples, climatology, "validation")
            scores = [
                moments.scores() for moments in evaluation.pooled.model.values() if moments.count
            ]
            if not all("rmse" in target_scores for target_scores in scores):
                raise DivergedError("Its predictions are not finite.")
            metrics = (
                _compute_mean_nrmse(scores)
                | evaluation.metrics
                | task.derived(evaluation.metrics, "validation")
            )
        if objective.endswith("/pearson_r2") and objective.replace("pearson_", "") in metrics:
            return metrics.get(objective, 0.0)  # undefined for a constant prediction
        if objective not in metrics:
            raise make_unknown_name_error(
                "score", objective, metrics, "a trial, for search.objective"
            )
        return metrics[objective]


def make_invalid_result(error: UserError) -> dict[str, Any]:
    """Return the result of a trial whose settings were rejected with `error`."""
    return {"outcome": "invalid", "reason": str(error).rstrip(".")}


def _compute_mean_nrmse(scores: list[dict[str, float]]) -> dict[str, float]:
    errors = [target_scores["nrmse"] for target_scores in scores if "nrmse" in target_scores]
    return {MEAN_NRMSE: statistics.fmean(errors)} if errors else {}
