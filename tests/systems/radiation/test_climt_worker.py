"""The process in which climt runs, and the environment that holds it."""

import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest

from zoo.core.errors import UserError
from zoo.systems.radiation import rrtmg as rrtmg_module
from zoo.systems.radiation.climt import environment, worker
from zoo.systems.radiation.climt.environment import INTERPRETER_VARIABLE, prepare_interpreter
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.rrtmg import RRTMG

pytestmark = pytest.mark.usefixtures("compiled_climt")
PROGRAM_START = """
import os, signal, numpy
from zoo.systems.radiation.generator import generate
from zoo.systems.radiation.rrtmg import RRTMG
def compute_flux(seed):
    return RRTMG()(generate(numpy.random.default_rng(seed), 2))["lw_up_top"].tolist()
"""


def compute_fluxes(seed=0, column_count=5):
    return RRTMG(seed)(generate(np.random.default_rng(seed), column_count))


def find_worker():
    children = [child for child in psutil.Process().children() if child.status() != "zombie"]
    (process,) = (child for child in children if worker.__file__ in child.cmdline())
    return process


def test_fortran_stop_becomes_error_and_next_call_succeeds(monkeypatch):
    expected = compute_fluxes()
    columns = generate(np.random.default_rng(0), 5)
    columns["cloud_fraction"][:], columns["liquid_water_path"][:] = 1, 50
    columns["liquid_radius"] = np.full_like(columns["cloud_fraction"], 500)
    monkeypatch.setitem(rrtmg_module.LIMITS, "liquid_radius", (0, 1000))
    with pytest.raises(UserError, match=r"(?s)run_rrtmg.*status 0.*STOP.*RADIUS OUT OF BOUNDS"):
        RRTMG()(columns)
    np.testing.assert_equal(compute_fluxes(), expected)


def test_killed_worker_is_reported_with_its_signal():
    expected = compute_fluxes()
    find_worker().kill()
    with pytest.raises(UserError, match="signal 9"):
        compute_fluxes()
    np.testing.assert_equal(compute_fluxes(), expected)


def test_interrupted_call_leaves_no_stale_result():
    expected = compute_fluxes(1)
    find_worker().send_signal(signal.SIGINT)  # a terminal sends it to the process group
    np.testing.assert_equal(compute_fluxes(1), expected)
    with mock.patch.object(pickle, "load", side_effect=KeyboardInterrupt):  # noqa: SIM117
        with pytest.raises(KeyboardInterrupt):
            compute_fluxes(2)
    np.testing.assert_equal(compute_fluxes(1), expected)


def test_threads_receive_their_own_results():
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(
            list(pool.map(compute_fluxes, range(8))), list(map(compute_fluxes, range(8)))
        )


def test_seconds_exclude_time_outside_climt():
    compute_fluxes()
    process, scheme = find_worker(), RRTMG()
    process.suspend()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(scheme, generate(np.random.default_rng(0), 1))
        with pytest.raises(TimeoutError):
            result.result(timeout=1)
        process.resume()
    assert 0 < scheme.seconds < 1


def test_forked_child_has_its_own_worker():
    program = PROGRAM_START + (
        "expected = [compute_flux(seed) for seed in range(20)]\n"
        "child = os.fork()\n"
        "assert [compute_flux(seed) for seed in range(20)] == expected\n"
        "if child: assert os.waitpid(child, 0)[1] == 0 and compute_flux(0) == expected[0]"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_worker_exits_when_its_client_is_killed():
    program = PROGRAM_START + "print(compute_flux(0), flush=True); signal.pause()"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        (process,) = psutil.Process(client.pid).children()
        client.kill()
    psutil.wait_procs([process], timeout=10)
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_interpreter_with_climt_is_used_without_installing(compiled_climt, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")
    assert prepare_interpreter() == compiled_climt
    assert not Path("cache").exists()


def test_environment_is_created_once_from_named_interpreter(compiled_climt, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "my cache")
    subprocess.run([compiled_climt, "-m", "venv", "--without-pip", "bare"], check=True)
    monkeypatch.setenv(INTERPRETER_VARIABLE, "bare/bin/python")
    interpreter = prepare_interpreter()
    assert interpreter.is_relative_to(Path("my cache").absolute())
    with mock.patch.object(environment, "_create_environment", side_effect=AssertionError):
        assert prepare_interpreter() == interpreter

    interpreter.unlink()
    interpreter.symlink_to("uninstalled")
    check = "import climt; assert climt.has_fortran_extensions()"
    subprocess.run([prepare_interpreter(), "-c", check], check=True)


def test_failed_installation_names_remedy_and_leaves_nothing(compiled_climt, monkeypatch):
    subprocess.run([compiled_climt, "-m", "venv", "--without-pip", "bare"], check=True)
    variables = {"ZOO_CACHE": "cache", INTERPRETER_VARIABLE: "bare/bin/python"}
    for name, value in (variables | {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(
        UserError, match=f"(?s)UV_DEFAULT_INDEX.*{INTERPRETER_VARIABLE}.*uv reported.*climt"
    ):
        prepare_interpreter()
    assert not list(Path("cache/climt").iterdir())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("no/such/python", "is not an executable"),
        ("~no_such_user/python", "is not an executable"),
        ("echo", "does not run as Python 3.12"),
        ("false", "does not run as Python 3.12"),
        (sys.executable, "is Python 3.14, and climt's Fortran needs 3.12"),
    ],
    ids=["missing", "unknown_user", "other_program", "failing_program", "wrong_version"],
)
def test_unsuitable_interpreter_is_named(monkeypatch, setting, message):
    monkeypatch.setenv(INTERPRETER_VARIABLE, setting)
    with pytest.raises(UserError, match=f"{INTERPRETER_VARIABLE}=.*{message}"):
        prepare_interpreter()
