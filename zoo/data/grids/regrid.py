"""Regridding that respects masks: conservative to coarser cells, bilinear to finer ones."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from zoo.data.grids.grid import Grid, spacing
from zoo.data.grids.region import SLACK


class _Axis(NamedTuple):
    """Matrices [target cells, source cells]."""

    weights: sparse.csr_array
    cover: sparse.csr_array  # each source cell's share in whether a target cell has a value


class Regridder:
    """Gaps carry no weight. A finer cell has a value where the source cell that holds it has one.

    A coarser cell has one where at least `least_cover` of its area does.
    """

    def __init__(self, source: Grid, target: Grid, least_cover: float) -> None:
        self._same, self._least_cover = source == target, least_cover
        self._lat = _axis(source.lat, target.lat, is_lon=False)
        self._lon = _axis(source.lon, target.lon, is_lon=True)

    def __call__(self, field: np.ndarray) -> np.ndarray:
        """From [lat, lon] to [lat, lon], with NaN for gaps."""
        if self._same:
            return field
        known = np.isfinite(field)
        lat, lon, mask = self._lat, self._lon, known.astype(np.float32)
        total, weight = (lat.weights @ a @ lon.weights.T for a in (np.where(known, field, 0), mask))
        cover = lat.cover @ mask @ lon.cover.T
        enough = (cover >= self._least_cover - 1e-6) & (cover > 0) & (weight > 0)
        return np.divide(total, weight, out=np.full(total.shape, np.nan), where=enough)  # type: ignore[no-any-return]


def _axis(source: np.ndarray, target: np.ndarray, *, is_lon: bool) -> _Axis:
    count, edges = len(source), _edges(source)
    coarser = spacing(target) > 1.001 * spacing(source)
    lower, upper = edges[:-1], edges[1:]
    if is_lon:  # a copy on each side serves regions on either side of the date line
        source, lower, upper = (np.r_[a - 360, a, a + 360] for a in (source, lower, upper))
    if coarser:
        rows, columns, shares = _overlaps(lower, upper, _edges(target), is_lon=is_lon)
        overlaps = sparse.csr_array((shares, (rows, columns % count)), (len(target), count))
        # A cell on the source's edge is judged by its part inside, if that holds its centre.
        inside = overlaps.sum(axis=1)
        scale = np.where(inside > 0.49, 1 / inside.clip(min=0.49), 0)
        return _Axis(overlaps, sparse.csr_array(overlaps * scale[:, None]))

    after = np.searchsorted(source, target).clip(max=len(source) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(target - source[before] <= source[after] - target, before, after)
    inside = (target >= lower[nearest] - SLACK) & (target <= upper[nearest] + SLACK)
    # Beyond the outermost centres, and on a centre, a cell's own value holds.
    between = (
        (before < after) & (lower[after] - upper[before] < 10 * SLACK) & (target < source[after])
    )
    between &= np.abs(target - source[nearest]) > SLACK
    before, after = np.where(between, before, nearest), np.where(between, after, nearest)
    share = (target - source[before]) / np.where(between, source[after] - source[before], np.inf)
    rows, shape = np.arange(len(target)), (len(target), count)
    pairs = np.r_[rows, rows], np.r_[before, after] % count
    return _Axis(
        sparse.csr_array((np.r_[1 - share, share], pairs), shape),
        sparse.csr_array((inside.astype(float), (rows, nearest % count)), shape),
    )


def _overlaps(
    lower: np.ndarray, upper: np.ndarray, edges: np.ndarray, *, is_lon: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Target cells, source cells, and the share of the first's area that lies in the second."""

    def area(degrees: np.ndarray) -> np.ndarray:
        return degrees if is_lon else np.sin(np.radians(degrees.clip(-90, 90)))

    first = np.searchsorted(upper, edges[:-1] + SLACK)
    counts = (np.searchsorted(lower, edges[1:] - SLACK) - first).clip(min=0)
    rows = np.repeat(np.arange(len(counts)), counts)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts - first, counts)
    low, high = np.maximum(lower[columns], edges[rows]), np.minimum(upper[columns], edges[rows + 1])
    return rows, columns, (area(high) - area(low)) / np.diff(area(edges))[rows]


def _edges(centres: np.ndarray) -> np.ndarray:
    gaps = np.diff(centres) if len(centres) > 1 else np.array([spacing(centres)])
    middles = (centres[:-1] + centres[1:]) / 2
    return np.r_[centres[0] - gaps[0] / 2, middles, centres[-1] + gaps[-1] / 2]
