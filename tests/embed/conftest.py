import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from filelock import FileLock

import zoo.embed
from tests.conftest import need
from zoo.cli.main import main
from zoo.core.schemas.model_metadata import encode_signature
from zoo.core.signature import INPUT_NAME, Signature, Variable, count_columns
from zoo.export.graph import Graph
from zoo.export.guards import add_guards, add_map_guards

HOST = Path(__file__).with_name("host")
C_FLAGS = "-Wall -Wextra -pedantic -Werror"
FORTRAN_FLAGS = "-std=f2008 -Wall -Wextra -Werror"
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def ranged(name, units="", size=1, dimension=None):
    return Variable(name, units, "", size, dimension, minimum=[0.0] * size, maximum=[42.0] * size)


TOY = Signature(
    (ranged("t", "K", 3, "layer"), ranged("NO", "mol mol-1"), ranged("j", "s-1")),
    (ranged("heating", "K day-1", 3, "layer"), ranged("flux", "W m-2")),
    valid_for={"time_step_s": 600.0, "level_order": "surface first"},
    rows_per_call=4,  # so that a few cells make several blocks
)


def write_toy(path, *, guards=True, **changes):
    """A linear model in which every input has its own weight in every output."""
    signature = replace(TOY, **changes)
    inputs, outputs = count_columns(signature.inputs), count_columns(signature.outputs)
    weights = np.random.default_rng(0).uniform(1, 2, (outputs, inputs)).astype(np.float32)
    is_grid = signature.layout == "grid"
    graph, flag = Graph(inputs, grid=is_grid), None
    source = INPUT_NAME if guards else graph.add("Relu", INPUT_NAME)
    if is_grid:
        output = graph.add("Conv", source, weights[:, :, None, None])
    else:
        output = graph.add("MatMul", source, weights.T.copy())
    if guards:
        output, flag = (add_map_guards if is_grid else add_guards)(graph, output, signature.inputs)
    model = graph.finish(output, outputs, flag)
    onnx.helper.set_model_props(model, encode_signature(signature))
    onnx.save(model, path)
    return Path(path)


def execute(*command, cwd=None, succeeds=True):
    environment = os.environ | {
        "LD_LIBRARY_PATH": "",
        "CUDA_VISIBLE_DEVICES": "",
        "LSAN_OPTIONS": f"suppressions='{HOST / 'known_leaks.txt'}':print_suppressions=0",
    }
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, errors="replace"
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@dataclass
class Build:
    folder: Path
    library: Path  # ONNX Runtime's
    execute = staticmethod(execute)

    def program(self, project, *sources, flags=""):
        """Compile a program of another project against this build's libraries."""
        name = Path(sources[-1])
        compiler, own = ("gcc", C_FLAGS) if name.suffix == ".c" else ("gfortran", FORTRAN_FLAGS)
        out = Path(project, f"{name.stem}-{compiler}").absolute()
        execute(
            *(compiler, *f"{own} {flags}".split(), "-Iinclude", f"-I{self.folder}/modules"),
            *(*sources, "-o", out, f"-L{self.folder}", "-latmos_zoo_fortran", "-latmos_zoo_c"),
            *(self.library, "-lm", f"-Wl,-rpath,{self.library.parent}"),
            cwd=project,
        )
        return out


@pytest.fixture(scope="session")
def onnx_runtime():
    """Its header and its library."""
    tools = all(map(shutil.which, ("cmake", "gcc", "gfortran")))
    need(tools and sys.platform == "linux", "needs Linux, cmake, gcc and gfortran")
    prefixes = filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
    found = [
        (header, library)
        for prefix in map(Path, [*prefixes, "/opt/onnxruntime"])
        for library in prefix.glob("lib*/libonnxruntime.so")
        for header in prefix.glob("include/**/onnxruntime_c_api.h")
    ]
    need(found, "needs ONNX Runtime's C library in CMAKE_PREFIX_PATH")
    return found[0]


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """A folder that `build` fills once, even among several workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_from(name, build):
        with FileLock(base / f"{name}.lock"):
            if not (base / name / "built").exists():
                (base / name).mkdir(exist_ok=True)
                build(base / name)
                (base / name / "built").touch()
        return base / name

    return folder_from


def cmake(source, build, prefix, *settings, flags=""):
    execute(
        *("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *settings),
        f"-DCMAKE_C_FLAGS={C_FLAGS} {flags}",
        f"-DCMAKE_Fortran_FLAGS={FORTRAN_FLAGS} {flags}",
        *("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_Fortran_COMPILER=gfortran"),
    )
    execute("cmake", "--build", build, "--parallel", 2)


@pytest.fixture(scope="session")
def release(onnx_runtime, built_once):
    """chemistry-mlp's project, built as the manual says."""
    _, library = onnx_runtime

    def build(folder):
        project = folder / "with space"
        assert main(["embed", "chemistry-mlp", "--out", str(project)]) == 0
        cmake(project, project / "build", library.parents[1])

    return Build(built_once("release", build) / "with space" / "build", library)


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    write_toy(folder / "rows.onnx")
    write_toy(folder / "maps.onnx", layout="grid", rows_per_call=6)
    write_toy(folder / "unguarded.onnx", guards=False, valid_for={})
    write_toy(folder / "swapped.onnx", inputs=TOY.inputs[::-1])
    return folder


@pytest.fixture
def toy():
    return write_toy


@dataclass(frozen=True)
class Answer:
    status: str
    detail: str

    @property
    def values(self):
        return np.array(self.detail.split(), dtype=float)


@pytest.fixture(scope="session")
def statuses():
    header = Path(zoo.embed.__file__).parent / "sources" / "include" / "atmos_zoo.h"
    members = re.search(r"{([^}]*)} zoo_status", header.read_text())[1]
    return {int(number): name for name, number in re.findall(r"ZOO_(\w+) = (\d+)", members)}


@pytest.fixture(scope="session")
def answers(statuses, toys):
    def of(*command):
        lines = (line.split("|", 2) for line in execute(*command, cwd=toys).splitlines())
        return {label: Answer(statuses[int(status)], detail) for label, status, detail in lines}

    return of


@pytest.fixture(scope="session")
def sanitized(onnx_runtime, built_once, toys):
    """The probes under the sanitizers, on ONNX Runtime laid out as Microsoft's archive is."""
    header, library = onnx_runtime

    def build(folder):
        archive, embedded = folder / "archive", folder / "embedded"
        archive.mkdir(exist_ok=True)
        shutil.copytree(header.parent, archive / "include", dirs_exist_ok=True)
        (archive / "lib").unlink(missing_ok=True)
        (archive / "lib").symlink_to(library.parent)
        assert main(["embed", str(toys / "rows.onnx"), "--out", str(embedded)]) == 0
        settings = f"-DEMBEDDED={embedded}", "-DCMAKE_BUILD_TYPE=Debug"
        cmake(HOST, folder, archive, *settings, flags=SANITIZERS)
        assert f"PATH={archive}/include" in (folder / "CMakeCache.txt").read_text()

    return built_once("sanitized", build)
