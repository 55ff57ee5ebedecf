"""Variables whose values are made only when they are read."""

import math
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from zoo.core.xarray_types import XarrayVariable

Key = tuple[Any, ...]  # a number, a slice or an ascending array for each axis
LONG = 2**16  # values: a larger coordinate is never loaded whole
LARGE_CHUNK = 2**17  # values
_BYTES_PER_TASK = 2**22


def lazy_variable(
    read: Callable[[Key], np.ndarray],
    sizes: Mapping[Any, int],
    dtype: Any,
    attrs: Mapping[Any, Any] | None = None,
    encoding: Mapping[Any, Any] | None = None,
) -> XarrayVariable:
    """Unlike Dask, it costs microseconds a read, however long the variable is."""
    array = indexing.LazilyIndexedArray(_Array(read, tuple(sizes.values()), dtype))
    return xr.Variable(tuple(sizes), array, attrs, encoding)


def without_indexes(coords: Mapping[Any, XarrayVariable]) -> xr.Coordinates:
    """An index would load its coordinate."""
    return xr.Coordinates(coords, indexes={})


def stored_chunks(variable: XarrayVariable) -> dict[Hashable, int]:
    """The blocks in which its file is read, if it has any."""
    chunks = variable.encoding.get("preferred_chunks", {})
    return {dim: min(n, chunks.get(dim, 1)) for dim, n in variable.sizes.items() if chunks}


def in_small_chunks(variable: XarrayVariable) -> XarrayVariable:
    """As a Dask array of which a piece of rows reads little more than its own values."""
    if variable.chunks or not variable.size:
        return variable
    chunks = stored_chunks(variable) or dict.fromkeys(variable.dims, 1)
    return variable.chunk(grown(chunks, variable.sizes, _BYTES_PER_TASK // 8))


def grown(
    block: Mapping[Hashable, int], sizes: Mapping[Hashable, int], most: int
) -> dict[Hashable, int]:
    """Whole blocks, added along the innermost dimensions first, up to `most` values."""
    shape = dict(block)
    for dim in reversed(list(sizes)):
        shape[dim] = min(sizes[dim], shape[dim] * max(1, most // math.prod(shape.values())))
    return shape


class _Array(BackendArray):
    def __init__(
        self, read: Callable[[Key], np.ndarray], shape: tuple[int, ...], dtype: Any
    ) -> None:
        self._read, self.shape, self.dtype = read, shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)


class ChunkKeeper:
    """Reads a variable of large compressed chunks, and keeps the last ones in a temporary file.

    Otherwise each piece would decompress them again, or each variable hold them in memory.
    """

    def __init__(self, variable: XarrayVariable, name: Hashable) -> None:
        self._variable, self._name = variable, name
        self._chunks = list(stored_chunks(variable).values())

    def __call__(self, key: Key) -> np.ndarray:
        if not all(isinstance(k, slice) and k.step in (None, 1) for k in key):
            return self._variable[key].values
        first, *others = (range(n)[k] for k, n in zip(key, self._variable.shape, strict=True))
        if not first or not all(others):
            return self._variable[key].values
        step = self._chunks[0]
        starts = range(first.start - first.start % step, first.stop, step)
        spans = [range(max(first.start, s), min(first.stop, s + step)) for s in starts]
        return np.concatenate([self._within_chunks([span, *others]) for span in spans])

    def _within_chunks(self, spans: Sequence[range]) -> np.ndarray:
        whole = tuple(
            slice(span.start - span.start % n, min(size, span.stop + -span.stop % n))
            for span, n, size in zip(spans, self._chunks, self._variable.shape, strict=True)
        )
        inside = tuple(
            slice(span.start - w.start, span.stop - w.start)
            for span, w in zip(spans, whole, strict=True)
        )
        if all(len(span) == w.stop - w.start for span, w in zip(spans, whole, strict=True)):
            return self._variable[whole].values
        place, kept = _kept.get(self._name, (None, None))
        if not kept or place != (self, whole):
            values = self._variable[whole].values
            kept = Spilled([values], values.shape, values.dtype)
            _kept[self._name] = (self, whole), kept
        return kept.read(inside)


class Spilled:
    """An array in a temporary file. It is mapped only during a read, and so takes no memory."""

    def __init__(self, parts: Iterable[np.ndarray], shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, dtype
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for part in parts:
            self._file.write(np.ascontiguousarray(part, dtype).view(np.uint8).data)
        self._file.flush()

    def read(self, key: Key, columns: slice | int | None = None) -> np.ndarray:
        """With `columns`, the key is for those of the last axis."""
        mapped = np.memmap(self._file, self._dtype, "r", shape=self._shape)
        chosen = mapped if columns is None else mapped[..., columns]
        return np.array(xr.Variable(list(map(str, range(chosen.ndim))), chosen)[key].values)


_kept: dict[Hashable, tuple[object, Spilled]] = {}  # one a name, however many files there are
