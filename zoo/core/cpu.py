"""The number of cores that this process may use."""

import os


def count_available_cores() -> int:
    """Return the cores that the CPU affinity allows, capped by OMP_NUM_THREADS if that is set."""
    if hasattr(os, "sched_getaffinity"):
        core_count = len(os.sched_getaffinity(0))
    else:
        core_count = os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(core_count, int(limit))) if limit.isdecimal() else core_count
