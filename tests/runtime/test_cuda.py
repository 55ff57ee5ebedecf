"""These need a GPU, and skip without one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import zoo
from zoo.catalog.reference import get_reference
from zoo.catalog.registry import list_published_models

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("name", [name for name in list_published_models() if "int8" not in name])
def test_published_models_pass_their_reference_check(name, cli):
    reference = get_reference(zoo.load(name))
    if "forest" in name:
        cli("export", name, "device=cuda", "--out", name := "tensors.onnx")
    outputs, flags = zoo.load(name, device="cuda").run(reference.inputs)
    assert reference.compute_error(outputs) <= 1
    np.testing.assert_array_equal(flags, reference.out_of_range)


def test_arrays_on_the_gpu_are_used_where_they_lie():
    model = zoo.load("chemistry-mlp", device="cuda")
    x = get_reference(model).inputs.copy()
    x[1, 3], x[2, 0] = np.nan, np.inf
    outputs = torch.empty(len(x), 52, device="cuda")
    model.run_into(torch.from_numpy(x).cuda(), outputs)
    np.testing.assert_array_equal(outputs.cpu().numpy(), model.predict(x))
    assert outputs[1:3].isnan().all()


def test_training_and_timing(table, cli):
    cli(*table, "model=mlp", "device=cuda", "out=run")
    assert cli.metrics("run")["test/o3/r2"] > 0.9
    cli("bench", "run", "--device", "cuda", "--seconds", "0.05", "--out", "gpu.json")
    assert json.loads(Path("gpu.json").read_text())["hardware"]["gpu"]
