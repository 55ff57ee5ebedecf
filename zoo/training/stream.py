"""Shuffled batches of rows that are too many for memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

BLOCKS_MIXED = 512  # enough that a buffer of data sorted by time or site is like the whole


@dataclass(frozen=True)
class Stream:
    """Windows of prepared rows in one flat float32 file."""

    path: Path
    count: int
    window: int
    shapes: tuple[torch.Size, ...]  # of a row of each tensor
    room: int  # windows in the buffer

    def write(self, blocks: Iterable[tuple[Tensor, ...]]) -> None:
        with self.path.open("wb") as file:
            for block in blocks:
                file.write(torch.cat([t.reshape(len(t), -1) for t in block], 1).numpy().data)

    def batches(self, size: int, shuffler: torch.Generator | None) -> Iterator[tuple[Tensor, ...]]:
        """Blocks from all over the file fill a buffer, whose windows leave in random order."""
        step = max(1, self.room // BLOCKS_MIXED)
        starts = step * torch.randperm(math.ceil(self.count / step), generator=shuffler)
        # Equal fillings: a last, small one would hold only a few places.
        fillings = starts.tensor_split(math.ceil(len(starts) / (self.room // step)))
        columns = sum(shape.numel() for shape in self.shapes)
        capacity = min(self.count, len(fillings[0]) * step + size)
        buffer, held = torch.empty(capacity, self.window, columns), 0
        with self.path.open("rb") as file:  # not mapped, since its pages would stay resident
            for filling in fillings:
                for start in sorted(filling.tolist()):
                    block = buffer[held : held + min(step, self.count - start)].numpy()
                    file.seek(start * block[0].nbytes)
                    if file.readinto(block.data) != block.nbytes:
                        raise OSError(f"{self.path} was cut short. The same command resumes.")
                    held += len(block)
                order = torch.randperm(held, generator=shuffler, dtype=torch.int32)
                whole, held = held - held % size, held % size
                for first in range(0, whole, size):
                    yield self._apart(buffer.index_select(0, order[first : first + size]))
                buffer[:held] = buffer.index_select(0, order[whole:])
        if held:
            yield self._apart(buffer[:held])

    def _apart(self, batch: Tensor) -> tuple[Tensor, ...]:
        parts = batch.split([shape.numel() for shape in self.shapes], dim=2)
        return tuple(
            part.reshape(*batch.shape[:2], *shape).contiguous()
            for part, shape in zip(parts, self.shapes, strict=True)
        )
