"""A self-contained HTML page of tables and plots, and the metrics file beside it."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from zoo.core.filenames import REPORT_FILE
from zoo.core.files import write_text
from zoo.core.schemas.metrics import write_metrics


class Link(NamedTuple):
    text: str
    address: str
    download: str = ""  # the file's name, if it is to be saved


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]  # of text, or on a page also links
    text_columns: Sequence[int] = ()  # they wrap, and align to the left


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: Table | None = None
    figures: Mapping[str, Figure] = field(default_factory=dict)  # by their descriptions
    code: str = ""
    links: Sequence[Link] = ()


def write_page(
    path: Path, title: str, summary: str, sections: Sequence[Section], links: Sequence[Link] = ()
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zoo.evaluation", "."), autoescape=True, trim_blocks=True
    )
    environment.filters["png"] = _png
    template = environment.get_template(REPORT_FILE)
    write_text(path, template.render(title=title, summary=summary, sections=sections, links=links))


def write_results(
    folder: Path,
    title: str,
    summary: str,
    sections: Sequence[Section],
    metrics: Mapping[str, float],
) -> None:
    write_page(folder / REPORT_FILE, title, summary, sections)
    write_metrics(folder, metrics)


def cell(scores: Mapping[str, float], key: str) -> str:
    """One score as text, with a dash where it is undefined."""
    if key not in scores:
        return "–"
    value, name = scores[key], key.rpartition("/")[2]
    if name == "bytes":
        return f"{value / 1e6:.3g} MB"
    styles = {
        "nrmse": ".1%",
        "nmb": "+.1%",
        "r2_unweighted": ".4f",
        "sign_agreement": ".1%",
        "sign_agreement_unweighted": ".1%",
        "coverage_90": ".1%",
        "monthly_pixel_r": ".3f",
        "monthly_regional_r": ".3f",
        "r2": "z.4f",
        "r2_within_levels": ".4f",
        "pearson_r2": ".4f",
    }
    return format(value, styles[name] if name in styles and abs(value) < 1000 else ".3g")


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the caption has the name in full
        figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()
