"""The Fortran module, under the sanitizers, in a host that traps floating-point exceptions."""

from pathlib import Path

import numpy as np
import pytest

import zoo

CELLS = 11
HOST_PLACES = [5, 4, 3, 6, 0]  # of the model's inputs, in probe.f90's mapped arrays


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def as_the_host_keeps(outputs):
    """A feature left alone, then the first three upside down."""
    return np.concatenate([np.full_like(outputs[:, :1], -1), outputs[:, 2::-1]], axis=1)


@pytest.fixture(scope="module")
def found(sanitized, answers):
    return answers(sanitized / "probe_fortran")


@pytest.fixture(scope="module")
def model(toys):
    return zoo.load(toys / "rows.onnx")


def assert_gave(answer, *arrays, status="OK"):
    assert answer.status == status
    np.testing.assert_allclose(answer.values, np.concatenate(arrays, axis=None), rtol=1e-5)


@pytest.mark.parametrize(
    "way",
    [
        *("plain", "real64", "strided", "transposed back", "threads", "buffer"),
        *("after its clone", "after its original", "component"),
    ],
)
def test_every_way_of_calling_gives_pythons_answer(found, model, way):
    assert_gave(found[way], model.predict(counting(CELLS, 5)))


def test_flags_come_back_and_strides_touch_nothing_else(found, model):
    flags = model.run(counting(CELLS, 5))[1]
    assert 0 < flags.sum() < CELLS
    assert_gave(found["flags"], flags)
    assert set(found["between the strides"].values) == {-1}


def test_nan_spoils_only_its_own_cell(found, model):
    x = counting(CELLS, 5)
    x[5, 1] = np.nan
    assert_gave(found["nan"], *model.run(x), status="NOT_FINITE")


def test_a_mapping_gathers_flips_and_scatters(found, model, toys):
    assert_gave(found["mapping"], np.add(HOST_PLACES, 1), [4, 3, 2, 0])
    rows = model.predict(counting(CELLS, 7)[:, HOST_PLACES])
    maps, flags = zoo.load(toys / "maps.onnx").run(counting(3, 7, 2, 3)[:, HOST_PLACES])
    for precision in ("", " real64"):
        assert_gave(found[f"mapped{precision}"], as_the_host_keeps(rows))
        assert_gave(found[f"maps{precision}"], as_the_host_keeps(maps), flags)


@pytest.mark.parametrize(
    ("label", "status", "words"),
    [
        ("transposed", "WRONG_SHAPE", "look transposed"),
        ("short outputs", "WRONG_SHAPE", "11 cells, and the outputs 10"),
        ("long flags", "WRONG_SHAPE", "out_of_range"),
        ("maps for rows", "WRONG_SHAPE", "must be rows"),
        ("rows for maps", "WRONG_SHAPE", "must be maps"),
        ("narrow maps", "WRONG_SHAPE", "2 lon by 2 lat"),
        ("zero rows", "OK", ""),
        ("beyond real32", "NOT_FINITE", "infinity"),
        ("wrong units", "WRONG_UNITS", "'NO' is in 'ppb'"),
        ("no variables", "WRONG_NAMES", "'t'; 'NO'; 'j'"),
        ("unmade mapping", "BAD_ARGUMENT", "zoo_map"),
        ("edited mapping", "BAD_ARGUMENT", "zoo_map"),
        ("another model's mapping", "BAD_ARGUMENT", "zoo_map"),
        ("absent", "NO_FILE", "Cannot"),
        ("half a buffer", "CORRUPT_FILE", "cut off"),
        ("cuda", "NO_CUDA", "Use the CPU"),
        ("after a failed load", "BAD_ARGUMENT", ""),
        ("finalised", "BAD_ARGUMENT", ""),
        ("freed through a copy", "BAD_ARGUMENT", ""),
    ],
)
def test_each_mistake_has_its_status(found, label, status, words):
    assert found[label].status == status
    assert words in found[label].detail


def test_a_hundred_thousand_calls_do_not_grow_memory(release, answers):
    Path("include").mkdir()
    program = release.program(".", Path(__file__).with_name("host") / "probe.f90")
    gained = answers(program, "repeat")["pages gained"]
    assert gained.status == "OK"
    assert gained.values < 64  # the smallest leak, once a call, would be 780 pages of 4 KiB
