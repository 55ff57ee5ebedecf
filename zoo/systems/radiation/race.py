"""An emulator's speed beside RRTMG's, on the same columns and one thread."""

import numpy as np

from zoo.data.task import Timing
from zoo.runtime.model import Model
from zoo.runtime.timing import time_call
from zoo.systems.radiation.columns import SOLAR_CONSTANT, as_rows
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.rrtmg import RRTMG

COLUMNS, TURNS, CALLS_A_TURN = 4096, 4, 5


def race(model: Model) -> Timing:
    """They take turns, in each of which RRTMG does a part of the columns."""
    model, scheme = Model(model.path, model.device, threads=1, tf32=model.tf32), RRTMG()
    columns = generate(np.random.default_rng(0), COLUMNS, [7])
    columns["cos_zenith"] = columns["cos_zenith"].clip(min=0.05)
    columns["insolation"] = SOLAR_CONSTANT * columns["cos_zenith"]
    x, ours = as_rows(columns, model.signature.inputs), []
    scheme({name: values[:64] for name, values in columns.items()})
    scheme.seconds = 0.0
    for part in np.split(np.arange(COLUMNS), TURNS):
        scheme({name: values[part] for name, values in columns.items()})
        ours += [time_call(lambda: model.run(x)) for _ in range(CALLS_A_TURN)]
    return Timing(
        scheme.seconds / COLUMNS,
        float(np.median(ours)) / COLUMNS,
        f"Both bands of {COLUMNS:,} generated columns by day, half of them cloudy, on one thread. "
        "The reference is the time inside RRTMG's calls, for one McICA draw in every column.",
    )
