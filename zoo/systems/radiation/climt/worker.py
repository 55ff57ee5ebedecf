"""The script that runs inside climt's environment. It cannot import `zoo`.

It reads pickled (function name, arguments) requests from standard input until that closes, and
writes each pickled result to standard output. Any failure ends the process.
"""

import functools
import os
import pickle
import signal
import sys
import time
from datetime import datetime, timedelta
from typing import Any

import numpy as np

type Arrays = dict[str, np.ndarray]  # by climt's quantity names, in its units and dimension order

PICKLE_PROTOCOL = 5


def run_rrtmg(band: str, inputs: Arrays, seed: int) -> tuple[np.ndarray, float]:
    """Run RRTMG's `band`, "lw" or "sw", with McICA sub-columns sampled from `seed`.

    `inputs` are [levels, columns] or [columns]. Omitted quantities, such as aerosol, are zero.
    Returns the fluxes in W/m² as [(up, down), columns, interfaces], and the seconds inside climt.
    """
    scheme = _create_rrtmg(band)
    interface_count, column_count = inputs["air_pressure_on_interface_levels"].shape
    sizes = {
        "*": column_count,
        "mid_levels": interface_count - 1,
        "interface_levels": interface_count,
        "num_longwave_bands": 16,
        "num_shortwave_bands": 14,
        "num_ecmwf_aerosols": 6,
    }
    state: dict[str, Any] = {"time": datetime(2000, 1, 1)}
    for name, properties in scheme.input_properties.items():
        state[name] = np.zeros([sizes[dimension] for dimension in properties["dims"]])
        if name in inputs:
            state[name][...] = inputs[name]
    np.random.seed(seed)  # noqa: NPY002 (McICA samples from the global generator)
    start_time = time.perf_counter()
    _, diagnostics = scheme.array_call(state)
    seconds = time.perf_counter() - start_time
    band_name = {"lw": "longwave", "sw": "shortwave"}[band]
    names = f"upwelling_{band_name}_flux_in_air", f"downwelling_{band_name}_flux_in_air"
    return np.array([diagnostics[name].T for name in names]), seconds


def run_boundary_layer(state: Arrays, step_seconds: float) -> list[Arrays]:
    """Step `SimplePhysics` on `state` [levels, columns]. Returns diagnostics and the new state."""
    return _step_scheme(_create_boundary_layer(), state, step_seconds)


def run_convection(state: Arrays, step_seconds: float) -> list[Arrays]:
    """Run Emanuel's scheme on `state` [columns, levels]. Returns tendencies and diagnostics."""
    return _step_scheme(_create_convection(), state, step_seconds)


def _step_scheme(scheme: Any, state: Arrays, step_seconds: float) -> list[Arrays]:
    results = scheme.array_call(state, timedelta(seconds=step_seconds))
    # Some values are Cython memory views, which cannot be pickled.
    return [{name: np.asarray(values) for name, values in result.items()} for result in results]


# Each scheme is created once, because its options are Fortran globals.
@functools.cache
def _create_rrtmg(band: str) -> Any:
    options = {
        "mcica": True,
        "random_number_generator": "kissvec",
        "cloud_overlap_method": "maximum_random",
        "cloud_ice_properties": "fu",
    }
    if band == "lw":
        return _import_climt().RRTMGLongwave(**options)
    return _import_climt().RRTMGShortwave(ignore_day_of_year=True, **options)


@functools.cache
def _create_boundary_layer() -> Any:
    scheme = _import_climt().SimplePhysics(
        large_scale_condensation=False, use_external_surface_specific_humidity=True
    )
    scheme._set_fortran_constants = lambda: None  # they are set, and each call would take 1.5 ms
    return scheme


@functools.cache
def _create_convection() -> Any:
    return _import_climt().EmanuelConvection()


def _import_climt() -> Any:
    import climt

    if not climt.has_fortran_extensions():
        sys.exit(
            f"climt has no Fortran in {sys.executable}. Its compiled wheels are for Python 3.12, "
            "on Linux x86-64 and macOS arm64."
        )
    return climt


def serve_requests() -> None:
    """Answer requests until standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client decides what an interrupt stops
    # Fortran prints to file descriptor 1, which would corrupt the results.
    with os.fdopen(0, "rb") as requests, os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)
        while requests.peek(1):
            name, arguments = pickle.load(requests)
            pickle.dump(globals()[name](*arguments), results, PICKLE_PROTOCOL)
            results.flush()


if __name__ == "__main__":
    serve_requests()
