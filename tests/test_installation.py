import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_trains_from_an_empty_folder(table, tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", REPOSITORY)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        wheel.extractall("site")
    site = {"PYTHONPATH": str(tmp_path / "site")}
    where = (
        "from zoo.core.files import get_resource_directory as f; print(f('conf'), f('exported'))"
    )
    assert python("-c", where, **site).count(str(tmp_path)) == 2
    python("-m", "zoo", *table, "model=linear", "out=run", **site)
    assert json.loads(Path("run/metrics.json").read_text())["test/pan/r2"] > 0.9


def test_program_reports_status_and_prints_nothing_after_its_results(table):
    def run_zoo(*arguments):
        command = [sys.executable, "-m", "zoo", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    result = run_zoo(*table, "model=linear", "out=run")
    assert result.returncode == 0
    assert result.stdout.endswith("report.html\n")
    assert result.stderr.endswith("Scoring the exported file\n")
    assert "Warning" not in result.stderr
    statuses = [run_zoo(*arguments).returncode for arguments in (["--help"], ["info"], ["infos"])]
    assert statuses == [0, 2, 2]


def test_running_a_model_imports_no_training_library(forest_run):
    program = (
        "import sys, numpy, zoo; zoo.load(sys.argv[1]).predict(numpy.ones((1, 2)));"
        "print(*sys.modules)"
    )
    imported = set(python("-c", program, forest_run).split())
    assert "onnxruntime" in imported
    assert not imported & {"torch", "pytorch_lightning", "sklearn", "hydra", "xarray"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_let_go_of_a_model():
    program = (
        "import os, signal, zoo; model = zoo.load('chemistry-mlp', threads=2)\n"
        "if os.fork(): print(os.wait()[1])\n"
        "else: signal.alarm(20); del model"
    )
    assert python("-c", program).strip() == "0"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_the_affinity(forest_run):
    program = (
        "import os, sys, zoo; os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:1]);"
        "print(zoo.load(sys.argv[1]).threads)"
    )
    assert python("-c", program, forest_run, OMP_NUM_THREADS="").strip() == "1"
