"""`zoo embed`, and the project that it writes."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import zoo.embed
from zoo.core.files import get_resource_directory
from zoo.core.schemas.manifest import read_manifest
from zoo.core.signature import Variable
from zoo.embed.spelling import stems

PUBLISHED = [
    f"{name}@{entry.version}"
    for name, versions in read_manifest(get_resource_directory("exported")).items()
    for entry in versions
]
AWKWARD_NAMES = [
    *("NO", "no", "no_2", "2m temperature", "温度", "озон 🌍", "é", 'a"b', "it's", "back\\slash"),
    *("*/ <b>{{x}}</b> ! & %s ??/", "line\nbreak", "x" * 200 + "1", "x" * 200 + "2", "温" * 85),
]


def reference_checks(release, project, **expectation):
    programs = (release.folder / "examples" / f"reference_{name}" for name in ("c", "fortran"))
    return [release.execute(program, cwd=project, **expectation) for program in programs]


def first_calls(release, project):
    return [
        release.program(project, "examples/first_call.c"),
        release.program(project, "src/zoo_indices.f90", "examples/first_call.f90"),
    ]


def test_ctest_passes(release):
    printed = release.execute("ctest", "--test-dir", release.folder)
    assert "0 tests failed out of 5" in printed
    assert "box_model" in printed


@pytest.mark.parametrize("model", PUBLISHED)
def test_every_published_model_matches_its_reference(release, cli, model):
    cli("embed", model, "--out", "project")
    reference_checks(release, "project")


def test_a_run_and_a_file_without_guards_match_theirs(release, cli, forest_run, toys):
    for model in (forest_run, toys / "unguarded.onnx"):
        cli("embed", model, "--out", model.stem)
        reference_checks(release, model.stem)


def test_the_reference_check_fails_for_another_model(release, cli, toys):
    cli("embed", toys / "rows.onnx", "--out", "project")
    shutil.copy(toys / "maps.onnx", "project/model.onnx")
    assert all("must be maps" in s for s in reference_checks(release, "project", succeeds=False))
    cli("embed", "radiation-mlp", "--out", "project", "--overwrite")
    lines = Path("project/reference.txt").read_text().splitlines()
    lines[1] = "500 " * len(lines[1].split())
    Path("project/reference.txt").write_text("\n".join(lines))
    assert all("outputs differ" in s for s in reference_checks(release, "project", succeeds=False))


def test_the_box_model_follows_python_and_no_other_emulator(release, cli):
    program = release.folder / "examples" / "box_model"
    cli("embed", "chemistry-forest", "--out", "project")
    release.execute(program, cwd="project")
    shutil.copy(release.folder.parent / "model.onnx", "project")
    assert "differs from Python" in release.execute(program, cwd="project", succeeds=False)


def test_the_column_driver_follows_python_and_no_other_emulator(release, cli):
    cli("embed", "radiation-best", "--out", "best")
    cli("embed", "radiation-mlp", "--out", "mlp")
    program = release.program("best", "examples/column_driver.f90", flags="-fopenmp")
    release.execute(program, cwd="best")
    release.execute(program, cwd="mlp")
    shutil.copy("mlp/model.onnx", "best")
    assert "differs from Python" in release.execute(program, cwd="best", succeeds=False)


def test_index_constants_give_pythons_answer_and_refuse_a_swapped_file(release, cli, toy):
    inputs = (
        Variable("t", "K", size=3, dimension="layer", mean=[1.0, 2.0, 3.0]),
        Variable("q", mean=[7.0]),
    )
    model = zoo.load(toy("own.onnx", guards=False, inputs=inputs, layout="grid"))
    expected = model.predict(np.array([1, 2, 3, 7]).reshape(1, 4, 1, 1))[0, 0, 0, 0]
    cli("embed", "own.onnx", "--out", "project")
    programs = first_calls(release, "project")
    for program in programs:
        assert float(release.execute(program, cwd="project").split()[1]) == pytest.approx(expected)
    toy("project/model.onnx", guards=False, inputs=inputs[::-1], layout="grid")
    for program in programs:
        assert "input 'q' is elsewhere" in release.execute(program, cwd="project", succeeds=False)


def test_any_name_stays_text(release, cli, toy):
    variables = tuple(Variable(name, units=name) for name in AWKWARD_NAMES)
    toy("own.onnx", guards=False, inputs=variables, outputs=variables[::-1])
    cli("embed", "own.onnx", "--out", "project")
    for program in first_calls(release, "project"):
        release.execute(program, cwd="project")


def test_identifiers_are_readable_and_distinct():
    names = ["NO", "no", "no_2", "2m T", "é", "温度"]
    assert stems(names) == ["no", "no_3", "no_2", "2m_t", "e", "variable6"]


def test_a_name_that_fortran_cannot_hold_is_refused(cli, toy):
    toy("own.onnx", guards=False, inputs=(Variable("x" * 257),))
    assert "256 bytes" in cli.refuses("embed", "own.onnx", "--out", "project")
    assert not Path("project").exists()


def test_a_users_files_are_kept(cli, toys, forest_run):
    embed = "embed", toys / "rows.onnx", "--out"
    Path("host").mkdir()
    for name in ("CMakeLists.txt", "notes.txt"):
        Path("host", name).write_text("mine")
    assert re.search("CMakeLists.txt.*--overwrite", cli.refuses(*embed, "host"))
    assert [path.read_text() for path in Path("host").iterdir()] == ["mine", "mine"]
    cli(*embed, "host", "--overwrite")
    cli(*embed, "host")  # nothing differs now
    assert Path("host/notes.txt").read_text() == "mine"
    assert "is a file" in cli.refuses(*embed, "host/notes.txt")
    assert "own folder" in cli.refuses(*embed, forest_run, "--overwrite")


def test_embedding_imports_no_heavy_library(release):
    program = (
        "import sys; from zoo.cli.main import main\n"
        "for name in sys.argv[1:]: assert main(['embed', name, '--out', name]) == 0\n"
        "print(*sys.modules)"
    )
    printed = release.execute(sys.executable, "-c", program, "chemistry-mlp", "radiation-mlp")
    assert not set(printed.split()) & {"torch", "sklearn", "hydra", "climt", "musica", "xarray"}


def test_c_fortran_and_the_manual_agree_on_the_statuses(statuses):
    package = Path(zoo.embed.__file__).parent
    fortran = (package / "sources" / "src" / "atmos_zoo.f90").read_text()
    manual = (package.parents[1] / "docs" / "embedding.md").read_text()
    for number, name in statuses.items():
        assert re.search(rf"zoo_{name.lower()} = {number}\b", fortran)
        assert f"| {number} | `ZOO_{name}` |" in manual
