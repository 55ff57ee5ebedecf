"""Carrying out the requests that folders lack."""

import logging
from collections.abc import Sequence

from zoo.core.errors import UserError
from zoo.core.files import write_atomically
from zoo.data.download.folder import Folder, Part
from zoo.data.download.service import Service

logger = logging.getLogger(__name__)


def fetch(folders: Sequence[Folder]) -> int:
    """Returns the number of new files."""
    for folder in folders:
        folder.check()
    pending = {folder: [part for part in folder.parts() if not part.done] for folder in folders}
    # Now, so that a missing login does not come to light after hours of another's downloads.
    needed = dict.fromkeys(folder.order.download.service for folder in folders if pending[folder])
    services = {name: _connect(name) for name in needed}
    return sum(
        _fill(folder, parts, services[folder.order.download.service])
        for folder, parts in pending.items()
        if parts
    )


def _connect(name: str) -> Service:
    # The clients are slow to import, and a dry run needs neither.
    if name == "earthdata":
        from zoo.data.download.earthdata import Earthdata

        return Earthdata()
    from zoo.data.download.copernicus import Copernicus

    return Copernicus(name)


def _fill(folder: Folder, parts: Sequence[Part], service: Service) -> int:
    order, new = folder.order, 0
    found = any(part.done for part in folder.parts())
    folder.forget_removed()
    for number, part in enumerate(parts, 1):
        logger.info("%s %d/%d: %s to %s", order.name, number, len(parts), part.first, part.last)
        if not (files := service.files(order.download, part)):
            logger.warning("  %s has no files for these days.", order.download.dataset)
            continue
        found = True
        folder.expect(part, files)
        for name, transfer in files.items():
            if not (folder.path / name).exists():
                logger.info("  %s", name)
                with write_atomically(folder.path / name) as scratch:
                    transfer(scratch)
                new += 1
    if not found:
        raise UserError(
            f"No file of {order.download.dataset} matches. Check data.start, data.end and "
            f"data.products.{order.name}.download against the provider's catalogue."
        )
    return new
