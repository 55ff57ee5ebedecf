"""Tables as a lazy Dataset. Large ones are converted once, into the cache."""

import functools
import hashlib
import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory, write_atomically
from zoo.data.lazy import Key, lazy_variable
from zoo.data.limits import LARGER_CACHE, require_room
from zoo.data.paths import contents, stamp
from zoo.data.tabular import frames_in
from zoo.parallel.code_version import compute_code_version

ROW = "row"
BYTES_IN_MEMORY = 2**20  # of the files
HASHES_AT_ONCE = 2**19
_HASHES = ""  # the column of a part's sorted row hashes: no column of a table has this name
_INDEX = "index.pickle"


@dataclass(frozen=True)
class _Part:
    """Some rows of one file, in Arrow's format."""

    file: int
    rows: int
    dtypes: dict[str, np.dtype]  # the narrowest that holds each column
    content: bytes | str  # or its name in the cache

    def column(self, name: str, folder: Path) -> pa.Array:
        content = self.content
        source = content if isinstance(content, bytes) else pa.memory_map(str(folder / content))
        return pa.ipc.open_file(source).get_batch(0).column(name)


def open_tables(paths: Sequence[Path], numeric: Sequence[str]) -> xr.Dataset:
    """The tables end to end along `row`. Columns not in `numeric` are its coordinates."""
    size = sum(file.stat().st_size for file in contents(paths))
    if size <= BYTES_IN_MEMORY:
        folder, parts = Path(), _converted(paths, numeric, None)
    else:
        facts = f"{compute_code_version((__name__,))}{stamp(paths)}{sorted(set(numeric))}"
        folder = get_cache_directory() / "tables" / hashlib.sha256(facts.encode()).hexdigest()[:32]
        with write_atomically(folder) as scratch:
            if not folder.exists():
                scratch.mkdir()
                (scratch / _INDEX).write_bytes(pickle.dumps(_converted(paths, numeric, scratch)))
        parts = pickle.loads((folder / _INDEX).read_bytes())
    names = list(dict.fromkeys(name for part in parts for name in part.dtypes))
    starts = np.cumsum([0, *(part.rows for part in parts)])
    sizes = {ROW if ROW not in names else f"{ROW}_number": int(starts[-1])}
    variables = {}
    for name in names:
        dtype = _common({part.dtypes.get(name) for part in parts})
        read = functools.partial(_read, parts, starts, folder, name, dtype)
        variables[name] = lazy_variable(read, sizes, dtype)
    return xr.Dataset(variables).set_coords([name for name in names if name not in numeric])


def _converted(paths: Sequence[Path], numeric: Sequence[str], folder: Path | None) -> list[_Part]:
    parts: list[_Part] = []
    for number, path in enumerate(paths):
        for frame in frames_in(path, numeric):
            columns = {name: _array(frame[name]) for name in frame.columns}
            dtypes = {name: _narrowest(column) for name, column in columns.items()}
            if len(paths) > 1:
                hashes = pd.util.hash_pandas_object(frame.sort_index(axis=1), index=False)
                columns[_HASHES] = pa.array(np.sort(hashes))
            batch, sink = pa.record_batch(columns), pa.BufferOutputStream()
            with pa.ipc.new_file(sink, batch.schema) as writer:
                writer.write_batch(batch)
            content = sink.getvalue().to_pybytes()
            if folder:
                require_room(
                    get_cache_directory(), 2 * len(content), f"The rest of {path}", LARGER_CACHE
                )
                (file := folder / f"{len(parts)}.arrow").write_bytes(content)
            parts.append(_Part(number, len(frame), dtypes, file.name if folder else content))
    if len(paths) > 1:
        _check_no_overlap(parts, paths, folder or Path())
    return parts


def _array(column: pd.Series) -> pa.Array:
    array = pa.array(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _narrowest(column: pa.Array) -> np.dtype:
    """Text that is all numbers or blanks is numbers. A code such as 0101 is none."""
    if not _is_text(column):
        return column[:0].to_numpy(zero_copy_only=False).dtype  # type: ignore[no-any-return]
    for dtype in map(np.dtype, ("int64", "float64")):
        try:
            _as_numbers(column[:5], dtype)  # failing is slow
            numbers = _as_numbers(column, dtype)
        except pa.ArrowInvalid:
            continue
        is_code = pc.or_(pc.match_substring_regex(column, r"^0[\dxX]"), pc.is_nan(numbers))
        if pc.any(is_code).as_py():
            break
        return np.dtype("float64") if numbers.null_count else dtype
    return np.dtype(object)


def _as_numbers(text: pa.Array, dtype: np.dtype) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text).cast(pa.from_numpy_dtype(dtype))


def _common(dtypes: set[np.dtype | None]) -> np.dtype:
    """None stands for files that lack the column."""
    known = [dtype for dtype in dtypes if dtype is not None]
    kinds = {dtype.kind for dtype in known}
    if kinds <= set("biuf"):
        return np.result_type(*known, *([float] if len(known) < len(dtypes) else []))
    return np.result_type(*known) if len(kinds) == 1 else np.dtype(object)


def _read(
    parts: list[_Part], starts: np.ndarray, folder: Path, name: str, dtype: np.dtype, key: Key
) -> np.ndarray:
    (wanted,) = key
    rows = np.arange(*wanted.indices(starts[-1])) if isinstance(wanted, slice) else wanted
    flat = np.atleast_1d(rows)
    values, edges = np.empty(len(flat), dtype), np.searchsorted(flat, starts)
    for number in np.flatnonzero(np.diff(edges)):
        here, part = slice(edges[number], edges[number + 1]), parts[number]
        if name not in part.dtypes:
            values[here] = {"O": "", "f": np.nan}.get(dtype.kind, "NaT")
            continue
        column = part.column(name, folder).take(flat[here] - starts[number])
        if dtype.kind == "O":  # names and dates repeat, so each becomes an object once
            coded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
            values[here] = coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]
        else:
            column = _as_numbers(column, dtype) if _is_text(column) else column
            values[here] = column.to_numpy(zero_copy_only=False)
    return values.reshape(np.shape(rows))


def _check_no_overlap(parts: Sequence[_Part], paths: Sequence[Path], folder: Path) -> None:
    """Rows that two files share would stand in two splits, unless the data repeats by nature."""
    shared, repeated = np.zeros((2, len(paths)), int)
    for low, high in _hash_ranges(sum(part.rows for part in parts)):
        found, files = [], []
        for number, own in itertools.groupby(parts, lambda part: part.file):
            hashes = np.concatenate([_hashes_within(part, folder, low, high) for part in own])
            found.append(distinct := pd.unique(hashes))
            files.append(np.full(len(distinct), number))
            repeated[number] += len(hashes) - len(distinct)
        is_seen = pd.Series(np.concatenate(found)).duplicated().to_numpy()
        shared += np.bincount(np.concatenate(files)[is_seen], minlength=len(paths))
    for number in np.flatnonzero(shared > 10 * repeated).tolist():
        raise UserError(
            f"The files overlap: {shared[number]:,} rows of {paths[number]} are in another too."
        )


def _hash_ranges(rows: int) -> Iterator[tuple[np.uint64, np.uint64]]:
    count = rows // HASHES_AT_ONCE + 1
    for number in range(count):
        yield np.uint64(2**64 * number // count), np.uint64(2**64 * (number + 1) // count - 1)


def _hashes_within(part: _Part, folder: Path, low: np.uint64, high: np.uint64) -> np.ndarray:
    hashes = part.column(_HASHES, folder).to_numpy()
    return np.array(hashes[hashes.searchsorted(low) : hashes.searchsorted(high, "right")])
