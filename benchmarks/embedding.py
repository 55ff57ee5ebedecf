"""Race the Fortran call against ONNX Runtime's own Run, and watch its memory.

    python benchmarks/embedding.py --out benchmarks/results/embedding-MACHINE.json

It needs Linux, CMake, gfortran, and ONNX Runtime's C library in CMAKE_PREFIX_PATH. All ways take
turns in one process, on one thread, and return flags. The mapped host has its variables in reverse
and its levels top first.
"""

import mmap
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from recording import parser_for, record

import zoo
from zoo.catalog.reference import get_reference
from zoo.embed.example import as_text
from zoo.embed.project import write_project

MODELS = ("chemistry-mlp", "chemistry-forest", "radiation-mlp", "radiation-best")
WAYS = ("bare", "bare_in_blocks", "real32", "real64", "mapped_real64")  # as in measure.f90
ROWS, TURNS, CALLS = 1024, 60, 100_000


def output_of(*command, **settings):
    return subprocess.check_output(list(map(str, command)), text=True, **settings)


def build(folder):
    write_project(zoo.load(MODELS[0]), folder / "embedded")
    settings = "-DCMAKE_BUILD_TYPE=Release", f"-DEMBEDDED={folder / 'embedded'}"
    output_of("cmake", "-S", Path(__file__).with_name("embedding_host"), "-B", folder, *settings)
    output_of("cmake", "--build", folder)
    return folder / "measure"


def measure(program, name):
    model = zoo.load(name)
    signature, inputs = model.signature, get_reference(model).inputs
    sides = signature.inputs, signature.outputs
    case = (
        as_text([ROWS, signature.rows_per_call, TURNS, CALLS, *map(len, sides)])
        + "".join(f'"{v.name}" "{v.units}" {v.size}\n' for side in sides for v in reversed(side))
        + as_text(np.resize(inputs, (ROWS, inputs.shape[1])))
    )
    version, pages, *turns = output_of(program, input=case, cwd=model.path.parent).splitlines()
    before, after = (int(count) * mmap.PAGESIZE for count in pages.split())
    seconds = dict(zip(WAYS, np.loadtxt(turns).T, strict=True))
    medians = {way: np.median(times) for way, times in seconds.items()}
    # Blocks can be faster than one Run, and that must not hide the cost of the call.
    baseline = min(WAYS[:2], key=medians.get)
    ratios = {
        way: np.percentile(seconds[way] / seconds[baseline], [25, 50, 75]) for way in WAYS[2:]
    }
    shown = "  ".join(f"{way} {ratio[1] - 1:+6.1%}" for way, ratio in ratios.items())
    print(f"{name:17} {1e3 * medians[baseline]:7.3f} ms  {shown}  {after - before:+,} bytes")
    return {
        "c_library": version,
        "median_s": medians,
        "baseline": baseline,
        "ratio_quartiles": {way: ratio.tolist() for way, ratio in ratios.items()},
        "resident_bytes": {"before": before, "after": after},
    }


def main():
    arguments = parser_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch))
        models = {name: measure(program, name) for name in MODELS}
    compiler = output_of("gfortran", "--version").splitlines()[0]
    method = {"rows": ROWS, "turns": TURNS, "calls_for_memory": CALLS, "compiler": compiler}
    record(arguments.out, method | {"models": models})


if __name__ == "__main__":
    main()
