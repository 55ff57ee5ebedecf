"""How the metrics of a coupled run name its runs, and their divergences."""

from collections.abc import Mapping

EMULATOR = "emulator"


def key(run: str, name: str) -> str:
    """In metrics.json, the emulator's scores have no prefix."""
    return name if run == EMULATOR else f"{run}/{name}"


def divergence(metrics: Mapping[str, float], run: str = EMULATOR) -> tuple[float, str] | None:
    """The day on which a run left its bounds, and the variable that did."""
    start = key(run, "diverged/")
    for name, day in metrics.items():
        if name.startswith(start):
            return day, name.removeprefix(start).partition("/")[0]
    return None
