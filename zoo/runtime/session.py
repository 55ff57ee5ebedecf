"""The one place that creates ONNX Runtime sessions."""

import ctypes
import io
import os
import weakref
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from zoo.core.cpu import count_available_cores
from zoo.core.errors import UserError, format_names, make_unknown_name_error

type Session = onnxruntime.InferenceSession
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_FATAL_ONLY = 4  # errors reach the caller as exceptions
# ONNX Runtime keeps its arithmetic on shapes on the CPU, even for CUDA.
SHAPE_OPERATORS = {
    *("Abs", "Add", "Cast", "Concat", "Div", "Equal", "Expand", "Gather", "Greater", "Identity"),
    *("Less", "Max", "Min", "Mod", "Mul", "Neg", "Range", "ReduceProd", "Reshape", "Shape"),
    *("Size", "Slice", "Split", "Squeeze", "Sub", "Transpose", "Unsqueeze", "Where"),
}


def open_session(
    model: Path | bytes,
    device: str = "cpu",
    threads: int | None = None,
    *,
    tf32: bool = False,
    name: object = "the graph",
) -> Session:
    """Load `model`, a file or its content. See `zoo.load` for the options; errors use `name`."""
    if device not in PROVIDERS:
        raise make_unknown_name_error("device", device, PROVIDERS)
    if threads is not None and threads < 1:
        raise UserError(f"threads must be at least 1, not {threads}.")
    if tf32 and device != "cuda":
        raise UserError("tf32 is a setting of CUDA. Drop it, or add device=cuda.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or count_available_cores()
    options.log_severity_level = _FATAL_ONLY
    # Waking a worker takes as long as a small call. After this, they leave the cores free.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "500")
    if device == "cuda":
        return _open_cuda_session(model, options, tf32=tf32)
    try:
        session = onnxruntime.InferenceSession(
            model, options, providers=[PROVIDERS[device]], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise UserError(f"ONNX Runtime cannot load {name}: {error}") from error
    if options.intra_op_num_threads > 1:
        _threaded_sessions.add(session)
    return session


def _leak_threaded_sessions() -> None:
    """A forked child lacks a session's threads, and its destructor would wait for them forever."""
    for session in _threaded_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


_threaded_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak_threaded_sessions)


def _open_cuda_session(
    model: Path | bytes, options: onnxruntime.SessionOptions, *, tf32: bool
) -> Session:
    provider = PROVIDERS["cuda"]
    unavailable_message = (
        "device=cuda was requested, but ONNX Runtime cannot start CUDA here. It needs an NVIDIA "
        "GPU, its driver, and the libraries of the extra atmos-zoo[cuda]. Or use device=cpu."
    )
    if provider not in onnxruntime.get_available_providers():
        raise UserError(unavailable_message)
    with redirect_stdout(io.StringIO()):  # it prints a line for each library that it misses
        onnxruntime.preload_dlls()
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    providers = [(provider, {"use_tf32": str(int(tf32))})]
    try:
        session = onnxruntime.InferenceSession(
            model, options, providers=providers, enable_fallback=False
        )
    except Exception as error:
        raise UserError(f"{unavailable_message} ({error})") from error
    if session.get_providers()[0] != provider:
        raise UserError(unavailable_message)
    require_compute_on(provider, session)
    return session


def require_compute_on(provider: str, session: Session) -> None:
    """Raise if `session` computes outside `provider`. ONNX Runtime falls back silently."""
    cpu_operators = {
        node.op_type
        for subgraph in session.get_provider_graph_assignment_info()
        if subgraph.ep_name != provider
        for node in subgraph.get_nodes()
    }
    if compute_operators := sorted(cpu_operators - SHAPE_OPERATORS):
        raise UserError(
            f"device=cuda was requested, but this model's {format_names(compute_operators)} would "
            "run on the CPU. Trees and int8 have no CUDA kernels: `zoo export MODEL device=cuda` "
            "writes trees as tensor operators. Or use device=cpu."
        )


def get_runtime_version() -> str:
    """Return the version of ONNX Runtime."""
    return str(onnxruntime.__version__)
