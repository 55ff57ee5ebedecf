"""A model file as the host's radiation."""

import numpy as np

from zoo.core.errors import UserError, format_names
from zoo.runtime.model import Model
from zoo.systems.radiation.columns import INPUTS, OUTPUTS, Columns, as_rows, from_rows


class Emulator:
    """Its outputs are used as they come. It counts the columns that the model flags."""

    def __init__(self, model: Model) -> None:
        takes, gives, host_gives, host_takes = (
            {(variable.name, variable.size) for variable in variables}
            for variables in (model.signature.inputs, model.signature.outputs, INPUTS, OUTPUTS)
        )
        problems = {
            "takes inputs that the host lacks": takes - host_gives,
            "lacks outputs that the host needs": host_takes - gives,
        }
        for problem, variables in problems.items():
            if variables:
                raise UserError(
                    f"{model.path} {problem}: "
                    f"{format_names(name for name, _ in sorted(variables))}. Train on the "
                    "variables of radiation/paper or radiation/best."
                )
        self._model = model
        self.column_steps = self.flagged_column_steps = 0

    def __call__(self, columns: Columns) -> Columns:
        rows, *flags = self._model.run(as_rows(columns, self._model.signature.inputs))
        self.column_steps += len(rows)
        self.flagged_column_steps += int(np.count_nonzero(flags))
        return from_rows(rows, self._model.signature.outputs)
