"""Writing the CMake project."""

from collections.abc import Sequence
from pathlib import Path

from zoo.catalog.reference import Reference, get_reference
from zoo.core.errors import UserError, format_names
from zoo.core.filenames import METRICS_FILE, MODEL_FILE
from zoo.core.files import require_directory, write_bytes
from zoo.embed.example import Example, as_text
from zoo.embed.generated import generated_sources
from zoo.runtime.model import Model
from zoo.runtime.session import SHAPE_OPERATORS

_SOURCES = Path(__file__).with_name("sources")


def write_project(
    model: Model, out: Path, examples: Sequence[Example] = (), *, overwrite: bool = False
) -> None:
    """Other files in `out` are left alone."""
    require_directory(out)
    if (out / METRICS_FILE).exists() and (out / MODEL_FILE).exists():
        raise UserError(f"{out} is a model's own folder. Choose another --out.")
    files = _files(model, examples)
    changed = {name: content for name, content in files.items() if not _holds(out / name, content)}
    if not overwrite and (taken := sorted(name for name in changed if (out / name).exists())):
        raise UserError(
            f"{out} already holds another {format_names(taken)}. "
            "Choose another --out, or add --overwrite."
        )
    for name, content in changed.items():
        write_bytes(out / name, content)


def _files(model: Model, examples: Sequence[Example]) -> dict[str, bytes]:
    names = [example.program.stem for example in examples]
    texts = {
        **generated_sources(model.signature),
        "src/shape_operators.inc": "".join(f'"{name}",\n' for name in sorted(SHAPE_OPERATORS)),
        "reference.txt": _reference_text(get_reference(model)),
        "examples/worked.cmake": f'set(ZOO_WORKED_EXAMPLES "{";".join(names)}")\n',
        **{f"examples/{example.program.stem}.txt": example.data for example in examples},
    }
    copies = {
        MODEL_FILE: model.path,
        **{p.relative_to(_SOURCES).as_posix(): p for p in _SOURCES.rglob("*") if p.is_file()},
        **{f"examples/{example.program.name}": example.program for example in examples},
    }
    return {name: text.encode() for name, text in texts.items()} | {
        name: path.read_bytes() for name, path in copies.items()
    }


def _reference_text(reference: Reference) -> str:
    count, inputs, *plane = reference.inputs.shape
    sizes = [count, inputs, reference.outputs.shape[1], *(plane or (0, 0))]
    return as_text(
        sizes, reference.inputs, reference.outputs, reference.out_of_range, reference.tolerance
    )


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
