"""A worked example, which a system adds to the projects of its models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

_NUMBERS_A_LINE = 8


@dataclass(frozen=True)
class Example:
    """A Fortran program NAME.f90 that reads examples/NAME.txt, and fails if it differs from it."""

    program: Path
    data: str


def as_text(*arrays: np.ndarray | list[int] | list[float]) -> str:
    """For list-directed input, without loss. Each array starts a line, last axis fastest."""
    lines = []
    for array in map(np.asarray, arrays):
        digits = 9 if array.dtype == np.float32 else 17
        words = [f"{value:.{digits}g}" for value in array.ravel().tolist()]
        starts = range(0, len(words), _NUMBERS_A_LINE)
        lines += [" ".join(words[start : start + _NUMBERS_A_LINE]) + "\n" for start in starts]
    return "".join(lines)
