"""`zoo.open_dataset`: many files as one record."""

import logging
import os
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from zoo.core.errors import UserError, format_names
from zoo.data.grids.region import Region
from zoo.data.joining import by_holders, in_chunks, in_common_units
from zoo.data.paths import find_files
from zoo.data.providers.axes import RANK, strips_within, with_map_axes, with_time_axis
from zoo.data.providers.containers import datasets_in
from zoo.data.providers.products import standardised
from zoo.data.times import missing_days

Location = str | os.PathLike[str]
_Part = tuple[str, xr.Dataset]


def open_dataset(paths: Location | Sequence[Location]) -> xr.Dataset:
    """A provider's files, lazily, on `time`, ascending `lat`, and `lon` in -180..180.

    `paths` are files, folders or globs. Variables keep the provider's names and units, with NaN for
    fills. For daily or finer data, the attribute `missing_days` counts the days with no time step.
    """
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    parts = [
        (source, canonical(dataset, source))
        for path in find_files([os.fspath(pattern) for pattern in patterns], tables=False)
        for source, dataset in datasets_in(path)
    ]
    return _with_missing_days(merged(parts))


def canonical(
    dataset: xr.Dataset, source: str, region: Region | None = None, *, lazy: bool = True
) -> xr.Dataset:
    """One file's Dataset in the common form. Nothing outside `region` will ever be read."""
    lon, strips = strips_within(dataset, region) if region else ("", [dataset])
    strips = list(map(in_chunks, strips)) if lazy else strips
    alike = {"data_vars": "minimal", "coords": "minimal", "compat": "override"}
    dataset = xr.concat(strips, lon, **alike) if strips[1:] else strips[0]  # type: ignore[call-overload]
    return with_map_axes(with_time_axis(standardised(dataset, source)), source)


def merged(parts: Sequence[_Part]) -> xr.Dataset:
    """Canonical Datasets on one grid, each with its file's name, as one record."""
    _check_grids(parts)
    groups = []
    for numbers, names in by_holders([dataset for _, dataset in parts]).items():
        timed = [name for name in names if "time" in parts[numbers[0]][1][name].dims]
        for alike in filter(None, (timed, [name for name in names if name not in timed])):
            groups.append(_one_record([(parts[n][0], parts[n][1][alike]) for n in numbers]))
    try:
        record = xr.merge(groups, join="outer", compat="minimal", combine_attrs="override")
    except ValueError as error:
        raise UserError(
            f"{format_names(source for source, _ in parts)} do not fit together: {error}"
        ) from error
    return record.transpose("time", ..., missing_dims="ignore")


def _check_grids(parts: Sequence[_Part]) -> None:
    seen: dict[Hashable, tuple[str, xr.DataArray]] = {}
    for source, dataset in parts:
        for axis in (dim for dim in dataset.dims if dim != "time"):
            first, values = seen.setdefault(axis, (source, dataset[axis]))
            if not np.array_equal(values, dataset[axis]):
                raise UserError(
                    f"{first} and {source} differ in {axis!r}. Open each grid by itself."
                )


def _one_record(parts: list[_Part]) -> xr.Dataset:
    """Parts with the same variables, in order of time and with each time once."""
    sources, datasets = (
        [source for source, _ in parts],
        in_common_units([part for _, part in parts]),
    )
    if not all("time" in dataset.dims for dataset in datasets):
        for source, dataset in zip(sources[1:], datasets[1:], strict=True):
            _check_same(
                datasets[0], dataset, {sources[0], source}, "with no time to tell them apart"
            )
        return datasets[0]
    joined = xr.concat(
        datasets, "time", data_vars="all", coords="minimal", compat="override", join="exact"
    )
    origin = np.repeat(sources, [dataset.sizes["time"] for dataset in datasets])
    times = joined["time"].values
    rank = joined[RANK].values if RANK in joined.coords else np.zeros(len(times))
    joined = joined.drop_vars(RANK, errors="ignore")
    order = np.lexsort([rank, np.unique(times, return_inverse=True)[1]])
    is_first = np.append(True, times[order][1:] != times[order][:-1])
    best = order[is_first][np.cumsum(is_first) - 1]
    for kept, other in zip(best[~is_first], order[~is_first], strict=True):
        if rank[kept] == rank[other]:
            pair = joined.isel(time=kept), joined.isel(time=other)
            _check_same(*pair, {origin[kept], origin[other]}, f"for {str(times[kept])[:19]}")
    chosen = order[is_first]
    return joined if np.array_equal(chosen, np.arange(len(times))) else joined.isel(time=chosen)


def _check_same(first: xr.Dataset, second: xr.Dataset, sources: set[str], when: str) -> None:
    for name, array in first.data_vars.items():
        if not array.variable.equals(second[name].variable):
            raise UserError(
                f"There are two different values of {name!r} {when}, in "
                f"{' and '.join(sorted(sources))}. Leave one out."
            )


def _with_missing_days(record: xr.Dataset) -> xr.Dataset:
    if "time" not in record.dims or record["time"].dtype.kind != "M":
        return record
    days = np.unique(record["time"].values.astype("datetime64[D]"))
    gaps = np.diff(days).astype(int)
    if (
        not len(gaps)
        or np.median(gaps) >= 28
        or ((gaps > 1).all() and len(set(gaps)) == 1 < len(gaps))
    ):
        return record
    missing = missing_days(days, days[[0, -1]], monthly=False)
    if missing:
        first = days[np.argmax(gaps > 1)] + np.timedelta64(1, "D")
        logging.getLogger(__name__).warning(
            "%d days from %s to %s are missing; the first is %s.", missing, days[0], days[-1], first
        )
    return record.assign_attrs(missing_days=missing)
