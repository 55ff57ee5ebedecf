"""A registry as a static site: one page for the catalogue, and one for each model."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from zoo.catalog.card import Card
from zoo.core.errors import UserError
from zoo.core.filenames import MODEL_FILE
from zoo.core.files import has_hash, require_directory, write_atomically
from zoo.core.schemas.manifest import (
    SIDE_FILES,
    Manifest,
    ManifestEntry,
    get_version_directory,
    read_manifest,
    write_manifest,
)
from zoo.data.task import Errors, Task
from zoo.evaluation import plots
from zoo.evaluation.report import Link, Section, Table, write_page

INDEX_FILE = "index.html"


def write_gallery(
    registry: Path, output_directory: Path, get_task: Callable[[str], Task], *, overwrite: bool
) -> Path:
    """Write the site for `registry` to `output_directory`, and return its index page's path.

    The models are copied, so `output_directory` becomes a registry too. `get_task` returns a task
    by name. Existing pages are replaced only with `overwrite`.
    """
    manifest = read_manifest(registry)
    if not manifest:
        raise UserError(f"{registry} holds no published models. Add one with zoo publish.")
    require_directory(output_directory)
    index_path = output_directory / INDEX_FILE
    for path in (index_path, *(output_directory / name / INDEX_FILE for name in manifest)):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Choose another --out, or add --overwrite.")
    _mirror_registry(registry, manifest, output_directory)

    overview_rows = []
    summaries = []
    for name, versions in sorted(manifest.items()):
        entry = versions[-1]
        card = Card.load_published(output_directory, name, entry, get_task)
        figures = _plot_errors(card)
        card_sections = card.build_sections()
        page_sections = [
            _build_download_section(versions),
            Section("Against its baselines", figures=figures),
            *card_sections,
        ]
        index_link = Link("All models", f"../{INDEX_FILE}")
        page_path = output_directory / name / INDEX_FILE
        write_page(page_path, name, card.purpose, page_sections, [index_link])

        card_url = f"{name}/{INDEX_FILE}"
        model_url = f"{get_version_directory(name, entry.version)}/{MODEL_FILE}"
        links = [Link("Its card", card_url), Link(f"Download {name}", model_url, f"{name}.onnx")]
        overview_rows.append(
            [Link(name, card_url), str(entry.version), _format_size(entry), entry.data]
        )
        scores = next(section for section in card_sections if section.table)
        text = f"{card.purpose} The scores are {scores.text[0].lower()}{scores.text[1:]}"
        summaries.append(replace(scores, title=name, text=text, figures=figures, links=links))
    catalogue = Section(
        "Catalogue",
        table=Table(
            ["Model", "Version", "Size", "Training data"], overview_rows, text_columns=(3,)
        ),
        code="zoo pull NAME --registry ADDRESS_OF_THIS_FOLDER --out model\n"
        "zoo embed model --out fortran",
    )
    summary = "Each is one ONNX file, in physical units, that ONNX Runtime runs from any language."
    write_page(index_path, "atmos-zoo models", summary, [catalogue, *summaries])
    return index_path


def _mirror_registry(registry: Path, manifest: Manifest, output_directory: Path) -> None:
    for name, versions in read_manifest(output_directory).items():
        for entry in versions:
            if entry not in manifest.get(name, []):
                raise UserError(
                    f"{output_directory} is another registry, which would lose "
                    f"{name}@{entry.version}. Choose another --out."
                )
    for name, versions in manifest.items():
        for entry in versions:
            version_directory = get_version_directory(name, entry.version)
            for file, (digest, _) in entry.files.items():
                source = registry / version_directory / file
                target = output_directory / version_directory / file
                if not has_hash(source, digest):
                    raise UserError(f"{source} is missing or differs from what was published.")
                if not has_hash(target, digest):
                    with write_atomically(target) as temporary_path:
                        shutil.copyfile(source, temporary_path)
    if output_directory.resolve() != registry.resolve():
        write_manifest(output_directory, manifest)


def _build_download_section(versions: list[ManifestEntry]) -> Section:
    files = [file for file in (MODEL_FILE, *SIDE_FILES) if file in versions[-1].files]
    rows = []
    for entry in reversed(versions):
        links = [
            Link(file, f"v{entry.version}/{file}", file) if file in entry.files else ""
            for file in files
        ]
        rows.append([str(entry.version), *links, _format_size(entry), entry.sha256[:12]])
    side_file_titles = ["" for _ in files[1:]]
    header = ["Version", "Model", *side_file_titles, "Size", "SHA-256 begins"]
    return Section("Downloads", table=Table(header, rows))


def _plot_errors(card: Card) -> dict[str, Figure]:
    errors_by_caption = {
        "Offline, on its test split": card.offline_errors,
        "Coupled": card.coupled_errors,
    }
    figures = {}
    for caption, errors in errors_by_caption.items():
        if figure := _plot_relative_errors(errors):
            figures[caption] = figure
    return figures


def _plot_relative_errors(errors: Errors) -> Figure | None:
    """Plot `errors` divided by the first baseline's, since the quantities' units differ."""
    runs = list(dict.fromkeys(run for errors_by_run in errors.values() for run in errors_by_run))
    if len(runs) < 2:
        return None
    baseline = runs[1]
    ratios: dict[tuple[str, str], float | str] = {
        (quantity.partition(", ")[0], run): error / errors_by_run[baseline]
        for quantity, errors_by_run in errors.items()
        for run, error in errors_by_run.items()
        if errors_by_run.get(baseline)
    }
    return plots.grouped_bars(ratios, f"Error; {baseline} = 1", "", "") if ratios else None


def _format_size(entry: ManifestEntry) -> str:
    return f"{entry.bytes / 1e6:.2g} MB"
