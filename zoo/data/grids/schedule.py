"""Which of a product's time stamps go into each prepared step."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from zoo.core.errors import UserError
from zoo.data.grids.product import Preparation, Product

HOUR, DAY = np.timedelta64(3600, "s"), np.timedelta64(86400, "s")
# For each prepared step its days, and for each day the stamps that are averaged.
Schedule = dict[np.datetime64, list[np.ndarray]]


def floor(times: np.ndarray, unit: str) -> np.ndarray:
    return times.astype(f"datetime64[{unit}]").astype("datetime64[s]")


def is_monthly(times: np.ndarray) -> bool:
    gaps = np.diff(np.unique(floor(times, "D")))
    return bool(len(gaps) and gaps.min() >= 28 * DAY)


def earlier_totals(stamps: np.ndarray) -> np.ndarray:
    """The stamp whose running total is taken off each. At 01 UTC the total has just restarted."""
    return np.where(stamps - floor(stamps, "D") == HOUR, np.datetime64("NaT", "s"), stamps - HOUR)


def schedule(
    name: str, stamps: np.ndarray, product: Product, preparation: Preparation, *, running: bool
) -> Schedule:
    """`stamps` are the files' own, in order. A day that lacks one of its hours is left out."""
    usable = stamps
    if running:
        earlier = earlier_totals(stamps)
        usable = stamps[np.isnat(earlier) | np.isin(earlier, stamps)]
        if not product.hours and 3 * len(usable) < len(stamps):
            usable = usable[:0]  # of 3-hourly totals, only 01 UTC would be left
    times = usable + np.timedelta64(round(3600 * product.shift_hours), "s")
    hours = (times - floor(times, "D")) // HOUR
    wanted = np.isin(hours, product.hours or hours)
    lacking = sorted(set(product.hours or ()) - set(hours.tolist()))
    if lacking or not len(usable):
        when = ", ".join(f"{hour:02}" for hour in lacking) or "any hour"
        cause = (
            " It is a running total, so each hour also needs the one before it. For daily totals "
            "at 00 UTC, set accumulated to false and shift_hours to -24."
        )
        raise UserError(
            f"The files have no {name!r} at {when} UTC. Get those hours, or change the product's "
            f"hours.{cause * running}"
        )
    monthly = is_monthly(times[wanted]) if product.monthly is None else product.monthly
    wanted &= _in_range(times, preparation)
    usable, times, hours = usable[wanted], times[wanted], hours[wanted]
    if preparation.period is None:
        return {time: [usable[i : i + 1]] for i, time in enumerate(times)}
    if monthly and set(product.statistics.values()) - {"mean"}:
        raise UserError(f"{name!r} is a statistic of a month's days, so it needs daily files.")
    if monthly and preparation.period == "daily":
        raise UserError(
            f"{name!r} has one day a month. Set data.period=monthly, or give daily files."
        )
    days = dict(_runs(floor(times, "D")))
    sizes = {day: len(set(hours[run])) for day, run in days.items()}
    whole = len(set(product.hours)) if product.hours else np.median(list(sizes.values()) or [0])
    complete = {day: usable[run] for day, run in days.items() if sizes[day] >= whole}
    if preparation.period == "daily":
        return {day: [own] for day, own in complete.items()}
    groups = list(complete.values())
    return {
        month: groups[run]
        for month, run in _runs(floor(np.array(list(complete), "datetime64[s]"), "M"))
        if run.stop - run.start >= product.least_days * _days_in(month)
        or (monthly and run.stop - run.start == 1)
    }


def _in_range(times: np.ndarray, preparation: Preparation) -> np.ndarray:
    start, end = (
        np.datetime64(day or default, "s")
        for day, default in ((preparation.start, "0001-01-01"), (preparation.end, "9999-01-01"))
    )
    return np.asarray((times >= start) & (times < end + DAY))


def _runs(labels: np.ndarray) -> Iterable[tuple[np.datetime64, slice]]:
    distinct, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    return zip(distinct, map(slice, starts, starts + counts), strict=True)


def _days_in(month: np.datetime64) -> int:
    return int(pd.Timestamp(month).days_in_month)
