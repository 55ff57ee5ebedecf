"""What a grid model remembers of its data, so that new files are prepared as the old ones were."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import xarray as xr
from pydantic import ValidationError

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.files import get_cache_directory
from zoo.core.settings import Settings
from zoo.core.signature import Signature, get_gap_filled_targets
from zoo.data.grids.grid import Grid
from zoo.data.grids.inventory import Holding, find_holdings
from zoo.data.grids.prepared import prepare
from zoo.data.grids.product import Preparation, Product
from zoo.data.grids.reading import ERA5_LAND_DEGREES
from zoo.data.grids.region import Region
from zoo.data.grids.schedule import floor, is_monthly
from zoo.data.paths import OneOrMore, files_below, find_files, is_zarr
from zoo.data.task import Task
from zoo.runtime.images import COORDINATE_ALIASES, COORDINATES

# What training adds to a grid model's `valid_for`, besides its preparation.
_OTHER_VALID_FOR_KEYS = ("training_years", "wraps_round_the_globe")
log = logging.getLogger(__name__)


class FileSettings(Settings):
    region: Region | None = None
    paths: dict[str, OneOrMore] = {}  # by product, where variables share a name
    prepared: bool = False  # the files already hold the model's variables, at its times and grid


class Provision(Settings):
    """A grid model's `valid_for`. It is plain data, with paths cut to their last names."""

    period: Literal["daily", "monthly"] | None = None
    degrees: tuple[float, float] | None = None  # of latitude and longitude, between cells
    region: Region | None = None  # from the first cell's centre to the last one's
    regridded: bool = False
    products: dict[str, Product] = {}
    boxes: dict[str, Region] = {}
    compare_with: list[str] = []
    control: str | None = None
    area_weighted: bool = False

    @classmethod
    def of(
        cls,
        preparation: Preparation,
        holdings: Mapping[str, Holding],
        grid: Grid,
        **scoring: Any,
    ) -> "Provision":
        products = {}
        for name, holding in holdings.items():
            product = preparation.product_of(name)
            key = next((k for k, p in preparation.products.items() if p is product), f"[{name}]")
            changes = _found_steps(holding) if preparation.period else {}
            if changes or not key.startswith("["):
                products[key] = product.model_copy(
                    update={
                        "path": product.path and [Path(p).name for p in product.path],
                        "download": None,
                    }
                    | changes
                )
        lat, lon = (
            round((axis[-1] - axis[0]) / max(1, len(axis) - 1), 6) for axis in (grid.lat, grid.lon)
        )
        return cls(
            period=preparation.period,
            degrees=(lat, lon),
            region=grid.extent(),
            regridded=not all(holding.grid.has_steps(grid.steps) for holding in holdings.values()),
            products=products,
            **scoring,
        )

    @classmethod
    def read(cls, signature: Signature) -> "Provision":
        stored = {k: v for k, v in signature.valid_for.items() if k not in _OTHER_VALID_FOR_KEYS}
        try:
            return cls(**stored)
        except ValidationError as error:
            raise UserError(
                "The model's description of its data is damaged, or from a later release of "
                f"atmos-zoo: {error}"
            ) from error

    def facts(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class GridTask(Task):
    """Regression on maps."""

    name = "grid"
    file_settings = FileSettings

    def purpose(self, signature: Signature) -> str:
        provision = Provision.read(signature)
        if not provision.region or not provision.degrees:
            return ""
        verb = (
            "fills the gaps in"
            if get_gap_filled_targets(signature.inputs, signature.targets)
            else "predicts"
        )
        box = provision.region
        return (
            f"It {verb} {f'{provision.period} ' if provision.period else ''}maps with cells of "
            f"{provision.degrees[0]:g}° by {provision.degrees[1]:g}°. It runs on any grid size, "
            f"and has learnt only from {box.south:g} to {box.north:g}° north and {box.west:g} to "
            f"{box.east:g}° east."
        )


@contextmanager
def prepared_files(
    signature: Signature, files: Sequence[str], settings: FileSettings, *, targets: bool
) -> Iterator[tuple[xr.Dataset, dict[str, np.ndarray]]]:
    """The model's variables, prepared as in training; and the files' axes, if it keeps those."""
    provision = Provision() if settings.prepared else Provision.read(signature)
    variables = signature.inputs + (signature.targets if targets else ())
    names = list(dict.fromkeys(v.name for v in variables if v.name not in COORDINATES))
    if not names:
        raise UserError("The model reads only coordinates. Call it from Python, with a Dataset.")
    paths = list(map(str, input_files(files)))
    named = [Path(name).expanduser().resolve() for name in files]
    preparation = Preparation(
        path=paths, products=_located(provision, paths, settings), period=provision.period
    )
    holdings = find_holdings(preparation, names, named)
    grid, degrees = (
        _grid_for(provision, holdings, settings.region),
        Provision.read(signature).degrees,
    )
    if signature.valid_for.get("wraps_round_the_globe") and not grid.is_global:
        raise UserError(
            "This network joins its grid's east and west edges, so it needs all longitudes."
        )
    if degrees and min(grid.shape) > 1 and not grid.has_steps(degrees):
        log.warning(
            "The model learnt on cells of %g° by %g°, and these are %g° by %g°.",
            *degrees,
            *grid.steps,
        )
    for variable in variables:
        if (
            variable.units
            and variable.name in holdings
            and not holdings[variable.name].variable.units
        ):
            log.warning(
                "%s states no units, and is taken to be in %s.", variable.name, variable.units
            )
    own = next((h.parts[0] for h in holdings.values() if h.grid == grid), None)
    get_cache_directory().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=get_cache_directory()) as scratch:
        dataset = prepare(
            preparation,
            holdings,
            grid,
            required=[v.name for v in signature.inputs if not v.gappy],
            optional=[v.name for v in signature.inputs if v.gappy],
            exact=get_gap_filled_targets(signature.inputs, signature.targets),
            cache=Path(scratch),
        )
        yield dataset, dict(zip(COORDINATE_ALIASES, own.axes, strict=True)) if own else {}


def _found_steps(holding: Holding) -> dict[str, Any]:
    """What training's files showed, since a few new ones may not: monthly means, or fixed hours."""
    times, product = holding.times(), holding.product
    if times is None:
        return {}
    found: dict[str, Any] = {
        "monthly": is_monthly(times) if product.monthly is None else product.monthly
    }
    hours = np.unique(times.astype("datetime64[h]").astype(int) % 24)
    each_day = np.median(np.unique(floor(times, "D"), return_counts=True)[1])
    is_plain = not (product.hours or product.shift_hours or product.accumulated)
    if is_plain and 1 < len(hours) <= each_day and not holding.grid.has_steps(ERA5_LAND_DEGREES):
        found["hours"] = hours.tolist()
    return found


def input_files(names: Sequence[str]) -> list[Path]:
    """A folder is searched with its subfolders, as `data.root` is."""
    found: list[Path] = []
    for name in names or [""]:
        path = Path(name).expanduser()
        below = files_below(path) if name and path.is_dir() and not is_zarr(path) else []
        found += below or find_files([name] if name else [])
    return found


def _located(
    provision: Provision, files: Sequence[str], settings: FileSettings
) -> dict[str, Product]:
    """A product takes the files that the user gives it; else, among several products with the
    same variable, those that are named as in training."""
    for key in settings.paths.keys() - provision.products.keys():
        raise make_unknown_name_error("product", key, provision.products)
    sources = {
        key: {s for names in p.variables.values() for s in names}
        for key, p in provision.products.items()
    }
    located = {}
    for key, product in provision.products.items():
        is_shared = any(sources[key] & theirs for other, theirs in sources.items() if other != key)
        hints = product.path or [] if is_shared else []
        alike = [
            f for f in files if any(fnmatch(part, h) for part in Path(f).parts[-2:] for h in hints)
        ]
        located[key] = product.model_copy(update={"path": settings.paths.get(key) or alike or None})
    return located


def _grid_for(provision: Provision, holdings: Mapping[str, Holding], region: Region | None) -> Grid:
    """The files' own grid where its cells suit the model, and else the one that it learnt on."""
    grids = {holding.grid for holding in holdings.values()}
    first = next(iter(holdings.values())).grid
    suits = not provision.regridded or not provision.degrees or first.has_steps(provision.degrees)
    if len(grids) == 1 and suits:
        if 0 in (grid := first.within(region) if region else first).shape:
            raise UserError("No cell of the files lies in the region.")
        return grid
    if not provision.region or not provision.degrees:
        raise UserError("The files are on different grids. Give the variables on one.")
    learnt = Grid.regular(provision.region, provision.degrees)
    if not region:
        return learnt
    return (
        part
        if 0 not in (part := learnt.within(region)).shape
        else Grid.regular(region, provision.degrees)
    )
