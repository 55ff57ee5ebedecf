"""The sources that depend on a model's variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from zoo.core.signature import Signature, Variable, count_columns, iter_column_slices
from zoo.embed.spelling import c_text, fortran_text, stems

_PATHS = (
    "include/zoo_indices.h",
    "src/zoo_indices.f90",
    "examples/first_call.c",
    "examples/first_call.f90",
)
_LEVEL_ORDERS = {"surface first": "zoo_surface_first", "top first": "zoo_top_first"}
_NUMBERS_A_LINE = 4


@dataclass(frozen=True)
class _Place:
    variable: Variable
    first: int
    constant: str
    size_constant: str

    @property
    def typical(self) -> list[float]:
        values = np.array(self.variable.mean or self.variable.minimum or [1.0] * self.variable.size)
        # Compilers refuse a literal below float32's range.
        return list(np.where(np.abs(values) < np.finfo(np.float32).tiny, 0.0, values))


def generated_sources(signature: Signature) -> dict[str, str]:
    """Each text under its path in the project."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"c_text": c_text, "fortran_text": fortran_text, "numbers": _numbers}
    time_step = signature.valid_for.get("time_step_s")
    values = {
        "inputs": _places(signature.inputs, "in"),
        "outputs": _places(signature.outputs, "out"),
        "input_width": count_columns(signature.inputs),
        "output_width": count_columns(signature.outputs),
        "is_grid": signature.layout == "grid",
        "time_step": float(time_step) if isinstance(time_step, int | float) else 0.0,
        "level_order": _LEVEL_ORDERS.get(
            str(signature.valid_for.get("level_order")), "zoo_unstated"
        ),
    }
    return {
        path: templates.get_template(f"{Path(path).name}.jinja").render(values) for path in _PATHS
    }


def _places(variables: Sequence[Variable], side: str) -> list[_Place]:
    names = stems([variable.name for variable in variables])
    return [
        _Place(variable, span.start, f"zoo_{side}_{name}", f"zoo_size_{side}_{name}")
        for (variable, span), name in zip(iter_column_slices(variables), names, strict=True)
    ]


def _numbers(values: Sequence[float], suffix: str, new_line: str) -> str:
    words = [f"{value:.6e}{suffix}" for value in values]
    starts = range(0, len(words), _NUMBERS_A_LINE)
    lines = [", ".join(words[start : start + _NUMBERS_A_LINE]) for start in starts]
    return (new_line if len(words) > 1 else "") + f",{new_line}".join(lines)
