"""CSV and Parquet files, as spreadsheets and scripts save them, a few rows at a time."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zoo.core.errors import UserError
from zoo.data.limits import MOST_EXPANSION
from zoo.runtime.rows import require_variables

VALUES_PER_FRAME = 2**18
SMALL_ENOUGH = 2**26  # bytes that a .csv.gz may always expand to
_TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_SEPARATORS, _LINES_SEARCHED = ",;\t|", 100
_TOTAL = r"(?i)\s*(grand )?(totals?|sum):?\s*"
_GAPS = (
    "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "NULL", "null", "None",
)  # fmt: skip
_COMMA_DECIMAL = r"[-+]?\d*,?\d+(?:[eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})?|0"


def reads(path: Path) -> bool:
    return path.name.lower().endswith(_TEXT_SUFFIXES + _PARQUET_SUFFIXES)


def frames_in(path: Path, numeric: Sequence[str]) -> Iterator[pd.DataFrame]:
    """At least one. The columns `numeric` are floats; others are numbers, times or plain text.

    Some faults show only at the end of the file, so no frame counts until the last is out.
    """
    columns, start = {name: _Numbers(name, path) for name in numeric}, 0
    for frame in _named_frames(path, numeric):
        frame.index = pd.RangeIndex(start, start := start + len(frame))
        yield pd.DataFrame(
            {
                name: columns[name].read(frame[name]) if name in columns else _plain(frame[name])
                for name in frame.columns
            }
        )
    for column in columns.values():
        column.check_commas()
    with_commas = [name for name, column in columns.items() if column.first_comma is not None]
    for name in (name for name, column in columns.items() if with_commas and column.has_points):
        raise UserError(
            f"{path} has decimal commas in {with_commas[0]!r}, so the points in {name!r} may "
            "separate thousands. Write all numbers as 1234.5."
        )


def _named_frames(path: Path, numeric: Sequence[str]) -> Iterator[pd.DataFrame]:
    is_text = path.name.lower().endswith(_TEXT_SUFFIXES)
    try:
        for frame in _text_frames(path, numeric) if is_text else _parquet_frames(path):
            frame.columns = pd.Index([str(name).strip() for name in frame.columns])
            named = frame.loc[:, frame.columns != ""]
            for name in (name for name, count in Counter(named.columns).items() if count > 1):
                raise UserError(f"{path} has more than one column named {name!r}. Rename one.")
            require_variables(named.columns, numeric, path.name)
            yield named
    except UserError:
        raise
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (OSError, ValueError, EOFError, zlib.error) as error:
        if is_text and isinstance(error, ValueError):
            cause = re.sub(
                r"Expected \d+ fields in (line \d+).*",
                r"\1 has too many fields",
                str(error).removeprefix("Error tokenizing data. C error: "),
            )
            raise _no_table(path, cause.strip()) from error
        raise UserError(
            f"{path} cannot be read: it is cut short, damaged or in another format. Copy or "
            f"download it again. ({error})"
        ) from error


def _no_table(path: Path, cause: str) -> UserError:
    return UserError(
        f"{path} cannot be read as a table with its column names in the first line: {cause}"
    )


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    from pyarrow import dataset, parquet

    table = dataset.dataset(path, partitioning="hive")
    rows = max(1, VALUES_PER_FRAME // max(1, len(table.schema)))
    # pandas stores an index of consecutive numbers as its bounds alone.
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    counters = [index for index in indexes if isinstance(index, dict) and index["name"]]
    if not table.count_rows():
        yield table.schema.empty_table().to_pandas(ignore_metadata=True)
    for fragment in table.get_fragments():
        start, constant = 0, dataset.get_partition_keys(fragment.partition_expression)
        with parquet.ParquetFile(
            fragment.path, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
        ) as file:
            for batch in file.iter_batches(rows, use_threads=False):
                frame = batch.to_pandas(ignore_metadata=True, use_threads=False)
                places = np.arange(start, start := start + len(frame))
                counted = {str(c["name"]): c["start"] + c["step"] * places for c in counters}
                unnamed = [name for name in frame if name.startswith("__index_level_")]
                yield frame.drop(columns=unnamed).assign(**counted, **constant)


def _text_frames(path: Path, numeric: Sequence[str]) -> Iterator[pd.DataFrame]:
    options: dict[str, Any] = {"header": None, "skipinitialspace": True}
    with _opened(path) as file:
        lines = pd.read_csv(
            file,
            sep="\0",
            nrows=_LINES_SEARCHED,
            quoting=csv.QUOTE_NONE,
            dtype=str,
            na_filter=False,
            **options,
        )[0].tolist()
    options["sep"] = max(_SEPARATORS, key=lines[0].count)
    with _opened(path) as file:
        names = list(pd.read_csv(file, nrows=1, dtype=str, na_filter=False, **options).iloc[0])
    if not set(numeric) <= {name.strip() for name in names}:
        for line in lines[1:]:
            if set(numeric) <= {name.strip(' "') for name in re.split(f"[{_SEPARATORS}]", line)}:
                raise _no_table(path, f"remove the lines above {line[:60]!r}.")
    # pandas would cut an over-long line without a word, so a spare column catches the rest.
    spare = len(names)
    # Other columns stay as written: a station may be called 0101, or NA.
    as_text = {i: object for i, name in enumerate([*names, ""]) if name.strip() not in numeric}
    with (
        _opened(path) as file,
        pd.read_csv(
            file,
            names=range(spare + 1),
            chunksize=max(1, VALUES_PER_FRAME // spare),
            low_memory=False,
            dtype=as_text,
            keep_default_na=False,
            na_values={i: _GAPS for i in range(spare) if i not in as_text},
            **options,
        ) as reader,
    ):
        header = reader.get_chunk(1)
        for frame in _without_empty_end(reader, header[:0]):
            if not isinstance(frame.index, pd.RangeIndex):  # pandas took spare fields for an index
                raise _no_table(path, "some lines have too many fields.")
            if (long := frame[spare].to_numpy() != "").any():
                raise _no_table(path, f"data row {frame.index[long][0]} has too many fields.")
            yield frame.iloc[:, :spare].set_axis(names, axis=1)
        _check_no_total(frame, path)
        last = file.last_line.decode(errors="replace")
        if last.strip() and '"' not in last and last.count(options["sep"]) < spare - 1:
            raise UserError(
                f"{path} is cut short: it ends with {last[-60:]!r}. Copy it again; or, if that "
                "line is whole, end it with a line break."
            )


def _check_no_total(frame: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's last row would pass for a sample."""
    for _, column in frame.select_dtypes(exclude="number").tail(_LINES_SEARCHED).items():
        is_total = column.astype(str).str.fullmatch(_TOTAL)
        if is_total.sum() == 1 and is_total.iloc[-1]:
            raise UserError(f"{path} ends with a row called {column.iloc[-1]!r}. Remove that row.")


def _without_empty_end(
    frames: Iterable[pd.DataFrame], empty: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Spreadsheets leave empty rows at the end. Those between rows of data keep their places."""
    held: list[pd.DataFrame] = []
    found = False
    for frame in frames:
        end = len(frame)
        if not _filled(frame.tail(1)).any():
            end = int(np.flatnonzero(_filled(frame)).max(initial=-1)) + 1
        if end:
            yield from (*held, frame[:end])
            held, found = [], True
        held += [frame[end:].copy()] if end < len(frame) else []
    if not found:
        yield empty


def _filled(frame: pd.DataFrame) -> pd.Series:
    return (frame.notna() & (frame != "")).any(axis=1)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as stored:
        yield _Watched(path, stored)


class _Watched(io.RawIOBase):
    """A text file's bytes, with an eye on what pandas would pass over."""

    def __init__(self, path: Path, stored: io.BufferedReader) -> None:
        self._path, self._stored, self.last_line = path, stored, b""
        self._text = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._text.read(len(buffer))
        if b"\0" in content:
            raise UserError(
                f"{self._path} holds zero bytes: it is damaged, or not UTF-8 text. Copy it again, "
                "or save it as 'CSV UTF-8'."
            )
        if self._text.tell() > max(SMALL_ENOUGH, MOST_EXPANSION * self._stored.tell()):
            raise UserError(
                f"{self._path} expands to over {MOST_EXPANSION} times its size. If you trust it, "
                "unpack it yourself."
            )
        end = max(content.rfind(b"\n"), content.rfind(b"\r"))
        self.last_line = content[end + 1 :] if end >= 0 else self.last_line[-(2**20) :] + content
        buffer[: len(content)] = content
        return len(content)


@dataclass
class _Numbers:
    """A comma is a decimal one, unless every value could as well have a thousands separator."""

    name: str
    path: Path
    first_comma: pd.Series | None = None
    has_points: bool = False
    could_be_thousands: bool = True

    def read(self, column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            values = column.astype("float64")
            array = values.to_numpy()
            self.has_points = self.has_points or bool((np.floor(array) < array).any())
            self.could_be_thousands = self.could_be_thousands and not (abs(array) >= 1000).any()
            return values
        if column.dtype.kind in "mM":
            raise UserError(f"{self.name!r} in {self.path} holds dates or durations, not numbers.")
        written = column.astype("string").str.strip().replace("", None).dropna()
        written = written.str.replace("\N{MINUS SIGN}", "-")
        pointless = written.str.fullmatch(_COMMA_DECIMAL)
        text = written.mask(pointless, written.str.replace(",", "."))
        if not pointless.all():
            self.has_points = self.has_points or bool(written.str.contains(".", regex=False).any())
            self._refuse(written[pd.to_numeric(text, errors="coerce").isna()])
        if self.could_be_thousands:
            self.could_be_thousands = bool(written.str.fullmatch(_THOUSANDS).all())
        if self.first_comma is None and (commas := text != written).any():
            self.first_comma = written[commas].head(1)
        return (
            text.astype("float64[pyarrow]" if pointless.all() else "Float64")
            .astype("float64")
            .reindex(column.index)
        )

    def check_commas(self) -> None:
        if self.first_comma is not None and (self.has_points or self.could_be_thousands):
            self._refuse(self.first_comma)

    def _refuse(self, bad: pd.Series) -> None:
        if len(bad):
            raise UserError(
                f"{self.name!r} in {self.path} holds {bad.iloc[0][:80]!r} in data row "
                f"{bad.index[0] + 1}, which is not a plain number. Write numbers as 1234.5, and "
                "leave gaps empty."
            )


def _plain(column: pd.Series) -> pd.Series:
    """As numbers, times or text, which netCDF can store."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column
    if pd.api.types.is_numeric_dtype(column):
        return column.astype("float64")
    return column.astype("string").str.strip().fillna("")
