"""A model file, loaded for inference."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from zoo.core.errors import UserError, format_names
from zoo.core.filenames import MODEL_FILE
from zoo.core.files import get_cache_directory, has_hash, write_bytes
from zoo.core.signature import FLAG_NAME, Variable, count_columns, get_column_names
from zoo.runtime.runner import Runner, require_contiguous

if TYPE_CHECKING:
    import xarray as xr

ROUNDING_ERROR = 8 * np.finfo(np.float32).eps  # of an output, relative to its value


class Model:
    """Runs the ONNX file `path`. `signature` describes its inputs and outputs.

    See `zoo.load` for `device`, `threads` and `tf32`. A pickle holds the file's content.
    """

    def __init__(
        self, path: Path, device: str = "cpu", threads: int | None = None, *, tf32: bool = False
    ) -> None:
        self.path, self.device, self.tf32 = path, device, tf32
        self._runner = Runner(path, device, threads, tf32=tf32)
        self.signature, self.threads = self._runner.signature, self._runner.threads
        self.has_flags = FLAG_NAME in self._runner.output_names
        self._requested_threads = threads
        self._is_grid = self.signature.layout == "grid"
        self._input_column_count = count_columns(self.signature.inputs)

    def __repr__(self) -> str:
        inputs, outputs = (
            format_names(map(_format_variable, variables))
            for variables in (self.signature.inputs, self.signature.outputs)
        )
        return (
            f"<Model {self.path}: {self.signature.task}, {self.signature.precision} on "
            f"{self.device}\n  inputs: {inputs}\n  outputs: {outputs}>"
        )

    def __fspath__(self) -> str:
        """Return the path of a file that holds this very model, even if `path` no longer does."""
        path = self._runner.find_unchanged_file() or _store_in_cache(self._runner.get_content())
        return os.fspath(path)

    def __reduce__(self) -> tuple[Any, ...]:
        options = self.device, self._requested_threads, self.tf32
        return _restore_model, (self._runner.get_content(), *options)

    @overload
    def predict(self, x: "xr.Dataset") -> "xr.Dataset": ...
    @overload
    def predict(self, x: np.ndarray) -> np.ndarray: ...
    def predict(self, x: Any) -> Any:
        """Return the outputs in physical units, as an array, Dataset or DataFrame like `x`.

        An array is [rows, inputs], or [N, inputs, lat, lon] for a grid model, in the signature's
        order and units. The variables of a Dataset or DataFrame are matched by name; their units
        are converted where they state any.
        """
        if hasattr(x, "data_vars"):
            return self._predict_maps(x) if self._is_grid else self._predict_rows(x)
        if hasattr(x, "columns") and not self._is_grid:
            if not x.columns.is_unique:
                raise UserError("Two of the frame's columns have the same name. Rename one.")
            table = x.rename(columns=str).reset_index(drop=True).to_xarray()
            return self._predict_rows(table).to_dataframe().set_index(x.index)
        return self.run(x)[0]

    def run(self, x: np.ndarray) -> list[np.ndarray]:
        """Run the array `x`, shaped as for `predict`.

        Returns the float32 outputs [N, outputs(, lat, lon)], and then the bool flags
        [N(, lat, lon)] if the file has guards.
        """
        if isinstance(x, np.ma.MaskedArray):
            x = np.ma.filled(x.astype(np.float32), np.nan)
        try:
            x = np.ascontiguousarray(x, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise UserError(
                "The model takes an array of numbers, a Dataset or a DataFrame, not this "
                f"{type(x).__name__}."
            ) from error
        self._check_shape(x.shape)
        return self._runner.run(x)

    def run_into(self, x: Any, outputs: Any, flags: Any = None) -> None:
        """Run `x` into `outputs` and `flags`, in one call and with no copies.

        All are contiguous, with the shapes and types of `run`. With device="cuda" they may be
        CuPy's or torch's, on the first GPU.
        """
        self._check_shape(tuple(x.shape))
        count, _, *grid_shape = x.shape
        output_shape = count, count_columns(self.signature.outputs), *grid_shape
        require_contiguous(x, x.shape, np.float32, "x", writable=False)
        require_contiguous(outputs, output_shape, np.float32, "outputs")
        buffers = [outputs]
        if flags is not None:
            if not self.has_flags:
                raise UserError("This model has no guards, so it gives no flags.")
            require_contiguous(flags, (count, *grid_shape), np.bool_, "flags")
            buffers.append(flags)
        is_on_host = all(isinstance(array, np.ndarray) for array in (x, *buffers))
        if self.device != "cuda" and not is_on_host:
            raise UserError('Arrays on the GPU need zoo.load(..., device="cuda").')
        if count:
            self._runner.run_into(x, buffers)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        column_count = self._input_column_count
        axes = ("N", column_count, "lat", "lon") if self._is_grid else ("rows", column_count)
        if len(shape) != len(axes) or shape[1] != column_count or 0 in shape[2:]:
            raise UserError(
                f"The model needs an array [{', '.join(map(str, axes))}], not {list(shape)}. Its "
                f"{'channels' if self._is_grid else 'columns'} are "
                f"{format_names(get_column_names(self.signature.inputs))}."
            )

    def _predict_maps(self, dataset: "xr.Dataset") -> "xr.Dataset":
        from zoo.runtime.maps import predict_maps

        return predict_maps(self.signature, self.run, dataset)

    def _predict_rows(self, dataset: "xr.Dataset") -> "xr.Dataset":
        from zoo.runtime import rows  # callers with arrays need not import xarray

        sizes = rows.get_row_sizes(dataset, self.signature.inputs)
        reader = rows.RowReader(dataset, self.signature.inputs, sizes)
        outputs, *flags = self._runner.run_blocks(reader.read_blocks, reader.row_count)
        return rows.unpack_rows(outputs, self.signature.outputs, sizes, dataset, *flags)


def _format_variable(variable: Variable) -> str:
    size = f"[{variable.size}]" if variable.dimension else ""
    units = f" ({variable.units})" if variable.units else ""
    return f"{variable.name}{size}{units}"


def _restore_model(content: bytes, device: str, threads: int | None, tf32: bool) -> Model:
    return Model(_store_in_cache(content), device, threads, tf32=tf32)


def _store_in_cache(content: bytes) -> Path:
    digest = hashlib.sha256(content).hexdigest()
    path = get_cache_directory() / "models" / digest / MODEL_FILE
    if not has_hash(path, digest):
        write_bytes(path, content)
    return path
