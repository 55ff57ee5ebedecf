"""Predictions and scores in small pieces equal those of the whole data."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.data import converted, files, joining, lazy, limits, netcdf, tabular
from zoo.workflows import output


@pytest.fixture
def small_limits(monkeypatch):
    """So that 2,400 rows take the routes of a large file."""
    monkeypatch.setattr(files, "ROWS_PER_PIECE", 250)
    monkeypatch.setattr(lazy, "LARGE_CHUNK", 100)
    monkeypatch.setattr(tabular, "VALUES_PER_FRAME", 3000)
    monkeypatch.setattr(converted, "BYTES_IN_MEMORY", 0)
    for module in (lazy, joining, output):
        monkeypatch.setattr(module, "LONG", 100)


@pytest.fixture
def record(air):
    """Along one long dimension, with text of several kinds."""
    count = air.t.size
    return xr.Dataset(
        {n: ("time", air[n].values.ravel(), air[n].attrs) for n in ("t", "no2", "o3", "pan")},
        {
            "time": pd.date_range("2020-01-01", periods=count, freq="90min"),
            "site": ("time", np.resize(["0101", "Köln", "", "東京"], count)),
            "note": ("time", np.resize(["", "long " * 20 + "end"], count)),
            "height": ("time", np.arange(count) / 4),
        },
    )


def chunked(*chunks):
    return {name: {"zlib": True, "chunksizes": chunks} for name in ("t", "no2", "o3", "pan")}


def save(kind, record, air):
    """The files' pattern, and what they hold."""
    match kind:
        case "plain":
            record.to_netcdf("in.nc")
        case "compressed":
            record.to_netcdf("in.nc", encoding=chunked(700))
        case "across":
            air.to_netcdf("in.nc", encoding=chunked(30, 2, 3, 2))
            return "in.nc", air
        case "zarr":
            record.chunk(700).to_zarr("in.zarr", consolidated=False)
        case "joined":
            record.isel(time=slice(1001)).to_netcdf("in.b.nc")
            record.isel(time=slice(1001, None)).to_netcdf("in.a.nc")
        case "parquet":
            record.to_dataframe().to_parquet("in.parquet", row_group_size=700)
            return "in.*", record.rename_dims(time="row").drop_indexes("time")
    return "in.*", record


@pytest.mark.filterwarnings("ignore:.*Zarr V3 specification")
@pytest.mark.parametrize("kind", ["plain", "compressed", "across", "zarr", "joined", "parquet"])
def test_pieces_give_the_whole_datas_prediction(kind, forest_run, record, air, cli, small_limits):
    pattern, whole = save(kind, record, air)
    cli("predict", forest_run, pattern, "--out", "out.nc", "threads=1")
    xr.testing.assert_equal(
        xr.load_dataset("out.nc"), zoo.load(forest_run, threads=1).predict(whole)
    )


def test_pieces_give_the_whole_datas_scores(forest_run, air, cli, monkeypatch):
    save("across", None, air)
    cli("evaluate", forest_run, "in.nc", "--out", "whole")
    monkeypatch.setattr(files, "ROWS_PER_PIECE", 250)
    cli("evaluate", forest_run, "in.nc", "--out", "pieces")
    assert cli.metrics("pieces") == pytest.approx(cli.metrics("whole"), rel=1e-9, abs=0)


def test_nothing_long_is_loaded_and_each_chunk_is_read_once(record, small_limits, monkeypatch):
    save("compressed", record, None)
    assert not any(v._in_memory for v in files.open_files(["in.nc"], ["t"]).variables.values())
    reads, kept = [], lazy.Spilled
    monkeypatch.setattr(lazy, "Spilled", lambda *given: reads.append(given[0]) or kept(*given))
    t = netcdf.open_netcdf(Path("in.nc"), streamed=True).variables["t"]
    found = [t[piece].values for piece in files.slices_of(t.sizes, [t])]
    np.testing.assert_array_equal(np.concatenate(found), record.t)
    assert len(reads) == 4


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=4))
def test_pieces_hold_each_row_once_however_it_is_stored(axes):
    sizes, chunks = (dict(zip("abcd", values, strict=False)) for values in zip(*axes, strict=True))
    seen = xr.Variable(sizes, np.zeros(list(sizes.values())), None, {"preferred_chunks": chunks})
    for piece in files.slices_of(sizes, [seen], columns=files.VALUES_PER_PIECE // 20):
        assert seen[piece].size <= 20
        seen[piece] += 1
    assert (seen == 1).all()


def test_a_cluster_gives_the_same_prediction_and_scores(forest_run, air_file, cli, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(files, "ROWS_PER_PIECE", 250)
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        places = {"here": [], "there": [f"cluster={cluster.scheduler_address}"]}
        for (command, suffix), name in itertools.product(
            [("predict", ".nc"), ("evaluate", "")], places
        ):
            cli(command, forest_run, air_file, "--out", name + suffix, *places[name])
        done = {key.partition("-")[0] for key, *_ in cluster.scheduler.transition_log}
    assert "on_worker" in done
    xr.testing.assert_identical(xr.load_dataset("here.nc"), xr.load_dataset("there.nc"))
    assert cli.metrics("here") == cli.metrics("there")


@pytest.mark.filterwarnings("ignore:.*Zarr V3 specification")
@pytest.mark.parametrize("name", ["in.nc", "in.zarr", "in.parquet", "in.csv", "in.csv.gz"])
def test_damage_in_the_middle_names_the_file(name, forest_run, record, cli, small_limits):
    record, path = record[["t", "no2"]].reset_coords(drop=True), Path(name)
    if name == "in.nc":
        encoding = {n: {"zlib": True, "chunksizes": [1200]} for n in record}
        record.drop_vars("time").to_netcdf(name, encoding=encoding)
        damaged = range(path.stat().st_size - 3000, path.stat().st_size - 2500)
    elif name == "in.zarr":
        record.chunk(300).to_zarr(name, consolidated=False)
        path, damaged = path / "t/c/5", range(500)
    else:
        frame = record.to_dataframe()
        frame.to_csv(name) if "csv" in name else frame.to_parquet(name, row_group_size=300)
        damaged = range(path.stat().st_size // 2, path.stat().st_size // 2 + 5000)
    with path.open("r+b") as file:
        file.seek(damaged.start)
        file.write(bytes(len(damaged)))
    message = cli.refuses("predict", forest_run, name, "--out", "out/out.nc")
    assert name in message
    assert "damaged" in message
    assert not list(Path().glob("out/*"))


def test_a_prediction_that_cannot_fit_is_refused_at_once(forest_run, air_file, cli, monkeypatch):
    monkeypatch.setattr(limits, "free_bytes", lambda _: 1000)
    assert "too full" in cli.refuses("predict", forest_run, air_file, "--out", "out.nc")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_disk_that_fills_up_is_named(forest_run, air_file):
    limited = (
        "import resource, sys; from zoo.cli.main import main; sys.dont_write_bytecode = True; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); sys.exit(main())"
    )
    words = ["predict", forest_run, air_file, "--out", "out/out.nc"]
    done = subprocess.run(
        [sys.executable, "-c", limited, *words], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "the disk is full" in done.stderr
    assert not list(Path("out").iterdir())
