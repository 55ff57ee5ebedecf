"""The `zoo` program, and `python -m zoo`."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    # The libraries make millions of objects as they load, and each collection would walk them all.
    gc.set_threshold(100_000, 20, 100)
    status = 1

    # Registered before any library's exit handler, so it runs after them.
    @atexit.register
    def skip_interpreter_teardown() -> None:
        """Freeing those objects takes a second. With `gc.freeze`, triton would report leaks."""
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(BrokenPipeError):
                stream.flush()
        os._exit(status)

    from zoo.cli.main import main

    try:
        status = main()
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        raise
    return status


if __name__ == "__main__":
    raise SystemExit(run())
