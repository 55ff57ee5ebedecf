"""Adding a run to a registry, as a new version of a name."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zoo.catalog.budget import check_error_budget
from zoo.catalog.card import Card
from zoo.catalog.reference import compute_reference
from zoo.catalog.registry import select_version
from zoo.config.retraining import build_retraining_command
from zoo.core.errors import UserError
from zoo.core.filenames import (
    CARD_FILE,
    COUPLED_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    MODEL_FILE,
    REFERENCE_FILE,
)
from zoo.core.files import compute_sha256, has_hash, hold_lock, require_directory, write_atomically
from zoo.core.schemas.manifest import (
    MODEL_NAME_PATTERN,
    SIDE_FILES,
    ManifestEntry,
    get_version_directory,
    read_manifest,
    write_manifest,
)
from zoo.core.schemas.metrics import read_metrics, write_metrics
from zoo.core.signature import Signature, Variable
from zoo.data.task import Task
from zoo.runtime.model import Model
from zoo.runtime.synthetic_inputs import DEFAULT_ROW_COUNT

COUPLED_SEED = 2027  # which no search or study uses by default
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publication:
    """A request to publish the run directory `run` as the next version of `name`."""

    run: Path
    name: str
    terms: str | None = None  # credit and licence of the training data
    simulate: bool = False  # whether to add coupled scores
    variant_of: str | None = None  # NAME or NAME@VERSION, in the same registry

    def adds_metadata_to(self, entry: ManifestEntry) -> bool:
        """Return whether this adds coupled scores or new terms to the published `entry`."""
        lacks_scores = self.simulate and COUPLED_FILE not in entry.side_files
        return lacks_scores or self.terms not in (None, entry.terms)


def publish_model(
    publication: Publication,
    registry: Path,
    get_task: Callable[[str], Task],
) -> tuple[ManifestEntry, bool]:
    """Add `publication` to the directory `registry`. Return its entry, and whether that is new.

    A model that equals the latest version is not added again, unless its metadata changes.
    `get_task` returns a task by its name.
    """
    name = publication.name
    if not MODEL_NAME_PATTERN.fullmatch(name) or name.endswith((".json", ".html", ".lock")):
        raise UserError(
            f"{name!r} cannot name a model. Use a-z and 0-9, joined by '-', '_' or '.'."
        )
    require_directory(registry, "--registry ")
    with tempfile.TemporaryDirectory() as temporary_path:
        # A copy keeps the metadata consistent with the file, even if the run is replaced.
        staging_directory = Path(temporary_path)
        for filename in (MODEL_FILE, METRICS_FILE):
            if not (publication.run / filename).is_file():
                raise UserError(
                    f"{publication.run} holds no {filename}: it is not a finished run's directory."
                )
            shutil.copyfile(publication.run / filename, staging_directory / filename)
        models = read_manifest(registry)
        previous_entries = models.get(name, [])
        model_path = staging_directory / MODEL_FILE
        digest = compute_sha256(model_path)
        size = model_path.stat().st_size
        if (
            previous_entries
            and previous_entries[-1].sha256 == digest
            and not publication.adds_metadata_to(previous_entries[-1])
        ):
            return previous_entries[-1], False
        model = Model(model_path, threads=1)
        signature = model.signature
        task = get_task(signature.task)
        _check_metrics_match_model(model, publication.run)
        original = None
        if publication.variant_of:
            original_name, original_entry = select_version(models, publication.variant_of, registry)
            original = Card.load_published(registry, original_name, original_entry, get_task)
            previous_entries = [original_entry, *previous_entries]
        elif signature.precision != "float32":
            raise UserError("An int8 model must pass an error budget. Add --variant-of NAME.")
        inherited_terms = [
            entry.terms for entry in previous_entries if entry.data == signature.data
        ]
        entry = ManifestEntry(
            version=1,
            sha256=digest,
            bytes=size,
            data=signature.data,
            terms=publication.terms or (inherited_terms[-1] if inherited_terms else task.terms),
            command=build_retraining_command(signature.provenance.get("config", {})),
            variant_of=f"{original.name}@{original.entry.version}" if original else "",
        )
        if publication.simulate or (original and task.has_host):
            write_metrics(staging_directory, _compute_coupled_scores(model, task), COUPLED_FILE)
        reference = compute_reference(model, task.examples(signature, DEFAULT_ROW_COUNT))
        (staging_directory / REFERENCE_FILE).write_bytes(reference.to_bytes(digest))
        card = Card(name, entry, model, task)
        if original:
            check_error_budget(card, original)
        return _add_version(registry, name, staging_directory, _write_card(card, staging_directory))


def _check_metrics_match_model(model: Model, run: Path) -> None:
    metrics = read_metrics(model.path.parent)
    expected = model.path.stat().st_size, model.signature.provenance.get("parity_error")
    if (metrics.get("export/bytes"), metrics.get("export/parity_error")) != expected:
        raise UserError(
            f"The scores in {run} are not those of its {MODEL_FILE}. Score a rebuilt model "
            "with its zoo train command, and weights=MODEL."
        )


def _compute_coupled_scores(model: Model, task: Task) -> dict[str, float]:
    log.info("Running the model in its host")
    with tempfile.TemporaryDirectory() as out:
        days = task.coupled_days
        scores = task.simulate(model, days, COUPLED_SEED, task.host_settings(), Path(out))
    return {"days": days, "seed": COUPLED_SEED, **scores}


def _write_card(card: Card, directory: Path) -> ManifestEntry:
    """Write `card` into `directory`, and return its entry with the scores and side files."""
    (directory / CARD_FILE).write_bytes(card.render_markdown().encode())
    side_files = {
        file: {
            "sha256": compute_sha256(directory / file),
            "bytes": (directory / file).stat().st_size,
        }
        for file in SIDE_FILES
        if (directory / file).exists()
    }
    return replace(
        card.entry,
        signature=_summarize_signature(card.model.signature),
        scores=card.get_headline_scores(),
        side_files=side_files,
    )


def _summarize_signature(signature: Signature) -> dict[str, Any]:
    """Return the fields of `signature` needed to select a model without downloading it."""
    return {
        "task": signature.task,
        "layout": signature.layout,
        "precision": signature.precision,
        "valid_for": {
            key: value
            for key, value in signature.valid_for.items()
            if not isinstance(value, dict | list)
        },
        "inputs": [_format_variable(variable) for variable in signature.inputs],
        "outputs": [_format_variable(variable) for variable in signature.outputs],
    }


def _format_variable(variable: Variable) -> str:
    size = f"[{variable.size}]" if variable.size > 1 else ""
    return f"{variable.name}{size} ({variable.units or '-'})"


def _add_version(
    registry: Path, name: str, staging_directory: Path, entry: ManifestEntry
) -> tuple[ManifestEntry, bool]:
    """Add `entry` as a version of `name`. The manifest is written last, as the commit point."""
    with hold_lock(registry / f"{MANIFEST_FILE}.lock"):
        models = read_manifest(registry)
        versions = models.setdefault(name, [])
        if versions and replace(versions[-1], version=entry.version) == entry:
            return versions[-1], False
        version = 1 + max((previous.version for previous in versions), default=0)
        while (directory := registry / get_version_directory(name, version)).exists():
            if has_hash(directory / MODEL_FILE, entry.sha256):
                shutil.rmtree(directory)  # left by an interrupted attempt
            else:
                version += 1  # the directory holds unmanaged files
        with write_atomically(directory) as temporary_path:
            temporary_path.mkdir()
            for file in entry.files:
                shutil.copyfile(staging_directory / file, temporary_path / file)
        versions.append(replace(entry, version=version))
        write_manifest(registry, models)
    return versions[-1], True
