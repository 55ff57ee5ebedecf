"""A variable on (time, lat, lon) whose maps are made only when they are read."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from zoo.core.xarray_types import XarrayVariable
from zoo.data.lazy import Key, lazy_variable

Reader = Callable[[np.ndarray], np.ndarray]  # from steps to their maps


def lazy_maps(
    read: Reader, shape: tuple[int, ...], dtype: Any, attrs: Mapping[str, Any]
) -> XarrayVariable:
    sizes = dict(zip(("time", "lat", "lon"), shape, strict=True))
    return lazy_variable(functools.partial(_maps_at, read, shape[0]), sizes, dtype, attrs)


def _maps_at(read: Reader, count: int, key: Key) -> np.ndarray:
    steps = np.arange(count)[key[0]]
    maps = read(np.atleast_1d(steps))[:, :, key[2]][:, key[1]]
    return maps if steps.ndim else np.asarray(maps[0])
