import copy
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import zoo
from zoo.benchmarking import comparison, hardware, measure
from zoo.benchmarking.inputs import resample_inputs
from zoo.catalog.reference import get_reference
from zoo.catalog.registry import list_published_models, locate_model
from zoo.core.files import compute_sha256
from zoo.core.schemas.metrics import read_metrics

SHORT_DURATION = "--seconds", "0.01"
ONE_CASE = *SHORT_DURATION, "--batches", "1", "--threads", "1"
HEAVY_LIBRARIES = "torch", "sklearn", "hydra", "xarray", "matplotlib"
MODEL_NAMES = "radiation-mlp@1", "radiation-best@1", "formaldehyde-srcnn@1"
RESULTS_DIRECTORY = Path(__file__).parents[2] / "benchmarks" / "results"


@pytest.fixture(scope="module")
def benchmark_json(tmp_path_factory):
    """The JSON text from a zoo bench run in which no process can import `HEAVY_LIBRARIES`."""
    directory = tmp_path_factory.mktemp("bench")
    for name in HEAVY_LIBRARIES:
        (directory / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    options = "--device", "cpu", "--batches", "3,1", "--threads", "1,2", "--map-size", "30,50"
    command = [
        sys.executable,
        "-m",
        "zoo",
        "bench",
        *MODEL_NAMES,
        *SHORT_DURATION,
        *options,
        "--out",
        "a.json",
    ]
    subprocess.run(
        command, cwd=directory, env=os.environ | {"PYTHONPATH": str(directory)}, check=True
    )
    return (directory / "a.json").read_text()


@pytest.fixture
def benchmark_results(benchmark_json):
    return json.loads(benchmark_json)


@pytest.fixture
def run_bench(cli, monkeypatch):
    """Return a function that runs zoo bench in-process, and returns its JSON and its stdout."""
    monkeypatch.setattr(
        measure, "call_in_new_process", lambda function, *arguments: function(*arguments)
    )

    def run(*arguments):
        stdout = cli("bench", *arguments, "--out", "out.json", "--overwrite")
        return json.loads(Path("out.json").read_text()), stdout

    return run


@pytest.fixture
def without_cuda():
    if hardware.get_gpu_name():
        pytest.skip("needs a machine without a CUDA device")


@pytest.fixture
def report_sections(monkeypatch):
    """The comparison report's sections by title, captured instead of written."""
    sections_by_title = {}

    def capture_sections(path, title, summary, page_sections):
        sections_by_title.update({section.title: section for section in page_sections})

    monkeypatch.setattr(comparison, "write_page", capture_sections)
    return sections_by_title


def write_json(name, content):
    Path(name).write_text(json.dumps(content))
    return name


def test_results_contain_every_case_of_every_model(benchmark_results):
    assert (benchmark_results["format_version"], benchmark_results["hardware"]["gpu"]) == (1, None)
    assert benchmark_results["versions"]["numpy"] == np.__version__
    for name, result in zip(MODEL_NAMES, benchmark_results["results"], strict=True):
        model = result["model"]
        cases = result["cases"]
        assert f"{model['name']}@{model['version']}" == name
        assert model["sha256"] == compute_sha256(locate_model(name))
        assert model["map_size"] == ([30, 50] if "srcnn" in name else [])
        assert [(case["threads"], case["batch"]) for case in cases] == [
            (1, 1),
            (1, 3),
            (2, 1),
            (2, 3),
        ]
        assert result["error"] <= 1
        for case in cases:
            assert case["low_ms"] <= case["high_ms"]
            assert case["median_ms"] <= case["p95_ms"]
            assert case["throughput"] == pytest.approx(1e3 * case["batch"] / case["median_ms"])


def test_default_is_latest_version_of_every_published_model(run_bench):
    content, _ = run_bench(*ONE_CASE, "--device", "cpu", "--map-size", "8,9")
    versions = {
        result["model"]["name"]: result["model"]["version"] for result in content["results"]
    }
    assert versions == {
        name: entries[-1].version for name, (_, entries) in list_published_models().items()
    }


def test_local_models_are_identified_without_path_or_hostname(run_bench, tmp_path):
    shutil.copytree(
        locate_model(MODEL_NAMES[0]).parent, "run", ignore=shutil.ignore_patterns("*.npz")
    )
    shutil.copy(locate_model(MODEL_NAMES[1]), "run/other.onnx")
    content, stdout = run_bench(tmp_path / "run", tmp_path / "run/other.onnx", *ONE_CASE)
    models = {result["model"]["name"]: result["model"] for result in content["results"]}
    run_model, file_model = models.values()
    assert (run_model["name"], file_model["name"], run_model["version"]) == (
        "run",
        "other.onnx",
        None,
    )
    assert run_model["training"]["speedup"] == read_metrics(Path("run"))["speedup"]
    assert file_model["training"] == {"test_nrmse": {}, "solver_us_per_row": None, "speedup": None}
    assert run_model["reference"] == "computed"
    assert "computed on the spot" in stdout
    text = Path("out.json").read_text()
    assert str(tmp_path) not in text
    assert f'"{platform.node()}"' not in text


@pytest.mark.parametrize(
    ("shift", "expected_error"), [(3, pytest.approx(3, rel=0.05)), (np.nan, None)]
)
def test_outputs_outside_reference_tolerance_are_flagged(run_bench, shift, expected_error):
    shutil.copy(locate_model(MODEL_NAMES[0]), "model.onnx")
    reference = get_reference(zoo.load("model.onnx"))
    shifted = replace(reference, outputs=reference.outputs + shift * reference.tolerance)
    Path("reference.npz").write_bytes(shifted.to_bytes(compute_sha256(Path("model.onnx"))))
    content, stdout = run_bench("model.onnx", *ONE_CASE)
    result = content["results"][0]
    assert (result["model"]["reference"], result["error"]) == ("published", expected_error)
    assert "WRONG" in stdout


def test_batches_over_memory_or_time_limit_are_skipped(run_bench, cli, monkeypatch):
    content, stdout = run_bench(
        MODEL_NAMES[2], *SHORT_DURATION, "--device", "cpu", "--batches", "1,65536"
    )
    assert {case["batch"] for case in content["results"][0]["cases"]} == {1}
    assert [skipped["batch"] for skipped in content["skipped"]] == [65536]
    assert "at a batch of 65,536: Its arrays would exceed" in stdout
    monkeypatch.setattr(measure, "time_call", lambda _: 60.0)
    assert "A call would take about" in cli.refuses("bench", MODEL_NAMES[2], *ONE_CASE)


@pytest.mark.usefixtures("without_cuda")
@pytest.mark.parametrize("names", [MODEL_NAMES[:1], ()])
def test_unavailable_cuda_device_is_rejected(cli, names):
    assert "CUDA" in cli.refuses("bench", *names, "--device", "cuda", "--out", "out.json")
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("without_cuda")
def test_gpu_that_cannot_run_model_is_skipped(run_bench, monkeypatch):
    assert run_bench(MODEL_NAMES[0], *ONE_CASE)[0]["skipped"] == []
    monkeypatch.setattr(hardware, "get_gpu_name", lambda: "A GPU without cuDNN")
    content, stdout = run_bench(MODEL_NAMES[0], *ONE_CASE)
    assert [result["device"] for result in content["results"]] == ["cpu"]
    assert content["hardware"]["gpu"] is None
    assert f"Skipped {MODEL_NAMES[0]} on cuda: " in stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--out", "old.json"], "--overwrite"),
        (["--out", "times"], "ends in .json"),
        (["old.json"], "use --compare"),
        (["radiation-mpl"], "Did you mean"),
        (["--seconds", "nan"], "above 0"),
        (["--map-size", "9"], "two numbers"),
        (["--compare", "old.json", "--device", "cpu"], "times nothing"),
        (["--compare", "absent.json"], "absent.json"),
    ],
)
def test_invalid_arguments_are_rejected_without_writing(cli, arguments, expected_message):
    Path("old.json").write_text("existing content")
    assert expected_message in cli.refuses("bench", *arguments)
    assert [path.read_text() for path in Path().iterdir()] == ["existing content"]


@pytest.mark.parametrize("map_size", [(), (5, 7)])
def test_resample_inputs_builds_distinct_rows_from_reference_values(map_size):
    shape = (256, 40, 2, 3) if map_size else (256, 40)
    reference = np.random.default_rng(0).random(shape, np.float32)
    reference[:, 3] = reference[:, 3] > 0.5
    batch = resample_inputs(reference, 3000, map_size)
    assert batch.shape == (3000, 40, *map_size)
    assert all(np.isin(batch[:, i], reference[:, i]).all() for i in range(40))
    assert len(np.unique(batch, axis=0)) > 2950


def test_compare_distinguishes_machines_and_models_with_same_name(
    cli, benchmark_results, report_sections
):
    other = copy.deepcopy(benchmark_results)
    other["hardware"]["gpu"] = "H100"
    other["results"] = other["results"][:1]
    other["results"][0]["device"] = "cuda"
    other["results"][0]["model"]["sha256"] = "f" * 64
    files = write_json("a.json", benchmark_results), write_json("b.json", other), "a.json"
    stdout = cli("bench", "--compare", *files, RESULTS_DIRECTORY / "search-amd-epyc-2-cores.json")
    hash_prefix = benchmark_results["results"][0]["model"]["sha256"][:8]
    cpu = benchmark_results["hardware"]["processor"]
    assert {tuple(row[:3]) for row in report_sections["Summary"].table.rows if "mlp" in row[0]} == {
        (f"{MODEL_NAMES[0]} ({hash_prefix})", f"1: {cpu}", "cpu"),
        (f"{MODEL_NAMES[0]} ({hash_prefix})", f"3: {cpu}", "cpu"),
        (f"{MODEL_NAMES[0]} (ffffffff)", "2: H100", "cuda"),
    }
    assert len(report_sections["Latency and throughput"].figures) == 4
    assert "2: H100" in stdout


def test_compare_plots_error_against_cost_for_model_and_solver(
    cli, benchmark_results, report_sections
):
    benchmark_results["results"] = benchmark_results["results"][:1]
    cli("bench", "--compare", write_json("a.json", benchmark_results))
    (figure,) = report_sections["Skill against cost"].figures.values()
    model_point, *_, solver_point = (line.get_xydata()[0] for line in figure.axes[0].lines)
    metrics = read_metrics(locate_model(MODEL_NAMES[0]).parent)
    max_throughput = max(
        case["throughput"]
        for case in benchmark_results["results"][0]["cases"]
        if case["threads"] == 1
    )
    assert model_point == pytest.approx([1e6 / max_throughput, 100 * metrics["test/mean_nrmse"]])
    assert solver_point == pytest.approx([metrics["speed/reference_us_per_row"], 0])


def test_compare_escapes_text_and_does_not_overwrite_report(cli, benchmark_results):
    text = "<script>$\\nosuch$\x1b[2J"
    benchmark_results["results"] = benchmark_results["results"][:1]
    benchmark_results["hardware"]["processor"] = text
    benchmark_results["results"][0]["model"] |= {"name": text, "task": text}
    arguments = "bench", "--compare", write_json("a.json", benchmark_results), "--out", "page"
    assert "\x1b" not in cli(*arguments)
    page = Path("page/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "--overwrite" in cli.refuses(*arguments)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("{", "", "not a file of times"),
        ('"format_version": 1', '"format_version": 2', "Upgrade"),
        ('"kind": "zoo bench",', "", "zoo bench did not write"),
        ('"cores"', '"kernels"', "damaged at 'hardware.cores'"),
        ('"median_ms": ', '"median_ms": -', "not positive"),
        ('"load_ms":', '"load_ms": NaN, "was":', "finite"),
        ('"results":', '"results": [], "was":', "no results"),
    ],
)
def test_compare_rejects_corrupt_file(cli, benchmark_json, old, new, expected_message):
    Path("a.json").write_text(benchmark_json.replace(old, new, 1))
    message = cli.refuses("bench", "--compare", "a.json")
    assert "a.json" in message
    assert expected_message in message


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["bench", "--help"]])
def test_lightweight_commands_do_not_import_numerical_libraries(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "zoo", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "zoo.cli.main" in imported
    assert not imported & {"numpy", "onnxruntime", "pydantic", "requests", *HEAVY_LIBRARIES}
