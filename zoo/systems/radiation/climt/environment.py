"""The Python 3.12 environment that holds climt."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from zoo.core.errors import UserError
from zoo.core.files import get_cache_directory, write_atomically

INTERPRETER_VARIABLE = "ZOO_CLIMT_PYTHON"
PYTHON_VERSION = "3.12"
CLIMT_VERSION = "0.31.0"
# climt sets no upper bounds, so the libraries that it imports are pinned too.
REQUIREMENTS = (
    f"climt=={CLIMT_VERSION}",
    "numpy==2.6.0",
    "pandas==3.1.2",
    "pint==0.26.2",
    "sympl==0.5.1",
    "unyt==3.2.0",
    "xarray==2026.12.0",
)
_PROBE = """
import importlib.metadata, sys
print("%d.%d" % sys.version_info[:2])
print(sys.executable)
print(*(package.version for package in importlib.metadata.distributions(name="climt")))
"""
log = logging.getLogger(__name__)


def prepare_interpreter() -> Path:
    """Return the path of a Python that has climt, creating its environment on first use.

    If ZOO_CLIMT_PYTHON names an interpreter that has climt, that one is returned. If it names one
    without, the cached environment is created from it. Otherwise uv finds or downloads one.
    """
    base_python = PYTHON_VERSION
    if setting := os.environ.get(INTERPRETER_VARIABLE):
        interpreter, climt_versions = _inspect_interpreter(setting)
        if CLIMT_VERSION in climt_versions:
            return interpreter
        base_python = str(interpreter)

    digest = hashlib.sha256(repr((base_python, REQUIREMENTS)).encode()).hexdigest()
    directory = get_cache_directory() / "climt" / digest[:12]
    interpreter = directory / "bin" / "python"  # a link, which breaks if its base is uninstalled
    if not interpreter.exists():
        with write_atomically(directory) as temporary_directory:
            if not interpreter.exists():  # another process may have held the lock first
                shutil.rmtree(directory, ignore_errors=True)
                log.info("Installing climt for Python %s in %s", PYTHON_VERSION, directory)
                _create_environment(temporary_directory, base_python)
    return interpreter


def _inspect_interpreter(setting: str) -> tuple[Path, list[str]]:
    """Return the absolute path of the interpreter `setting`, and its versions of climt."""
    prefix = f"{INTERPRETER_VARIABLE}={setting}"
    executable = shutil.which(os.path.expanduser(setting))  # noqa: PTH111 (Path's can raise)
    if not executable:
        raise UserError(f"{prefix} is not an executable. Name a Python {PYTHON_VERSION}.")
    probe = subprocess.run(
        [executable, "-I", "-c", _PROBE],
        stdin=subprocess.DEVNULL,
        env=_get_discovery_variables(),
        capture_output=True,
        text=True,
    )
    if probe.returncode or not re.match(r"\d+\.\d+\n", probe.stdout):
        raise UserError(
            f"{prefix} does not run as Python {PYTHON_VERSION}.\n{probe.stderr}".strip()
        )
    python_version, interpreter, climt_versions = probe.stdout.splitlines()[:3]
    if python_version != PYTHON_VERSION:
        raise UserError(
            f"{prefix} is Python {python_version}, and climt's Fortran needs {PYTHON_VERSION}."
        )
    return Path(interpreter), climt_versions.split()


def _get_discovery_variables() -> dict[str, str]:
    """Return the environment variables, with 3.12 selected: pyenv's shims run no other version."""
    return os.environ | {"PYENV_VERSION": f"{PYTHON_VERSION}:system"}


def _create_environment(directory: Path, base_python: str) -> None:
    from uv import find_uv_bin  # predicting imports this module, and needs no installer

    steps = (
        (
            ["venv", "--no-project", "--python", base_python, str(directory)],
            f"Install Python {PYTHON_VERSION}, and set {INTERPRETER_VARIABLE} to its path.",
        ),
        (
            ["pip", "install", "--python", str(directory), "--only-binary", ":all:", *REQUIREMENTS],
            f"Name your package index in UV_DEFAULT_INDEX, or set {INTERPRETER_VARIABLE} to a "
            f"Python {PYTHON_VERSION} that has {' '.join(REQUIREMENTS)}.",
        ),
    )
    for arguments, remedy in steps:
        result = subprocess.run(
            [find_uv_bin(), "--quiet", *arguments],
            cwd=directory.parent,  # so that uv does not read the settings of the user's project
            env=_get_discovery_variables(),
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise UserError(
                f"RRTMG runs under Python {PYTHON_VERSION}, and its environment could not be "
                f"created. {remedy}\nuv reported: {result.stderr.strip()}"
            )
