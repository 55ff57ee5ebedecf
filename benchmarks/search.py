"""Race searches that prune against a random one that does not, over five seeds.

    python benchmarks/search.py 'era5/*.nc' --out benchmarks/results/search-MACHINE.json

The files are ERA5 fields. An MLP learns the dew point from the other five, on a draw of rows that
is split by time. Each search makes 20 real trials in the default space. A seed sets the draw, the
weights and the sampler; the two random searches try the same points.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from recording import parser_for, record

import zoo
from zoo.workflows.search.driver import run_trials
from zoo.workflows.search.planning import plan_search

SEEDS, ROWS, INPUTS, TARGET = range(5, 10), 6000, ["t2m", "sp", "u10", "v10", "tp"], "d2m"
SETTINGS = ["model=mlp", "recipe.epochs=20", "recipe.batch_size=256", "search.trials=20"]
SEARCHES = {
    "unpruned random": ["search.sampler=random", "search.pruning=false"],
    "pruned random": ["search.sampler=random"],
    "pruned tpe": ["search.sampler=tpe"],
}


def search(table, seed, settings):
    data = f"data.path={table}", f"data.inputs=[{','.join(INPUTS)}]", f"data.targets=[{TARGET}]"
    words = ["experiment=table", *data, *SETTINGS, f"seed={seed}", f"search.seed={seed}", *settings]
    with tempfile.TemporaryDirectory() as out:
        spec = plan_search(words, None, Path(out))
        start = time.process_time()
        trials = run_trials(spec).trials
        seconds = time.process_time() - start
    scores = [trial.score for trial in trials if trial.score is not None]
    return {
        "best_nrmse": min(scores),
        "median_nrmse": statistics.median(scores),
        "finished": len(scores),
        "epochs": sum(len(trial.losses) for trial in trials),
        "cpu_seconds": round(seconds, 2),
    }


def against(runs, references):
    pairs = zip(runs, references, strict=True)
    gaps = [run["best_nrmse"] / reference["best_nrmse"] - 1 for run, reference in pairs]
    shares = {
        f"share_of_{cost}": sum(r[cost] for r in runs) / sum(r[cost] for r in references)
        for cost in ("epochs", "cpu_seconds")
    }
    return {"mean_gap": statistics.fmean(gaps), "worst_gap": max(gaps), **shares}


def main():
    parser = parser_for(__doc__)
    parser.add_argument("files")
    arguments = parser.parse_args()
    names = [*INPUTS, TARGET]
    rows = zoo.open_dataset(arguments.files)[names].to_dataframe().dropna().reset_index()
    runs = {name: [] for name in SEARCHES}
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"ZOO_CACHE": folder, "OMP_NUM_THREADS": "1"}
        for seed in SEEDS:
            table = Path(folder, f"rows{seed}.csv")
            rows.sample(ROWS, random_state=seed)[["time", *names]].to_csv(table, index=False)
            if seed == SEEDS[0]:
                search(table, seed, ["search.trials=1"])  # so that no search pays for the imports
            for name, settings in SEARCHES.items():
                runs[name].append(search(table, seed, settings))
                print(seed, name, runs[name][-1], flush=True)
    reference, *pruned = SEARCHES
    summary = {name: against(runs[name], runs[reference]) for name in pruned}
    print(summary)
    results = {"rows": ROWS, "settings": SETTINGS, "summary": summary, "by_seed": runs}
    record(arguments.out, results, "optuna", "torch", "pytorch-lightning")


if __name__ == "__main__":
    main()
