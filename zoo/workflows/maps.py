"""A grid model's maps, written to netCDF a few steps at a time."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from zoo.data.files import Piece
from zoo.evaluation.map_scoring import MODEL, OBSERVED, MapScores
from zoo.runtime.images import ImageReader
from zoo.runtime.maps import predict_maps
from zoo.runtime.model import Model
from zoo.workflows.output import Written, write_pieces
from zoo.workflows.piecewise import piecewise


def write_maps(
    model: Model,
    dataset: xr.Dataset,
    out: Path,
    steps: slice = slice(None),
    axes: Mapping[str, np.ndarray] | None = None,
) -> Written:
    """From prepared data. With `axes`, the file has those coordinates, in their order."""
    return write_parts(predicted_parts(model, dataset, steps, axes or {}), model, out)


def write_parts(parts: Iterator[xr.Dataset], model: Model, out: Path) -> Written:
    """Datasets that follow each other in time. Their own attributes are kept."""
    first = next(parts)
    if "time" not in first.dims:
        flagged, _ = write_pieces([({}, first)], {}, {}, model, out)
        return Written(flagged, first.sizes["lat"] * first.sizes["lon"], "pixels")
    placed = _in_time(itertools.chain([first], parts))
    return Written(*write_pieces(placed, {"time": None}, {}, model, out), "pixels")


def _in_time(parts: Iterator[xr.Dataset]) -> Iterator[tuple[Piece, xr.Dataset]]:
    start = 0
    for part in parts:
        part["time"].encoding = {"units": "seconds since 1970-01-01", "dtype": "float64"}
        yield {"time": slice(start, start := start + part.sizes["time"])}, part


def write_skill(model: Model, scores: MapScores, out: Path) -> None:
    """Each target's correlation of monthly means with the observations, in each pixel."""
    attrs = {"long_name": "Pearson r between modelled and observed monthly means"}
    maps = {
        name: (("lat", "lon"), monthly.correlations[OBSERVED, MODEL].r().astype(np.float32), attrs)
        for name, monthly in scores.monthly.items()
    }
    write_pieces([({}, xr.Dataset(maps, scores.grid.coords))], {}, {}, model, out)


def predicted_parts(
    model: Model, dataset: xr.Dataset, steps: slice, axes: Mapping[str, np.ndarray]
) -> Iterator[xr.Dataset]:
    places = {
        axis: np.abs((own[:, None] - dataset[axis].values + 180) % 360 - 180).argmin(axis=1)
        for axis, own in axes.items()
    }
    blocks = ImageReader(dataset, model.signature.inputs).split_steps(steps)
    jobs = [slice(block[0], block[-1] + 1) for block in blocks]
    for part in piecewise(_predict_steps, model, dataset, jobs, "Predicting"):
        yield part.isel(places).assign_coords(
            {a: (a, own, dataset[a].attrs) for a, own in axes.items()}
        )


def _predict_steps(model: Model, dataset: xr.Dataset, steps: slice) -> xr.Dataset:
    return predict_maps(model.signature, model.run, dataset, steps)
