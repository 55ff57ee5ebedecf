"""Batches of rows or of images, cut whole: several times faster than a DataLoader."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from zoo.core.signature import count_columns
from zoo.data.grids.pairs import Pairs
from zoo.data.limits import require_room
from zoo.data.samples import Samples, Split
from zoo.models.transform import Transform
from zoo.training.stream import Stream

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Items:
    count: int
    take: Callable[[Tensor], tuple[Tensor, ...]]  # from their numbers to a batch

    def batches(self, size: int, shuffler: torch.Generator | None) -> Iterator[tuple[Tensor, ...]]:
        count = self.count
        order = torch.randperm(count, generator=shuffler) if shuffler else torch.arange(count)
        return (self.take(order[first : first + size]) for first in range(0, count, size))


@dataclass(frozen=True)
class Batches:
    """The order depends only on `epoch_seed()`, so a resumed run repeats an unbroken one's."""

    items: Items | Stream
    size: int
    epoch_seed: Callable[[], int] | None = None

    def __len__(self) -> int:
        count = self.items.count
        # A last, smaller training batch would give a noisy step.
        return max(1, count // self.size) if self.epoch_seed else math.ceil(count / self.size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        shuffler = torch.Generator().manual_seed(self.epoch_seed()) if self.epoch_seed else None
        # A generator, since Lightning makes the iterator before it restores the epoch.
        yield from itertools.islice(self.items.batches(self.size, shuffler), len(self))


@dataclass(frozen=True)
class PreparedRows:
    """A draw from a split, as [windows, window, columns] for the loss."""

    transform: Transform
    samples: Samples
    split: Split
    most: int | None
    window: int
    seed: int

    def in_memory(self) -> Items:
        tensors, start = [torch.empty(self._count, *shape) for shape in self._shapes], 0
        for block in self._blocks():
            for tensor, part in zip(tensors, block, strict=True):
                tensor[start : start + len(part)] = part
            start += len(block[0])
        tensors = [tensor.unflatten(0, (-1, self.window)) for tensor in tensors]
        return Items(len(tensors[0]), lambda rows: tuple(t.index_select(0, rows) for t in tensors))

    def within(self, room: int, file: Path) -> Items | Stream:
        """Rows past `room` go to `file`, so that no epoch decodes or transforms them again."""
        if self._count <= room:
            return self.in_memory()
        size = 4 * self._count * sum(shape.numel() for shape in self._shapes)
        remedy = "Put out= on a larger disk, or set recipe.max_rows."
        require_room(file.parent, size, "Streaming the training rows", remedy)
        file.parent.mkdir(parents=True, exist_ok=True)
        log.info("Streaming %s training rows from disk", f"{self._count:,}")
        count, held = self._count // self.window, max(1, room // self.window)
        stream = Stream(file, count, self.window, self._shapes, held)
        stream.write(self._blocks())
        return stream

    @property
    def _count(self) -> int:
        return self.samples.drawn_count(self.split, self.most)

    @property
    def _shapes(self) -> tuple[torch.Size, ...]:
        x, y = (
            torch.ones(1, count_columns(side))
            for side in (self.samples.inputs, self.samples.targets)
        )
        return tuple(tensor.shape[1:] for tensor in self.transform.prepare(x, y))

    def _blocks(self) -> Iterator[tuple[Tensor, ...]]:
        for x, y in self.samples.drawn_blocks(self.split, self.most, self.seed):
            # Copies, since torch takes no read-only arrays.
            yield self.transform.prepare(torch.from_numpy(x.copy()), torch.from_numpy(y.copy()))


def images(pairs: Pairs) -> Items:
    """Physical values [N, lat, lon, channels], read from the cache for each batch."""

    def take(steps: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(a).movedim(1, -1) for a in pairs.read(steps.numpy()))

    return Items(len(pairs), take)
