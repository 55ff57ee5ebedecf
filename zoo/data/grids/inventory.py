"""Which files hold a variable, on which grid and at which times."""

import functools
import glob
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.core.errors import UserError, format_names, make_unknown_name_error
from zoo.core.signature import Variable
from zoo.data.grids.grid import Grid
from zoo.data.grids.product import Preparation, Product
from zoo.data.grids.region import Region
from zoo.data.paths import files_below, find_files, stamp
from zoo.data.providers.axes import RANK, NotGriddedError
from zoo.data.providers.containers import datasets_in
from zoo.data.providers.record import canonical
from zoo.parallel.cache import get_stored_value, map_cached, store_value
from zoo.runtime.images import COORDINATE_ALIASES

_FILES_WORTH_WORKERS, _BYTES_WORTH_WORKERS = 300, 2**31


@dataclass(frozen=True)
class Part:
    """One of the Datasets in a file."""

    path: Path
    stamp: str
    number: int
    variables: dict[str, Variable] = field(repr=False)
    timeless: frozenset[str] = field(repr=False)
    times: np.ndarray = field(repr=False, compare=False)
    levels: dict[str, list[float]] = field(repr=False)  # of further dimensions, and of scalars
    axes_file: str = field(repr=False)  # thousands of files share one grid

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Latitudes and longitudes as the file has them."""
        return _axes(self.axes_file)

    @property
    def grid(self) -> Grid:
        return _grid(self.axes_file)


@dataclass(frozen=True)
class Holding:
    """One of our variables, and the files that it is made from."""

    name: str
    product: Product  # with this variable alone
    parts: list[Part]

    @property
    def grid(self) -> Grid:
        return self.parts[0].grid

    @property
    def sources(self) -> list[Variable]:
        names = self.product.variables[self.name]
        return [next(p.variables[n] for p in self.parts if n in p.variables) for n in names]

    @property
    def variable(self) -> Variable:
        first, *others = self.sources
        names = " + ".join(self.product.variables[self.name])
        return Variable(self.name, first.units, names if others else first.description)

    def times(self) -> np.ndarray | None:
        """At which all that it reads exists. None if it does not change with time."""
        timed = [
            [p.times for p in self.parts if name in p.variables and name not in p.timeless]
            for name in self.product.reads(self.name)
        ]
        known = [np.unique(np.concatenate(times)) for times in timed if times]
        return (
            functools.reduce(np.intersect1d, known) if known and not self.product.static else None
        )


def find_holdings(
    preparation: Preparation, names: Sequence[str], named: Collection[Path] | None = None
) -> dict[str, Holding]:
    """Files are told apart by the variables that they hold, not by their names.

    One that is not gridded, or that a model wrote, is skipped unless the user `named` it.
    """
    listings = functools.cache(functools.partial(_parts_at, preparation.root, named=named))
    holdings = {}
    for name in names:
        product = preparation.product_of(name)
        patterns = tuple(product.path or preparation.path or ())
        holdings[name] = _holding(
            name, product, listings(patterns), format_names(patterns) or preparation.root
        )
    for first, second in itertools.combinations(holdings.values(), 2):
        if first.parts == second.parts and _steps(first) == _steps(second):
            raise UserError(
                f"{first.name!r} and {second.name!r} would be the same values, from "
                f"{first.parts[0].path}. Give each product its own path."
            )
    return holdings


def _steps(holding: Holding) -> list[Any]:
    """What is done to its files, whatever we call the result."""
    product = holding.product
    rules = product.model_dump(include={"level", "keep", "shift_hours", "hours"})
    return [*product.variables.values(), *product.statistics.values(), rules]


def open_part(part: Part, region: Region, names: Collection[str]) -> tuple[str, xr.Dataset]:
    """With those of the variables `names` that it holds, and perhaps others."""
    source, dataset = list(datasets_in(part.path))[part.number]
    dataset = _stamped_within(dataset)
    # Single maps are all needed, and take less time to read than to plan with Dask.
    lazy = len(part.times) > 1 or any(len(values) > 1 for values in part.levels.values())
    if not lazy:
        unused = [n for n in part.variables if n not in names and n in dataset.data_vars]
        dataset = dataset.drop_vars([name for name in unused if dataset.variables[name].ndim > 1])
    return source, _with_dates(canonical(dataset, source, region, lazy=lazy), source)


def are_large(paths: Collection[Path]) -> bool:
    """Whether decompressing them takes long enough to repay the start of workers."""
    return sum(path.stat().st_size for path in paths) > _BYTES_WORTH_WORKERS


def _parts_at(root: str, patterns: tuple[str, ...], named: Collection[Path] | None) -> list[Part]:
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise UserError(
            f"There is no folder {folder}. Set data.root to the folder of your files, "
            "or get them with `zoo download`."
        )
    given = [Path(pattern).expanduser() for pattern in patterns]
    # The root is no pattern, whatever its name holds.
    whole = [
        folder / p if (folder / p).exists() else Path(glob.escape(str(folder)), p) for p in given
    ]
    paths = find_files(list(map(str, whole)), tables=False) if patterns else files_below(folder)
    strict = {path.resolve() for path in (whole if named is None else named)}
    jobs = [_File(path, stamp([path]), strict=path in strict) for path in dict.fromkeys(paths)]
    parallel = len(jobs) > _FILES_WORTH_WORKERS or are_large(paths)
    stored = map_cached(_list_parts, jobs, "Listing files", parallel=parallel)
    return [part for parts in stored for part in parts.load(memory_map=False)]


def _holding(name: str, product: Product, parts: list[Part], where: str) -> Holding:
    present = {variable for part in parts for variable in part.variables}
    needed = product.reads(name)
    for missing in (variable for variable in needed if variable not in present):
        raise make_unknown_name_error("gridded variable", missing, present, where)
    by_grid: dict[Grid, list[Part]] = {}
    for part in parts:
        by_grid.setdefault(part.grid, []).append(part)
    held = {grid: {n for part in alike for n in part.variables} for grid, alike in by_grid.items()}
    # ERA5's temperature, not that of CAMS: the grid with most of the product's variables.
    family = {source for sources in product.variables.values() for source in sources}
    scores = {grid: len(family & names) for grid, names in held.items() if names >= set(needed)}
    best = [grid for grid, score in scores.items() if score == max(scores.values())]
    relevant = {
        g: [p for p in alike if p.variables.keys() & needed] for g, alike in by_grid.items()
    }
    if len(best) != 1:
        examples = [
            str(alike[0].path) for g, alike in relevant.items() if alike and (not best or g in best)
        ]
        raise UserError(
            f"{format_names(map(repr, needed))} must come from one grid, and these files differ in "
            f"theirs: {format_names(examples)}. Leave some out, or give the variable's product its "
            "own path."
        )
    return Holding(name, product.only(name), _at_level(name, product, relevant[best[0]]))


def _at_level(name: str, product: Product, parts: list[Part]) -> list[Part]:
    """Files may hold one level each."""
    own = [part for part in parts if part.variables.keys() & product.variables[name]]
    found: dict[str, set[float]] = {}
    for part in own:
        for dim, values in part.levels.items():
            found.setdefault(dim, set()).update(values)
    for dim, level in product.level.items() if found else ():
        if dim not in found:
            raise make_unknown_name_error("level dimension", dim, found, str(own[0].path))
        if not np.isclose(list(found[dim]), level).any():
            raise UserError(
                f"{name!r} has no {dim} of {level:g}, only "
                f"{format_names(map(str, sorted(found[dim])))}."
            )
        parts = [p for p in parts if np.isclose(p.levels.get(dim, level), level).any()]
    for dim in found.keys() - product.level.keys():
        if len(found[dim]) > 1 and all(len(part.levels.get(dim, [0])) == 1 for part in own):
            raise UserError(
                f"The files of {name!r} differ in {dim!r}. Choose a level in its product."
            )
    return parts


@dataclass(frozen=True)
class _File:
    path: Path
    stamp: str
    strict: bool  # it was named, and not merely found


def _list_parts(file: _File) -> list[Part]:
    return list(_parts_in(file))


def _parts_in(file: _File) -> Iterator[Part]:
    for number, (source, raw) in enumerate(datasets_in(file.path)):
        if not file.strict and "model_sha256" in raw.attrs:
            continue  # an earlier prediction is no observation
        try:
            dataset = _with_dates(canonical(_hollow(_stamped_within(raw)), source), source)
            if not set(COORDINATE_ALIASES) <= set(dataset.dims):
                raise NotGriddedError(f"{source} is not on a latitude-longitude grid. Regrid it.")
        except NotGriddedError:
            if file.strict:
                raise
            continue
        fields = {str(n): a for n, a in dataset.data_vars.items() if a.dtype.kind in "biuf"}
        lat, lon = (
            raw[next(s for s in names if s in raw.dims)].values
            for names in COORDINATE_ALIASES.values()
        )
        yield Part(
            file.path,
            file.stamp,
            number,
            {
                name: Variable(
                    name, str(a.attrs.get("units", "")), str(a.attrs.get("long_name", ""))
                )
                for name, a in fields.items()
            },
            frozenset(name for name, array in fields.items() if "time" not in array.dims),
            np.sort(dataset["time"].values)
            if "time" in dataset.dims
            else np.array([], "datetime64[s]"),
            {
                str(name): np.atleast_1d(coordinate.values).tolist()
                for name, coordinate in dataset.coords.items()
                if name not in ("time", RANK, *COORDINATE_ALIASES)
                and coordinate.dims in ((), (name,))
                and coordinate.dtype.kind in "iuf"
            },
            store_value((lat, lon)).path.name,
        )


def _hollow(dataset: xr.Dataset) -> xr.Dataset:
    """With no latitudes, and so no values: listing needs only names, times and levels."""
    lat = next((name for name in COORDINATE_ALIASES["lat"] if name in dataset.dims), None)
    if lat is None:
        return dataset
    dataset = dataset.isel({lat: slice(0)})
    fields = {name: array.variable for name, array in dataset.data_vars.items()}
    # GRIB would read whole fields even for an empty slice.
    return dataset.assign(
        {
            name: a.copy(data=np.empty(a.shape, a.dtype))
            for name, a in fields.items()
            if lat in a.dims
        }
    )


def _stamped_within(dataset: xr.Dataset) -> xr.Dataset:
    """Some models stamp a day's or a month's mean at its end, as their time bounds show."""
    time = dataset.variables.get("time")
    if time is None or time.attrs.get("bounds") not in dataset.variables or time.ndim != 1:
        return dataset
    bounds = dataset.variables[time.attrs["bounds"]]
    if bounds.dtype.kind in "iuf":
        attrs = {key: time.encoding[key] for key in ("units", "calendar") if key in time.encoding}
        bounds = xr.decode_cf(xr.Dataset({"ends": (bounds.dims, bounds.values, attrs)}))[
            "ends"
        ].variable
    start, end = bounds.transpose(*time.dims, ...).values.T
    if (
        bounds.dtype.kind in "iuf"
        or (end != time.values).any()
        or (pd.to_timedelta(end - start).days < 1).any()
    ):
        return dataset
    return dataset.assign_coords(time=(time.dims, start))


def _with_dates(dataset: xr.Dataset, source: str) -> xr.Dataset:
    if "time" not in dataset.dims:
        return dataset
    if isinstance(dataset.indexes.get("time"), xr.CFTimeIndex):
        dataset = dataset.convert_calendar("standard", align_on="date", use_cftime=False)
    if dataset["time"].dtype.kind != "M":
        raise NotGriddedError(
            f"The time in {source} holds no dates. It needs units such as 'days since 2020-01-01'."
        )
    return dataset.assign_coords(time=dataset["time"].dt.round("s").values.astype("datetime64[s]"))


def _axes(name: str) -> tuple[np.ndarray, np.ndarray]:
    axes: tuple[np.ndarray, np.ndarray] = get_stored_value(name).load(memory_map=False)
    return axes


@functools.cache
def _grid(name: str) -> Grid:
    lat, lon = (np.asarray(axis, np.float64).round(4) for axis in _axes(name))
    return Grid.of(np.unique(lat), np.unique(((lon + 180) % 360 - 180).round(4)))
