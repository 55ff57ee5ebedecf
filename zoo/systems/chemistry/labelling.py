"""A user's chemical states, labelled by the solver."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from zoo.core.errors import UserError, format_names
from zoo.core.settings import Settings
from zoo.core.signature import Signature, get_column_names
from zoo.data.files import open_files, pieces
from zoo.data.netcdf import open_netcdf
from zoo.data.paths import find_files
from zoo.data.tabular import reads
from zoo.runtime.rows import get_row_sizes, pack_rows
from zoo.systems.chemistry import geos_cf
from zoo.systems.chemistry.mechanism import SOLVER_INPUTS, summed
from zoo.systems.chemistry.solver import Solver


class FileSettings(Settings):
    sites: list[str] | Literal["development", "final"] | None = None  # of GEOS-CF; None for all

    @property
    def site_names(self) -> list[str] | None:
        return geos_cf.SITES[self.sites] if isinstance(self.sites, str) else self.sites


def describe(settings: FileSettings) -> str:
    sites = format_names(settings.site_names) if settings.site_names else "all sites"
    return (
        "The solver labelled the states, with radicals from one step of spin-up; rows with "
        f"negative values count as gaps. Of GEOS-CF states, those of {sites} at 500 hPa or more "
        "are used, with clear-sky photolysis and an assumed aerosol."
    )


def label_files(
    signature: Signature, files: Sequence[str], settings: FileSettings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The files hold the model's inputs by name, or GEOS-CF states."""
    paths = find_files(files)
    if not any(map(reads, paths)) and geos_cf.holds_states(open_netcdf(paths[0])):
        datasets = [geos_cf.as_inputs(open_netcdf(path), settings.site_names) for path in paths]
    elif settings.sites:
        raise UserError("sites= applies only to files of GEOS-CF states.")
    else:
        datasets = [open_files(files, get_column_names(signature.inputs))]
    solver = Solver()
    for dataset in datasets:
        for piece in pieces(dataset, signature.inputs):
            part = dataset.isel(piece)
            x = pack_rows(part, signature.inputs, get_row_sizes(part, signature.inputs))
            # Transport leaves tiny negative values in many hosts' output. They count as gaps.
            complete = np.isfinite(x).all(axis=1) & (x[:, : len(SOLVER_INPUTS)] >= 0).all(axis=1)
            y = np.full((len(x), len(signature.outputs)), np.nan)
            change = solver.label(x[complete, : len(SOLVER_INPUTS)])
            y[complete] = summed(change, get_column_names(signature.outputs))
            yield x, y
