import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
import xarray as xr

NETWORK = "model=mlp", "model.hidden=[16,8]", "recipe.batch_size=33"


def histories(run):
    files = sorted(Path(run).glob("checkpoints/*/last.ckpt"))
    return np.vstack([torch.load(file, weights_only=True)["history"] for file in files])


def start(*words, **environment):
    return subprocess.Popen([sys.executable, "-m", "zoo", *words], env=os.environ | environment)


def test_two_nodes_follow_one_process_through_rounds(table, cli):
    command = *table, *NETWORK, "recipe=sgd", "recipe.epochs=3", "rounds=[{optimizer:adam}]"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(spare.getsockname()[1])}
    meeting |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    meeting |= {"SLURM_STEP_NUM_TASKS": "2", "OMP_NUM_THREADS": "1"}
    nodes = [start(*command, "nodes=2", f"out=node{n}", SLURM_PROCID=n, **meeting) for n in "01"]
    try:
        cli(*command, "out=one")
        assert [node.wait(300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()
    np.testing.assert_allclose(histories("node0"), histories("one"), rtol=1e-3)
    assert not Path("node1").exists()


def test_two_devices_share_maps_with_gaps_even_when_one_has_none(cli):
    rng, dims = np.random.default_rng(0), ("time", "lat", "lon")
    t = rng.normal(size=(20, 5, 7))
    no2 = np.where(rng.random(t.shape) < rng.random((20, 1, 1)) * 0.9, np.nan, 2 * t)
    coords = {"time": pd.date_range("2021", periods=20), "lat": range(5), "lon": range(7)}
    xr.Dataset({"t": (dims, t), "no2": (dims, no2)}, coords).to_netcdf("maps.nc")
    data = "data.path=maps.nc", "data.inputs=[t]", "data.targets=[no2]", "data.maps=none"
    recipe = "recipe=sgd", "recipe.epochs=2", "recipe.precision=float32"  # three maps validate
    command = "train", "experiment=grid", *data, *recipe, "model.hidden=[4,4]"
    cli(*command, "out=one")
    cli(*command, "devices=2", "out=two")
    np.testing.assert_allclose(histories("two"), histories("one"), rtol=1e-4)


def test_a_terminated_team_ends_whole_and_resumes_exactly(table, cli):
    streamed = "recipe.memory_gib=4e-6", "recipe.average_last=0.9", "recipe.epochs=6"
    command = *table, *NETWORK, *streamed, "devices=2"
    leader = psutil.Popen([sys.executable, "-m", "zoo", *command, "out=broken"])
    while not list(Path("broken").rglob("last.ckpt")):
        assert leader.poll() is None
        time.sleep(0.01)
    team = [leader, *leader.children()]
    sockets = [each for process in team for each in process.net_connections()]
    time.sleep(0.03)
    leader.send_signal(signal.SIGTERM)
    assert leader.wait(60) == 143
    assert not psutil.wait_procs(team[1:], 10)[1]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    cli(*command, "out=broken")
    cli(*command, "out=unbroken")
    assert Path("broken/model.onnx").read_bytes() == Path("unbroken/model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("command", "words", "message"),
    [
        ("train", ["model=forest", "devices=2"], "use cluster="),
        ("train", ["model=mlp", "categories.t=[1,2]", "devices=2"], "use cluster="),
        ("search", ["model=mlp", "devices=2"], "Drop devices and nodes"),
        ("train", ["model=mlp", "nodes=2"], "srun --nodes=2 --ntasks-per-node=1"),
    ],
)
def test_what_a_team_cannot_do_is_refused(command, words, message, table, cli):
    assert message in cli.refuses(command, *table[1:], *words)
