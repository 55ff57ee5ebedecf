"""A task: what a kind of model adds to the generic pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.settings import Settings
from zoo.core.signature import Signature, iter_column_slices
from zoo.data.files import open_files, pieces
from zoo.runtime.model import Model
from zoo.runtime.rows import get_row_sizes, pack_rows
from zoo.runtime.synthetic_inputs import generate_synthetic_inputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Errors = Mapping[str, Mapping[str, float]]  # by quantity, then by run: the model's comes first


@dataclass(frozen=True)
class Quantity:
    """Something that is scored: values [rows, columns] in `units`."""

    values: np.ndarray
    units: str = ""


@dataclass(frozen=True)
class Timing:
    """Seconds a row, measured side by side."""

    reference: float
    model: float
    note: str = ""

    def metrics(self) -> dict[str, float]:
        return {
            "speedup": self.reference / self.model,
            "speed/reference_us_per_row": 1e6 * self.reference,
            "speed/model_us_per_row": 1e6 * self.model,
        }


@dataclass(frozen=True)
class Outcome:
    """A coupled run, for the terminal: sentences, then its own table or the usual scores."""

    notes: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the header first
    prefix: str = ""  # of the scores to show, where there is no table


def pair_in(dataset: xr.Dataset, signature: Signature) -> tuple[np.ndarray, np.ndarray]:
    """Its inputs and true outputs, [rows, columns]."""
    sizes = get_row_sizes(dataset, (*signature.inputs, *signature.outputs))
    return pack_rows(dataset, signature.inputs, sizes), pack_rows(dataset, signature.outputs, sizes)


class Task:
    """Plain regression, where the user's files hold the targets. Systems override what differs."""

    name = "table"
    headline: tuple[str, ...] = ()  # the quantities to show first, when there are many
    file_settings: type[Settings] = Settings  # the key=value settings of `label`
    host_settings: type[Settings] = Settings  # and of `simulate`
    coupled_days = 30  # its default length
    terms = ""  # the credit and licence of its training data, where the zoo generates that

    @property
    def has_host(self) -> bool:
        return type(self).simulate is not Task.simulate

    def label(
        self, signature: Signature, files: Sequence[str], settings: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The files' inputs and true outputs, in chunks [rows, columns] with NaN for gaps."""
        variables = (*signature.inputs, *signature.outputs)
        dataset = open_files(files, [variable.name for variable in variables])
        return (pair_in(dataset.isel(piece), signature) for piece in pieces(dataset, variables))

    def describe_labels(self, settings: Any) -> str:
        """For the report: where `label` takes the truth from."""
        return ""

    def quantities(self, signature: Signature, x: np.ndarray, y: np.ndarray) -> dict[str, Quantity]:
        """What is scored, from inputs and outputs [rows, columns]."""
        return {
            v.name: Quantity(y[:, span], v.units)
            for v, span in iter_column_slices(signature.outputs)
        }

    def summary(self, signature: Signature, r2: dict[str, float]) -> dict[str, float]:
        """Further metrics, from each quantity's R²."""
        return {}

    def derived(self, metrics: Mapping[str, float], split: str) -> dict[str, float]:
        """Further metrics under their whole keys, from those of one split."""
        return {}

    def purpose(self, signature: Signature) -> str:
        """For a model's card: what it does, and what it is valid for."""
        return ""

    def examples(self, signature: Signature, rows: int) -> np.ndarray:
        """Inputs to publish with a model. They are generated, so that they give no data away."""
        return generate_synthetic_inputs(signature, rows)

    def race(self, model: Model) -> Timing | None:
        """The model's speed beside its reference's, if it has one."""
        return None

    def simulate(
        self, model: Model, days: int, seed: int, settings: Any, out: Path
    ) -> dict[str, float]:
        """Run the model coupled, write metrics and a report into `out`, and return the metrics."""
        raise UserError(f"{model.path} is a {self.name} model: it has no host to run in.")

    def outcome(self, metrics: Mapping[str, float]) -> Outcome:
        """What to print of the metrics of `simulate`."""
        return Outcome()

    def coupled_errors(self, metrics: Mapping[str, float]) -> Errors:
        """For a model's card: the main errors among the metrics of `simulate`."""
        return {}

    def compare_coupled(self, folders: Mapping[str, Path]) -> Mapping[str, "Figure"]:
        """For a study's report: figures by their descriptions, from each run's `simulate`."""
        return {}
