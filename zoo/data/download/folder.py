"""What a product's folder holds, and which requests it still lacks."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from zoo.core.errors import UserError, format_names
from zoo.core.files import write_text
from zoo.core.settings import Settings
from zoo.data.download.order import Order
from zoo.data.paths import files_below

RECEIPTS = ".requests"  # hidden, so that training passes it over
_SELECTING = {"bounding_box"}  # chooses among whole files, and changes none


@dataclass(frozen=True)
class Part:
    """One request."""

    first: date
    last: date
    request: dict[str, Any]
    name: str
    done: bool = False


class Receipt(Settings):
    """Written before a part's files are. The part is finished once all of them exist."""

    terms: dict[str, Any]
    first: date
    last: date
    request: dict[str, Any]
    files: list[str]


class Folder:
    def __init__(self, order: Order) -> None:
        self.order, self.path = order, order.folder
        self._terms = json.loads(_text(order.terms))  # as a receipt gives them back
        self._receipts = {
            path: _read(path) for path in sorted(self.path.glob(f"{RECEIPTS}/*.json"))
        }

    def parts(self) -> list[Part]:
        """Finished requests for any of the wanted days, and new ones for the other days."""
        days = self.order.days
        done = [
            Part(receipt.first, receipt.last, receipt.request, path.stem, done=True)
            for path, receipt in self._receipts.items()
            if receipt.terms == self._terms
            and self._present(receipt) == receipt.files
            and (receipt.first <= days[-1] and receipt.last >= days[0])
        ]
        lacking = [day for day in days if not any(p.first <= day <= p.last for p in done)]
        digest = hashlib.sha256(_text(self._terms).encode()).hexdigest()[:8]
        new = [
            Part(run[0], run[-1], self.order.request(run), f"{run[0]}_{run[-1]}_{digest}")
            for run in self.order.split(lacking)
        ]
        return sorted(done + new, key=lambda part: part.first)

    def check(self) -> None:
        """Refuses to mix files of different requests, which training could not read as one."""
        for receipt in filter(self._present, self._receipts.values()):
            changes = [
                f"{key} was {receipt.terms.get(key, 'not set')} "
                f"and is now {self._terms.get(key, 'not set')}"
                for key in sorted({*receipt.terms, *self._terms} - _SELECTING)
                if receipt.terms.get(key) != self._terms.get(key)
            ]
            if changes:
                raise UserError(
                    f"{self.path} holds files of another request: {'; '.join(changes)}. Training "
                    "would read both kinds. Choose another data.root, or move that folder out of "
                    "this one."
                )

    def strangers(self) -> str:
        """The names of data files that no request accounts for."""
        ours = {name for receipt in self._receipts.values() for name in receipt.files}
        planned = {part.name for part in self.parts()}
        found = files_below(self.path) if self.path.is_dir() else []
        return format_names(f.name for f in found if f.name not in ours and f.stem not in planned)

    def forget_removed(self) -> None:
        """Another request's files may get the names that a receipt still lists."""
        for path, receipt in list(self._receipts.items()):
            if not self._present(receipt):
                path.unlink(missing_ok=True)
                del self._receipts[path]

    def expect(self, part: Part, files: Iterable[str]) -> None:
        facts = {"first": part.first, "last": part.last, "request": part.request}
        receipt = facts | {"terms": self._terms, "files": sorted(files)}
        write_text(self.path / RECEIPTS / f"{part.name}.json", _text(receipt))

    def _present(self, receipt: Receipt) -> list[str]:
        return [name for name in receipt.files if (self.path / name).is_file()]


def _text(values: dict[str, Any]) -> str:
    return json.dumps(values, sort_keys=True, default=str)


def _read(path: Path) -> Receipt:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(f"{path} is damaged. Delete it; its data files will be kept.") from error
