"""The one table from a model file's task name to code."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from zoo.core.errors import make_unknown_name_error

if TYPE_CHECKING:
    from zoo.data.files import InputReader
    from zoo.data.task import Task
    from zoo.embed.example import Example
    from zoo.runtime.model import Model

_TASKS = {
    "table": "zoo.data.task:Task",
    "grid": "zoo.data.grids.task:GridTask",
    "chemistry": "zoo.systems.chemistry.task:ChemistryTask",
    "radiation": "zoo.systems.radiation.task:RadiationTask",
    "geos_chem": "zoo.systems.chemistry.geos_chem:GeosChemTask",
}
# These are apart from the tasks, so that predicting and embedding need no physics library.
_INPUT_READERS = {"radiation": "zoo.systems.radiation.files.inputs:open_inputs"}
_DEFAULT_INPUT_READER = "zoo.data.files:open_named_inputs"
_WORKED_EXAMPLES = {
    "chemistry": "zoo.systems.chemistry.embedding.box_model",
    "radiation": "zoo.systems.radiation.embedding.column_driver",
}


def get_task(name: str) -> "Task":
    """Return the task that a model file calls `name`."""
    _require_task(name)
    task: Task = pkgutil.resolve_name(_TASKS[name])()
    return task


def get_input_reader(name: str) -> "InputReader":
    """Return the function that opens users' files for the models of the task `name`."""
    _require_task(name)
    reader: InputReader = pkgutil.resolve_name(_INPUT_READERS.get(name, _DEFAULT_INPUT_READER))
    return reader


def _require_task(name: str) -> None:
    if name not in _TASKS:
        raise make_unknown_name_error("task", name, _TASKS, "this release")


def get_worked_examples(model: "Model") -> list["Example"]:
    """Fortran programs that use the model as its host would."""
    module = _WORKED_EXAMPLES.get(model.signature.task)
    return importlib.import_module(module).examples(model) if module else []
