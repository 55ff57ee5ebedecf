"""Running a batch in blocks that fit the processor's cache, distributed over threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import UserError
from zoo.core.schemas.model_metadata import decode_signature
from zoo.core.signature import INPUT_NAME, count_columns
from zoo.runtime.session import Session, open_session

MIN_PARALLEL_ROWS = 4096  # or pixels; fewer take less time than starting a thread
MAX_RETAINED_FILE_BYTES = 2**26
CUDA_ROWS_PER_CALL = 2**17

# Yields contiguous float32 inputs for a slice of the batch, in blocks of at most the given length.
type BlockReader = Callable[[slice, int], Iterator[np.ndarray]]


class Runner:
    """Runs the ONNX file `path`.

    Threads that each process entire blocks never wait for one another, unlike the threads inside
    one ONNX Runtime call. They use a second, single-threaded session, opened on first need.
    """

    def __init__(self, path: Path, device: str, threads: int | None, *, tf32: bool) -> None:
        self._path, self._modification_time = path.absolute(), path.stat().st_mtime_ns
        is_small = path.stat().st_size <= MAX_RETAINED_FILE_BYTES
        self._content = path.read_bytes() if is_small else None  # the file may be replaced later
        self.session = open_session(self._content or path, device, threads, tf32=tf32, name=path)
        self.threads: int = self.session.get_session_options().intra_op_num_threads
        self.signature = decode_signature(self.session.get_modelmeta().custom_metadata_map, path)
        self.output_names: list[str] = [output.name for output in self.session.get_outputs()]
        self._is_cuda = device == "cuda"
        self._can_use_workers = is_small and not self._is_cuda and self.threads > 1
        self._rows_per_call = CUDA_ROWS_PER_CALL if self._is_cuda else self.signature.rows_per_call
        self._output_column_count = count_columns(self.signature.outputs)

    def find_unchanged_file(self) -> Path | None:
        """Return the file's absolute path; None if it was replaced or deleted after loading."""
        is_unchanged = (
            self._path.is_file() and self._path.stat().st_mtime_ns == self._modification_time
        )
        return self._path if is_unchanged else None

    def get_content(self) -> bytes:
        """Return the bytes of the file as it was loaded."""
        if self._content:
            return self._content
        if not self.find_unchanged_file():
            raise UserError(f"{self._path} has been replaced or deleted since it was loaded.")
        return self._path.read_bytes()

    def run(self, x: np.ndarray) -> list[np.ndarray]:
        """Return the graph's outputs for contiguous float32 `x`, [N, inputs(, lat, lon)]."""
        if x.ndim == 2 and 0 < len(x) <= min(self._rows_per_call, MIN_PARALLEL_ROWS - 1):
            return self.session.run(self.output_names, {INPUT_NAME: x})  # type: ignore[no-any-return]

        def read_blocks(rows: slice, size: int) -> Iterator[np.ndarray]:
            return (x[rows][start : start + size] for start in range(0, len(x[rows]), size))

        return self.run_blocks(read_blocks, len(x), x.shape[2:])

    def run_blocks(
        self, read_blocks: BlockReader, count: int, grid_shape: Sequence[int] = ()
    ) -> list[np.ndarray]:
        """Return the outputs for `count` rows, or images of `grid_shape`, from `read_blocks`."""
        results: list[np.ndarray] = [
            np.empty((count, self._output_column_count, *grid_shape), np.float32),
            *(np.empty((count, *grid_shape), bool) for _ in self.output_names[1:]),
        ]
        pixel_count = math.prod(grid_shape)
        is_parallel = (
            self._can_use_workers
            and count * pixel_count >= MIN_PARALLEL_ROWS
            and count >= self.threads
        )
        worker_count = self.threads if is_parallel else 1
        block_size = max(1, self._rows_per_call * (self.threads // worker_count) // pixel_count)
        job_size = max(block_size, MIN_PARALLEL_ROWS // pixel_count)
        job_size = max(1, min(job_size, math.ceil(count / worker_count)))
        job_starts = iter(range(0, count, job_size))  # shared by the threads

        def run_jobs(session: Session) -> None:
            binding = session.io_binding()
            for job_start in job_starts:
                blocks = read_blocks(slice(job_start, job_start + job_size), block_size)
                for index, x in enumerate(blocks):
                    start = job_start + index * block_size
                    outputs = [result[start : start + len(x)] for result in results]
                    self._run_with_binding(session, binding, x, outputs)

        if worker_count == 1:
            run_jobs(self.session)
            return results
        session = self._single_threaded_session
        with ThreadPoolExecutor(worker_count - 1) as pool:
            futures = [pool.submit(run_jobs, session) for _ in range(worker_count - 1)]
            try:
                run_jobs(session)
            finally:
                list(job_starts)  # exhausted, so that the other threads stop after an error
            for future in futures:
                future.result()
        return results

    def run_into(self, x: Any, outputs: Sequence[Any]) -> None:
        """Read `x` and write `outputs` without copies, in host or GPU memory."""
        self._run_with_binding(self.session, self.session.io_binding(), x, outputs)

    def _run_with_binding(
        self, session: Session, binding: Any, x: Any, outputs: Sequence[Any]
    ) -> None:
        binding.bind_input(INPUT_NAME, *_describe_buffer(x))
        for name, array in zip(self.output_names, outputs, strict=False):
            binding.bind_output(name, *_describe_buffer(array))
        if self._is_cuda:  # another library's stream may still be writing the input
            binding.synchronize_inputs()
        try:
            session.run_with_iobinding(binding)
        except RuntimeError as error:
            is_grid = len(x.shape) == 4
            hint = " A network with strides takes only some grid sizes." if is_grid else ""
            raise UserError(f"The model cannot run on {list(x.shape)}.{hint} ({error})") from error

    @cached_property
    def _single_threaded_session(self) -> Session:
        assert self._content
        return open_session(self._content, threads=1)


def _describe_buffer(array: Any) -> tuple[str, int, type, tuple[int, ...], int]:
    """Return the device type, device index, element type, shape and address of `array`."""
    if isinstance(array, np.ndarray):
        return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
    interface = array.__cuda_array_interface__
    return "cuda", 0, np.dtype(interface["typestr"]).type, interface["shape"], interface["data"][0]


def require_contiguous(
    array: Any, shape: Sequence[int], dtype: type, name: str, *, writable: bool = True
) -> None:
    """Raise unless the argument `name`, `array`, is contiguous and has `shape` and `dtype`.

    ONNX Runtime trusts a bound address, and would write past an array of another layout.
    """
    is_host = isinstance(array, np.ndarray)
    interface = getattr(array, "__array_interface__" if is_host else "__cuda_array_interface__", {})
    actual = interface.get("typestr"), tuple(interface.get("shape", ())), interface.get("strides")
    expected = np.dtype(dtype).str, tuple(shape), None
    if actual != expected or (writable and interface["data"][1]):  # its read-only flag
        raise UserError(
            f"{name} must be a contiguous, writable {np.dtype(dtype)} array {list(shape)}, of "
            "NumPy or on the GPU."
        )
