"""The C library, under the address and undefined-behaviour sanitizers."""

import json
import shutil
from pathlib import Path

import onnx
import pytest

from zoo.core.schemas.model_metadata import FORMAT, METADATA_KEY
from zoo.core.signature import Variable
from zoo.core.units import get_unit_conversion

UNSTATED, SURFACE_FIRST, TOP_FIRST = range(3)
T, NO, J = ("t", "K", 3), ("NO", "mol mol-1", 1), ("j", "s-1", 0)
HEATING, FLUX = ("heating", "K day-1", 3), ("flux", "W m-2", 1)


def host(
    inputs=(T, NO, J), outputs=(HEATING, FLUX), step=600, order=SURFACE_FIRST, file="rows.onnx"
):
    sides = [word for side in (inputs, outputs) for word in (len(side), *sum(side, ()))]
    return [file, step, order, *sides]


@pytest.fixture
def mapped(sanitized, answers):
    def of(hosts):
        words = [word for label, described in hosts.items() for word in (label, *described)]
        return answers(sanitized / "probe_c", "map", *words)

    return of


@pytest.fixture
def loaded(sanitized, answers, toys):
    def with_metadata(texts):
        model, paths = onnx.load(toys / "rows.onnx"), []
        for number, text in enumerate(texts):
            onnx.helper.set_model_props(model, {} if text is None else {METADATA_KEY: text})
            paths.append(Path(f"{number}.onnx").absolute())
            onnx.save(model, paths[-1])
        return [answer.status for answer in answers(sanitized / "probe_c", "load", *paths).values()]

    return with_metadata


@pytest.fixture
def metadata(toys):
    return json.loads(onnx.load(toys / "rows.onnx").metadata_props[0].value)


def test_missing_and_corrupt_files(sanitized, answers, toys, tmp_path):
    whole = (toys / "rows.onnx").read_bytes()
    for name, content in {"empty": b"", "half": whole[:300], "page": b"<html>404</html>"}.items():
        Path(name).write_bytes(content)
    shutil.copy(toys / "rows.onnx", "模型.onnx")
    expected = {"absent": "NO_FILE", ".": "NO_FILE", "x" * 3000: "NO_FILE", "模型.onnx": "OK"}
    expected |= dict.fromkeys(("empty", "half", "page"), "CORRUPT_FILE")
    found = answers(sanitized / "probe_c", "load", *(tmp_path / name for name in expected))
    assert [answer.status for answer in found.values()] == list(expected.values())
    assert all(str(tmp_path) in a.detail for a in found.values() if a.status != "OK")


def test_damaged_metadata(loaded, metadata):
    changes = [
        *({"inputs": inputs} for inputs in ([], 5, [{}], [{"name": 1}], metadata["inputs"][1:])),
        *({"outputs": [{"name": "y", "size": size}]} for size in (0, -4, 4.5, 1e300, "4", 5)),
        *({"layout": "grid"}, {"rows_per_call": 0}, {"format_version": None}),
    ]
    whole = json.dumps(metadata | {"data": '\\"\N{EARTH GLOBE AMERICAS}'})
    texts = [None, "[]", "[" * 100_000, whole + "}", *(json.dumps(metadata | c) for c in changes)]
    escapes = whole.index('"data"')
    texts += [whole[:end] for end in (*range(0, len(whole), 41), *range(escapes, escapes + 28))]
    assert set(loaded(texts)) == {"BAD_METADATA"}


def test_unknown_keys_are_skipped_and_a_later_format_is_refused(loaded, metadata):
    decoys = {"device": {"inputs": [[], {}, -1.5e-3, None, True, '"}]\\'], "format_version": 9}}
    metadata["inputs"][0] = decoys | metadata["inputs"][0]
    texts = (
        json.dumps(decoys | metadata, indent=1),
        json.dumps({"format_version": FORMAT.version + 1}),
    )
    assert loaded(texts) == ["OK", "NEWER_FORMAT"]


def test_a_host_gets_its_mapping(mapped, toy):
    days = Variable("t", "K", size=3, dimension="day_offset"), Variable("NO"), Variable("j")
    found = mapped(
        {
            "same": host(),
            "own": host([J, ("spare", "", 2), T, NO], [FLUX, ("", "", 1)]),
            "top first": host(order=TOP_FIRST),
            "days": host(order=TOP_FIRST, file=toy("d.onnx", guards=False, inputs=days).absolute()),
            "more": host([T, NO, J, ("spare", "", 1)]),
            "no facts": host(step=1, order=UNSTATED, file="unguarded.onnx"),
        }
    )
    assert found["own"].values.tolist() == [3, 4, 5, 6, 0, -1, -1, -1, 0]
    assert found["top first"].values.tolist() == [2, 1, 0, 3, 4, 2, 1, 0, 3]
    assert found["days"].values.tolist() == [0, 1, 2, 3, 4, 2, 1, 0, 3]
    assert found["check same"].status == found["check no facts"].status == "OK"
    assert {found[f"check {name}"].status for name in ("own", "top first", "more")} == {
        "WRONG_ORDER"
    }


def test_a_host_learns_what_differs(mapped):
    lower_no, ppb, tall = ("no", "mol mol-1", 1), ("NO", "ppb", 1), ("t", "K", 72)
    cases = {
        "missing": (host([T, lower_no]), "WRONG_NAMES", "'NO' (it has 'no'); 'j'."),
        "twice": (host([T, NO, J, NO]), "WRONG_NAMES", "twice: input 'NO'"),
        "many": (host(outputs=[(f"y{n}", "", 1) for n in range(20)]), "WRONG_NAMES", "12 more"),
        "units": (
            host([T, ppb, J]),
            "WRONG_UNITS",
            "'NO' is in 'ppb', not the model's 'mol mol-1'",
        ),
        "output units": (host(outputs=[("heating", "K/s", 3)]), "WRONG_UNITS", "output 'heating'"),
        "levels": (host([tall, NO, J]), "WRONG_LEVELS", "'t' has 72, not the model's 3"),
        "no order": (host(order=UNSTATED), "WRONG_LEVELS", "state the host's"),
        "unknown order": (host(file="unguarded.onnx"), "WRONG_LEVELS", "the model states none"),
        "step": (host(step=1200), "WRONG_TIME_STEP", "600 s, and the host's is 1200 s"),
        "nan step": (host(step="nan"), "WRONG_TIME_STEP", "nan"),
        "no step": (host(step=0), "WRONG_TIME_STEP", "states none"),
        "negative": (host([("t", "K", -3)]), "BAD_ARGUMENT", "count of levels"),
    }
    hosts = {label: case[0] for label, case in cases.items()}
    found = mapped(hosts | {"all": host([tall, ppb], step=1)})
    for label, (_, status, words) in cases.items():
        assert (found[label].status, words in found[label].detail) == (status, True), found[label]
    assert all(words in found["all"].detail for words in ("'j'", "'ppb'", "72", "600 s"))


def test_spellings_pass_only_where_python_converts_nothing(mapped, toy):
    same = {
        "mol mol-1": ["mol/mol", " mol / mol ", "mol mol**-1", "mol mol^-1", "mol mol-1 dry"],
        "W m-2": ["W/m2", "W/m^2", "W m**-2", "W/m**2"],
        "s-1": ["1/s", "s**-1"],
        "kg m-2 s-1": ["kg/m2/s"],
        "1e15 molecules cm-2": ["1e15 molecules/cm2"],
    }
    different = {
        "mol mol-1": ["kg/kg", "1", "", "nmol/mol", "mol mol", "mol/mol-1", "/" * 127, "m" * 999],
        "W m-2": ["W m2", "W/m", "w/m2", "mW/m2", "W/m-2", "W/cm2"],
        "s-1": ["s", "10/s", "1/s2"],
        "kg m-2 s-1": ["kg/m2 s"],
        "1e15 molecules cm-2": ["molecules/cm2", "1e16 molecules/cm2", "1e-15 molecules/cm2"],
    }
    hosts, expected = {}, {}
    for number, units in enumerate(same):
        file = toy(f"{number}.onnx", guards=False, inputs=(Variable("x", units),)).absolute()
        assert {get_unit_conversion(spelling, units, "x") for spelling in same[units]} == {(1, 0)}
        for spelling in same[units] + different[units]:
            hosts[f"{units}: {spelling}"] = host([("x", spelling, 1)], file=file)
            expected[f"{units}: {spelling}"] = "OK" if spelling in same[units] else "WRONG_UNITS"
    found = mapped(hosts)
    assert {label: found[label].status for label in hosts} == expected


def test_each_misuse_has_its_status(sanitized, answers):
    found = answers(sanitized / "probe_c", "misuse")
    missing = ("no path", "no bytes", "no host", "no name", "no model", "no inputs", "no mapping")
    assert {label: answer.status for label, answer in found.items()} == {
        **dict.fromkeys(("threads", "one array", *missing), "BAD_ARGUMENT"),
        **dict.fromkeys(("nan", "unguarded infinity"), "NOT_FINITE"),
        **dict.fromkeys(("zero rows", "unguarded"), "OK"),
        "cuda": "NO_CUDA",
        "transposed": "WRONG_SHAPE",
    }
    assert all(bool(answer.detail) == (answer.status != "OK") for answer in found.values())
