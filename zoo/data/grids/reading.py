"""One variable's values from its files: checked, de-accumulated, summed, averaged, regridded."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import dask
import numpy as np
import xarray as xr

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.units import get_unit_conversion
from zoo.data.grids.grid import Grid
from zoo.data.grids.inventory import Holding, Part, open_part
from zoo.data.grids.product import Product
from zoo.data.grids.region import Region
from zoo.data.grids.regrid import Regridder
from zoo.data.grids.schedule import HOUR, earlier_totals
from zoo.data.netcdf import within_valid_range
from zoo.data.providers.record import merged
from zoo.runtime.images import unwrap_longitudes
from zoo.runtime.rows import NETCDF_FILL_VALUE

VALUES_AT_ONCE, FILES_AT_ONCE = 2**24, 8  # HDF5 keeps a cache for each open file
_MOST_SUNLIGHT_IN_AN_HOUR = 5.1e6  # J/m²
ERA5_LAND_DEGREES = 0.1, 0.1
_ERA5_LAND_TOTALS = {
    "e", "es", "evabs", "evaow", "evatc", "evavt", "pev", "ro", "sf", "slhf", "smlt", "sro",
    "sshf", "ssr", "ssrd", "ssro", "str", "strd", "tp",
}  # fmt: skip


@dataclass(frozen=True)
class Reading:
    """Some prepared steps of one variable: a job of the task map."""

    name: str
    product: Product
    parts: list[Part]
    units: str
    running: list[str]  # the sources that are running totals
    grid: Grid
    steps: list[list[list[int]]]  # as in a Schedule, in seconds; [[[]]] for a timeless variable
    dtype: str


def read_steps(job: Reading) -> np.ndarray:
    """[steps, lat, lon], with NaN for gaps."""
    source = job.parts[0].grid
    window = window_of(job.name, source, job.grid)
    days = [np.array(day, "datetime64[s]") for step in job.steps for day in step]
    fields = _daily_fields(job, days, window, int(np.prod(source.within(window).shape)))
    result = np.empty((len(job.steps), *job.grid.shape), job.dtype)
    for number, step in enumerate(job.steps):
        result[number] = _reduced(
            np.stack([next(fields) for _ in step]), job.product.statistics[job.name]
        )
    return result


def window_of(name: str, source: Grid, target: Grid) -> Region:
    """The source's cells that the target's need."""
    lat, lon = (
        ours / 2 + 2 * theirs for ours, theirs in zip(target.steps, source.steps, strict=True)
    )
    window = target.extent((lat, lon))
    if 0 in source.within(window).shape:
        raise UserError(
            f"{name!r} covers {source.lat[0]:g} to {source.lat[-1]:g}° north and "
            f"{source.lon[0]:g} to {source.lon[-1]:g}° east, which is outside the region. Change "
            "it, or the files."
        )
    return window


def running_totals(holding: Holding, grid: Grid) -> list[str]:
    """The sources that accumulate from 00 UTC, as in ERA5-Land. ERA5's cover an hour each."""
    stamps, stated = holding.times(), holding.product.accumulated
    is_hourly = stamps is not None and bool((np.diff(stamps) == HOUR).any())
    if is_hourly and holding.grid.has_steps(ERA5_LAND_DEGREES):
        stated = {v.name: "auto" for v in holding.sources if v.name in _ERA5_LAND_TOTALS} | stated  # type: ignore[assignment]
    return [
        name
        for name, setting in stated.items()
        if (_accumulates(holding, name, grid) if setting == "auto" else setting)
    ]


def _accumulates(holding: Holding, name: str, grid: Grid) -> bool:
    """A running total never falls within a day, which ends at 00 UTC."""
    stamps, window = holding.times(), window_of(name, holding.grid, grid)
    if stamps is None:
        return False
    later = stamps[np.isin(earlier_totals(stamps), stamps)]
    rose, signed, largest = False, False, 0.0
    # Days from all over the record, since it may begin with a dry spell or a polar night.
    probed = later if len(later) else stamps
    for hours in np.array_split(probed, -(-len(probed) // 24))[:: 1 + len(probed) // (24 * 8)]:
        record = _open(holding.parts, [name], np.r_[hours, hours - HOUR], window, holding.product)
        values = _at(record, name, hours)
        top = float(np.nanmax(values, initial=0))
        largest = max(largest, top)
        if signed := bool((values < -1e-3 * top).any()):
            break  # a flux of either sign can fall while it accumulates
        if len(later):
            change = values - _at(record, name, hours - HOUR)
            if (change < -1e-3 * top).any():
                return False
            rose |= bool((change > 1e-3 * top).any())
    is_land = holding.grid.has_steps(ERA5_LAND_DEGREES)
    whole_days = len(np.unique(later.astype("datetime64[h]").astype(int) % 24)) >= 12
    if not signed and (largest > _MOST_SUNLIGHT_IN_AN_HOUR or (rose and (is_land or whole_days))):
        return True
    if not signed and not rose and len(later):
        return False
    raise UserError(
        f"The values of {name!r} in {holding.parts[0].path} do not show whether it accumulates "
        "from 00 UTC, as in ERA5-Land, or covers one hour, as in ERA5. In its product, set "
        f"accumulated.{name} to true or false."
    )


def _daily_fields(
    job: Reading, days: list[np.ndarray], window: Region, cells: int
) -> Iterator[np.ndarray]:
    names, regrid = job.product.reads(job.name), None
    for block in _blocks(days, job.parts, VALUES_AT_ONCE // (cells * (1 + bool(job.running)))):
        stamps = np.concatenate(block)
        needed = np.r_[stamps, earlier_totals(stamps)] if job.running else stamps
        record = _open(job.parts, names, needed, window, job.product)
        values = _values(job, record, stamps)
        grid = Grid.of(record["lat"].values, record["lon"].values)
        regrid = regrid or Regridder(grid, job.grid, job.product.least_cover)
        for day in np.split(values, np.cumsum([len(day) for day in block])[:-1]):
            yield regrid(_reduced(day))


def _blocks(days: list[np.ndarray], parts: list[Part], most: int) -> Iterator[list[np.ndarray]]:
    """Whole days, as many as are worth reading together."""
    block: list[np.ndarray] = []
    for day in days:
        stamps = np.concatenate([*block, day])
        if block and (len(stamps) > most or len(holders(parts, stamps)) > FILES_AT_ONCE):
            yield block
            block = []
        block.append(day)
    yield block


def holders(parts: Sequence[Part], stamps: np.ndarray) -> list[Part]:
    """The parts that have one of these times, or no time at all."""
    stamps = stamps[~np.isnat(stamps)]
    if not len(stamps):
        return list(parts)
    first, last = stamps.min(), stamps.max()
    near = (p for p in parts if not len(p.times) or (p.times[0] <= last and p.times[-1] >= first))
    return [p for p in near if not len(p.times) or ((p.times >= first) & (p.times <= last)).any()]


def _open(
    parts: Sequence[Part], names: list[str], stamps: np.ndarray, window: Region, product: Product
) -> xr.Dataset:
    opened = []
    with dask.config.set({"array.chunk-size": "32MiB", "scheduler": "synchronous"}):
        for part in holders(parts, stamps):
            source, dataset = open_part(part, window, names)
            dataset = _at_level(dataset[[n for n in names if n in dataset]], product, source)
            if "time" in dataset.dims:
                dataset = dataset.isel(time=np.isin(dataset["time"].values, stamps))
            if dataset.data_vars and dataset.sizes.get("time", 1):
                opened.append((source, within_valid_range(dataset, names)))
        record = merged(opened)
    return record.isel(lon=np.argsort(unwrap_longitudes(record["lon"].values)))


def _at_level(dataset: xr.Dataset, product: Product, source: str) -> xr.Dataset:
    if product.static and "time" in dataset.dims:
        if dataset.sizes["time"] > 1:
            raise UserError(f"{source} has several times, so its product cannot be static.")
        dataset = dataset.isel(time=0, drop=True)
    for dim in set(map(str, dataset.dims)) - {"time", "lat", "lon"}:
        levels = dataset[dim].values
        if dim not in product.level and len(levels) > 1:
            raise UserError(
                f"{format_names(map(repr, dataset.data_vars))} in {source} has levels of {dim!r}: "
                f"{format_names(map(str, levels))}. Choose one in its product, as in level: "
                f"{{{dim}: {levels[0]}}}."
            )
        found = (
            np.flatnonzero(np.isclose(levels, product.level[dim])) if dim in product.level else [0]
        )
        if not len(found):
            raise make_unknown_name_error(dim, str(product.level[dim]), map(str, levels), source)
        dataset = dataset.isel({dim: found[0]}, drop=True)
    return dataset


def _values(job: Reading, record: xr.Dataset, stamps: np.ndarray) -> np.ndarray:
    """[stamps, lat, lon] on the source's grid."""

    def own(name: str, times: np.ndarray = stamps, units: str | None = None) -> np.ndarray:
        stated = str(record[name].attrs.get("units", ""))
        scale, offset = get_unit_conversion(stated, job.units if units is None else units, name)
        values = _at(record, name, times)
        return values if (scale, offset) == (1, 0) else values.astype(np.float64) * scale + offset

    total = None
    for name in job.product.variables[job.name]:
        values = own(name)
        if name in job.running:
            earlier = earlier_totals(stamps)
            known = ~np.isnat(earlier)
            rounding = 1e-4 * np.nanmax(values, initial=0)  # of packed files
            values[known] -= own(name, earlier[known])
            values[(values < 0) & (values > -rounding)] = 0
        total = values if total is None else total + values
    assert total is not None
    for rule in job.product.rules:
        ruled, units = own(rule.variable, units=""), record[rule.variable].attrs.get("units", "")
        limit = own(rule.limit, units=str(units)) if isinstance(rule.limit, str) else rule.limit
        total[~(rule.compare(ruled, limit) & np.isfinite(ruled))] = np.nan
    return total


def _at(record: xr.Dataset, name: str, stamps: np.ndarray) -> np.ndarray:
    """A fresh array [stamps or 1, lat, lon], with NaN for gaps."""
    array = record[name].sel(time=stamps) if "time" in record[name].dims else record[name]
    sizes = {"time": max(1, len(stamps)), "lat": record.sizes["lat"], "lon": record.sizes["lon"]}
    values = (
        array.variable.compute(scheduler="synchronous").set_dims(sizes | dict(array.sizes)).values
    )
    values = values.astype(np.result_type(values.dtype, np.float32))
    values[np.isinf(values) | (values == NETCDF_FILL_VALUE)] = np.nan
    return np.asarray(values)


def _reduced(fields: np.ndarray, statistic: str = "mean") -> np.ndarray:
    if len(fields) == 1 and statistic != "std":
        return np.asarray(fields[0])
    with warnings.catch_warnings(action="ignore"):  # of pixels that are gaps throughout
        if statistic == "max":
            return np.asarray(np.nanmax(fields, axis=0))
        if statistic == "std":
            return np.asarray(np.nanstd(fields, axis=0, dtype=np.float64))
        return np.asarray(np.nanmean(fields, axis=0, dtype=np.float64))
