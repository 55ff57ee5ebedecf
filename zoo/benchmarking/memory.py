"""Measuring peak memory, in this process or in a new one."""

import multiprocessing
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def get_peak_memory_bytes(pid: int | str = "self") -> int:
    """Return the peak resident memory of process `pid` in bytes, or 0 on Windows.

    Only Linux supports `pid`. Other systems report the current process.
    """
    if sys.platform == "linux":  # where getrusage would count the parent's peak
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        if kibibytes := re.findall(r"VmHWM:\s*(\d+)", status):
            return 1024 * int(kibibytes[0])
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def call_in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Return the module-level `function(*arguments)`, run in a new interpreter.

    The interpreter inherits the environment variables.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
