"""What the Python API returns."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from zoo.catalog.loading import load_model
from zoo.core.filenames import CONFIG_FILE, REPORT_FILE
from zoo.core.schemas.metrics import read_metrics
from zoo.core.schemas.run import read_run_config

MAX_SHOWN_TARGETS = 8
_SHOWN_SCORES = ("r2", "rmse", "bias")


class Run:
    """The finished run in `directory`, read when this object is created.

    `metrics` holds the scores by their keys, such as "test/o3/r2"; `config` every setting; `model`
    the exported Model; and `report` the path of the HTML report.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).expanduser().absolute()
        self.model = load_model(self.directory)
        self.metrics = read_metrics(self.directory)
        self.config = read_run_config(self.directory / CONFIG_FILE)
        self.report = self.directory / REPORT_FILE

    def __fspath__(self) -> str:
        return os.fspath(self.directory)

    def __repr__(self) -> str:
        return f"<Run {self.directory}{_format_test_scores(self.metrics)}>"


class Evaluation(Mapping[str, float]):
    """The scores in the results `directory`, by their keys. `report` is the HTML report's path."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.metrics = read_metrics(self.directory)
        self.report = self.directory / REPORT_FILE

    def __getitem__(self, key: str) -> float:
        return self.metrics[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __repr__(self) -> str:
        return f"<Evaluation {self.directory}{_format_test_scores(self.metrics)}>"


def _format_test_scores(metrics: Mapping[str, float]) -> str:
    prefixes = [
        key.removesuffix("/rmse")
        for key in metrics
        if key.startswith("test/") and key.endswith("/rmse")
    ]
    text = ""
    for prefix in prefixes[:MAX_SHOWN_TARGETS]:
        names = [name for name in _SHOWN_SCORES if f"{prefix}/{name}" in metrics]
        scores = ", ".join(f"{name} {metrics[f'{prefix}/{name}']:.4g}" for name in names)
        text += f"\n  {prefix}: {scores}"
    if len(prefixes) > MAX_SHOWN_TARGETS:
        text += f"\n  and {len(prefixes) - MAX_SHOWN_TARGETS} more"
    return text
