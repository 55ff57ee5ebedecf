from pathlib import Path

import numpy as np
import pytest
import torch

from zoo.cli.main import main
from zoo.models.mlp import MLP
from zoo.models.transform import Physical, Transform
from zoo.training import learner, precision
from zoo.training.learner import Learner
from zoo.training.recipe import Recipe

NETWORK = "model=mlp", "model.hidden=[16,8]", "recipe.epochs=4"


def checkpoint(run, name):
    return torch.load(next(Path(run).glob(f"checkpoints/*/{name}.ckpt")), weights_only=True)


@pytest.mark.parametrize("recipe", ["soap", "adam", "sgd"])
def test_a_resumed_run_equals_an_unbroken_one(recipe, table, cli, monkeypatch):
    monkeypatch.setattr(precision, "_WORTH_CONVERTING", 0)  # so that Adam tries bfloat16
    command = [*table, *NETWORK, f"recipe={recipe}", "recipe.average_last=0.8"]
    cli(*command, "out=unbroken")
    step, epochs = Learner.training_step, []

    def interrupted(self, batch):
        if self.current_epoch == 2 and not Path("resumed").exists():
            raise OSError("No space left on device")
        epochs.append(self.current_epoch)
        return step(self, batch)

    monkeypatch.setattr(Learner, "training_step", interrupted)
    assert main([*command, "out=broken"]) == 2
    assert not Path("broken/model.onnx").exists()
    assert "unfinished run with other settings" in cli.refuses(*command, "seed=5", "out=broken")
    Path("resumed").touch()
    epochs.clear()
    cli(*command, "out=broken")
    assert set(epochs) == {2, 3}
    assert Path("broken/model.onnx").read_bytes() == Path("unbroken/model.onnx").read_bytes()


def test_the_file_holds_the_best_averaged_weights(table, cli):
    cli(*table, *NETWORK, "recipe=sgd", "recipe.average_last=1", "data.targets=[o3]", "out=run")
    best = checkpoint("run", "best")
    name = "model.network.0.weight"
    assert not torch.equal(best["state_dict"][name], best["current_model_state"][name])
    spread = best["state_dict"]["model.transform.target_scaling.spread"].item()
    lowest_loss = np.min(checkpoint("run", "last")["history"], axis=0)[1]
    scored = (cli.metrics("run")["validation/o3/rmse"] / spread) ** 2
    assert scored == pytest.approx(lowest_loss, rel=1e-3)
    assert "validation_loss" in next(Path("run/logs/csv").rglob("metrics.csv")).read_text()
    assert list(Path("run/logs/tensorboard").rglob("events.*"))


def test_early_stopping_keeps_the_best_epoch(air, cli):
    noise = np.random.default_rng(0).normal(size=air.t.shape)
    air.assign(o3=air.o3.copy(data=noise)).to_netcdf("noise.nc")
    data = "data.path=noise.nc", "data.inputs=[t,no2]", "data.targets=[o3]"
    cli("train", "experiment=table", *data, "model=mlp", "recipe.patience=2", "out=run")
    losses = np.array(checkpoint("run", "last")["history"])[:, 1]
    assert len(losses) == losses.argmin() + 3 < 40
    assert checkpoint("run", "best")["epoch"] == losses.argmin()


def test_divergence_names_the_remedy(table, cli):
    message = cli.refuses(*table, *NETWORK, "recipe=sgd", "recipe.learning_rate=1e6")
    assert "Lower recipe.learning_rate" in message


@pytest.mark.parametrize(
    ("settings", "rows", "error", "expected"),
    [
        ({"optimizer": "adam"}, 512, 1.0, torch.bfloat16),
        ({"optimizer": "adam"}, 512, 1e-4, torch.float32),  # less than bfloat16's rounding
        ({"optimizer": "adam"}, 16, 1.0, torch.float32),
        ({"optimizer": "adam", "precision": "float32"}, 512, 1.0, torch.float32),
        ({"optimizer": "soap"}, 512, 1.0, torch.float32),
    ],
)
def test_wide_layers_take_bfloat16_while_the_loss_hides_it(
    settings, rows, error, expected, monkeypatch
):
    monkeypatch.setattr(learner, "has_bfloat16", lambda _: True)
    torch.manual_seed(0)
    network, x = MLP(hidden=[200]).build(150, 7), torch.randn(rows, 1, 150)
    y = network(x).detach() + error * torch.randn(rows, 1, 7)
    used, saved = [], {}
    network.register_forward_hook(lambda _, __, output: used.append(output.dtype))
    first, resumed = (
        Learner(Physical(Transform([], []), network), Recipe(**settings)) for _ in range(2)
    )
    first.training_step((x, y))
    assert used[-1] == expected
    first.on_save_checkpoint(saved)
    resumed.on_load_checkpoint(saved)
    resumed.training_step((x, y + 1))
    assert used[-1] == expected
