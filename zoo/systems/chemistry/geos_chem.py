"""A user's own GEOS-Chem diagnostics as a data source."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from pydantic import Field

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.signature import Signature, get_column_names
from zoo.core.units import get_unit_conversion
from zoo.data.files import pieces
from zoo.data.joining import join
from zoo.data.netcdf import open_netcdf
from zoo.data.paths import find_files
from zoo.data.table import NamedFiles, Selection
from zoo.data.task import Task
from zoo.runtime.rows import get_row_sizes, pack_rows, require_variables
from zoo.systems.chemistry.changes import ChangeTask

BEFORE, AFTER = "ConcBeforeChem_", "ConcAfterChem_"
METEOROLOGY = ("Met_T", "Met_PMID", "Met_AIRDEN", "Met_AVGW", "Met_SUNCOSmid")
TROPOPAUSE = "Met_TropLev"
DRY_AIR = 28.9644e-3  # kg/mol
MOLE_FRACTION = "mol mol-1"


class GeosChem(NamedFiles):
    """Instantaneous before- and after-chemistry, JValues and StateMet collections."""

    time_step: float = Field(gt=0)  # s, of the chemistry; the files do not state it
    species: list[str] | None = Field(None, min_length=1)  # None for all that the files hold
    meteorology: list[str] = list(METEOROLOGY)
    origin: str = "The user's own GEOS-Chem output."

    def task(self) -> Task:
        return GeosChemTask()

    @cached_property
    def selection(self) -> Selection:
        dataset, species, rates = read_collections(self.path, self.species, self.meteorology)
        return Selection(
            dataset,
            inputs=[*species, *rates, *self.meteorology],
            targets={name: _change(name) for name in species},
            valid_for={"mechanism": "GEOS-Chem", "time_step_s": self.time_step},
        )


class GeosChemTask(ChangeTask):
    """The files hold the solver's answer, and the only host is GEOS-Chem itself."""

    name = "geos_chem"

    def label(
        self, signature: Signature, files: Sequence[str], settings: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        species = get_column_names(signature.outputs)
        others = [name for name in get_column_names(signature.inputs) if name not in species]
        dataset, _, _ = read_collections(files, species, others)
        for piece in pieces(dataset, signature.inputs):
            part = dataset.isel(piece)
            sizes = get_row_sizes(part, signature.inputs)
            changes = xr.Dataset({name: part[_change(name)] for name in species})
            yield (
                pack_rows(part, signature.inputs, sizes),
                pack_rows(changes, signature.outputs, sizes),
            )


def read_collections(
    patterns: Sequence[str], species: Sequence[str] | None, others: Sequence[str]
) -> tuple[xr.Dataset, list[str], list[str]]:
    """Mixing ratios and their changes, lazily, with the names of the species and photolysis rates.

    Cells above the tropopause are NaN, if the files say where it is.
    """
    paths = find_files(patterns)
    wanted = {*others, "Met_AIRDEN", TROPOPAUSE}
    parts = [part for path in paths if (part := _collection(path, wanted)).data_vars]
    names = dict.fromkeys(str(name) for part in parts for name in part.data_vars)
    paired = [
        n.removeprefix(BEFORE) for n in names if n.replace(BEFORE, AFTER) in names and BEFORE in n
    ]
    rates = [name for name in names if name.startswith("Jval")]
    for found, needed in ((paired, f"{BEFORE}X with {AFTER}X"), (rates, "Jval_X")):
        if not found:
            raise UserError(f"No file holds {needed}. See docs/geos-chem.md for HISTORY.rc.")
    for name in set(species or ()) - set(paired):
        raise make_unknown_name_error(
            "species", name, paired, "the before- and after-chemistry collections"
        )
    dataset = join(parts, "of the GEOS-Chem collections")
    require_variables(dataset.variables, [*others, "Met_AIRDEN"], "the GEOS-Chem collections")

    moles = _in_units(dataset["Met_AIRDEN"], "kg m-3") / DRY_AIR
    if TROPOPAUSE in dataset:
        level = xr.DataArray(np.arange(1, dataset.sizes["lev"] + 1), dims="lev")
        moles = moles.where(level <= dataset[TROPOPAUSE])
    fields = {}
    for name in species or paired:
        before, after = (_in_units(dataset[side + name], "mol m-3") for side in (BEFORE, AFTER))
        fields[name] = (before / moles).assign_attrs(units=MOLE_FRACTION)
        change = (after - before) / moles
        fields[_change(name)] = change.assign_attrs(units=MOLE_FRACTION, long_name=_change(name))
    return dataset.assign(fields), list(species or paired), rates


def _change(species: str) -> str:
    return f"change of {species}"


def _collection(path: Path, wanted: set[str]) -> xr.Dataset:
    dataset = open_netcdf(path)
    names = [
        n
        for n in map(str, dataset.data_vars)
        if n in wanted or n.startswith((BEFORE, AFTER, "Jval"))
    ]
    for name in names:
        method = dataset[name].attrs.get("averaging_method", "instantaneous")
        if method != "instantaneous":
            raise UserError(
                f"{name} in {path} is {method}. An emulator needs the states round single time "
                "steps, and a mean over many is not one. In HISTORY.rc, set that collection's "
                "mode to 'instantaneous'."
            )
    return dataset[names]


def _in_units(array: xr.DataArray, units: str) -> xr.DataArray:
    """float64, since a step's change can be below float32's resolution."""
    scale, _ = get_unit_conversion(str(array.attrs.get("units", "")), units, str(array.name))
    return array.astype(np.float64).drop_attrs(deep=False) * scale
