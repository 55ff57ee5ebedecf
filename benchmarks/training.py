"""Race the zoo's training against plain Lightning with a DataLoader, to the same validation loss.

    python benchmarks/training.py --out benchmarks/results/training-MACHINE.json

The networks are the three papers' MLPs and the SRCNN, on synthetic data. All routes start from
the same weights. The plain one has its scaled tensors ready in memory, and neither logs nor saves.
Ours draws and scales its samples, logs, and writes checkpoints, all on the clock.

    zoo             the plain route's optimiser and batches: Adam at 0.001
    float32         the same, as on a processor without bfloat16
    default recipe  not like for like: SOAP, with a decaying rate and the zoo's own batch size
"""

import copy
import logging
import os
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
import xarray as xr
from recording import parser_for, record
from torch.utils.data import DataLoader, Sampler, TensorDataset

from zoo.data.grids.source import Gridded
from zoo.data.table import Table
from zoo.models.maps import Maps
from zoo.models.mlp import MLP
from zoo.models.scaling import Scaled, Standard
from zoo.models.srcnn import SRCNN
from zoo.models.transform import Physical, TransformSettings
from zoo.systems.formaldehyde.synthetic import Air
from zoo.training.networks import Training, epoch_seed, train_network
from zoo.training.recipe import Recipe

DRIVERS = ["t2m", "sun", "isoprene", "lai_hv", "methane"]
ROWS, DAYS, THREADS = 100_000, 140, (1, 2)
RATE = 1e-3
SAME_LOSS = 1.01  # of the plain route's best


@dataclass(frozen=True)
class Case:
    batch: int
    epochs: int
    sizes: tuple[int, ...] = ()  # of an MLP's layers; none for the SRCNN
    activation: str = "relu"


CASES = {
    "193-90-42/500": Case(500, 8, (193, 90, 42), "tanh"),
    "193-90-42/5000": Case(5000, 8, (193, 90, 42), "tanh"),
    "300-256-256-200/512": Case(512, 6, (300, 256, 256, 200)),
    "8-100-50-1/512": Case(512, 8, (8, 100, 50, 1)),
    "srcnn/16": Case(16, 4),
}


class Plain(pl.LightningModule):
    def __init__(self, network, *, gappy):
        super().__init__()
        self.network, self.gappy, self.ends = network, gappy, []

    def loss(self, batch):
        """And the number of values in it."""
        estimate, y = self.network(batch[0]), batch[1]
        if self.gappy:
            known = y.isfinite()
            estimate, y = estimate[known], y[known]
        return torch.nn.functional.mse_loss(estimate, y), y.numel()

    def training_step(self, batch):
        return self.loss(batch)[0]

    def validation_step(self, batch):
        loss, count = self.loss(batch)
        self.log("loss", loss, batch_size=count)

    def on_validation_epoch_end(self):
        self.ends.append((time.perf_counter(), self.trainer.callback_metrics["loss"].item()))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=RATE)


class SameOrder(Sampler):
    """The zoo's shuffling, since the order alone changes the loss after a few epochs."""

    def __init__(self, count, seed):
        self.count, self.seed, self.epoch = count, seed, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return self.count

    def __iter__(self):
        generator = torch.Generator().manual_seed(epoch_seed(self.seed, self.epoch))
        return iter(torch.randperm(self.count, generator=generator).tolist())


def synthetic_rows(features, targets, file):
    """Correlated inputs, and targets that a random network makes of what drives them."""
    rng, drivers = np.random.default_rng(0), min(features, 16)

    def mixed(values, columns):
        weights = rng.normal(size=(values.shape[1], columns)) / values.shape[1] ** 0.5
        noise = rng.standard_normal((ROWS, columns), np.float32)
        return values @ weights.astype(np.float32) + 0.1 * noise

    causes = rng.standard_normal((ROWS, drivers), np.float32)
    x, y = mixed(causes, features), mixed(np.tanh(2 * mixed(causes, 64)), targets)
    columns = {f"x{i}": c for i, c in enumerate(x.T)}, {f"y{i}": c for i, c in enumerate(y.T)}
    xr.Dataset({name: ("row", c) for side in columns for name, c in side.items()}).to_netcdf(file)
    return Table(path=str(file), inputs=list(columns[0]), targets=list(columns[1])).samples()


def synthetic_maps(file):
    rng, dims = np.random.default_rng(0), ("time", "lat", "lon")
    air = Air(np.datetime64("2005-01-01") + np.arange(DAYS), seed=0)
    axes = np.linspace(5, 40, 141), np.linspace(60, 100, 161)
    fields = {name: air.driver(name, *axes) for name in DRIVERS}
    hcho = air.formaldehyde(*axes) + 2e15 * rng.normal(size=fields["t2m"].shape)
    fields["hcho"] = np.where(rng.random(hcho.shape) < 0.4, np.nan, hcho)
    coords = dict(zip(dims, (air.days.astype("datetime64[s]"), *axes), strict=True))
    xr.Dataset({n: (dims, a) for n, a in fields.items()}, coords).to_netcdf(file)
    return Gridded(path=str(file), inputs=DRIVERS, targets="hcho").samples()


def untrained(case, seed, folder):
    """The model, and its samples."""
    file = Path(tempfile.mkdtemp(dir=folder), "data.nc")
    if case.sizes:
        features, *hidden, targets = case.sizes
        samples = synthetic_rows(features, targets, file)
    else:
        samples = synthetic_maps(file)
    x, y = map(torch.from_numpy, samples.draw("train", 10**6))
    torch.manual_seed(seed)
    if case.sizes:
        identity = TransformSettings().build(samples.inputs, samples.targets, x, y)
        network = MLP(hidden=hidden, activation=case.activation).build(features, targets)
        return Physical(Scaled(identity, Standard(x), x, y), network), samples
    transform = Maps(scaling="min_max").build(*samples.described[:2], x, y)
    return Physical(transform, SRCNN().build(len(DRIVERS), 1)), samples


def scaled_tensors(case, transform, samples, split):
    if case.sizes:
        return transform.prepare(*map(torch.from_numpy, samples.draw(split, None)))
    pairs = samples.images[split]
    x, y = (torch.from_numpy(a).movedim(1, -1) for a in pairs.read(np.arange(len(pairs))))
    return [t.movedim(-1, 1).contiguous() for t in transform.prepare(x, y)]


def train_plainly(case, model, samples, seed):
    """The seconds to the end of each epoch, with its validation loss."""
    training, validation = (
        TensorDataset(*scaled_tensors(case, model.transform, samples, split))
        for split in ("train", "validation")
    )
    order = SameOrder(len(training), seed)
    network = model.network if case.sizes else model.network.convolutions
    plain = Plain(copy.deepcopy(network), gappy=not case.sizes)
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    started = time.perf_counter()
    pl.Trainer(accelerator="cpu", max_epochs=case.epochs, num_sanity_val_steps=0, **quiet).fit(
        plain,
        DataLoader(training, case.batch, sampler=order, drop_last=True),
        DataLoader(validation, case.batch),
    )
    return [(end - started, loss) for end, loss in plain.ends]


def train_ours(case, model, samples, seed, recipe, folder):
    """Each time includes the run's ending: its last checkpoint, and loading the best one."""
    ends, folder = [], Path(tempfile.mkdtemp(dir=folder))
    job = Training(
        samples,
        recipe,
        seed,
        folder / "checkpoints",
        folder / "logs",
        None if case.sizes else samples.images,
        on_epoch=lambda _, loss: ends.append((time.perf_counter(), loss)),
    )
    model, started = copy.deepcopy(model), time.perf_counter()
    train_network(model, job)
    ending = time.perf_counter() - ends[-1][0]
    return [(end - started + ending, loss) for end, loss in ends]


def recipes(case):
    same = {"optimizer": "adam", "learning_rate": RATE, "schedule": "constant"}
    same |= {"batch_size": case.batch, "epochs": case.epochs + 1}  # room to reach the plain loss
    routes = {"zoo": Recipe(**same), "float32": Recipe(**same, precision="float32")}
    return routes | ({"default recipe": Recipe(epochs=case.epochs)} if case.sizes else {})


def race(case, model, samples, seed, folder):
    routes = {"plain": train_plainly(case, model, samples, seed)}
    for name, recipe in recipes(case).items():
        routes[name] = train_ours(case, model, samples, seed, recipe, folder)
    goal, results = SAME_LOSS * min(loss for _, loss in routes["plain"]), {}
    for name, epochs in routes.items():
        seconds = next((seconds for seconds, loss in epochs if loss <= goal), None)
        results[name] = {"to_goal_s": seconds, "seconds_and_losses": epochs}
        results[name]["speedup"] = seconds and results["plain"]["to_goal_s"] / seconds
    return {"goal": goal, "routes": results}


def outcome(route):
    if not route["speedup"]:
        return "missed the loss"
    return f"{route['to_goal_s']:.2f} s ({route['speedup']:.2f}×)"


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="network/batch")
    parser.add_argument("--threads", nargs="+", type=int, default=THREADS)
    parser.add_argument("--seed", type=int, default=0, help="of the weights and the batches")
    arguments, races = parser.parse_args(), []
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ZOO_CACHE"] = folder
        # What the libraries import on first use would count against whichever ran first.
        warm_up = Case(5000, 2, (8, 4, 1))
        race(warm_up, *untrained(warm_up, 0, folder), 0, folder)
        for name in arguments.cases:
            model, samples = untrained(CASES[name], arguments.seed, folder)
            for threads in arguments.threads:
                os.environ["OMP_NUM_THREADS"] = str(threads)  # which the zoo obeys
                torch.set_num_threads(threads)
                result = race(CASES[name], model, samples, arguments.seed, folder)
                races.append({"case": name, "threads": threads, **result})
                routes = (f"{key} {outcome(route)}" for key, route in result["routes"].items())
                print(f"{name:20} threads {threads}  {', '.join(routes)}")
    results = {"rows": ROWS, "days": DAYS, "seed": arguments.seed, "races": races}
    record(arguments.out, results, "torch", "pytorch-lightning")


if __name__ == "__main__":
    main()
