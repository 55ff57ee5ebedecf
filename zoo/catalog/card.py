"""A published model's card, generated from its run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import yaml

from zoo.catalog.reference import get_reference
from zoo.core.filenames import COUPLED_FILE, MODEL_FILE, REFERENCE_FILE
from zoo.core.schemas.manifest import ManifestEntry, get_version_directory
from zoo.core.schemas.metrics import read_metrics
from zoo.core.signature import FLAG_NAME, VARIABLE_HEADER, Variable, format_variable_rows
from zoo.data.task import Errors, Task
from zoo.evaluation.report import Section, Table, cell
from zoo.evaluation.scoring import CLIMATOLOGY_NOTE, MEAN_NOTE
from zoo.runtime.model import Model

MAX_LISTED_VARIABLES = 12
_METRIC_PREFIXES_BY_RUN = {
    "model": "",
    "baseline": "baseline/",
    "interpolation": "interpolation/",
    "control": "control/",
    "bias table": "bias_table/",
}
_METRIC_PATTERNS_BY_TITLE = {
    "R²": "test/{}/r2",
    "baseline R²": "baseline/test/{}/r2",
    "NMB": "test/{}/nmb",
    "monthly pixel r": "test/{}/monthly_pixel_r",
    "baseline r": "baseline/test/{}/monthly_pixel_r",
    "within the 90% interval": "test/{}/coverage_90",
}


class Card:
    """The card of `model`, a model for `task` that is published as `name` with manifest `entry`.

    The scores are read from the metrics files in the model's directory.
    """

    @classmethod
    def load_published(
        cls, registry: Path, name: str, entry: ManifestEntry, get_task: Callable[[str], Task]
    ) -> Self:
        """Load the card of `name` at version `entry` from `registry`.

        `get_task` returns a task by name.
        """
        model = Model(registry / get_version_directory(name, entry.version) / MODEL_FILE, threads=1)
        return cls(name, entry, model, get_task(model.signature.task))

    def __init__(self, name: str, entry: ManifestEntry, model: Model, task: Task) -> None:
        self.name = name
        self.entry = entry
        self.model = model
        self.task = task
        self._signature = model.signature
        directory = model.path.parent
        self._metrics = read_metrics(directory)
        self._coupled_metrics = (
            read_metrics(directory, COUPLED_FILE) if (directory / COUPLED_FILE).exists() else {}
        )
        self._quantities = [
            quantity for quantity in task.headline if f"test/{quantity}/rmse" in self._metrics
        ]
        if not self._quantities:
            targets = self._signature.targets[:MAX_LISTED_VARIABLES]
            self._quantities = [variable.name for variable in targets]

    @property
    def purpose(self) -> str:
        """The task's description of the model, or else a list of its targets and inputs."""
        inputs = _format_variable_names(self._signature.inputs)
        targets = _format_variable_names(self._signature.targets)
        return self.task.purpose(self._signature) or f"It predicts {targets} from {inputs}."

    @cached_property
    def offline_errors(self) -> Errors:
        """The test RMSE in physical units, by "quantity, units" and then by run."""
        reference = get_reference(self.model)
        units = {variable.name: variable.units for variable in self._signature.targets}
        if self._signature.layout == "rows":
            derived = self.task.quantities(self._signature, reference.inputs, reference.outputs)
            units |= {name: quantity.units for name, quantity in derived.items()}
        errors = {}
        for name in self._quantities:
            label = f"{name}, {units[name]}" if units.get(name) else name
            errors[label] = {
                run: self._metrics[key]
                for run, prefix in _METRIC_PREFIXES_BY_RUN.items()
                if (key := f"{prefix}test/{name}/rmse") in self._metrics
            }
        return errors

    @property
    def coupled_errors(self) -> Errors:
        """The errors in the host model, by quantity and then by run. Empty if not simulated."""
        return self.task.coupled_errors(self._coupled_metrics) if self._coupled_metrics else {}

    def get_headline_scores(self) -> dict[str, float]:
        """Return the scores that the manifest stores, by metric key."""
        rmse_patterns = [f"{prefix}test/{{}}/rmse" for prefix in _METRIC_PREFIXES_BY_RUN.values()]
        patterns = [*_METRIC_PATTERNS_BY_TITLE.values(), *rmse_patterns]
        keys = [pattern.format(quantity) for quantity in self._quantities for pattern in patterns]
        offline_scores = {key: self._metrics[key] for key in keys if key in self._metrics}
        coupled_scores = {
            f"coupled/{quantity}/{run}": error
            for quantity, errors_by_run in self.coupled_errors.items()
            for run, error in errors_by_run.items()
        }
        return offline_scores | coupled_scores

    def build_sections(self) -> list[Section]:
        """Return the card's sections, for both the Markdown file and the gallery page."""
        signature = self._signature
        terms = self.entry.terms or "The publisher has not stated its credit or its terms."
        config = signature.provenance.get("config")
        shape = "[N, channels, lat, lon]" if signature.layout == "grid" else "[N, columns]"
        # An output that is not a target has no training range.
        outputs = [
            variable if variable in signature.targets else replace(variable, minimum=None)
            for variable in signature.outputs
        ]
        sections = [
            Section("Training data", f"{signature.data} {terms}"),
            self._build_offline_section(),
        ]
        if self._coupled_metrics:
            sections.append(self._build_coupled_section())
        return [
            *sections,
            Section("Limits", self._describe_limits()),
            Section(
                "Inputs",
                f"float32 {shape}. {REFERENCE_FILE} holds example inputs, and the outputs that a "
                "host must get from them.",
                Table(VARIABLE_HEADER, format_variable_rows(signature.inputs), range(5)),
            ),
            Section(
                "Outputs", table=Table(VARIABLE_HEADER, format_variable_rows(outputs), range(5))
            ),
            Section("Training it again", self._describe_retraining(), code=self.entry.command),
            Section(
                "Config",
                code=yaml.safe_dump(
                    config, sort_keys=False, default_flow_style=None, allow_unicode=True
                ),
            ),
        ]

    def render_markdown(self) -> str:
        """Return the card as a Markdown document."""
        blocks = [f"# {self.name}", _escape_markdown(self.purpose)]
        for section in self.build_sections():
            blocks += [f"## {section.title}", _escape_markdown(section.text)]
            if section.table:
                blocks.append(_format_markdown_table(section.table))
            blocks.append("\n".join(f"    {line}" for line in section.code.splitlines()))
        return "\n\n".join(block for block in blocks if block) + "\n"

    def _build_offline_section(self) -> Section:
        table = _build_error_table(self.offline_errors, "quantity", "{} RMSE")
        extra_columns = {
            title: pattern
            for title, pattern in _METRIC_PATTERNS_BY_TITLE.items()
            if any(pattern.format(quantity) in self._metrics for quantity in self._quantities)
        }
        rows = []
        for quantity, row in zip(self._quantities, table.rows, strict=True):
            keys = [pattern.format(quantity) for pattern in extra_columns.values()]
            rows.append([*row, *(cell(self._metrics, key) for key in keys)])
        note = CLIMATOLOGY_NOTE if self._signature.layout == "grid" else MEAN_NOTE
        return Section(
            "Offline scores",
            f"On the run's test split. {note}",
            Table([*table.header, *extra_columns], rows),
        )

    def _build_coupled_section(self) -> Section:
        days = int(self._coupled_metrics["days"])
        seed = int(self._coupled_metrics["seed"])
        notes = self.task.outcome(self._coupled_metrics).notes
        return Section(
            "Coupled scores",
            " ".join(["Against its reference's own run, in an idealised host.", *notes]),
            _build_error_table(self.coupled_errors, "error", "{}"),
            code=f"zoo simulate {self.name} --days {days} --seed {seed}",
        )

    def _describe_retraining(self) -> str:
        command = self.entry.command
        if not command:
            return "It was trained with its publisher's own configs or classes, as below."
        sentences = []
        if source_hash := self._signature.provenance.get("rebuilt_from_sha256"):
            sentences.append(
                "This file was rebuilt from the weights of the one whose SHA-256 begins "
                f"{source_hash[:12]}."
            )
        if re.search("(path|root)=", command):
            sentences.append("Paths are cut to their last part: give your own.")
        return " ".join(sentences)

    def _describe_limits(self) -> str:
        unit = "Pixels" if self._signature.layout == "grid" else "Rows"
        sentences = ["The scores hold for inputs like those of its training data."]
        if self.model.has_flags:
            sentences.append(
                f"{unit} with a gap, or with an input outside the ranges below, are flagged in "
                f"{FLAG_NAME}; an unusual combination of usual values is not."
            )
        else:
            sentences.append("It does not check its inputs.")
        if self.entry.variant_of:
            sentences.append(f"It is a faster, less exact variant of {self.entry.variant_of}.")
        if self._signature.precision == "int8":
            sentences.append(
                "It computes in 8-bit integers, on CPUs only, and saturates on unusual inputs."
            )
        if self.task.has_host and not self._coupled_metrics:
            sentences.append("It was not run in a host for this card, and may drift in one.")
        return " ".join(sentences)


def _format_variable_names(variables: Sequence[Variable]) -> str:
    names = [variable.name for variable in variables[:MAX_LISTED_VARIABLES]]
    if len(variables) > MAX_LISTED_VARIABLES:
        names.append("…")
    return ", ".join(names)


def _build_error_table(errors: Errors, quantity_title: str, run_title_pattern: str) -> Table:
    """Return a table of `errors`, with one row per quantity and one column per run."""
    runs = list(dict.fromkeys(run for errors_by_run in errors.values() for run in errors_by_run))
    header = [quantity_title, *(run_title_pattern.format(run) for run in runs)]
    rows = []
    for quantity, errors_by_run in errors.items():
        cells = [f"{errors_by_run[run]:.3g}" if run in errors_by_run else "–" for run in runs]
        rows.append([quantity, *cells])
    return Table(header, rows)


def _format_markdown_table(table: Table) -> str:
    """Return `table` as Markdown, with padded columns so that it is readable in a terminal."""
    rows = [[_escape_markdown(text) for text in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, with markup escaped. An underscore inside a word is not markup."""
    text = " ".join(text.split())
    return re.sub(r"[\\`*\[\]<>|&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
