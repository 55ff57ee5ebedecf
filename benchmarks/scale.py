"""How the time and peak memory of `zoo train`, `predict` and `evaluate` grow with the rows.

Each command runs in a new process, with an empty cache, on synthetic files sorted by time. A
watchdog reads the resident memory of the process and its children every 100 ms, and kills them
above the cap. The largest netCDF file is larger than the cap.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import netCDF4
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from recording import get_peak_memory_bytes, parser_for, record

ROWS_A_TIME, VALUES_A_WRITE = 100, 2**22
SETTINGS = "model=mlp", "model.hidden=[32,32]", "recipe.epochs=1"


def blocks(rows, inputs):
    rng, step = np.random.default_rng(0), VALUES_A_WRITE // len(inputs)
    for start in range(0, rows, step):
        place = np.arange(start, min(rows, start + step))
        x = rng.standard_normal((len(inputs), len(place)))
        x[0] += 2 * np.sin(25 * place / rows)  # a slow season, which only a shuffle evens out
        target = np.sin(x[0]) + x[1] * x[-1] / 2
        yield {"time": place // ROWS_A_TIME, **dict(zip(inputs, x, strict=True)), "y": target}


def write(path, rows, inputs):
    if path.suffix == ".nc":
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("row", rows)
            file.createVariable("time", "i8", "row").units = "minutes since 2000-01-01"
            for name in (*inputs, "y"):
                file.createVariable(name, "f8", "row")
            start = 0
            for block in blocks(rows, inputs):
                here = slice(start, start := start + len(block["y"]))
                for name, values in block.items():
                    file[name][here] = values
        return
    writer = pa.parquet.ParquetWriter if path.suffix == ".parquet" else pa.csv.CSVWriter
    with writer(path, pa.table(next(blocks(1, inputs))).schema) as file:
        for block in blocks(rows, inputs):
            file.write_table(pa.table(block))


def watched(words, folder, cap):
    """The seconds and peak resident bytes of a command."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    environment, peak = os.environ | {"ZOO_CACHE": str(folder / "cache")}, 0
    with (folder / "log").open("w") as log:
        started, command = time.perf_counter(), [sys.executable, "-m", "zoo", *map(str, words)]
        process = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                family = [process, *process.children(recursive=True)]
                resident = sum(each.memory_info().rss for each in family)
                # The kernel's own peak catches what rose and fell between two looks.
                own = (
                    get_peak_memory_bytes(process.pid)
                    if sys.platform == "linux" and resident
                    else 0
                )
                if (peak := max(peak, resident, own)) > cap:
                    for each in family:
                        each.kill()
            time.sleep(0.1)
    if process.returncode:
        cause = f"passed the cap with {peak / 1e6:.0f} MB" if peak > cap else "failed"
        raise SystemExit(f"zoo {words[0]} {cause}:\n{(folder / 'log').read_text()[-2000:]}")
    return {"seconds": time.perf_counter() - started, "peak_bytes": peak}


def measure(suffix, rows, columns, cap, names):
    with tempfile.TemporaryDirectory() as scratch:
        folder, inputs = Path(scratch), [f"x{number}" for number in range(columns - 1)]
        file, run = folder / f"data.{suffix}", folder / "run"
        write(file, rows, inputs)
        data = f"data.path={file}", f"data.inputs=[{','.join(inputs)}]", "data.targets=[y]"
        commands = {
            "train": ["experiment=table", *data, *SETTINGS, f"out={run}"],
            "predict": [run, file, "--out", folder / "predicted.nc"],
            "evaluate": [run, file, "--out", folder / "scores"],
        }
        found = {name: watched([name, *commands[name]], folder, cap) for name in names}
        return {"rows": rows, "file_bytes": file.stat().st_size, **found}


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="of the smallest files")
    parser.add_argument("--columns", type=int, default=8, help="inputs and the target")
    parser.add_argument("--cap", type=float, default=1.2, help="of memory, in GB")
    parser.add_argument("--formats", nargs="+", default=["nc", "parquet", "csv"])
    parser.add_argument("--train-only", action="store_true")
    given = parser.parse_args()
    names = ["train"] if given.train_only else ["train", "predict", "evaluate"]
    results = {}
    for suffix in given.formats:
        sizes = [given.rows * 10**power for power in range(3 if suffix == "nc" else 2)]
        runs = [measure(suffix, rows, given.columns, given.cap * 1e9, names) for rows in sizes]
        results[suffix] = runs
        for name in names:
            for before, run in pairwise([runs[0], *runs]):
                (seconds, peak), (earlier, lower) = run[name].values(), before[name].values()
                print(
                    f"{suffix:8}{name:9}{run['rows']:>12,} rows {run['file_bytes'] / 1e6:6.0f} MB:"
                    f"{seconds:7.1f} s ({seconds / earlier:4.1f}x)"
                    f"{peak / 1e6:6.0f} MB resident ({peak / lower:.2f}x)",
                    flush=True,
                )
    facts = {"cap_bytes": given.cap * 1e9, "columns": given.columns, "settings": SETTINGS}
    record(given.out, facts | {"formats": results}, "torch", "pytorch-lightning", "xarray")


if __name__ == "__main__":
    main()
