"""Runs a command again and again, killing it at random moments, and prints what happened as JSON.

    python killing.py SEED KILLS WORD...

Each attempt is a fork of this process, so that no kill is wasted on the imports.
"""

import importlib
import json
import math
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

import torch

from zoo.cli.main import main
from zoo.export.from_torch import convert_torch
from zoo.systems.chemistry.task import ChemistryTask

for module in (
    "workflows.search.planning",
    "training.networks",
    "systems.chemistry.worlds",
    "workflows.sweep",
):
    importlib.import_module(f"zoo.{module}")
convert_torch(torch.nn.Linear(1, 1).eval(), torch.ones(2, 1))  # its first call imports more
ChemistryTask.race = lambda *_: None  # a timing, which writes nothing of the result


def attempt(folder, words, *, stop=None, after=math.inf, largest_file=None):
    """The exit status; negative for a signal. Each folder has its own cache."""
    folder.mkdir(exist_ok=True)
    if not (child := os.fork()):
        os.chdir(folder)
        os.environ["ZOO_CACHE"] = "cache"
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        if largest_file:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        status = 1
        try:
            status = main(words)
        except SystemExit as ending:
            status = ending.code or 0
        finally:
            os._exit(status)
    deadline = time.monotonic() + after
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(child, stop)
            ended = os.waitpid(child, 0)
            break
        time.sleep(0.002)
    return os.waitstatus_to_exitcode(ended[1])


def trial(seed, kills, words):
    started = time.perf_counter()
    statuses = {"whole": [attempt(Path("whole"), words)]}
    seconds, chance, killed = time.perf_counter() - started, random.Random(seed), 0
    while killed < kills:
        folder, found = Path(f"killed{len(statuses)}"), []
        # Finished work is kept, so each attempt has less left in which to be killed.
        while killed < kills and found[-1:] != [0]:
            stop = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            found.append(
                attempt(
                    folder, words, stop=stop, after=chance.uniform(0, seconds) * 0.7 ** len(found)
                )
            )
            killed += found[-1] != 0
        statuses[folder.name] = [*found, attempt(folder, words)]
    sizes = sorted(path.stat().st_size for path in Path("whole").rglob("*") if path.is_file())
    limits = chance.randint(1, sizes[-1] // 8), sizes[-1] // 2
    statuses["full"] = [attempt(Path("full"), words, largest_file=n) for n in (*limits, None)]
    return statuses


if __name__ == "__main__":
    print(json.dumps(trial(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])))
