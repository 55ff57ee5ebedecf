"""The error budget of a variant: a model that int8 or pruning makes faster but less accurate."""

import math

from zoo.catalog.card import Card
from zoo.core.errors import UserError
from zoo.data.task import Errors

# The maximum ratios of the variant's error to the original's.
MAX_OFFLINE_ERROR_RATIO = 1.1
MAX_COUPLED_ERROR_RATIO = 1.25  # a coupled run is chaotic, so its errors have a larger variance


def check_error_budget(variant: Card, original: Card) -> None:
    """Raise unless each headline error of `variant` is within the budget set by `original`."""
    variant_data_hash = variant.model.signature.provenance.get("data_sha256")
    original_data_hash = original.model.signature.provenance.get("data_sha256")
    if not variant_data_hash or variant_data_hash != original_data_hash:
        raise UserError(
            f"{original.name} was trained on other data, so its scores are not comparable."
        )
    if variant.task.has_host and not original.coupled_errors:
        raise UserError(f"{original.name} has no coupled scores. Publish it with --simulate first.")
    violations = [
        *_list_violations(variant.offline_errors, original.offline_errors, MAX_OFFLINE_ERROR_RATIO),
        *_list_violations(variant.coupled_errors, original.coupled_errors, MAX_COUPLED_ERROR_RATIO),
    ]
    if violations:
        raise UserError(
            f"This variant of {original.name} is over its error budget, and was not published: "
            f"{'; '.join(violations)}."
        )


def _list_violations(
    variant_errors: Errors, original_errors: Errors, max_ratio: float
) -> list[str]:
    """Return a message for each quantity whose error exceeds `max_ratio` times the original's."""
    violations = []
    for quantity, errors_by_run in original_errors.items():
        if not errors_by_run:
            continue
        model_run = next(iter(errors_by_run))  # the others are baselines
        limit = max_ratio * errors_by_run[model_run]
        # A run that diverged has no score for its later days.
        error = variant_errors.get(quantity, {}).get(model_run, math.inf)
        if not error <= limit:  # unlike `>`, true for NaN
            violations.append(f"{quantity} is {error:.3g}, and the limit {limit:.3g}")
    return violations
