"""What is kept of one run of the host."""

from dataclasses import dataclass

import numpy as np

from zoo.core.progress import create_progress_bar
from zoo.parallel.cache import StoredResult
from zoo.systems.radiation.columns import BANDS, FLUXES, LAYERS, Columns
from zoo.systems.radiation.coupled.forcing import Forcing
from zoo.systems.radiation.coupled.host import Host, Radiation
from zoo.systems.radiation.coupled.physics import STEP_SECONDS, Diverged
from zoo.systems.radiation.rrtmg import RRTMG

SAMPLE_HOURS = 3
STEPS_A_SAMPLE, STEPS_A_DAY = SAMPLE_HOURS * 3600 // STEP_SECONDS, 86400 // STEP_SECONDS
TEMPERATURES = {"air_temperature": "temperature", "skin_temperature": "skin_temperature"}
_KEPT = {
    "lw/flux": (len(FLUXES),), "sw/flux": (len(FLUXES),), "air_temperature": (LAYERS,),
    "skin_temperature": (1,), "rain": (1,), "insolation": (1,),
}  # fmt: skip


@dataclass(frozen=True)
class Trajectory:
    # [samples, columns, values], NaN after a divergence. Each is the last step of SAMPLE_HOURS,
    # but for rain, which is their sum in mm.
    samples: Columns
    extremes: dict[str, tuple[float, float]]  # of TEMPERATURES, over all steps within bounds
    divergence: tuple[float, str] | None  # the day, and the variable


@dataclass(frozen=True)
class ReferenceRun:
    forcing: StoredResult[Forcing]  # filed under its content
    mcica_seed: tuple[int, ...]
    steps_a_call: int = 1


def follow(
    forcing: Forcing, scheme: Radiation, description: str, steps_a_call: int = 1
) -> Trajectory:
    """Run the host to the end of the forcing, or until it diverges."""
    host, divergence = Host(forcing, scheme, steps_a_call), None
    size = forcing.days * 24 // SAMPLE_HOURS, len(forcing.name)
    samples = {name: np.full((*size, *shape), np.nan) for name, shape in _KEPT.items()}
    extremes, rain = dict.fromkeys(TEMPERATURES, (np.inf, -np.inf)), np.zeros(size[1])
    with create_progress_bar(description, forcing.days) as bar:
        for step in range(1, forcing.days * STEPS_A_DAY + 1):
            for name, (low, high) in extremes.items():
                values = host.air[TEMPERATURES[name]]
                extremes[name] = min(low, float(values.min())), max(high, float(values.max()))
            try:
                host.step()
            except Diverged as error:
                divergence = step / STEPS_A_DAY, str(error)
                break
            rain += host.rain
            if step % STEPS_A_SAMPLE == 0:
                for name, values in (_sample(host) | {"rain": rain}).items():
                    samples[name][step // STEPS_A_SAMPLE - 1] = values.reshape(size[1], -1)
                rain[:] = 0
            if step % STEPS_A_DAY == 0:
                bar.update()
    return Trajectory(samples, extremes, divergence)


def run_with_rrtmg(job: ReferenceRun) -> Trajectory:
    forcing, scheme = job.forcing.load(memory_map=False), RRTMG(list(job.mcica_seed))
    return follow(forcing, scheme, "Days with RRTMG", job.steps_a_call)


def _sample(host: Host) -> Columns:
    return {
        **{
            f"{band}/flux": np.column_stack([host.radiation[f"{band}_{flux}"] for flux in FLUXES])
            for band in BANDS
        },
        **{name: host.air[key] for name, key in TEMPERATURES.items()},
        "insolation": host.insolation,
    }
