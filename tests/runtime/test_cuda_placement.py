"""Where ONNX Runtime's real CUDA provider would run each node. No GPU is needed.

NVIDIA's libraries are replaced by stand-ins that only allocate and copy. That is enough to open a
session, and nothing is computed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import zoo
from tests.conftest import need
from zoo.catalog.registry import list_published_models

LIBRARIES = Path(onnxruntime.__file__).with_name("capi")
PROVIDER = LIBRARIES / "libonnxruntime_providers_cuda.so"
ALLOCATE = "(void **p, unsigned long n) { *p = __builtin_malloc(n); return 0; }"
COPY = "(void *to, void *from, unsigned long n) { __builtin_memcpy(to, from, n); return 0; }"
WORKING = {
    **dict.fromkeys(("cudaMalloc", "cudaMallocHost"), ALLOCATE),
    **dict.fromkeys(("cudaMemcpy", "cudaMemcpyAsync"), COPY),
    "cudaGetDeviceCount": "(int *n) { *n = 1; return 0; }",
    "cudaGetDevice": "(int *n) { *n = 0; return 0; }",
}
PROGRAM = """
import json, sys, zoo, onnxruntime
# It would load the real NVIDIA libraries, which torch's CUDA build installs.
onnxruntime.preload_dlls = lambda: None
def verdict(name):
    try:
        options = zoo.load(name, device="cuda")._runner.session.get_provider_options()
        return "use_tf32=" + options["CUDAExecutionProvider"]["use_tf32"]
    except zoo.UserError as error:
        return str(error)
print(json.dumps({name: verdict(name) for name in sys.argv[1:]}))
"""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The environment in which they are found."""
    need(PROVIDER.exists() and shutil.which("gcc"), "needs onnxruntime-gpu on Linux, and gcc")
    folder = tmp_path_factory.mktemp("cuda")
    needed = subprocess.check_output(["readelf", "--dynamic", PROVIDER], text=True)
    symbols = re.findall(r"U (\S+)", subprocess.check_output(["nm", "-Du", PROVIDER], text=True))
    for library in re.findall(r"\[(libcu.*)\]", needed):
        # The driver's own functions carry no version.
        pattern = r"(cu\w+)" if library == "libcuda.so.1" else rf"(\w+)@{re.escape(library)}"
        names = [match[1] for symbol in symbols if (match := re.fullmatch(pattern, symbol))]
        source = "".join(f"int {n}{WORKING.get(n, '(void) { return 0; }')}\n" for n in names)
        (folder / "versions").write_text(f"{library} {{ global: *; }};")
        linking = f"-Wl,-soname,{library},--version-script=versions"
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library, linking]
        subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


def verdicts(environment, *models):
    command = [sys.executable, "-c", PROGRAM, *map(str, models)]
    return json.loads(subprocess.check_output(command, env=environment))


def test_every_operator_of_a_model_meant_for_cuda_has_a_kernel(stand_ins, forest_run, cli):
    cli("export", forest_run, "device=cuda", "--out", "forest.onnx")
    x = np.random.default_rng(0).normal(size=(50, 3))
    zoo.to_onnx(make_pipeline(StandardScaler(), Ridge()).fit(x, x[:, :2]), x, "linear.onnx")
    found = verdicts(stand_ins, "forest.onnx", "linear.onnx", forest_run, *list_published_models())
    for name, verdict in found.items():
        if name in (str(forest_run), "chemistry-forest"):
            assert re.search("TreeEnsemble.* would run on the CPU", verdict)
        elif name.endswith("int8"):
            assert "would run on the CPU" in verdict
        else:
            assert verdict == "use_tf32=0", name


def test_the_c_library_gives_the_same_verdicts(stand_ins, cli, tmp_path):
    prefix = Path(os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)[0], "include")
    header = next(prefix.rglob("onnxruntime_c_api.h"), None)
    need(header, "needs ONNX Runtime's headers under CMAKE_PREFIX_PATH")
    cli("embed", "radiation-best", "--out", ".")
    Path("load.c").write_text(
        '#include <stdio.h>\n#include "atmos_zoo.h"\n'
        "int main(int count, char **words) {\n"
        "    zoo_model *model; zoo_message message; zoo_options options = {.cuda = 1};\n"
        "    if (zoo_load(&model, words[count - 1], &options, &message)) puts(message.text);\n}\n"
    )
    for library in LIBRARIES.glob("libonnxruntime*"):
        Path(re.sub(r"(\.so\.1)\..*", r"\1", library.name)).symlink_to(library)
    sources = ["load.c", *Path("src").glob("*.c"), "./libonnxruntime.so.1", "-lm"]
    includes = ["-Iinclude", f"-I{header.parent}"]
    subprocess.run(["gcc", *includes, *sources, "-o", "load", f"-Wl,-rpath,{tmp_path}"], check=True)
    forest = list_published_models()["chemistry-forest"][0] / "chemistry-forest/v1/model.onnx"
    assert subprocess.check_output(["./load", "model.onnx"], env=stand_ins) == b""
    assert b"TreeEnsemble would run" in subprocess.check_output(["./load", forest], env=stand_ins)
