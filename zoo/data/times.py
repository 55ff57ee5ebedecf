"""Finding the time among a Dataset's variables, reading dates as text, and counting their gaps."""

import re
import warnings

import numpy as np
import pandas as pd
import xarray as xr
from pandas.tseries.api import guess_datetime_format

from zoo.core.errors import UserError
from zoo.core.xarray_types import XarrayVariable

_NAMES = ("date", "datetime", "timestamp", "time", "valid_time")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/. ]\w{1,9}[-/. ]\d{4}|\d\d?/\d\d?/\d\d\b")


def time_name(dataset: xr.Dataset, row_dims: set[str]) -> str | None:
    """Dates come before a variable that is only named like a time, which may be an hour."""
    along_rows = {
        str(name): array
        for name, array in dataset.variables.items()
        if array.size and array.dims and row_dims.issuperset(array.dims)
    }
    named = [name for known in _NAMES for name in along_rows if name.lower() == known]
    dated = [name for name, array in along_rows.items() if _holds_dates(array)]
    return next(iter([name for name in named if name in dated] or dated or named), None)


def as_times(values: np.ndarray, name: str, time_format: str | None) -> np.ndarray:
    """Values that sort in time: dates in UTC with NaT for blanks, or plain numbers."""
    if is_dates(values):
        return values
    if values.dtype.kind in "iuf":
        # A date written as a number need not sort in time: 31012020.
        if not time_format and not (name.lower() == "date" and np.nanmax(values) >= 1e6):
            return values
        values = np.where(np.isfinite(values), np.char.mod("%.0f", values), "")
    text = pd.Series(values.astype(str)).str.strip().replace("", None)
    written = text.dropna()
    formats = [time_format or "ISO8601"]
    if not time_format and len(written) and not written.iloc[0][:4].isdecimal():
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(written.iloc[0], dayfirst=d) for d in (True, False)]
        formats = [guess for guess in dict.fromkeys(guesses) if guess] or formats
    if not time_format:
        text = text.str.replace("_", " ")  # WRF's 2005-08-28_12:00:00
    try:
        readings = [pd.to_datetime(text, format=f, errors="coerce", utc=True) for f in formats]
    except ValueError as error:
        raise UserError(f"data.split.time_format is not a date format: {error}") from error
    complete = [times for times in readings if times.count() == len(written)]
    if not complete or not complete[0].equals(complete[-1]):
        example = (written if complete else written[readings[0].isna()]).iloc[0]
        problem = "may have the day or the month first" if complete else "cannot be read as a date"
        raise UserError(
            f"{name!r} holds {example!r}, which {problem}. Write dates as 2024-01-31, or set "
            "data.split.time_format, data.split.variable or data.split.by."
        )
    return np.asarray(complete[0].dt.tz_localize(None))


def missing_days(steps: np.ndarray, span: np.ndarray, *, monthly: bool) -> int:
    """The days, or months, from `span`'s first to its last that have none of `steps`."""
    unit = "datetime64[M]" if monthly else "datetime64[D]"
    first, last = span.astype(unit)
    step = np.timedelta64(1, "M" if monthly else "D")
    return len(np.setdiff1d(np.arange(first, last + step, step), steps.astype(unit)))


def is_dates(values: np.ndarray) -> bool:
    """numpy's, or those of another calendar."""
    return values.dtype.kind == "M" or hasattr(next(values.flat, None), "calendar")


def _holds_dates(array: XarrayVariable) -> bool:
    if array.dtype.kind not in "OUS":
        return bool(array.dtype.kind == "M")
    first = array[(slice(20),) * array.ndim].values
    return is_dates(first) or any(_DATE.match(text.strip()) for text in first.astype(str).flat)
