"""Predictions as CF netCDF, written piece by piece."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from zoo.core.errors import UserError
from zoo.core.files import compute_sha256, write_atomically
from zoo.core.signature import FLAG_NAME
from zoo.core.xarray_types import XarrayVariable
from zoo.data.files import Piece, slices_of
from zoo.data.lazy import LONG
from zoo.data.limits import free_bytes, require_room
from zoo.runtime.model import Model

LONGEST_PADDED_TEXT = 64  # bytes; padded text is written several times faster than strings
_OTHER_DISK = "Free some space, or write to another disk."


class Written(NamedTuple):
    flagged: int
    total: int
    unit: str


def write_pieces(
    parts: Iterable[tuple[Piece, xr.Dataset]],
    sizes: Mapping[Hashable, int | None],
    coords: Mapping[Hashable, XarrayVariable],
    model: Model,
    out: Path,
) -> tuple[int, int]:
    """Each part goes to its slices of the dimensions `sizes`, of which None is still unknown.

    `coords` are whole, and may be lazy. Returns how many flags are set, and how many there are.
    """
    parts = iter(parts)
    first_piece, first = next(parts)
    variables = {**first.variables, **coords}
    pieced = [n for n, v in first.variables.items() if n not in coords and set(v.dims) & set(sizes)]
    long = [name for name, variable in coords.items() if variable.size > LONG]
    shape = {d: n for variable in variables.values() for d, n in variable.sizes.items()} | dict(
        sizes
    )
    needed = sum(
        first[name].dtype.itemsize * math.prod(shape[dim] or 1 for dim in first[name].dims)
        for name in pieced
    )
    require_room(out, needed, "The prediction", _OTHER_DISK)
    names = _allowed_names([*variables, *shape])
    labels = [name for name in (*first.coords, *coords) if name not in shape]

    def stored(name: Hashable, variable: XarrayVariable) -> XarrayVariable:
        """Without the inputs' storage settings, and with names that netCDF allows."""
        variable = variable.to_base_variable()
        variable.attrs = {key: value for key, value in variable.attrs.items() if key != "bounds"}
        variable.attrs |= {} if names[name] == name else {"original_name": name}
        variable.encoding = _time_encoding(variable, fixed=name in (*pieced, *long))
        if name not in first.data_vars:
            variable.encoding["_FillValue"] = None
        elif own := [n for n in labels if set(variables[n].dims) <= set(variable.dims)]:
            variable.attrs["coordinates"] = " ".join(names[n] for n in own if " " not in names[n])
        variable.dims = tuple(names[dim] for dim in variable.dims)
        return variable

    whole = {names[n]: stored(n, v) for n, v in variables.items() if n not in (*pieced, *long)}
    flagged = total = 0
    with _writing(out) as scratch:
        xr.Dataset(whole, attrs=_origin(model) | first.attrs).to_netcdf(scratch, engine="netcdf4")
        with netCDF4.Dataset(scratch, "a") as file:
            for dim in (dim for dim in shape if names[dim] not in file.dimensions):
                file.createDimension(names[dim], shape[dim])
            for name in long:
                _copy(file, names[name], stored(name, coords[name]))
            for piece, part in itertools.chain([(first_piece, first)], parts):
                where = {names[dim]: span for dim, span in piece.items()}
                for name in pieced:
                    _put(file, names[name], stored(name, part.variables[name]), where)
                if FLAG_NAME in part:
                    flags = part.variables[FLAG_NAME].values
                    flagged, total = flagged + int(flags.sum()), total + flags.size
    return flagged, total


def _origin(model: Model) -> dict[Hashable, Any]:
    return {
        "Conventions": "CF-1.10",
        "source": f"atmos-zoo {metadata.version('atmos-zoo')}",
        "model_sha256": compute_sha256(model.path),
        "comment": f"Predicted by a model whose training data was: {model.signature.data}",
    }


def _allowed_names(names: list[Hashable]) -> dict[Hashable, str]:
    renamed: dict[Hashable, str] = {}
    for name in dict.fromkeys(names):
        allowed = "".join("_" if c == "/" or not c.isprintable() else c for c in str(name))
        allowed = allowed if allowed[:1].isalnum() or allowed[:1] == "_" else f"_{allowed}"
        while allowed != name and (allowed in names or allowed in renamed.values()):
            allowed += "_"
        renamed[name] = allowed
    return renamed


def _time_encoding(variable: XarrayVariable, *, fixed: bool) -> dict[Any, Any]:
    """Where it is not `fixed`, xarray would choose other units for each piece."""
    given = variable.encoding
    kept = {key: given[key] for key in ("units", "calendar") if key in given}
    if not fixed or not (kept or variable.dtype.kind in "mM"):
        return kept
    if "units" in kept:
        is_whole = np.dtype(given.get("dtype", float)).kind in "iu" and "scale_factor" not in given
        return kept | {"dtype": np.dtype("int64" if is_whole else "float64")}
    unit = "nanoseconds" if np.datetime_data(variable.dtype)[0] == "ns" else "microseconds"
    units = f"{unit} since 1970-01-01" if variable.dtype.kind == "M" else unit
    return {"units": units, "dtype": np.dtype("int64")}


@contextmanager
def _writing(out: Path) -> Iterator[Path]:
    """The netCDF library reports a full disk as an 'HDF error', or as a lack of permission."""
    with write_atomically(out) as scratch:
        try:
            yield scratch
        except (RuntimeError, OSError) as error:
            if "NetCDF: HDF error" not in str(error) and scratch.name not in str(error):
                raise
            raise UserError(
                f"{out} cannot be written: most likely your quota or the disk is full "
                f"({free_bytes(out) / 2**20:,.0f} MiB are free on it). {_OTHER_DISK} ({error})"
            ) from error


def _copy(file: netCDF4.Dataset, name: str, variable: XarrayVariable) -> None:
    spans = list(slices_of(variable.sizes, [variable]))
    is_text = variable.dtype.kind in "OSUT" and "units" not in variable.encoding
    width = max(_distinct(variable[span])[1].itemsize for span in spans) if is_text else 0
    for span in spans:
        part = variable[span]
        if is_text and width <= LONGEST_PADDED_TEXT:
            if (dim := f"string{width}") not in file.dimensions:
                file.createDimension(dim, width)
            codes, texts = _distinct(part)
            letters = texts.astype(f"S{width}")[codes].view("S1").reshape(*part.shape, width)
            attrs = {} if variable.dtype.kind == "S" else {"_Encoding": "utf-8"}
            part = xr.Variable((*part.dims, dim), letters, part.attrs | attrs)
        _put(file, name, part, span)


def _distinct(text: XarrayVariable) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among the distinct ones, and those as bytes."""
    codes, distinct = pd.factorize(text.values.ravel(), use_na_sentinel=False)
    return codes, np.array([t if isinstance(t, bytes) else str(t).encode() for t in distinct])


def _put(
    file: netCDF4.Dataset, name: str, part: XarrayVariable, where: Mapping[Any, slice]
) -> None:
    part = xr.conventions.encode_cf_variable(part, name=name)
    is_text = part.dtype.kind in "OUT"
    if name not in file.variables:
        dims, attrs = list(map(str, part.dims)), dict(part.attrs)
        lengths = [len(file.dimensions[dim]) for dim in dims]
        chunks = None
        if file.dimensions[dims[0]].isunlimited():
            chunks = (1, *part.shape[1:]) if part.ndim > 1 else None
        elif part.size < math.prod(lengths) and _is_strided(part.shape, lengths):
            chunks = part.shape
        dtype: Any = str if is_text else part.dtype.newbyteorder("=")
        fill = attrs.pop("_FillValue", None if is_text else False)
        created = file.createVariable(name, dtype, dims, fill_value=fill, chunksizes=chunks)
        created.setncatts(attrs)
        created.set_auto_maskandscale(False)
        created.set_auto_chartostring(False)
        if chunks:
            created.set_var_chunk_cache(2**19)
    key = tuple(where.get(dim, slice(None)) for dim in part.dims)
    file.variables[name][key] = part.values.astype(object) if is_text else part.values


def _is_strided(shape: tuple[int, ...], lengths: list[int]) -> bool:
    """Whether a block lies in many short runs of an unchunked variable."""
    inner = list(itertools.dropwhile(lambda pair: pair[0] == 1, zip(shape, lengths, strict=True)))
    return any(size < length for size, length in inner[1:])
