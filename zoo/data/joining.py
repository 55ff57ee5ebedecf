"""Several gridded files as one Dataset."""

from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.units import get_unit_conversion
from zoo.data.lazy import LONG, in_small_chunks, without_indexes

FILE = "file"  # the dimension along which files are stacked that have no other to join on


def in_chunks(dataset: xr.Dataset) -> xr.Dataset:
    """Numbers as Dask arrays, cut along their first dimension, so that joining reads nothing."""
    return dataset.assign(
        {
            name: array.variable.chunk(dict.fromkeys(array.dims, -1) | {array.dims[0]: "auto"})
            for name, array in dataset.data_vars.items()
            if array.size and array.dims and array.dtype.kind in "biuf"
        }
    )


def by_holders(datasets: Sequence[xr.Dataset]) -> dict[tuple[int, ...], list[Hashable]]:
    """The variables, grouped by the positions of the Datasets that hold them."""
    holders: dict[Hashable, list[int]] = {}
    for number, dataset in enumerate(datasets):
        for name in dataset.data_vars:
            holders.setdefault(name, []).append(number)
    together: dict[tuple[int, ...], list[Hashable]] = {}
    for name, numbers in holders.items():
        together.setdefault(tuple(numbers), []).append(name)
    return together


def join(datasets: Sequence[xr.Dataset], where: str) -> xr.Dataset:
    """Each variable's files end to end, and different variables side by side."""
    try:
        parts = [
            _end_to_end([_for_pieces(datasets[number][names]) for number in numbers], where)
            for numbers, names in by_holders(datasets).items()
        ]
        return xr.merge(parts, join="exact", compat="no_conflicts", combine_attrs="override")
    except UserError:
        raise
    except ValueError as error:
        raise UserError(
            f"The files {where} do not share one grid and time axis. Give files whose coordinates "
            f"are equal, but for the one that they follow each other in. ({error})"
        ) from error


def _for_pieces(dataset: xr.Dataset) -> xr.Dataset:
    """As Dask arrays, so that joining reads nothing. Short coordinates stay as they are."""
    arrays = {name: in_small_chunks(dataset.variables[name]) for name in dataset.data_vars}
    coords = {
        name: in_small_chunks(dataset.variables[name])
        for name in dataset.coords
        if dataset.variables[name].size > LONG and name not in dataset.xindexes
    }
    return dataset.assign(arrays).assign_coords(without_indexes(coords))


def _end_to_end(datasets: list[xr.Dataset], where: str) -> xr.Dataset:
    first = datasets[0]
    if len(datasets) == 1:
        return first
    # A file of one time step often holds that time as a scalar.
    varying = [
        name
        for name, coordinate in first.coords.items()
        if (name in first.dims or not coordinate.dims)
        and not all(coordinate.variable.equals(other.variables.get(name)) for other in datasets)
    ]
    if not varying and all(dim in first.coords for dim in first.dims):
        if all(first.equals(other) for other in datasets):
            return first  # such as a land mask that every file repeats
        raise UserError(f"The files {where} hold different values at the same coordinates.")
    along = varying[0] if varying else _unlabelled_dimension(datasets)
    if varying and any(dataset.variables[along].size > LONG for dataset in datasets):
        datasets = [d.drop_indexes(along, errors="ignore") for d in datasets if d.sizes[along]]
        datasets.sort(key=lambda dataset: dataset.variables[along][0].values[()])
    joined = xr.concat(
        in_common_units(datasets),
        along,
        data_vars="minimal" if along in first.dims else "all",
        coords="different",
        compat="equals",
        join="exact",
    )
    for name, variable in joined.variables.items():
        # The first file's units of time may not hold the others' times.
        if len({d.variables[name].encoding.get("units") for d in datasets if name in d}) > 1:
            variable.encoding = {}
    if not varying and str(along).lower() != "time":
        return joined
    # WRF's time dimension has its times in a coordinate of another name.
    labels = [along] if varying else [n for n, c in joined.coords.items() if c.dims == (along,)]
    for name in labels[:1]:
        label = joined.variables[name]
        if (label[1:] > label[:-1]).all():
            break
        if len(np.unique(joined[name].values)) < joined.sizes[along]:
            raise UserError(f"The files {where} overlap: they repeat values of {name!r}.")
        joined = joined.sortby(name)
    return joined


def _unlabelled_dimension(datasets: list[xr.Dataset]) -> Hashable:
    first = datasets[0]
    unlabelled = [dim for dim in first.dims if dim not in first.coords]
    timelike = [dim for dim in unlabelled if str(dim).lower() == "time"]
    uneven = [
        dim for dim in unlabelled if any(d.sizes.get(dim) != first.sizes[dim] for d in datasets)
    ]
    only = unlabelled if len(unlabelled) == 1 else []
    return next(iter(timelike or uneven or only), FILE)


def in_common_units(datasets: list[xr.Dataset]) -> list[xr.Dataset]:
    """In the first units that any of the files states for each variable."""
    datasets = [dataset.copy() for dataset in datasets]
    for name in datasets[0].data_vars:
        stated = [str(dataset[name].attrs.get("units", "")).strip() for dataset in datasets]
        common = next(filter(None, stated), "")
        if not all(stated) and any(
            get_unit_conversion(u, common, str(name)) != (1, 0) for u in stated
        ):
            raise UserError(f"{name!r} has different units in some files, and none in others.")
        for dataset, units in zip(datasets, stated, strict=True):
            scale, offset = get_unit_conversion(units, common, str(name))
            if (scale, offset) != (1.0, 0.0):
                dataset[name] = dataset.variables[name].astype(float) * scale + offset
            dataset[name].attrs.update({"units": common} if common else {})
    return datasets
