"""Prepared data: variables from different products on one grid and one time axis."""

import functools
import itertools
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.data.grids.grid import Grid
from zoo.data.grids.inventory import Holding, are_large
from zoo.data.grids.lazy import lazy_maps
from zoo.data.grids.product import Preparation
from zoo.data.grids.reading import VALUES_AT_ONCE, Reading, holders, read_steps, running_totals
from zoo.data.grids.schedule import HOUR, Schedule, floor, is_monthly, schedule
from zoo.data.times import missing_days
from zoo.parallel.cache import StoredResult, map_cached
from zoo.runtime.rows import get_cf_attributes

_PIECES_WORTH_WORKERS = 40
log = logging.getLogger(__name__)


def common_grid(preparation: Preparation, holdings: Mapping[str, Holding], default: str) -> Grid:
    """Without a `grid` setting, it is that of the variable `default`."""
    name = preparation.grid if isinstance(preparation.grid, str) else default
    if name not in holdings:
        raise make_unknown_name_error("input or target", name, holdings, "data.grid")
    own, region = holdings[name].grid, preparation.region
    if isinstance(preparation.grid, float):
        return Grid.regular(region or own.extent(), (preparation.grid, preparation.grid))
    grid = own.within(region) if region else own
    if 0 in grid.shape:
        raise UserError(f"No cell of {name!r} lies in the region. Change it, or the files.")
    return grid


def prepare(
    preparation: Preparation,
    holdings: Mapping[str, Holding],
    grid: Grid,
    *,
    required: Sequence[str],
    optional: Sequence[str],
    exact: Collection[str] = (),
    cache: Path | None = None,
) -> xr.Dataset:
    """A lazy Dataset over the cache, in float32 but for the variables `exact`.

    Its times are those at which all `required` variables exist; if none of those has times, those
    of any `optional` one, or else of any other. Each variable's attribute `missing_days` or
    `missing_months` counts what it lacks.
    """
    running = {name: running_totals(holding, grid) for name, holding in holdings.items()}
    schedules = {
        name: schedule(name, stamps, holding.product, preparation, running=bool(running[name]))
        for name, holding in holdings.items()
        if (stamps := holding.times()) is not None
    }
    own = {name: np.array(list(steps), "datetime64[s]") for name, steps in schedules.items()}
    if preparation.period is None:
        _check_steps(own)
    times = _common_times(own, required, optional)
    pieces = {
        name: _pieces(np.intersect1d(own[name], times), grid) if name in own else [times[:0]]
        for name in holdings
    }
    jobs = [
        _job(holdings[name], running[name], grid, schedules.get(name), steps, exact=name in exact)
        for name in holdings
        for steps in pieces[name]
    ]
    stored = iter(map_cached(read_steps, jobs, "Preparing", parallel=_is_long(jobs), cache=cache))
    variables = {}
    for name, holding in holdings.items():
        files, attrs = (
            list(itertools.islice(stored, len(pieces[name]))),
            get_cf_attributes(holding.variable),
        )
        if name not in own:
            variables[name] = xr.Variable(("lat", "lon"), files[0].load(memory_map=False)[0], attrs)
            continue
        dtype = "float64" if name in exact else "float32"
        # Mapped pages count as memory, so data that is read only once does not stay mapped.
        load = StoredResult.load if cache else _mapped
        read = _Pieces(
            [functools.partial(load, f) for f in files], pieces[name], times, grid, dtype
        )
        variables[name] = lazy_maps(read, (len(times), *grid.shape), dtype, attrs)
    for name, counts in _missing(own, preparation).items():
        variables[name].attrs |= counts
    return xr.Dataset(variables, ({"time": times} if own else {}) | grid.coords)


def _is_long(jobs: Sequence[Reading]) -> bool:
    """Whether to start workers."""
    paths = {part.path for job in jobs for part in job.parts}
    return len(jobs) > _PIECES_WORTH_WORKERS or are_large(paths)


def _missing(own: Mapping[str, np.ndarray], preparation: Preparation) -> dict[str, dict[str, int]]:
    """From `start` to `end`, or else over all that any variable spans."""
    if not own:
        return {}
    every = np.concatenate(list(own.values()))
    span = np.array(
        [preparation.start or every.min(), preparation.end or every.max()], "datetime64[D]"
    )
    unit = "months" if preparation.period == "monthly" or is_monthly(every) else "days"
    counts = {
        name: missing_days(steps, span, monthly=unit == "months") for name, steps in own.items()
    }
    for name in (name for name in counts if counts[name]):
        log.warning("Missing %s of %s from %s to %s: %d", unit, name, *span, counts[name])
    return {name: {f"missing_{unit}": count} for name, count in counts.items()}


def _check_steps(own: Mapping[str, np.ndarray]) -> None:
    """A month's mean must not be paired with its first day, nor a day's with its first hour."""
    kinds = {
        "monthly"
        if is_monthly(steps)
        else "daily"
        if np.diff(floor(steps, "D")).all()
        else "finer than daily": name
        for name, steps in own.items()
        if len(steps) > 2
    }
    if len(kinds) > 1:
        clash = " and ".join(f"{name!r} is {kind}" for kind, name in kinds.items())
        raise UserError(f"{clash}. Set data.period=daily or monthly, or a product's hours.")


def _common_times(
    own: Mapping[str, np.ndarray], required: Sequence[str], optional: Sequence[str]
) -> np.ndarray:
    if not own:
        return np.array([], "datetime64[s]")
    needed, wanted = (
        [own[name] for name in names if name in own] for names in (required, optional)
    )
    times = functools.reduce(
        np.intersect1d if needed else np.union1d, needed or wanted or own.values()
    )
    apart = [name for name in own if not np.isin(own[name], times).any()]
    if apart:
        spans = "; ".join(
            f"{name} has {f'{steps[0]} to {steps[-1]}' if len(steps) else 'none'}"
            for name, steps in own.items()
        )
        raise UserError(
            f"The variables share no times: {spans}. A mean needs all of a day's hours, and most "
            "of a month's days. If only the stamps differ, set data.period=daily or monthly."
        )
    return times


def _pieces(steps: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """By calendar month, so that new files leave the other months in the cache."""
    starts = np.unique(floor(steps, "Y" if is_monthly(steps) else "M"), return_index=True)[1]
    most = max(1, VALUES_AT_ONCE // int(np.prod(grid.shape)))
    months = np.split(steps, starts[1:])
    return [piece for month in months for piece in np.split(month, range(most, len(month), most))]


def _job(
    holding: Holding,
    running: list[str],
    grid: Grid,
    days: Schedule | None,
    steps: np.ndarray,
    *,
    exact: bool,
) -> Reading:
    groups = [[steps]] if days is None else [days[step] for step in steps]
    stamps = np.concatenate([day for step in groups for day in step])
    return Reading(
        holding.name,
        holding.product,
        holders(holding.parts, np.r_[stamps, stamps - HOUR] if running else stamps),
        holding.variable.units,
        running,
        grid,
        [[day.astype(np.int64).tolist() for day in step] for step in groups],
        "float64" if exact else "float32",
    )


@functools.lru_cache(maxsize=128)  # each map holds a file open
def _mapped(stored: StoredResult[np.ndarray]) -> np.ndarray:
    return stored.load()


class _Pieces:
    def __init__(
        self,
        files: list[Callable[[], np.ndarray]],
        steps: list[np.ndarray],
        times: np.ndarray,
        grid: Grid,
        dtype: str,
    ) -> None:
        self._files, self._shape, self._dtype = files, grid.shape, dtype
        self._places = np.full((len(times), 2), -1)
        for number, own in enumerate(steps):
            self._places[np.searchsorted(times, own)] = [(number, row) for row in range(len(own))]

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        maps = np.empty((len(steps), *self._shape), self._dtype)
        last, piece = -1, maps
        for out, (number, row) in zip(maps, self._places[steps], strict=True):
            if number not in (last, -1):
                last, piece = number, self._files[number]()
            out[...] = np.nan if number < 0 else piece[row]
        return maps
