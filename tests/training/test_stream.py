import shutil
from pathlib import Path

import dask.array
import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from zoo.cli.main import main
from zoo.core.signature import Variable
from zoo.data import samples as samples_module
from zoo.data.samples import Rows, Samples
from zoo.models.transform import Transform
from zoo.training.batches import Batches, PreparedRows
from zoo.training.learner import Learner
from zoo.training.stream import Stream

NETWORK = "model=mlp", "model.hidden=[16,8]", "recipe.epochs=4"
STREAMED = "recipe.memory_gib=4e-6"  # 268 rows of four columns


class Chunk:
    def __init__(self, numbers):
        self.numbers = numbers.astype(np.float32)[:, None]

    def read(self, split):
        return Rows(np.hstack([self.numbers, self.numbers + 0.5]), -self.numbers)


def numbered(windows, window=1, chunks=3):
    parts = np.array_split(np.arange(windows * window).reshape(-1, window), chunks)
    inputs, targets = (Variable("a", ""), Variable("b", "")), (Variable("c", ""),)
    return Samples(inputs, targets, tuple(Chunk(p.ravel()) for p in parts), "", "", window=window)


def within(samples, room):
    rows = PreparedRows(Transform([], []), samples, "train", None, samples.window, 0)
    return rows.within(room, Path("rows"))


@given(
    st.integers(1, 3000),
    st.integers(1, 4),
    st.integers(1, 2500),
    st.integers(1, 70),
    st.integers(0, 99),
)
def test_every_row_comes_once_an_epoch_in_its_window(windows, window, room, size, seed):
    items = within(numbered(windows, window), room)
    batches = list(items.batches(size, torch.Generator().manual_seed(seed)))
    x, y = (torch.cat(parts) for parts in zip(*batches, strict=True))
    assert all(len(batch[0]) == size for batch in batches[:-1])
    assert torch.equal(x[x[:, 0, 0].argsort(), :, 0].ravel(), torch.arange(windows * window * 1.0))
    assert torch.equal(x[..., 1:], 0.5 - y)
    trained, again = (list(Batches(items, size, lambda: seed)) for _ in range(2))
    assert len(trained) == max(1, windows // size)
    assert all(torch.equal(a[0], b[0]) for a, b in zip(trained, again, strict=True))


def test_every_batch_of_sorted_rows_is_like_the_whole():
    stream = within(numbered(205_000), 5120)
    assert isinstance(stream, Stream)
    means = torch.stack([x.mean() for x, _ in Batches(stream, 256, lambda: 0)]) / 205_000
    assert (means - 0.5).abs().max() < 0.1
    assert means.std() < 1.5 * (12 * 256) ** -0.5  # a perfect shuffle's


@given(st.integers(1, 900), st.integers(1, 3), st.integers(1, 2000), st.integers(0, 99))
def test_a_draw_takes_whole_windows_from_every_stratum(windows, window, most, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples_module, "WINDOWS_PER_STRATUM", 100)
        patch.setattr(samples_module, "VALUES_PER_BLOCK", 200)
        rows = numbered(windows, window).draw("train", most, seed).x[:, 0].reshape(-1, window)
    assert len(rows) == min(windows, max(1, most // window))
    assert (np.diff(rows.ravel()) > 0).all()
    assert (rows % window == np.arange(window)).all()
    assert abs((rows[:, 0] < 100 * window).sum() - len(rows) * min(1, 100 / windows)) <= 1


def test_a_file_sorted_by_its_input_is_learnt_and_resumed(cli, monkeypatch):
    a, b = np.linspace(-2, 2, 6000), np.random.default_rng(0).normal(size=6000)
    fields = {"a": a, "b": b, "c": np.sin(2 * a) + b}
    xr.Dataset({name: ("row", values) for name, values in fields.items()}).to_netcdf("sorted.nc")
    data = "data.path=sorted.nc", "data.inputs=[a,b]", "data.targets=[c]"
    recipe = STREAMED, "recipe.learning_rate=0.02", "recipe.epochs=10"
    command = "train", "experiment=table", *data, *NETWORK, *recipe
    cli(*command, "out=unbroken")
    assert cli.metrics("unbroken")["train/rows"] == 4200
    assert cli.metrics("unbroken")["test/c/r2"] > 0.99
    step = Learner.training_step

    def interrupted(self, batch):
        assert list(Path("broken").rglob("streamed-rows"))
        if self.global_step == 95:
            raise OSError("No space left on device")
        return step(self, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "training_step", interrupted)
        assert main([*command, "out=broken"]) == 2
    cli(*command, "out=broken")
    assert Path("broken/model.onnx").read_bytes() == Path("unbroken/model.onnx").read_bytes()
    assert not list(Path().rglob("streamed-rows"))


def test_a_disk_that_is_too_small_is_named(table, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    Path("cache").mkdir()
    usage, free = shutil.disk_usage("."), {"cache": 1000}
    monkeypatch.setattr(
        shutil, "disk_usage", lambda folder: usage._replace(free=free.get(folder.name, 1000))
    )
    assert "set ZOO_CACHE" in cli.refuses(*table, *NETWORK, STREAMED)
    free["cache"] = 10**9
    assert "or set recipe.max_rows" in cli.refuses(*table, *NETWORK, STREAMED)


def test_a_stored_chunk_too_large_to_read_is_refused(cli):
    huge = xr.Dataset({name: ("row", dask.array.zeros(2**29, chunks=-1)) for name in "ab"})
    huge.to_zarr("huge.zarr", compute=False, consolidated=False)
    data = "data.path=huge.zarr", "data.inputs=[a]", "data.targets=[b]"
    assert "chunks of 4 GiB" in cli.refuses("train", "experiment=table", *data)
