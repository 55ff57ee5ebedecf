"""Describing a benchmark's hardware and libraries, without identifying the user."""

import ctypes
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from zoo.runtime.session import get_runtime_version


def get_processor_name() -> str:
    """Return the CPU's model name, or its architecture if the name is unavailable."""
    if sys.platform == "darwin":
        return (
            _read_command_output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
        )
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    if match := re.search(r"^model name\s*: (.+)", cpuinfo, re.MULTILINE):
        return match[1]
    return platform.processor() or platform.machine()


def get_gpu_name() -> str | None:
    """Return the name of CUDA device 0, or None if there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    device = ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    error_code = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
    )
    return None if error_code else name.value.decode()


def get_system_name() -> str:
    """Return the operating system and the architecture, such as "Linux x86_64"."""
    return f"{platform.system()} {platform.machine()}"


def get_library_versions(*libraries: str) -> dict[str, str]:
    """Return the versions of the runtime's dependencies and of the distributions `libraries`."""
    versions = {name: metadata.version(name) for name in ("atmos-zoo", "numpy", *libraries)}
    return versions | {"onnxruntime": get_runtime_version(), "python": platform.python_version()}


def redact_message(message: str) -> str:
    """Return `message` on one line, without the hostname and paths of ONNX Runtime's errors."""
    return " ".join(re.sub(r"hostname=\S+|(?<!\w)(/|[A-Z]:\\)\S+", "…", message).split())


def _read_command_output(*command: str) -> str:
    try:
        return subprocess.check_output(command, text=True, timeout=30).strip()
    except (OSError, subprocess.SubprocessError):
        return ""
