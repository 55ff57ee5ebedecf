"""From a product's declaration to the requests for it."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from zoo.core.errors import UserError, format_names
from zoo.data.download.layouts import Layout, layout_of
from zoo.data.grids.product import Download, Preparation, Product

# Degrees. A whole number of ERA5's, ERA5-Land's and EAC4's cells, so edges lie on their grids.
LATTICE = 1.5
COARSEST_CELL = 0.75
DATE_KEYS = frozenset({"year", "month", "day", "date", "temporal"})


@dataclass(frozen=True)
class Order:
    """All that is wanted of one product."""

    name: str
    folder: Path
    download: Download
    layout: Layout
    keys: dict[str, Any]  # that its requests share; None leaves one out
    days: list[date]

    @property
    def terms(self) -> dict[str, Any]:
        """What decides a day's values. Files of equal terms fit together."""
        terms = {"service": self.download.service, "dataset": self.download.dataset}
        span = {"start and end": f"{self.days[0]}/{self.days[-1]}"} if self._has_own_dates else {}
        return terms | span | _stated(self.keys)

    def request(self, days: Sequence[date]) -> dict[str, Any]:
        return _stated(self.layout.date_keys(days) | self.keys)

    def split(self, days: Sequence[date]) -> Iterator[list[date]]:
        """Runs of consecutive days that each fit into one request."""
        if self._has_own_dates:  # every part would ask for the same
            yield from [list(days)] if days else []
            return
        choices = (value for key, value in self.keys.items() if key not in ("area", "grid"))
        per_day = math.prod(len(value) or 1 for value in choices if isinstance(value, list))
        most = max(1, self.layout.most_fields // per_day) if self.layout.step else len(days)
        calendar = "%Y-%m" if self.layout.part == "month" else "%Y"
        for _, numbered in itertools.groupby(
            enumerate(days), lambda n: (n[1].toordinal() - n[0], n[1].strftime(calendar))
        ):
            run = [day for _, day in numbered]
            yield from (run[first : first + most] for first in range(0, len(run), most))

    @property
    def _has_own_dates(self) -> bool:
        return not DATE_KEYS.isdisjoint(_stated(self.keys))


def orders(data: Preparation, names: Collection[str]) -> list[Order]:
    """One for each product that holds one of our variables `names` and says where it is from."""
    return [
        _order(data, name, product, product.download)
        for name, product in data.products.items()
        if product.download and not set(names).isdisjoint(product.variables)
    ]


def _order(data: Preparation, name: str, product: Product, download: Download) -> Order:
    if not (data.start and data.end):
        raise UserError("A download needs its first and last day. Set data.start and data.end.")
    if data.end > date.today():
        raise UserError(f"data.end={data.end} lies in the future. Set a day that is published.")
    layout = layout_of(download)
    stamps = _stamps(product, layout, data.start, data.end)
    offered = [int((h + product.shift_hours) % 24) for h in range(0, 24, layout.step or 1)]
    if layout.step and not set(product.hours or ()) <= set(offered):
        raise UserError(
            f"{download.dataset} has a value every {layout.step} hours. "
            f"Choose data.products.{name}.hours among {sorted(offered)}."
        )
    if stamps.empty:
        raise UserError(f"{download.dataset} has no time from data.start to data.end. Widen them.")
    keys = dict(layout.keys)
    if download.service != "earthdata" and "variable" not in download.request:
        keys["variable"] = _variables(name, product, download)
    if layout.step:
        keys["time"] = [f"{hour:02}:00" for hour in sorted(set(stamps.hour))]
    if layout.crops and (area := _area(data)):
        north, west, south, east = area
        if download.service == "earthdata":
            keys["bounding_box"] = [west, south, east - 360 * (east > 180), north]
        else:
            keys["area"] = area
    last = stamps[-1] + pd.offsets.MonthEnd(0) if layout.dates == "months" else stamps[-1]
    days = list(pd.date_range(stamps[0].date(), last.date()).date)
    folder = Path(data.root or "downloads").expanduser() / name
    return Order(name, folder, download, layout, keys | download.request, days)


def _variables(name: str, product: Product, download: Download) -> list[str]:
    """All that are declared, used or not, so that one folder serves every choice of inputs."""
    read = {source for ours in product.variables for source in product.reads(ours)}
    if unnamed := sorted(read - set(download.names)):
        raise UserError(
            f"{download.dataset} needs its own name for {format_names(unnamed)}. Take it from the "
            "data set's download form, and set "
            f"data.products.{name}.download.names.{unnamed[0]}=..."
        )
    return sorted({download.names[source] for source in read})


def _stamps(product: Product, layout: Layout, start: date, end: date) -> pd.DatetimeIndex:
    """The times, as a request names them, that fall on the wanted days and hours once shifted."""
    shift = pd.Timedelta(hours=product.shift_hours + layout.stamp_hours)
    monthly = layout.dates == "months"
    first = pd.Timestamp(start.replace(day=1) if monthly else start) - shift
    after = pd.Timestamp(end + timedelta(days=1)) - shift
    # An Earthdata file may hold any hour of its day.
    step = pd.Timedelta(hours=layout.step or (1 if layout.dates == "temporal" else 24))
    stamps = pd.date_range(first.ceil(step), after, freq="MS" if monthly else step)
    stamps = stamps[stamps < after]
    if layout.step and product.hours:
        stamps = stamps[(stamps + shift).hour.isin(product.hours)]
    if layout.step and any(product.accumulated.values()):
        stamps = stamps.union(stamps - step)
    return stamps


def _area(data: Preparation) -> list[float] | None:
    """[north, west, south, east], with room for regridding. Across 180°, east exceeds 180."""
    if not (region := data.region):
        return None
    # Half of one of our cells, and one of the provider's.
    margin = max(LATTICE, data.grid / 2 + COARSEST_CELL if isinstance(data.grid, float) else 0)

    def beyond(edge: float, side: int) -> float:
        return side * math.ceil((side * edge + margin) / LATTICE) * LATTICE

    north, south = min(90.0, beyond(region.north, 1)), max(-90.0, beyond(region.south, -1))
    west = beyond(region.west, -1)
    width = beyond(region.west + region.width, 1) - west
    if width >= 360:
        return None if north - south == 180 else [north, -180.0, south, 180.0]
    west = (west + 180) % 360 - 180
    return [north, west, south, west + width]


def _stated(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
