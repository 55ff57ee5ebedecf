"""Generated columns and their radiation, for column_driver.f90 to repeat."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.catalog.reference import RELATIVE_TOLERANCES
from zoo.core.errors import UserError
from zoo.core.signature import Variable
from zoo.embed.example import Example, as_text
from zoo.runtime.model import Model
from zoo.systems.radiation.columns import INPUTS, OUTPUTS, Columns, as_rows
from zoo.systems.radiation.coupled.emulator import Emulator
from zoo.systems.radiation.generator import generate

_COLUMNS = 100


def examples(model: Model) -> list[Example]:
    """None for a model whose variables are not the host's."""
    try:
        emulator = Emulator(model)
    except UserError:
        return []
    columns = generate(np.random.default_rng(0), _COLUMNS)
    outputs = _top_first(emulator(columns), OUTPUTS)
    tolerance = RELATIVE_TOLERANCES[model.signature.precision] * np.ptp(outputs, axis=0)
    data = as_text([_COLUMNS], _top_first(columns, INPUTS), outputs, tolerance)
    return [Example(Path(__file__).with_suffix(".f90"), data)]


def _top_first(columns: Columns, variables: Sequence[Variable]) -> np.ndarray:
    flipped = {name: v[:, ::-1] if v.ndim == 2 else v for name, v in columns.items()}
    return as_rows(flipped, variables)
