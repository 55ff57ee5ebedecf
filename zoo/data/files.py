"""Opening users' files as one lazy Dataset of rows, under the files' own names."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import xarray as xr

from zoo.core.errors import UserError, format_names
from zoo.core.signature import Variable, count_columns
from zoo.core.xarray_types import XarrayVariable
from zoo.data import tabular
from zoo.data.joining import join
from zoo.data.lazy import grown, stored_chunks
from zoo.data.netcdf import open_netcdf, within_valid_range
from zoo.data.paths import find_files
from zoo.data.providers.containers import is_container
from zoo.data.providers.record import open_dataset
from zoo.runtime.rows import get_row_sizes, require_variables

Piece = dict[Hashable, slice]
# Opens the files that the patterns name, as a lazy Dataset that holds a model's inputs.
type InputReader = Callable[[Sequence[Variable], Sequence[str]], xr.Dataset]
# Small beside the 200 MB that the libraries take, so that memory hardly grows with a file.
VALUES_PER_PIECE, ROWS_PER_PIECE = 2**21, 2**17


def open_files(patterns: Sequence[str], names: Sequence[str]) -> xr.Dataset:
    """One Dataset, in which `names` exist and a table's columns of those names are numbers."""
    paths = find_files(patterns)
    where = format_names(path.name for path in paths)
    if all(map(tabular.reads, paths)):
        from zoo.data.converted import open_tables  # Arrow is slow to import

        return open_tables(paths, names)
    if any(map(tabular.reads, paths)):
        raise UserError(f"Tables and gridded files cannot be mixed: {where}.")
    if any(map(is_container, paths)):
        datasets = [open_dataset(paths)]
    else:
        datasets = [open_netcdf(path, streamed=True) for path in paths]
    require_variables((name for dataset in datasets for name in dataset.variables), names, where)
    # A variable that only some files have, and nobody asked for, need not fit the others.
    kept = set(names) | set.intersection(*(set(map(str, d.data_vars)) for d in datasets))
    datasets = [within_valid_range(d.drop_vars(set(d.data_vars) - kept), names) for d in datasets]
    return datasets[0] if len(datasets) == 1 else join(datasets, where)


def open_named_inputs(inputs: Sequence[Variable], patterns: Sequence[str]) -> xr.Dataset:
    """The default `InputReader`: the files in `patterns` hold `inputs` under their own names."""
    return open_files(patterns, [variable.name for variable in inputs])


def pieces(
    dataset: xr.Dataset, variables: Sequence[Variable], *, beside: int = 0, in_order: bool = False
) -> Iterator[Piece]:
    """Slices that cover the dataset's rows, each fit for memory with `beside` more columns.

    They follow the rows' order, unless that would cut across the file's chunks and is not required.
    """
    sizes = get_row_sizes(dataset, variables)
    arrays = [] if in_order else [dataset.variables[variable.name] for variable in variables]
    return slices_of(sizes, arrays, count_columns(variables) + beside)


def slices_of(
    sizes: Mapping[Hashable, int], arrays: Sequence[XarrayVariable], columns: int = 1
) -> Iterator[Piece]:
    """Tile by tile, so that each chunk of the `arrays` is decompressed about once."""
    if 0 in sizes.values():
        return
    room = max(1, min(ROWS_PER_PIECE, VALUES_PER_PIECE // columns))
    stored = [stored_chunks(array) for array in arrays]
    chunk = {dim: max((chunks.get(dim, 1) for chunks in stored), default=1) for dim in sizes}
    inner = itertools.dropwhile(lambda dim: chunk[dim] == 1, sizes)
    cuts_across = any(chunk[dim] < sizes[dim] for dim in list(inner)[1:])
    whole = {dim: slice(0, size) for dim, size in sizes.items()}
    for tile in _cut(whole, grown(chunk, sizes, room)) if cuts_across else [whole]:
        shape = {dim: span.stop - span.start for dim, span in tile.items()}
        yield from _cut(tile, grown(dict.fromkeys(shape, 1), shape, room))


def _cut(box: Piece, steps: Mapping[Hashable, int]) -> Iterator[Piece]:
    slices = [
        [
            slice(at, min(at + steps[dim], span.stop))
            for at in range(span.start, span.stop, steps[dim])
        ]
        for dim, span in box.items()
    ]
    return (dict(zip(box, piece, strict=True)) for piece in itertools.product(*slices))
