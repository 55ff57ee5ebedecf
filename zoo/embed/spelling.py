"""Any name, as an identifier and as a string, in C and in Fortran."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

from zoo.core.errors import UserError

LONGEST_TEXT = 256  # bytes: zoo_name_length in the Fortran module
_LONGEST_STEM = 40  # Fortran allows 63 characters, with a prefix and a number
_FORTRAN_LINE = 32  # a line has 132 characters, and may hold two strings and their call


def stems(names: Sequence[str]) -> list[str]:
    """Ends of identifiers, which differ even where case does not count. The first keeps its own."""
    plain = [_plain(name) or f"variable{number}" for number, name in enumerate(names, start=1)]
    chosen: dict[str, None] = {}
    for stem in plain:
        numbered = (f"{stem}_{n}" for n in itertools.count(2) if f"{stem}_{n}" not in plain)
        chosen[next(s for s in itertools.chain([stem], numbered) if s not in chosen)] = None
    return list(chosen)


def c_text(text: str) -> str:
    return '"' + "".join(chr(b) if _is_plain(b) else f"\\{b:03o}" for b in _encoded(text)) + '"'


def fortran_text(text: str) -> str:
    pieces = []
    for is_plain, run in itertools.groupby(_encoded(text), _is_plain):
        if is_plain:
            letters = bytes(run).decode()
            starts = range(0, len(letters), _FORTRAN_LINE)
            pieces += [f'"{letters[start : start + _FORTRAN_LINE]}"' for start in starts]
        else:
            pieces += [f"char({byte})" for byte in run]
    lines = pieces[:1] or ['""']
    for piece in pieces[1:]:
        if len(lines[-1] + piece) < _FORTRAN_LINE:
            lines[-1] += f"//{piece}"
        else:
            lines.append(piece)
    return "// &\n      ".join(lines)


def _plain(name: str) -> str:
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", unaccented.lower()))[:_LONGEST_STEM].rstrip("_")


def _is_plain(byte: int) -> bool:
    return 32 <= byte < 127 and chr(byte) not in '"\\?'  # question marks make C's trigraphs


def _encoded(text: str) -> bytes:
    encoded = text.encode(errors="surrogatepass")
    if len(encoded) > LONGEST_TEXT or 0 in encoded:
        raise UserError(
            f"C and Fortran cannot name {text!r}: names and units have at most {LONGEST_TEXT} "
            "bytes, none of them zero. Rename it, and export the model again."
        )
    return encoded
